//! Virtual memory management.

use std::ffi::c_int;
use std::os::fd::IntoRawFd;
use std::sync::Arc;

use softwarp_runtime::platform::memory::{GRANULE, MappedPart, PhysicalMemory};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use crate::Call;
use crate::abi::{AccessDesc, AllocationProps, DESCRIPTOR, In, MemLocation, Out, duplicate_descriptor};
use crate::export::share;

const HOST_PAGE: u64 = 4096;
const RECOMMENDED_GRANULARITY: u32 = 1;

share!(
    fn mem_get_allocation_granularity(
        call: Call,
        out: Out<u64>,
        properties: In<AllocationProps>,
        option: u32,
    ) -> Result<()> {
        initialised(call)?;
        ensure(option <= RECOMMENDED_GRANULARITY)?;
        properties.get()?.read(call)?;
        out.set(GRANULE)
    }

    /// The address that is asked for is only a hint.
    fn mem_address_reserve(
        call: Call,
        out: Out<Address>,
        bytes: u64,
        alignment: u64,
        hint: Address,
        flags: u64,
    ) -> Result<()> {
        initialised(call)?;
        ensure(!out.is_null() && bytes != 0 && (bytes | hint).is_multiple_of(HOST_PAGE) && flags == 0)?;
        ensure(alignment == 0 || alignment.is_power_of_two())?;
        out.set(call.platform.virtual_memory.reserve(bytes, alignment)?)
    }

    fn mem_address_free(call: Call, address: Address, bytes: u64) -> Result<()> {
        initialised(call)?;
        call.platform.virtual_memory.free(address, bytes)
    }

    fn mem_create(call: Call, out: Out<Handle>, bytes: u64, properties: In<AllocationProps>, flags: u64) -> Result<()> {
        initialised(call)?;
        ensure(!out.is_null() && flags == 0)?;
        let memory = PhysicalMemory::create(&call, bytes, properties.get()?.read(call)?)?;
        out.set(call.platform.virtual_memory.retain(Arc::new(memory)))
    }

    fn mem_release(call: Call, memory: Handle) -> Result<()> {
        initialised(call)?;
        call.platform.virtual_memory.release(memory)
    }

    fn mem_get_allocation_properties_from_handle(call: Call, out: Out<AllocationProps>, memory: Handle) -> Result<()> {
        out.set(AllocationProps::of(&memory_of(call, memory)?.properties))
    }

    fn mem_retain_allocation_handle(call: Call, out: Out<Handle>, address: Address) -> Result<()> {
        out.require()?;
        out.set(call.platform.virtual_memory.retain(part_at(call, address)?.memory))
    }

    fn mem_export_to_shareable_handle(
        call: Call,
        out: Out<c_int>,
        memory: Handle,
        handle_type: u32,
        flags: u64,
    ) -> Result<()> {
        let memory = memory_of(call, memory)?;
        ensure(!out.is_null() && flags == 0 && handle_type == DESCRIPTOR)?;
        out.set(call.export_physical(&memory)?.into_raw_fd())
    }

    fn mem_import_from_shareable_handle(
        call: Call,
        out: Out<Handle>,
        descriptor: usize,
        handle_type: u32,
    ) -> Result<()> {
        initialised(call)?;
        out.require()?;
        let memory = PhysicalMemory::import(&call, duplicate_descriptor(descriptor, handle_type)?)?;
        out.set(call.platform.virtual_memory.retain(Arc::new(memory)))
    }

    fn mem_map(call: Call, address: Address, bytes: u64, offset: u64, memory: Handle, flags: u64) -> Result<()> {
        let memory = memory_of(call, memory)?;
        ensure(flags == 0 && offset.is_multiple_of(GRANULE) && offset.saturating_add(bytes) <= memory.bytes)?;
        // The reference says that the offset must be zero.
        if offset == 0 { call.map(address, bytes, memory) } else { Err(Error::NotSupported) }
    }

    fn mem_unmap(call: Call, address: Address, bytes: u64) -> Result<()> {
        initialised(call)?;
        call.unmap(address, bytes)
    }

    fn mem_set_access(call: Call, address: Address, bytes: u64, list: In<AccessDesc>, count: usize) -> Result<()> {
        initialised(call)?;
        ensure(count != 0)?;
        call.set_access(address, bytes, &AccessDesc::read_all(list, count)?)
    }

    fn mem_get_access(call: Call, flags: Out<u64>, location: In<MemLocation>, address: Address) -> Result<()> {
        let grants = part_at(call, address)?.grants;
        flags.set(AccessDesc::flags_of(grants.of(call.platform.device_at(location.get()?.read()?)?)).into())
    }
);

/// These calls need the platform to be initialised, but no current context.
fn initialised(call: Call) -> Result<()> {
    call.primary(call.ordinal()).map(drop)
}

fn memory_of(call: Call, handle: Handle) -> Result<Arc<PhysicalMemory>> {
    initialised(call)?;
    call.platform.virtual_memory.memory_of(handle)
}

fn part_at(call: Call, address: Address) -> Result<MappedPart> {
    initialised(call)?;
    call.platform.virtual_memory.look_up(address).and_then(|(_, part)| part).ok_or(Error::InvalidValue)
}
