//! The allocations whose flags or rules are HIP's own.

use softwarp_cuda::abi::{Address, Out};
use softwarp_cuda::api::allocation::{cudaMalloc, cudaMallocPitch, free};
use softwarp_cuda::api::host_memory::{allocate_pinned, cudaHostRegister};
use softwarp_cuda::context::{Context, HOST_FLAGS};
use softwarp_cuda::export::export;
use softwarp_cuda::status::{Result, ensure, unsupported};
use softwarp_runtime::device::MemoryKind::{Device, Managed, Pinned, Registered};
use softwarp_runtime::process::lock;

const NUMA_USER: u32 = 0x2000_0000;
const COHERENT: u32 = 0x4000_0000;
const NON_COHERENT: u32 = 0x8000_0000;

/// For `hipHostRegister`. HIP 6 also calls it `hipHostRegisterReadOnly`, which AMD's devices ignore.
const COARSE_GRAINED: u32 = 0x8;

const SIGNAL_MEMORY: u32 = 2;
const LAST_DEVICE_FLAG: u32 = 4;

export!(
    /// All memory is coherent here, however fine-grained or uncached it was asked to be.
    fn hipExtMallocWithFlags(pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        ensure(flags <= LAST_DEVICE_FLAG)?;
        if flags == SIGNAL_MEMORY { Err(unsupported("hipMallocSignalMemory")) } else { cudaMalloc(pointer, bytes) }
    }

    fn hipMemAllocPitch(pointer: Out<Address>, pitch: Out<u64>, width: u64, height: u64, element: u32) -> Result<()> {
        ensure(width != 0 && height != 0 && matches!(element, 4 | 8 | 16))?;
        cudaMallocPitch(pointer, pitch, width, height)
    }

    fn hipHostMalloc(pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        ensure(flags & COHERENT == 0 || flags & NON_COHERENT == 0)?;
        allocate_pinned(pointer, bytes, flags, NUMA_USER | COHERENT | NON_COHERENT)
    }

    fn hipHostAlloc(pointer: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
        hipHostMalloc(pointer, bytes, flags)
    }

    fn hipHostRegister(address: Address, bytes: usize, flags: u32) -> Result<()> {
        cudaHostRegister(address, bytes, flags & !COARSE_GRAINED)?;
        lock(&HOST_FLAGS).insert(address, flags);
        Ok(())
    }

    fn hipHostGetFlags(flags: Out<u32>, address: Address) -> Result<()> {
        let context = Context::active()?;
        let allocation = context.allocation_at(address)?;
        ensure(matches!(allocation.kind, Pinned | Registered))?;
        flags.set(lock(&HOST_FLAGS).get(&allocation.address).copied().unwrap_or(0))
    }

    /// Unlike CUDA's, it takes pinned memory too.
    fn hipFree(address: Address) -> Result<()> {
        free(address, &[Device, Managed, Pinned])
    }

    fn hipHostFree(address: Address) -> Result<()> {
        free(address, &[Pinned, Managed])
    }

    fn hipFreeHost(address: Address) -> Result<()> {
        hipHostFree(address)
    }
);
