//! Drives the timeline of a device that is being profiled. Any one worker can do that, a step at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use softwarp_exec::Stop;
use softwarp_report::channel::{Profiling, Record};
use softwarp_report::trace::{Span, SpanTrack};
use softwarp_timing::{Cycle, Ended, Model};

use super::commands::{Task, Traffic};
use super::{Locked, Scheduler, State};
use crate::device::job::Job;
use crate::device::timeline::{AgendaItem, MayWait, Timeline, Unmodelled};

/// How long the model runs before its worker looks at other things.
const SLICE: Duration = Duration::from_millis(10);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// How long the end of a program waits for a kernel in which no block finishes.
const DRAIN_PATIENCE: Duration = Duration::from_secs(5);

pub const HOST_THREADS_RACE: &str = "several host threads submit work at once";
const HOST_IS_SILENT: &str = "the host left work waiting that it may have been watching for in memory or a callback";
const COMMAND_WAITS: &str = "a host function or an untimed kernel may have waited for other streams";
const KERNEL_POLLS: &str = "a kernel polls host memory";

/// Marks a slow API call, so that the device does not mistake the host's silence for polling memory.
pub struct SlowCall<'a>(&'a Scheduler);

impl Drop for SlowCall<'_> {
    fn drop(&mut self) {
        if let Some(timeline) = &mut self.0.lock().timeline {
            timeline.callers -= 1;
            timeline.catch_up();
        }
    }
}

impl State {
    fn timeline(&mut self) -> &mut Timeline {
        self.timeline.as_mut().expect("the device is being profiled")
    }
}

