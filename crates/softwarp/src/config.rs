//! How a device is set up.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use softwarp_arch::Gpu;
use softwarp_runtime::device::{self as runtime, Selection};

use crate::{Error, Result, WarpScheduler};

/// The settings of a [`Device`](crate::Device).
pub struct Config(pub(crate) runtime::Config);

impl Config {
    /// An H100 on all host threads.
    pub fn new() -> Self {
        Self(runtime::Config::new(Gpu::load(Gpu::DEFAULT).expect("the default preset is valid")))
    }

    /// Chooses the GPU: a preset's name, or the path of a description.
    pub fn gpu(mut self, name_or_path: &str) -> Result<Self> {
        self.0.gpu = Gpu::load(name_or_path).map_err(|error| Error::InvalidValue(error.to_string()))?;
        Ok(self)
    }

    /// The most host threads that run kernels at once.
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.0.threads = threads.get();
        self
    }

    /// Stops a kernel that runs for longer, with [`FaultKind::Timeout`](crate::FaultKind::Timeout).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = Some(timeout);
        self
    }

    /// Makes device allocations past this total fail. The default is the GPU's memory.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.0.memory_limit = Some(bytes);
        self
    }

    /// Runs kernels cycle by cycle, so that [`Event::time`](crate::Event::time) and their own clocks give the GPU's
    /// time, and not the host's. Choose the GPU first.
    pub fn timed(self) -> Result<Self> {
        self.0.profile(Arc::new(Selection::new(&Default::default())?)).map(Self)
    }

    /// Gives each sub-core of a [timed](Self::timed) device a scheduler from `make`, in place of the description's.
    pub fn warp_scheduler<S: WarpScheduler + 'static>(mut self, make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        self.0.scheduler = Some(Arc::new(move || Box::new(make())));
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}
