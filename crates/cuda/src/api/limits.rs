//! The device's limits and cache preferences.

use softwarp_arch::Gpu;
use softwarp_runtime::device::Limit;
use softwarp_runtime::process::lock;

use crate::abi::Out;
use crate::attributes::{Attribute, since};
use crate::carveout::CacheConfig;
use crate::context::Context;
use crate::export::export;
use crate::status::{Result, Status, ensure};

const STACK_SIZE: u32 = 0;
const PRINTF_FIFO_SIZE: u32 = 1;
pub const MALLOC_HEAP_SIZE: u32 = 2;
const SYNC_DEPTH: u32 = 3;
const PENDING_LAUNCH_COUNT: u32 = 4;
const L2_FETCH_GRANULARITY: u32 = 5;
const PERSISTING_L2_SIZE: u32 = 6;

pub const LAST_BANK_SIZE: u32 = 2;
const FOUR_BYTE_BANKS: u32 = 1;

export!(
    #[driver(cuCtxGetLimit)]
    fn cudaDeviceGetLimit(value: Out<u64>, limit: u32) -> Result<()> {
        let context = Context::active()?;
        if let Some(limit) = enforced(limit) {
            return value.set(context.device.limit(limit));
        }
        let (default, _) = default_and_most(limit, context.gpu())?;
        value.set(lock(&context.preferences).limits.get(&limit).copied().unwrap_or(default))
    }

    #[driver(cuCtxSetLimit)]
    fn cudaDeviceSetLimit(limit: u32, value: u64) -> Result<()> {
        let context = Context::active()?;
        if let Some(limit) = enforced(limit) {
            context.synchronize()?;
            return Ok(context.device.set_limit(limit, value)?);
        }
        let (_, most) = default_and_most(limit, context.gpu())?;
        // HIP's `printf` goes straight to the host, through no buffer of this size.
        if limit == PRINTF_FIFO_SIZE && context.gpu().design().amd_target.is_none() {
            context.synchronize()?;
            context.device.set_printf_limit(value)?;
        }
        lock(&context.preferences).limits.insert(limit, value.min(most));
        Ok(())
    }

    #[driver(cuCtxGetCacheConfig)]
    fn cudaDeviceGetCacheConfig(config: Out<u32>) -> Result<()> {
        config.set(lock(&Context::active()?.preferences).cache.number())
    }

    #[driver(cuCtxSetCacheConfig)]
    fn cudaDeviceSetCacheConfig(config: u32) -> Result<()> {
        let config = CacheConfig::checked(config)?;
        lock(&Context::active()?.preferences).cache = config;
        Ok(())
    }

    #[driver(cuCtxGetSharedMemConfig)]
    fn cudaDeviceGetSharedMemConfig(config: Out<u32>) -> Result<()> {
        Context::active()?;
        config.set(FOUR_BYTE_BANKS)
    }

    /// The size of a bank is fixed, and CUDA then ignores the request.
    #[driver(cuCtxSetSharedMemConfig)]
    fn cudaDeviceSetSharedMemConfig(config: u32) -> Result<()> {
        Context::active()?;
        ensure(config <= LAST_BANK_SIZE)
    }

    /// No line ever persists, so all are normal already.
    #[driver(cuCtxResetPersistingL2Cache)]
    fn cudaCtxResetPersistingL2Cache() -> Result<()> {
        Context::active().map(drop)
    }

    fn cudaThreadGetLimit(value: Out<u64>, limit: u32) -> Result<()> {
        cudaDeviceGetLimit(value, limit)
    }

    fn cudaThreadSetLimit(limit: u32, value: u64) -> Result<()> {
        cudaDeviceSetLimit(limit, value)
    }

    fn cudaThreadGetCacheConfig(config: Out<u32>) -> Result<()> {
        cudaDeviceGetCacheConfig(config)
    }

    fn cudaThreadSetCacheConfig(config: u32) -> Result<()> {
        cudaDeviceSetCacheConfig(config)
    }
);

fn enforced(limit: u32) -> Option<Limit> {
    match limit {
        STACK_SIZE => Some(Limit::Stack),
        MALLOC_HEAP_SIZE => Some(Limit::Heap),
        _ => None,
    }
}

/// For the limits whose values the context keeps.
fn default_and_most(limit: u32, gpu: &Gpu) -> Result<(u64, u64)> {
    match limit {
        PRINTF_FIFO_SIZE => Ok((1 << 20, gpu.memory.bytes)),
        SYNC_DEPTH if !since(gpu, 9) => Ok((2, 24)),
        PENDING_LAUNCH_COUNT => Ok((2048, u32::MAX.into())),
        L2_FETCH_GRANULARITY => Ok((64, 128)),
        PERSISTING_L2_SIZE if since(gpu, 8) => Ok((0, Attribute::MaxPersistingL2CacheSize.of(gpu) as u64)),
        _ => Err(Status::UnsupportedLimit),
    }
}
