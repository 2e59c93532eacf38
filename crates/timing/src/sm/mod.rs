//! One SM, which runs alone for a window.

mod blocks;
mod control;
mod fetch;
mod issue;
mod loads;
mod native;
mod pair;
mod sub_core;
mod transfers;
mod warp;

use std::collections::VecDeque;

use softwarp_arch::Gpu;
use softwarp_exec::VectorUnit;
use softwarp_exec::stepping::Port;

pub use blocks::{Arrival, Failure, Retirement, Seats};
pub use sub_core::{MAX_SLOTS, slots_per_sub_core};

use crate::code::GLOBAL_QUEUE;
use crate::launch::TimedLaunch;
use crate::lsu::Lsu;
use crate::policy::SchedulerMaker;
use crate::tally::Tally;
use crate::time::{Cycle, NEVER, TICKS};
use blocks::Blocks;
use fetch::InstructionCache;
use loads::Loads;
use sub_core::SubCore;
use warp::Warp;

/// A warp slot: its sub-core, and its place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub sub_core: u8,
    pub slot: u8,
}

pub struct Sm {
    index: u32,
    sub_cores: Vec<SubCore>,
    sub_cores_per_unit: u8,
    warps: Warps,
    pub blocks: Blocks,
    pub arrivals: VecDeque<Arrival>,
    /// What has happened in this window.
    pub retirements: Vec<Retirement>,
    pub failures: Vec<Failure>,
    pub issued: u64,
    /// Warps whose next instruction takes effect between windows.
    held: Vec<Seat>,
    pub port: Port,
    pub lsu: Lsu,
    loads: Loads,
    pub instructions: InstructionCache,
    /// The latest launch that has had a block here, and the shared memory that is carved out.
    configured: (u64, u32),
}

struct Warps {
    all: Vec<Warp>,
    per_sub_core: usize,
}

impl Warps {
    #[inline(always)]
    fn number(&self, seat: Seat) -> usize {
        usize::from(seat.sub_core) * self.per_sub_core + usize::from(seat.slot)
    }

    #[inline(always)]
    fn at(&mut self, seat: Seat) -> &mut Warp {
        let number = self.number(seat);
        &mut self.all[number]
    }
}

/// What all SMs see during a window.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub gpu: &'a Gpu,
    /// By their slots.
    pub launches: &'a [Option<TimedLaunch>],
    pub unit: VectorUnit,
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
struct Pass<'a> {
    sm: &'a mut Sm,
    window: Window<'a>,
    /// By the launches' slots.
    tallies: &'a mut [Tally],
}

impl Sm {
    /// `l2_cycles` is the latency of a hit in L2.
    pub fn new(gpu: &Gpu, index: u32, l2_cycles: Cycle, make_policy: &SchedulerMaker) -> Self {
        let (per_sub_core, sub_cores) = (slots_per_sub_core(gpu), gpu.sm.sub_cores as usize);
        Self {
            index,
            sub_cores: (0..sub_cores).map(|_| SubCore::new(gpu, make_policy)).collect(),
            sub_cores_per_unit: (gpu.sm.sub_cores / gpu.compute_units()) as u8,
            warps: Warps { all: (0..sub_cores * per_sub_core).map(|_| Warp::default()).collect(), per_sub_core },
            blocks: Blocks::default(),
            arrivals: VecDeque::new(),
            retirements: Vec::new(),
            failures: Vec::new(),
            issued: 0,
            held: Vec::new(),
            port: Port::default(),
            lsu: Lsu::new(gpu, l2_cycles),
            loads: Loads::default(),
            instructions: InstructionCache::new(gpu, l2_cycles),
            configured: (0, 0),
        }
    }

    pub fn run(&mut self, window: Window, tallies: &mut [Tally]) {
        if window.gpu.has_independent_threads() && window.gpu.simd.is_none() {
            window.unit.vectorize(
                #[inline(always)]
                || self.run_inlined::<true>(window, tallies),
            );
        } else {
            window.unit.vectorize(
                #[inline(always)]
                || self.run_inlined::<false>(window, tallies),
            );
        }
    }

    /// `PLAIN` leaves out what only AMD's GPUs and the historical ones need, so that it costs the others nothing.
    #[inline(always)]
    fn run_inlined<const PLAIN: bool>(&mut self, window: Window, tallies: &mut [Tally]) {
        let mut pass = Pass { sm: self, window, tallies };
        pass.take_answers();
        pass.sm.lsu.misses.depart(window.end);
        let (most_waiting, mut throttled) =
            (window.gpu.l1.queue_instructions as usize * pass.sm.sub_cores.len(), false);
        loop {
            // Requests have piled up that cannot leave in this window. That counts only from the next cycle,
            // so that the first sub-core cannot keep the others out.
            if !throttled && pass.sm.lsu.misses.backlog() >= most_waiting {
                pass.sm.sub_cores.iter_mut().for_each(|sub_core| sub_core.close(GLOBAL_QUEUE, window.end * TICKS));
                throttled = true;
            }
            let now = pass.sm.next_issue().max(window.start);
            if now >= window.end {
                break;
            }
            while pass.sm.arrivals.front().is_some_and(|arrival| arrival.time <= now)
                && let Some(arrival) = pass.sm.arrivals.pop_front()
            {
                pass.start_block(arrival, now);
            }
            for sub_core in 0..pass.sm.sub_cores.len() {
                if !PLAIN {
                    pass.take_turn(sub_core, now);
                } else if let Some(slot) = pass.sm.sub_cores[sub_core].pick(now) {
                    pass.issue::<PLAIN>(Seat { sub_core: sub_core as u8, slot: slot as u8 }, now);
                }
            }
        }
    }

    /// The compute unit that a warp is in.
    #[inline(always)]
    fn unit_of(&self, seat: Seat) -> usize {
        usize::from(seat.sub_core / self.sub_cores_per_unit)
    }

    #[inline(always)]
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
