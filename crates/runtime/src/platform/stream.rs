//! Streams, and which one a handle means.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Binding, Caller, Context, Handle, Hints, Platform, Result};
use crate::device::{Device, Queue, StreamKind};
use crate::platform::context::{after_polling, after_waiting};
use crate::platform::graph::CapturePoint;
use crate::platform::work::call_in;

const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

/// What the null handle means. A program picks that as it is compiled, by the symbols that it calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultStream {
    /// The context's one stream that is serialised with its blocking streams.
    Legacy,
    PerThread,
}

thread_local! {
    /// This thread's default stream in each context.
    static OWN_STREAMS: RefCell<BTreeMap<Handle, OwnStream>> = const { RefCell::new(BTreeMap::new()) };
}

/// It ends with its thread.
struct OwnStream(&'static Platform, Handle);

impl Drop for OwnStream {
    fn drop(&mut self) {
        // It is not there if the device has been reset since.
        drop(self.0.streams.remove(self.1));
    }
}

pub struct Stream {
    pub(super) platform: &'static Platform,
    /// Unique for the life of the process.
    pub id: u64,
    pub(super) queue: Queue,
    pub kind: StreamKind,
    pub context: Binding,
    pub attributes: Mutex<Scheduling>,
    pub(super) capturing: Mutex<Option<CapturePoint>>,
}

/// What a stream or a launch asks of the hardware's scheduler and caches. It changes no result.
#[derive(Clone, Default)]
pub struct Scheduling {
    pub priority: Option<i32>,
    pub hints: Hints<[u32; 16]>,
}

impl Stream {
    pub(super) fn new(platform: &'static Platform, context: Binding, queue: Queue, kind: StreamKind) -> Self {
        let (attributes, capturing) = Default::default();
        Self { platform, id: Handle::fresh().id().into(), queue, kind, context, attributes, capturing }
    }

    pub fn device(&self) -> &Device {
        self.queue.device()
    }

    pub fn is_legacy(&self) -> bool {
        self.queue.id() == 0
    }

    pub fn synchronize(&self) -> Result<()> {
        wait(self.outside_capture()?).map(|()| self.platform.pools.release_above_thresholds())
    }

    /// Fails with `NotReady` while it has work.
    pub fn query(&self) -> Result<()> {
        after_polling(self.device(), self.outside_capture()?.is_idle())
    }

    /// Unlike a host function, it is also called after a fault, and is told of it.
    pub fn add_callback(&self, function: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        call_in(self.outside_capture()?, function)
    }
}

pub(super) fn wait(queue: &Queue) -> Result<()> {
    after_waiting(queue.device(), queue.synchronize())
}

impl Context {
    pub fn create_stream(&self, kind: StreamKind, priority: Option<i32>) -> Handle {
        let stream = Stream::new(self.platform, self.binding, self.device.create_queue(kind), kind);
        stream.attributes.lock().priority = priority;
        self.platform.streams.insert(stream)
    }

    fn stream_of_this_thread(&self) -> Result<Arc<Stream>> {
        let get_or_create = |own: &RefCell<BTreeMap<Handle, OwnStream>>| {
            let (mut own, streams) = (own.borrow_mut(), &self.platform.streams);
            let OwnStream(_, handle) =
                own.entry(self.binding.handle).or_insert_with(|| OwnStream(self.platform, Handle::NULL));
            streams.get(*handle).or_else(|_| {
                *handle = self.create_stream(StreamKind::Blocking, None);
                streams.get(*handle)
            })
        };
        // A destructor may call after the thread's stream has gone. The legacy one waits for its work.
        OWN_STREAMS.try_with(get_or_create).unwrap_or_else(|_| Ok(self.legacy_stream.clone()))
    }
}

impl Caller {
    /// The same call in the stream's context, if it is a stream that the program created. It then needs no other.
    pub fn for_stream(&self, stream: Handle) -> Self {
        self.platform.streams.get(stream).map_or(*self, |stream| self.in_context(stream.context))
    }

    /// It fails if the stream's context has faulted.
    pub fn stream(&self, handle: Handle) -> Result<Arc<Stream>> {
        self.stream_in(&*self.for_stream(handle).active()?, handle)
    }

    /// The default streams are those of `context`. Any other may be another context's.
    pub fn stream_in(&self, context: &Context, handle: Handle) -> Result<Arc<Stream>> {
        match (handle, self.default_stream) {
            (LEGACY, _) | (Handle::NULL, DefaultStream::Legacy) => Ok(context.legacy_stream.clone()),
            (PER_THREAD, _) | (Handle::NULL, DefaultStream::PerThread) => context.stream_of_this_thread(),
            _ => self.platform.streams.get(handle),
        }
    }

    /// The stream's work goes on to its end.
    pub fn destroy_stream(&self, handle: Handle) -> Result<()> {
        self.for_stream(handle).active()?;
        self.platform.streams.remove(handle).map(|stream| stream.abandon_capture())
    }
}
