//! The host's side of simulated time: its calls and waits.
//!
//! Each device has a clock of its own. A thread carries its time from one device to the next, so waiting for two
//! devices that work at once takes as long as the slower one.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use softwarp_timing::Cycle;

use super::{AgendaItem, Timeline, Unmodelled};
use crate::device::scheduler::commands::{Completion, Task};
use crate::device::scheduler::host_threads;

/// A host that keeps polling lets this share of the time so far pass with each poll, so that long waits end.
const POLL_SHARE: Cycle = 64;

/// How a thread's wait for a device goes on.
#[derive(Clone, Copy, Debug)]
pub enum HostWait {
    /// This many more simulated nanoseconds have passed.
    Passed(u64),
    /// Whether the device may be waiting for the host in turn.
    ForHost(bool),
}

/// The latest that any thread has reached, which is where a new one starts.
static LATEST: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The context and the stream whose host function this thread runs.
    pub static HOSTED: Cell<Option<(u32, u64)>> = const { Cell::new(None) };
    static OWN: Cell<Cycle> = Cell::new(LATEST.load(Ordering::Relaxed));
}

pub fn thread_time() -> Cycle {
    OWN.get()
}

pub fn set_thread_time(time: Cycle) {
    OWN.set(time);
    LATEST.fetch_max(time, Ordering::Relaxed);
}

impl Timeline {
    pub fn host_nanoseconds(&self) -> u64 {
        self.clock.nanoseconds(self.host)
    }

    pub fn host_call(&self) -> Cycle {
        self.clock.cycles(self.costs.host_call_ns)
    }

    /// For the end of any call of the host's.
    pub fn catch_up(&mut self) {
        (self.last_call, self.running_free) = (Instant::now(), false);
        self.host = self.host.max(self.now).max(self.on_wait.map_or(0, |_| thread_time()));
        self.on_wait.inspect(|_| set_thread_time(self.host));
    }

    /// For a call's own cost.
    fn spend(&mut self, cycles: Cycle) {
        self.host += cycles;
        self.catch_up();
        self.tell(HostWait::Passed(self.clock.nanoseconds(cycles)));
    }

    fn tell(&self, wait: HostWait) {
        self.on_wait.inspect(|on_wait| on_wait(wait));
    }

    pub fn begin_batch(&mut self) {
        self.catch_up();
        self.spend(self.host_call());
        self.batches += 1;
    }

    /// Gives when the device gets a command, and whether it races with another host thread's.
    pub fn submit(&mut self, task: &Task) -> (Cycle, bool) {
        self.catch_up();
        self.spend(if self.batches == 0 { self.host_call() } else { 0 });
        self.polled = 0;
        self.host_functions += usize::from(matches!(task, Task::Host(_)));
        if let (Some(is_in_graph), 1..) = (task.graph_mark(), self.batches) {
            is_in_graph.get_or_init(|| ());
        }
        let me = host_threads::current();
        let is_program = HOSTED.get().is_none();
        (self.host, is_program && self.last_submitter.replace(me).is_some_and(|last| last != me) && self.has_work())
    }

    /// Gives what completes when the device has caught up with a host that polls it.
    pub fn poll(&mut self) -> Arc<Completion> {
        self.catch_up();
        let (step, alarm) = (self.host_call().max(self.polled / POLL_SHARE).max(1), Arc::<Completion>::default());
        self.spend(step);
        self.polled += step;
        self.schedule(self.host, AgendaItem::Alarm(alarm.clone()));
        alarm
    }

    /// Gives the time from which a thread waits.
    pub fn begin_wait(&mut self, context: u32) -> Cycle {
        self.set_waiting(context, true);
        self.catch_up();
        self.host
    }

    /// Tells the thread that has been waiting `since` then how far the device has got, and gives that time.
    pub fn go_on_waiting(&self, since: Cycle) -> Cycle {
        self.tell(HostWait::ForHost(self.is_stalled || self.has_stuck_command));
        self.pass(since, self.now.max(self.model_time))
    }

    pub fn end_wait(&mut self, context: u32, since: Cycle) {
        self.set_waiting(context, false);
        self.tell(HostWait::ForHost(false));
        self.pass(since, self.now);
        self.catch_up();
    }

    fn pass(&self, from: Cycle, to: Cycle) -> Cycle {
        self.tell(HostWait::Passed(self.clock.nanoseconds(to.saturating_sub(from))));
        to.max(from)
    }

    /// For a thread that starts or stops waiting for the device.
    fn set_waiting(&mut self, context: u32, waits: bool) {
        self.waiters = if waits { self.waiters + 1 } else { self.waiters - 1 };
        let own = HOSTED.get().filter(|(of, _)| *of == context);
        if let Some(unmodelled) = own.and_then(|(_, stream)| self.unmodelled.get_mut(&stream)) {
            (unmodelled.waits, unmodelled.since) = (waits, Instant::now());
        }
    }

    /// Looks for a command outside the model that has long been waiting, and says whether the answer has changed.
    pub fn review_stuck_commands(&mut self) -> bool {
        let has_stuck_command = self.unmodelled.values().any(Unmodelled::is_stuck);
        std::mem::replace(&mut self.has_stuck_command, has_stuck_command) != has_stuck_command
    }
}