impl Scheduler {
    pub fn begin_slow_call(&self) -> SlowCall<'_> {
        self.lock().timeline.iter_mut().for_each(|timeline| timeline.callers += 1);
        SlowCall(self)
    }

    pub fn host_nanoseconds(&self) -> u64 {
        self.lock().timeline.as_ref().map_or(0, Timeline::host_nanoseconds)
    }

    pub fn in_one_call<T>(&self, submit: impl FnOnce() -> T) -> T {
        self.lock().timeline.iter_mut().for_each(Timeline::begin_batch);
        let result = submit();
        self.lock().timeline.iter_mut().for_each(|timeline| timeline.batches -= 1);
        result
    }

    pub(super) fn unrepeatable(&self, state: &mut State, why: &'static str) {
        if !state.unrepeatable.contains(&why) {
            state.unrepeatable.push(why);
            (self.report)(Record::Unrepeatable(why.to_owned()));
        }
    }

    /// Lets simulated time catch up with the host, unless `done` holds already.
    pub(super) fn poll(self: &Arc<Self>, state: &mut Locked, done: impl Fn(&State) -> bool) {
        if !done(state)
            && !state.closing
            && let Some(timeline) = &mut state.timeline
        {
            let alarm = timeline.poll();
            self.wait_until(state, |_| alarm.is_done());
        }
    }

    /// Wakes the threads that wait for the device, if it has begun or ceased to wait for the host.
    pub(super) fn tell_if_stuck(&self, state: &mut State) {
        if state.timeline.as_mut().is_some_and(Timeline::review_stuck_commands) {
            state.waking += self.command_ended.notify_all();
        }
    }

    /// For a launch that has been concluded, whether or not it was timed.
    pub(super) fn supply_time(&self, state: &mut State, job: &Job) {
        if let (Some(timeline), Some(supplied)) = (&mut state.timeline, job.supplied())
            && let Some(times) = timeline.supply(job.stream, supplied)
        {
            self.report_span(timeline, job.stream, &format!("{} (not timed)", job.name()), times, None);
        }
    }

    pub(super) fn report_span(
        &self,
        timeline: &Timeline,
        stream: u64,
        name: &str,
        times: [Cycle; 2],
        bytes: Option<u64>,
    ) {
        if timeline.selection.traces.is_some() && !timeline.selection.is_paused() {
            let track = SpanTrack::Stream { device: self.environment.memory.device, stream };
            let [start_ns, end_ns] = times.map(|time| timeline.clock.nanoseconds(time));
            (self.report)(Record::Span(Span { name: name.to_owned(), track, start_ns, end_ns, bytes }));
        }
    }

    pub(super) fn drain_timeline(&self, state: &mut Locked) {
        state.exiting = true;
        state.timeline().waiters += 1;
        let (mut seen, mut since) = (0, Instant::now());
        while !state.commands.is_empty() && since.elapsed() < DRAIN_PATIENCE {
            self.work_arrived.notify_one();
            if !self.command_ended.wait_for(state, SLICE).timed_out() {
                state.waking -= 1;
            }
            let completed = state.timeline().completed;
            if std::mem::replace(&mut seen, completed) != completed {
                since = Instant::now();
            }
        }
        state.timeline().waiters -= 1;
        if !state.commands.is_empty() {
            (self.report)(Record::Note(
                "the program ended with a kernel still running, which has no profile".to_owned(),
            ));
        }
    }

    pub(super) fn may_simulate(&self, state: &mut State) -> bool {
        let (failed, woken) = (self.error.get().is_some(), state.waking > 0);
        let Some(timeline) = state.timeline.as_mut().filter(|timeline| timeline.model.is_some() && timeline.has_work())
        else {
            return false;
        };
        if failed {
            return true;
        }
        if woken || !timeline.unmodelled_are_stuck() {
            return false;
        }
        let (goes_around, visible) = (timeline.unmodelled.values().any(|unmodelled| !unmodelled.waits), |storage| {
            storage != softwarp_memory::Storage::Device
        });
        if timeline.waiters == 0 && !timeline.running_free {
            if !timeline.host_is_silent() || timeline.host_functions == 0 && !self.environment.memory.has(visible) {
                return false;
            }
            timeline.run_free();
            // In a single stream each launch finds the GPU idle, whenever it starts.
            if self.streams_created.load(Ordering::Relaxed) > 0 {
                self.unrepeatable(state, HOST_IS_SILENT);
            }
        }
        if goes_around {
            self.unrepeatable(state, COMMAND_WAITS);
        }
        true
    }

    /// Takes the next event, or runs the model for a moment.
    pub(super) fn simulate(self: &Arc<Self>, state: &mut Locked) {
        let timeline = state.timeline();
        let mut model = timeline.model.take().expect("no other worker has the model");
        let Some(event) = timeline.take_event(&model) else { return self.run_model(state, model) };
        let time = timeline.clock.duration(timeline.now);
        match event {
            AgendaItem::Start(stream, task) => self.start_timed(state, &mut model, stream, task),
            AgendaItem::End(stream) => {
                timeline.completed += 1;
                state.commands.complete(stream, time);
            }
            AgendaItem::Alarm(alarm) => alarm.complete(time),
        }
        state.timeline().model = Some(model);
        self.start_ready(state);
    }

    fn start_timed(self: &Arc<Self>, state: &mut State, model: &mut Model, stream: u64, mut task: Task) {
        let is_shared = state.commands.started().len() > 1;
        let (healthy, timeline) = (self.error.get().is_none(), state.timeline());
        let now = timeline.now;
        let Profiling { estimate: estimates, flush_caches, serialises, .. } = timeline.selection.profiling;
        timeline.is_shared = is_shared;
        if let Task::Kernel(job) = &mut task
            && estimates
            && !is_shared
            && let Some(repeat) = job.repeat(timeline.clock.nanoseconds(now))
        {
            *job = Arc::new(repeat);
        }
        let (end, may_wait) = match &task {
            Task::Kernel(job) => match job.submission(estimates).filter(|_| healthy) {
                Some(_) if serialises && !timeline.jobs.is_empty() => {
                    return timeline.deferred.push_back((stream, task));
                }
                Some(submission) => {
                    timeline.jobs.insert(model.launch(now, submission, flush_caches), job.clone());
                    return;
                }
                None => (now, MayWait::IfItPolls(job.clone())),
            },
            Task::Transfer(_, traffic) | Task::Caller(_, traffic) => match *traffic {
                Traffic::None => (now, MayWait::No),
                Traffic::Cycles(cycles) => (now + cycles, MayWait::No),
                Traffic::Copy { to, from, bytes } => (model.copy(now, to, from, bytes), MayWait::No),
                Traffic::Prefetch { physical, bytes, to_device } => {
                    (model.prefetch(now, physical, bytes, to_device), MayWait::No)
                }
            },
            Task::Host(_) => {
                timeline.host_functions -= 1;
                (now + timeline.host_call(), MayWait::Yes)
            }
            Task::AwaitPeer(_) => (now, MayWait::Yes),
            Task::Marker | Task::Await(_) | Task::Routine(_) => (now, MayWait::No),
        };
        if let Some((name, bytes)) = task.span() {
            self.report_span(timeline, stream, name, [now, end], bytes);
        }
        timeline.unmodelled.insert(stream, Unmodelled { end, since: Instant::now(), may_wait, waits: false });
        self.start(state, stream, task);
    }

    fn run_model(self: &Arc<Self>, state: &mut Locked, mut model: Box<Model>) {
        let limit = state.timeline().next_event_time();
        let Some(ended) = self.unlocked(state, || model.advance(limit, SLICE)) else {
            // The model may be in any state, so its launches end without it.
            let timeline = state.timeline();
            for (launch, job) in std::mem::take(&mut timeline.jobs) {
                timeline.release(launch, 0);
                timeline.schedule(0, AgendaItem::End(job.stream));
            }
            model.abandon();
            timeline.model = Some(model);
            return;
        };
        ended.into_iter().for_each(|ended| self.conclude_timed(state, ended));
        let timeline = state.timeline();
        let tells = timeline.last_progress_record.elapsed() > PROGRESS_INTERVAL;
        for progress in model.running() {
            let job = &timeline.jobs[&progress.launch];
            if let Some(timeout) = self.timeout.filter(|timeout| progress.host_time > *timeout) {
                job.grid.stop(Stop::Timeout(timeout));
            }
            if tells {
                let (finished_blocks, blocks) = (progress.finished_blocks, progress.blocks);
                let (kernel, cycles) = (job.name().to_owned(), model.now().saturating_sub(progress.start));
                (self.report)(Record::Progress { kernel, finished_blocks, blocks, cycles });
                timeline.last_progress_record = Instant::now();
            }
        }
        timeline.completed += model.take_finished_blocks();
        let stalled = model.stall().is_some();
        (timeline.model_time, timeline.is_stalled) = (model.now(), stalled);
        if model.stall().is_some_and(|stall| !stall.reads_global_memory) {
            model.stop_stalled();
        }
        timeline.model = Some(model);
        if stalled {
            _ = self.stop_deadlock(state)
        } else {
            state.last_activity = Some(Instant::now())
        }
        // The threads that wait pass the time on to the program's clocks.
        state.waking += self.command_ended.notify_all();
    }

    fn conclude_timed(self: &Arc<Self>, state: &mut Locked, mut ended: Ended) {
        let (launch, end) = (ended.launch, ended.time);
        let job = state.timeline().jobs[&launch].clone();
        if ended.polled_host {
            self.unrepeatable(state, KERNEL_POLLS);
        }
        // Outside the timing model a kernel would see the host's clock.
        let Profiling { estimate: estimates, skip_blocks, .. } = state.timeline().selection.profiling;
        if estimates && !state.timeline().is_shared && !ended.polled_host && !job.grid.program().reads_clock() {
            job.is_sample.get_or_init(|| ());
        }
        let blocks: u64 = job.grid.shape().grid.into_iter().map(u64::from).product();
        if let Some(estimate) = ended.profile.estimate.as_mut().filter(|estimate| estimate.timed_blocks < blocks) {
            if !skip_blocks {
                return self.run_rest(state, &job, ended);
            }
            estimate.skipped_blocks = blocks - estimate.timed_blocks;
        }
        self.conclude(state, &job, Some(ended));
        state.timeline().release(launch, end);
        state.timeline().schedule(end, AgendaItem::End(job.stream));
    }

    /// The blocks that were not timed run as a launch that is not timed does, and it ends when the estimate says.
    fn run_rest(self: &Arc<Self>, state: &mut Locked, job: &Job, ended: Ended) {
        let (timeline, end) = (state.timeline(), ended.time);
        timeline.release(ended.launch, end);
        let rest = Arc::new(job.rest(ended));
        let may_wait = MayWait::IfItPolls(rest.clone());
        timeline.unmodelled.insert(job.stream, Unmodelled { end, since: Instant::now(), may_wait, waits: false });
        self.start(state, job.stream, Task::Kernel(rest));
    }
}
