//! Starts the streams' commands in their order.

mod attending;
pub mod checking;
pub mod commands;
mod deadlock;
pub mod host_threads;
mod routines;
mod simulation;
mod waits;
mod workers;

use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use softwarp_exec::{Environment, Stop};
use softwarp_report::channel::Record;
use softwarp_timing::Model;

use self::checking::Checking;
use self::commands::{Commands, Completion, HostFunction, NESTED_STREAMS, Task, Traffic, Transfer};
use self::host_threads::ThreadId;
use crate::device::job::Job;
use crate::device::routine::RoutineJob;
use crate::device::timeline::host::{HOSTED, set_thread_time, thread_time};
use crate::device::timeline::{AgendaItem, Timeline};
use crate::device::{Config, DeviceError, Result, StreamKind};
use crate::process::for_device;

/// Past this many commands in a stream the host waits, as it does for a card.
const MAX_QUEUE_DEPTH: usize = 4096;

pub struct Scheduler {
    state: Mutex<State>,
    /// Threads on their way to the lock, which the system shows as blocked although they are not.
    entering: AtomicUsize,
    work_arrived: Condvar,
    command_ended: Condvar,
    error: OnceLock<DeviceError>,
    streams_created: AtomicU64,
    next_nested_stream: AtomicU64,
    created: Instant,
    environment: Arc<Environment>,
    /// The timing model's own threads.
    model_threads: Arc<Mutex<Vec<ThreadId>>>,
    pub checking: Option<Checking>,
    threads: usize,
    timeout: Option<Duration>,
    report: Box<dyn Fn(Record) + Send + Sync>,
}

#[derive(Default)]
struct State {
    commands: Commands,
    transfers: VecDeque<(u64, Transfer)>,
    routines: VecDeque<Arc<RoutineJob>>,
    kernels: VecDeque<Running>,
    /// The streams whose command is a function on a thread of its own.
    hosted: BTreeSet<u64>,
    attendance: attending::Attendance,
    /// Under `check`: the streams that have not been queried since their last command was submitted.
    unasked: BTreeSet<u64>,
    workers: Vec<JoinHandle<()>>,
    live_workers: usize,
    busy_workers: usize,
    /// Our own threads, and the program's while they wait for the device.
    passive_threads: Vec<ThreadId>,
    /// Waiting threads that have been woken, and have not yet looked whether they can go on.
    waking: usize,
    /// When a command last started or ended, or a kernel last got something done.
    last_activity: Option<Instant>,
    closing: bool,
    /// The program has ended, so its functions cannot be called.
    exiting: bool,
    /// Present while the device is being profiled.
    timeline: Option<Timeline>,
    /// The reasons given so far why its times may vary.
    unrepeatable: Vec<&'static str>,
}

struct Running {
    job: Arc<Job>,
    workers: usize,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Scheduler {
    pub fn new(config: Config, environment: Arc<Environment>) -> Self {
        let (entering, work_arrived, command_ended, error, streams_created) = Default::default();
        let Config { gpu, threads, timeout, report, selection, checker, scheduler, on_wait, .. } = config;
        let checking = checker.map(|checker| Checking { checker, context: environment.memory.context });
        let model_threads = Arc::new(Mutex::new(Vec::new()));
        let timeline = selection.map(|selection| {
            let model_threads = model_threads.clone();
            let on_thread = Arc::new(move || model_threads.lock().push(host_threads::current()));
            Timeline::new(
                &gpu,
                Model::new(gpu.clone(), environment.memory.device, threads, on_thread, scheduler),
                selection,
                on_wait,
            )
        });
        Self {
            state: Mutex::new(State { timeline, commands: Commands::new(checking.clone()), ..State::default() }),
            checking,
            entering,
            work_arrived,
            command_ended,
            error,
            streams_created,
            next_nested_stream: NESTED_STREAMS.start.into(),
            created: Instant::now(),
            environment,
            model_threads,
            threads,
            timeout,
            report,
        }
    }

    fn lock(&self) -> Locked<'_> {
        self.entering.fetch_add(1, Ordering::SeqCst);
        let state = self.state.lock();
        self.entering.fetch_sub(1, Ordering::SeqCst);
        state
    }

