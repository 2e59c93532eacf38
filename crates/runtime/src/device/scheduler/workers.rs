//! The pool of host threads. A worker gives a kernel a short slice of time and then moves to the
//! next, so every stream makes progress even on one thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::{Locked, Running, Scheduler, State, host_threads};
use crate::device::job::diagnose;
use crate::device::timeline::Timeline;
use crate::process::DeviceThread;

/// How long a worker rests when its kernel only waits.
const REST: Duration = Duration::from_micros(100);

impl Scheduler {
    /// Wakes or starts workers for new work, and says whether there is any worker at all.
    pub(super) fn add_workers(self: &Arc<Self>, state: &mut State, wanted: u64) -> bool {
        for _ in 0..wanted.min(self.threads as u64) {
            if self.work_arrived.notify_one() || state.workers.len() == self.threads {
                continue;
            }
            let scheduler = self.clone();
            match thread::Builder::new().name("softwarp".to_owned()).spawn(move || scheduler.work()) {
                Ok(worker) => {
                    state.workers.push(worker);
                    state.live_workers += 1;
                }
                Err(error) if state.workers.is_empty() => self.fail_internally(state, &format!("no thread: {error}")),
                Err(_) => break,
            }
        }
        !state.workers.is_empty()
    }

    fn work(self: Arc<Self>) {
        host_threads::become_worker();
        let _device_thread = DeviceThread::enter();
        let mut state = self.lock();
        state.passive_threads.push(host_threads::current());
        loop {
            self.tell_if_stuck(&mut state);
            // Kernels of both kinds take turns, in case one waits for the other.
            let simulated = self.may_simulate(&mut state);
            if simulated {
                self.simulate(&mut state);
            }
            if let Some((stream, transfer)) = state.transfers.pop_front() {
                self.unlocked(&mut state, transfer);
                self.end_command(&mut state, stream);
            } else if let Some(job) = state.routines.pop_front() {
                self.work_on_routine(&mut state, &job);
            } else if let Some(at) = state.kernels.iter().position(Running::has_room) {
                self.run_slice(&mut state, at);
            } else if simulated {
                // Lets a host thread in that waits for the lock.
                MutexGuard::bump(&mut state);
            } else if state.closing {
                state.live_workers -= 1;
                return;
            } else if let Some(pause) = state.timeline.as_ref().and_then(Timeline::look_again_in) {
                self.work_arrived.wait_for(&mut state, pause);
            } else {
                self.work_arrived.wait(&mut state);
            }
        }
    }

    /// Gives `None` after a panic, which fails the device.
    pub(super) fn unlocked<T>(&self, state: &mut Locked, work: impl FnOnce() -> T) -> Option<T> {
        state.busy_workers += 1;
        let outcome = MutexGuard::unlocked(state, || catch_unwind(AssertUnwindSafe(work)));
        state.busy_workers -= 1;
        outcome.map_err(|panic| self.fail_internally(state, diagnose::panic_message(&*panic))).ok()
    }

    fn run_slice(self: &Arc<Self>, state: &mut Locked, at: usize) {
        state.kernels.rotate_left(at);
        state.kernels[0].workers += 1;
        let job = state.kernels[0].job.clone();
        state.kernels.rotate_left(1);

        let changes = state.attendance.changes;
        let progressed = self.unlocked(state, || job.work(self.timeout)).unwrap_or(true);
        if job.waits_under_check() {
            state.attendance.note_waiting(job.stream, changes);
        }

        let at = state.kernels.iter().position(|running| Arc::ptr_eq(&running.job, &job));
        let at = at.expect("a kernel stays listed while a worker has it");
        state.kernels[at].workers -= 1;
        if job.grid.is_over() {
            if state.kernels[at].workers == 0 {
                state.kernels.remove(at);
                self.conclude(state, &job, None);
                self.supply_time(state, &job);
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
}

impl Running {
    /// One worker is enough to end a grid or to watch it wait, and more would keep it ever busy.
    fn has_room(&self) -> bool {
        let grid = &self.job.grid;
        self.workers == 0 || grid.parallelism() > self.workers as u64 && !grid.is_over() && !grid.is_resting()
    }
}
