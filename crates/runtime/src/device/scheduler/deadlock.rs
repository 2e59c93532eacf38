//! Decides when stalled kernels are in a deadlock.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use softwarp_exec::{Grid, Stop};
use softwarp_timing::NEVER;

use super::{Scheduler, State, host_threads};

/// How long the whole device must be stuck before it is checked for a deadlock.
const STALL_PATIENCE: Duration = Duration::from_millis(100);

impl Scheduler {
    /// Stops the kernels that nothing can ever release, and says whether there were any. The
    /// lock is held throughout, so no command can start meanwhile.
    pub(super) fn stop_deadlock(&self, state: &mut State) -> bool {
        if state.busy_workers > 0 || state.last_activity.is_some_and(|time| time.elapsed() < STALL_PATIENCE) {
            return false;
        }
        state.last_activity = Some(Instant::now());
        let grids = || state.kernels.iter().map(|running| &*running.job.grid);
        let nothing_planned = state.timeline.as_ref().is_none_or(|timeline| timeline.next_event_time() == NEVER);
        let sealed = || {
            nothing_planned
                && state.transfers.is_empty()
                && state.routines.is_empty()
                && state.waking == 0
                && host_threads::all_blocked(&[&state.passive_threads[..], &self.model_threads.lock()].concat())
                && self.entering.load(Ordering::SeqCst) == 0
        };
        let self_contained = |grid: &&Grid| grid.stall().is_some_and(|stall| !stall.reads_global_memory);
        if let Some(grid) = grids().filter(self_contained).find(|grid| grid.confirm_stall()) {
            grid.stop(Stop::Deadlock);
            return true;
        }
        let model = state.timeline.as_mut().and_then(|timeline| timeline.model.as_mut());
        let mut model = model.filter(|model| !model.is_idle());
        // The host must be blocked both before and after the last look at what the kernels poll.
        let confirmed = grids().all(|grid| grid.stall().is_some())
            && model.as_ref().is_none_or(|model| model.stall().is_some())
            && sealed()
            && grids().all(Grid::confirm_stall)
            && model.as_mut().is_none_or(|model| model.confirm_stall())
            && sealed();
        if confirmed {
            grids().for_each(|grid| grid.stop(Stop::Deadlock));
            model.into_iter().for_each(|model| model.stop_stalled());
        }
        confirmed
    }
}
