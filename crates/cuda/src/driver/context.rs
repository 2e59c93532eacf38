//! The driver's contexts.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use softwarp_capi::abi::{In, Out};
use softwarp_capi::calls::{device_disable_peer_access, device_enable_peer_access};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Binding, Error, Handle, Result, unsupported};

use crate::api::device::{check_flags, cudaSetDeviceFlags, set_flags};

const API_VERSION: u32 = 3020;

/// How often each primary context has been retained.
static RETAINED: Mutex<BTreeMap<u32, u64>> = Mutex::new(BTreeMap::new());

/// A `CUctxCreateParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Creation {
    affinities: Address,
    affinity_count: c_int,
    graphics: Address,
}

export!(
    fn cuDevicePrimaryCtxRetain(call: Call, out: Out<Handle>, device: u32) -> Result<()> {
        call.primary(device)?;
        out.set(call.platform.primary_binding(device)?.handle)?;
        *RETAINED.lock().entry(device).or_default() += 1;
        Ok(())
    }

    #[also(cuDevicePrimaryCtxRelease_v2)]
    fn cuDevicePrimaryCtxRelease(call: Call, device: u32) -> Result<()> {
        call.primary(device)?;
        let mut retained = RETAINED.lock();
        *retained.get_mut(&device).filter(|count| **count > 0).ok_or(Error::InvalidContext)? -= 1;
        drop(retained);
        if primary_is_active(call, device) {
            Ok(())
        } else {
            call.platform.destroy_context(call.platform.primary_binding(device)?)
        }
    }

    #[also(cuDevicePrimaryCtxReset_v2)]
    fn cuDevicePrimaryCtxReset(call: Call, device: u32) -> Result<()> {
        call.primary(device)?;
        call.platform.destroy_context(call.platform.primary_binding(device)?)
    }

    #[also(cuDevicePrimaryCtxSetFlags_v2)]
    fn cuDevicePrimaryCtxSetFlags(call: Call, device: u32, flags: u32) -> Result<()> {
        cudaSetDeviceFlags(call.in_primary(device)?, flags)
    }

    fn cuDevicePrimaryCtxGetState(call: Call, device: u32, flags: Out<u32>, is_active: Out<c_int>) -> Result<()> {
        flags.set(call.primary(device)?.preferences.lock().flags)?;
        is_active.set(primary_is_active(call, device).into())
    }

    fn cuCtxCreate_v2(call: Call, out: Out<Handle>, flags: u32, device: u32) -> Result<()> {
        out.require()?;
        check_flags(flags)?;
        let context = call.create_context(device)?;
        set_flags(&context, flags);
        context.binding.push();
        out.set(context.binding.handle)
    }

    fn cuCtxCreate_v3(
        call: Call,
        out: Out<Handle>,
        _affinities: Address,
        count: c_int,
        flags: u32,
        device: u32,
    ) -> Result<()> {
        if count == 0 {
            cuCtxCreate_v2(call, out, flags, device)
        } else {
            Err(unsupported("a context on some of the SMs"))
        }
    }

    fn cuCtxCreate_v4(call: Call, out: Out<Handle>, creation: In<Creation>, flags: u32, device: u32) -> Result<()> {
        match creation.get() {
            Ok(Creation { graphics: 1.., .. }) => Err(unsupported("a context for graphics")),
            given => cuCtxCreate_v3(call, out, 0, given.map_or(0, |given| given.affinity_count), flags, device),
        }
    }

    #[also(cuCtxDestroy_v2, cuCtxDetach)]
    fn cuCtxDestroy(call: Call, context: Handle) -> Result<()> {
        call.platform.destroy_context(
            Some(binding(call, context)?).filter(|it| !it.is_primary()).ok_or(Error::InvalidContext)?,
        )?;
        if call.current().is_some_and(|top| top.handle == context) {
            Binding::pop();
        }
        Ok(())
    }

    #[also(cuCtxPushCurrent_v2)]
    fn cuCtxPushCurrent(call: Call, context: Handle) -> Result<()> {
        binding(call, context).map(Binding::push)
    }

    #[also(cuCtxPopCurrent_v2)]
    fn cuCtxPopCurrent(_: Call, out: Out<Handle>) -> Result<()> {
        out.set_if_wanted(Binding::pop().ok_or(Error::InvalidContext)?.handle);
        Ok(())
    }

    /// It replaces the top of the stack, and null pops that.
    fn cuCtxSetCurrent(call: Call, context: Handle) -> Result<()> {
        if context == Handle::NULL {
            call.primary(0).map(|_| _ = Binding::pop())
        } else {
            binding(call, context).map(Binding::make_current)
        }
    }

    fn cuCtxGetCurrent(call: Call, out: Out<Handle>) -> Result<()> {
        call.primary(0)?;
        out.set(call.current().map(|top| top.handle).unwrap_or_default())
    }

    fn cuCtxGetDevice(call: Call, device: Out<u32>) -> Result<()> {
        cuCtxGetDevice_v2(call, device, Handle::NULL)
    }

    fn cuCtxGetDevice_v2(call: Call, device: Out<u32>, context: Handle) -> Result<()> {
        device.set(or_current(call, context)?.ordinal)
    }

    fn cuCtxGetId(call: Call, context: Handle, id: Out<u64>) -> Result<()> {
        id.set(call.bound(or_current(call, context)?)?.id)
    }

    fn cuCtxGetFlags(call: Call, flags: Out<u32>) -> Result<()> {
        flags.set(call.context()?.preferences.lock().flags)
    }

    fn cuCtxRecordEvent(call: Call, context: Handle, event: Handle) -> Result<()> {
        let (context, event) = (or_current(call, context)?, call.platform.events.get(event)?);
        if event.context.binding != context {
            return Err(Error::InvalidHandle);
        }
        call.in_context(context).record_in_context(&event)
    }

    fn cuCtxWaitEvent(call: Call, context: Handle, event: Handle) -> Result<()> {
        call.in_context(or_current(call, context)?).hold_context(&*call.platform.events.get(event)?)
    }

    fn cuCtxGetApiVersion(call: Call, context: Handle, version: Out<u32>) -> Result<()> {
        or_current(call, context)?;
        version.set(API_VERSION)
    }

    fn cuCtxSynchronize_v2(call: Call, context: Handle) -> Result<()> {
        call.in_context(or_current(call, context)?).synchronize()
    }

    fn cuCtxEnablePeerAccess(call: Call, peer: Handle, flags: u32) -> Result<()> {
        device_enable_peer_access(call, binding(call, peer)?.ordinal, flags)
    }

    fn cuCtxDisablePeerAccess(call: Call, peer: Handle) -> Result<()> {
        device_disable_peer_access(call, binding(call, peer)?.ordinal)
    }
);

pub fn binding(call: Call, handle: Handle) -> Result<Binding> {
    call.primary(0)?;
    let created = || call.platform.context(handle).map(|context| context.binding);
    call.platform.primary_named(handle).or_else(created).ok_or(Error::InvalidContext)
}

pub fn or_current(call: Call, handle: Handle) -> Result<Binding> {
    if handle == Handle::NULL { Ok(call.context()?.binding) } else { binding(call, handle) }
}

/// The runtime never releases a primary context.
fn primary_is_active(call: Call, device: u32) -> bool {
    RETAINED.lock().get(&device).is_some_and(|count| *count > 0)
        || call
            .platform
            .started_primary(device)
            .is_some_and(|context| context.is_used_implicitly.load(Ordering::Relaxed))
}
