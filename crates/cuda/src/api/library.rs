//! Code that a program loads itself. It is registered as the program's own is, and its kernels get handles that serve
//! as stand-ins. So a library and a module are the same thing, as are a kernel and a function.

use std::ffi::{CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use softwarp_runtime::device::{MemoryKind, Module};

use super::registration::__cudaUnregisterFatBinary;
use crate::abi::{Address, In, Out};
use crate::context::Context;
use crate::export::export;
use crate::handles::Handle;
use crate::image::Loaded;
use crate::registry::{register_image, registry};
use crate::status::{Result, Status};

export!(
    /// The options are for a compiler, and nothing is compiled to machine code.
    #[driver(cuLibraryLoadData)]
    fn cudaLibraryLoadData(library: Out<Handle>, image: In<u8>) -> Result<()> {
        load(library, Loaded::copied_from(image)?)
    }

    #[driver(cuLibraryLoadFromFile)]
    fn cudaLibraryLoadFromFile(library: Out<Handle>, path: In<c_char>) -> Result<()> {
        load(library, Loaded::new(vec![read(path)?]))
    }

    /// Its launches keep what they need.
    #[driver(cuLibraryUnload, cuModuleUnload)]
    fn cudaLibraryUnload(library: Handle) -> Result<()> {
        softwarp_runtime::process::available()?;
        registry().images.get(&library).ok_or(Status::InvalidResourceHandle)?;
        __cudaUnregisterFatBinary(library)
    }

    #[driver(cuLibraryGetKernel)]
    fn cudaLibraryGetKernel(kernel: Out<Address>, library: Handle, name: In<c_char>) -> Result<()> {
        kernel.set(kernel_handle(library, name)?)
    }

    #[driver(cuLibraryGetKernelCount, cuModuleGetFunctionCount)]
    fn cudaLibraryGetKernelCount(count: Out<u32>, library: Handle) -> Result<()> {
        count.set(loaded(library)?.kernel_names().len() as u32)
    }

    #[driver(cuLibraryEnumerateKernels, cuModuleEnumerateFunctions)]
    fn cudaLibraryEnumerateKernels(kernels: Out<Address>, room: u32, library: Handle) -> Result<()> {
        let names = loaded(library)?.kernel_names().into_iter().filter_map(|name| CString::new(name).ok());
        kernels.set_all(names.take(room as usize).map(|name| registry().kernel_handle(library, &name)))
    }

    #[driver(cuLibraryGetGlobal, cuModuleGetGlobal_v2)]
    fn cudaLibraryGetGlobal(address: Out<Address>, bytes: Out<u64>, library: Handle, name: In<c_char>) -> Result<()> {
        let variable = loaded(library)?.variable(&name.text()?.to_string_lossy()).ok_or(Status::SymbolNotFound)?;
        address.set_if_wanted(variable.address);
        bytes.set_if_wanted(variable.bytes);
        Ok(())
    }

    #[driver(cuLibraryGetManaged)]
    fn cudaLibraryGetManaged(address: Out<Address>, bytes: Out<u64>, library: Handle, name: In<c_char>) -> Result<()> {
        let variable = loaded(library)?.variable(&name.text()?.to_string_lossy());
        variable.filter(|variable| variable.kind == MemoryKind::ManagedVariable).ok_or(Status::SymbolNotFound)?;
        cudaLibraryGetGlobal(address, bytes, library, name)
    }
);

pub fn read(path: In<c_char>) -> Result<Vec<u8>> {
    fs::read(OsStr::from_bytes(path.text()?.to_bytes())).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Status::FileNotFound,
        _ => Status::OperatingSystem,
    })
}

pub fn load(library: Out<Handle>, code: impl crate::registry::Image) -> Result<()> {
    library.require()?;
    // First, so that it has a say in the choice of GPU if this call starts the device.
    let handle = register_image(code);
    match loaded(handle) {
        Ok(_) => library.set(handle),
        Err(error) => __cudaUnregisterFatBinary(handle).and(Err(error)),
    }
}

/// A library needs no context to be current.
pub fn loaded(library: Handle) -> Result<Module> {
    Context::current_or_primary()?.module(library)
}

pub fn kernel_handle(library: Handle, name: In<c_char>) -> Result<Address> {
    let name = name.text()?;
    let is_known = loaded(library)?.kernel_names().iter().any(|known| known.as_bytes() == name.to_bytes());
    is_known.then(|| registry().kernel_handle(library, name)).ok_or(Status::SymbolNotFound)
}
