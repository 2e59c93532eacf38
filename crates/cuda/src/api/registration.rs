//! What the code that a compiler generates calls as a program or library is loaded and unloaded.
//!
//! None of it starts the device, so a program may still fork freely. The calls have further arguments,
//! which repeat what the image says.

use std::collections::BTreeMap;
use std::ffi::c_char;

use softwarp_runtime::process::available;

use crate::abi::{Address, In};
use crate::context::Context;
use crate::export::{Value, export};
use crate::handles::Handle;
use crate::image::{Fatbins, Wrapper};
use crate::registry::{Registry, Symbol, register_image, registry};
use crate::status::{Result, ensure};

export!(
    fn __cudaRegisterFatBinary(wrapper: In<Wrapper>) -> Value<Handle> {
        Value(register_image(Fatbins::of(wrapper)))
    }

    fn __cudaRegisterFatBinaryEnd(_image: Handle) -> Result<()> {
        Ok(())
    }

    /// Called at `dlclose`, and at exit, by when the device has stopped and nothing needs doing.
    fn __cudaUnregisterFatBinary(image: Handle) -> Result<()> {
        if available().is_ok() {
            registry().remove(image);
        }
        for context in Context::existing() {
            context.flush_output();
            context.modules.unload(image);
        }
        Ok(())
    }

    fn __cudaRegisterFunction(image: Handle, stand_in: Address, _unused: Address, name: In<c_char>) -> Result<()> {
        register(|registry| &mut registry.kernels, image, stand_in, name)
    }

    fn __cudaRegisterVar(image: Handle, stand_in: Address, _unused: Address, name: In<c_char>) -> Result<()> {
        register(|registry| &mut registry.variables, image, stand_in, name)
    }

    fn __cudaRegisterManagedVar(image: Handle, pointer: Address, _unused: Address, name: In<c_char>) -> Result<()> {
        register(|registry| &mut registry.managed, image, pointer, name)
    }

    /// Called before host code first touches a managed variable of the image.
    fn __cudaInitModule(image: Handle) -> Value<bool> {
        Value(Context::get().and_then(|context| context.module(image)).is_ok())
    }
);

type Symbols = fn(&mut Registry) -> &mut BTreeMap<Address, Symbol>;

fn register(symbols: Symbols, image: Handle, address: Address, name: In<c_char>) -> Result<()> {
    available()?;
    ensure(address != 0)?;
    let symbol = Symbol { image, name: name.text()?.into() };
    symbols(&mut registry()).entry(address).or_insert(symbol);
    Ok(())
}
