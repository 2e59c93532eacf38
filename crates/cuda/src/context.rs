//! A context: the streams, modules, memory and fault that end together. A device's primary one lasts from its first use
//! until `cudaDeviceReset`, and the driver can create others.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use softwarp_arch::Gpu;
use softwarp_runtime::device::{Allocation, Device};
use softwarp_runtime::process::{self, lock};

use crate::abi::Address;
use crate::advice::Advice;
use crate::carveout::CacheConfig;
use crate::current::{self, Binding};
use crate::dialect::{Dialect, Kind};
use crate::graph::capture;
use crate::handles::Handle;
use crate::modules::Modules;
use crate::status::{Result, Status};
use crate::streams::Streams;
use crate::{arrays, events, ipc_memory, textures};

static CONTEXTS: Mutex<BTreeMap<Handle, Arc<Context>>> = Mutex::new(BTreeMap::new());
static INITIALISED: AtomicBool = AtomicBool::new(false);
/// By the first address of the managed allocation.
pub static ADVICE: Mutex<BTreeMap<Address, Advice>> = Mutex::new(BTreeMap::new());
/// The flags of pinned and registered memory, by its first address.
pub static HOST_FLAGS: Mutex<BTreeMap<Address, u32>> = Mutex::new(BTreeMap::new());

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub struct Context {
    pub binding: Binding,
    /// A primary context keeps its handle across a reset, and gets a new id.
    pub id: u64,
    pub device: Device,
    is_hip: bool,
    /// The runtime never lets go of a primary context.
    pub used_by_runtime: AtomicBool,
    pub streams: Streams,
    pub modules: Modules,
    /// The managed allocations that stand for variables, as HIP's do. They cannot be freed.
    pub managed_variables: Mutex<HashSet<Address>>,
    pub preferences: Mutex<Preferences>,
}

/// What a program can set and read back.
#[derive(Default)]
pub struct Preferences {
    pub flags: u32,
    pub cache: CacheConfig,
    pub limits: HashMap<u32, u64>,
}

impl Context {
    /// The thread's current one. For a query, which still works after a fault.
    pub fn get() -> Result<Arc<Self>> {
        let context = Self::current_or_primary()?;
        match (current::top(), Dialect::current().kind) {
            (None, Kind::Driver) => return Err(Status::DeviceUninitialized),
            (Some(_), Kind::Driver) => return Ok(context),
            (None, _) => current::replace(context.binding),
            (Some(_), _) => {}
        }
        context.used_by_runtime.store(true, Ordering::Relaxed);
        Ok(context)
    }

    /// For a call that needs no context to be current.
    pub fn current_or_primary() -> Result<Arc<Self>> {
        current::top().map_or_else(|| Self::of(current::ordinal()), Self::bound)
    }

    pub fn bound(binding: Binding) -> Result<Arc<Self>> {
        process::available()?;
        if binding.is_primary() {
            Self::of(binding.ordinal)
        } else {
            Self::named(binding.handle).ok_or(Status::ContextIsDestroyed)
        }
    }

    /// A device's primary one.
    pub fn of(ordinal: c_int) -> Result<Arc<Self>> {
        process::available()?;
        let dialect = Dialect::current();
        match dialect.kind {
            Kind::Driver if !INITIALISED.load(Ordering::Relaxed) => return Err(Status::InitializationError),
            _ => Self::initialise(),
        }
        let binding = Binding::primary(ordinal)?;
        let (mut contexts, is_hip) = (lock(&CONTEXTS), dialect.kind == Kind::Hip);
        // A device runs one vendor's code, so a call through the other's API is refused here.
        if contexts.get(&binding.handle).is_none_or(|context| context.is_hip != is_hip) {
            contexts.insert(binding.handle, Arc::new(Self::new(binding, (dialect.device)(ordinal as u32)?, is_hip)));
        }
        Ok(contexts[&binding.handle].clone())
    }

    pub fn create(ordinal: c_int, flags: u32) -> Result<Binding> {
        let device = process::add_context(&Self::of(ordinal)?.device)?;
        let context = Self::new(Binding { handle: Handle::fresh(), ordinal }, device, false);
        let binding = context.binding;
        lock(&context.preferences).flags = flags;
        lock(&CONTEXTS).insert(binding.handle, Arc::new(context));
        Ok(binding)
    }

    pub fn initialise() {
        INITIALISED.store(true, Ordering::Relaxed);
    }

