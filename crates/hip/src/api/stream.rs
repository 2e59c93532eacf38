//! The calls on streams and events whose flags are HIP's own.

use std::ffi::c_int;

use softwarp_capi::abi::Out;
use softwarp_capi::calls::{event_create_with_flags, stream_wait_event};
use softwarp_capi::{Call, Value, export};
use softwarp_runtime::platform::{Handle, Result, ensure};

/// No system fence, release to the device, and release to the system. All memory is coherent here.
const RELEASE_SCOPES: u32 = 0xE000_0000;

export!(
    fn hipStreamWaitEvent(call: Call, stream: Handle, event: Handle, flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        stream_wait_event(call, stream, event, flags)
    }

    fn hipGetStreamDeviceId(call: Call, stream: Handle) -> Value<c_int> {
        Value(
            call.context()
                .and_then(|context| call.stream_in(&context, stream))
                .map_or(-1, |stream| stream.context.ordinal as c_int),
        )
    }

    fn hipEventCreateWithFlags(call: Call, event: Out<Handle>, flags: u32) -> Result<()> {
        ensure((flags & RELEASE_SCOPES).count_ones() <= 1)?;
        event_create_with_flags(call, event, flags & !RELEASE_SCOPES)
    }
);
