//! Loads registered images onto the device, each when it is first needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use softwarp_runtime::device::{Allocation, Device, MemoryKind, Module};
use softwarp_runtime::process::lock;

use crate::abi::Address;
use crate::carveout::Preference;
use crate::context::Context;
use crate::handles::Handle;
use crate::kernel_launch::Prepared;
use crate::kernel_launch::attribute::{ALLOW_NON_PORTABLE, REQUIRE_PORTABLE};
use crate::registry::{Symbol, registry};
use crate::status::{Result, Status};

pub struct Function {
    pub symbol: Symbol,
    pub kernel: softwarp_runtime::device::Kernel,
    pub preference: Mutex<Preference>,
    pub prepared: Mutex<Prepared>,
}

impl Function {
    /// The most dynamic shared memory under a `cudaSharedMemoryMode`, unless that leaves it to the kernel's limit.
    pub fn shared_limit(&self, mode: u32) -> Option<u32> {
        let portable = self.kernel.device().description().block.max_shared_bytes;
        match mode {
            REQUIRE_PORTABLE => Some(portable.saturating_sub(self.kernel.code().declared_shared_bytes())),
            ALLOW_NON_PORTABLE => Some(self.kernel.most_dynamic_shared_bytes()),
            _ => None,
        }
    }

    pub fn required_cluster(&self) -> Option<[u32; 3]> {
        let set = Some(lock(&self.preference).cluster).filter(|size| *size != [0; 3]);
        self.kernel.code().bounds.required_cluster.or(set)
    }
}

/// Failures are kept too, so that a loop of launches does not parse a bad image again and again.
type Cache<K, V> = Mutex<HashMap<K, Result<V>>>;

#[derive(Default)]
pub struct Modules {
    images: Cache<Handle, Module>,
    functions: Cache<(Handle, Address), Arc<Function>>,
}

impl Modules {
    pub fn unload(&self, image: Handle) {
        lock(&self.functions).retain(|(owner, _), _| *owner != image);
        lock(&self.images).remove(&image);
    }
}

impl Context {
    pub fn module(&self, image: Handle) -> Result<Module> {
        lock(&self.modules.images).entry(image).or_insert_with(|| load(&self.device, image)).clone()
    }

    /// The kernel whose stand-in on the host is at `address`.
    pub fn function(&self, address: Address) -> Result<Arc<Function>> {
        let symbol = registry().kernels.get(&address).cloned().ok_or(Status::InvalidDeviceFunction)?;
        let key = (symbol.image, address);
        let find = || {
            let kernel = self.module(symbol.image)?.kernel(&symbol.name.to_string_lossy())?;
            self.note_newer_target(kernel.attributes().target);
            Ok(Arc::new(Function { symbol, kernel, preference: Mutex::default(), prepared: Mutex::default() }))
        };
        lock(&self.modules.functions).entry(key).or_insert_with(find).clone()
    }

    fn note_newer_target(&self, target: u32) {
        let (major, minor) = self.gpu().compute_capability;
        if self.gpu().historical.is_some() {
            softwarp_runtime::process::note(format!(
                "running today's PTX on a model of the {}, which could never run it; what that chip lacked is emulated",
                self.gpu().product
            ));
        } else if self.gpu().design().amd_target.is_none() && target > 10 * major + minor {
            softwarp_runtime::process::note(format!(
                "running PTX for sm_{target} on a GPU of sm_{major}{minor}, since CUDA 13 cannot build for it; \
                 a card would refuse the code"
            ));
        }
    }

    /// The variable whose stand-in on the host is at `address`. A managed one is its own stand-in.
    pub fn variable(&self, address: Address) -> Result<Allocation> {
        let symbol = registry().variables.get(&address).cloned();
        let is_variable =
            |kind| kind == MemoryKind::ManagedVariable || lock(&self.managed_variables).contains(&address);
        let variable = match symbol {
            Some(symbol) => self.module(symbol.image)?.variable(&symbol.name.to_string_lossy()),
            None => self
                .device
                .allocation_at(address)
                .filter(|variable| variable.address == address && is_variable(variable.kind)),
        };
        variable.ok_or(Status::InvalidSymbol)
    }
}

fn load(device: &Device, handle: Handle) -> Result<Module> {
    // Held throughout, so that another thread's `dlclose` cannot take the image away.
    let registry = registry();
    let image = registry.images.get(&handle).ok_or(Status::InvalidResourceHandle)?;
    // SAFETY: the image is registered.
    let module = unsafe { image.load(device) }?;
    for (&pointer, symbol) in registry.managed.iter().filter(|(_, symbol)| symbol.image == handle) {
        if let Some(variable) = module.variable(&symbol.name.to_string_lossy()) {
            // SAFETY: the program registered this pointer for us to set, and it lasts as long as the image.
            unsafe { (pointer as *mut Address).write(variable.address) };
        }
    }
    Ok(module)
}
