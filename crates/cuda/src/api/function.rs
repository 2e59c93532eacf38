//! A kernel's attributes.
//!
//! A `cudaKernel_t` or `cudaFunction_t` is the address of the kernel's stand-in, so every call takes any.

use std::ffi::{c_char, c_int};

use softwarp_runtime::process::lock;

use super::limits::LAST_BANK_SIZE;
use crate::abi::{Address, Out};
use crate::attributes::saturate;
use crate::carveout::{self, CacheConfig};
use crate::context::Context;
use crate::current::Binding;
use crate::export::export;
use crate::kernel_launch::attribute::LAST_CLUSTER_POLICY;
use crate::registry::registry;
use crate::status::{Result, Status, ensure};

pub const MAX_DYNAMIC_SHARED: u32 = 8;
pub const PREFERRED_CARVEOUT: u32 = 9;
const CLUSTER_MUST_BE_SET: u32 = 10;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const ALLOW_LARGE_CLUSTERS: u32 = 14;
const CLUSTER_POLICY: u32 = 15;
pub const SHARED_MEMORY_MODE: u32 = 16;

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
    fn cudaGetKernel(kernel: Out<Address>, function: Address) -> Result<()> {
        softwarp_runtime::process::available()?;
        let known = registry().kernels.contains_key(&function);
        if known { kernel.set(function) } else { Err(Status::InvalidDeviceFunction) }
    }

    /// Generated code keeps the answer for ever and ignores errors, so they are left to the launch.
    fn __cudaGetKernel(kernel: Out<Address>, function: Address) -> Result<()> {
        kernel.set(function)
    }

    #[driver(cuKernelGetFunction)]
    fn cudaGetFuncBySymbol(handle: Out<Address>, function: Address) -> Result<()> {
        Context::active()?.function(function)?;
        handle.set(function)
    }

    #[driver(cuFuncGetName)]
    fn cudaFuncGetName(name: Out<*const c_char>, function: Address) -> Result<()> {
        // The registry shares the name, and keeps it until the image goes.
        name.set(Context::active()?.function(function)?.symbol.name.as_ptr())
    }

    #[driver(cuFuncGetParamCount)]
    fn cudaFuncGetParamCount(function: Address, count: Out<usize>) -> Result<()> {
        count.set(Context::active()?.function(function)?.kernel.parameter_sizes().len())
    }

    #[driver(cuFuncGetParamInfo)]
    fn cudaFuncGetParamInfo(function: Address, index: usize, offset: Out<usize>, size: Out<usize>) -> Result<()> {
        let kernel = &Context::active()?.function(function)?.kernel;
        offset.set(*kernel.parameter_offsets().get(index).ok_or(Status::InvalidValue)?)?;
        size.set_if_wanted(kernel.parameter_sizes()[index]);
        Ok(())
    }

    fn cudaFuncGetAttributes(out: Out<Attributes>, function: Address) -> Result<()> {
        out.set(Attributes::of(function)?)
    }

    fn cudaFuncSetAttribute(function: Address, attribute: u32, value: c_int) -> Result<()> {
        let function = Context::active()?.function(function)?;
        match attribute {
            MAX_DYNAMIC_SHARED if value >= 0 => function.kernel.set_max_dynamic_shared_bytes(value as u32)?,
            PREFERRED_CARVEOUT => lock(&function.preference).percent = carveout::percent(value)?,
            // A size that the kernel was built with cannot change.
            CLUSTER_WIDTH..=CLUSTER_DEPTH if function.kernel.code().bounds.required_cluster.is_some() => {
                return Err(Status::NotPermitted);
            }
            CLUSTER_WIDTH..=CLUSTER_DEPTH if value >= 0 => {
                lock(&function.preference).cluster[(attribute - CLUSTER_WIDTH) as usize] = value as u32;
            }
            ALLOW_LARGE_CLUSTERS => lock(&function.preference).allows_large_clusters = value != 0,
            CLUSTER_POLICY if value as u32 <= LAST_CLUSTER_POLICY => lock(&function.preference).cluster_policy = value,
            CLUSTER_MUST_BE_SET if value == 0 => {}
            SHARED_MEMORY_MODE if value == 0 => {}
            SHARED_MEMORY_MODE => {
                let limit = function.shared_limit(value as u32).ok_or(Status::InvalidValue)?;
                function.kernel.set_max_dynamic_shared_bytes(limit)?;
            }
            _ => return Err(Status::InvalidValue),
        }
        Ok(())
    }

    fn cudaKernelSetAttributeForDevice(kernel: Address, attribute: u32, value: c_int, device: c_int) -> Result<()> {
        Binding::on(device)?.during(|| cudaFuncSetAttribute(kernel, attribute, value))
    }

    #[driver(cuFuncSetCacheConfig)]
    fn cudaFuncSetCacheConfig(function: Address, config: u32) -> Result<()> {
        let function = Context::active()?.function(function)?;
        lock(&function.preference).cache = CacheConfig::checked(config)?;
        Ok(())
    }

    /// The size of a bank is fixed, and CUDA then ignores the request.
    #[driver(cuFuncSetSharedMemConfig)]
    fn cudaFuncSetSharedMemConfig(function: Address, config: u32) -> Result<()> {
        Context::active()?.function(function)?;
        ensure(config <= LAST_BANK_SIZE)
    }
);

impl Attributes {
    pub fn of(function: Address) -> Result<Self> {
        let context = Context::active()?;
        let function = context.function(function)?;
        let (kernel, cluster) = (function.kernel.attributes(), function.required_cluster());
        let ((major, minor), preference) = (context.gpu().compute_capability, *lock(&function.preference));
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
            preferred_carveout: preference.percent.map_or(carveout::NO_PREFERENCE, saturate),
            clusters: [
                needs_cluster,
                width,
                height,
                depth,
                preference.cluster_policy,
                preference.allows_large_clusters.into(),
            ],
            reserved: [0; 16],
        })
    }

    /// In the order of the driver's numbers.
    pub fn numbered(&self) -> Vec<c_int> {
        let sizes = [self.shared_bytes, self.constant_bytes, self.local_bytes].map(saturate);
        let versions = [self.registers, self.ptx_version, self.binary_version, self.caches_globals];
        let [needs_cluster, width, height, depth, policy, allows_large] = self.clusters;
        let settings = [
            self.max_dynamic_shared_bytes,
            self.preferred_carveout,
            needs_cluster,
            width,
            height,
            depth,
            allows_large,
            policy,
        ];
        [&[self.max_threads_per_block][..], &sizes, &versions, &settings, &[0; 2]].concat()
    }
}
