//! A resident block, which runs in turns and can be set aside between them.

use std::hash::BuildHasher;
use std::ops::Range;
use std::time::Instant;

use softwarp_ir::{Divergence, Origin};

use super::Counts;
use super::barrier::Barriers;
use super::gang::Gang;
use super::stall::{Probe, Stall};
use crate::access::{AlignedBytes, Windows};
use crate::fault::{Fault, FaultKind};
use crate::grid::Setup;
use crate::lanes::{CHUNK, Lanes, MAX_CHUNKS};
use crate::observe::BlockObserver;
use crate::program::DecodedKernel;
use crate::step::{BlockState, Watch};
use crate::vector::unit::{SimdUnit, vectorize_as};

/// A block that never polls still lets others start now and then, in case it waits with plain loads.
const TURNS_IN_A_ROW: u32 = 256;
const FREE_POLLS: u32 = 48;

/// The storage of a block. It serves one block of a launch after another.
pub struct Block {
    pub state: BlockState,
    pub gangs: Vec<Gang>,
    barriers: Barriers,
    probe: Probe,
    turns: u32,
    /// Present if the gangs run in a random order.
    shuffler: Option<fastrand::Rng>,
    /// When its sleep ends, if all its lanes are sleeping.
    pub wakes_at: Option<Instant>,
    pub deadlocked: bool,
    /// The kernel counts the instructions of its threads itself.
    counts_threads: bool,
}

pub enum Turn {
    Finished,
    Working,
    /// It may need another block to run.
    Waiting,
    /// Its lanes all wait for each other.
    Deadlocked,
    Failed(Box<Fault>),
}

/// Some lanes of one warp, in a grid that has stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiter {
    pub block: [u32; 3],
    pub warp: u32,
    pub lanes: u64,
    pub wait: Wait,
    /// The instruction, and then the calls that led to it.
    pub trace: Vec<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// In a loop, or after one that other lanes of the warp are in.
    Running,
    /// For members of a shuffle, a vote or the like.
    Warp,
    Barrier(u32),
    /// For the other warps of a `wgmma`.
    Warpgroup,
}

/// Starts each block of a batch and gives it a turn, until one does not finish. With none to start, it gives a turn to the
/// one that is there.
pub type Runner = fn(&mut Block, &DecodedKernel, &Setup, &mut Range<u64>) -> Turn;

pub(crate) fn runner<S: SimdUnit>() -> Runner {
    |block, code, setup, batch| {
        vectorize_as!(
            run,
            #[inline(always)]
            || loop {
                if let Some(place) = batch.next() {
                    block.start(setup, setup.shuffle.block_at(place));
                }
                let turn = block.take_turn(S::assume(), code, setup);
                if batch.is_empty() || !matches!(turn, Turn::Finished) {
                    return turn;
                }
            }
        )
    }
}

impl Block {
    pub fn new(code: &DecodedKernel, setup: &Setup, observer: Option<Box<dyn BlockObserver>>) -> Self {
        let shared = AlignedBytes::zeroed(
            setup.program.kernel().shared_bytes as usize + setup.shape.dynamic_shared_bytes as usize,
        );
        let bindings = code.bindings.iter().map(|(site, binding)| (*site, setup.binding(*binding)));
        let (windows, watch) = (Windows::new(code.sites, bindings.collect()), Watch::default());
        let (number, id, seat, counted_threads, cluster, ranges, bulk_copy_bytes) = Default::default();
        let mut state = BlockState {
            number,
            id,
            shared,
            windows,
            watch,
            streaks: vec![0; if code.target.is_some() { code.segments.len() } else { 0 }].into(),
            seat,
            counted_threads,
            cluster,
            ranges,
            pair_work: None,
            observer,
            observes_pure_steps: false,
            reported: Lanes::NONE,
            bulk_copy_bytes,
        };
        let firsts = (0..setup.shape.threads()).step_by(code.layout.chunks * CHUNK);
        let gangs = firsts.map(|first| Gang::new(code, setup, &mut state, first)).collect();
        Self {
            state,
            gangs,
            barriers: Barriers::default(),
            probe: Probe::default(),
            turns: 0,
            shuffler: None,
            wakes_at: None,
            deadlocked: false,
            counts_threads: setup.program.kernel().divergence == Divergence::Explicit,
        }
    }

