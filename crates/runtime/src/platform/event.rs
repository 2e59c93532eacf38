//! An event, which stands for the last point in a stream where it was recorded. One that was never recorded counts as
//! complete.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Caller, Context, Error, Handle, Result, Stream};
use crate::device::{Fence, Queue};
use crate::platform::context::{after_polling, after_waiting};
use crate::platform::graph::CapturePoint;
use crate::platform::ipc::SharedEvent;
use crate::process::poll;

pub struct Event {
    pub kind: EventKind,
    pub context: Arc<Context>,
    mark: Mutex<Mark>,
}

#[derive(Clone)]
pub enum EventKind {
    Timed,
    Untimed,
    /// Other processes may use it. It is untimed.
    Shared(Arc<SharedEvent>),
}

#[derive(Clone)]
enum Mark {
    Never,
    At(Fence),
    Captured(CapturePoint),
}

impl Context {
    pub fn create_event(self: Arc<Self>, kind: EventKind) -> Handle {
        let platform = self.platform;
        platform.events.insert(Event { kind, context: self, mark: Mutex::new(Mark::Never) })
    }
}

impl Event {
    pub fn shared(&self) -> Option<&Arc<SharedEvent>> {
        if let EventKind::Shared(shared) = &self.kind { Some(shared) } else { None }
    }

    pub fn check_stream(&self, stream: &Stream) -> Result<()> {
        if stream.context == self.context.binding { Ok(()) } else { Err(Error::InvalidHandle) }
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        self.check_stream(stream)?;
        match stream.capture()? {
            Some(point) => *self.mark.lock() = Mark::Captured(point),
            None => self.record_now(stream.outside_capture()?)?,
        }
        Ok(())
    }

    pub(super) fn record_now(&self, queue: &Queue) -> Result<()> {
        self.shared().into_iter().try_for_each(|shared| shared.record(queue))?;
        *self.mark.lock() = Mark::At(queue.record());
        Ok(())
    }

    /// Makes the stream wait for it. That is also how a stream joins a capture.
    pub fn hold(&self, stream: &Arc<Stream>) -> Result<()> {
        let mark = self.mark.lock().clone();
        match (mark, stream.capture()?) {
            (Mark::Captured(from), _) => stream.join(from),
            (Mark::Never, Some(_)) => Ok(()),
            (Mark::At(_), Some(point)) => Err(point.invalidate(Error::CaptureIsolation)),
            (_, None) => self.hold_now(stream.outside_capture()?),
        }
    }

    pub(super) fn hold_now(&self, queue: &Queue) -> Result<()> {
        match self.shared() {
            Some(shared) => shared.hold(queue),
            None => self.fence()?.map_or(Ok(()), |fence| Ok(queue.wait_for(&fence)?)),
        }
    }

    /// `None` until it has been recorded.
    fn fence(&self) -> Result<Option<Fence>> {
        match self.mark.lock().clone() {
            Mark::Never => Ok(None),
            Mark::At(fence) => Ok(Some(fence)),
            Mark::Captured(point) => Err(point.invalidate(Error::CapturedEvent)),
        }
    }
}

impl Caller {
    /// It fails if the event's context has faulted.
    fn active_event(&self, handle: Handle) -> Result<Arc<Event>> {
        let event = self.platform.events.get(handle)?;
        self.in_context(event.context.binding).active().map(|_| event)
    }

    pub fn destroy_event(&self, handle: Handle) -> Result<()> {
        self.in_context(self.platform.events.remove(handle)?.context.binding).active().map(drop)
    }

    /// Fails with [`Error::NotReady`] until it is complete.
    pub fn query_event(&self, handle: Handle) -> Result<()> {
        let event = self.active_event(handle)?;
        let is_complete = match event.fence()? {
            Some(fence) if !fence.is_complete()? => false,
            _ => event.shared().is_none_or(|shared| shared.completion()()),
        };
        after_polling(&event.context.device, Ok(is_complete))
    }

    pub fn synchronize_event(&self, handle: Handle) -> Result<()> {
        let event = self.platform.events.get(handle)?;
        let device = &self.in_context(event.context.binding).for_waiting()?.device;
        after_waiting(device, event.fence()?.map_or_else(|| device.status(), |fence| fence.wait()))?;
        event.shared().into_iter().for_each(|shared| poll(shared.completion()));
        self.platform.pools.release_above_thresholds();
        Ok(())
    }

    /// It is negative if `end` came first.
    pub fn elapsed_seconds(&self, start: Handle, end: Handle) -> Result<f64> {
        let context = self.platform.events.get(start)?.context.binding;
        let fence = |handle| {
            let event = self.active_event(handle)?;
            let is_comparable = matches!(event.kind, EventKind::Timed) && event.context.binding == context;
            event.fence()?.filter(|_| is_comparable).ok_or(Error::InvalidHandle)
        };
        let (start, end) = (fence(start)?, fence(end)?);
        let (start, end) = start.time().zip(end.time()).ok_or(Error::NotReady)?;
        Ok(end.as_secs_f64() - start.as_secs_f64())
    }

    /// Records an event after all the work of the current context.
    pub fn record_in_context(&self, event: &Event) -> Result<()> {
        event.record_now(&self.barrier()?)
    }

    /// Makes all later work of the current context wait for an event.
    pub fn hold_context(&self, event: &Event) -> Result<()> {
        let barrier = self.barrier()?;
        event.fence().map_err(|_| Error::CaptureUnsupported)?;
        event.hold_now(&barrier)
    }

    fn barrier(&self) -> Result<Queue> {
        let context = self.active()?;
        self.platform.captures.refuse_wait(context.binding).map(|()| Queue::barrier_of(&context.device))
    }
}
