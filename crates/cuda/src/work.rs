//! What a stream can be given to do, in a form that a graph can keep.

use std::sync::Arc;

use softwarp_runtime::device::Device;
use softwarp_runtime::process::flush_output;

use crate::abi::Address;
use crate::api::copy::Copy3D;
use crate::context::{Context, in_callback};
use crate::events::Event;
use crate::graph::condition::Conditional;
use crate::graph::memory::GraphMemory;
use crate::handles::Handle;
use crate::kernel_launch::KernelLaunch;
use crate::status::{Result, Status};
use crate::transfer::{self, Fill, Mapping};

#[derive(Clone)]
pub enum Work {
    Kernel(KernelLaunch),
    /// This and the next have the mappings that their operands had when the node was made, unless they are empty.
    Copy(Copy3D, Option<[Mapping; 2]>),
    Fill(Fill, Option<Mapping>),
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

/// `cudaGraphNodeType`.
pub mod kind {
    pub const KERNEL: u32 = 0;
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const HOST: u32 = 3;
    pub const CHILD: u32 = 4;
    pub const EMPTY: u32 = 5;
    pub const WAIT: u32 = 6;
    pub const RECORD: u32 = 7;
    pub const ALLOCATE: u32 = 10;
    pub const FREE: u32 = 11;
    pub const CONDITIONAL: u32 = 13;
}

impl Work {
    pub fn kind(&self) -> u32 {
        match self {
            Self::Kernel(_) => kind::KERNEL,
            Self::Copy(..) => kind::COPY,
            Self::Fill(..) => kind::FILL,
            Self::Host(..) => kind::HOST,
            Self::Child(_) => kind::CHILD,
            Self::Empty => kind::EMPTY,
            Self::Wait(..) => kind::WAIT,
            Self::Record(..) => kind::RECORD,
            Self::Allocate(_) => kind::ALLOCATE,
            Self::Free(_) => kind::FREE,
            Self::Conditional(_) => kind::CONDITIONAL,
        }
    }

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

    /// Adds it to the stream's capture, or else starts it.
    pub fn submit(self, context: &Context, stream: Handle) -> Result<()> {
        let stream = context.streams.get(stream)?;
        if stream.capture()?.is_some() { stream.add_node(self) } else { self.start(&stream.outside_capture()?) }
    }

    /// All but its bodies, which only an executable graph has in a form to run.
    pub fn start(&self, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        match self {
            Self::Kernel(launch) => launch.start(stream),
            Self::Copy(copy, _) => {
                let (to, from, extent) = copy.places()?;
                transfer::copy_in_order(stream, [to, from], extent, copy.direction)
            }
            Self::Fill(fill, _) => fill.start(stream),
            &Self::Host(function, data) => call_in(stream, move |status| {
                if status == Status::Success {
                    function(data);
                }
            }),
            Self::Wait(_, event) => event.hold_now(stream),
            Self::Record(_, event) => event.record_now(stream),
            Self::Allocate(memory) => memory.allocate(),
            Self::Free(memory) => memory.free_after(stream),
            Self::Child(_) | Self::Conditional(_) | Self::Empty => Ok(()),
        }
    }
}

pub fn call_in(stream: &softwarp_runtime::device::Queue, function: impl FnOnce(Status) + Send + 'static) -> Result<()> {
    let device = stream.device().clone();
    Ok(stream.call(move |result| {
        flush_output(&device);
        in_callback(|| function(result.map_or_else(Status::from, |()| Status::Success)));
    })?)
}
