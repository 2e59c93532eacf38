//! What the threads of one access know from their command and their barriers. A few words say that, so an access can be
//! compared and recorded later, when its block's clocks have moved on or are gone.

use std::ops::Range;

use crate::clock::{Clock, Tick};
use crate::history::{Actor, History, Stamp};
use crate::races::{Distance, Witness};

#[derive(Clone, Copy)]
pub struct Snapshot {
    /// How many ticks before the access its block last synchronised, and its threads' warps.
    pub(super) ages: [u32; 2],
    pub(super) warp_shift: u8,
    pub(super) partial_order: Option<Distance>,
}

impl Snapshot {
    /// For a command that has no threads.
    pub const ALONE: Self = Self { ages: [u32::MAX; 2], warp_shift: 0, partial_order: None };

    /// For an access that the actor made at a tick, in a turn that began at `since`. It must have been found to be ordered
    /// after all the accesses that it could race with, so the witness is only asked what it surely knows.
    pub fn witness<'a>(
        self,
        (history, actor): (&'a History, &'a Actor),
        tick: Tick,
        (floor, since): (Tick, Tick),
    ) -> SnapshotWitness<'a> {
        SnapshotWitness {
            snapshot: self,
            history,
            actor,
            known: &actor.command.known,
            floor,
            own_since: since,
            met: self.ages.map(|age| tick.saturating_sub(age.into())),
            has_learned: false,
            last_turn: (0..0, 0),
        }
    }
}

pub struct SnapshotWitness<'a> {
    snapshot: Snapshot,
    pub(super) history: &'a History,
    actor: &'a Actor,
    /// What the whole block knows of others.
    pub(super) known: &'a Clock,
    floor: Tick,
    /// Every access from then on is the block's own.
    pub(super) own_since: Tick,
    /// When the block last synchronised, and the warp.
    met: [Tick; 2],
    pub(super) has_learned: bool,
    /// Another block's turn, and how much of that block is known.
    last_turn: (Range<Tick>, Tick),
}

impl SnapshotWitness<'_> {
    #[inline(always)]
    fn is_in_warp(&self, thread: usize, stamp: Stamp) -> bool {
        (stamp.thread() ^ thread) >> self.snapshot.warp_shift == 0
    }

    #[inline(always)]
    fn is_before_in_block(&self, thread: usize, stamp: Stamp) -> bool {
        let [in_block, in_warp] = self.met.map(|met| stamp.tick() <= met);
        !stamp.is_asynchronous() & ((stamp.thread() == thread) | in_block | in_warp & self.is_in_warp(thread, stamp))
    }

    #[inline(never)]
    fn block_knows(&mut self, thread: usize, stamp: Stamp) -> bool {
        if !self.last_turn.0.contains(&stamp.tick()) {
            let Some((actor, ticks)) = self.history.turn_at(stamp.tick()) else { return true };
            let is_own = actor.start == self.actor.start;
            self.last_turn = (ticks, if is_own { Tick::MAX } else { actor.known_to(self.known) });
        }
        match self.last_turn.1 {
            Tick::MAX => self.is_before_in_block(thread, stamp),
            known => !stamp.is_asynchronous() && stamp.tick() <= known,
        }
    }

    #[inline(never)]
    fn is_own(&self, stamp: Stamp) -> bool {
        self.history.turn_at(stamp.tick()).is_some_and(|(actor, _)| actor.start == self.actor.start)
    }
}

impl Witness for SnapshotWitness<'_> {
    #[inline(always)]
    fn floor(&self) -> Tick {
        self.floor
    }

    fn history(&self) -> &History {
        self.history
    }

    #[inline(always)]
    fn snapshot(&self) -> Snapshot {
        self.snapshot
    }

    #[inline(always)]
    fn knows(&mut self, _: u16, _: Stamp) -> bool {
        true
    }

    #[inline(always)]
    fn surely_knows(&mut self, thread: u16, stamp: Stamp) -> bool {
        if stamp.tick() >= self.own_since {
            self.is_before_in_block(thread.into(), stamp)
        } else {
            !self.strangers().contains(&stamp.tick()) && self.block_knows(thread.into(), stamp)
        }
    }

    #[inline(always)]
    fn knows_step(&mut self, stamp: Stamp, as_same_thread: bool) -> bool {
        const OTHER_WARP: u16 = 64;
        self.surely_knows(stamp.thread() as u16 ^ if as_same_thread { 0 } else { OTHER_WARP }, stamp)
    }

    #[inline(always)]
    fn distance(&self, thread: u16, stamp: Stamp) -> Distance {
        let (tick, actor) = (stamp.tick(), self.actor);
        if tick >= self.own_since || tick >= actor.start && self.is_own(stamp) {
            if self.is_in_warp(thread.into(), stamp) { Distance::Lanes } else { Distance::Warps }
        } else if tick >= actor.command.start {
            Distance::Blocks
        } else {
            Distance::Commands
        }
    }

    /// The block can only know of its own launch's other blocks what it has acquired.
    #[inline(always)]
    fn strangers(&self) -> Range<Tick> {
        self.actor.command.start..if self.has_learned { 0 } else { self.actor.start.min(self.own_since) }
    }

    #[inline(always)]
    fn partial_order(&self) -> Option<Distance> {
        self.snapshot.partial_order
    }
}