    #[inline(always)]
    pub fn start(&mut self, setup: &Setup, number: u64) {
        // Uninitialised shared memory must not depend on which block came before.
        self.state.shared.clear();
        self.start_with_clear_memory(setup, number);
    }

    #[inline(always)]
    pub fn start_with_clear_memory(&mut self, setup: &Setup, number: u64) {
        // This saves two divisions.
        if number == self.state.number + 1
            && self.state.id[0] + 1 < setup.shape.grid[0]
            && setup.shape.cluster.is_none()
        {
            self.state.id[0] += 1;
        } else {
            self.state.id = setup.shape.block_id(number);
        }
        self.state.number = number;
        (self.state.watch.exact, self.state.watch.stalled, self.state.watch.free_polls) = (false, false, FREE_POLLS);
        self.barriers = Barriers::default();
        self.probe.reset();
        (self.turns, self.wakes_at) = (0, None);
        if setup.uses_clusters {
            #[allow(unsafe_code)]
            // SAFETY: the membership withdraws the span before the memory is dropped, and `cluster` says who runs when.
            let (shape, memory) = (&setup.shape, unsafe { self.state.shared.share() });
            self.state.cluster = Some(setup.clusters.join(number, shape.cluster_blocks(), shape.threads(), memory));
        }
        self.shuffler = setup.seed.map(|seed| fastrand::Rng::with_seed(seed.rotate_left(32) ^ number));
        if self.state.observer.is_some() {
            self.start_observed();
        }
        for gang in &mut self.gangs {
            gang.start();
        }
    }

    /// What an observer sees must not depend on which block had the storage before.
    #[inline(never)]
    fn start_observed(&mut self) {
        let BlockState { observer, observes_pure_steps, watch, number, .. } = &mut self.state;
        *watch = Watch { free_polls: FREE_POLLS, ..Watch::default() };
        *observes_pure_steps = observer.as_mut().is_some_and(|observer| observer.start(*number));
        self.gangs.iter_mut().for_each(Gang::forget_local_memory_and_loops);
    }

    #[inline(always)]
    pub fn is_finished(&self) -> bool {
        self.gangs.iter().all(|gang| gang.flow.live.is_empty())
    }

    pub fn number(&self) -> u64 {
        self.state.number
    }

    pub fn turn(&mut self, code: &DecodedKernel, setup: &Setup) -> Turn {
        (code.runner)(self, code, setup, &mut (0..0))
    }

    #[inline(always)]
    fn take_turn<S: SimdUnit>(&mut self, simd: S, code: &DecodedKernel, setup: &Setup) -> Turn {
        let Watch { polls, changes, .. } = self.state.watch;
        for Gang { flow, .. } in &mut self.gangs {
            flow.parked.begin_turn(&self.state.watch, &mut flow.ready);
        }
        loop {
            if let Err(fault) = self.run_gangs(simd, code, setup) {
                return Turn::Failed(fault);
            }
            if self.is_finished() {
                if let Some(fault) = self.state.cluster.take().and_then(|membership| membership.exit_fault()) {
                    return Turn::Failed(fault);
                }
                self.state.observer.iter_mut().for_each(|observer| observer.finish());
                return Turn::Finished;
            }
            if !self.release_barriers(code, setup) {
                return self.stand_aside(setup, polls, changes);
            }
        }
    }

