//! Which stream a handle means.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use softwarp::{Device, StreamKind};

use crate::abi::AttributeValue;
use crate::context::Context;
use crate::handles::{Handle, Table};
use crate::status::Result;

pub const NULL: Handle = Handle(0);
const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

pub const LEAST_PRIORITY: c_int = 0;
pub const GREATEST_PRIORITY: c_int = -5;

/// What the null handle means. A program picks that as it is compiled, by the symbols that it calls.
#[derive(Clone, Copy)]
pub enum NullStream {
    Legacy,
    PerThread,
}

thread_local! {
    static NULL_STREAM: Cell<NullStream> = const { Cell::new(NullStream::Legacy) };
    static OWN_STREAM: OwnStream = const { OwnStream(Cell::new(NULL)) };
}

impl NullStream {
    /// Holds for the call that this thread is making.
    pub fn choose(self) {
        NULL_STREAM.set(self);
    }
}

/// A thread's default stream, which ends with the thread.
struct OwnStream(Cell<Handle>);

impl Drop for OwnStream {
    fn drop(&mut self) {
        if let Some(context) = Context::existing() {
            // It is not there if the device has been reset since.
            let _ = context.streams.destroy(self.0.get());
        }
    }
}

pub struct Stream {
    pub queue: softwarp::Stream,
    pub kind: StreamKind,
    /// Priority and cache policy, by the number of the attribute. They change no result.
    pub hints: Mutex<HashMap<u32, AttributeValue>>,
}

pub struct Streams {
    device: Device,
    legacy: Arc<Stream>,
    created: Table<Stream>,
}

impl Streams {
    pub fn new(device: &Device) -> Self {
        let legacy = Stream { queue: device.default_stream(), kind: StreamKind::Blocking, hints: Mutex::default() };
        Self { device: device.clone(), legacy: Arc::new(legacy), created: Table::default() }
    }

    pub fn create(&self, kind: StreamKind) -> Handle {
        self.created.insert(Stream { queue: self.device.create_stream(kind), kind, hints: Mutex::default() })
    }

    /// The stream's work goes on to its end.
    pub fn destroy(&self, handle: Handle) -> Result<()> {
        self.created.remove(handle).map(drop)
    }

    pub fn get(&self, handle: Handle) -> Result<Arc<Stream>> {
        match (handle, NULL_STREAM.get()) {
            (LEGACY, _) | (NULL, NullStream::Legacy) => Ok(self.legacy.clone()),
            (PER_THREAD, _) | (NULL, NullStream::PerThread) => self.of_this_thread(),
            _ => self.created.get(handle),
        }
    }

    pub fn queue(&self, handle: Handle) -> Result<softwarp::Stream> {
        Ok(self.get(handle)?.queue.clone())
    }

    pub fn is_legacy(&self, stream: &Arc<Stream>) -> bool {
        Arc::ptr_eq(stream, &self.legacy)
    }

    fn of_this_thread(&self) -> Result<Arc<Stream>> {
        let get_or_create = |own: &OwnStream| {
            self.created.get(own.0.get()).or_else(|_| {
                own.0.set(self.create(StreamKind::Blocking));
                self.created.get(own.0.get())
            })
        };
        // A destructor may call after the thread's stream has gone. The legacy one waits for its work.
        OWN_STREAM.try_with(get_or_create).unwrap_or_else(|_| Ok(self.legacy.clone()))
    }
}
