//! The whole GPU: its launches, and the windows in which they run.

mod deadlock;
mod dispatch;
mod launches;
mod resources;
mod sample;
mod window;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use deadlock::DeadlockSearch;
use dispatch::Dispatcher;
pub use launches::{Ended, Progress};
use rustc_hash::FxHashMap;
use softwarp_arch::Gpu;
use softwarp_exec::{Stall, Stop, VectorUnit};
use softwarp_ir::scalar::DefaultFloats;
use workers::{ThreadHook, Workers};

use crate::launch::TimedLaunch;
use crate::memory::{Endpoint, MemorySystem};
use crate::policy::{self, SchedulerMaker};
use crate::sm::{LONGEST_WINDOW, MAX_SLOTS, Sm, slots_per_sub_core};
use crate::time::{Clock, Cycle, NEVER};

pub struct Model {
    gpu: Gpu,
    vector_unit: VectorUnit,
    sms: Vec<Sm>,
    /// By SM: when it next has something to do.
    next_work: Vec<Cycle>,
    memory: MemorySystem,
    dispatcher: Dispatcher,
    workers: Workers,
    search: DeadlockSearch,
    /// By slot.
    launches: Vec<Option<TimedLaunch>>,
    progress: Vec<Progress>,
    launched: u64,
    /// Kernels' numbers by their identities.
    kernels: FxHashMap<u64, u64>,
    /// The end of the last window.
    now: Cycle,
    window_cycles: Cycle,
    /// Decides which SM's atomics go first.
    windows: usize,
    ended: Vec<Ended>,
    finished_blocks: u64,
    make_policy: SchedulerMaker,
    /// Reused from window to window.
    order: Vec<u64>,
}

/// Why the model cannot time this GPU, if it cannot.
pub fn unsupported(gpu: &Gpu) -> Option<String> {
    (slots_per_sub_core(gpu) > MAX_SLOTS).then(|| {
        format!(
            "the timing model has at most {MAX_SLOTS} warps in a sub-core; lower `sm.max_warps` or raise `sm.sub_cores`"
        )
    })
}

impl Model {
    /// For the `device` of that number. `on_thread` is called on each host thread that it starts.
    /// `scheduler` stands in for the description's.
    pub fn new(
        gpu: Gpu,
        device: u32,
        threads: usize,
        on_thread: ThreadHook,
        scheduler: Option<SchedulerMaker>,
    ) -> Self {
        let described = gpu.scheduler.clone();
        let clock = Clock::of(&gpu);
        let memory = MemorySystem::new(&gpu, device, clock);
        Self {
            vector_unit: VectorUnit::available()[0],
            sms: Vec::new(),
            next_work: vec![NEVER; gpu.sm.count as usize],
            window_cycles: memory.least_cycles().min(gpu.launch.block_cycles.into()).clamp(1, LONGEST_WINDOW),
            memory,
            dispatcher: Dispatcher::new(&gpu, clock),
            workers: Workers::new(threads, on_thread),
            search: DeadlockSearch::new(),
            launches: Vec::new(),
            progress: Vec::new(),
            launched: 0,
            kernels: FxHashMap::default(),
            now: 0,
            windows: 0,
            ended: Vec::new(),
            finished_blocks: 0,
            make_policy: scheduler.unwrap_or_else(|| Arc::new(move || policy::create(&described))),
            order: Vec::new(),
            gpu,
        }
    }

    /// Gives when a copy ends that can start at `time`. A fill has no source.
    pub fn copy(&mut self, time: Cycle, to: Endpoint, from: Option<Endpoint>, bytes: u64) -> Cycle {
        self.memory.copy(&self.gpu, time, to, from, bytes)
    }

    /// The same for moving managed memory, at a physical address.
    pub fn prefetch(&mut self, time: Cycle, address: u64, bytes: u64, to_device: bool) -> Cycle {
        self.memory.prefetch(&self.gpu, time, address, bytes, to_device)
    }

    /// The cycles of a host routine, without [`crate::launch_overhead`].
    pub fn routine(&mut self, work: &crate::RoutineWork, flush_caches: bool) -> Cycle {
        if flush_caches {
            self.memory.flush();
        }
        work.cycles(&self.gpu, self.memory.pass_operands(&self.gpu, work))
    }

    pub fn is_idle(&self) -> bool {
        self.launches.iter().all(Option::is_none)
    }

    /// Forgets all launches, after a panic. No other may follow.
    pub fn abandon(&mut self) {
        self.launches.clear();
        self.ended.clear();
    }

    /// How many have finished since the last call.
    pub fn take_finished_blocks(&mut self) -> u64 {
        std::mem::take(&mut self.finished_blocks)
    }

    pub fn now(&self) -> Cycle {
        self.now
    }

    pub fn running(&self) -> impl Iterator<Item = &Progress> {
        self.launches.iter().flatten().map(|launch| &self.progress[launch.slot])
    }

    /// Every command that starts before this time has to be submitted before the next window runs.
    pub fn horizon(&self) -> Cycle {
        if !self.ended.is_empty() {
            return 0;
        }
        self.next_window().saturating_add(self.window_cycles)
    }

    fn next_window(&self) -> Cycle {
        if self.is_idle() {
            return NEVER;
        }
        let deadlines = self.running().filter_map(|progress| progress.deadline);
        self.next_work.iter().copied().chain(deadlines).fold(self.dispatcher.next(), Cycle::min).max(self.now)
    }

    /// Runs the windows that end by `limit`, until a launch ends or the host has spent about `slice`.
    /// Where it pauses has no effect on the result.
    pub fn advance(&mut self, limit: Cycle, slice: Duration) -> Vec<Ended> {
        let (_floats, began) = (DefaultFloats::enter(), Instant::now());
        let stopped: Vec<_> = self
            .launches
            .iter()
            .flatten()
            .filter(|launch| launch.grid.is_stopping())
            .map(|launch| launch.slot)
            .collect();
        stopped.into_iter().for_each(|slot| self.end_launch(slot));
        while self.ended.is_empty()
            && let start = self.next_window()
            && start < NEVER
            && start + self.window_cycles <= limit
        {
            self.run_window(start);
            if began.elapsed() > slice {
                break;
            }
        }
        let spent = began.elapsed();
        self.progress.iter_mut().for_each(|progress| progress.host_time += spent);
        self.ended.iter_mut().for_each(|ended| ended.host_time += spent);
        std::mem::take(&mut self.ended)
    }

    /// Present if the last look of the deadlock search found all warps only looping or waiting.
    pub fn stall(&self) -> Option<Stall> {
        self.search.stall
    }

    /// Simulates on until a new look has ended, and says whether they still are.
    pub fn confirm_stall(&mut self) -> bool {
        let (_floats, looks) = (DefaultFloats::enter(), self.search.looks);
        self.search.begin_look(&mut self.sms, self.now);
        while self.search.looks == looks
            && let start = self.next_window()
            && start < NEVER
        {
            self.run_window(start);
        }
        self.search.stall.is_some()
    }

    /// Stops the launches that have resident blocks, as being in a deadlock.
    pub fn stop_stalled(&mut self) {
        let resident = |launch: &&TimedLaunch| self.sms.iter().any(|sm| sm.blocks.has(launch.slot));
        self.launches.iter().flatten().filter(resident).for_each(|launch| launch.grid.stop(Stop::Deadlock));
    }
}
