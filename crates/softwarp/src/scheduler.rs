//! Runs the streams' commands on a pool of host threads.
//!
//! A worker gives a kernel a short slice of time and then moves to the next, so every stream makes
//! progress even on one thread.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use softwarp_exec::{Grid, Stop};
use softwarp_report::channel::Record;

use crate::host_threads::{self, ThreadId};
use crate::job::Job;
use crate::queue::{Completion, HostFunction, Queues, Task, Transfer};
use crate::{Error, Result, StreamKind};

/// Past this many commands in a stream the host waits, as it does for a card.
const MAX_QUEUE_DEPTH: usize = 4096;
/// How long a worker rests when its kernel only waits.
const REST: Duration = Duration::from_micros(100);
/// How long the whole device must be stuck before it is checked for a deadlock.
const STALL_PATIENCE: Duration = Duration::from_millis(100);

pub struct Scheduler {
    state: Mutex<State>,
    /// Threads on their way to the lock, which the system shows as blocked although they are not.
    entering: AtomicUsize,
    work_arrived: Condvar,
    command_ended: Condvar,
    error: OnceLock<Error>,
    streams_created: AtomicU64,
    created: Instant,
    threads: usize,
    timeout: Option<Duration>,
    report: Box<dyn Fn(Record) + Send + Sync>,
}

#[derive(Default)]
struct State {
    queues: Queues,
    transfers: VecDeque<(u64, Transfer)>,
    kernels: VecDeque<Running>,
    workers: Vec<JoinHandle<()>>,
    busy_workers: usize,
    /// Our own threads, and the program's while they wait for the device.
    passive_threads: Vec<ThreadId>,
    /// Waiting threads that have been woken, and have not yet looked whether they can go on.
    waking: usize,
    /// When a command last started or ended, or a kernel last got something done.
    last_activity: Option<Instant>,
    closing: bool,
}

