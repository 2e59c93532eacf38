//! The device and its memory.

use softwarp_runtime::device as runtime;

use crate::{Config, Limit, MemoryKind, Module, Output, Result, Stream, StreamKind};

/// One simulated GPU. Clones share it, and it stops when the last handle to it is dropped.
#[derive(Clone)]
pub struct Device(runtime::Device);

/// A range of memory that kernels can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    pub address: u64,
    pub bytes: u64,
    pub kind: MemoryKind,
}

impl Allocation {
    pub(crate) fn of(runtime::Allocation { address, bytes, kind, .. }: runtime::Allocation) -> Self {
        Self { address, bytes, kind }
    }
}

impl Device {
    /// A device with no code or memory yet. Its host threads start with its first work.
    pub fn new(config: Config) -> Self {
        Self(runtime::Device::new(config.0))
    }

    /// The error that has stopped the device, if any. It does not wait.
    pub fn status(&self) -> Result<()> {
        self.0.status()
    }

    /// Takes what kernels have printed since the last call.
    pub fn take_output(&self) -> Output {
        self.0.take_output()
    }

    /// A limit's current size, in bytes.
    pub fn limit(&self, limit: Limit) -> u64 {
        self.0.limit(limit)
    }

    /// Changes a limit. The heap cannot change once a kernel has used it.
    pub fn set_limit(&self, limit: Limit, bytes: u64) -> Result<()> {
        self.0.set_limit(limit, bytes)
    }

    /// Abandons all work in flight, and ends the device's threads.
    pub fn shut_down(&self) {
        self.0.shut_down();
    }
}

/// Code.
impl Device {
    /// Loads PTX text.
    pub fn load_ptx(&self, text: &str) -> Result<Module> {
        self.0.load_ptx(text).map(Module)
    }

    /// Loads the PTX in a fatbin that best fits the GPU.
    pub fn load_fatbin(&self, image: &[u8]) -> Result<Module> {
        self.0.load_fatbin(image).map(Module)
    }

    /// Loads what `hipcc` has built for this GPU, from an offload bundle or a code object.
    pub fn load_code_object(&self, image: &[u8]) -> Result<Module> {
        self.0.load_code_object(image).map(Module)
    }
}

/// Memory.
impl Device {
    /// Gives zeroed `Device`, `Pinned` or `Managed` memory. It takes host memory only where it is written.
    pub fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<u64> {
        self.0.allocate(bytes, kind)
    }

    /// Frees an allocation, or unregisters host memory. It does not wait for work that uses it.
    pub fn free(&self, address: u64) -> Result<()> {
        self.0.free(address)
    }

    /// Lets kernels and copies reach host memory at its own address.
    ///
    /// # Safety
    ///
    /// The memory must stay readable and writable until it is given to [`Device::free`], and all
    /// work submitted before that has ended.
    #[allow(unsafe_code)]
    pub unsafe fn register_host(&self, start: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.0.register_host(start, bytes, false) }
    }

    /// The allocation that holds an address.
    pub fn allocation_at(&self, address: u64) -> Option<Allocation> {
        self.0.allocation_at(address).map(Allocation::of)
    }

    /// The bytes of device memory.
    pub fn total_memory(&self) -> u64 {
        self.0.total_memory()
    }

    /// The bytes of device memory that are not allocated.
    pub fn free_memory(&self) -> u64 {
        self.0.free_memory()
    }
}

/// Streams.
impl Device {
    /// The stream that waits for all blocking streams, and that they wait for.
    pub fn default_stream(&self) -> Stream {
        Stream(self.0.default_queue())
    }

    /// A new stream, whose work can overlap that of the others.
    pub fn create_stream(&self, kind: StreamKind) -> Stream {
        Stream(self.0.create_queue(kind))
    }

    /// Waits for the work that has been submitted to every stream.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }
}
