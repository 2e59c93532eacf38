//! Loads registered images onto the device, each when it is first needed.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Symbol;
use crate::device::{Allocation, Kernel, MemoryKind, Module};
use crate::platform::{Address, Context, Error, Handle, Result};

/// A kernel in one context.
pub struct Function {
    pub symbol: Symbol,
    pub kernel: Kernel,
    pub settings: Mutex<FunctionSettings>,
    pub staged: Mutex<StagedLaunch>,
}

/// What the program has set for one kernel.
#[derive(Clone, Copy, Default)]
pub struct FunctionSettings {
    /// The share of an SM's L1 that should be shared memory, in per cent.
    pub carveout: Option<u32>,
    pub cache: CacheConfig,
    /// In blocks. All 0 unless it has been set.
    pub cluster: [u32; 3],
    pub allows_large_clusters: bool,
    /// The API's own number, which is only kept.
    pub cluster_policy: u32,
}

/// A launch that the program sets up call by call.
#[derive(Clone, Default)]
pub struct StagedLaunch {
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: Vec<u8>,
}

/// A coarser way to ask for a carveout.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CacheConfig {
    #[default]
    NoPreference,
    SharedMemory,
    L1,
    Equal,
}

impl CacheConfig {
    fn carveout(self) -> Option<u32> {
        match self {
            Self::NoPreference => None,
            Self::SharedMemory => Some(100),
            Self::L1 => Some(0),
            Self::Equal => Some(50),
        }
    }
}

/// Whether a launch may have sizes that only some GPUs allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Portability {
    Required,
    Waived,
}

impl Function {
    /// The most dynamic shared memory that a block can have.
    pub fn shared_limit(&self, portability: Portability) -> u32 {
        let portable = self.kernel.device().description().block.max_shared_bytes;
        match portability {
            Portability::Required => portable.saturating_sub(self.kernel.code().declared_shared_bytes()),
            Portability::Waived => self.kernel.most_dynamic_shared_bytes(),
        }
    }

    pub fn required_cluster(&self) -> Option<[u32; 3]> {
        let set = Some(self.settings.lock().cluster).filter(|size| *size != [0; 3]);
        self.kernel.code().bounds.required_cluster.or(set)
    }
}

/// Failures are kept too, so that a loop of launches does not parse a bad image again and again.
type LoadCache<K, V> = Mutex<HashMap<K, Result<V>>>;

#[derive(Default)]
pub(crate) struct Modules {
    images: LoadCache<Handle, Module>,
    functions: LoadCache<(Handle, Address), Arc<Function>>,
}

impl Modules {
    pub fn unload(&self, image: Handle) {
        self.functions.lock().retain(|(owner, _), _| *owner != image);
        self.images.lock().remove(&image);
    }
}

impl Context {
    pub fn module(&self, image: Handle) -> Result<Module> {
        self.modules.images.lock().entry(image).or_insert_with(|| self.load(image)).clone()
    }

    /// The kernel whose stand-in on the host is at `address`.
    pub fn function(&self, address: Address) -> Result<Arc<Function>> {
        let symbol = self.platform.registry()?.kernels.get(&address).cloned().ok_or(Error::UnknownKernel)?;
        let key = (symbol.image, address);
        let find = || {
            let kernel = self.module(symbol.image)?.kernel(&symbol.name.to_string_lossy())?;
            (self.platform.interface.on_first_use)(&kernel);
            Ok(Arc::new(Function { symbol, kernel, settings: Mutex::default(), staged: Mutex::default() }))
        };
        self.modules.functions.lock().entry(key).or_insert_with(find).clone()
    }

    /// The kernel's own setting goes before its cache configuration, and that before the context's.
    pub fn preferred_carveout(&self, function: &Function) -> Option<u32> {
        let FunctionSettings { carveout, cache, .. } = *function.settings.lock();
        carveout.or(cache.carveout()).or_else(|| self.preferences.lock().cache.carveout())
    }

    /// The variable whose stand-in on the host is at `address`. A managed one is its own stand-in.
    pub fn variable(&self, address: Address) -> Result<Allocation> {
        let symbol = self.platform.registry()?.variables.get(&address).cloned();
        let is_variable =
            |kind| kind == MemoryKind::ManagedVariable || self.managed_variables.lock().contains(&address);
        let variable = match symbol {
            Some(symbol) => self.module(symbol.image)?.variable(&symbol.name.to_string_lossy()),
            None => self
                .device
                .allocation_at(address)
                .filter(|variable| variable.address == address && is_variable(variable.kind)),
        };
        variable.ok_or(Error::UnknownVariable)
    }

    fn load(&self, image: Handle) -> Result<Module> {
        // Held throughout, so that another thread's `dlclose` cannot take the image away.
        let registry = self.platform.registry()?;
        let module = registry.images.get(&image).ok_or(Error::InvalidHandle)?.load(&self.device)?;
        for (pointer, symbol) in registry.managed.iter().filter(|(_, symbol)| symbol.image == image) {
            module.variable(&symbol.name.to_string_lossy()).inspect(|variable| pointer.set(variable.address));
        }
        Ok(module)
    }
}
