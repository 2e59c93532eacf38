//! The driver's contexts.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use softwarp_runtime::device::Queue;
use softwarp_runtime::process::lock;

use crate::abi::{Address, In, Out};
use crate::api::device::{check_flags, cudaDeviceSynchronize, cudaSetDeviceFlags};
use crate::api::peer::{cudaDeviceDisablePeerAccess, cudaDeviceEnablePeerAccess};
use crate::context::Context;
use crate::current::{self, Binding};
use crate::events::EVENTS;
use crate::export::export_driver;
use crate::graph::capture;
use crate::handles::Handle;
use crate::status::{Result, Status, unsupported};

const API_VERSION: u32 = 3020;

/// How often each primary context has been retained.
static RETAINED: Mutex<BTreeMap<c_int, u64>> = Mutex::new(BTreeMap::new());

/// A `CUctxCreateParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Creation {
    affinities: Address,
    affinity_count: c_int,
    graphics: Address,
}

export_driver!(
    fn cuDevicePrimaryCtxRetain(out: Out<Handle>, device: c_int) -> Result<()> {
        Context::of(device)?;
        out.set(Binding::primary(device)?.handle)?;
        *lock(&RETAINED).entry(device).or_default() += 1;
        Ok(())
    }

    #[driver(cuDevicePrimaryCtxRelease_v2)]
    fn cuDevicePrimaryCtxRelease(device: c_int) -> Result<()> {
        Context::of(device)?;
        let mut retained = lock(&RETAINED);
        *retained.get_mut(&device).filter(|count| **count > 0).ok_or(Status::DeviceUninitialized)? -= 1;
        drop(retained);
        if primary_is_active(device) { Ok(()) } else { Context::reset(device) }
    }

    #[driver(cuDevicePrimaryCtxReset_v2)]
    fn cuDevicePrimaryCtxReset(device: c_int) -> Result<()> {
        Context::of(device)?;
        Context::reset(device)
    }

    #[driver(cuDevicePrimaryCtxSetFlags_v2)]
    fn cuDevicePrimaryCtxSetFlags(device: c_int, flags: u32) -> Result<()> {
        Binding::primary(device)?.during(|| cudaSetDeviceFlags(flags))
    }

    fn cuDevicePrimaryCtxGetState(device: c_int, flags: Out<u32>, is_active: Out<c_int>) -> Result<()> {
        flags.set(lock(&Context::of(device)?.preferences).flags)?;
        is_active.set(primary_is_active(device).into())
    }

    fn cuCtxCreate_v2(out: Out<Handle>, flags: u32, device: c_int) -> Result<()> {
        out.require()?;
        check_flags(flags)?;
        let binding = Context::create(device, flags)?;
        current::push(binding);
        out.set(binding.handle)
    }

    fn cuCtxCreate_v3(out: Out<Handle>, _affinities: Address, count: c_int, flags: u32, device: c_int) -> Result<()> {
        if count == 0 { cuCtxCreate_v2(out, flags, device) } else { Err(unsupported("a context on some of the SMs")) }
    }

    fn cuCtxCreate_v4(out: Out<Handle>, creation: In<Creation>, flags: u32, device: c_int) -> Result<()> {
        match creation.get() {
            Ok(Creation { graphics: 1.., .. }) => Err(unsupported("a context for graphics")),
            given => cuCtxCreate_v3(out, 0, given.map_or(0, |given| given.affinity_count), flags, device),
        }
    }

    #[driver(cuCtxDestroy_v2, cuCtxDetach)]
    fn cuCtxDestroy(context: Handle) -> Result<()> {
        Context::destroy(Some(binding(context)?).filter(|it| !it.is_primary()).ok_or(Status::DeviceUninitialized)?)?;
        if current::top().is_some_and(|top| top.handle == context) {
            current::pop();
        }
        Ok(())
    }

    #[driver(cuCtxPushCurrent_v2)]
    fn cuCtxPushCurrent(context: Handle) -> Result<()> {
        binding(context).map(current::push)
    }

    #[driver(cuCtxPopCurrent_v2)]
    fn cuCtxPopCurrent(out: Out<Handle>) -> Result<()> {
        out.set_if_wanted(current::pop().ok_or(Status::DeviceUninitialized)?.handle);
        Ok(())
    }

    /// It replaces the top of the stack, and null pops that.
    fn cuCtxSetCurrent(context: Handle) -> Result<()> {
        if context == Handle::default() {
            Context::of(0).map(|_| _ = current::pop())
        } else {
            binding(context).map(current::replace)
        }
    }

    fn cuCtxGetCurrent(out: Out<Handle>) -> Result<()> {
        Context::of(0)?;
        out.set(current::top().map(|top| top.handle).unwrap_or_default())
    }

    fn cuCtxGetDevice(device: Out<c_int>) -> Result<()> {
        cuCtxGetDevice_v2(device, Handle::default())
    }

    fn cuCtxGetDevice_v2(device: Out<c_int>, context: Handle) -> Result<()> {
        device.set(or_current(context)?.ordinal)
    }

    fn cuCtxGetId(context: Handle, id: Out<u64>) -> Result<()> {
        id.set(Context::bound(or_current(context)?)?.id)
    }

    fn cuCtxGetFlags(flags: Out<u32>) -> Result<()> {
        flags.set(lock(&Context::get()?.preferences).flags)
    }

    fn cuCtxRecordEvent(context: Handle, event: Handle) -> Result<()> {
        let (context, event) = (or_current(context)?, EVENTS.get(event)?);
        if event.context.binding != context {
            return Err(Status::InvalidResourceHandle);
        }
        event.record_now(&barrier(context)?)
    }

    fn cuCtxWaitEvent(context: Handle, event: Handle) -> Result<()> {
        let (barrier, event) = (barrier(or_current(context)?)?, EVENTS.get(event)?);
        event.place().map_err(|_| Status::StreamCaptureUnsupported)?;
        event.hold_now(&barrier)
    }

    fn cuCtxGetApiVersion(context: Handle, version: Out<u32>) -> Result<()> {
        or_current(context)?;
        version.set(API_VERSION)
    }

    fn cuCtxSynchronize_v2(context: Handle) -> Result<()> {
        or_current(context)?.during(cudaDeviceSynchronize)
    }

    fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) -> Result<()> {
        cudaDeviceEnablePeerAccess(binding(peer)?.ordinal, flags)
    }

    fn cuCtxDisablePeerAccess(peer: Handle) -> Result<()> {
        cudaDeviceDisablePeerAccess(binding(peer)?.ordinal)
    }
);

pub fn binding(handle: Handle) -> Result<Binding> {
    Context::of(0)?;
    let created = || Context::named(handle).map(|context| context.binding);
    Binding::of_primary(handle).or_else(created).ok_or(Status::DeviceUninitialized)
}

pub fn or_current(handle: Handle) -> Result<Binding> {
    if handle == Handle::default() { Ok(Context::get()?.binding) } else { binding(handle) }
}

/// The stream that takes turns with all of a context's.
fn barrier(context: Binding) -> Result<Queue> {
    let device = &context.during(Context::active)?.device;
    capture::refuse_wait(context).map(|()| Queue::barrier_of(device))
}

fn primary_is_active(device: c_int) -> bool {
    lock(&RETAINED).get(&device).is_some_and(|count| *count > 0)
        || Context::existing_of(device).is_some_and(|context| context.used_by_runtime.load(Ordering::Relaxed))
}
