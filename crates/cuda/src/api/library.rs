//! Code that a program loads itself. It is registered as the program's own is, and its kernels get handles that serve
//! as stand-ins. So a library and a module are the same thing, as are a kernel and a function.

use std::ffi::{CString, c_char};

use softwarp_capi::abi::{In, Out};
use softwarp_capi::calls::{load_module, module_get_global, read_file};
use softwarp_capi::{Call, export};
use softwarp_runtime::device::MemoryKind;
use softwarp_runtime::platform::{Address, Error, Handle, Result};

use crate::image::CopiedCode;

export!(
    /// The options are for a compiler, and nothing is compiled to machine code.
    #[also(driver::cuLibraryLoadData)]
    fn cudaLibraryLoadData(call: Call, library: Out<Handle>, image: In<u8>) -> Result<()> {
        load_module(call, library, CopiedCode::copied_from(image)?)
    }

    #[also(driver::cuLibraryLoadFromFile)]
    fn cudaLibraryLoadFromFile(call: Call, library: Out<Handle>, path: In<c_char>) -> Result<()> {
        load_module(call, library, CopiedCode::new(vec![read_file(path)?]))
    }

    #[also(driver::cuLibraryGetKernel)]
    fn cudaLibraryGetKernel(call: Call, kernel: Out<Address>, library: Handle, name: In<c_char>) -> Result<()> {
        kernel.set(call.find_kernel(library, name.text()?)?)
    }

    #[also(driver::cuLibraryGetKernelCount, driver::cuModuleGetFunctionCount)]
    fn cudaLibraryGetKernelCount(call: Call, count: Out<u32>, library: Handle) -> Result<()> {
        count.set(call.module(library)?.kernel_names().len() as u32)
    }

    #[also(driver::cuLibraryEnumerateKernels, driver::cuModuleEnumerateFunctions)]
    fn cudaLibraryEnumerateKernels(call: Call, kernels: Out<Address>, room: u32, library: Handle) -> Result<()> {
        let names = call.module(library)?.kernel_names().into_iter().filter_map(|name| CString::new(name).ok());
        let mut registry = call.platform.registry()?;
        kernels.set_all(names.take(room as usize).map(|name| registry.kernel_handle(library, &name)))
    }

    #[also(driver::cuLibraryGetManaged)]
    fn cudaLibraryGetManaged(
        call: Call,
        address: Out<Address>,
        bytes: Out<u64>,
        library: Handle,
        name: In<c_char>,
    ) -> Result<()> {
        let variable = call.module(library)?.variable(&name.text()?.to_string_lossy());
        variable.filter(|variable| variable.kind == MemoryKind::ManagedVariable).ok_or(Error::NotFound)?;
        module_get_global(call, address, bytes, library, name)
    }
);
