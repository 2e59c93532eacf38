//! Launches, and the oldest way to set one up: call by call, in the kernel's own state.

use std::ffi::c_int;

use softwarp_runtime::process::lock;

use crate::abi::{Address, Dim3, In, Out};
use crate::api::launch::{Attribute, ExtendedConfiguration, cudaLaunchCooperativeKernel, launch};
use crate::api::occupancy::{active_clusters, largest_cluster};
use crate::context::Context;
use crate::export::export_driver;
use crate::handles::Handle;
use crate::kernel_launch::{Arguments, Configuration, Passed, Prepared};
use crate::status::{Result, ensure};
use crate::streams::{NULL, in_context_of};

const MAX_PARAMETER_BYTES: usize = 32764;

/// A `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extended {
    grid: Dim3,
    block: Dim3,
    shared_bytes: u32,
    stream: Handle,
    attributes: In<Attribute>,
    attribute_count: u32,
}

impl Extended {
    fn read(self) -> ExtendedConfiguration {
        let Self { grid, block, shared_bytes, stream, attributes, attribute_count } = self;
        let basic = Configuration { grid, block, shared_bytes: shared_bytes.into(), stream };
        ExtendedConfiguration { basic, attributes, attribute_count }
    }
}

export_driver!(
    fn cuLaunchKernel(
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
        launch(&*in_context_of(stream, Context::active)?, function, configuration, Passed::Either(arguments, extra))
    }

    fn cuLaunchCooperativeKernel(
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
        in_context_of(stream, || {
            cudaLaunchCooperativeKernel(function, grid, block, arguments, shared_bytes.into(), stream)
        })
    }

    fn cuLaunchKernelEx(
        configuration: In<Extended>,
        function: Address,
        arguments: Arguments,
        extra: In<usize>,
    ) -> Result<()> {
        let configuration = configuration.get()?.read();
        let context = in_context_of(configuration.basic.stream, Context::active)?;
        configuration.launch(&context, function, Passed::Either(arguments, extra))
    }

    fn cuOccupancyMaxActiveClusters(out: Out<c_int>, function: Address, configuration: In<Extended>) -> Result<()> {
        active_clusters(out, function, configuration.get()?.read())
    }

    fn cuOccupancyMaxPotentialClusterSize(
        out: Out<c_int>,
        function: Address,
        configuration: In<Extended>,
    ) -> Result<()> {
        largest_cluster(out, function, configuration.get()?.read())
    }

    fn cuFuncSetBlockShape(function: Address, x: u32, y: u32, z: u32) -> Result<()> {
        prepare(function, |prepared| prepared.block = [x, y, z])
    }

    fn cuFuncSetSharedSize(function: Address, bytes: u32) -> Result<()> {
        prepare(function, |prepared| prepared.shared_bytes = bytes)
    }

    fn cuParamSetSize(function: Address, bytes: u32) -> Result<()> {
        ensure(bytes as usize <= MAX_PARAMETER_BYTES)?;
        prepare(function, |prepared| prepared.arguments.resize(bytes as usize, 0))
    }

    fn cuParamSeti(function: Address, offset: u32, value: u32) -> Result<()> {
        set_argument(function, offset, &value.to_le_bytes())
    }

    fn cuParamSetf(function: Address, offset: u32, value: f32) -> Result<()> {
        set_argument(function, offset, &value.to_le_bytes())
    }

    fn cuParamSetv(function: Address, offset: u32, value: In<u8>, bytes: u32) -> Result<()> {
        set_argument(function, offset, value.bytes(bytes as usize)?)
    }

    fn cuLaunch(function: Address) -> Result<()> {
        cuLaunchGrid(function, 1, 1)
    }

    fn cuLaunchGrid(function: Address, width: u32, height: u32) -> Result<()> {
        cuLaunchGridAsync(function, width, height, NULL)
    }

    fn cuLaunchGridAsync(function: Address, width: u32, height: u32, stream: Handle) -> Result<()> {
        let Prepared { block, shared_bytes, arguments } = prepare(function, |prepared| prepared.clone())?;
        let configuration = Configuration {
            grid: Dim3([width, height, 1]),
            block: Dim3(block),
            shared_bytes: shared_bytes.into(),
            stream,
        };
        launch(&*Context::active()?, function, configuration, Passed::Packed(&arguments))
    }
);

fn prepare<T>(function: Address, change: impl FnOnce(&mut Prepared) -> T) -> Result<T> {
    Ok(change(&mut lock(&Context::active()?.function(function)?.prepared)))
}

fn set_argument(function: Address, offset: u32, value: &[u8]) -> Result<()> {
    let place = offset as usize..offset as usize + value.len();
    ensure(place.end <= MAX_PARAMETER_BYTES)?;
    prepare(function, |Prepared { arguments, .. }| {
        arguments.resize(arguments.len().max(place.end), 0);
        arguments[place].copy_from_slice(value);
    })
}
