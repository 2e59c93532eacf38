//! What the program's start-up code has told us of its images, kernels and variables.
//!
//! A program names a kernel or a variable by the address of a stand-in on the host. This outlasts a reset.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard};

use softwarp_process::lock;

use crate::abi::Address;
use crate::handles::Handle;
use crate::image::Image;

#[derive(Clone)]
pub struct Symbol {
    pub image: Handle,
    /// Its name in the image.
    pub name: Arc<CStr>,
}

pub struct Registry {
    pub images: BTreeMap<Handle, Image>,
    pub kernels: BTreeMap<Address, Symbol>,
    pub variables: BTreeMap<Address, Symbol>,
    /// By the address of the pointer through which host code reaches each.
    pub managed: BTreeMap<Address, Symbol>,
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
    pub fn remove(&mut self, image: Handle) {
        self.images.remove(&image);
        for symbols in [&mut self.kernels, &mut self.variables, &mut self.managed] {
            symbols.retain(|_, symbol| symbol.image != image);
        }
    }
}
