//! Pinned and registered host memory. All of it is mapped, at the same address on both sides.

use softwarp_runtime::device::{Allocation, MemoryKind};
use softwarp_runtime::platform::memory::FreeWaits;
use softwarp_runtime::platform::{Address, Error, Result, ensure, unsupported};

use super::allocate;
use crate::Call;
use crate::abi::Out;
use crate::export::share;

const PORTABLE: u32 = 0x01;
pub const MAPPED: u32 = 0x02;
const WRITE_COMBINED: u32 = 0x04;
const IO_MEMORY: u32 = 0x04;
const READ_ONLY: u32 = 0x08;

share!(
    fn malloc_host(call: Call, pointer: Out<Address>, bytes: u64) -> Result<()> {
        host_alloc(call, pointer, bytes, 0)
    }

    fn host_alloc(call: Call, pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        allocate_pinned(call, pointer, bytes, flags, 0)
    }

    fn host_register(call: Call, address: Address, bytes: usize, flags: u32) -> Result<()> {
        let context = call.active()?;
        ensure(address != 0 && bytes != 0 && flags & !(PORTABLE | MAPPED | IO_MEMORY | READ_ONLY) == 0)?;
        if flags & IO_MEMORY != 0 {
            return Err(unsupported(format_args!("{}HostRegisterIoMemory", call.api.prefix)));
        }
        context.register_host(address, bytes, flags & READ_ONLY != 0)?;
        call.platform.allocations.host_flags.lock().insert(address, flags & (PORTABLE | MAPPED));
        Ok(())
    }

    fn host_unregister(call: Call, address: Address) -> Result<()> {
        ensure(address != 0)?;
        match call.active()?.device.allocation_at(address) {
            Some(allocation) if allocation.kind == MemoryKind::Registered => {
                call.free(address, &[allocation.kind], FreeWaits::Always)
            }
            _ => Err(Error::NotRegistered),
        }
    }

    fn host_get_device_pointer(call: Call, pointer: Out<Address>, address: Address, flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        pinned(call, address)?;
        pointer.set(address)
    }
);

/// `hints` are further flags to allow and remember.
pub fn allocate_pinned(call: Call, pointer: Out<Address>, bytes: u64, flags: u32, hints: u32) -> Result<()> {
    ensure(flags & !(PORTABLE | MAPPED | WRITE_COMBINED | hints) == 0)?;
    let address = allocate(call, pointer, bytes, MemoryKind::Pinned)?;
    call.platform.allocations.host_flags.lock().insert(address, flags);
    Ok(())
}

pub fn pinned(call: Call, address: Address) -> Result<Allocation> {
    let allocation = call.active()?.allocation_at(address)?;
    ensure(allocation.kind.is_pinned())?;
    Ok(allocation)
}
