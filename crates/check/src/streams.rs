//! Happens-before among streams, events and the host, with a vector clock for each command. The host's threads count as one.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::clock::{Clock, Component, Tick};
use crate::history::{Actor, StartedCommand};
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

    /// Stands for the host's own code.
    pub(crate) const HOST: Self = Self { context: 0, number: Self::BARRIER - 1, is_blocking: false };

    pub(crate) fn component(self) -> Component {
        Component::Stream(u64::from(self.context) << 40 | self.number)
    }
}

/// What a command is, as far as its order goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandKind {
    /// It accesses no memory.
    Marker,
    Transfer,
    Kernel,
    /// A programmatic dependent launch, and whether its kernel has `griddepcontrol.wait`.
    DependentKernel {
        waits: bool,
    },
}

#[derive(Default)]
pub struct Streams {
    pub host: Clock,
    /// What the end of each stream's last command knew.
    ended: FxHashMap<StreamId, Clock>,
    /// How many of those were left when the ones that the host knows were last dropped.
    ended_kept: usize,
    /// By context: the same for all its other streams than the default one and the barrier, and for the blocking ones.
    others_ended: FxHashMap<u32, [Clock; 2]>,
    running: FxHashMap<StreamId, Arc<StartedCommand>>,
    /// Each stream's last command, if that was a kernel.
    last_kernel: FxHashMap<StreamId, Arc<StartedCommand>>,
    /// Each command that has accessed memory: its start, and its stream.
    started: VecDeque<(Tick, StreamId)>,
    unfinished: usize,
}

impl Streams {
    /// For a command that accesses memory.
    pub fn running(&self, stream: StreamId) -> Arc<StartedCommand> {
        self.running.get(&stream).expect("a command runs between its beginning and its end").clone()
    }

    pub fn is_running(&self, command: &StartedCommand) -> bool {
        self.running.get(&command.stream).is_some_and(|running| running.start == command.start)
    }

    pub fn has_unfinished(&self) -> bool {
        self.unfinished > 0
    }

    fn note_start(&mut self, start: Tick, stream: StreamId) {
        if self.started.len() == MOST_COMMANDS {
            self.started.pop_front();
        }
        self.started.push_back((start, stream));
    }

    fn is_news(&self, ended: &Clock) -> bool {
        let floor = self.host.get(Component::Everyone);
        let later = self.started.range(self.started.partition_point(|(start, _)| *start <= floor)..);
        let covers = |clock: &Clock, &(start, stream): &(Tick, StreamId)| {
            clock.get(stream.component()).max(clock.get(Component::Everyone)) >= start
        };
        later.rev().any(|command| covers(ended, command) && !covers(&self.host, command))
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

    pub fn order_after(&mut self, stream: StreamId, mut known: Clock) {
        let command = self.running(stream);
        known.join(&command.known);
        self.running.insert(stream, Arc::new(StartedCommand::new(stream, command.start, known, command.floor)));
    }

    fn note_end(&mut self, stream: StreamId, known: &Clock) {
        self.ended.insert(stream, known.clone());
        if !matches!(stream.number, 0 | StreamId::BARRIER) {
            let others = self.others_ended.entry(stream.context).or_default();
            others[..=usize::from(stream.is_blocking)].iter_mut().for_each(|clock| clock.join(known));
        }
    }

    /// Those up to the floor, which every later command knows.
    fn forget_ends(&mut self, floor: Tick) {
        let ended = std::mem::take(&mut self.ended);
        let mut last_kernel = std::mem::take(&mut self.last_kernel);
        self.others_ended.clear();
        for (stream, known) in ended.into_iter().filter(|(stream, known)| known.get(stream.component()) > floor) {
            self.note_end(stream, &known);
            self.last_kernel.extend(last_kernel.remove_entry(&stream));
        }
        self.ended_kept = self.ended.len();
    }

    /// Joins the ends of the other streams that a stream takes turns with.
    fn others_before(&self, stream: StreamId, clock: &mut Clock) {
        let (is_default, is_barrier) = (stream.number == 0, stream.number == StreamId::BARRIER);
        let singles = [(0, false), (0, true), (StreamId::BARRIER, false), (StreamId::BARRIER, true)];
        for other in singles.map(|(number, is_blocking)| StreamId { number, is_blocking, ..stream }) {
            let takes_turns =
                is_barrier || other.number == StreamId::BARRIER || stream.is_blocking && other.is_blocking;
            self.ended.get(&other).filter(|_| takes_turns && other != stream).into_iter().for_each(|it| clock.join(it));
        }
        if let Some(others) = self.others_ended.get(&stream.context)
            && (is_barrier || is_default && stream.is_blocking)
        {
            clock.join(&others[usize::from(is_default)]);
        }
    }

    /// What a new command of the stream would know from those that have ended.
    fn ended_before(&self, stream: StreamId) -> Clock {
        let mut clock = self.ended.get(&stream).cloned().unwrap_or_default();
        self.others_before(stream, &mut clock);
        clock
    }
}

impl State {
    /// For what the host's own code does now. Only if it `is_recorded` can later commands be compared with that.
    pub(crate) fn host_actor(&mut self, is_recorded: bool) -> Actor {
        let (start, known) = (self.history.advance(), self.streams.host.clone());
        let floor = known.get(Component::Everyone);
        let actor =
            Actor { command: Arc::new(StartedCommand::new(StreamId::HOST, start, known, floor)), start, block: 0 };
        if is_recorded {
            self.history.switch_to(&actor);
            self.streams.note_start(start, StreamId::HOST);
            self.streams.host.raise(StreamId::HOST.component(), self.history.now);
        }
        actor
    }

