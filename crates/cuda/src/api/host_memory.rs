//! Pinned and registered host memory. All of it is mapped, at the same address on both sides.

use softwarp_runtime::device::{Allocation, MemoryKind};
use softwarp_runtime::process::lock;

use super::allocation::{allocate, free};
use crate::abi::{Address, Out};
use crate::context::{Context, HOST_FLAGS};
use crate::dialect::Dialect;
use crate::export::export;
use crate::mappings::bytes_mapped_from;
use crate::status::{Result, Status, ensure, unsupported};

const PORTABLE: u32 = 0x01;
const MAPPED: u32 = 0x02;
const WRITE_COMBINED: u32 = 0x04;
const IO_MEMORY: u32 = 0x04;
const READ_ONLY: u32 = 0x08;

export!(
    #[driver(cuMemAllocHost_v2)]
    fn cudaMallocHost(pointer: Out<Address>, bytes: u64) -> Result<()> {
        cudaHostAlloc(pointer, bytes, 0)
    }

    #[driver(cuMemHostAlloc)]
    fn cudaHostAlloc(pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        allocate_pinned(pointer, bytes, flags, 0)
    }

    #[driver(cuMemFreeHost)]
    fn cudaFreeHost(address: Address) -> Result<()> {
        free(address, &[MemoryKind::Pinned])
    }

    #[driver(cuMemHostRegister, cuMemHostRegister_v2)]
    fn cudaHostRegister(address: Address, bytes: usize, flags: u32) -> Result<()> {
        let context = Context::active()?;
        ensure(address != 0 && bytes != 0 && flags & !(PORTABLE | MAPPED | IO_MEMORY | READ_ONLY) == 0)?;
        let api = Dialect::current().prefix;
        if flags & IO_MEMORY != 0 {
            return Err(unsupported(format_args!("{api}HostRegisterIoMemory")));
        }
        let is_read_only = flags & READ_ONLY != 0;
        ensure(bytes_mapped_from(address, if is_read_only { "r" } else { "rw" })? >= bytes as u64)?;
        // SAFETY: the memory has those permissions, and the program must keep it so until it unregisters it.
        unsafe { context.device.register_host(address as *mut u8, bytes, is_read_only) }?;
        lock(&HOST_FLAGS).insert(address, flags & (PORTABLE | MAPPED));
        Ok(())
    }

    #[driver(cuMemHostUnregister)]
    fn cudaHostUnregister(address: Address) -> Result<()> {
        ensure(address != 0)?;
        match Context::active()?.device.allocation_at(address) {
            Some(allocation) if allocation.kind == MemoryKind::Registered => free(address, &[allocation.kind]),
            _ => Err(Status::HostMemoryNotRegistered),
        }
    }

    #[driver(cuMemHostGetDevicePointer_v2)]
    fn cudaHostGetDevicePointer(pointer: Out<Address>, address: Address, flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        pinned(&*Context::active()?, address)?;
        pointer.set(address)
    }

    #[driver(cuMemHostGetFlags)]
    fn cudaHostGetFlags(flags: Out<u32>, address: Address) -> Result<()> {
        let context = Context::active()?;
        let allocation = pinned(&context, address)?;
        flags.set(lock(&HOST_FLAGS).get(&allocation.address).ok_or(Status::InvalidValue)? | MAPPED)
    }
);

/// `hints` are further flags to allow and remember.
pub fn allocate_pinned(pointer: Out<Address>, bytes: u64, flags: u32, hints: u32) -> Result<()> {
    ensure(flags & !(PORTABLE | MAPPED | WRITE_COMBINED | hints) == 0)?;
    let address = allocate(pointer, bytes, MemoryKind::Pinned)?;
    lock(&HOST_FLAGS).insert(address, flags);
    Ok(())
}

fn pinned(context: &Context, address: Address) -> Result<Allocation> {
    let allocation = context.allocation_at(address)?;
    ensure(matches!(allocation.kind, MemoryKind::Pinned | MemoryKind::Registered))?;
    Ok(allocation)
}