    pub fn new_stream_id(&self) -> u64 {
        self.streams_created.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn new_nested_stream_id(&self) -> u64 {
        self.next_nested_stream.fetch_add(1, Ordering::Relaxed)
    }

    pub fn report(&self, record: Record) {
        (self.report)(record);
    }

    pub fn status(&self) -> Result<()> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    pub fn submit(self: &Arc<Self>, stream: u64, kind: StreamKind, task: Task) -> Arc<Completion> {
        let mut state = self.lock();
        // The host has no part in these, and their parent's end starts them.
        if NESTED_STREAMS.contains(&stream) {
            return state.commands.push(stream, kind, task, 0);
        }
        if state.commands.depth(stream) >= MAX_QUEUE_DEPTH {
            self.wait_until(&mut state, |state| state.commands.depth(stream) < MAX_QUEUE_DEPTH / 2);
        }
        let (submitted, races) = state.timeline.as_mut().map_or((0, false), |timeline| timeline.submit(&task));
        if races {
            self.unrepeatable(&mut state, simulation::HOST_THREADS_RACE);
        }
        let is_callers = matches!(task, Task::Caller(..));
        let completion = state.commands.push(stream, kind, task, submitted);
        state.unasked.extend(self.checking.is_some().then_some(stream));
        self.start_ready(&mut state);
        if !is_callers {
            self.attend(&mut state);
        }
        completion
    }

    /// Does `work` on the calling thread, in the stream's order.
    pub fn run_here(
        self: &Arc<Self>,
        stream: u64,
        kind: StreamKind,
        traffic: Traffic,
        work: impl FnOnce(),
    ) -> Result<()> {
        let turn = Arc::new(Completion::default());
        let completion = self.submit(stream, kind, Task::Caller(turn.clone(), traffic));
        self.wait_until(&mut self.lock(), |_| turn.is_done() || completion.is_done());
        let result = self.status().map(|()| for_device(work));
        let mut state = self.lock();
        self.end_command(&mut state, stream);
        self.wait_until(&mut state, |_| completion.is_done());
        self.attend(&mut state);
        result
    }

    pub fn shut_down(&self) {
        let workers = {
            let mut state = self.lock();
            self.fail(&mut state, DeviceError::InvalidValue("the device has been shut down".to_owned()));
            state.closing = true;
            std::mem::take(&mut state.workers)
        };
        self.work_arrived.notify_all();
        for worker in workers.into_iter().filter(|worker| worker.thread().id() != thread::current().id()) {
            // A worker reports its own panics.
            drop(worker.join());
        }
    }

    fn end_command(self: &Arc<Self>, state: &mut State, stream: u64) {
        self.complete(state, stream);
        self.start_ready(state);
    }

    /// For a command that the host has finished executing. In simulated time it may end later.
    fn complete(&self, state: &mut State, stream: u64) {
        state.attendance.note_end(stream);
        state.hosted.remove(&stream);
        match &mut state.timeline {
            Some(timeline) => {
                let end = timeline.unmodelled.remove(&stream).map_or(0, |unmodelled| unmodelled.end);
                timeline.schedule(end, AgendaItem::End(stream));
            }
            None => state.commands.complete(stream, self.created.elapsed()),
        }
    }

    /// Starts every command whose turn has come, or hands it to the timeline.
    fn start_ready(self: &Arc<Self>, state: &mut State) {
        while let Some((stream, task, submitted)) = state.commands.next_ready() {
            match &mut state.timeline {
                Some(timeline) => timeline.admit(stream, task, submitted),
                None => self.start(state, stream, task),
            }
        }
        if state.timeline.is_some() && (state.closing || state.workers.is_empty()) && !self.can_drive(state) {
            // With no thread to drive it, commands end as they do after any failure.
            state.timeline = None;
            state.commands.abandon(self.created.elapsed());
        }
        if state.timeline.as_ref().is_some_and(|timeline| timeline.has_work()) {
            self.work_arrived.notify_one();
        }
        state.last_activity = Some(Instant::now());
        state.waking += self.command_ended.notify_all();
    }

    /// Whether a worker is there, or has been started, that will drive the timeline.
    fn can_drive(self: &Arc<Self>, state: &mut State) -> bool {
        if state.closing { state.live_workers > 0 } else { self.add_workers(state, 1) }
    }

    /// After a failure a command ends at once.
    fn start(self: &Arc<Self>, state: &mut State, stream: u64, task: Task) {
        let healthy = self.error.get().is_none();
        match task {
            Task::Caller(turn, _) => turn.complete(self.created.elapsed()),
            Task::Host(function) if !state.closing && !state.exiting => self.call_host(state, stream, function),
            Task::AwaitPeer(wait) if healthy => self.call_host(state, stream, wait),
            Task::Transfer(transfer, _) if healthy && self.add_workers(state, 1) => {
                state.transfers.push_back((stream, transfer));
            }
            Task::Routine(job) if healthy => self.start_routine(state, job),
            Task::Kernel(job) if healthy && self.add_workers(state, job.grid.parallelism()) => {
                state.kernels.push_back(Running { job, workers: 0 });
            }
            _ => self.complete(state, stream),
        }
    }

    /// A host function may block for any time, so it gets a thread outside the pool.
    fn call_host(self: &Arc<Self>, state: &mut State, stream: u64, function: HostFunction) {
        let scheduler = self.clone();
        state.hosted.insert(stream);
        let start = state.timeline.as_ref().map_or(0, |timeline| timeline.now);
        let spawned = thread::Builder::new().spawn(move || {
            set_thread_time(start);
            HOSTED.set(Some((scheduler.environment.memory.context, stream)));
            let outcome = catch_unwind(AssertUnwindSafe(|| function(scheduler.status())));
            let mut state = scheduler.lock();
            // It may have waited for another device.
            if let Some(unmodelled) = state.timeline.as_mut().and_then(|timeline| timeline.unmodelled.get_mut(&stream))
            {
                unmodelled.end = unmodelled.end.max(thread_time());
            }
            if outcome.is_err() {
                scheduler.fail(&mut state, DeviceError::InvalidValue("a stream's host function panicked".to_owned()));
            }
            scheduler.end_command(&mut state, stream);
        });
        if let Err(error) = spawned {
            self.fail_internally(state, &format!("no thread: {error}"));
            self.complete(state, stream);
        }
    }

    fn fail(&self, state: &mut State, error: DeviceError) {
        self.error.get_or_init(|| error);
        let timed = state.timeline.iter().flat_map(|timeline| timeline.jobs.values());
        state.kernels.iter().map(|running| &running.job).chain(timed).for_each(|job| job.grid.stop(Stop::Cancelled));
    }

    pub fn fail_for_kernel(&self, error: DeviceError) {
        let mut state = self.lock();
        if self.error.get().is_none() {
            (self.report)(Record::Unsupported(format!("work that a kernel started cannot run: {error}")));
        }
        self.fail(&mut state, error);
    }

    /// Reports a grid that is over, and submits what it has launched.
    fn conclude(&self, state: &mut Locked, job: &Job, timed: Option<softwarp_timing::Ended>) {
        if let Some(Err(error)) = self.unlocked(state, || job.conclude(&self.report, timed)) {
            self.fail(state, error);
        }
        if job.ends_process() {
            (self.report)(Record::Killed);
        }
        if let Some(Some(family)) =
            job.children.as_ref().and_then(|children| self.unlocked(state, || children.submit()))
        {
            state.commands.extend_to(job.stream, family);
        }
    }

    fn fail_internally(&self, state: &mut State, message: &str) {
        (self.report)(Record::Internal(message.to_owned()));
        self.fail(state, DeviceError::Internal(message.to_owned()));
    }
}