    /// Ends a turn in which it has not finished, given its [`Watch`]'s counts from the turn's start.
    #[inline(never)]
    fn stand_aside(&mut self, setup: &Setup, polls: u64, changes: u64) -> Turn {
        self.state.cluster.iter().for_each(|membership| membership.publish(&self.gangs));
        let parked = || self.gangs.iter().map(|gang| &gang.flow.parked);
        if parked().all(|parked| parked.paths().next().is_none()) {
            self.deadlocked = true;
            return Turn::Deadlocked;
        }
        let out_of_fuel = parked().any(|parked| parked.out_of_fuel);
        let sleep = parked().map(|parked| parked.sleep).max().filter(|sleep| !sleep.is_zero() && !out_of_fuel);
        self.wakes_at = sleep.map(|sleep| Instant::now() + sleep);
        let state = || rustc_hash::FxBuildHasher.hash_one((&self.gangs, &self.state.shared, &self.barriers));
        self.probe.after_turn(out_of_fuel || sleep.is_some(), &mut self.state.watch, state);
        self.turns = (self.turns + 1) % TURNS_IN_A_ROW;
        // Warps that hand work to each other poll all the time, and need no other block for that.
        let self_contained = changes != self.state.watch.changes && !setup.program.communicates();
        let waits = polls != self.state.watch.polls && !self_contained
            || self.state.watch.stalled
            || sleep.is_some()
            || self.turns == 0;
        if waits { Turn::Waiting } else { Turn::Working }
    }

    /// Releases every barrier that is complete, and says whether there was one.
    pub fn release_barriers(&mut self, code: &DecodedKernel, setup: &Setup) -> bool {
        let warps = setup.shape.threads().div_ceil(setup.program.kernel().warp_size);
        self.barriers.release(&mut self.gangs, code, warps)
    }

    /// After a failed assertion the other gangs still run, so that they report theirs, as on a card.
    #[inline(always)]
    fn run_gangs<S: SimdUnit>(&mut self, simd: S, code: &DecodedKernel, setup: &Setup) -> Result<(), Box<Fault>> {
        let mut outcome = Ok(());
        let mut order = Vec::new();
        if let Some(shuffler) = &mut self.shuffler {
            order.extend(0..self.gangs.len());
            shuffler.shuffle(&mut order);
        }
        for index in 0..self.gangs.len() {
            let gang = &mut self.gangs[*order.get(index).unwrap_or(&index)];
            outcome = outcome.and(gang.run(simd, code, setup, &mut self.state));
            if outcome.as_ref().is_err_and(|fault| !matches!(fault.kind, FaultKind::Assert(_))) {
                break;
            }
        }
        outcome
    }

    pub fn take_counts(&mut self) -> Counts {
        let mut total = Counts::default();
        self.gangs.iter_mut().for_each(|gang| total += std::mem::take(&mut gang.flow.counts));
        if self.counts_threads {
            total.thread_instructions = std::mem::take(&mut self.state.counted_threads);
        }
        total
    }

    pub fn stall(&self) -> Option<Stall> {
        self.probe.period().map(|_| Stall { reads_global_memory: self.state.watch.read_global_memory })
    }

    /// The turns that take a stalled block through a whole cycle, from wherever in it the block is.
    pub fn turns_to_confirm(&self) -> u64 {
        2 * self.probe.period().unwrap_or(0)
    }

    pub fn waiters(&self, code: &DecodedKernel) -> Vec<Waiter> {
        let mut waiters = Vec::new();
        for Gang { flow, first_thread, .. } in &self.gangs {
            for (path, wait) in flow.paths() {
                let warps = (0..MAX_CHUNKS * CHUNK / flow.warp_size)
                    .map(|warp| (warp, path.lanes.of_warp(warp, flow.warp_size)));
                waiters.extend(warps.filter(|(_, lanes)| *lanes != 0).map(|(warp, lanes)| {
                    let warp = (*first_thread as usize / flow.warp_size + warp) as u32;
                    Waiter { block: self.state.id, warp, lanes, wait, trace: path.trace(code) }
                }));
            }
        }
        waiters.sort_by_key(|waiter| (waiter.warp, waiter.lanes.trailing_zeros()));
        waiters
    }
}
