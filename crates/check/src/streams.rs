//! Happens-before among streams, events and the host, with a vector clock for each command. The host's threads count as one.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::clock::{Clock, Component, Tick};
use crate::history::StartedCommand;
use crate::{Checker, State};

/// Older commands are taken to have happened before everything.
const MOST_COMMANDS: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamId {
    /// Unique among all devices' contexts.
    pub context: u32,
    /// 0 is the default stream.
    pub number: u64,
    pub is_blocking: bool,
}

impl StreamId {
    /// The number of the stream that takes turns with every other of its context, blocking or not.
    pub const BARRIER: u64 = (1 << 40) - 1;

    pub(crate) fn component(self) -> Component {
        Component::Stream(u64::from(self.context) << 40 | self.number)
    }

    fn follows(self, other: Self) -> bool {
        let takes_turns = self.is_blocking && other.is_blocking && (self.number == 0 || other.number == 0);
        let has_barrier = self.number == Self::BARRIER || other.number == Self::BARRIER;
        self == other || self.context == other.context && (takes_turns || has_barrier)
    }
}

#[derive(Default)]
pub struct Streams {
    pub host: Clock,
    /// What the end of each stream's last command knew.
    ended: FxHashMap<StreamId, Clock>,
    running: FxHashMap<StreamId, Arc<StartedCommand>>,
    /// Each command that has accessed memory: its start, and its stream.
    started: VecDeque<(Tick, StreamId)>,
    unfinished: usize,
}

impl Streams {
    /// For a command that accesses memory.
    pub fn running(&self, stream: StreamId) -> Arc<StartedCommand> {
        self.running.get(&stream).expect("a command runs between its beginning and its end").clone()
    }

    pub fn running_count(&self) -> usize {
        self.running.len()
    }

    /// Notes in the clock how far it covers every command.
    fn settle(&self, clock: &mut Clock, now: Tick) -> Tick {
        let floor = clock.get(Component::Everyone);
        let mut later = self.started.range(self.started.partition_point(|(start, _)| *start <= floor)..);
        let floor =
            later.find(|(start, stream)| clock.get(stream.component()) < *start).map_or(now, |(start, _)| start - 1);
        clock.raise(Component::Everyone, floor);
        floor
    }

    fn ended_before(&self, clock: &mut Clock, chosen: impl Fn(StreamId) -> bool) {
        self.ended.iter().filter(|(stream, _)| chosen(**stream)).for_each(|(_, ended)| clock.join(ended));
    }
}

impl State {
    fn host_learns(&mut self, clock: &Clock) {
        let (streams, mut host) = (&mut self.streams, clock.clone());
        host.join(&streams.host);
        let floor = streams.settle(&mut host, self.history.now);
        streams.host = host;
        if streams.unfinished == 0 {
            // Every later command will know as much.
            self.history.forget_until(floor);
            streams.started.drain(..streams.started.partition_point(|(start, _)| *start <= floor));
            streams.ended.retain(|stream, ended| ended.get(stream.component()) > floor);
            if floor == self.history.now {
                streams.host = Clock::default();
                streams.host.raise(Component::Everyone, floor);
            }
        }
        self.history.advance();
    }
}

impl Checker {
    /// Gives what the command knows from the host.
    pub fn submit(&self) -> Clock {
        let streams = &mut self.state.lock().streams;
        streams.unfinished += 1;
        streams.host.clone()
    }

    /// `awaited` is what the end of an event's command gave.
    pub fn begin(&self, stream: StreamId, mut known: Clock, awaited: Option<&Clock>, uses_memory: bool) {
        let State { streams, history, .. } = &mut *self.state.lock();
        awaited.into_iter().for_each(|awaited| known.join(awaited));
        streams.ended_before(&mut known, |other| stream.follows(other));
        let (floor, start) = (streams.settle(&mut known, history.now), history.advance());
        if uses_memory {
            if streams.started.len() == MOST_COMMANDS {
                streams.started.pop_front();
            }
            streams.started.push_back((start, stream));
        }
        streams
            .running
            .insert(stream, Arc::new(StartedCommand { stream, start, known, floor, shape: OnceLock::new() }));
    }

    /// A function that the stream calls is the host's code, so each learns what the other knows.
    pub fn call_host<T>(&self, stream: StreamId, function: impl FnOnce() -> T) -> T {
        let command = self.state.lock().streams.running(stream);
        self.learn(&command.known);
        let result = function();
        let host = self.state.lock().streams.host.clone();
        self.order_after(stream, host);
        result
    }

    /// The stream's running command has waited for all that `known` covers.
    pub fn order_after(&self, stream: StreamId, mut known: Clock) {
        let streams = &mut self.state.lock().streams;
        let command = streams.running(stream);
        known.join(&command.known);
        streams.running.insert(stream, Arc::new(StartedCommand { known, shape: OnceLock::new(), ..*command }));
    }

    pub fn end(&self, stream: StreamId) -> Clock {
        let State { streams, history, .. } = &mut *self.state.lock();
        let mut known = streams.running.remove(&stream).map(|command| command.known.clone()).unwrap_or_default();
        known.raise(stream.component(), history.now);
        history.advance();
        streams.ended.insert(stream, known.clone());
        streams.unfinished -= 1;
        known
    }

    /// The host has seen a command end.
    pub fn learn(&self, ended: &Clock) {
        self.state.lock().host_learns(ended);
    }

    pub fn learn_of_stream(&self, stream: StreamId) {
        self.learn_of(|other| stream.follows(other));
    }

    pub fn learn_of_context(&self, context: u32) {
        self.learn_of(|stream| stream.context == context);
    }

    fn learn_of(&self, chosen: impl Fn(StreamId) -> bool) {
        let (mut state, mut clock) = (self.state.lock(), Clock::default());
        state.streams.ended_before(&mut clock, chosen);
        state.host_learns(&clock);
    }
}
