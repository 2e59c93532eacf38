//! A CUDA event, which stands for the last place in a stream where it was recorded.

use std::sync::{Arc, Mutex};

use softwarp_runtime::process::lock;

use crate::context::Context;
use crate::graph::capture::Capturing;
use crate::handles::Table;
use crate::sharing::SharedEvent;
use crate::status::{Result, Status};
use crate::streams::Stream;

pub static EVENTS: Table<Event> = Table::new();

pub struct Event {
    pub timed: bool,
    pub context: Arc<Context>,
    mark: Mutex<Mark>,
    /// Present if other processes may use it.
    pub(crate) shared: Option<Arc<SharedEvent>>,
}

#[derive(Clone)]
enum Mark {
    Never,
    At(softwarp_runtime::device::Fence),
    Captured(Capturing),
}

impl Event {
    pub(crate) fn new(timed: bool, context: Arc<Context>, shared: Option<SharedEvent>) -> Self {
        Self { timed, context, mark: Mutex::new(Mark::Never), shared: shared.map(Arc::new) }
    }

    pub fn check_stream(&self, stream: &Stream) -> Result<()> {
        if stream.context == self.context.binding { Ok(()) } else { Err(Status::InvalidResourceHandle) }
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        self.check_stream(stream)?;
        match stream.capture()? {
            Some(capturing) => *lock(&self.mark) = Mark::Captured(capturing),
            None => self.record_now(&stream.outside_capture()?)?,
        }
        Ok(())
    }

    pub(crate) fn record_now(&self, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        self.shared.iter().try_for_each(|shared| shared.record(stream))?;
        *lock(&self.mark) = Mark::At(stream.record());
        Ok(())
    }

    /// Makes the stream wait for it. That is also how a stream joins a capture.
    pub fn hold(&self, stream: &Arc<Stream>) -> Result<()> {
        let mark = lock(&self.mark).clone();
        match (mark, stream.capture()?) {
            (Mark::Captured(from), _) => stream.join(from),
            (Mark::Never, Some(_)) => Ok(()),
            (Mark::At(_), Some(capturing)) => Err(capturing.invalidate(Status::StreamCaptureIsolation)),
            (_, None) => self.hold_now(&stream.outside_capture()?),
        }
    }

    pub(crate) fn hold_now(&self, stream: &softwarp_runtime::device::Queue) -> Result<()> {
        match &self.shared {
            Some(shared) => shared.hold(stream),
            None => self.place()?.map_or(Ok(()), |place| Ok(stream.wait_for(&place)?)),
        }
    }

    /// `None` until it has been recorded.
    pub fn place(&self) -> Result<Option<softwarp_runtime::device::Fence>> {
        match lock(&self.mark).clone() {
            Mark::Never => Ok(None),
            Mark::At(place) => Ok(Some(place)),
            Mark::Captured(capturing) => Err(capturing.invalidate(Status::CapturedEvent)),
        }
    }
}
