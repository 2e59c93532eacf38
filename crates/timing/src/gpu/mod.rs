//! The whole GPU: its launches, and the windows in which they run.

mod deadlock;
mod dispatch;
mod resources;
mod sample;
mod window;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use deadlock::DeadlockSearch;
use dispatch::Dispatcher;
use rustc_hash::FxHashMap;
use sample::Sampler;
use softwarp_arch::Gpu;
use softwarp_exec::{Stall, Stop, VectorUnit};
use softwarp_ir::scalar::DefaultFloats;
use softwarp_report::picture::{BlockSpan, Picture};
use softwarp_report::{Estimate, Profile};
use workers::{ThreadHook, Workers};

use crate::launch::{Submission, TimedLaunch, end_cycles, start_cycles};
use crate::memory::{Endpoint, MemorySystem};
use crate::policy::{self, SchedulerMaker};
use crate::sm::{MAX_SLOTS, Sm, Window, slots_per_sub_core};
use crate::summary::{self, Locate};
use crate::tally::MemoryCounts;
use crate::time::{Clock, Cycle, NEVER};
use crate::trace::{self, Detail};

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
    locate: Locate,
    make_policy: SchedulerMaker,
    /// Reused from window to window.
    order: Vec<u64>,
}

#[derive(Clone, Default)]
pub struct Progress {
    pub launch: u64,
    pub start: Cycle,
    pub blocks: u64,
    pub finished_blocks: u64,
    /// What the host has spent on it.
    pub host_time: Duration,
    /// When its last block or request so far ends.
    last: Cycle,
    /// After a fault: when the blocks that still run are given up.
    deadline: Option<Cycle>,
    memory: MemoryCounts,
    sms_shown: u32,
    blocks_shown: Vec<BlockSpan>,
}

/// A launch whose grid is over.
pub struct Ended {
    pub launch: u64,
    pub time: Cycle,
    pub host_time: Duration,
    pub profile: Profile,
    pub picture: Option<Picture>,
    /// It has made volatile or atomic reads of host memory, as a kernel that waits for the host does.
    pub polled_host: bool,
    /// The instructions of all its blocks over those of the timed ones.
    pub work: f64,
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
    /// `on_thread` is called on each host thread that it starts. `locate` gives an instruction's source line.
    /// `scheduler` stands in for the description's.
    pub fn new(
        gpu: Gpu,
        threads: usize,
        on_thread: ThreadHook,
        locate: Locate,
        scheduler: Option<SchedulerMaker>,
    ) -> Self {
        let described = gpu.scheduler.clone();
        let clock = Clock::of(&gpu);
        let memory = MemorySystem::new(&gpu, clock);
        Self {
            vector_unit: VectorUnit::available()[0],
            sms: Vec::new(),
            next_work: vec![NEVER; gpu.sm.count as usize],
            window_cycles: memory.least_cycles().min(gpu.launch.block_cycles.into()).clamp(1, window::LONGEST),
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
            locate,
            make_policy: scheduler.unwrap_or_else(|| Arc::new(move || policy::create(&described))),
            order: Vec::new(),
            gpu,
        }
    }