    /// For a call that uses the device. It fails once a kernel has faulted.
    pub fn active() -> Result<Arc<Self>> {
        let context = Self::for_waiting()?;
        context.device.status().inspect_err(|_| context.flush_output())?;
        Ok(context)
    }

    /// For a call that waits. Even after a fault there may be callbacks to wait for.
    pub fn for_waiting() -> Result<Arc<Self>> {
        refuse_callbacks()?;
        Self::get()
    }

    /// Those that have been started.
    pub fn existing() -> Vec<Arc<Self>> {
        process::available().map(|()| lock(&CONTEXTS).values().cloned().collect()).unwrap_or_default()
    }

    /// Unlike [`Self::bound`], this and the next two start none.
    pub fn named(handle: Handle) -> Option<Arc<Self>> {
        process::available().ok().and_then(|()| lock(&CONTEXTS).get(&handle).cloned())
    }

    pub fn existing_of(ordinal: c_int) -> Option<Arc<Self>> {
        Self::named(Binding::primary(ordinal).ok()?.handle)
    }

    pub fn owner_of(allocation: Allocation) -> Option<Arc<Self>> {
        Self::existing().into_iter().find(|context| context.device.context() == allocation.context)
    }

    pub fn reset(ordinal: c_int) -> Result<()> {
        Self::destroy(Binding::primary(ordinal)?)
    }

    pub fn destroy(binding: Binding) -> Result<()> {
        refuse_callbacks()?;
        process::available()?;
        if let Some(context) = Self::named(binding.handle) {
            // Outside the lock, since a pending callback may make a query. A fault is what a reset clears.
            let _ = context.device.synchronize();
            let mut contexts = lock(&CONTEXTS);
            process::reset(context.device.context());
            contexts.remove(&binding.handle);
            context.forget();
        }
        Status::forget_after_reset();
        Ok(())
    }

    fn forget(&self) {
        let device = &self.device;
        self.streams.forget();
        events::EVENTS.remove_all(|event| event.context.binding == self.binding);
        arrays::ARRAYS.remove_all(|array| array.context == self.binding);
        textures::forget_freed(device);
        ipc_memory::forget(device.context());
        lock(&ADVICE).retain(|address, _| device.allocation_at(*address).is_some());
        lock(&HOST_FLAGS).retain(|address, _| device.allocation_at(*address).is_some());
    }

    fn new(binding: Binding, device: Device, is_hip: bool) -> Self {
        let (used_by_runtime, modules, managed_variables, preferences) = Default::default();
        let streams = Streams::new(binding, &device);
        Self {
            binding,
            id: Handle::fresh().id().into(),
            device,
            is_hip,
            used_by_runtime,
            streams,
            modules,
            managed_variables,
            preferences,
        }
    }

    pub fn ordinal(&self) -> c_int {
        self.binding.ordinal
    }

    pub fn gpu(&self) -> &Gpu {
        self.device.description()
    }

    pub fn flush_output(&self) {
        process::flush_output(&self.device);
    }

    pub fn synchronize(&self) -> Result<()> {
        after_waiting(&self.device, self.device.synchronize())
    }

    /// For a call that may wait for the whole context, which a capture cannot record.
    pub fn outside_capture() -> Result<Arc<Self>> {
        let context = Self::active()?;
        capture::refuse_unsafe_call().map(|()| context)
    }

    pub fn allocation_at(&self, address: Address) -> Result<Allocation> {
        self.device.allocation_at(address).ok_or(Status::InvalidValue)
    }
}

/// Takes the result of waiting for a device. That is when what kernels have printed appears.
pub fn after_waiting(device: &Device, result: softwarp_runtime::device::Result<()>) -> Result<()> {
    process::flush_output(device);
    Ok(result?)
}

/// Takes the answer to whether a device has got somewhere.
pub fn after_polling(device: &Device, done: softwarp_runtime::device::Result<bool>) -> Result<()> {
    if let Ok(false) = done {
        // A program that polls in a loop competes with the kernel for the host's cores.
        std::thread::yield_now();
        return Err(Status::NotReady);
    }
    after_waiting(device, done.map(drop))
}

/// Runs the program's callback. It must not use the device, which would wait for the callback.
pub fn in_callback(callback: impl FnOnce()) {
    IN_CALLBACK.set(true);
    process::in_real_time(callback);
    IN_CALLBACK.set(false);
}

pub fn refuse_callbacks() -> Result<()> {
    if IN_CALLBACK.get() { Err(Status::NotPermitted) } else { Ok(()) }
}
