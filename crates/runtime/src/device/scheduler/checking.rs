//! A device's link to the sanitizer.

use std::sync::Arc;

use softwarp_check::{Checker, Clock, CommandKind, StreamId};

use super::commands::Task;
use crate::device::StreamKind;

#[derive(Clone)]
pub struct Checking {
    pub checker: Arc<Checker>,
    pub context: u32,
}

impl Checking {
    pub fn id(&self, number: u64, kind: StreamKind) -> StreamId {
        StreamId { context: self.context, number, is_blocking: kind == StreamKind::Blocking }
    }

    pub fn begin(&self, stream: u64, kind: StreamKind, known: Clock, task: &Task) {
        let awaited = if let Task::Await(event) = task { event.known() } else { None };
        let command = match task {
            Task::Kernel(job) if job.may_overlap => {
                CommandKind::DependentKernel { waits: job.check().is_some_and(|check| check.waits_for_grid()) }
            }
            Task::Kernel(_) => CommandKind::Kernel,
            Task::Routine(_) | Task::Transfer(..) | Task::Caller(..) => CommandKind::Transfer,
            Task::Marker | Task::Await(_) | Task::AwaitPeer(_) | Task::Host(_) => CommandKind::Marker,
        };
        self.checker.begin(self.id(stream, kind), known, awaited, command);
    }
}
