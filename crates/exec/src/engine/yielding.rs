//! Forward progress: when a loop stands aside for other lanes.
//!
//! Lanes after a loop normally wait for those still in it. That would hang a loop that waits for
//! them, so a path is parked until the block's next turn in two cases:
//!
//! - It is *spinning*: an iteration polled the same values as the one before. Then even the rest
//!   of its own warps go on. It is woken early by any change, so that lanes which take a lock in
//!   turn still reconverge after it.
//! - It has used up its fuel. Then its whole warps are *held*, which costs no convergence. Only if
//!   it polls are lanes let go that did not get to run on that fuel.

use std::time::Duration;

use softwarp_ir::Divergence;

use super::gang::Flow;
use super::path::{Path, Ready};
use crate::lanes::Lanes;
use crate::step::{Context, Watch};

/// About the number of steps in a turn.
const FUEL: i64 = 1 << 15;
/// A loop that changes memory must repeat its polls this often to count as spinning.
const BUSY_REPEATS: u32 = 32;
/// Shorter sleeps take no time, which the ISA allows. The longest is the ISA's.
const SLEEPS: std::ops::RangeInclusive<u32> = 20_000..=1_000_000;

pub struct Parked {
    spinning: Vec<Path>,
    held: Vec<Path>,
    /// `Watch::changes` when a path last began to spin.
    changes: u64,
    fuel: i64,
    /// Since the last refuelling: the lanes that ran, and where `Watch::polls` began.
    ran: Lanes,
    polls: u64,
    loops: Box<[LoopHistory]>,
    pub out_of_fuel: bool,
    pub sleep: Duration,
}

#[derive(Clone, Default)]
struct LoopHistory {
    polls: u64,
    changes: u64,
    /// The hash of the last iteration's polls.
    polled: u64,
    repeats: u32,
}

impl Parked {
    pub fn new(loops: usize) -> Self {
        let (spinning, held, changes, fuel, ran, polls, out_of_fuel, sleep) = Default::default();
        Self {
            spinning,
            held,
            changes,
            fuel,
            ran,
            polls,
            loops: vec![LoopHistory::default(); loops].into(),
            out_of_fuel,
            sleep,
        }
    }

    #[inline(always)]
    pub fn begin_turn(&mut self, watch: &Watch, ready: &mut Ready) {
        if self.paths().next().is_some() {
            self.spinning.drain(..).chain(self.held.drain(..)).for_each(|path| ready.add(path));
        }
        (self.out_of_fuel, self.sleep) = (false, Duration::ZERO);
        self.refuel(watch);
    }

    #[inline(always)]
    fn refuel(&mut self, watch: &Watch) {
        (self.fuel, self.ran, self.polls) = (FUEL, Lanes::NONE, watch.polls);
    }

    #[inline(always)]
    pub fn forget_loops(&mut self) {
        self.loops.fill(LoopHistory::default());
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.spinning.iter().chain(&self.held)
    }

    #[inline(always)]
    pub fn has_spinners(&self) -> bool {
        !self.spinning.is_empty()
    }

    #[inline(always)]
    pub fn spend(&mut self, cost: u32) {
        self.fuel -= i64::from(cost);
    }

    /// Makes the next jump back stand aside.
    pub fn exhaust(&mut self) {
        self.fuel = 0;
    }

    #[inline(always)]
    pub fn note_running(&mut self, lanes: Lanes) {
        self.ran = self.ran | lanes;
    }

    /// Whether a jump back has to go through [`Flow::repeat`].
    #[inline(always)]
    pub fn may_yield(&self, watch: &Watch) -> bool {
        self.fuel <= 0 || watch.polls != self.polls
    }

    #[inline(always)]
    pub fn wake_on_change(&mut self, watch: &Watch, ready: &mut Ready) {
        if self.has_spinners() && watch.changes != self.changes && self.fuel > 0 {
            self.spinning.drain(..).for_each(|path| ready.add(path));
        }
    }
}

impl LoopHistory {
    /// Records an iteration, and says whether the loop is spinning.
    fn spins(&mut self, watch: &Watch) -> bool {
        let polled = watch.polls.wrapping_sub(self.polls);
        let repeats = if polled != 0 && polled == self.polled { self.repeats + 1 } else { 0 };
        let spins = repeats >= if watch.changes == self.changes { 1 } else { BUSY_REPEATS };
        *self = Self { polls: watch.polls, changes: watch.changes, polled, repeats: if spins { 0 } else { repeats } };
        spins
    }
}

impl Flow {
    /// Takes a path that is at the head of a loop again.
    #[inline(never)]
    pub fn repeat(&mut self, context: &Context, loop_number: u32, path: Path) {
        let watch = &context.block.watch;
        if !self.parked.loops[loop_number as usize].spins(watch) {
            self.proceed(context, path);
        } else if independent(context) {
            self.parked.changes = watch.changes;
            self.parked.spinning.push(path);
        } else {
            self.hold(context, path);
        }
    }

    /// Makes a path ready, unless the fuel has run out.
    pub fn proceed(&mut self, context: &Context, path: Path) {
        if self.parked.fuel > 0 {
            return self.ready.add(path);
        }
        self.parked.out_of_fuel = true;
        self.hold(context, path);
    }

    pub fn sleep(&mut self, context: &Context, path: Path, nanoseconds: u32) {
        if nanoseconds < *SLEEPS.start() {
            return self.ready.add(path);
        }
        self.parked.sleep = self.parked.sleep.max(Duration::from_nanos(nanoseconds.min(*SLEEPS.end()).into()));
        self.hold(context, path);
    }

    fn hold(&mut self, context: &Context, path: Path) {
        let (watch, parked) = (&context.block.watch, &mut self.parked);
        // Before a block is called deadlocked, even a loop of plain loads counts as polling.
        let polling = watch.polls != parked.polls || watch.stalled;
        let starved = if polling && independent(context) { !parked.ran } else { Lanes::NONE };
        self.ready.extract(path.lanes.whole_warps(self.warp_size) & !starved, &mut parked.held);
        parked.held.push(path);
        parked.refuel(watch);
    }
}

fn independent(context: &Context) -> bool {
    context.setup.program.kernel().divergence == Divergence::Independent
}
