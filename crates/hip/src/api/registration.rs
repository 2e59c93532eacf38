//! What the code that a compiler generates calls as a program or library is loaded and unloaded.

use std::ffi::c_char;

use softwarp_capi::abi::In;
use softwarp_capi::calls::{read_symbol, unregister_fat_binary};
use softwarp_capi::{Call, Value, export};
use softwarp_runtime::platform::code::HostPointer;
use softwarp_runtime::platform::{Address, Handle, Result, ensure};

use crate::image::{DeviceCode, Wrapper};
use crate::managed::{register_variable, unregister_variables};

export!(
    fn __hipRegisterFatBinary(call: Call, wrapper: In<Wrapper>) -> Value<Handle> {
        Value(call.platform.register_image(DeviceCode::embedded(wrapper)))
    }

    fn __hipUnregisterFatBinary(call: Call, image: Handle) -> Result<()> {
        unregister_variables(image);
        unregister_fat_binary(call, image)
    }

    fn __hipRegisterManagedVar(
        call: Call,
        image: Handle,
        pointer: Address,
        initial_value: Address,
        name: In<c_char>,
        bytes: u64,
    ) -> Result<()> {
        ensure(initial_value != 0)?;
        register_variable(&call, read_symbol(image, pointer, name)?, HostPointer::at(pointer), initial_value, bytes)
    }

    /// A program may declare a texture or a surface that it never binds. Binding one is what is refused.
    #[also(__hipRegisterSurface)]
    fn __hipRegisterTexture(_: Call) -> Result<()> {
        Ok(())
    }
);
