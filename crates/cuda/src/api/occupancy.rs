//! How many blocks and clusters of a kernel are resident at once.

use std::ffi::c_int;

use softwarp_runtime::device::Launch;

use super::launch::ExtendedConfiguration;
use crate::abi::{Address, In, Out};
use crate::attributes::saturate;
use crate::context::Context;
use crate::export::{export, export_driver};
use crate::kernel_launch::KernelLaunch;
use crate::status::{Result, Status, ensure};

const DISABLE_CACHING_OVERRIDE: u32 = 1;

/// The dynamic shared memory of a block of so many threads.
pub type SharedBytes = Option<extern "C" fn(c_int) -> u64>;

export!(
    #[driver(cuOccupancyMaxActiveBlocksPerMultiprocessor)]
    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<c_int>,
        function: Address,
        threads: c_int,
        shared_bytes: u64,
    ) -> Result<()> {
        let blocks_of = occupancy(function)?;
        ensure(threads > 0)?;
        blocks.set(saturate(blocks_of(threads as u32, shared_bytes)))
    }

    #[driver(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)]
    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<c_int>,
        function: Address,
        threads: c_int,
        shared_bytes: u64,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !DISABLE_CACHING_OVERRIDE == 0)?;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes)
    }

    #[driver(cuOccupancyAvailableDynamicSMemPerBlock)]
    fn cudaOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<u64>,
        function: Address,
        blocks: c_int,
        threads: c_int,
    ) -> Result<()> {
        let blocks_of = occupancy(function)?;
        let fits = |bytes| saturate(blocks_of(threads as u32, bytes)) >= blocks;
        ensure(threads > 0 && blocks > 0 && fits(0))?;
        // More memory never fits more blocks, so the answer can be found a bit at a time.
        bytes.set((0..u32::BITS).rev().fold(0, |most, bit| if fits(most | 1 << bit) { most | 1 << bit } else { most }))
    }

    fn cudaOccupancyMaxActiveClusters(
        out: Out<c_int>,
        function: Address,
        configuration: In<ExtendedConfiguration>,
    ) -> Result<()> {
        active_clusters(out, function, configuration.get()?)
    }

    fn cudaOccupancyMaxPotentialClusterSize(
        out: Out<c_int>,
        function: Address,
        configuration: In<ExtendedConfiguration>,
    ) -> Result<()> {
        largest_cluster(out, function, configuration.get()?)
    }
);

export_driver!(
    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Address,
        by_threads: SharedBytes,
        shared_bytes: u64,
        limit: c_int,
    ) -> Result<()> {
        cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, by_threads, shared_bytes, limit, 0)
    }

    /// The largest block of those that keep the most threads resident, and the grid that then fills the GPU.
    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Address,
        by_threads: SharedBytes,
        shared_bytes: u64,
        limit: c_int,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !DISABLE_CACHING_OVERRIDE == 0)?;
        let (context, blocks_with) = (Context::active()?, occupancy(function)?);
        let blocks_of =
            |threads: u32| blocks_with(threads, by_threads.map_or(shared_bytes, |bytes| bytes(threads as c_int)));
        let (sm, most) = (&context.gpu().sm, context.function(function)?.kernel.attributes().max_threads_per_block);
        let most = if limit > 0 { most.min(limit as u32) } else { most };
        let sizes = (sm.warp_size..most).step_by(sm.warp_size as usize).chain([most]);
        let threads = sizes.max_by_key(|&threads| threads * blocks_of(threads)).unwrap_or(most);
        grid.set(saturate(blocks_of(threads).saturating_mul(sm.count)))?;
        block.set(if blocks_of(threads) == 0 { 0 } else { saturate(threads) })
    }
);

/// The blocks that an SM holds, given the threads and the dynamic shared memory of each. 0 if they could not launch.
fn occupancy(function: Address) -> Result<impl Fn(u32, u64) -> u32> {
    let context = Context::active()?;
    let function = context.function(function)?;
    let kernel = function.kernel.clone().with_preferred_carveout(context.preferred_carveout(&function));
    Ok(move |threads, bytes: u64| {
        kernel.blocks_per_sm(Launch::new([1; 3], [threads, 1, 1]).shared_bytes(bytes.try_into().unwrap_or(u32::MAX)))
    })
}

pub fn active_clusters(out: Out<c_int>, function: Address, configuration: ExtendedConfiguration) -> Result<()> {
    let context = Context::active()?;
    let (launch, _) = configuration.read(&context, function)?;
    let size = blocks_in(&launch).filter(|blocks| *blocks > 0).ok_or(Status::InvalidClusterSize)?;
    let (kernel, shape) = launch.resolved()?;
    out.set(saturate(kernel.blocks_per_sm(shape) * context.gpu().sm.count / size))
}

pub fn largest_cluster(out: Out<c_int>, function: Address, configuration: ExtendedConfiguration) -> Result<()> {
    let (launch, _) = configuration.read(&*Context::active()?, function)?;
    let required = launch.function.required_cluster().map(|size| size.into_iter().fold(1, u32::saturating_mul));
    out.set(saturate(required.unwrap_or(launch.max_cluster_blocks())))
}

fn blocks_in(launch: &KernelLaunch) -> Option<u32> {
    launch.cluster().map(|size| size.into_iter().fold(1, u32::saturating_mul))
}
