//! Simulated time for a device's streams.
//!
//! The host has a clock of its own, which only its calls advance. The device advances only while
//! the host waits for it, and stops at the event that the host waits for. So what the device knows at
//! any simulated time does not depend on how fast either side really ran.

pub mod host;
pub mod selection;
mod traces;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use host::HostWait;
use softwarp_arch::Gpu;
use softwarp_arch::timing::LaunchCosts;
use softwarp_timing::{Clock, Cycle, Model, NEVER};

use crate::device::job::Job;
use crate::device::job::untimed::Supplied;
use crate::device::scheduler::commands::{Completion, Task};
use crate::device::scheduler::host_threads::ThreadId;
use crate::device::timeline::selection::Selection;

/// How long pending work waits for a silent host, which may be polling for its results. It halves each time.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const LEAST_PATIENCE: Duration = Duration::from_millis(1);

pub enum AgendaItem {
    Start(u64, Task),
    End(u64),
    /// The host's clock, for a host that asks what has happened by now.
    Alarm(Arc<Completion>),
}

pub struct Timeline {
    pub clock: Clock,
    costs: LaunchCosts,
    pub selection: Arc<Selection>,
    host: Cycle,
    /// Present if it shares the host's time with the process's other devices.
    on_wait: Option<fn(HostWait)>,
    /// How far the model had got when it last paused, and whether its warps were all waiting for a write from outside.
    pub model_time: Cycle,
    pub is_stalled: bool,
    has_stuck_command: bool,
    /// Until when the launches that were not timed fill the GPU.
    filled: Cycle,
    /// The last command began beside one of another stream.
    pub is_shared: bool,
    /// Of the last event.
    pub now: Cycle,
    agenda: BTreeMap<(Cycle, u64), AgendaItem>,
    scheduled: u64,
    /// `None` while a worker has it.
    pub model: Option<Box<Model>>,
    /// The timed launches that have begun, by the model's numbers.
    pub jobs: BTreeMap<u64, Arc<Job>>,
    /// If those run one at a time: the ones that wait for their turn, with their streams.
    pub deferred: VecDeque<(u64, Task)>,
    /// By stream, the commands that are executing outside the timing model. Simulated time stands still for them.
    pub unmodelled: BTreeMap<u64, Unmodelled>,
    /// The program's threads that wait for the device, and those that are busy in other calls.
    pub waiters: usize,
    pub callers: usize,
    /// Host functions that have been submitted and have not started.
    pub host_functions: usize,
    /// Calls in progress that submit several commands for the price of one.
    pub batches: usize,
    last_call: Instant,
    patience: Duration,
    /// It has stopped waiting for the host, until the host's next call.
    pub running_free: bool,
    last_submitter: Option<ThreadId>,
    /// How long the host has been polling.
    polled: Cycle,
    /// A measure of progress: the commands and blocks that have ended.
    pub completed: u64,
    pub last_progress_record: Instant,
}

pub struct Unmodelled {
    pub end: Cycle,
    pub since: Instant,
    /// It may be waiting for something that only comes later.
    pub may_wait: MayWait,
    /// It is a host function that waits for this device.
    pub waits: bool,
}

pub enum MayWait {
    No,
    Yes,
    IfItPolls(Arc<Job>),
}

impl Unmodelled {
    fn is_stuck(&self) -> bool {
        let may_wait = match &self.may_wait {
            MayWait::No => false,
            MayWait::Yes => true,
            MayWait::IfItPolls(job) => job.grid.has_waited(),
        };
        self.waits || may_wait && self.since.elapsed() > FIRST_PATIENCE
    }
}

impl Timeline {
    pub fn new(gpu: &Gpu, model: Model, selection: Arc<Selection>, on_wait: Option<fn(HostWait)>) -> Self {
        Self {
            clock: Clock { mhz: gpu.sm.clock_mhz },
            costs: gpu.launch.clone(),
            selection,
            host: 0,
            on_wait,
            model_time: 0,
            is_stalled: false,
            has_stuck_command: false,
            filled: 0,
            is_shared: false,
            now: 0,
            agenda: BTreeMap::new(),
            scheduled: 0,
            model: Some(Box::new(model)),
            jobs: BTreeMap::new(),
            deferred: VecDeque::new(),
            unmodelled: BTreeMap::new(),
            waiters: 0,
            callers: 0,
            host_functions: 0,
            batches: 0,
            last_call: Instant::now(),
            patience: FIRST_PATIENCE,
            running_free: false,
            last_submitter: None,
            polled: 0,
            completed: 0,
            last_progress_record: Instant::now(),
        }
    }

    /// Gives a launch that was not timed its time, and says when it began and ends. Such launches of different streams
    /// overlap as far as the GPU has room.
    pub fn supply(&mut self, stream: u64, supplied: Supplied) -> Option<[Cycle; 2]> {
        let unmodelled = self.unmodelled.get_mut(&stream)?;
        let start = unmodelled.end;
        self.filled = self.filled.max(start) + supplied.exclusive;
        unmodelled.end = self.filled.max(start + supplied.cycles);
        Some([start, unmodelled.end])
    }

    /// For a command whose turn in its stream has come.
    pub fn admit(&mut self, stream: u64, task: Task, submitted: Cycle) {
        let delay = match &task {
            _ if task.graph_mark().is_some_and(|is_in_graph| is_in_graph.get().is_none()) => self.costs.gap_ns,
            Task::Marker => self.costs.event_ns,
            _ => 0,
        };
        self.schedule(submitted.max(self.now) + self.clock.cycles(delay), AgendaItem::Start(stream, task));
    }

    pub fn schedule(&mut self, time: Cycle, event: AgendaItem) {
        self.scheduled += 1;
        self.agenda.insert((time.max(self.now), self.scheduled), event);
    }

    /// For a timed launch that leaves the model at that time.
    pub fn release(&mut self, launch: u64, time: Cycle) {
        self.jobs.remove(&launch);
        for (stream, task) in std::mem::take(&mut self.deferred) {
            self.schedule(time, AgendaItem::Start(stream, task));
        }
    }

    pub fn next_event_time(&self) -> Cycle {
        self.agenda.first_key_value().map_or(NEVER, |((time, _), _)| *time)
    }

    /// Takes the next event, unless the model has to run before it.
    pub fn take_event(&mut self, model: &Model) -> Option<AgendaItem> {
        let entry = self.agenda.first_entry().filter(|entry| entry.key().0 < model.horizon())?;
        // Only a host that lost a race with the device can have asked for an earlier time.
        self.now = entry.key().0.max(model.now());
        Some(entry.remove())
    }

    pub fn has_work(&self) -> bool {
        !self.agenda.is_empty() || !self.jobs.is_empty()
    }

    /// Whether every unmodelled command has taken so long that it may be waiting for simulated time to advance.
    pub fn unmodelled_are_stuck(&self) -> bool {
        self.unmodelled.values().all(Unmodelled::is_stuck)
    }

    /// Whether the host has made no call for a long time.
    pub fn host_is_silent(&self) -> bool {
        self.callers == 0 && self.last_call.elapsed() > self.patience
    }

    pub fn run_free(&mut self) {
        (self.running_free, self.patience) = (true, (self.patience / 2).max(LEAST_PATIENCE));
    }

    /// How long an idle worker may sleep before it looks again.
    pub fn look_again_in(&self) -> Option<Duration> {
        (self.has_work() || !self.unmodelled.is_empty()).then(|| (self.patience / 4).max(LEAST_PATIENCE))
    }
}
