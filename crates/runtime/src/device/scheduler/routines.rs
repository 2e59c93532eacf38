//! Runs host routines, and gives them their simulated time.

use std::sync::Arc;

use softwarp_report::TimeSource;
use softwarp_report::channel::Record;
use softwarp_timing::{RoutineWork, launch_overhead};

use super::commands::Task;
use super::{Locked, Scheduler, State};
use crate::device::job::untimed::Supplied;
use crate::device::routine::RoutineJob;
use crate::device::{DeviceError, Result, StreamKind};

impl Scheduler {
    /// Runs the routine on this thread, and then submits what is left of it: its time, and its access event.
    pub fn run_routine_here(self: &Arc<Self>, kind: StreamKind, job: RoutineJob) -> Result<()> {
        let (_busy, stream) = (self.begin_slow_call(), job.stream);
        let wait = || self.wait_for_each(|commands| commands.effects_ahead_of(stream, kind));
        wait()?;
        // A fault that this wait meets is reported by the next call.
        if !job.run(self.threads, &|| drop(wait())) {
            return Err(DeviceError::InvalidValue(format!("{} failed", job.name())));
        }
        self.submit(stream, kind, Task::Routine(Arc::new(job)));
        Ok(())
    }

    pub(super) fn start_routine(self: &Arc<Self>, state: &mut State, job: Arc<RoutineJob>) {
        if job.has_had_effects() && state.timeline.is_none() {
            self.conclude_routine(state, &job);
        } else if self.add_workers(state, 1) {
            return state.routines.push_back(job);
        }
        self.complete(state, job.stream);
    }

    pub(super) fn work_on_routine(self: &Arc<Self>, state: &mut Locked, job: &RoutineJob) {
        self.unlocked(state, || {
            job.run(self.threads, &|| ());
            job.show_to_observers();
        });
        self.conclude_routine(state, job);
        self.end_command(state, job.stream);
    }

    fn conclude_routine(&self, state: &mut State, job: &RoutineJob) {
        let time = |work: &RoutineWork, is_timed| {
            let timeline = state.timeline.as_mut()?;
            let exclusive = match &mut timeline.model {
                Some(model) => model.routine(work, is_timed && timeline.selection.profiling.flush_caches),
                None => work.cycles(&job.gpu, work.bytes()),
            };
            let cycles = exclusive + launch_overhead(&job.gpu, job.is_in_graph.get().is_some());
            let times = timeline.supply(job.stream, Supplied { cycles, from: TimeSource::Estimate, exclusive })?;
            if !is_timed {
                self.report_span(timeline, job.stream, &format!("{} (modelled, not timed)", job.name()), times, None);
            }
            Some(times)
        };
        if let Err(error) = job.conclude(&self.report, time) {
            self.fail(state, error);
        }
        if job.selection.as_ref().is_some_and(|selection| selection.ends_process()) {
            (self.report)(Record::Killed);
        }
    }
}
