//! A stream's attributes.

use std::ffi::c_int;

use softwarp_capi::abi::{HostFunction, In, Out};
use softwarp_capi::calls::{clamp_priority, launch_host_func};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

use crate::launch_attributes::{AttributeValue, PRIORITY, get_scheduling, is_for_streams, set_scheduling};

const LAST_SYNC_MODE: u32 = 1;

export!(
    #[also(driver::cuLaunchHostFunc_v2)]
    fn cudaLaunchHostFunc_v2(
        call: Call,
        stream: Handle,
        function: HostFunction,
        data: Address,
        sync_mode: u32,
    ) -> Result<()> {
        ensure(sync_mode <= LAST_SYNC_MODE)?;
        launch_host_func(call, stream, function, data)
    }

    #[also(driver::cuStreamGetAttribute)]
    fn cudaStreamGetAttribute(call: Call, stream: Handle, id: u32, value: Out<AttributeValue>) -> Result<()> {
        let stream = call.stream(stream)?;
        ensure(is_for_streams(id))?;
        value.set(get_scheduling(&stream.attributes.lock(), id, stream.device().description()))
    }

    #[also(driver::cuStreamSetAttribute)]
    fn cudaStreamSetAttribute(call: Call, stream: Handle, id: u32, value: In<AttributeValue>) -> Result<()> {
        let (stream, mut value) = (call.stream(stream)?, value.get()?);
        ensure(is_for_streams(id))?;
        if id == PRIORITY {
            value = AttributeValue::word(clamp_priority(call, value.0[0] as c_int) as u32);
        }
        set_scheduling(&mut stream.attributes.lock(), id, value, stream.device().description())
    }

    #[also(driver::cuStreamCopyAttributes)]
    fn cudaStreamCopyAttributes(call: Call, to: Handle, from: Handle) -> Result<()> {
        let (to, from) = (call.stream(to)?, call.stream(from)?);
        ensure(to.context == from.context)?;
        let attributes = from.attributes.lock().clone();
        *to.attributes.lock() = attributes;
        Ok(())
    }
);