struct Running {
    job: Arc<Job>,
    workers: usize,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Scheduler {
    pub fn new(threads: usize, timeout: Option<Duration>, report: Box<dyn Fn(Record) + Send + Sync>) -> Self {
        let (state, entering, work_arrived, command_ended, error, streams_created) = Default::default();
        let created = Instant::now();
        Self { state, entering, work_arrived, command_ended, error, streams_created, created, threads, timeout, report }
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

    pub fn status(&self) -> Result<()> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    pub fn submit(self: &Arc<Self>, stream: u64, kind: StreamKind, task: Task) -> Arc<Completion> {
        let mut state = self.lock();
        if state.queues.depth(stream) >= MAX_QUEUE_DEPTH {
            self.wait_until(&mut state, |state| state.queues.depth(stream) < MAX_QUEUE_DEPTH / 2);
        }
        let completion = state.queues.push(stream, kind, task);
        self.start_ready(&mut state);
        completion
    }

    /// Does `work` on the calling thread, in the stream's order.
    pub fn run_here(self: &Arc<Self>, stream: u64, kind: StreamKind, work: impl FnOnce()) -> Result<()> {
        let turn = Arc::new(Completion::default());
        self.submit(stream, kind, Task::Caller(turn.clone()));
        let result = self.wait_for(&turn).map(|()| work());
        self.end_command(&mut self.lock(), stream);
        result
    }

    pub fn wait_for(&self, completion: &Completion) -> Result<()> {
        self.wait_until(&mut self.lock(), |_| completion.is_done());
        self.status()
    }

    pub fn wait_for_stream(&self, stream: u64, kind: StreamKind) -> Result<()> {
        self.wait_for_each(|queues| queues.ahead_of(stream, kind))
    }

    pub fn wait_for_all(&self) -> Result<()> {
        self.wait_for_each(|queues| queues.last_of(|_, _| true))
    }

    pub fn is_idle(&self, stream: u64, kind: StreamKind) -> Result<bool> {
        let idle = self.lock().queues.ahead_of(stream, kind).is_empty();
        self.status().map(|()| idle)
    }

    pub fn shut_down(&self) {
        let workers = {
            let mut state = self.lock();
            self.fail(&mut state, Error::InvalidValue("the device has been shut down".to_owned()));
            state.closing = true;
            std::mem::take(&mut state.workers)
        };
        self.work_arrived.notify_all();
        for worker in workers.into_iter().filter(|worker| worker.thread().id() != thread::current().id()) {
            // A worker reports its own panics.
            drop(worker.join());
        }
    }

    fn wait_for_each(&self, choose: impl FnOnce(&Queues) -> Vec<Arc<Completion>>) -> Result<()> {
        let mut state = self.lock();
        let pending = choose(&state.queues);
        self.wait_until(&mut state, |_| pending.iter().all(|completion| completion.is_done()));
        self.status()
    }

    fn wait_until(&self, state: &mut Locked, done: impl Fn(&State) -> bool) {
        if done(state) {
            return;
        }
        let me = host_threads::current();
        state.passive_threads.push(me);
        while !done(state) {
            self.command_ended.wait(state);
            state.waking -= 1;
        }
        state.passive_threads.retain(|thread| *thread != me);
    }

    fn end_command(self: &Arc<Self>, state: &mut State, stream: u64) {
        state.queues.complete(stream, self.created.elapsed());
        self.start_ready(state);
    }

    /// Starts every command whose turn has come. After a failure they end at once.
    fn start_ready(self: &Arc<Self>, state: &mut State) {
        while let Some((stream, task)) = state.queues.next_ready() {
            let healthy = self.error.get().is_none();
            match task {
                Task::Caller(turn) => turn.complete(self.created.elapsed()),
                Task::Host(function) if !state.closing => self.call_host(state, stream, function),
                Task::Transfer(transfer) if healthy && self.add_workers(state, 1) => {
                    state.transfers.push_back((stream, transfer));
                }
                Task::Kernel(job) if healthy && self.add_workers(state, job.grid.parallelism()) => {
                    state.kernels.push_back(Running { job, workers: 0 });
                }
                _ => state.queues.complete(stream, self.created.elapsed()),
            }
        }
        state.last_activity = Some(Instant::now());
        state.waking += self.command_ended.notify_all();
    }

    /// Wakes or starts workers for new work, and says whether there is any worker at all.
    fn add_workers(self: &Arc<Self>, state: &mut State, wanted: u64) -> bool {
        for _ in 0..wanted.min(self.threads as u64) {
            if self.work_arrived.notify_one() || state.workers.len() == self.threads {
                continue;
            }
            let scheduler = self.clone();
            match thread::Builder::new().name("softwarp".to_owned()).spawn(move || scheduler.work()) {
                Ok(worker) => state.workers.push(worker),
                Err(error) if state.workers.is_empty() => self.fail_internally(state, &format!("no thread: {error}")),
                Err(_) => break,
            }
        }
        !state.workers.is_empty()
    }

    /// A host function may block for any time, so it gets a thread outside the pool.
    fn call_host(self: &Arc<Self>, state: &mut State, stream: u64, function: HostFunction) {
        let scheduler = self.clone();
        let spawned = thread::Builder::new().spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| function(scheduler.status())));
            let mut state = scheduler.lock();
            if outcome.is_err() {
                scheduler.fail(&mut state, Error::InvalidValue("a stream's host function panicked".to_owned()));
            }
            scheduler.end_command(&mut state, stream);
        });
        if let Err(error) = spawned {
            self.fail_internally(state, &format!("no thread: {error}"));
            state.queues.complete(stream, self.created.elapsed());
        }
    }

    fn fail(&self, state: &mut State, error: Error) {
        self.error.get_or_init(|| error);
        state.kernels.iter().for_each(|running| running.job.grid.stop(Stop::Cancelled));
    }

    fn fail_internally(&self, state: &mut State, message: &str) {
        (self.report)(Record::Internal(message.to_owned()));
        self.fail(state, Error::Internal(message.to_owned()));
    }

    fn work(self: Arc<Self>) {
        host_threads::become_worker();
        let mut state = self.lock();
        state.passive_threads.push(host_threads::current());
        loop {
            if let Some((stream, transfer)) = state.transfers.pop_front() {
                self.unlocked(&mut state, transfer);
                self.end_command(&mut state, stream);
            } else if let Some(at) = state.kernels.iter().position(Running::has_room) {
                self.run_slice(&mut state, at);
            } else if state.closing {
                return;
            } else {
                self.work_arrived.wait(&mut state);
            }
        }
    }

    /// Gives `None` after a panic, which fails the device.
    fn unlocked<T>(&self, state: &mut Locked, work: impl FnOnce() -> T) -> Option<T> {
        state.busy_workers += 1;
        let outcome = MutexGuard::unlocked(state, || catch_unwind(AssertUnwindSafe(work)));
        state.busy_workers -= 1;
        outcome.map_err(|panic| self.fail_internally(state, crate::diagnose::panic_message(&*panic))).ok()
    }

    fn run_slice(self: &Arc<Self>, state: &mut Locked, at: usize) {
        state.kernels.rotate_left(at);
        state.kernels[0].workers += 1;
        let job = state.kernels[0].job.clone();
        state.kernels.rotate_left(1);

        let progressed = self.unlocked(state, || job.work(self.timeout)).unwrap_or(true);

        let at = state.kernels.iter().position(|running| Arc::ptr_eq(&running.job, &job));
        let at = at.expect("a kernel stays listed while a worker has it");
        state.kernels[at].workers -= 1;
        if job.grid.is_over() {
            if state.kernels[at].workers == 0 {
                state.kernels.remove(at);
                if let Some(Err(error)) = self.unlocked(state, || job.conclude(&self.report)) {
                    self.fail(state, error);
                }
                self.end_command(state, job.stream);
            }
        } else if progressed {
            state.last_activity = Some(Instant::now());
            if job.grid.parallelism() > state.kernels[at].workers as u64 + 1 {
                self.add_workers(state, 1);
            }
        } else if !self.stop_deadlock(state) && state.kernels.iter().all(|running| running.job.grid.is_resting()) {
            self.work_arrived.wait_for(state, REST);
        }
    }

    /// Stops the kernels that nothing can ever release, and says whether there were any. The
    /// lock is held throughout, so no command can start meanwhile.
    fn stop_deadlock(&self, state: &mut State) -> bool {
        if state.busy_workers > 0 || state.last_activity.is_some_and(|time| time.elapsed() < STALL_PATIENCE) {
            return false;
        }
        state.last_activity = Some(Instant::now());
        let grids = || state.kernels.iter().map(|running| &running.job.grid);
        let sealed = || {
            state.transfers.is_empty()
                && state.waking == 0
                && host_threads::all_blocked(&state.passive_threads)
                && self.entering.load(Ordering::SeqCst) == 0
        };
        let self_contained = |grid: &&Grid| grid.stall().is_some_and(|stall| !stall.reads_global_memory);
        if let Some(grid) = grids().filter(self_contained).find(|grid| grid.confirm_stall()) {
            grid.stop(Stop::Deadlock);
            return true;
        }
        // The host must be blocked both before and after the last look at what the kernels poll.
        let confirmed =
            grids().all(|grid| grid.stall().is_some()) && sealed() && grids().all(Grid::confirm_stall) && sealed();
        if confirmed {
            grids().for_each(|grid| grid.stop(Stop::Deadlock));
        }
        confirmed
    }
}

impl Running {
    /// One worker is enough to end a grid or to watch it wait, and more would keep it ever busy.
    fn has_room(&self) -> bool {
        let grid = &self.job.grid;
        self.workers == 0 || grid.parallelism() > self.workers as u64 && !grid.is_over() && !grid.is_resting()
    }
}
