//! Modules.

use std::ffi::c_char;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::calls::{load_module, read_file};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Handle, Result};

use crate::image::DeviceCode;

export!(
    fn hipModuleLoad(call: Call, module: Out<Handle>, path: In<c_char>) -> Result<()> {
        load_module(call, module, DeviceCode::module(read_file(path)?))
    }

    /// The options of the second form are for a compiler, and machine code needs none.
    #[also(hipModuleLoadDataEx)]
    fn hipModuleLoadData(call: Call, module: Out<Handle>, image: Address) -> Result<()> {
        load_module(call, module, DeviceCode::copied_from(image)?)
    }

    fn hipModuleGetFunction(call: Call, function: Out<Address>, module: Handle, name: In<c_char>) -> Result<()> {
        function.set(call.find_kernel(module, name.text()?)?)?;
        Ok(call.module(module)?.kernel(&name.text()?.to_string_lossy()).map(drop)?)
    }
);
