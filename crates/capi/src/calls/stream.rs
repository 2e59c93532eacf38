//! Streams, and host functions in them.

use std::ffi::c_int;

use softwarp_runtime::device::StreamKind;
use softwarp_runtime::platform::{Address, Error, Handle, Result, Work, ensure};

use crate::Call;
use crate::abi::{Callback, HostFunction, Out, number_of, numbered};
use crate::export::share;

const KINDS: [StreamKind; 2] = [StreamKind::Blocking, StreamKind::NonBlocking];
const WAIT_EXTERNAL: u32 = 1;

share!(
    fn stream_create(call: Call, stream: Out<Handle>) -> Result<()> {
        stream_create_with_flags(call, stream, 0)
    }

    fn stream_create_with_flags(call: Call, stream: Out<Handle>, flags: u32) -> Result<()> {
        stream_create_with_priority(call, stream, flags, 0)
    }

    fn stream_create_with_priority(call: Call, stream: Out<Handle>, flags: u32, priority: c_int) -> Result<()> {
        let context = call.active()?;
        stream.require()?;
        stream.set(context.create_stream(numbered(&KINDS, flags)?, Some(clamp_priority(call, priority))))
    }

    fn stream_destroy(call: Call, stream: Handle) -> Result<()> {
        call.destroy_stream(stream)
    }

    fn stream_synchronize(call: Call, stream: Handle) -> Result<()> {
        call.stream_in(&*call.for_stream(stream).for_waiting()?, stream)?.synchronize()
    }

    fn stream_query(call: Call, stream: Handle) -> Result<()> {
        call.stream(stream)?.query()
    }

    fn stream_wait_event(call: Call, stream: Handle, handle: Handle, flags: u32) -> Result<()> {
        let (target, event) = (call.stream(stream)?, call.platform.events.get(handle)?);
        ensure(flags & !WAIT_EXTERNAL == 0)?;
        if flags == WAIT_EXTERNAL {
            ensure(target.capture()?.is_some())?;
            target.add_node(Work::Wait(handle, event))
        } else {
            event.hold(&target)
        }
    }

    /// The function is skipped after a fault.
    fn launch_host_func(call: Call, stream: Handle, function: HostFunction, data: Address) -> Result<()> {
        let function = function.ok_or(Error::InvalidValue)?;
        call.stream(stream)?.submit(Work::Host(function, data))
    }

    /// The callback is told of a fault.
    fn stream_add_callback(call: Call, stream: Handle, callback: Callback, data: Address, flags: u32) -> Result<()> {
        let callback = callback.ok_or(Error::InvalidValue)?;
        ensure(flags == 0)?;
        call.stream(stream)?.add_callback(move |status| callback(stream, call.api.status(&status), data))
    }

    fn device_get_stream_priority_range(call: Call, least: Out<c_int>, greatest: Out<c_int>) -> Result<()> {
        least.set_if_wanted(*call.api.stream_priorities.end());
        greatest.set_if_wanted(*call.api.stream_priorities.start());
        Ok(())
    }

    fn stream_get_priority(call: Call, stream: Handle, priority: Out<c_int>) -> Result<()> {
        priority.set(call.stream(stream)?.attributes.lock().priority.unwrap_or(0))
    }

    fn stream_get_flags(call: Call, stream: Handle, flags: Out<u32>) -> Result<()> {
        flags.set(number_of(&KINDS, call.stream(stream)?.kind))
    }

    fn stream_get_id(call: Call, stream: Handle, id: Out<u64>) -> Result<()> {
        id.set(call.stream(stream)?.id)
    }

    fn stream_get_device(call: Call, stream: Handle, device: Out<u32>) -> Result<()> {
        device.set(call.stream(stream)?.context.ordinal)
    }
);

pub fn clamp_priority(call: Call, priority: c_int) -> c_int {
    priority.clamp(*call.api.stream_priorities.start(), *call.api.stream_priorities.end())
}
