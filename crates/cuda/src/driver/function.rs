//! A kernel's attributes.

use std::ffi::{c_char, c_int};

use softwarp_capi::abi::Out;
use softwarp_capi::calls::func_set_cache_config;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use crate::api::function::{
    Attributes, RUNTIME_SHARED_MEMORY_MODE, cudaFuncGetName, cudaFuncGetParamCount, cudaFuncGetParamInfo,
    cudaFuncSetAttribute,
};

const DEVICE_UPDATES: u32 = 16;
const SHARED_MEMORY_MODE: u32 = 17;
const LOADED: u32 = 1;

export!(
    fn cuFuncGetAttribute(call: Call, value: Out<c_int>, attribute: u32, function: Address) -> Result<()> {
        value.set(*Attributes::of(call, function)?.numbered().get(attribute as usize).ok_or(Error::InvalidValue)?)
    }

    fn cuFuncSetAttribute(call: Call, function: Address, attribute: u32, value: c_int) -> Result<()> {
        ensure(attribute != DEVICE_UPDATES)?;
        let attribute = if attribute == SHARED_MEMORY_MODE { RUNTIME_SHARED_MEMORY_MODE } else { attribute };
        cudaFuncSetAttribute(call, function, attribute, value)
    }

    fn cuFuncLoad(call: Call, function: Address) -> Result<()> {
        call.active()?.function(function).map(drop)
    }

    fn cuFuncIsLoaded(call: Call, state: Out<u32>, function: Address) -> Result<()> {
        cuFuncLoad(call, function)?;
        state.set(LOADED)
    }

    #[also(cuKernelGetLibrary)]
    fn cuFuncGetModule(call: Call, module: Out<Handle>, function: Address) -> Result<()> {
        module.set(call.current_or_primary()?.function(function)?.symbol.image)
    }

    fn cuKernelGetAttribute(call: Call, value: Out<c_int>, attribute: u32, kernel: Address, device: u32) -> Result<()> {
        cuFuncGetAttribute(call.on_device(device)?, value, attribute, kernel)
    }

    fn cuKernelSetAttribute(call: Call, attribute: u32, value: c_int, kernel: Address, device: u32) -> Result<()> {
        cuFuncSetAttribute(call.on_device(device)?, kernel, attribute, value)
    }

    fn cuKernelSetCacheConfig(call: Call, kernel: Address, config: u32, device: u32) -> Result<()> {
        func_set_cache_config(call.on_device(device)?, kernel, config)
    }

    fn cuKernelGetName(call: Call, name: Out<*const c_char>, kernel: Address) -> Result<()> {
        cudaFuncGetName(call.on_device(call.ordinal())?, name, kernel)
    }

    fn cuKernelGetParamCount(call: Call, kernel: Address, count: Out<usize>) -> Result<()> {
        cudaFuncGetParamCount(call.on_device(call.ordinal())?, kernel, count)
    }

    fn cuKernelGetParamInfo(
        call: Call,
        kernel: Address,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Result<()> {
        cudaFuncGetParamInfo(call.on_device(call.ordinal())?, kernel, index, offset, size)
    }
);
