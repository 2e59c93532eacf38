//! What a pointer points to.

use std::ffi::c_int;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::memory::Pointee;
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure, unsupported};

use crate::version::{Version, export_by_version};

const NO_DEVICE: c_int = -2;

const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const MAPPED: u32 = 13;
const ACCESS_FLAGS: u32 = 16;
const LAST_ATTRIBUTE: u32 = 17;

/// A `hipMemoryType`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryType {
    Host,
    Device,
    Array,
    Unified,
    Managed,
}

impl MemoryType {
    pub fn numbered(number: u32, version: Version) -> Option<Self> {
        let all = [Self::Host, Self::Device, Self::Array, Self::Unified, Self::Managed];
        all.into_iter().find(|kind| kind.number(version) == number)
    }

    fn number(self, version: Version) -> u32 {
        match version {
            Version::Five => self as u32,
            Version::Six => [1, 2, 10, 11, 3][self as usize],
        }
    }
}

/// A `hipPointerAttribute_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    kind: u32,
    device: i32,
    on_device: Address,
    on_host: Address,
    is_managed: c_int,
    flags: u32,
}

export_by_version! {
    fn hipPointerGetAttributes | hipPointerGetAttributes_in5(out: Out<Attributes>, address: Address) -> Result<()> =
        |call, version| describe(call, out, address, version);
    fn hipPointerGetAttribute | hipPointerGetAttribute_in5(out: Out<u8>, what: u32, address: Address) -> Result<()> =
        |call, version| answer(call, out, what, address, version);
    fn hipMemGetAddressRange | hipMemGetAddressRange_in5(
        base: Out<Address>, bytes: Out<u64>, address: Address
    ) -> Result<()> = |call, version| {
        let unknown = if version == Version::Five { Error::InvalidDevicePointer } else { Error::NotFound };
        let mapping = call.context()?.pointee(address).ok_or(unknown)?.mapping;
        base.set_if_wanted(mapping.start);
        bytes.set_if_wanted(mapping.end - mapping.start);
        Ok(())
    };
    fn hipDrvPointerGetAttributes | hipDrvPointerGetAttributes_in5(
        count: u32, kinds: In<u32>, outs: In<Out<u8>>, address: Address
    ) -> Result<()> = |call, version| {
        ensure(count != 0)?;
        (0..count as usize).try_for_each(|index| answer(call, outs.at(index)?, kinds.at(index)?, address, version))
    };
}

export!(
    fn hipMemPtrGetInfo(call: Call, address: Address, bytes: Out<u64>) -> Result<()> {
        bytes.set(call.context()?.allocation_at(address)?.bytes)
    }
);

/// Memory that the device does not know is an error in HIP 5, and of a kind of its own in HIP 6.
fn describe(call: Call, out: Out<Attributes>, address: Address, version: Version) -> Result<()> {
    match call.context()?.pointee(address) {
        Some(pointee) => out.set(attributes(call, &pointee, address, version)),
        None if version == Version::Six && address != 0 => {
            out.set(Attributes { device: NO_DEVICE, ..Default::default() })
        }
        None => Err(Error::InvalidValue),
    }
}

fn attributes(call: Call, pointee: &Pointee, address: Address, version: Version) -> Attributes {
    let (is_managed, is_on_host) = (pointee.kind.is_managed(), pointee.is_host_visible());
    let kind = match (is_on_host, is_managed, version) {
        (_, true, Version::Six) => MemoryType::Managed,
        (true, ..) => MemoryType::Host,
        (false, ..) => MemoryType::Device,
    };
    Attributes {
        kind: kind.number(version),
        device: pointee.device as c_int,
        on_device: address,
        on_host: if is_on_host { address } else { 0 },
        is_managed: is_managed.into(),
        flags: call.platform.allocations.host_flags.lock().get(&pointee.range.start).copied().unwrap_or(0),
    }
}

unsafe fn answer(call: Call, out: Out<u8>, what: u32, address: Address, version: Version) -> Result<()> {
    let context = call.context()?;
    if what == MEMORY_TYPE && call.platform.arrays.get(Handle(address as usize)).is_ok() {
        return out.cast().set(MemoryType::Array.number(version));
    }
    let pointee = context.pointee(address).ok_or(Error::InvalidValue)?;
    let all = attributes(call, &pointee, address, version);
    match what {
        CONTEXT => out.cast().set(call.platform.primary_binding(pointee.device)?.handle),
        MEMORY_TYPE => out.cast().set(all.kind),
        DEVICE_POINTER => out.cast().set(all.on_device),
        HOST_POINTER => out.cast().set(all.on_host).and(ensure(all.on_host != 0)),
        // HIP gives these in 32 bits.
        BUFFER_ID => out.cast().set(pointee.buffer_id as u32),
        RANGE_SIZE => out.cast().set((pointee.range.end - pointee.range.start).min(u32::MAX.into()) as u32),
        IS_MANAGED => out.cast().set(all.is_managed != 0),
        DEVICE_ORDINAL => out.cast().set(all.device),
        RANGE_START => out.cast().set(pointee.range.start),
        MAPPED => out.cast().set(true),
        ACCESS_FLAGS => out.cast().set(all.flags),
        _ if (CONTEXT..=LAST_ATTRIBUTE).contains(&what) => {
            Err(unsupported(format_args!("attribute {what} of hipPointerGetAttribute")))
        }
        _ => Err(Error::InvalidValue),
    }
}
