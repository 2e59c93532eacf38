//! How a device is set up.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use softwarp_arch::Gpu;
use softwarp_check::Checker;
use softwarp_memory::AddressSpace;
use softwarp_report::channel::Record;
use softwarp_timing::SchedulerMaker;

use crate::device::timeline::selection::Selection;
use crate::device::{DeviceError, HostWait, Result};

pub struct Config {
    pub gpu: Gpu,
    /// The most host threads that run kernels at once.
    pub threads: usize,
    pub timeout: Option<Duration>,
    pub memory_limit: Option<u64>,
    /// Kernels report each bad access, skip it, and go on.
    pub keep_going: bool,
    /// If present, the device shares the host's simulated time with the process's other devices. The function is called
    /// on a thread that waits for the device, and must not use the device.
    pub on_wait: Option<fn(HostWait)>,
    /// Present if the device is to be profiled.
    pub selection: Option<Arc<Selection>>,
    pub scheduler: Option<SchedulerMaker>,
    /// Present if its work is to be checked. It must be watching `space`.
    pub checker: Option<Arc<Checker>>,
    pub debugger: Option<Arc<softwarp_debug::CommandLink>>,
    /// The addresses that it shares with other devices.
    pub space: AddressSpace,
    /// Its GPU's number in that space.
    pub ordinal: u32,
    /// Its number among the contexts of all those GPUs.
    pub context: u32,
    pub names: ApiNames,
    pub report: Box<dyn Fn(Record) + Send + Sync>,
}

/// The calls that messages recommend, as the program's API spells them.
#[derive(Clone, Copy)]
pub struct ApiNames {
    pub stack_limit: &'static str,
    pub set_access: &'static str,
    pub copy: &'static str,
    pub allocate_managed: &'static str,
}

impl Config {
    pub fn new(gpu: Gpu) -> Self {
        Self {
            gpu,
            threads: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            timeout: None,
            memory_limit: None,
            keep_going: false,
            on_wait: None,
            selection: None,
            scheduler: None,
            checker: None,
            debugger: None,
            space: AddressSpace::default(),
            ordinal: 0,
            context: 0,
            names: ApiNames::default(),
            report: Box::new(drop),
        }
    }

    /// Times the selected launches, if the GPU has a timing model.
    pub fn profile(self, selection: Arc<Selection>) -> Result<Self> {
        softwarp_timing::unsupported(&self.gpu).map_or(Ok(()), |why| Err(DeviceError::Unsupported(why)))?;
        Ok(Self { selection: Some(selection), ..self })
    }
}

/// The Rust API's.
impl Default for ApiNames {
    fn default() -> Self {
        Self {
            stack_limit: "`Limit::Stack`",
            set_access: "an access grant",
            copy: "`Stream::read`",
            allocate_managed: "`MemoryKind::Managed`",
        }
    }
}
