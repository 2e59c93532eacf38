//! One SM, which runs alone for a window.

mod access;
mod asynchronous;
mod blocks;
mod candidates;
mod commit;
mod control;
mod fetch;
mod issue;
mod loads;
mod mbarriers;
mod preload;
mod run_ahead;
mod seat;
mod sub_core;
mod warp;

use std::collections::VecDeque;

use softwarp_arch::Gpu;
use softwarp_exec::VectorUnit;
use softwarp_exec::stepping::Port;

pub use blocks::{Arrival, Failure, Retirement, WarpSlots};
pub use candidates::MAX_SLOTS;
pub use sub_core::{Slots, slots_per_sm, slots_per_sub_core};
pub use warp::{PENDING, ScoreboardEntry, Warp};

use crate::family::{self, AnyFamily, Family};
use crate::kernel::GLOBAL_QUEUE;
use crate::launch::TimedLaunch;
use crate::lsu::Lsu;
use crate::policy::SchedulerMaker;
use crate::tally::Tally;
use crate::time::{Cycle, NEVER, TICKS};
use blocks::Blocks;
use fetch::InstructionCache;
use loads::PendingLoads;
use sub_core::SubCore;

pub const LONGEST_WINDOW: Cycle = candidates::LATEST as Cycle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WarpSlot {
    pub sub_core: u8,
    /// In the sub-core.
    pub index: u8,
}

pub struct Sm {
    index: u32,
    /// `None` only during [`Sm::with_family`].
    family: Option<Box<dyn AnyFamily>>,
    pub sub_cores: Vec<SubCore>,
    pub warps: ResidentWarps,
    pub blocks: Blocks,
    pub arrivals: VecDeque<Arrival>,
    /// What has happened in this window.
    pub retirements: Vec<Retirement>,
    pub failures: Vec<Failure>,
    pub issued: u64,
    /// Warps whose next instruction takes effect between windows.
    held: Vec<WarpSlot>,
    /// When the work of `tcgen05` so far ends.
    tensor_cores_free: Cycle,
    pub port: Port,
    pub lsu: Lsu,
    pub loads: PendingLoads,
    pub instructions: InstructionCache,
    /// The latest launch that has had a block here, and the shared memory that is carved out.
    configured: (u64, u32),
}

pub struct ResidentWarps {
    all: Vec<Warp>,
    per_sub_core: usize,
}

impl ResidentWarps {
    #[inline(always)]
    fn number(&self, slot: WarpSlot) -> usize {
        usize::from(slot.sub_core) * self.per_sub_core + usize::from(slot.index)
    }

    #[inline(always)]
    pub fn at(&mut self, slot: WarpSlot) -> &mut Warp {
        let number = self.number(slot);
        &mut self.all[number]
    }
}

/// What all SMs see during a window.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub gpu: &'a Gpu,
    /// By their slots.
    pub launches: &'a [Option<TimedLaunch>],
    pub vector_unit: VectorUnit,
    pub start: Cycle,
    pub end: Cycle,
}

impl<'a> Window<'a> {
    #[inline(always)]
    pub fn launch(&self, slot: usize) -> &'a TimedLaunch {
        self.launches[slot].as_ref().expect("a launch outlasts its blocks")
    }
}

/// An SM at work in a window.
pub struct ActiveSm<'a, F> {
    pub sm: &'a mut Sm,
    pub family: &'a mut F,
    pub window: Window<'a>,
    /// By the launches' slots.
    pub tallies: &'a mut [Tally],
    pub current: Option<seat::CurrentLaunch<'a>>,
}

