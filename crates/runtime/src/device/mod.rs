//! One simulated GPU: its memory, its modules and kernels, and queues of commands.
//!
//! A [`Queue`] hands commands to the `scheduler`, which runs them on host threads. Each launch becomes a `job`, and
//! each library call a `routine`. While the device is profiled, the `timeline` decides when each command starts and
//! ends in simulated time.

mod config;
mod error;
mod fixed;
mod job;
mod kernel;
mod memory;
mod module;
mod nested;
mod queue;
mod region;
mod routine;
mod scheduler;
mod timeline;

use std::sync::Arc;

pub use nested::CudaTables;
use parking_lot::Mutex;
pub use softwarp_arch::Gpu;
pub use softwarp_check::Resource;
use softwarp_exec::Environment;
pub use softwarp_exec::{FixedStages, Words};
use softwarp_memory::Memory;
pub use softwarp_timing::{Arithmetic, FixedWork, FragmentCounts};

pub use self::config::{ApiNames, Config};
pub use self::error::{DeviceError, FaultKind, Result};
pub(crate) use self::job::diagnose::panic_message;
pub use self::kernel::launch::Launch;
pub use self::kernel::{Kernel, KernelAttributes};
pub use self::memory::{Allocation, MemoryKind};
pub use self::module::{Instances, Module, fatbin_length};
pub use self::queue::{Fence, Queue, StreamKind};
pub use self::region::Region;
pub use self::routine::{Executor, Operands, Routine, Stopped, Strided, Usage};
use self::scheduler::Scheduler;
use self::scheduler::commands::Completion;
pub use self::timeline::host::HostWait;
pub use self::timeline::selection::{OPEN_RANGES, Selection};

/// One simulated GPU. Clones share it, and it stops when the last handle to it is dropped.
#[derive(Clone)]
pub struct Device(Arc<Parts>);

struct Parts {
    gpu: Arc<Gpu>,
    keeps_going: bool,
    names: ApiNames,
    environment: Arc<Environment>,
    scheduler: Arc<Scheduler>,
    /// Present while it is being profiled.
    selection: Option<Arc<Selection>>,
    debugger: Option<Arc<softwarp_debug::CommandLink>>,
    /// Allocations to free, and the work that has to end first.
    deferred_frees: Mutex<Vec<(u64, Vec<Arc<Completion>>)>>,
    cuda_tables: std::sync::OnceLock<CudaTables>,
    /// The addresses of those that kernels have asked for.
    error_texts: Mutex<std::collections::HashMap<&'static [u8], u64>>,
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.scheduler.shut_down();
    }
}

/// A size that a program can set for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes of stack for each thread of a kernel that recurses.
    Stack,
    /// Bytes that kernels can take with `malloc`.
    Heap,
}

/// What kernels have printed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// From `printf`.
    pub stdout: Vec<u8>,
    /// From failed assertions.
    pub stderr: Vec<u8>,
}

impl Device {
    /// The most local memory that a thread can have.
    pub(crate) const MAX_LOCAL_BYTES: u32 = 512 << 10;

    pub fn new(config: Config) -> Self {
        let (gpu, selection, debugger) = (config.gpu.clone(), config.selection.clone(), config.debugger.clone());
        let memory = Memory::in_space(config.memory_limit.unwrap_or(gpu.memory.bytes), &config.space, config.ordinal);
        let environment = Arc::new(Environment::new(memory.in_context(config.context)));
        let (gpu, keeps_going, names) = (Arc::new(gpu), config.keep_going, config.names);
        let scheduler = Arc::new(Scheduler::new(config, environment.clone()));
        Self(Arc::new(Parts {
            gpu,
            keeps_going,
            names,
            environment,
            scheduler,
            selection,
            debugger,
            deferred_frees: Mutex::default(),
            cuda_tables: Default::default(),
            error_texts: Default::default(),
        }))
    }

    pub fn description(&self) -> &Gpu {
        &self.0.gpu
    }

