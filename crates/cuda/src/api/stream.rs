//! Streams, and host functions in them.

use std::ffi::c_int;
use std::sync::Arc;

use softwarp_runtime::device::StreamKind;
use softwarp_runtime::process::lock;

use crate::abi::{Address, AttributeValue, HostFunction, In, Out};
use crate::context::{Context, after_polling, after_waiting};
use crate::events::EVENTS;
use crate::export::export;
use crate::handles::Handle;
use crate::kernel_launch::attribute;
use crate::status::{Result, Status, ensure};
use crate::streams::{GREATEST_PRIORITY, LEAST_PRIORITY, Stream, in_context_of};
use crate::work::{self, Work};

const NON_BLOCKING: u32 = 1;
const WAIT_EXTERNAL: u32 = 1;
const LAST_SYNC_MODE: u32 = 1;

pub type Callback = Option<extern "C" fn(stream: Handle, status: Status, data: Address)>;

export!(
    fn cudaStreamCreate(stream: Out<Handle>) -> Result<()> {
        cudaStreamCreateWithFlags(stream, 0)
    }

    #[driver(cuStreamCreate)]
    fn cudaStreamCreateWithFlags(stream: Out<Handle>, flags: u32) -> Result<()> {
        cudaStreamCreateWithPriority(stream, flags, LEAST_PRIORITY)
    }

    #[driver(cuStreamCreateWithPriority)]
    fn cudaStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: c_int) -> Result<()> {
        create(stream, flags, priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY))
    }

    #[driver(cuStreamDestroy, cuStreamDestroy_v2)]
    fn cudaStreamDestroy(stream: Handle) -> Result<()> {
        in_context_of(stream, Context::active)?.streams.destroy(stream)
    }

    #[driver(cuStreamSynchronize)]
    fn cudaStreamSynchronize(stream: Handle) -> Result<()> {
        let stream = in_context_of(stream, Context::for_waiting)?.streams.queue(stream)?;
        after_waiting(stream.device(), stream.synchronize()).map(|()| crate::pools::release_above_thresholds())
    }

    #[driver(cuStreamQuery)]
    fn cudaStreamQuery(stream: Handle) -> Result<()> {
        let stream = named(stream)?.outside_capture()?;
        after_polling(stream.device(), stream.is_idle())
    }

    #[driver(cuStreamWaitEvent)]
    fn cudaStreamWaitEvent(stream: Handle, handle: Handle, flags: u32) -> Result<()> {
        let context = in_context_of(stream, Context::active)?;
        let (target, event) = (context.streams.get(stream)?, EVENTS.get(handle)?);
        ensure(flags & !WAIT_EXTERNAL == 0)?;
        if flags == WAIT_EXTERNAL {
            target.require_capture()?;
            target.add_node(Work::Wait(handle, event))
        } else {
            event.hold(&target)
        }
    }

    /// The function is skipped after a fault.
    #[driver(cuLaunchHostFunc)]
    fn cudaLaunchHostFunc(stream: Handle, function: HostFunction, data: Address) -> Result<()> {
        Work::Host(function.ok_or(Status::InvalidValue)?, data)
            .submit(&*in_context_of(stream, Context::active)?, stream)
    }

    #[driver(cuLaunchHostFunc_v2)]
    fn cudaLaunchHostFunc_v2(stream: Handle, function: HostFunction, data: Address, sync_mode: u32) -> Result<()> {
        ensure(sync_mode <= LAST_SYNC_MODE)?;
        cudaLaunchHostFunc(stream, function, data)
    }

    /// The callback is told of a fault.
    #[driver(cuStreamAddCallback)]
    fn cudaStreamAddCallback(stream: Handle, callback: Callback, data: Address, flags: u32) -> Result<()> {
        let callback = callback.ok_or(Status::InvalidValue)?;
        ensure(flags == 0)?;
        call_in(stream, move |status| callback(stream, status, data))
    }

    #[driver(cuCtxGetStreamPriorityRange)]
    fn cudaDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Result<()> {
        least.set_if_wanted(LEAST_PRIORITY);
        greatest.set_if_wanted(GREATEST_PRIORITY);
        Ok(())
    }

    #[driver(cuStreamGetPriority)]
    fn cudaStreamGetPriority(stream: Handle, priority: Out<c_int>) -> Result<()> {
        priority.set(hint(stream, attribute::PRIORITY)?.0[0] as c_int)
    }

    #[driver(cuStreamGetFlags)]
    fn cudaStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result<()> {
        let kind = named(stream)?.kind;
        flags.set(if kind == StreamKind::NonBlocking { NON_BLOCKING } else { 0 })
    }

    #[driver(cuStreamGetId)]
    fn cudaStreamGetId(stream: Handle, id: Out<u64>) -> Result<()> {
        id.set(named(stream)?.id)
    }

    #[driver(cuStreamGetDevice)]
    fn cudaStreamGetDevice(stream: Handle, device: Out<c_int>) -> Result<()> {
        device.set(named(stream)?.ordinal())
    }

    #[driver(cuStreamGetAttribute)]
    fn cudaStreamGetAttribute(stream: Handle, id: u32, value: Out<AttributeValue>) -> Result<()> {
        value.set(hint(stream, id)?)
    }

    #[driver(cuStreamSetAttribute)]
    fn cudaStreamSetAttribute(stream: Handle, id: u32, value: In<AttributeValue>) -> Result<()> {
        let (stream, value) = (named(stream)?, value.get()?);
        ensure(attribute::is_for_streams(id))?;
        attribute::check(id, value, stream.queue.device().description())?;
        match id {
            attribute::PRIORITY => {
                set_priority(&stream, (value.0[0] as c_int).clamp(GREATEST_PRIORITY, LEAST_PRIORITY))
            }
            _ => drop(lock(&stream.hints).insert(id, value)),
        }
        Ok(())
    }

    #[driver(cuStreamCopyAttributes)]
    fn cudaStreamCopyAttributes(to: Handle, from: Handle) -> Result<()> {
        let (to, from) = (named(to)?, named(from)?);
        ensure(to.context == from.context)?;
        let hints = lock(&from.hints).clone();
        *lock(&to.hints) = hints;
        Ok(())
    }
);

pub fn named(stream: Handle) -> Result<Arc<Stream>> {
    in_context_of(stream, Context::active)?.streams.get(stream)
}

pub fn create(stream: Out<Handle>, flags: u32, priority: c_int) -> Result<()> {
    let context = Context::active()?;
    stream.require()?;
    ensure(flags & !NON_BLOCKING == 0)?;
    let kind = if flags == NON_BLOCKING { StreamKind::NonBlocking } else { StreamKind::Blocking };
    let handle = context.streams.create(kind);
    set_priority(&*context.streams.get(handle)?, priority);
    stream.set(handle)
}

pub fn call_in(stream: Handle, function: impl FnOnce(Status) + Send + 'static) -> Result<()> {
    work::call_in(&named(stream)?.outside_capture()?, function)
}

fn hint(stream: Handle, id: u32) -> Result<AttributeValue> {
    let stream = named(stream)?;
    ensure(attribute::is_for_streams(id))?;
    Ok(lock(&stream.hints).get(&id).copied().unwrap_or(attribute::default(id, stream.queue.device().description())))
}

fn set_priority(stream: &Stream, priority: c_int) {
    lock(&stream.hints).insert(attribute::PRIORITY, AttributeValue::word(priority as u32));
}
