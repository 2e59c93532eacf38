//! Launches from device code, which CUDA calls dynamic parallelism.
//!
//! A grid's calls are noted as it runs. Its children start once it has ended, which CUDA allows: a parent cannot wait
//! for a child. Each of its streams then becomes a queue of the device.

mod calls;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_arch::Gpu;
use softwarp_memory::Allocation;

use crate::device::scheduler::commands::Completion;
use crate::device::{Fence, Kernel, Launch, Module, Queue, Region, Result};

/// What the device runtime answers that only the host's CUDA library knows.
#[derive(Clone, Copy)]
pub struct CudaTables {
    pub version: u32,
    pub attribute: fn(&Gpu, u32) -> Option<i32>,
    /// A code's name and its description.
    pub error_texts: fn(u32) -> [&'static CStr; 2],
}

/// One grid's calls.
pub(crate) struct Children {
    /// It is gone once they have been started.
    module: Mutex<Option<Module>>,
    noted: Mutex<Noted>,
}

#[derive(Default)]
struct Noted {
    commands: Vec<(Stream, Command)>,
    buffers: HashMap<u64, ParameterBuffer>,
    /// By block and thread.
    last_errors: HashMap<(u64, u32), u32>,
    /// The streams and events that each block has made, so that their handles do not depend on the order of blocks.
    made: HashMap<u64, u32>,
    /// The handles that have not been destroyed.
    streams: HashSet<u64>,
    events: HashSet<u64>,
}

struct ParameterBuffer {
    allocation: Arc<Allocation>,
    launch: Option<(u64, Launch)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stream {
    /// The NULL stream.
    OfBlock(u64),
    OfThread(u64, u32),
    /// By its handle. Each fire-and-forget launch has one too.
    Named(u64),
    /// It starts when all the others have ended.
    Tail,
}

enum Command {
    Launch(Kernel, Launch, Vec<u8>),
    Copy { to: Region, from: Region },
    Fill(Region, u8),
    Record(u64),
    Wait(u64),
}

/// The first completes when the parent has ended, and lets the children start. The second does when they have ended.
pub(crate) type Family = [Arc<Completion>; 2];

impl Children {
    pub fn new(module: Module) -> Self {
        Self { module: Mutex::new(Some(module)), noted: Mutex::default() }
    }

    /// For a grid that has ended. Present if it has left any work.
    pub fn submit(&self) -> Option<Family> {
        let (module, Noted { commands, buffers, .. }) =
            (self.module.lock().take(), std::mem::take(&mut *self.noted.lock()));
        let device = module.as_ref()?.device();
        buffers.into_values().for_each(|buffer| buffer.free(device));
        if commands.is_empty() {
            return None;
        }
        let parent = Fence::pending(device);
        let streams = commands.iter().map(|(stream, _)| *stream).chain([Stream::Tail]);
        let queues = streams.collect::<BTreeSet<_>>().into_iter().map(|stream| (stream, Queue::for_children(&parent)));
        let queues: BTreeMap<Stream, Queue> = queues.collect();
        let (queue, mut events) = (|stream| &queues[&stream], HashMap::new());
        let (tail, others): (Vec<_>, Vec<_>) = commands.into_iter().partition(|(stream, _)| *stream == Stream::Tail);
        let submit_all = || {
            others.into_iter().try_for_each(|(stream, command)| command.submit(queue(stream), &mut events))?;
            for stream in queues.keys().filter(|stream| **stream != Stream::Tail) {
                queue(Stream::Tail).wait_for(&queue(*stream).record())?;
            }
            tail.into_iter().try_for_each(|(stream, command)| command.submit(queue(stream), &mut events))
        };
        // After a failure the parent's end must still release what has been submitted.
        if let Err(error) = submit_all() {
            device.fail(error);
        }
        Some([parent.completion(), queue(Stream::Tail).record().completion()])
    }
}

impl Drop for Children {
    /// A grid that never ran is dropped under the scheduler's lock, which the last owner of a device takes too.
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().take() {
            std::thread::spawn(move || drop(module));
        }
    }
}

impl ParameterBuffer {
    fn free(self, device: &crate::device::Device) {
        device.memory().free(self.allocation.address, self.allocation.owner);
    }
}

impl Command {
    fn submit(self, queue: &Queue, events: &mut HashMap<u64, Fence>) -> Result<()> {
        match self {
            Self::Launch(kernel, launch, bytes) => {
                let places = kernel.parameter_offsets().into_iter().zip(kernel.parameter_sizes());
                queue.launch(
                    &kernel,
                    launch,
                    &places.map(|(offset, size)| &bytes[offset..][..size]).collect::<Vec<_>>(),
                )
            }
            Self::Copy { to, from } => queue.copy(to, from),
            Self::Fill(region, byte) => queue.fill(region, &[byte]),
            Self::Record(event) => {
                events.insert(event, queue.record());
                Ok(())
            }
            Self::Wait(event) => events.get(&event).map_or(Ok(()), |fence| queue.wait_for(fence)),
        }
    }
}
