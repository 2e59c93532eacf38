//! Contexts. As in AMD's library, every context of a device is its one primary context.

use std::cell::Cell;
use std::ffi::c_int;

use softwarp_capi::abi::Out;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Binding, Error, Handle, Result};

use super::device::{hipDeviceReset, set_flags};
use crate::version::Version;

thread_local! {
    /// How many contexts this thread has pushed. There is a current one even before that.
    static PUSHED: Cell<u64> = const { Cell::new(0) };
}

export!(
    fn hipCtxCreate(call: Call, context: Out<Handle>, _flags: u32, device: u32) -> Result<()> {
        hipDevicePrimaryCtxRetain(call, context, device)?;
        hipCtxPushCurrent(call, call.platform.primary_binding(device)?.handle)
    }

    fn hipCtxDestroy(call: Call, context: Handle) -> Result<()> {
        call.platform.primary_named(context).ok_or(Error::InvalidValue)?;
        hipCtxSetCurrent(call, Handle::NULL)
    }

    fn hipCtxPushCurrent(call: Call, context: Handle) -> Result<()> {
        Binding::push(call.platform.primary_named(context).ok_or(Error::InvalidContext)?);
        PUSHED.set(PUSHED.get() + 1);
        Ok(())
    }

    fn hipCtxPopCurrent(_: Call, context: Out<Handle>) -> Result<()> {
        PUSHED.set(PUSHED.get().checked_sub(1).ok_or(Error::InvalidContext)?);
        context.set_if_wanted(Binding::pop().ok_or(Error::InvalidContext)?.handle);
        Ok(())
    }

    /// It replaces the top of the stack, and null pops that.
    fn hipCtxSetCurrent(call: Call, context: Handle) -> Result<()> {
        let is_null = context == Handle::NULL;
        if !is_null {
            call.platform.primary_named(context).ok_or(Error::InvalidContext)?;
        }
        if PUSHED.get() > 0 {
            hipCtxPopCurrent(call, Out::null())?;
        }
        if is_null { Ok(()) } else { hipCtxPushCurrent(call, context) }
    }

    fn hipCtxGetCurrent(call: Call, context: Out<Handle>) -> Result<()> {
        context.set(call.platform.primary_binding(call.context()?.ordinal())?.handle)
    }

    fn hipDevicePrimaryCtxRetain(call: Call, context: Out<Handle>, device: u32) -> Result<()> {
        call.primary(device)?;
        context.set(call.platform.primary_binding(device)?.handle)
    }

    fn hipDevicePrimaryCtxRelease(call: Call, device: u32) -> Result<()> {
        call.platform.check_device(device)
    }

    fn hipDevicePrimaryCtxReset(call: Call, device: u32) -> Result<()> {
        hipDeviceReset(call.in_primary(device)?)
    }

    fn hipDevicePrimaryCtxGetState(call: Call, device: u32, flags: Out<u32>, is_active: Out<c_int>) -> Result<()> {
        call.platform.check_device(device)?;
        let context = call.platform.started_primary(device);
        flags.set(context.as_ref().map_or(0, |context| context.preferences.lock().flags))?;
        is_active.set(context.is_some().into())
    }

    fn hipDevicePrimaryCtxSetFlags(call: Call, device: u32, flags: u32) -> Result<()> {
        set_flags(call.in_primary(device)?, flags, Version::of_program())
    }
);
