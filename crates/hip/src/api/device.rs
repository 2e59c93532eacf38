//! Describing and resetting the device, and its limits.

use std::ffi::c_int;

use softwarp_capi::abi::Out;
use softwarp_capi::calls::device_get_p2p_attribute;
use softwarp_capi::{Call, export};
use softwarp_runtime::device::Limit;
use softwarp_runtime::platform::{Address, Error, Result, ensure};

use crate::attributes::{Attribute, FLUSH_REGISTERS};
use crate::managed::renew_variables;
use crate::properties::{of_version_5, of_version_6, uuid};
use crate::version::{Version, export_by_version};

const SCHEDULE_MASK: u32 = 0x07;
/// With `hipDeviceMapHost` and `hipDeviceLmemResizeToMax`.
const ALL_FLAGS: u32 = 0x1f;
const STACK_SIZE: u32 = 0;
const MALLOC_HEAP_SIZE: u32 = 2;
const LAST_PEER_ATTRIBUTE: u32 = 3;

export_by_version! {
    fn hipSetDeviceFlags | hipSetDeviceFlags_in5(flags: u32) -> Result<()> =
        |call, version| set_flags(call, flags, version);
    fn hipDeviceGetLimit | hipDeviceGetLimit_in5(value: Out<u64>, limit: u32) -> Result<()> =
        |call, version| match known(limit, version)? {
            Limit::Heap => value.set(call.context()?.device.total_memory()),
            limit => value.set(call.active()?.device.limit(limit)),
        };
    fn hipDeviceSetLimit | hipDeviceSetLimit_in5(limit: u32, value: u64) -> Result<()> =
        |call, version| known(limit, version).and_then(|limit| call.active()?.set_limit(limit, value));
    fn hipRuntimeGetVersion | hipRuntimeGetVersion_in5(out: Out<c_int>) -> Result<()> =
        |_, version| out.set(release(version));
    fn hipDriverGetVersion | hipDriverGetVersion_in5(out: Out<c_int>) -> Result<()> =
        |_, version| out.set(release(version));
}

export!(
    fn hipInit(call: Call, flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        call.context().map(drop)
    }

    #[also(hipCtxGetFlags)]
    fn hipGetDeviceFlags(call: Call, flags: Out<u32>) -> Result<()> {
        flags.set(call.context()?.preferences.lock().flags)
    }

    /// HIP 6's header gives this name to `hipGetDevicePropertiesR0600`, and its library keeps the old layout for it.
    #[also(hipGetDevicePropertiesR0000)]
    fn hipGetDeviceProperties(call: Call, out: Out<u8>, device: u32) -> Result<()> {
        out.set_all(of_version_5(&*call.primary(device)?))
    }

    fn hipGetDevicePropertiesR0600(call: Call, out: Out<u8>, device: u32) -> Result<()> {
        out.set_all(of_version_6(&*call.primary(device)?))
    }

    fn hipDeviceGetAttribute(call: Call, value: Out<c_int>, attribute: u32, device: u32) -> Result<()> {
        let context = call.primary(device)?;
        match Attribute::numbered(attribute) {
            Some(attribute) => value.set(attribute.on(&context)),
            None if FLUSH_REGISTERS.contains(&attribute) => value.cast::<Address>().set(0),
            None => Err(Error::InvalidValue),
        }
    }

    fn hipDeviceGetUuid(call: Call, out: Out<[u8; 16]>, device: u32) -> Result<()> {
        out.set(uuid(&*call.primary(device)?))
    }

    /// HIP counts them from 0, and CUDA from 1.
    fn hipDeviceGetP2PAttribute(call: Call, value: Out<c_int>, attribute: u32, from: u32, to: u32) -> Result<()> {
        ensure(attribute <= LAST_PEER_ATTRIBUTE)?;
        device_get_p2p_attribute(call, value, attribute + 1, from, to)
    }

    fn hipDeviceReset(call: Call) -> Result<()> {
        call.platform.destroy_context(call.platform.primary_binding(call.ordinal())?)?;
        if call.ordinal() == 0 { renew_variables(&call) } else { Ok(()) }
    }
);

/// 5.2 and 6.3, whose libraries these follow.
fn release(version: Version) -> c_int {
    match version {
        Version::Five => 50_221_153,
        Version::Six => 60_342_134,
    }
}

/// AMD's library keeps only the scheduling flags. HIP 5 has `hipDeviceLmemResizeToMax` as 0x16, which holds two of
/// them.
pub fn set_flags(call: Call, flags: u32, version: Version) -> Result<()> {
    ensure(flags & !ALL_FLAGS == 0 && (version == Version::Five || (flags & SCHEDULE_MASK).count_ones() <= 1))?;
    call.context()?.preferences.lock().flags = flags & SCHEDULE_MASK;
    Ok(())
}

/// HIP names CUDA's first three. But its `printf` has no buffer to size, and its heap grows as far as memory allows.
fn known(limit: u32, version: Version) -> Result<Limit> {
    ensure(limit <= MALLOC_HEAP_SIZE || version == Version::Five)?;
    match limit {
        STACK_SIZE => Ok(Limit::Stack),
        MALLOC_HEAP_SIZE => Ok(Limit::Heap),
        _ => Err(Error::UnsupportedLimit),
    }
}
