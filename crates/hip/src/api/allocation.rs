//! The allocations whose flags or rules are HIP's own.

use softwarp_capi::abi::{In, MemLocation, Out, PINNED, PoolProps};
use softwarp_capi::calls::{allocate_pinned, host_register, malloc, mem_pool_create, pinned};
use softwarp_capi::{Call, export};
use softwarp_runtime::device::MemoryKind;
use softwarp_runtime::platform::memory::FreeWaits;
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

const NUMA_USER: u32 = 0x2000_0000;
const COHERENT: u32 = 0x4000_0000;
const NON_COHERENT: u32 = 0x8000_0000;

/// For `hipHostRegister`. HIP 6 also calls it `hipHostRegisterReadOnly`, which AMD's devices ignore.
const COARSE_GRAINED: u32 = 0x8;

/// One word that streams wait for, which the host can access too.
const SIGNAL_MEMORY: u32 = 2;
const SIGNAL_BYTES: u64 = 8;
const LAST_DEVICE_FLAG: u32 = 4;

export!(
    /// HIP has pools only of a device's memory.
    fn hipMemPoolCreate(call: Call, pool: Out<Handle>, properties: In<PoolProps>) -> Result<()> {
        let PoolProps { kind, location, .. } = properties.get()?;
        ensure(kind == PINNED && location.kind == MemLocation::DEVICE)?;
        mem_pool_create(call, pool, properties)
    }

    /// All memory is coherent here, however fine-grained or uncached it was asked to be.
    fn hipExtMallocWithFlags(call: Call, pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        ensure(flags <= LAST_DEVICE_FLAG && (flags != SIGNAL_MEMORY || bytes == SIGNAL_BYTES))?;
        if flags == SIGNAL_MEMORY { hipHostMalloc(call, pointer, bytes, 0) } else { malloc(call, pointer, bytes) }
    }

    #[also(hipHostAlloc)]
    fn hipHostMalloc(call: Call, pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        ensure(flags & COHERENT == 0 || flags & NON_COHERENT == 0)?;
        allocate_pinned(call, pointer, bytes, flags, NUMA_USER | COHERENT | NON_COHERENT)
    }

    fn hipHostRegister(call: Call, address: Address, bytes: usize, flags: u32) -> Result<()> {
        host_register(call, address, bytes, flags & !COARSE_GRAINED)?;
        call.platform.allocations.host_flags.lock().insert(address, flags);
        Ok(())
    }

    fn hipHostGetFlags(call: Call, flags: Out<u32>, address: Address) -> Result<()> {
        let allocation = pinned(call, address)?;
        flags.set(call.platform.allocations.host_flags.lock().get(&allocation.address).copied().unwrap_or(0))
    }

    /// Unlike CUDA's, it takes pinned memory too.
    fn hipFree(call: Call, address: Address) -> Result<()> {
        call.free(address, &[MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned], FreeWaits::Always)
    }

    #[also(hipFreeHost)]
    fn hipHostFree(call: Call, address: Address) -> Result<()> {
        call.free(address, &[MemoryKind::Pinned, MemoryKind::Managed], FreeWaits::Always)
    }
);
