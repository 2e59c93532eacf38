//! Device code, and the names of its kernels and variables.
//!
//! The code that a compiler generates registers them as a program or library is loaded, which starts no device. Those
//! calls have further arguments, which repeat what the image says.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use softwarp_runtime::platform::code::{CodeImage, Symbol};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use crate::Call;
use crate::abi::{In, Out};
use crate::export::share;

share!(
    fn register_function(
        call: Call,
        image: Handle,
        stand_in: Address,
        _unused: Address,
        name: In<c_char>,
    ) -> Result<()> {
        let symbol = read_symbol(image, stand_in, name)?;
        call.platform.registry()?.kernels.entry(stand_in).or_insert(symbol);
        Ok(())
    }

    fn register_var(call: Call, image: Handle, stand_in: Address, _unused: Address, name: In<c_char>) -> Result<()> {
        let symbol = read_symbol(image, stand_in, name)?;
        call.platform.registry()?.variables.entry(stand_in).or_insert(symbol);
        Ok(())
    }

    /// Called at `dlclose`, and at exit, by when the device has stopped and nothing needs doing.
    fn unregister_fat_binary(call: Call, image: Handle) -> Result<()> {
        call.platform.unregister_image(image);
        Ok(())
    }

    fn module_unload(call: Call, library: Handle) -> Result<()> {
        call.platform.registry()?.images.get(&library).ok_or(Error::InvalidHandle)?;
        call.platform.unregister_image(library);
        Ok(())
    }

    fn module_get_global(
        call: Call,
        address: Out<Address>,
        bytes: Out<u64>,
        library: Handle,
        name: In<c_char>,
    ) -> Result<()> {
        let variable = call.module(library)?.variable(&name.text()?.to_string_lossy()).ok_or(Error::NotFound)?;
        address.set_if_wanted(variable.address);
        bytes.set_if_wanted(variable.bytes);
        Ok(())
    }

    fn get_func_by_symbol(call: Call, handle: Out<Address>, function: Address) -> Result<()> {
        call.active()?.function(function)?;
        handle.set(function)
    }
);

pub fn read_symbol(image: Handle, address: Address, name: In<c_char>) -> Result<Symbol> {
    ensure(address != 0)?;
    Ok(Symbol { image, name: name.text()?.into() })
}

pub fn load_module(call: Call, module: Out<Handle>, image: impl CodeImage) -> Result<()> {
    module.require()?;
    module.set(call.load_image(image)?)
}

pub fn read_file(path: In<c_char>) -> Result<Vec<u8>> {
    fs::read(OsStr::from_bytes(path.text()?.to_bytes())).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::FileNotFound,
        _ => Error::OperatingSystem,
    })
}
