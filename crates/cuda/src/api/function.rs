//! A kernel's attributes.
//!
//! A `cudaKernel_t` or `cudaFunction_t` is the address of the kernel's stand-in, so every call takes any.

use std::ffi::{c_char, c_int};

use softwarp_capi::abi::{Out, numbered};
use softwarp_capi::calls::{NO_CARVEOUT, func_set_attribute};
use softwarp_capi::{Call, export, saturate};
use softwarp_runtime::platform::{Address, Error, Result};

use crate::launch_attributes::{LAST_CLUSTER_POLICY, SHARED_MEMORY_MODES};

const CLUSTER_MUST_BE_SET: u32 = 10;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const ALLOW_LARGE_CLUSTERS: u32 = 14;
const CLUSTER_POLICY: u32 = 15;
pub const RUNTIME_SHARED_MEMORY_MODE: u32 = 16;

/// A `cudaFuncAttributes`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attributes {
    shared_bytes: u64,
    constant_bytes: u64,
    local_bytes: u64,
    max_threads_per_block: c_int,
    registers: c_int,
    ptx_version: c_int,
    binary_version: c_int,
    caches_globals: c_int,
    max_dynamic_shared_bytes: c_int,
    preferred_carveout: c_int,
    clusters: [c_int; 6],
    reserved: [c_int; 16],
}

export!(
    fn cudaGetKernel(call: Call, kernel: Out<Address>, function: Address) -> Result<()> {
        let known = call.platform.registry()?.kernels.contains_key(&function);
        if known { kernel.set(function) } else { Err(Error::UnknownKernel) }
    }

    /// Generated code keeps the answer for ever and ignores errors, so they are left to the launch.
    fn __cudaGetKernel(_: Call, kernel: Out<Address>, function: Address) -> Result<()> {
        kernel.set(function)
    }

    #[also(driver::cuFuncGetName)]
    fn cudaFuncGetName(call: Call, name: Out<*const c_char>, function: Address) -> Result<()> {
        // The registry shares the name, and keeps it until the image goes.
        name.set(call.active()?.function(function)?.symbol.name.as_ptr())
    }

    #[also(driver::cuFuncGetParamCount)]
    fn cudaFuncGetParamCount(call: Call, function: Address, count: Out<usize>) -> Result<()> {
        count.set(call.active()?.function(function)?.kernel.parameter_sizes().len())
    }

    #[also(driver::cuFuncGetParamInfo)]
    fn cudaFuncGetParamInfo(
        call: Call,
        function: Address,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Result<()> {
        let kernel = &call.active()?.function(function)?.kernel;
        offset.set(*kernel.parameter_offsets().get(index).ok_or(Error::InvalidValue)?)?;
        size.set_if_wanted(kernel.parameter_sizes()[index]);
        Ok(())
    }

    fn cudaFuncGetAttributes(call: Call, out: Out<Attributes>, function: Address) -> Result<()> {
        out.set(Attributes::of(call, function)?)
    }

    fn cudaFuncSetAttribute(call: Call, handle: Address, attribute: u32, value: c_int) -> Result<()> {
        let function = call.active()?.function(handle)?;
        match attribute {
            // A size that the kernel was built with cannot change.
            CLUSTER_WIDTH..=CLUSTER_DEPTH if function.kernel.code().bounds.required_cluster.is_some() => {
                return Err(Error::NotPermitted);
            }
            CLUSTER_WIDTH..=CLUSTER_DEPTH if value >= 0 => {
                function.settings.lock().cluster[(attribute - CLUSTER_WIDTH) as usize] = value as u32;
            }
            ALLOW_LARGE_CLUSTERS => function.settings.lock().allows_large_clusters = value != 0,
            CLUSTER_POLICY if value as u32 <= LAST_CLUSTER_POLICY => {
                function.settings.lock().cluster_policy = value as u32
            }
            CLUSTER_MUST_BE_SET if value == 0 => {}
            RUNTIME_SHARED_MEMORY_MODE => {
                if let Some(portability) = numbered(&SHARED_MEMORY_MODES, value as u32)? {
                    function.kernel.set_max_dynamic_shared_bytes(function.shared_limit(portability))?;
                }
            }
            _ => return func_set_attribute(call, handle, attribute, value),
        }
        Ok(())
    }

    fn cudaKernelSetAttributeForDevice(
        call: Call,
        kernel: Address,
        attribute: u32,
        value: c_int,
        device: u32,
    ) -> Result<()> {
        cudaFuncSetAttribute(call.on_device(device)?, kernel, attribute, value)
    }
);

impl Attributes {
    pub fn of(call: Call, function: Address) -> Result<Self> {
        let context = call.active()?;
        let function = context.function(function)?;
        let (kernel, cluster) = (function.kernel.attributes(), function.required_cluster());
        let ((major, minor), settings) = (context.gpu().compute_capability, *function.settings.lock());
        let [width, height, depth] = cluster.unwrap_or_default().map(saturate);
        let needs_cluster = function.kernel.code().bounds.needs_cluster.into();
        Ok(Self {
            shared_bytes: kernel.shared_bytes.into(),
            constant_bytes: kernel.constant_bytes.into(),
            local_bytes: kernel.local_bytes.into(),
            max_threads_per_block: saturate(kernel.max_threads_per_block),
            registers: saturate(kernel.registers),
            ptx_version: saturate(kernel.target),
            binary_version: saturate(major * 10 + minor),
            caches_globals: 0,
            max_dynamic_shared_bytes: saturate(kernel.max_dynamic_shared_bytes),
            preferred_carveout: settings.carveout.map_or(NO_CARVEOUT, saturate),
            clusters: [
                needs_cluster,
                width,
                height,
                depth,
                saturate(settings.cluster_policy),
                settings.allows_large_clusters.into(),
            ],
            reserved: [0; 16],
        })
    }

    /// In the order of the driver's numbers.
    pub fn numbered(&self) -> Vec<c_int> {
        let sizes = [self.shared_bytes, self.constant_bytes, self.local_bytes].map(saturate);
        let versions = [self.registers, self.ptx_version, self.binary_version, self.caches_globals];
        let [needs_cluster, width, height, depth, policy, allows_large] = self.clusters;
        let set = [
            self.max_dynamic_shared_bytes,
            self.preferred_carveout,
            needs_cluster,
            width,
            height,
            depth,
            allows_large,
            policy,
        ];
        [&[self.max_threads_per_block][..], &sizes, &versions, &set, &[0; 2]].concat()
    }
}
