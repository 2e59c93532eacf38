//! A device's link to the sanitizer.

use std::sync::Arc;

use softwarp_check::{Checker, Clock, StreamId};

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
        let uses_memory = matches!(task, Task::Kernel(_) | Task::Routine(_) | Task::Transfer(..) | Task::Caller(..));
        self.checker.begin(self.id(stream, kind), known, awaited, uses_memory);
    }
}
