//! The device's limits.

use softwarp_arch::Gpu;
use softwarp_capi::abi::Out;
use softwarp_capi::{Call, export};
use softwarp_runtime::device::Limit;
use softwarp_runtime::platform::{Error, Result};

use crate::attributes::{Attribute, since};

const STACK_SIZE: u32 = 0;
const PRINTF_FIFO_SIZE: u32 = 1;
const MALLOC_HEAP_SIZE: u32 = 2;
const SYNC_DEPTH: u32 = 3;
const PENDING_LAUNCH_COUNT: u32 = 4;
const L2_FETCH_GRANULARITY: u32 = 5;
const PERSISTING_L2_SIZE: u32 = 6;

export!(
    #[also(driver::cuCtxGetLimit, cudaThreadGetLimit)]
    fn cudaDeviceGetLimit(call: Call, value: Out<u64>, limit: u32) -> Result<()> {
        let context = call.active()?;
        if let Some(limit) = enforced(limit) {
            return value.set(context.device.limit(limit));
        }
        let (default, _) = default_and_most(limit, context.gpu())?;
        value.set(context.preferences.lock().limits.get(&limit).copied().unwrap_or(default))
    }

    #[also(driver::cuCtxSetLimit, cudaThreadSetLimit)]
    fn cudaDeviceSetLimit(call: Call, limit: u32, value: u64) -> Result<()> {
        let (context, value) = (call.active()?, value.max(least(limit)));
        if let Some(limit) = enforced(limit) {
            return context.set_limit(limit, value);
        }
        let (_, most) = default_and_most(limit, context.gpu())?;
        if limit == PRINTF_FIFO_SIZE {
            context.synchronize()?;
            context.device.set_printf_limit(value)?;
        }
        context.preferences.lock().limits.insert(limit, value.min(most));
        Ok(())
    }

    /// No line ever persists, so all are normal already.
    #[also(driver::cuCtxResetPersistingL2Cache)]
    fn cudaCtxResetPersistingL2Cache(call: Call) -> Result<()> {
        call.active().map(drop)
    }
);

fn enforced(limit: u32) -> Option<Limit> {
    match limit {
        STACK_SIZE => Some(Limit::Stack),
        MALLOC_HEAP_SIZE => Some(Limit::Heap),
        _ => None,
    }
}

/// What an H200 raises a smaller value to.
fn least(limit: u32) -> u64 {
    match limit {
        PRINTF_FIFO_SIZE => 512 << 10,
        MALLOC_HEAP_SIZE => 4 << 20,
        _ => 0,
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
        _ => Err(Error::UnsupportedLimit),
    }
}
