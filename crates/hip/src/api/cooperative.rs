//! Cooperative launches, whose work-groups are all resident at once.

use softwarp_capi::abi::{Arguments, Configuration, Dim3, Passed};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Error, Handle, Result};

use super::launch::check_dimensions;
use super::occupancy::Capacity;

export!(
    /// AMD's library holds the grid to its own count of occupancy, which can be less than the hardware's.
    fn hipLaunchCooperativeKernel(
        call: Call,
        function: Address,
        grid: Dim3,
        block: Dim3,
        arguments: Arguments,
        shared_bytes: u32,
        stream: Handle,
    ) -> Result<()> {
        check_dimensions(&*call.active()?, function, grid, block)?;
        let [blocks, threads] = [grid, block].map(|Dim3(size)| size.into_iter().fold(1, u32::saturating_mul));
        let resident = Capacity::of(call, function, shared_bytes.into())?.blocks_in_device(threads);
        // A block that fits nowhere has an error of its own.
        if resident != 0 && blocks > resident {
            return Err(Error::TooLargeToCooperate);
        }
        let configuration = Configuration { grid, block, shared_bytes: shared_bytes.into(), stream };
        configuration.launch(call, function, Passed::Pointers(arguments), true)
    }

    fn hipModuleLaunchCooperativeKernel(
        call: Call,
        function: Address,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: Arguments,
    ) -> Result<()> {
        let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
        hipLaunchCooperativeKernel(call, function, grid, block, arguments, shared_bytes, stream)
    }
);
