//! Launches, and the oldest way to set one up: call by call, in the kernel's own state.

use softwarp_capi::abi::{Arguments, Configuration, Dim3, In, Passed};
use softwarp_capi::calls::launch_cooperative_kernel;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::code::StagedLaunch;
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

use crate::api::launch::{ExtendedConfiguration, LaunchAttribute, passed};

const MAX_PARAMETER_BYTES: usize = 32764;

/// A `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extended {
    grid: Dim3,
    block: Dim3,
    shared_bytes: u32,
    stream: Handle,
    attributes: In<LaunchAttribute>,
    attribute_count: u32,
}

impl Extended {
    pub fn read(self) -> ExtendedConfiguration {
        let Self { grid, block, shared_bytes, stream, attributes, attribute_count } = self;
        let basic = Configuration { grid, block, shared_bytes: shared_bytes.into(), stream };
        ExtendedConfiguration { basic, attributes, attribute_count }
    }
}

export!(
    fn cuLaunchKernel(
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
        extra: In<usize>,
    ) -> Result<()> {
        let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
        let configuration = Configuration { grid, block, shared_bytes: shared_bytes.into(), stream };
        configuration.launch(call.for_stream(stream), function, passed(arguments, extra)?, false)
    }

    fn cuLaunchCooperativeKernel(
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
        launch_cooperative_kernel(
            call.for_stream(stream),
            function,
            grid,
            block,
            arguments,
            shared_bytes.into(),
            stream,
        )
    }

    fn cuLaunchKernelEx(
        call: Call,
        configuration: In<Extended>,
        function: Address,
        arguments: Arguments,
        extra: In<usize>,
    ) -> Result<()> {
        let configuration = configuration.get()?.read();
        configuration.launch(call.for_stream(configuration.basic.stream), function, passed(arguments, extra)?)
    }

    fn cuFuncSetBlockShape(call: Call, function: Address, x: u32, y: u32, z: u32) -> Result<()> {
        stage(call, function, |staged| staged.block = [x, y, z])
    }

    fn cuFuncSetSharedSize(call: Call, function: Address, bytes: u32) -> Result<()> {
        stage(call, function, |staged| staged.shared_bytes = bytes)
    }

    fn cuParamSetSize(call: Call, function: Address, bytes: u32) -> Result<()> {
        ensure(bytes as usize <= MAX_PARAMETER_BYTES)?;
        stage(call, function, |staged| staged.arguments.resize(bytes as usize, 0))
    }

    fn cuParamSeti(call: Call, function: Address, offset: u32, value: u32) -> Result<()> {
        set_argument(call, function, offset, &value.to_le_bytes())
    }

    fn cuParamSetf(call: Call, function: Address, offset: u32, value: f32) -> Result<()> {
        set_argument(call, function, offset, &value.to_le_bytes())
    }

    fn cuParamSetv(call: Call, function: Address, offset: u32, value: In<u8>, bytes: u32) -> Result<()> {
        set_argument(call, function, offset, value.bytes(bytes as usize)?)
    }

    fn cuLaunch(call: Call, function: Address) -> Result<()> {
        cuLaunchGrid(call, function, 1, 1)
    }

    fn cuLaunchGrid(call: Call, function: Address, width: u32, height: u32) -> Result<()> {
        cuLaunchGridAsync(call, function, width, height, Handle::NULL)
    }

    fn cuLaunchGridAsync(call: Call, function: Address, width: u32, height: u32, stream: Handle) -> Result<()> {
        let StagedLaunch { block, shared_bytes, arguments } = stage(call, function, |staged| staged.clone())?;
        let configuration = Configuration {
            grid: Dim3([width, height, 1]),
            block: Dim3(block),
            shared_bytes: shared_bytes.into(),
            stream,
        };
        configuration.launch(call, function, Passed::Packed(arguments), false)
    }
);

fn stage<T>(call: Call, function: Address, change: impl FnOnce(&mut StagedLaunch) -> T) -> Result<T> {
    Ok(change(&mut call.active()?.function(function)?.staged.lock()))
}

fn set_argument(call: Call, function: Address, offset: u32, value: &[u8]) -> Result<()> {
    let range = offset as usize..offset as usize + value.len();
    ensure(range.end <= MAX_PARAMETER_BYTES)?;
    stage(call, function, |StagedLaunch { arguments, .. }| {
        arguments.resize(arguments.len().max(range.end), 0);
        arguments[range].copy_from_slice(value);
    })
}
