//! Modules: device code with its variables in device memory.

mod amd;
mod ptx;
mod shader;
mod tensor_cores;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use softwarp_memory::{self as memory, AllocationOptions, Owner, Storage};

use crate::device::kernel::Compiled;
use crate::device::kernel::registers::RegisterCount;
use crate::device::{Allocation, Device, DeviceError, Kernel, MemoryKind, Result};

pub(crate) use amd::AmdKernel;
pub use ptx::fatbin_length;

/// Contents code. Its variables last until it, its kernels and their launches are all gone.
#[derive(Clone)]
pub struct Module(Arc<Contents>);

struct Contents {
    device: Device,
    code: Box<dyn FrontEnd>,
    variables: Arc<Variables>,
    kernels: Mutex<HashMap<String, Result<Arc<Compiled>>>>,
}

/// The modules that have been loaded from one image, on any device. They share its managed variables.
#[derive(Default)]
pub struct Instances(Mutex<Vec<Weak<Contents>>>);

impl Instances {
    /// Gives `load` the managed variables of a module that is still loaded.
    fn add(&self, load: impl FnOnce(Option<Arc<Variables>>) -> Result<Module>) -> Result<Module> {
        let mut loaded = self.0.lock();
        loaded.retain(|module| module.strong_count() > 0);
        let module = load(loaded.iter().find_map(|module| module.upgrade()?.variables.managed.clone()))?;
        loaded.push(Arc::downgrade(&module.0));
        Ok(module)
    }
}

/// What a front end has read. Each method gives `None` for a name that it does not have.
trait FrontEnd: Send + Sync {
    fn kernel(&self, device: &Device, name: &str) -> Option<Result<Lowered>>;
    fn kernel_names(&self) -> Vec<String>;
    fn has_kernel(&self, name: &str) -> bool;
    /// The name of the kernel that device code has this address for.
    fn kernel_at(&self, _address: u64) -> Option<&str> {
        None
    }
    /// Its address and its size.
    fn variable(&self, name: &str) -> Option<(u64, u64, MemoryKind)>;
}

pub(crate) struct Lowered {
    pub kernel: softwarp_ir::Kernel,
    pub target: u32,
    /// What the compiler gave a thread, if that is known.
    pub registers: Option<RegisterCount>,
    pub amd: Option<AmdKernel>,
    /// Empty unless there is a debugger.
    pub dwarf: Vec<softwarp_ir::debug_info::DebugUnit>,
}

/// Frees a module's memory when dropped.
pub(crate) struct Variables {
    environment: Arc<softwarp_exec::Environment>,
    allocations: Vec<Arc<memory::Allocation>>,
    managed: Option<Arc<Variables>>,
}

impl Variables {
    fn new(device: &Device) -> Self {
        Self { environment: device.0.environment.clone(), allocations: Vec::new(), managed: None }
    }

    fn allocate(&mut self, bytes: u64, storage: Storage, owner: Owner) -> Result<u64> {
        // Another device may still use a managed variable.
        let policy = AllocationOptions { outlives_reset: storage == Storage::Managed, ..AllocationOptions::default() };
        let allocation =
            self.environment.memory.allocate_with(bytes, storage, owner, policy).ok_or(DeviceError::OutOfMemory)?;
        let address = allocation.address;
        self.allocations.push(allocation);
        Ok(address)
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        for allocation in &self.allocations {
            self.environment.memory.free(allocation.address, allocation.owner);
        }
    }
}

impl Module {
    fn new(device: &Device, code: impl FrontEnd + 'static, variables: Variables) -> Self {
        let (code, variables) = (Box::new(code), Arc::new(variables));
        Self(Arc::new(Contents { device: device.clone(), code, variables, kernels: Mutex::default() }))
    }

    /// Finds a kernel by its name in the code. An unsupported instruction is an error here, for the
    /// kernels that can reach it.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let Contents { device, code, variables, kernels } = &*self.0;
        let compile = || {
            let _call = device.0.scheduler.begin_slow_call();
            let missing = || DeviceError::NotFound(format!("the module has no kernel called `{name}`"));
            let lowered = code.kernel(device, name).ok_or_else(missing)??;
            Compiled::new(lowered, variables.clone(), device).map(Arc::new)
        };
        let compiled = kernels.lock().entry(name.to_owned()).or_insert_with(compile).clone()?;
        Ok(Kernel { device: device.clone(), module: self.clone(), compiled, preferred_carveout: None, fixed: None })
    }

    pub(crate) fn kernel_at(&self, address: u64) -> Option<Result<Kernel>> {
        self.0.code.kernel_at(address).map(|name| self.kernel(name))
    }

    pub(crate) fn device(&self) -> &Device {
        &self.0.device
    }

    /// Finds a global or constant variable by its name in the code.
    pub fn variable(&self, name: &str) -> Option<Allocation> {
        let (address, bytes, kind) = self.0.code.variable(name)?;
        let id = self.0.device.allocation_at(address).map_or(0, |whole| whole.id);
        let (device, context) = (self.0.device.ordinal(), self.0.device.context());
        Some(Allocation { address, bytes, kind, device, context, id, is_mapping: false })
    }

    pub(crate) fn has_kernel(&self, name: &str) -> bool {
        self.0.code.has_kernel(name)
    }

    pub fn kernel_names(&self) -> Vec<String> {
        self.0.code.kernel_names()
    }
}
