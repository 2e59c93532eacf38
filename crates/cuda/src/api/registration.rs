//! What the code that nvcc generates calls as a program or library is loaded. None of it starts the device.

use std::ffi::c_char;

use softwarp_capi::abi::In;
use softwarp_capi::calls::read_symbol;
use softwarp_capi::{Call, Value, export};
use softwarp_runtime::platform::code::HostPointer;
use softwarp_runtime::platform::{Address, Handle, Result};

use crate::image::{Fatbins, Wrapper};

export!(
    fn __cudaRegisterFatBinary(call: Call, wrapper: In<Wrapper>) -> Value<Handle> {
        Value(call.platform.register_image(Fatbins::of(wrapper)))
    }

    fn __cudaRegisterFatBinaryEnd(_: Call, _image: Handle) -> Result<()> {
        Ok(())
    }

    fn __cudaRegisterManagedVar(
        call: Call,
        image: Handle,
        pointer: Address,
        _unused: Address,
        name: In<c_char>,
    ) -> Result<()> {
        let symbol = read_symbol(image, pointer, name)?;
        call.platform.registry()?.managed.entry(HostPointer::at(pointer)).or_insert(symbol);
        Ok(())
    }

    /// Called before host code first touches a managed variable of the image.
    fn __cudaInitModule(call: Call, image: Handle) -> Value<bool> {
        Value(call.context().and_then(|context| context.module(image)).is_ok())
    }
);