    /// Begins a launch, no earlier than the last window has ended, and gives its number.
    pub fn launch(&mut self, time: Cycle, submission: Submission, flush_caches: bool) -> u64 {
        if self.sms.is_empty() {
            self.sms = (0..self.gpu.sm.count)
                .map(|index| Sm::new(&self.gpu, index, self.memory.hit_cycles, &self.make_policy))
                .collect();
        }
        if self.is_idle() {
            self.memory.restart(time);
            self.windows = 0;
        }
        self.memory.begin_launch();
        if flush_caches {
            self.memory.flush();
            self.sms.iter_mut().for_each(|sm| sm.instructions.clear());
        }
        let slot = self.launches.iter().position(Option::is_none).unwrap_or_else(|| {
            self.launches.push(None);
            self.progress.push(Progress::default());
            self.launches.len() - 1
        });
        let known = self.kernels.len() as u64;
        let kernel = *self.kernels.entry(submission.kernel.identity).or_insert(known);
        let blocks = submission.grid.shape().grid.into_iter().map(u64::from).product();
        (self.launched, self.vector_unit) = (self.launched + 1, submission.kernel.program.vector_unit());
        let sms_shown = if submission.detail == Detail::None { 0 } else { trace::sms_shown(blocks, self.gpu.sm.count) };
        let (estimates, start_cycles) = (submission.estimates, start_cycles(&self.gpu, submission.is_in_graph));
        let launch = self.launches[slot].insert(TimedLaunch::new(submission, &self.gpu, slot, self.launched, kernel));
        let sampler = estimates.then(|| Sampler::new(&self.gpu, launch, blocks));
        self.progress[slot] = Progress { launch: self.launched, start: time, blocks, sms_shown, ..Progress::default() };
        self.dispatcher.add(slot, time + start_cycles, blocks, sampler);
        self.search.restart(&mut self.sms, time);
        self.launched
    }

    /// Gives when a copy ends that can start at `time`. A fill has no source.
    pub fn copy(&mut self, time: Cycle, to: Endpoint, from: Option<Endpoint>, bytes: u64) -> Cycle {
        self.memory.copy(&self.gpu, time, to, from, bytes)
    }

    /// The same for moving managed memory, at a physical address.
    pub fn prefetch(&mut self, time: Cycle, address: u64, bytes: u64, to_device: bool) -> Cycle {
        self.memory.prefetch(&self.gpu, time, address, bytes, to_device)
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

    /// Whatever happens before this time has to be known before the next window runs.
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

    /// Present if all warps were only looping or waiting when they were last looked at.
    pub fn stall(&self) -> Option<Stall> {
        self.search.stall
    }

    /// Looks at them again from now on, and says whether they still are.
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

    /// A launch that ends early leaves the device in error, so the resources of its blocks are not given back.
    fn end_launch(&mut self, slot: usize) {
        let window = Window {
            gpu: &self.gpu,
            launches: &self.launches,
            vector_unit: self.vector_unit,
            start: self.now,
            end: self.now,
        };
        self.dispatcher.withdraw(slot);
        self.sms.iter_mut().for_each(|sm| sm.evict(window.launch(slot), window));
        let has_finished = self.has_finished(slot);
        let sampler = self.dispatcher.samplers[slot].take().filter(|_| has_finished);
        let (Some(launch), progress) = (self.launches[slot].take(), &mut self.progress[slot]) else { return };
        let mut time = (progress.last + end_cycles(&self.gpu)).max(self.now).max(progress.start + 1);
        let mut tally = self.workers.take_tally(slot, &launch.kernel);
        let mut work = 1.0;
        let estimate = sampler.and_then(|sampler| sampler.extrapolate(tally.issued())).map(|rest| {
            work += rest.issued / tally.issued().max(1) as f64;
            tally.extend(rest.issued, rest.cycles * u64::from(self.gpu.sm.count));
            progress.memory += rest.memory;
            time += rest.cycles;
            Estimate { timed_blocks: progress.blocks - rest.blocks, steady: rest.is_steady, skipped_blocks: 0 }
        });
        let profile = summary::profile(&self.gpu, &launch, progress.start..time, &tally, &progress.memory, self.locate);
        let profile = Profile { estimate, ..profile };
        let polled_host = tally.sm.host_polls > 0;
        let blocks = (std::mem::take(&mut progress.blocks_shown), progress.sms_shown);
        let picture =
            (launch.detail != Detail::None).then(|| trace::draw(&launch, progress.start, blocks, tally, self.locate));
        self.ended.push(Ended {
            launch: launch.number,
            time,
            host_time: progress.host_time,
            profile,
            picture,
            polled_host,
            work,
        });
        self.search.restart(&mut self.sms, self.now);
    }
}
