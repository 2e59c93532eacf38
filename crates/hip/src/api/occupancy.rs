//! Occupancy as AMD's library counts it, which is not quite what the hardware holds: it allows a SIMD fewer waves, and
//! a work-group processor the LDS of one compute unit. Programs size their grids by these numbers.

use std::ffi::c_int;

use softwarp_capi::abi::Out;
use softwarp_capi::{Call, export, saturate};
use softwarp_runtime::device::Launch;
use softwarp_runtime::platform::{Address, Result, ensure};

use crate::attributes::Attribute::MaxSharedMemoryPerMultiprocessor;
use crate::gpus::target_of;

const DISABLE_CACHING_OVERRIDE: u32 = 1;
const GCN_WAVES_PER_SIMD: u32 = 8;
const RDNA_WAVES_PER_SIMD: u32 = 16;

export!(
    #[also(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)]
    fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
        call: Call,
        blocks: Out<c_int>,
        function: Address,
        threads: c_int,
        shared_bytes: u64,
    ) -> Result<()> {
        let capacity = Capacity::of(call, function, shared_bytes)?;
        ensure(threads > 0)?;
        blocks.set(saturate(capacity.blocks_of(threads as u32)))
    }

    #[also(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)]
    fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        call: Call,
        blocks: Out<c_int>,
        function: Address,
        threads: c_int,
        shared_bytes: u64,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !DISABLE_CACHING_OVERRIDE == 0)?;
        hipOccupancyMaxActiveBlocksPerMultiprocessor(call, blocks, function, threads, shared_bytes)
    }

    #[also(hipModuleOccupancyMaxPotentialBlockSize)]
    fn hipOccupancyMaxPotentialBlockSize(
        call: Call,
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Address,
        shared_bytes: u64,
        limit: c_int,
    ) -> Result<()> {
        let capacity = Capacity::of(call, function, shared_bytes)?;
        let threads = capacity.largest_block(u32::try_from(limit).ok().filter(|limit| *limit > 0));
        grid.set(saturate(capacity.blocks_in_device(threads)))?;
        block.set(saturate(threads))
    }

    fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
        call: Call,
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Address,
        shared_bytes: u64,
        limit: c_int,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !DISABLE_CACHING_OVERRIDE == 0)?;
        hipOccupancyMaxPotentialBlockSize(call, grid, block, function, shared_bytes, limit)
    }
);

/// What one multiprocessor has for a kernel. For code in compute unit mode, that is one compute unit.
pub struct Capacity {
    multiprocessors: u32,
    waves: u32,
    wave_size: u32,
    max_threads: u32,
    blocks_by_lds: u32,
}

impl Capacity {
    pub fn of(call: Call, function: Address, dynamic_bytes: u64) -> Result<Self> {
        let context = call.active()?;
        let (gpu, function) = (context.gpu(), context.function(function)?);
        let launch = Launch::new([1; 3], [1; 3]).shared_bytes(dynamic_bytes.try_into().unwrap_or(u32::MAX));
        let demand = function.kernel.demand(launch);
        let parts = gpu.allotment(demand).parts;
        let is_rdna = target_of(gpu).is_some_and(|target| target.processor.is_rdna());
        let slots = gpu.sm.sub_cores / parts * if is_rdna { RDNA_WAVES_PER_SIMD } else { GCN_WAVES_PER_SIMD };
        let lds = MaxSharedMemoryPerMultiprocessor.of(gpu) as u32;
        Ok(Self {
            multiprocessors: gpu.sm.count * parts,
            waves: gpu.warps_for_registers(demand).unwrap_or(slots).min(slots).min(gpu.sm.max_warps / parts),
            wave_size: gpu.wave_size(demand),
            max_threads: function.kernel.attributes().max_threads_per_block,
            blocks_by_lds: lds.checked_div(demand.shared_bytes).unwrap_or(u32::MAX),
        })
    }

    pub fn blocks_in_device(&self, threads: u32) -> u32 {
        self.blocks_of(threads).saturating_mul(self.multiprocessors)
    }

    fn blocks_of(&self, threads: u32) -> u32 {
        let by_waves = self.waves.checked_div(threads.div_ceil(self.wave_size)).unwrap_or(0);
        if threads > self.max_threads { 0 } else { by_waves.min(self.blocks_by_lds) }
    }

    fn largest_block(&self, limit: Option<u32>) -> u32 {
        let wanted = limit.unwrap_or(self.max_threads).next_multiple_of(self.wave_size);
        wanted.min(self.max_threads).min(self.waves * self.wave_size)
    }
}
