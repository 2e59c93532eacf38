//! Contexts. As in AMD's library, every context of a device is its one primary context.

use std::cell::Cell;
use std::ffi::c_int;

use softwarp_cuda::abi::{Out, check_device};
use softwarp_cuda::context::Context;
use softwarp_cuda::current::{self, Binding};
use softwarp_cuda::export::export;
use softwarp_cuda::handles::Handle;
use softwarp_cuda::status::{Result, Status};
use softwarp_runtime::process::lock;

use super::device::{hipDeviceReset, hipGetDeviceFlags, hipSetDeviceFlags};
use crate::codes::INVALID_CONTEXT;

thread_local! {
    /// How many contexts this thread has pushed. There is a current one even before that.
    static PUSHED: Cell<u64> = const { Cell::new(0) };
}

export!(
    fn hipCtxCreate(context: Out<Handle>, _flags: u32, device: c_int) -> Result<()> {
        hipDevicePrimaryCtxRetain(context, device)?;
        hipCtxPushCurrent(Binding::primary(device)?.handle)
    }

    fn hipCtxDestroy(context: Handle) -> Result<()> {
        Binding::of_primary(context).ok_or(Status::InvalidValue)?;
        hipCtxSetCurrent(Handle::default())
    }

    fn hipCtxPushCurrent(context: Handle) -> Result<()> {
        current::push(Binding::of_primary(context).ok_or(INVALID_CONTEXT)?);
        PUSHED.set(PUSHED.get() + 1);
        Ok(())
    }

    fn hipCtxPopCurrent(context: Out<Handle>) -> Result<()> {
        PUSHED.set(PUSHED.get().checked_sub(1).ok_or(INVALID_CONTEXT)?);
        context.set_if_wanted(current::pop().ok_or(INVALID_CONTEXT)?.handle);
        Ok(())
    }

    /// It replaces the top of the stack, and null pops that.
    fn hipCtxSetCurrent(context: Handle) -> Result<()> {
        let is_null = context == Handle::default();
        if !is_null {
            Binding::of_primary(context).ok_or(INVALID_CONTEXT)?;
        }
        if PUSHED.get() > 0 {
            hipCtxPopCurrent(Out::null())?;
        }
        if is_null { Ok(()) } else { hipCtxPushCurrent(context) }
    }

    fn hipCtxGetCurrent(context: Out<Handle>) -> Result<()> {
        context.set(Binding::primary(Context::get()?.ordinal())?.handle)
    }

    fn hipCtxGetFlags(flags: Out<u32>) -> Result<()> {
        hipGetDeviceFlags(flags)
    }

    fn hipDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) -> Result<()> {
        Context::of(device)?;
        context.set(Binding::primary(device)?.handle)
    }

    fn hipDevicePrimaryCtxRelease(device: c_int) -> Result<()> {
        check_device(device)
    }

    fn hipDevicePrimaryCtxReset(device: c_int) -> Result<()> {
        Binding::primary(device)?.during(hipDeviceReset)
    }

    fn hipDevicePrimaryCtxGetState(device: c_int, flags: Out<u32>, is_active: Out<c_int>) -> Result<()> {
        check_device(device)?;
        let context = Context::existing_of(device);
        flags.set(context.as_ref().map_or(0, |context| lock(&context.preferences).flags))?;
        is_active.set(context.is_some().into())
    }

    fn hipDevicePrimaryCtxSetFlags(device: c_int, flags: u32) -> Result<()> {
        Binding::primary(device)?.during(|| hipSetDeviceFlags(flags))
    }
);
