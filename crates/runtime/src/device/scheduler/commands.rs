//! The order of commands within and between streams.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use softwarp_check::{Clock, StreamId};
use softwarp_timing::{Cycle, Endpoint};

use super::checking::Checking;
use crate::device::job::Job;
use crate::device::routine::RoutineJob;
use crate::device::{Result, StreamKind};

pub const DEFAULT_STREAM: u64 = 0;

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
                Traffic::None => None,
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
    checking: Option<Checking>,
}

impl Commands {
    pub fn new(checking: Option<Checking>) -> Self {
        Self { streams: BTreeMap::new(), checking }
    }

    pub fn push(&mut self, stream: u64, kind: StreamKind, task: Task, submitted: Cycle) -> Arc<Completion> {
        let mut after: Vec<_> = self.last_of(|other, other_kind| are_serialised((stream, kind), (other, other_kind)));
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
        let known = self.checking.as_ref().map(|checking| checking.checker.submit()).unwrap_or_default();
        queue.commands.push_back(Command { task: Some(task), submitted, after, known, completion: completion.clone() });
        completion
    }

    /// The last command of each chosen stream.
    pub fn last_of(&self, chosen: impl Fn(u64, StreamKind) -> bool) -> Vec<Arc<Completion>> {
        let commands = self.streams.iter().filter(|(stream, queue)| chosen(**stream, queue.kind));
        commands.filter_map(|(_, queue)| Some(queue.commands.back()?.completion.clone())).collect()
    }

    /// What a new command of the stream would wait for.
    pub fn ahead_of(&self, stream: u64, kind: StreamKind) -> Vec<Arc<Completion>> {
        self.last_of(|other, other_kind| other == stream || are_serialised((stream, kind), (other, other_kind)))
    }

    /// What has to end before memory is as a new command of the stream would find it.
    pub fn effects_ahead_of(&self, stream: u64, kind: StreamKind) -> Vec<Arc<Completion>> {
        let ahead = self
            .streams
            .iter()
            .filter(|(other, queue)| **other == stream || are_serialised((stream, kind), (**other, queue.kind)));
        ahead.filter_map(|(_, queue)| queue.last_effect.clone()).collect()
    }

    /// The streams whose first command has started.
    pub fn started(&self) -> impl Iterator<Item = u64> {
        let has_started = |queue: &Backlog| queue.commands.front().is_some_and(|head| head.task.is_none());
        self.streams.iter().filter(move |(_, queue)| has_started(queue)).map(|(stream, _)| *stream)
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    /// Ends every command.
    pub fn abandon(&mut self, time: Duration) {
        for command in std::mem::take(&mut self.streams).into_values().flat_map(|queue| queue.commands) {
            command.completion.complete(time);
        }
    }

    pub fn depth(&self, stream: u64) -> usize {
        self.streams.get(&stream).map_or(0, |queue| queue.commands.len())
    }

    /// Takes a task that may start now, with its stream and its time of submission.
    pub fn next_ready(&mut self) -> Option<(u64, Task, Cycle)> {
        self.streams.iter_mut().find_map(|(stream, queue)| {
            let head = queue.commands.front_mut()?;
            let ready = head.after.iter().all(|earlier| earlier.is_done());
            let task = head.task.take_if(|_| ready)?;
            if let Some(checking) = &self.checking {
                checking.begin(*stream, queue.kind, std::mem::take(&mut head.known), &task);
            }
            Some((*stream, task, head.submitted))
        })
    }

    /// Ends the command that the stream has started.
    pub fn complete(&mut self, stream: u64, time: Duration) {
        let Some(queue) = self.streams.get_mut(&stream) else { return };
        if let Some(command) = queue.commands.pop_front() {
            if let Some(checking) = &self.checking {
                command.completion.1.get_or_init(|| checking.checker.end(checking.id(stream, queue.kind)));
            }
            command.completion.complete(time);
        }
        if queue.commands.is_empty() {
            self.streams.remove(&stream);
        }
    }
}

/// The default stream is serialised with every blocking stream, and the barrier with every stream.
fn are_serialised(a: (u64, StreamKind), b: (u64, StreamKind)) -> bool {
    let just_one_is = |stream| (a.0 == stream) != (b.0 == stream);
    just_one_is(StreamId::BARRIER)
        || just_one_is(DEFAULT_STREAM) && a.1 == StreamKind::Blocking && b.1 == StreamKind::Blocking
}
