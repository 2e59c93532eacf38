//! How many blocks and clusters of a kernel are resident at once.

use std::ffi::c_int;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export, saturate};
use softwarp_runtime::device::Launch;
use softwarp_runtime::platform::code::KernelLaunch;
use softwarp_runtime::platform::{Address, Error, Result, ensure};

use super::launch::ExtendedConfiguration;

pub const DISABLE_CACHING_OVERRIDE: u32 = 1;

export!(
    #[also(driver::cuOccupancyMaxActiveBlocksPerMultiprocessor)]
    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        call: Call,
        blocks: Out<c_int>,
        function: Address,
        threads: c_int,
        shared_bytes: u64,
    ) -> Result<()> {
        let blocks_of = occupancy(call, function)?;
        ensure(threads > 0)?;
        blocks.set(saturate(blocks_of(threads as u32, shared_bytes)))
    }

    #[also(driver::cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)]
    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        call: Call,
        blocks: Out<c_int>,
        function: Address,
        threads: c_int,
        shared_bytes: u64,
        flags: u32,
    ) -> Result<()> {
        ensure(flags & !DISABLE_CACHING_OVERRIDE == 0)?;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(call, blocks, function, threads, shared_bytes)
    }

    #[also(driver::cuOccupancyAvailableDynamicSMemPerBlock)]
    fn cudaOccupancyAvailableDynamicSMemPerBlock(
        call: Call,
        bytes: Out<u64>,
        function: Address,
        blocks: c_int,
        threads: c_int,
    ) -> Result<()> {
        let blocks_of = occupancy(call, function)?;
        let fits = |bytes| saturate(blocks_of(threads as u32, bytes)) >= blocks;
        ensure(threads > 0 && blocks > 0 && fits(0))?;
        // More memory never fits more blocks, so the answer can be found a bit at a time.
        bytes.set((0..u32::BITS).rev().fold(0, |most, bit| if fits(most | 1 << bit) { most | 1 << bit } else { most }))
    }

    fn cudaOccupancyMaxActiveClusters(
        call: Call,
        out: Out<c_int>,
        function: Address,
        configuration: In<ExtendedConfiguration>,
    ) -> Result<()> {
        active_clusters(call, out, function, configuration.get()?)
    }

    fn cudaOccupancyMaxPotentialClusterSize(
        call: Call,
        out: Out<c_int>,
        function: Address,
        configuration: In<ExtendedConfiguration>,
    ) -> Result<()> {
        largest_cluster(call, out, function, configuration.get()?)
    }
);

/// The blocks that an SM holds, given the threads and the dynamic shared memory of each. 0 if they could not launch.
pub fn occupancy(call: Call, function: Address) -> Result<impl Fn(u32, u64) -> u32> {
    let context = call.active()?;
    let function = context.function(function)?;
    let kernel = function.kernel.clone().with_preferred_carveout(context.preferred_carveout(&function));
    Ok(move |threads, bytes: u64| {
        kernel.blocks_per_sm(Launch::new([1; 3], [threads, 1, 1]).shared_bytes(bytes.try_into().unwrap_or(u32::MAX)))
    })
}

pub unsafe fn active_clusters(
    call: Call,
    out: Out<c_int>,
    function: Address,
    configuration: ExtendedConfiguration,
) -> Result<()> {
    let context = call.active()?;
    let (launch, _) = configuration.read(call, function)?;
    let size = blocks_in(&launch).filter(|blocks| *blocks > 0).ok_or(Error::InvalidCluster)?;
    let (kernel, shape) = launch.resolved()?;
    out.set(saturate(kernel.blocks_per_sm(shape) * context.gpu().sm.count / size))
}

pub unsafe fn largest_cluster(
    call: Call,
    out: Out<c_int>,
    function: Address,
    configuration: ExtendedConfiguration,
) -> Result<()> {
    let (launch, _) = configuration.read(call, function)?;
    let required = launch.function.required_cluster().map(|size| size.into_iter().fold(1, u32::saturating_mul));
    out.set(saturate(required.unwrap_or(launch.max_cluster_blocks())))
}

fn blocks_in(launch: &KernelLaunch) -> Option<u32> {
    launch.cluster().map(|size| size.into_iter().fold(1, u32::saturating_mul))
}
