//! The device.

use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_arch::Gpu;
use softwarp_exec::Environment;
use softwarp_memory::Memory;

use crate::queue::Completion;
use crate::scheduler::Scheduler;
use crate::selection::Selection;
use crate::{Config, Error, Result, Stream, StreamKind};

/// One simulated GPU. Clones share it, and it stops when the last handle to it is dropped.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub gpu: Arc<Gpu>,
    pub keeps_going: bool,
    pub environment: Arc<Environment>,
    pub scheduler: Arc<Scheduler>,
    /// Present while it is being profiled.
    pub selection: Option<Arc<Selection>>,
    pub debugger: Option<Arc<softwarp_debug::Link>>,
    /// Allocations to free, and the work that has to end first.
    pub doomed: Mutex<Vec<(u64, Vec<Arc<Completion>>)>>,
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.scheduler.shut_down();
    }
}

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
        let memory = Memory::in_space(config.memory_limit.unwrap_or(gpu.memory.bytes), &config.place.0, config.place.1);
        let environment = Arc::new(Environment::new(memory.in_context(config.context)));
        let (gpu, keeps_going) = (Arc::new(gpu), config.keep_going);
        let scheduler = Arc::new(Scheduler::new(config, environment.clone()));
        Self(Arc::new(Parts {
            gpu,
            keeps_going,
            environment,
            scheduler,
            selection,
            debugger,
            doomed: Mutex::default(),
        }))
    }

    #[doc(hidden)]
    pub fn description(&self) -> &Gpu {
        &self.0.gpu
    }

    #[doc(hidden)]
    pub fn ordinal(&self) -> u32 {
        self.memory().device
    }

    /// Each context of a process's GPU is a device here. They share its ordinal and its capacity.
    #[doc(hidden)]
    pub fn context(&self) -> u32 {
        self.memory().context
    }

    /// The host's simulated clock, while it is being profiled.
    #[doc(hidden)]
    pub fn host_nanoseconds(&self) -> u64 {
        self.0.scheduler.host_nanoseconds()
    }

    /// Does `submit`, whose commands together cost the host's simulated clock one call.
    #[doc(hidden)]
    pub fn in_one_call<T>(&self, submit: impl FnOnce() -> T) -> T {
        self.0.scheduler.in_one_call(submit)
    }

    /// The stream that waits for all blocking streams, and that they wait for.
    pub fn default_stream(&self) -> Stream {
        Stream::default_of(self)
    }

    pub fn create_stream(&self, kind: StreamKind) -> Stream {
        Stream::create(self, kind)
    }

    /// Waits for the work that has been submitted to every stream.
    pub fn synchronize(&self) -> Result<()> {
        self.0.scheduler.wait_for_all()
    }

    /// The error that has stopped the device, if any. It does not wait.
    pub fn status(&self) -> Result<()> {
        self.0.scheduler.status()
    }

    pub fn take_output(&self) -> Output {
        let [stdout, stderr] = self.0.environment.console.take();
        Output { stdout, stderr }
    }

    pub fn limit(&self, limit: Limit) -> u64 {
        match limit {
            Limit::Stack => self.0.environment.stack_bytes().into(),
            Limit::Heap => self.0.environment.heap.capacity(),
        }
    }

    pub fn set_limit(&self, limit: Limit, bytes: u64) -> Result<()> {
        let environment = &self.0.environment;
        let refuse = |why: &str| Err(Error::InvalidValue(why.to_owned()));
        match limit {
            Limit::Stack if bytes > Self::MAX_LOCAL_BYTES.into() => return refuse("a stack holds at most 512 KiB"),
            Limit::Stack => environment.set_stack_bytes(bytes.next_multiple_of(16) as u32),
            Limit::Heap if bytes > self.total_memory() => return Err(Error::OutOfMemory),
            Limit::Heap if environment.heap.resize(bytes) => {}
            Limit::Heap => return refuse("the heap cannot change once a kernel has used it"),
        }
        Ok(())
    }

    /// Keeps only the newest `bytes` of what kernels print between two calls of [`Self::take_output`].
    #[doc(hidden)]
    pub fn set_printf_limit(&self, bytes: u64) -> Result<()> {
        let is_set = self.0.environment.console.set_limit(bytes as usize);
        is_set.then_some(()).ok_or_else(|| Error::InvalidValue("a kernel has printed already".to_owned()))
    }

    /// For the end of a program: a device that is being profiled does the work that nothing has waited for.
    #[doc(hidden)]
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

    #[doc(hidden)]
    pub fn is(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn owns(&self, owner: &Device, what: &str) -> Result<()> {
        self.is(owner).then_some(()).ok_or_else(|| Error::InvalidValue(format!("the {what} belongs to another device")))
    }
}
