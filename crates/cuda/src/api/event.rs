//! Events. One that was never recorded counts as complete.

use crate::abi::Out;
use crate::context::Context;
use crate::events::Event;
use crate::export::export;
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const RECORD_EXTERNAL: u32 = 1;

export!(
    fn cudaEventCreate(event: Out<Handle>) -> Result<()> {
        cudaEventCreateWithFlags(event, 0)
    }

    fn cudaEventCreateWithFlags(event: Out<Handle>, flags: u32) -> Result<()> {
        let context = Context::active()?;
        let timed = flags & DISABLE_TIMING == 0;
        event.require()?;
        ensure(flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS) == 0 && !(timed && flags & INTERPROCESS != 0))?;
        event.set(context.events.insert(Event::new(timed)))
    }

    fn cudaEventDestroy(event: Handle) -> Result<()> {
        Context::active()?.events.remove(event).map(drop)
    }

    fn cudaEventRecord(event: Handle, stream: Handle) -> Result<()> {
        let context = Context::active()?;
        context.events.get(event)?.record(&context.streams.queue(stream)?);
        Ok(())
    }

    fn cudaEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Result<()> {
        ensure(flags & !RECORD_EXTERNAL == 0)?;
        cudaEventRecord(event, stream)
    }

    fn cudaEventQuery(event: Handle) -> Result<()> {
        let context = Context::active()?;
        context.after_polling(context.events.get(event)?.place().map_or(Ok(true), |place| place.is_complete()))
    }

    fn cudaEventSynchronize(event: Handle) -> Result<()> {
        let context = Context::for_waiting()?;
        let place = context.events.get(event)?.place();
        context.after_waiting(place.map_or_else(|| context.device.status(), |place| place.wait()))
    }

    fn cudaEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result<()> {
        let context = Context::active()?;
        milliseconds.require()?;
        let place = |handle| {
            let event = context.events.get(handle)?;
            event.place().filter(|_| event.timed).ok_or(Status::InvalidResourceHandle)
        };
        let (start, end) = (place(start)?, place(end)?);
        let (start, end) = start.time().zip(end.time()).ok_or(Status::NotReady)?;
        milliseconds.set(((end.as_secs_f64() - start.as_secs_f64()) * 1e3) as f32)
    }

    fn cudaEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result<()> {
        cudaEventElapsedTime(milliseconds, start, end)
    }
);
