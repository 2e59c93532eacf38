//! A context: the streams, modules, memory and fault that end together. A device's primary one lasts from its first use
//! until it is reset, and a program can create others.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use softwarp_arch::Gpu;

use super::{Address, Binding, Caller, Error, Handle, Hints, Interface, Platform, Result, Stream};
use crate::device::{Allocation, Config, Device, DeviceError, Limit, StreamKind};
use crate::platform::caller::refuse_callbacks;
use crate::platform::code::{CacheConfig, Modules};
use crate::platform::error::FAULT_SEEN;
use crate::process;
use crate::process::{available, flush_output};

pub struct Context {
    pub(super) platform: &'static Platform,
    pub binding: Binding,
    /// A primary context keeps its handle across a reset, and gets a new id.
    pub id: u64,
    pub device: Device,
    /// A caller under the implicit rule has used it, and those never release a context.
    pub is_used_implicitly: AtomicBool,
    pub(super) legacy_stream: Arc<Stream>,
    pub(super) modules: Modules,
    /// The managed allocations that stand for variables. They cannot be freed.
    pub managed_variables: Mutex<HashSet<Address>>,
    pub preferences: Mutex<Preferences>,
}

/// What a program can set for a context, and read back.
#[derive(Default)]
pub struct Preferences {
    /// The API's own, which are only kept.
    pub flags: u32,
    /// Synchronous copies and fills wait even within device memory.
    pub transfers_wait: bool,
    pub cache: CacheConfig,
    pub limits: Hints<u64>,
}

impl Platform {
    pub(super) fn start_primary(&'static self, ordinal: u32) -> Result<Arc<Context>> {
        self.initialise();
        let binding = self.primary_binding(ordinal)?;
        let mut contexts = self.contexts.lock();
        if let Some(context) = contexts.get(&binding.handle) {
            return Ok(context.clone());
        }
        let context = Context::start(self, binding, (self.interface.gpu)(self)?, ordinal)?;
        contexts.insert(binding.handle, context.clone());
        Ok(context)
    }

    /// Those that have been started.
    pub fn contexts(&self) -> Vec<Arc<Context>> {
        available().map(|()| self.contexts.lock().values().cloned().collect()).unwrap_or_default()
    }

    /// Unlike [`Caller::bound`], this and the next two start none.
    pub fn context(&self, handle: Handle) -> Option<Arc<Context>> {
        available().ok().and_then(|()| self.contexts.lock().get(&handle).cloned())
    }

    pub fn started_primary(&self, ordinal: u32) -> Option<Arc<Context>> {
        self.context(self.primary_binding(ordinal).ok()?.handle)
    }

    pub fn owner_of(&self, allocation: Allocation) -> Option<Arc<Context>> {
        self.contexts().into_iter().find(|context| context.device.context() == allocation.context)
    }

    /// The next use of a primary context starts it afresh.
    pub fn destroy_context(&self, binding: Binding) -> Result<()> {
        refuse_callbacks()?;
        available()?;
        if let Some(context) = self.context(binding.handle) {
            // Outside the lock, since a pending callback may make a query. A fault is what a reset clears.
            let _ = context.device.synchronize();
            let mut contexts = self.contexts.lock();
            if contexts.remove(&binding.handle).is_some() {
                process::stop(&context.device);
                self.forget(&context);
            }
        }
        if self.contexts().iter().all(|context| context.device.status().is_ok()) {
            FAULT_SEEN.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    fn forget(&self, Context { binding, device, .. }: &Context) {
        self.captures.abandon_context(*binding);
        self.streams.remove_all(|stream| stream.context == *binding);
        self.events.remove_all(|event| event.context.binding == *binding);
        self.arrays.remove_all(|array| array.context == *binding);
        self.textures.lock().retain(|address, _| device.allocation_at(*address).is_some());
        self.ipc.forget(device.context());
        self.allocations.forget_freed(device);
    }
}

impl Caller {
    /// Another context on a device's GPU, with its own streams, limits and fault.
    pub fn create_context(&self, ordinal: u32) -> Result<Arc<Context>> {
        let (platform, primary) = (self.platform, self.primary(ordinal)?);
        let number = process::new_context();
        let context = Context::start(platform, Binding { handle: Handle::fresh(), ordinal }, primary.gpu(), number)?;
        platform.contexts.lock().insert(context.binding.handle, context.clone());
        Ok(context)
    }
}

impl Context {
    /// A primary context's `number` is its ordinal.
    fn start(platform: &'static Platform, binding: Binding, gpu: &Gpu, number: u32) -> Result<Arc<Self>> {
        let (Interface { names, exit, .. }, space) = (platform.interface, platform.space.clone());
        let config = Config { space, ordinal: binding.ordinal, context: number, names, ..Config::new(gpu.clone()) };
        let device = process::start(config, exit)?;
        let legacy_stream = Arc::new(Stream::new(platform, binding, device.default_queue(), StreamKind::Blocking));
        let (is_used_implicitly, modules, managed_variables, preferences) = Default::default();
        let id = Handle::fresh().id().into();
        Ok(Arc::new(Self {
            platform,
            binding,
            id,
            device,
            is_used_implicitly,
            legacy_stream,
            modules,
            managed_variables,
            preferences,
        }))
    }

    pub fn ordinal(&self) -> u32 {
        self.binding.ordinal
    }

    pub fn gpu(&self) -> &Gpu {
        self.device.description()
    }

    pub fn synchronize(&self) -> Result<()> {
        after_waiting(&self.device, self.device.synchronize())
    }

    /// Waits for the work that runs under the old limit.
    pub fn set_limit(&self, limit: Limit, bytes: u64) -> Result<()> {
        self.synchronize()?;
        Ok(self.device.set_limit(limit, bytes)?)
    }

    pub fn allocation_at(&self, address: Address) -> Result<Allocation> {
        self.device.allocation_at(address).ok_or(Error::InvalidValue)
    }
}

/// Takes the result of waiting for a device. That is when what kernels have printed appears.
pub(super) fn after_waiting(device: &Device, result: Result<(), DeviceError>) -> Result<()> {
    flush_output(device);
    Ok(result?)
}

/// Takes the answer to whether a device has finished something.
pub(super) fn after_polling(device: &Device, done: Result<bool, DeviceError>) -> Result<()> {
    if let Ok(false) = done {
        // A program that polls in a loop competes with the kernel for the host's cores.
        std::thread::yield_now();
        return Err(Error::NotReady);
    }
    after_waiting(device, done.map(drop))
}
