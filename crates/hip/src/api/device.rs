//! Describing and resetting the device, and its limits.

use std::ffi::c_int;

use softwarp_cuda::abi::{Address, Out};
use softwarp_cuda::api::limits::{MALLOC_HEAP_SIZE, cudaDeviceGetLimit, cudaDeviceSetLimit};
use softwarp_cuda::api::peer::cudaDeviceGetP2PAttribute;
use softwarp_cuda::context::Context;
use softwarp_cuda::current;
use softwarp_cuda::export::export;
use softwarp_cuda::status::{Result, Status, ensure};
use softwarp_cuda::visible::uuid;
use softwarp_runtime::process::lock;

use crate::attributes::{Attribute, FLUSH_REGISTERS};
use crate::version::{Version, export_by_version};
use crate::{managed, properties};

const SCHEDULE_MASK: u32 = 0x07;
/// With `hipDeviceMapHost` and `hipDeviceLmemResizeToMax`.
const ALL_FLAGS: u32 = 0x1f;
const STACK_SIZE: u32 = 0;
const LAST_PEER_ATTRIBUTE: u32 = 3;

export_by_version! {
    fn hipSetDeviceFlags | hipSetDeviceFlags_in5(flags: u32) -> Result<()> = |version| set_flags(flags, version);
    fn hipDeviceGetLimit | hipDeviceGetLimit_in5(value: Out<u64>, limit: u32) -> Result<()> =
        |version| match known(limit, version)? {
            MALLOC_HEAP_SIZE => value.set(Context::get()?.device.total_memory()),
            limit => cudaDeviceGetLimit(value, limit),
        };
    fn hipDeviceSetLimit | hipDeviceSetLimit_in5(limit: u32, value: u64) -> Result<()> =
        |version| cudaDeviceSetLimit(known(limit, version)?, value);
    fn hipRuntimeGetVersion | hipRuntimeGetVersion_in5(out: Out<c_int>) -> Result<()> =
        |version| out.set(release(version));
    fn hipDriverGetVersion | hipDriverGetVersion_in5(out: Out<c_int>) -> Result<()> =
        |version| out.set(release(version));
}

export!(
    fn hipInit(flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        Context::get().map(drop)
    }

    fn hipDeviceGet(device: Out<c_int>, ordinal: c_int) -> Result<()> {
        device.set(Context::of(ordinal)?.ordinal())
    }

    fn hipGetDeviceFlags(flags: Out<u32>) -> Result<()> {
        flags.set(lock(&Context::get()?.preferences).flags)
    }

    /// HIP 6's header gives this name to `hipGetDevicePropertiesR0600`, and its library keeps the old layout for it.
    fn hipGetDeviceProperties(out: Out<u8>, device: c_int) -> Result<()> {
        out.set_all(properties::of_version_5(&Context::of(device)?.device))
    }

    fn hipGetDevicePropertiesR0000(out: Out<u8>, device: c_int) -> Result<()> {
        hipGetDeviceProperties(out, device)
    }

    fn hipGetDevicePropertiesR0600(out: Out<u8>, device: c_int) -> Result<()> {
        out.set_all(properties::of_version_6(&Context::of(device)?.device))
    }

    fn hipDeviceGetAttribute(value: Out<c_int>, attribute: u32, device: c_int) -> Result<()> {
        let context = Context::of(device)?;
        match Attribute::numbered(attribute) {
            Some(attribute) => value.set(attribute.on(&context.device)),
            None if FLUSH_REGISTERS.contains(&attribute) => value.cast::<Address>().set(0),
            None => Err(Status::InvalidValue),
        }
    }

    fn hipDeviceGetName(name: Out<u8>, capacity: c_int, device: c_int) -> Result<()> {
        ensure(capacity > 0)?;
        name.set_all(Context::of(device)?.gpu().product.bytes().take(capacity as usize - 1).chain([0]))
    }

    fn hipDeviceGetUuid(out: Out<u8>, device: c_int) -> Result<()> {
        out.set_all(uuid(&Context::of(device)?.device))
    }

    fn hipDeviceComputeCapability(major: Out<u32>, minor: Out<u32>, device: c_int) -> Result<()> {
        let capability = Context::of(device)?.gpu().compute_capability;
        major.set(capability.0)?;
        minor.set(capability.1)
    }

    fn hipDeviceTotalMem(bytes: Out<u64>, device: c_int) -> Result<()> {
        bytes.set(Context::of(device)?.device.total_memory())
    }

    /// HIP counts them from 0, and CUDA from 1.
    fn hipDeviceGetP2PAttribute(value: Out<c_int>, attribute: u32, from: c_int, to: c_int) -> Result<()> {
        ensure(attribute <= LAST_PEER_ATTRIBUTE)?;
        cudaDeviceGetP2PAttribute(value, attribute + 1, from, to)
    }

    fn hipDeviceReset() -> Result<()> {
        Context::reset(current::ordinal())?;
        if current::ordinal() == 0 { managed::renew_all() } else { Ok(()) }
    }
);

/// 5.2 and 6.3, whose libraries these follow.
fn release(version: Version) -> c_int {
    match version {
        Version::Five => 50_221_153,
        Version::Six => 60_342_134,
    }
}

/// AMD's library keeps only the scheduling flags. HIP 5 has `hipDeviceLmemResizeToMax` as 0x16, which holds two of them.
fn set_flags(flags: u32, version: Version) -> Result<()> {
    ensure(flags & !ALL_FLAGS == 0 && (version == Version::Five || (flags & SCHEDULE_MASK).count_ones() <= 1))?;
    lock(&Context::get()?.preferences).flags = flags & SCHEDULE_MASK;
    Ok(())
}

/// HIP names CUDA's first three. But its `printf` has no buffer to size, and its heap grows as far as memory allows.
fn known(limit: u32, version: Version) -> Result<u32> {
    ensure(limit <= MALLOC_HEAP_SIZE || version == Version::Five)?;
    if matches!(limit, STACK_SIZE | MALLOC_HEAP_SIZE) { Ok(limit) } else { Err(Status::UnsupportedLimit) }
}
