//! How the host waits for commands, and asks whether they have ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use softwarp_memory::Storage;
use softwarp_report::channel::Record;

use super::commands::{Commands, Completion};
use super::{Locked, Scheduler, State, host_threads};
use crate::device::timeline::host::{set_thread_time, thread_time};
use crate::device::{Result, StreamKind};

/// How long the end of a program that is being checked waits for its kernels.
const CHECK_PATIENCE: Duration = Duration::from_secs(10);

impl Scheduler {
    pub fn wait_for(&self, completion: &Completion) -> Result<()> {
        self.wait_as_peer(completion);
        self.learn(completion);
        self.status()
    }

    /// For another device's stream. Under `check`, this wait does not order the host.
    pub fn wait_as_peer(&self, completion: &Completion) {
        let mut state = self.lock();
        self.wait_until(&mut state, |_| completion.is_done());
        if let (Some(timeline), Some(time)) = (&state.timeline, completion.time()) {
            set_thread_time(thread_time().max(timeline.clock.cycles_in(time)));
        }
    }

    fn learn(&self, completion: &Completion) {
        self.checking.iter().zip(completion.known()).for_each(|(checking, known)| checking.checker.learn(known));
    }

    /// Under `check`, orders the host after the stream, which it has found idle.
    pub fn learn_of_stream(&self, stream: u64, kind: StreamKind) {
        self.checking.iter().for_each(|checking| checking.checker.learn_of_stream(checking.id(stream, kind)));
    }

    pub fn wait_for_stream(&self, stream: u64, kind: StreamKind) -> Result<()> {
        self.wait_for_stream_unobserved(stream, kind).inspect(|()| self.learn_of_stream(stream, kind))
    }

    pub fn wait_for_stream_unobserved(&self, stream: u64, kind: StreamKind) -> Result<()> {
        self.wait_for_each(|commands| commands.ahead_of(stream, kind))
    }

    /// The last command of each stream.
    pub fn pending(&self) -> Vec<Arc<Completion>> {
        self.lock().commands.last_of_each()
    }

    /// Under `check`, this wait does not order the host.
    pub fn wait_unobserved(&self) -> Result<()> {
        self.wait_for_each(Commands::last_of_each)
    }

    pub fn wait_for_all(&self) -> Result<()> {
        self.wait_unobserved()?;
        if let Some(checking) = &self.checking {
            checking.checker.learn_of_context(checking.context);
            self.lock().unasked.clear();
        }
        Ok(())
    }

    /// Unlike the next two, it lets no simulated time pass.
    pub fn has_nothing_ahead(&self, stream: u64, kind: StreamKind) -> bool {
        self.lock().commands.ahead_of(stream, kind).is_empty()
    }

    pub fn is_idle(self: &Arc<Self>, stream: u64, kind: StreamKind) -> bool {
        let (mut state, idle) = (self.lock(), |state: &State| state.commands.ahead_of(stream, kind).is_empty());
        self.poll(&mut state, idle);
        let is_held = state.unasked.remove(&stream)
            && self.checking.as_ref().is_some_and(|it| it.checker.has_news(it.id(stream, kind)));
        (idle(&state) && !is_held).then(|| self.learn_of_stream(stream, kind)).is_some()
    }

    /// Under `check` the work has ended because the host was held. So the first query after it is answered as on a card,
    /// where it would not have, and a program that ignores the answer is not ordered by it.
    pub fn is_complete(self: &Arc<Self>, completion: &Completion) -> bool {
        let is_news =
            || self.checking.iter().zip(completion.known()).any(|(checking, known)| checking.checker.is_news(known));
        let is_complete = self.time_of(completion).is_some() && !(completion.ask() && is_news());
        is_complete.then(|| self.learn(completion)).is_some()
    }

    pub fn time_of(self: &Arc<Self>, completion: &Completion) -> Option<Duration> {
        if !completion.is_done() {
            self.poll(&mut self.lock(), |_| completion.is_done());
        }
        completion.time()
    }

    /// Runs the work that is pending at the program's exit, for as long as it makes progress.
    pub fn drain(&self) {
        if self.environment.memory.has(|storage| storage == Storage::Registered) {
            return;
        }
        let mut state = self.lock();
        if state.timeline.is_some() {
            return self.drain_timeline(&mut state);
        }
        let (start, is_checked) = (Instant::now(), self.checking.is_some());
        state.exiting |= is_checked;
        state.passive_threads.push(host_threads::current());
        while is_checked && !state.commands.is_empty() && start.elapsed() < CHECK_PATIENCE {
            if !self.command_ended.wait_for(&mut state, CHECK_PATIENCE / 100).timed_out() {
                state.waking -= 1;
            }
        }
        state.passive_threads.retain(|thread| *thread != host_threads::current());
        if is_checked && !state.commands.is_empty() {
            (self.report)(Record::Note(
                "the program ended with a kernel still running, which is checked only in part".to_owned(),
            ));
        }
    }

    pub(super) fn wait_for_each(&self, choose: impl FnOnce(&Commands) -> Vec<Arc<Completion>>) -> Result<()> {
        let mut state = self.lock();
        let mut pending = choose(&state.commands);
        self.wait_until(&mut state, |_| {
            while pending.pop_if(|completion| completion.is_done()).is_some() {}
            pending.is_empty()
        });
        self.status()
    }

    pub(super) fn wait_until(&self, state: &mut Locked, mut done: impl FnMut(&State) -> bool) {
        if done(state) {
            return;
        }
        let me = host_threads::current();
        state.passive_threads.push(me);
        let context = self.environment.memory.context;
        let mut since = state.timeline.as_mut().map_or(0, |timeline| timeline.begin_wait(context));
        while !done(state) {
            if let Some(timeline) = &state.timeline {
                since = timeline.go_on_waiting(since);
                self.work_arrived.notify_one();
            }
            self.command_ended.wait(state);
            state.waking -= 1;
        }
        if let Some(timeline) = &mut state.timeline {
            timeline.end_wait(context, since);
            // Other threads may still wait.
            self.work_arrived.notify_one();
        }
        state.passive_threads.retain(|thread| *thread != me);
    }
}
