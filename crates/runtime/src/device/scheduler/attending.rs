//! Under `check`, the host is held until what it has submitted has ended, or waits for something. That orders nothing
//! for the checker. It makes a run repeat, and shows which pages the host must not touch before it has synchronised.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Locked, Running, Scheduler, State};
use crate::device::timeline::host::HOSTED;

const LOOK_INTERVAL: Duration = Duration::from_micros(200);
/// A kernel of which no block ends for so long may be waiting in a way that cannot be told.
const KERNEL_PATIENCE: Duration = Duration::from_secs(10);
/// The same for a host function, and for those after one that did wait.
const FUNCTION_PATIENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(10)];

#[derive(Default)]
pub struct Attendance {
    /// Counts the submissions and the ends of commands, after each of which waiting work may go on.
    pub changes: u64,
    /// By stream: the count at which its command was last found to wait.
    waiting: std::collections::BTreeMap<u64, u64>,
    has_outwaited_function: bool,
}

impl Attendance {
    pub fn note_waiting(&mut self, stream: u64, changes: u64) {
        let known = self.waiting.entry(stream).or_default();
        *known = changes.max(*known);
    }

    pub fn note_end(&mut self, stream: u64) {
        self.changes += 1;
        self.waiting.remove(&stream);
    }
}

impl State {
    fn finished_blocks(&self) -> u64 {
        self.kernels.iter().filter_map(|Running { job, .. }| job.check()).map(|check| check.finished_blocks()).sum()
    }
}

impl Scheduler {
    pub(super) fn attend(&self, state: &mut Locked) {
        let Some(checking) = &self.checking else { return };
        // A conditional node submits its body from its own stream's host function.
        let own = HOSTED.get().filter(|(context, _)| *context == checking.context).map(|(_, stream)| stream);
        state.attendance.changes += 1;
        let (mut progress, mut since) = ((0, 0), Instant::now());
        loop {
            let State { attendance, commands, .. } = &**state;
            let is_waiting = |stream: &u64| {
                own == Some(*stream) || attendance.waiting.get(stream).is_some_and(|at| *at >= attendance.changes)
            };
            let busy = Vec::from_iter(commands.started().iter().copied().filter(|stream| !is_waiting(stream)));
            if busy.is_empty() || self.error.get().is_some() {
                break;
            }
            let now = (attendance.changes, state.finished_blocks());
            if std::mem::replace(&mut progress, now) != now {
                since = Instant::now();
            }
            let are_functions = busy.iter().all(|stream| state.hosted.contains(stream));
            let are_kernels = || {
                busy.iter().all(|stream| {
                    state.hosted.contains(stream) || state.kernels.iter().any(|it| it.job.stream == *stream)
                })
            };
            let patience = if are_functions {
                FUNCTION_PATIENCE[usize::from(attendance.has_outwaited_function)]
            } else {
                KERNEL_PATIENCE
            };
            if since.elapsed() > patience && are_kernels() {
                state.attendance.has_outwaited_function |= are_functions;
                busy.into_iter().for_each(|stream| state.attendance.note_waiting(stream, u64::MAX));
            } else if !self.command_ended.wait_for(state, LOOK_INTERVAL).timed_out() {
                state.waking -= 1;
            }
        }
        if own.is_none() && !state.commands.is_empty() {
            checking.checker.leave_unattended();
        }
    }

    /// For a stream's host function that polls. Says whether the condition holds.
    pub fn poll_condition(self: &Arc<Self>, stream: u64, holds: impl FnOnce() -> bool) -> bool {
        let changes = self.lock().attendance.changes;
        holds() || {
            self.lock().attendance.note_waiting(stream, changes);
            false
        }
    }
}
