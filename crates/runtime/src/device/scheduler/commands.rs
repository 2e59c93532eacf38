//! The order of commands within and between streams.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use softwarp_check::{Clock, StreamId};
use softwarp_timing::{Cycle, Endpoint};

use super::checking::Checking;
use crate::device::job::Job;
use crate::device::nested::Family;
use crate::device::routine::RoutineJob;
use crate::device::{Result, StreamKind};

pub const DEFAULT_STREAM: u64 = 0;
/// The streams of kernels that kernels have launched.
pub const NESTED_STREAMS: std::ops::Range<u64> = 1_000_000_000..StreamId::BARRIER;

pub type HostFunction = Box<dyn FnOnce(Result<()>) + Send>;
pub type Transfer = Box<dyn FnOnce() + Send>;

pub enum Task {
    Marker,
    Await(Arc<Completion>),
    /// Blocks until an event of another device is complete. The function is ours, not the program's.
    AwaitPeer(HostFunction),
    Kernel(Arc<Job>),
    Routine(Arc<RoutineJob>),
    Transfer(Transfer, Traffic),
    Host(HostFunction),
    /// Work that the submitting thread does itself, once this is complete.
    Caller(Arc<Completion>, Traffic),
}

impl Task {
    /// If it is a launch: what is set if a graph made it.
    pub fn graph_mark(&self) -> Option<&OnceLock<()>> {
        match self {
            Self::Kernel(job) => Some(&job.is_in_graph),
            Self::Routine(job) => Some(&job.is_in_graph),
            _ => None,
        }
    }

    /// What a trace calls it, and its bytes, unless it is a kernel or takes no time.
    pub fn span(&self) -> Option<(&'static str, Option<u64>)> {
        match self {
            Self::Host(_) => Some(("host function", None)),
            Self::Transfer(_, traffic) | Self::Caller(_, traffic) => match *traffic {
                Traffic::None | Traffic::Cycles(0) => None,
                Traffic::Cycles(_) => Some(("fixed stages", None)),
                Traffic::Prefetch { bytes, .. } => Some(("prefetch", Some(bytes))),
                Traffic::Copy { to, from, bytes } => {
                    let name = match (from.map(|from| from.on_device().is_some()), to.on_device().is_some()) {
                        (None, _) => "memset",
                        (Some(false), true) => "copy to device",
                        (Some(true), false) => "copy to host",
                        (Some(true), true) if from.is_some_and(|from| from.is_peer_of(to)) => "copy between devices",
                        (Some(true), true) => "copy within device",
                        (Some(false), false) => "copy within host",
                    };
                    Some((name, Some(bytes)))
                }
            },
            _ => None,
        }
    }
}

/// What a transfer moves, which decides its simulated time.
#[derive(Clone, Copy)]
pub enum Traffic {
    None,
    /// It moves nothing that the model follows, and takes this long.
    Cycles(Cycle),
    /// A fill has no source.
    Copy {
        to: Endpoint,
        from: Option<Endpoint>,
        bytes: u64,
    },
    Prefetch {
        physical: u64,
        bytes: u64,
        to_device: bool,
    },
}

#[derive(Default)]
pub struct Completion(OnceLock<Duration>, OnceLock<Clock>, AtomicBool);

impl Completion {
    pub fn time(&self) -> Option<Duration> {
        self.0.get().copied()
    }

    /// Under `check`: the vector clock at its end.
    pub fn known(&self) -> Option<&Clock> {
        self.1.get()
    }

    /// Says whether this is the first call.
    pub fn ask(&self) -> bool {
        !self.2.swap(true, Ordering::Relaxed)
    }

    pub fn is_done(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn complete(&self, time: Duration) {
        self.0.get_or_init(|| time);
    }
}

struct Command {
    /// `None` once it has started.
    task: Option<Task>,
    /// On the simulated clock.
    submitted: Cycle,
    after: Vec<Arc<Completion>>,
    /// Under `check`: the host's vector clock at its submission.
    known: Clock,
    completion: Arc<Completion>,
}

struct Backlog {
    kind: StreamKind,
    commands: VecDeque<Command>,
    /// Of the last command that has something left to do but to take time.
    last_effect: Option<Arc<Completion>>,
}

/// The streams that have unfinished commands.
#[derive(Default)]
pub struct Commands {
    streams: BTreeMap<u64, Backlog>,
    /// Those whose first command has started, and those whose first may be ready to.
    started: BTreeSet<u64>,
    candidates: BTreeSet<u64>,
    /// The others, by the address of a completion that their first command waits for.
    blocked: HashMap<usize, Vec<u64>>,
    /// The streams that have got a command since the default stream last did. That one waits for all the rest.
    since_default: BTreeSet<u64>,
    checking: Option<Checking>,
}

impl Commands {
    pub fn new(checking: Option<Checking>) -> Self {
        Self { checking, ..Self::default() }
    }

