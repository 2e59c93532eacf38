//! Which stream a handle means.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use softwarp_runtime::device::{Device, StreamKind};

use crate::abi::AttributeValue;
use crate::current::Binding;
use crate::graph::capture::{self, Capturing};
use crate::handles::{Handle, Table};
use crate::status::{Result, ensure};

/// Of all devices.
static CREATED: Table<Stream> = Table::new();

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
    static OWN_STREAMS: OwnStreams = const { OwnStreams(RefCell::new(BTreeMap::new())) };
}

impl NullStream {
    /// Holds for the call that this thread is making.
    pub fn choose(self) {
        NULL_STREAM.set(self);
    }

    pub fn is_per_thread() -> bool {
        matches!(NULL_STREAM.get(), Self::PerThread)
    }
}

/// A thread's default stream in each context, which ends with the thread.
struct OwnStreams(RefCell<BTreeMap<Handle, Handle>>);

impl Drop for OwnStreams {
    fn drop(&mut self) {
        // It is not there if the device has been reset since.
        self.0.borrow().values().for_each(|handle| drop(CREATED.remove(*handle)));
    }
}

pub struct Stream {
    /// Unique for the life of the process.
    pub id: u64,
    pub queue: softwarp_runtime::device::Queue,
    pub kind: StreamKind,
    pub context: Binding,
    /// Priority and cache policy, by the number of the attribute. They change no result.
    pub hints: Mutex<HashMap<u32, AttributeValue>>,
    pub(crate) capturing: Mutex<Option<Capturing>>,
}

impl Stream {
    fn new(queue: softwarp_runtime::device::Queue, kind: StreamKind, context: Binding) -> Self {
        Self {
            id: Handle::fresh().id().into(),
            queue,
            kind,
            context,
            hints: Mutex::default(),
            capturing: Mutex::default(),
        }
    }

    pub fn ordinal(&self) -> c_int {
        self.context.ordinal
    }

    pub fn is_legacy(&self) -> bool {
        self.queue.id() == 0
    }

    /// For the flags that make a node of an event's record or wait.
    pub(crate) fn require_capture(&self) -> Result<()> {
        ensure(self.capture()?.is_some())
    }

    /// For work that is done now, and that a capture cannot record.
    pub fn outside_capture(&self) -> Result<softwarp_runtime::device::Queue> {
        capture::refuse_use(self).map(|()| self.queue.clone())
    }
}

/// One context's.
pub struct Streams {
    legacy: Arc<Stream>,
}

impl Streams {
    pub fn new(context: Binding, device: &Device) -> Self {
        Self { legacy: Arc::new(Stream::new(device.default_queue(), StreamKind::Blocking, context)) }
    }

    pub fn create(&self, kind: StreamKind) -> Handle {
        let queue = self.legacy.queue.device().create_queue(kind);
        CREATED.insert(Stream::new(queue, kind, self.legacy.context))
    }

    /// The stream's work goes on to its end.
    pub fn destroy(&self, handle: Handle) -> Result<()> {
        CREATED.remove(handle).map(|stream| capture::abandon(&stream))
    }

    pub fn forget(&self) {
        capture::abandon_context(self.legacy.context);
        CREATED.remove_all(|stream| stream.context == self.legacy.context);
    }

    /// It may be another context's.
    pub fn get(&self, handle: Handle) -> Result<Arc<Stream>> {
        match (handle, NULL_STREAM.get()) {
            (LEGACY, _) | (NULL, NullStream::Legacy) => Ok(self.legacy.clone()),
            (PER_THREAD, _) | (NULL, NullStream::PerThread) => self.of_this_thread(),
            _ => CREATED.get(handle),
        }
    }

    pub fn queue(&self, handle: Handle) -> Result<softwarp_runtime::device::Queue> {
        self.get(handle)?.outside_capture()
    }

    fn of_this_thread(&self) -> Result<Arc<Stream>> {
        let get_or_create = |own: &OwnStreams| {
            let mut own = own.0.borrow_mut();
            let handle = own.entry(self.legacy.context.handle).or_default();
            CREATED.get(*handle).or_else(|_| {
                *handle = self.create(StreamKind::Blocking);
                CREATED.get(*handle)
            })
        };
        // A destructor may call after the thread's stream has gone. The legacy one waits for its work.
        OWN_STREAMS.try_with(get_or_create).unwrap_or_else(|_| Ok(self.legacy.clone()))
    }
}

/// Runs a call with the context of the stream current, if it is one that the program made. The driver needs no other.
pub fn in_context_of<T>(stream: Handle, call: impl FnOnce() -> Result<T>) -> Result<T> {
    match CREATED.get(stream) {
        Ok(stream) => stream.context.during(call),
        Err(_) => call(),
    }
}