    /// For a stream's running command that is no kernel.
    pub(crate) fn stream_actor(&mut self, stream: StreamId) -> Actor {
        let actor = Actor { command: self.streams.running(stream), start: self.history.advance(), block: 0 };
        self.history.switch_to(&actor);
        actor
    }

    pub(crate) fn host_learns(&mut self, clock: &Clock) {
        let (streams, mut host) = (&mut self.streams, clock.clone());
        host.join(&streams.host);
        let floor = streams.settle(&mut host, self.history.now);
        streams.host = host;
        if streams.unfinished == 0 {
            // Every later command will know as much.
            self.history.forget_until(floor);
            streams.started.drain(..streams.started.partition_point(|(start, _)| *start <= floor));
            if floor == self.history.now || streams.ended.len() >= 2 * streams.ended_kept {
                streams.forget_ends(floor);
            }
            if floor == self.history.now {
                streams.host = Clock::default();
                streams.host.raise(Component::Everyone, floor);
            }
        }
        self.history.advance();
        self.release_pages();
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
    pub fn begin(&self, stream: StreamId, mut known: Clock, awaited: Option<&Clock>, kind: CommandKind) {
        let State { streams, history, .. } = &mut *self.state.lock();
        awaited.into_iter().for_each(|awaited| known.join(awaited));
        streams.others_before(stream, &mut known);
        let early = match (streams.last_kernel.remove(&stream), kind) {
            (Some(primary), CommandKind::DependentKernel { waits }) => primary.known_to_dependent(waits),
            _ => None,
        };
        let early = early.map(|mut early| {
            early.join(&known);
            (streams.settle(&mut early, history.now), early)
        });
        streams.ended.get(&stream).into_iter().for_each(|ended| known.join(ended));
        let (floor, start) = (streams.settle(&mut known, history.now), history.advance());
        if kind != CommandKind::Marker {
            streams.note_start(start, stream);
        }
        let command = Arc::new(match early {
            Some((early_floor, early)) => StartedCommand {
                after_wait: Some((known, floor)),
                ..StartedCommand::new(stream, start, early, early_floor)
            },
            None => StartedCommand::new(stream, start, known, floor),
        });
        if matches!(kind, CommandKind::Kernel | CommandKind::DependentKernel { .. }) {
            streams.last_kernel.insert(stream, command.clone());
        }
        streams.running.insert(stream, command);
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
    pub fn order_after(&self, stream: StreamId, known: Clock) {
        self.state.lock().streams.order_after(stream, known);
    }

    pub fn end(&self, stream: StreamId) -> Clock {
        let state = &mut *self.state.lock();
        let State { streams, history, .. } = state;
        let mut known =
            streams.running.remove(&stream).map(|command| command.known_at_end().clone()).unwrap_or_default();
        known.raise(stream.component(), history.now);
        streams.note_end(stream, &known);
        streams.unfinished -= 1;
        let (is_last, end) = (streams.unfinished == 0, history.advance() - 1);
        state.close_pages(stream, end, is_last);
        known
    }

    /// Whether the host has yet to wait for some access that a command's end comes after.
    pub fn is_news(&self, ended: &Clock) -> bool {
        self.state.lock().streams.is_news(ended)
    }

    /// The same for all that a new command of the stream would come after.
    pub fn has_news(&self, stream: StreamId) -> bool {
        let streams = &self.state.lock().streams;
        streams.is_news(&streams.ended_before(stream))
    }

    /// The host has seen a command end.
    pub fn learn(&self, ended: &Clock) {
        self.state.lock().host_learns(ended);
    }

    pub fn learn_of_stream(&self, stream: StreamId) {
        let mut state = self.state.lock();
        let ended = state.streams.ended_before(stream);
        state.host_learns(&ended);
    }

    pub fn learn_of_context(&self, context: u32) {
        self.learn_of_stream(StreamId { context, number: StreamId::BARRIER, is_blocking: false });
    }
}
