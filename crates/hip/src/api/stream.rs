//! The calls on streams and events whose flags or arguments are HIP's own.

use std::ffi::c_int;

use softwarp_capi::abi::{Out, numbered};
use softwarp_capi::calls::{event_create_with_flags, stream_wait_event};
use softwarp_capi::{Call, Value, export};
use softwarp_runtime::platform::transfer::Comparison;
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

/// No system fence, release to the device, and release to the system. All memory is coherent here.
const RELEASE_SCOPES: u32 = 0xE000_0000;
const COMPARISONS: [Comparison; 4] =
    [Comparison::UnsignedAtLeast, Comparison::Equal, Comparison::AnySet, Comparison::AnyClear];

export!(
    fn hipStreamWriteValue32(call: Call, stream: Handle, address: Address, value: u32, _reserved: u32) -> Result<()> {
        call.stream(stream)?.write_value(address, &value.to_le_bytes())
    }

    fn hipStreamWriteValue64(call: Call, stream: Handle, address: Address, value: u64, _reserved: u32) -> Result<()> {
        call.stream(stream)?.write_value(address, &value.to_le_bytes())
    }

    fn hipStreamWaitValue32(
        call: Call,
        stream: Handle,
        address: Address,
        value: u32,
        flags: u32,
        mask: u32,
    ) -> Result<()> {
        let comparison = numbered(&COMPARISONS, flags)?;
        call.stream(stream)?.wait_for_value(address, size_of::<u32>(), comparison, value.into(), mask.into())
    }

    fn hipStreamWaitValue64(
        call: Call,
        stream: Handle,
        address: Address,
        value: u64,
        flags: u32,
        mask: u64,
    ) -> Result<()> {
        call.stream(stream)?.wait_for_value(address, size_of::<u64>(), numbered(&COMPARISONS, flags)?, value, mask)
    }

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
