//! How a device is set up.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use softwarp_arch::Gpu;
use softwarp_check::Checker;
use softwarp_memory::AddressSpace;
use softwarp_report::channel::{Profiling, Record};
use softwarp_timing::{SchedulerMaker, WarpScheduler};

use crate::selection::Selection;
use crate::{Error, Result, Wait};

/// The settings of a [`crate::Device`]. The default is an H100 on all host threads.
pub struct Config {
    pub(crate) gpu: Gpu,
    pub(crate) threads: usize,
    pub(crate) timeout: Option<Duration>,
    pub(crate) memory_limit: Option<u64>,
    pub(crate) keep_going: bool,
    /// Present if it is one of a process's devices.
    pub(crate) on_wait: Option<fn(Wait)>,
    /// Present if the device is to be profiled.
    pub(crate) selection: Option<Arc<Selection>>,
    pub(crate) scheduler: Option<SchedulerMaker>,
    /// Present if its work is to be checked.
    pub(crate) checker: Option<Arc<Checker>>,
    pub(crate) debugger: Option<Arc<softwarp_debug::Link>>,
    /// The addresses that it shares with other devices, and its number among them.
    pub(crate) place: (AddressSpace, u32),
    /// Its number among the contexts of all those devices.
    pub(crate) context: u32,
    pub(crate) report: Box<dyn Fn(Record) + Send + Sync>,
}

impl Config {
    pub fn new() -> Self {
        Self {
            gpu: Gpu::load(Gpu::DEFAULT).expect("the default preset is valid"),
            threads: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            timeout: None,
            memory_limit: None,
            keep_going: false,
            on_wait: None,
            selection: None,
            scheduler: None,
            checker: None,
            debugger: None,
            place: Default::default(),
            context: 0,
            report: Box::new(drop),
        }
    }

    /// Chooses the GPU: a preset's name, or the path of a description.
    pub fn gpu(self, name_or_path: &str) -> Result<Self> {
        Ok(self.description(Gpu::load(name_or_path).map_err(|error| Error::InvalidValue(error.to_string()))?))
    }

    /// The most host threads that run kernels at once.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads: threads.get(), ..self }
    }

    /// Stops a kernel that runs for longer, with [`crate::FaultKind::Timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Makes device allocations past this total fail. The default is the GPU's memory.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Runs kernels cycle by cycle, so that [`crate::Event::time`] and their own clocks give the GPU's time, and not
    /// the host's. Choose the GPU first.
    pub fn timed(self) -> Result<Self> {
        self.profile(Arc::new(Selection::new(&Profiling::default())?))
    }

    /// Gives each sub-core of a [timed](Self::timed) device a scheduler from `make`, in place of the description's.
    pub fn warp_scheduler<S: WarpScheduler + 'static>(self, make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        Self { scheduler: Some(Arc::new(move || Box::new(make()))), ..self }
    }

    #[doc(hidden)]
    pub fn description(self, gpu: Gpu) -> Self {
        Self { gpu, ..self }
    }

    #[doc(hidden)]
    pub fn in_space(self, space: &AddressSpace, ordinal: u32, context: u32) -> Self {
        Self { place: (space.clone(), ordinal), context, ..self }
    }

    /// For the GPU that has been chosen.
    #[doc(hidden)]
    pub fn profile(self, selection: Arc<Selection>) -> Result<Self> {
        softwarp_timing::unsupported(&self.gpu).map_or(Ok(()), |why| Err(Error::Unsupported(why)))?;
        Ok(Self { selection: Some(selection), ..self })
    }

    /// Makes kernels report each bad access, leave it out, and go on.
    #[doc(hidden)]
    pub fn keep_going(self, keep_going: bool) -> Self {
        Self { keep_going, ..self }
    }

    /// Makes it share the host's simulated time with the process's other devices. `on_wait` is called on a thread that
    /// waits for it, and must not use it.
    #[doc(hidden)]
    pub fn in_process(self, on_wait: fn(Wait)) -> Self {
        Self { on_wait: Some(on_wait), ..self }
    }

    /// The checker must be watching the device's address space.
    #[doc(hidden)]
    pub fn check(self, checker: Arc<Checker>) -> Self {
        Self { checker: Some(checker), threads: 1, ..self }
    }

    /// The command listens on the socket.
    #[doc(hidden)]
    pub fn debug(self, socket: &std::path::Path) -> Self {
        Self { debugger: Some(Arc::new(softwarp_debug::Link::connect(socket))), threads: 1, ..self }
    }

    #[doc(hidden)]
    pub fn on_record(self, report: impl Fn(Record) + Send + Sync + 'static) -> Self {
        Self { report: Box::new(report), ..self }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}
