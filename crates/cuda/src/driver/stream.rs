//! A stream's context, and words of memory that streams write and wait for.

use softwarp_capi::abi::{Out, numbered};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::transfer::Comparison;
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

const COMPARISONS: [Comparison; 4] = [Comparison::AtLeast, Comparison::Equal, Comparison::AnySet, Comparison::AnyClear];
const NO_BARRIER: u32 = 1;

export!(
    fn cuStreamGetCtx(call: Call, stream: Handle, context: Out<Handle>) -> Result<()> {
        context.set(call.stream(stream)?.context.handle)
    }

    fn cuStreamGetCtx_v2(call: Call, stream: Handle, context: Out<Handle>, green: Out<Handle>) -> Result<()> {
        green.set_if_wanted(Handle::NULL);
        if context.is_null() { call.stream(stream).map(drop) } else { cuStreamGetCtx(call, stream, context) }
    }

    /// No green context can be made.
    fn cuStreamGetGreenCtx(call: Call, stream: Handle, green: Out<Handle>) -> Result<()> {
        cuStreamGetCtx_v2(call, stream, Out::null(), green)
    }

    #[also(cuStreamWriteValue32_v2)]
    fn cuStreamWriteValue32(call: Call, stream: Handle, address: Address, value: u32, flags: u32) -> Result<()> {
        ensure(flags <= NO_BARRIER)?;
        call.stream(stream)?.write_value(address, &value.to_le_bytes())
    }

    #[also(cuStreamWriteValue64_v2)]
    fn cuStreamWriteValue64(call: Call, stream: Handle, address: Address, value: u64, flags: u32) -> Result<()> {
        ensure(flags <= NO_BARRIER)?;
        call.stream(stream)?.write_value(address, &value.to_le_bytes())
    }

    #[also(cuStreamWaitValue32_v2)]
    fn cuStreamWaitValue32(call: Call, stream: Handle, address: Address, value: u32, flags: u32) -> Result<()> {
        call.stream(stream)?.wait_for_value(
            address,
            size_of::<u32>(),
            numbered(&COMPARISONS, flags)?,
            value.into(),
            u64::MAX,
        )
    }

    #[also(cuStreamWaitValue64_v2)]
    fn cuStreamWaitValue64(call: Call, stream: Handle, address: Address, value: u64, flags: u32) -> Result<()> {
        call.stream(stream)?.wait_for_value(address, size_of::<u64>(), numbered(&COMPARISONS, flags)?, value, u64::MAX)
    }
);