    pub fn push(&mut self, stream: u64, kind: StreamKind, task: Task, submitted: Cycle) -> Arc<Completion> {
        let mut after = if (stream, kind) == (DEFAULT_STREAM, StreamKind::Blocking) {
            let recent = std::mem::take(&mut self.since_default);
            let recent = recent.iter().filter_map(|other| self.streams.get_key_value(other));
            last_of(recent.filter(|(other, queue)| are_serialised((stream, kind), (**other, queue.kind))))
        } else if NESTED_STREAMS.contains(&stream) {
            Vec::new()
        } else {
            self.since_default.insert(stream);
            last_of(self.queues_ahead_of(stream, kind).filter(|(other, _)| **other != stream))
        };
        if let Task::Await(event) = &task {
            after.push(event.clone());
        }
        let completion = Arc::new(Completion::default());
        let queue = self.streams.entry(stream).or_insert_with(|| Backlog {
            kind,
            commands: VecDeque::new(),
            last_effect: None,
        });
        let only_takes_time = match &task {
            Task::Routine(job) => job.has_had_effects(),
            Task::Marker => after.is_empty(),
            _ => false,
        };
        if !only_takes_time {
            queue.last_effect = Some(completion.clone());
        }
        let known = self.checking.as_ref().map(|checking| checking.checker.submit());
        let known = known.filter(|_| !NESTED_STREAMS.contains(&stream)).unwrap_or_default();
        self.candidates.extend(queue.commands.is_empty().then_some(stream));
        queue.commands.push_back(Command { task: Some(task), submitted, after, known, completion: completion.clone() });
        completion
    }

    /// Makes the command that the stream has started last until its children have ended.
    pub(crate) fn extend_to(&mut self, stream: u64, [parent, children]: Family) {
        let Some(commands) = self.streams.get_mut(&stream).map(|queue| &mut queue.commands) else { return };
        let (completion, submitted) = (std::mem::replace(&mut commands[0].completion, parent), commands[0].submitted);
        self.checking.iter().for_each(|checking| _ = checking.checker.submit());
        let (after, task) = (vec![children.clone()], Some(Task::Await(children)));
        commands.insert(1, Command { task, submitted, after, known: Clock::default(), completion });
    }

    /// The last command of each stream.
    pub fn last_of_each(&self) -> Vec<Arc<Completion>> {
        last_of(self.streams.iter())
    }

    /// The stream's own, and those of the streams that it is serialised with.
    fn queues_ahead_of(&self, stream: u64, kind: StreamKind) -> impl Iterator<Item = (&u64, &Backlog)> {
        let ranges = match stream {
            DEFAULT_STREAM | StreamId::BARRIER => vec![0..=u64::MAX],
            _ => [DEFAULT_STREAM, stream, StreamId::BARRIER].map(|only| only..=only).into(),
        };
        let queues = ranges.into_iter().flat_map(|range| self.streams.range(range));
        queues.filter(move |(other, queue)| **other == stream || are_serialised((stream, kind), (**other, queue.kind)))
    }

    /// What a new command of the stream would wait for.
    pub fn ahead_of(&self, stream: u64, kind: StreamKind) -> Vec<Arc<Completion>> {
        last_of(self.queues_ahead_of(stream, kind))
    }

    /// What has to end before memory is as a new command of the stream would find it.
    pub fn effects_ahead_of(&self, stream: u64, kind: StreamKind) -> Vec<Arc<Completion>> {
        self.queues_ahead_of(stream, kind).filter_map(|(_, queue)| queue.last_effect.clone()).collect()
    }

    /// The streams whose first command has started.
    pub fn started(&self) -> &BTreeSet<u64> {
        &self.started
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    /// Ends every command.
    pub fn abandon(&mut self, time: Duration) {
        let streams = std::mem::replace(self, Self::new(self.checking.clone())).streams;
        for command in streams.into_values().flat_map(|queue| queue.commands) {
            command.completion.complete(time);
        }
    }

    pub fn depth(&self, stream: u64) -> usize {
        self.streams.get(&stream).map_or(0, |queue| queue.commands.len())
    }

    /// Takes a task that may start now, with its stream and its time of submission.
    pub fn next_ready(&mut self) -> Option<(u64, Task, Cycle)> {
        while let Some(stream) = self.candidates.pop_first() {
            let queue = self.streams.get_mut(&stream)?;
            let head = queue.commands.front_mut()?;
            while head.after.pop_if(|earlier| earlier.is_done()).is_some() {}
            if let Some(earlier) = head.after.last() {
                self.blocked.entry(Arc::as_ptr(earlier).addr()).or_default().push(stream);
                continue;
            }
            let task = head.task.take()?;
            if let Some(checking) = &self.checking {
                checking.begin(stream, queue.kind, std::mem::take(&mut head.known), &task);
            }
            self.started.insert(stream);
            return Some((stream, task, head.submitted));
        }
        None
    }

    /// Ends the command that the stream has started.
    pub fn complete(&mut self, stream: u64, time: Duration) {
        let Some(queue) = self.streams.get_mut(&stream).filter(|_| self.started.remove(&stream)) else { return };
        if let Some(Command { completion, .. }) = queue.commands.pop_front() {
            if let Some(checking) = &self.checking {
                completion.1.get_or_init(|| checking.checker.end(checking.id(stream, queue.kind)));
            }
            completion.complete(time);
            self.candidates.extend(self.blocked.remove(&Arc::as_ptr(&completion).addr()).unwrap_or_default());
        }
        if queue.commands.is_empty() {
            self.streams.remove(&stream);
            self.since_default.remove(&stream);
        } else {
            self.candidates.insert(stream);
        }
    }
}

fn last_of<'a>(queues: impl Iterator<Item = (&'a u64, &'a Backlog)>) -> Vec<Arc<Completion>> {
    queues.filter_map(|(_, queue)| Some(queue.commands.back()?.completion.clone())).collect()
}

/// The default stream is serialised with every blocking stream, and the barrier with every stream.
fn are_serialised(a: (u64, StreamKind), b: (u64, StreamKind)) -> bool {
    let just_one_is = |stream| (a.0 == stream) != (b.0 == stream);
    just_one_is(StreamId::BARRIER)
        || just_one_is(DEFAULT_STREAM) && a.1 == StreamKind::Blocking && b.1 == StreamKind::Blocking
}
