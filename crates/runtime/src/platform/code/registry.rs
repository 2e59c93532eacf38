//! What the program's start-up code has told us of its images, kernels and variables.
//!
//! A program names a kernel or a variable by the address of a stand-in on the host. This outlasts a reset.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::MutexGuard;

use crate::device::{Device, Module};
use crate::platform::{Address, Caller, Error, Handle, Platform, Result};
use crate::process::{available, flush_output};

/// Device code. Nothing is parsed until it is loaded: most programs register far more than they use.
pub trait CodeImage: Any + Send {
    fn load(&self, device: &Device) -> Result<Module>;
}

#[derive(Clone)]
pub struct Symbol {
    pub image: Handle,
    /// Its name in the image.
    pub name: Arc<CStr>,
}

/// A variable of the program's through which host code reaches a managed variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPointer(Address);

#[allow(unsafe_code, reason = "it is in the program's memory")]
impl HostPointer {
    /// # Safety
    ///
    /// `address` must be that of a pointer that the program lets us set, for as long as this is kept.
    pub unsafe fn at(address: Address) -> Self {
        Self(address)
    }

    /// It is atomic, since loading the image on one more device sets it again while other threads may read it.
    fn cell(&self) -> &AtomicU64 {
        // SAFETY: the promise to `at`.
        unsafe { AtomicU64::from_ptr(self.0 as *mut Address) }
    }

    fn is_set(self) -> bool {
        self.cell().load(Ordering::Relaxed) != 0
    }

    pub fn set(self, target: Address) {
        self.cell().store(target, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub struct Registry {
    pub images: BTreeMap<Handle, Box<dyn CodeImage>>,
    pub kernels: BTreeMap<Address, Symbol>,
    pub variables: BTreeMap<Address, Symbol>,
    pub managed: BTreeMap<HostPointer, Symbol>,
    /// The stand-ins that `kernel_handle` has made, by image and name.
    handles: BTreeMap<Handle, BTreeMap<Arc<CStr>, Address>>,
}

impl Registry {
    /// A handle that serves as the stand-in of a kernel in code that the program has loaded itself.
    pub fn kernel_handle(&mut self, image: Handle, name: &CStr) -> Address {
        /// No host function has an address with this bit.
        const TAG: Address = 1 << 62;
        let known = self.handles.entry(image).or_default().entry(name.into());
        let handle = *known.or_insert_with(|| TAG | Handle::fresh().0 as Address);
        self.kernels.entry(handle).or_insert_with(|| Symbol { image, name: name.into() });
        handle
    }
}

impl Platform {
    pub fn registry(&self) -> Result<MutexGuard<'_, Registry>> {
        available()?;
        Ok(self.registry.lock())
    }

    /// It starts no device.
    pub fn register_image(&self, image: impl CodeImage) -> Handle {
        let handle = Handle::fresh();
        if let Ok(mut registry) = self.registry() {
            registry.images.insert(handle, Box::new(image));
        }
        handle
    }

    /// Its launches keep what they need.
    pub fn unregister_image(&self, image: Handle) {
        if let Ok(mut registry) = self.registry() {
            registry.images.remove(&image);
            registry.handles.remove(&image);
            registry.kernels.retain(|_, symbol| symbol.image != image);
            registry.variables.retain(|_, symbol| symbol.image != image);
            registry.managed.retain(|_, symbol| symbol.image != image);
        }
        for context in self.contexts() {
            flush_output(&context.device);
            context.modules.unload(image);
        }
    }
}

impl Caller {
    /// Registers code that the program loads itself, unless the device cannot load it.
    pub fn load_image(&self, image: impl CodeImage) -> Result<Handle> {
        // First, so that it has a say in the choice of GPU if this call starts the device.
        let handle = self.platform.register_image(image);
        self.module(handle).map(|_| handle).inspect_err(|_| self.platform.unregister_image(handle))
    }

    /// It needs no context to be current.
    pub fn module(&self, image: Handle) -> Result<Module> {
        self.current_or_primary()?.module(image)
    }

    /// The stand-in of a kernel in code that the program has loaded itself.
    pub fn find_kernel(&self, image: Handle, name: &CStr) -> Result<Address> {
        let module = self.module(image)?;
        name.to_str().ok().filter(|name| module.has_kernel(name)).ok_or(Error::NotFound)?;
        Ok(self.platform.registry()?.kernel_handle(image, name))
    }

    /// Gives the current context's variables their initial values again.
    pub fn reset_variables(&self) -> Result<()> {
        let (context, registry) = (self.for_waiting()?, self.platform.registry()?);
        let images = Vec::from_iter(registry.variables.values().chain(registry.managed.values()).map(|it| it.image));
        drop(registry);
        // A fault stays for later calls to return.
        let _ = context.synchronize();
        images.into_iter().for_each(|image| context.modules.unload(image));
        Ok(())
    }

    /// For after a reset. Host code asks for its managed variables only once, so its pointers to them are set again
    /// now.
    pub fn renew_host_pointers(&self) -> Result<()> {
        let registry = self.platform.registry()?;
        let in_use = registry.managed.iter().filter(|(pointer, _)| pointer.is_set());
        let images = Vec::from_iter(in_use.map(|(_, symbol)| symbol.image));
        drop(registry);
        images.into_iter().try_for_each(|image| self.context()?.module(image).map(drop))
    }
}
