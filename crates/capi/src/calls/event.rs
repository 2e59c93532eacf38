//! Events.

use std::sync::Arc;

use softwarp_runtime::platform::ipc::SharedEvent;
use softwarp_runtime::platform::{Error, EventKind, Handle, Result, Work, ensure};

use crate::Call;
use crate::abi::Out;
use crate::export::share;

const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const RECORD_EXTERNAL: u32 = 1;

share!(
    fn event_create(call: Call, event: Out<Handle>) -> Result<()> {
        event_create_with_flags(call, event, 0)
    }

    fn event_create_with_flags(call: Call, event: Out<Handle>, flags: u32) -> Result<()> {
        let context = call.active()?;
        event.require()?;
        let kind = match flags & !BLOCKING_SYNC {
            0 => EventKind::Timed,
            DISABLE_TIMING => EventKind::Untimed,
            flags if flags == DISABLE_TIMING | INTERPROCESS => EventKind::Shared(Arc::new(SharedEvent::new()?)),
            _ => return Err(Error::InvalidValue),
        };
        event.set(context.create_event(kind))
    }

    fn event_destroy(call: Call, event: Handle) -> Result<()> {
        call.destroy_event(event)
    }

    fn event_record(call: Call, event: Handle, stream: Handle) -> Result<()> {
        event_record_with_flags(call, event, stream, 0)
    }

    fn event_record_with_flags(call: Call, handle: Handle, stream: Handle, flags: u32) -> Result<()> {
        let (target, event) = (call.stream(stream)?, call.platform.events.get(handle)?);
        ensure(flags & !RECORD_EXTERNAL == 0)?;
        if flags == RECORD_EXTERNAL {
            ensure(target.capture()?.is_some())?;
            event.check_stream(&target)?;
            target.add_node(Work::Record(handle, event))
        } else {
            event.record(&target)
        }
    }

    fn event_query(call: Call, event: Handle) -> Result<()> {
        call.query_event(event)
    }

    fn event_synchronize(call: Call, event: Handle) -> Result<()> {
        call.synchronize_event(event)
    }

    fn event_elapsed_time(call: Call, milliseconds: Out<f32>, start: Handle, end: Handle) -> Result<()> {
        milliseconds.require()?;
        milliseconds.set((call.elapsed_seconds(start, end)? * 1e3) as f32)
    }
);