impl Sm {
    /// `l2_cycles` is the latency of a hit in L2.
    pub fn new(
        gpu: &Gpu,
        kernel: &softwarp_ir::Kernel,
        index: u32,
        l2_cycles: Cycle,
        make_policy: &SchedulerMaker,
    ) -> Self {
        let warps = (0..slots_per_sm(gpu)).map(|number| Warp { number, ..Warp::default() });
        Self {
            index,
            family: Some(family::create(gpu, kernel)),
            sub_cores: (0..gpu.sm.sub_cores).map(|_| SubCore::new(gpu, make_policy)).collect(),
            warps: ResidentWarps { all: warps.collect(), per_sub_core: slots_per_sub_core(gpu) },
            blocks: Blocks::default(),
            arrivals: VecDeque::new(),
            retirements: Vec::new(),
            failures: Vec::new(),
            issued: 0,
            held: Vec::new(),
            tensor_cores_free: 0,
            port: Port::default(),
            lsu: Lsu::new(gpu, l2_cycles),
            loads: PendingLoads::default(),
            instructions: InstructionCache::new(gpu),
            configured: (0, 0),
        }
    }

    pub fn run(&mut self, window: Window, tallies: &mut [Tally]) {
        self.with_family(|sm, family| family.run(sm, window, tallies));
    }

    /// Borrows the family apart from the rest.
    fn with_family(&mut self, work: impl FnOnce(&mut Self, &mut dyn AnyFamily)) {
        let mut family = self.family.take().expect("no launch follows a panic");
        work(self, &mut *family);
        self.family = Some(family);
    }

    fn next_issue(&self) -> Cycle {
        let arrival = self.arrivals.front().map_or(NEVER, |arrival| arrival.time);
        self.sub_cores.iter().fold(arrival, |next, sub_core| next.min(sub_core.next))
    }

    /// When it next has something to do, after the window that ends at `end`.
    pub fn next(&mut self, end: Cycle) -> Cycle {
        let unfinished = !self.lsu.misses.departed.is_empty() || !self.port.is_empty();
        if unfinished { end } else { self.next_issue().min(self.lsu.misses.next_departure()).max(end) }
    }
}

impl<F: Family> ActiveSm<'_, F> {
    #[inline(always)]
    pub fn run(mut self) {
        let Window { gpu, start, end, .. } = self.window;
        self.sm.preload_parts();
        self.sm.sub_cores.iter_mut().for_each(|sub_core| sub_core.begin_window(start));
        self.take_answers();
        self.preload_warps();
        self.sm.lsu.misses.depart(end);
        let mut most_waiting = gpu.l1.queue_instructions as usize * self.sm.sub_cores.len();
        let (period, mut now) = (Cycle::from(gpu.issue_cycles()), start);
        loop {
            // Requests have piled up that cannot leave in this window. That counts only from the next cycle,
            // so that the first sub-core cannot keep the others out.
            if self.sm.lsu.misses.backlog() >= most_waiting {
                self.sm.sub_cores.iter_mut().for_each(|sub_core| sub_core.close(GLOBAL_QUEUE, end * TICKS));
                most_waiting = usize::MAX;
            }
            if now >= end {
                break;
            }
            while self.sm.arrivals.front().is_some_and(|arrival| arrival.time <= now)
                && let Some(arrival) = self.sm.arrivals.pop_front()
            {
                self.start_block(arrival, now);
            }
            let mut next = self.sm.arrivals.front().map_or(NEVER, |arrival| arrival.time);
            for sub_core in 0..self.sm.sub_cores.len() {
                let due = self.sm.sub_cores[sub_core].next;
                if due <= now {
                    self.run_sub_core(sub_core, now, period);
                }
                next = next.min(due);
            }
            now = next.max(now + 1);
        }
    }

    /// A sub-core has a turn once in each `period`, one cycle after the sub-core before it.
    #[inline(always)]
    fn run_sub_core(&mut self, sub_core: usize, now: Cycle, period: Cycle) {
        let next_turn = |from: Cycle| from.saturating_add((sub_core as Cycle + period - from % period) % period);
        if period == 1 || next_turn(now) == now {
            F::take_turn(self, sub_core, now);
        }
        if period != 1 {
            let next = &mut self.sm.sub_cores[sub_core].next;
            *next = next_turn((now + 1).max(*next));
        }
    }
}
