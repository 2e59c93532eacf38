//! What the program's start-up code has told us of its images, kernels and variables.
//!
//! A program names a kernel or a variable by the address of a stand-in on the host. This outlasts a reset.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard};

use softwarp_runtime::device::{Device, Module};
use softwarp_runtime::process::{available, lock};

use crate::abi::Address;
use crate::handles::Handle;
use crate::status::Result;

/// Device code. Nothing is parsed until it is loaded: most programs register far more than they use.
pub trait Image: Any + Send {
    /// # Safety
    ///
    /// The image must still be registered.
    unsafe fn load(&self, device: &Device) -> Result<Module>;
}

#[derive(Clone)]
pub struct Symbol {
    pub image: Handle,
    /// Its name in the image.
    pub name: Arc<CStr>,
}

pub struct Registry {
    pub images: BTreeMap<Handle, Box<dyn Image>>,
    pub kernels: BTreeMap<Address, Symbol>,
    pub variables: BTreeMap<Address, Symbol>,
    /// By the address of the pointer through which host code reaches each.
    pub managed: BTreeMap<Address, Symbol>,
}

/// Does not start the device, so a program may still fork freely.
pub fn register_image(image: impl Image) -> Handle {
    let handle = Handle::fresh();
    if available().is_ok() {
        registry().images.insert(handle, Box::new(image));
    }
    handle
}

pub fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        images: BTreeMap::new(),
        kernels: BTreeMap::new(),
        variables: BTreeMap::new(),
        managed: BTreeMap::new(),
    });
    lock(&REGISTRY)
}

impl Registry {
    /// A handle that serves as the stand-in of a kernel in code that the program has loaded itself.
    pub fn kernel_handle(&mut self, image: Handle, name: &CStr) -> Address {
        /// No host function has an address with this bit.
        const TAG: Address = 1 << 62;
        let known = self.kernels.range(TAG..).find(|(_, symbol)| symbol.image == image && *symbol.name == *name);
        let handle = known.map_or_else(|| TAG | Handle::fresh().0 as Address, |(&handle, _)| handle);
        self.kernels.entry(handle).or_insert_with(|| Symbol { image, name: name.into() });
        handle
    }

    pub fn remove(&mut self, image: Handle) {
        self.images.remove(&image);
        for symbols in [&mut self.kernels, &mut self.variables, &mut self.managed] {
            symbols.retain(|_, symbol| symbol.image != image);
        }
    }
}
