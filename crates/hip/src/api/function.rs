//! A kernel's attributes. Every call takes a kernel's stand-in or a `hipFunction_t`.

use std::ffi::{c_char, c_int};
use std::ptr;

use softwarp_cuda::abi::{Address, Out};
use softwarp_cuda::api::function::{MAX_DYNAMIC_SHARED, PREFERRED_CARVEOUT, cudaFuncSetAttribute};
use softwarp_cuda::attributes::saturate;
use softwarp_cuda::carveout::NO_PREFERENCE;
use softwarp_cuda::context::Context;
use softwarp_cuda::export::{Value, export};
use softwarp_cuda::registry::registry;
use softwarp_cuda::status::{Result, Status, ensure};
use softwarp_runtime::process::{available, lock};

/// A `hipFuncAttributes`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attributes {
    binary_version: c_int,
    caches_globals: c_int,
    constant_bytes: u64,
    local_bytes: u64,
    max_dynamic_shared_bytes: c_int,
    max_threads_per_block: c_int,
    registers: c_int,
    preferred_carveout: c_int,
    ptx_version: c_int,
    shared_bytes: u64,
}

export!(
    fn hipFuncGetAttributes(out: Out<Attributes>, function: Address) -> Result<()> {
        out.set(attributes(function)?)
    }

    fn hipFuncGetAttribute(value: Out<c_int>, attribute: u32, function: Address) -> Result<()> {
        let all = attributes(function)?;
        let numbered = [
            all.max_threads_per_block,
            saturate(all.shared_bytes),
            saturate(all.constant_bytes),
            saturate(all.local_bytes),
            all.registers,
            all.ptx_version,
            all.binary_version,
            all.caches_globals,
            all.max_dynamic_shared_bytes,
            all.preferred_carveout,
        ];
        value.set(*numbered.get(attribute as usize).ok_or(Status::InvalidValue)?)
    }

    fn hipFuncSetAttribute(function: Address, attribute: u32, value: c_int) -> Result<()> {
        ensure(matches!(attribute, MAX_DYNAMIC_SHARED | PREFERRED_CARVEOUT))?;
        cudaFuncSetAttribute(function, attribute, value)
    }

    /// The registry keeps the name until the image goes.
    fn hipKernelNameRef(function: Address) -> Value<*const c_char> {
        let name = available().ok().and_then(|()| Some(registry().kernels.get(&function)?.name.as_ptr()));
        Value(name.unwrap_or(ptr::null()))
    }

    fn hipKernelNameRefByPtr(function: Address) -> Value<*const c_char> {
        hipKernelNameRef(function)
    }
);

fn attributes(function: Address) -> Result<Attributes> {
    let context = Context::active()?;
    let function = context.function(function)?;
    let kernel = function.kernel.attributes();
    let (major, minor) = context.gpu().compute_capability;
    let version = saturate(major * 10 + minor);
    Ok(Attributes {
        binary_version: version,
        caches_globals: 0,
        constant_bytes: kernel.constant_bytes.into(),
        local_bytes: kernel.local_bytes.into(),
        max_dynamic_shared_bytes: saturate(kernel.max_dynamic_shared_bytes),
        max_threads_per_block: saturate(kernel.max_threads_per_block),
        registers: saturate(kernel.registers),
        preferred_carveout: lock(&function.preference).percent.map_or(NO_PREFERENCE, saturate),
        ptx_version: version,
        shared_bytes: kernel.shared_bytes.into(),
    })
}
