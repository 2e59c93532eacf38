//! Multicast objects, whose addresses `multimem` instructions use.

use std::sync::Arc;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::memory::{GRANULE, PhysicalMemory};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure, unsupported};

use crate::attributes::Attribute;

const RECOMMENDED_GRANULARITY: u32 = 1;

/// A `CUmulticastObjectProp`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Properties {
    devices: u32,
    bytes: u64,
    handle_types: u64,
    flags: u64,
}

export!(
    fn cuMulticastGetGranularity(call: Call, out: Out<u64>, properties: In<Properties>, option: u32) -> Result<()> {
        require_support(call)?;
        ensure(properties.get()?.flags == 0 && option <= RECOMMENDED_GRANULARITY)?;
        out.set(GRANULE)
    }

    fn cuMulticastCreate(call: Call, out: Out<Handle>, properties: In<Properties>) -> Result<()> {
        require_support(call)?;
        let Properties { devices, bytes, flags, .. } = properties.get()?;
        ensure(!out.is_null() && flags == 0)?;
        out.set(call.platform.virtual_memory.retain(Arc::new(PhysicalMemory::multicast(bytes, devices)?)))
    }

    fn cuMulticastAddDevice(call: Call, object: Handle, device: u32) -> Result<()> {
        call.platform.check_device(device)?;
        call.platform.virtual_memory.memory_of(object)?.add_device(device)
    }

    fn cuMulticastBindMem(
        call: Call,
        object: Handle,
        offset: u64,
        memory: Handle,
        start: u64,
        bytes: u64,
        flags: u64,
    ) -> Result<()> {
        let table = &call.platform.virtual_memory;
        ensure(flags == 0)?;
        table.memory_of(object)?.bind(*call, offset, table.memory_of(memory)?, start, bytes)
    }

    fn cuMulticastBindMem_v2(
        call: Call,
        object: Handle,
        device: u32,
        offset: u64,
        memory: Handle,
        start: u64,
        bytes: u64,
        flags: u64,
    ) -> Result<()> {
        ensure(call.platform.virtual_memory.memory_of(memory)?.properties.device == device)?;
        cuMulticastBindMem(call, object, offset, memory, start, bytes, flags)
    }

    fn cuMulticastBindAddr(
        call: Call,
        object: Handle,
        offset: u64,
        address: Address,
        bytes: u64,
        flags: u64,
    ) -> Result<()> {
        let (memory, start) = mapped_at(call, address)?;
        ensure(flags == 0)?;
        call.platform.virtual_memory.memory_of(object)?.bind(*call, offset, memory, start, bytes)
    }

    fn cuMulticastBindAddr_v2(
        call: Call,
        object: Handle,
        device: u32,
        offset: u64,
        address: Address,
        bytes: u64,
        flags: u64,
    ) -> Result<()> {
        ensure(mapped_at(call, address)?.0.properties.device == device)?;
        cuMulticastBindAddr(call, object, offset, address, bytes, flags)
    }

    fn cuMulticastUnbind(call: Call, object: Handle, device: u32, offset: u64, bytes: u64) -> Result<()> {
        call.platform.virtual_memory.memory_of(object)?.unbind(*call, device, offset, bytes)
    }
);

fn require_support(call: Call) -> Result<()> {
    let is_supported = Attribute::MulticastSupported.of(call.primary(call.ordinal())?.gpu()) != 0;
    if is_supported { Ok(()) } else { Err(Error::NotSupported) }
}

/// The memory, and the offset in it.
fn mapped_at(call: Call, address: Address) -> Result<(Arc<PhysicalMemory>, u64)> {
    let part = call.platform.virtual_memory.look_up(address).and_then(|(_, part)| part);
    let part =
        part.ok_or_else(|| unsupported("binding memory that `cuMemMap` has not mapped to a multicast object"))?;
    Ok((part.memory, address - part.range.start))
}
