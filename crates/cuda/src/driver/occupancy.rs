//! How many blocks and clusters of a kernel are resident at once.

use std::ffi::c_int;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export, saturate};
use softwarp_runtime::platform::{Address, Result, ensure};

use super::launch::Extended;
use crate::api::occupancy::{DISABLE_CACHING_OVERRIDE, active_clusters, largest_cluster, occupancy};

/// The dynamic shared memory of a block of so many threads.
pub type SharedBytes = Option<extern "C" fn(c_int) -> u64>;

export!(
    fn cuOccupancyMaxPotentialBlockSize(
        call: Call,
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Address,
        by_threads: SharedBytes,
        shared_bytes: u64,
        limit: c_int,
    ) -> Result<()> {
        cuOccupancyMaxPotentialBlockSizeWithFlags(call, grid, block, function, by_threads, shared_bytes, limit, 0)
    }

    /// The largest block of those that keep the most threads resident, and the grid that then fills the GPU.
    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        call: Call,
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Address,
        by_threads: SharedBytes,
        shared_bytes: u64,
        limit: c_int,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !DISABLE_CACHING_OVERRIDE == 0)?;
        let (context, blocks_with) = (call.active()?, occupancy(call, function)?);
        let blocks_of =
            |threads: u32| blocks_with(threads, by_threads.map_or(shared_bytes, |bytes| bytes(threads as c_int)));
        let (sm, most) = (&context.gpu().sm, context.function(function)?.kernel.attributes().max_threads_per_block);
        let most = if limit > 0 { most.min(limit as u32) } else { most };
        let sizes = (sm.warp_size..most).step_by(sm.warp_size as usize).chain([most]);
        let threads = sizes.max_by_key(|&threads| threads * blocks_of(threads)).unwrap_or(most);
        grid.set(saturate(blocks_of(threads).saturating_mul(sm.count)))?;
        block.set(if blocks_of(threads) == 0 { 0 } else { saturate(threads) })
    }

    fn cuOccupancyMaxActiveClusters(
        call: Call,
        out: Out<c_int>,
        function: Address,
        configuration: In<Extended>,
    ) -> Result<()> {
        active_clusters(call, out, function, configuration.get()?.read())
    }

    fn cuOccupancyMaxPotentialClusterSize(
        call: Call,
        out: Out<c_int>,
        function: Address,
        configuration: In<Extended>,
    ) -> Result<()> {
        largest_cluster(call, out, function, configuration.get()?.read())
    }
);
