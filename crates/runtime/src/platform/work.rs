//! What a stream can be given to do, in a form that a graph can keep.

use std::sync::Arc;

use super::{Address, Error, Event, Handle, Result, Stream};
use crate::device::{Device, Queue, Routine};
use crate::platform::code::KernelLaunch;
use crate::platform::graph::{Conditional, GraphMemory};
use crate::platform::transfer::{CopyNode, Fill, Residency};
use crate::process::{flush_output, in_callback};

#[derive(Clone)]
pub enum Work {
    Kernel(KernelLaunch),
    /// A library call. To a program that looks at a graph, it is a kernel whose parameters cannot be had.
    Routine(Routine),
    Copy(CopyNode),
    /// With where its memory was when the node was made, unless it is empty.
    Fill(Fill, Option<Residency>),
    /// A function of the program's, and its argument. It is skipped after a fault.
    Host(extern "C" fn(Address), Address),
    /// A graph that the node owns.
    Child(Handle),
    Empty,
    Wait(Handle, Arc<Event>),
    Record(Handle, Arc<Event>),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    Conditional(Conditional),
}

impl Work {
    /// Where it has to run.
    pub fn device(&self) -> Option<&Device> {
        match self {
            Self::Kernel(launch) => Some(launch.function.kernel.device()),
            Self::Record(_, event) => Some(&event.context.device),
            _ => None,
        }
    }

    pub fn context(&self) -> Option<u32> {
        self.device().map(Device::context)
    }

    pub fn kernel(&self) -> Option<&KernelLaunch> {
        if let Self::Kernel(launch) = self { Some(launch) } else { None }
    }

    /// The graphs that it runs.
    pub fn bodies(&self) -> &[Handle] {
        match self {
            Self::Child(graph) => std::slice::from_ref(graph),
            Self::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

    /// All but its bodies, which only an executable graph has in a form to run.
    pub(super) fn start(&self, queue: &Queue) -> Result<()> {
        match self {
            Self::Kernel(launch) => launch.start(queue, launch.attributes.may_overlap),
            Self::Routine(routine) => Ok(queue.run(routine)?),
            Self::Copy(node) => node.start(queue),
            Self::Fill(fill, _) => fill.start(queue),
            &Self::Host(function, data) => call_in(queue, move |status| {
                if status.is_ok() {
                    function(data);
                }
            }),
            Self::Wait(_, event) => event.hold_now(queue),
            Self::Record(_, event) => event.record_now(queue),
            Self::Allocate(memory) => memory.allocate().and_then(|()| Ok(queue.note_allocation(memory.address)?)),
            Self::Free(memory) => memory.free_after(queue),
            Self::Child(_) | Self::Conditional(_) | Self::Empty => Ok(()),
        }
    }
}

impl Stream {
    /// Adds the work to the stream's capture, or else starts it.
    pub fn submit(&self, work: Work) -> Result<()> {
        if self.capture()?.is_some() { self.add_node(work) } else { work.start(self.outside_capture()?) }
    }
}

pub(super) fn call_in(queue: &Queue, function: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
    let device = queue.device().clone();
    Ok(queue.call(move |status| {
        flush_output(&device);
        in_callback(|| function(status.map_err(Error::from)));
    })?)
}