    pub fn ordinal(&self) -> u32 {
        self.memory().device
    }

    /// Each context of a process's GPU is a device here. They share its ordinal and its capacity.
    pub fn context(&self) -> u32 {
        self.memory().context
    }

    /// The host's simulated clock, while it is being profiled.
    pub fn host_nanoseconds(&self) -> u64 {
        self.0.scheduler.host_nanoseconds()
    }

    /// Runs `submit`. Its commands together cost the host the simulated time of one API call.
    pub fn in_one_call<T>(&self, submit: impl FnOnce() -> T) -> T {
        self.0.scheduler.in_one_call(submit)
    }

    /// It waits for all blocking queues, and they wait for it.
    pub fn default_queue(&self) -> Queue {
        Queue::default_of(self)
    }

    pub fn create_queue(&self, kind: StreamKind) -> Queue {
        Queue::create(self, kind)
    }

    /// Waits for the work that has been submitted to every stream.
    pub fn synchronize(&self) -> Result<()> {
        self.0.scheduler.wait_for_all()
    }

    /// The same, without ordering the host for `check`. A fault stays for the next call.
    pub(crate) fn wait_unobserved(&self) {
        drop(self.0.scheduler.wait_unobserved());
    }

    pub fn is_profiled(&self) -> bool {
        self.0.selection.is_some()
    }

    /// The error that has stopped the device, if any. It does not wait.
    pub fn status(&self) -> Result<()> {
        self.0.scheduler.status()
    }

    pub fn take_output(&self) -> Output {
        let [stdout, stderr] = self.0.environment.console.take();
        Output { stdout, stderr }
    }

    pub fn offer(&self, tables: CudaTables) {
        self.0.cuda_tables.get_or_init(|| tables);
    }

    /// For what goes wrong in work that a kernel has started, where no caller can be told.
    fn fail(&self, error: DeviceError) {
        self.0.scheduler.fail_for_kernel(error);
    }

    pub fn limit(&self, limit: Limit) -> u64 {
        match limit {
            Limit::Stack => self.0.environment.stack_bytes().into(),
            Limit::Heap => self.0.environment.heap.capacity(),
        }
    }

    pub fn set_limit(&self, limit: Limit, bytes: u64) -> Result<()> {
        let environment = &self.0.environment;
        let refuse = |why: &str| Err(DeviceError::InvalidValue(why.to_owned()));
        match limit {
            Limit::Stack if bytes > Self::MAX_LOCAL_BYTES.into() => return refuse("a stack holds at most 512 KiB"),
            Limit::Stack => environment.set_stack_bytes(bytes.next_multiple_of(16) as u32),
            Limit::Heap if bytes > self.total_memory() => return Err(DeviceError::OutOfMemory),
            Limit::Heap if environment.heap.resize(bytes) => {}
            Limit::Heap => return refuse("the heap cannot change once a kernel has used it"),
        }
        Ok(())
    }

    /// Keeps only the newest `bytes` of what kernels print between two calls of [`Self::take_output`].
    pub fn set_printf_limit(&self, bytes: u64) -> Result<()> {
        let is_set = self.0.environment.console.set_limit(bytes as usize);
        is_set.then_some(()).ok_or_else(|| DeviceError::InvalidValue("a kernel has printed already".to_owned()))
    }

    /// For the end of a program. Under `profile`, `check` or `debug`, it finishes the work that nothing has waited for.
    pub fn drain(&self) {
        if self.0.debugger.is_some() {
            // The user may still be stepping a kernel that the program never waits for.
            drop(self.synchronize());
        }
        self.0.scheduler.drain();
    }

    /// Abandons all work in flight, and ends the device's threads.
    pub fn shut_down(&self) {
        self.0.scheduler.shut_down();
    }

    pub fn is(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn owns(&self, owner: &Device, what: &str) -> Result<()> {
        self.is(owner)
            .then_some(())
            .ok_or_else(|| DeviceError::InvalidValue(format!("the {what} belongs to another device")))
    }
}
