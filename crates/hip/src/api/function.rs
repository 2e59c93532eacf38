//! A kernel's attributes. Every call takes a kernel's stand-in or a `hipFunction_t`.

use std::ffi::{c_char, c_int};
use std::ptr;

use softwarp_capi::abi::Out;
use softwarp_capi::calls::NO_CARVEOUT;
use softwarp_capi::{Call, Value, export, saturate};
use softwarp_runtime::platform::{Address, Error, Result};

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
    fn hipFuncGetAttributes(call: Call, out: Out<Attributes>, function: Address) -> Result<()> {
        out.set(attributes_of(call, function)?)
    }

    fn hipFuncGetAttribute(call: Call, value: Out<c_int>, attribute: u32, function: Address) -> Result<()> {
        let all = attributes_of(call, function)?;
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
        value.set(*numbered.get(attribute as usize).ok_or(Error::InvalidValue)?)
    }

    /// The registry keeps the name until the image goes.
    #[also(hipKernelNameRefByPtr)]
    fn hipKernelNameRef(call: Call, function: Address) -> Value<*const c_char> {
        let name =
            call.platform.registry().ok().and_then(|registry| Some(registry.kernels.get(&function)?.name.as_ptr()));
        Value(name.unwrap_or(ptr::null()))
    }
);

fn attributes_of(call: Call, function: Address) -> Result<Attributes> {
    let context = call.active()?;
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
        preferred_carveout: function.settings.lock().carveout.map_or(NO_CARVEOUT, saturate),
        ptx_version: version,
        shared_bytes: kernel.shared_bytes.into(),
    })
}
