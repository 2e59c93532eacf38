//! Livelock detection: finds a block that loops without changing anything.
//!
//! Now and then the block's whole state is hashed after each turn. If a state comes back with no
//! change to memory in between, the block will repeat those turns until something else writes what
//! it reads.

use crate::step::Watch;

/// Ages are in turns that spin. A turn that uses all its fuel takes far longer, and counts for more.
const FIRST_LOOK: u64 = 64;
const FULL_TURN: u64 = 16;
const LONGEST_GAP: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stall {
    /// If not, nothing outside the block can end it.
    pub reads_global_memory: bool,
}

impl Stall {
    /// Present if there are parts, and each is stalled.
    pub(crate) fn of_all(parts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        parts.reduce(|a, b| Some(Self { reads_global_memory: a?.reads_global_memory | b?.reads_global_memory }))?
    }
}

#[derive(Default)]
pub struct Probe {
    age: u64,
    next_look: u64,
    look: Option<Look>,
}

struct Look {
    state: u64,
    changes: u64,
    turns: u64,
    most_turns: u64,
    /// How often the state has come back, and after how many turns.
    returns: u32,
    period: u64,
}

impl Probe {
    #[inline(always)]
    pub fn reset(&mut self) {
        (self.age, self.next_look) = (0, 0);
        self.look = None;
    }

    pub fn after_turn(&mut self, full_turn: bool, watch: &mut Watch, state: impl FnOnce() -> u64) {
        let Some(look) = &mut self.look else {
            self.age += if full_turn { FULL_TURN } else { 1 };
            if self.age >= self.next_look.max(FIRST_LOOK) {
                let most_turns = 8 + self.age / FIRST_LOOK;
                self.look =
                    Some(Look { state: state(), changes: watch.changes, turns: 0, most_turns, returns: 0, period: 0 });
                (watch.exact, watch.read_global_memory) = (true, false);
            }
            return;
        };
        look.turns += 1;
        let unchanged = watch.changes == look.changes;
        if unchanged && state() == look.state {
            (look.returns, look.period, look.turns) = (look.returns.saturating_add(1), look.turns, 0);
            watch.stalled = true;
        } else if !unchanged || look.turns >= if look.returns > 0 { look.period } else { look.most_turns } {
            (self.look, self.next_look) = (None, self.age + self.age.min(LONGEST_GAP));
            (watch.exact, watch.stalled) = (false, false);
        }
    }

    /// The turns in a stalled block's cycle. The first return only lets its starved lanes run.
    pub fn period(&self) -> Option<u64> {
        self.look.as_ref().filter(|look| look.returns >= 2).map(|look| look.period)
    }
}
