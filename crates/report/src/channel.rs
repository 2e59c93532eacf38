//! What passes between the command and the processes that it runs.
//!
//! The command gives [`Settings`] in the environment. Each process connects to the command's Unix
//! socket and writes one [`Record`] a line. Both are JSON.

use serde::{Deserialize, Serialize};
use softwarp_arch::{Description, Gpu};

use crate::filter::LaunchFilter;
use crate::{Finding, LaunchReport};

pub const SETTINGS_VARIABLE: &str = "SOFTWARP_SETTINGS";

/// Set in the modes whose heap is large enough to gain from huge pages. It is read before anything can be allocated.
pub const HUGE_HEAP_VARIABLE: &std::ffi::CStr = c"SOFTWARP_HUGE_HEAP";

/// Set by a test runner, for itself and its children.
pub const OWNER_VARIABLE: &str = "SOFTWARP_OWNER";

/// Set by a sweep. It names a file to which each process appends the absolute path of all code that it loads, and a NUL.
pub const LOADED_FILES_VARIABLE: &str = "SOFTWARP_LOADED_FILES";
/// In that file, it goes before the path of code that was replaced while the process ran it.
pub const REPLACED_MARK: &str = "!";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub socket: std::path::PathBuf,
    pub gpu: Gpu,
    /// Present if the user has named no GPU. A process whose code needs another then makes these changes to that one.
    pub changes_to_default: Option<Vec<Change>>,
    /// How many there are of that GPU.
    pub devices: u32,
    pub threads: Option<std::num::NonZeroUsize>,
    pub timeout: Option<std::time::Duration>,
    pub memory_limit: Option<u64>,
    /// A bad access is reported and left out, and the program gets no error.
    pub keep_going: bool,
    /// Whether the command wants [`Record::Launch`].
    pub launches: bool,
    /// Present under `profile`.
    pub profiling: Option<Profiling>,
    /// Present under `check`.
    #[serde(default)]
    pub checking: Option<Checking>,
    /// Under `debug`: where the command speaks [`crate::debug`].
    #[serde(default)]
    pub debug_socket: Option<std::path::PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Checking {
    pub seed: Option<u64>,
    pub first_nan: bool,
}

/// A change to one field of a description.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub key: String,
    pub value: String,
    /// What the user typed, for messages.
    pub option: String,
}

/// A preset or a file, with changes.
pub fn describe(gpu: &std::path::Path, changes: &[Change]) -> Result<Gpu, softwarp_arch::Error> {
    let mut description = Description::load(gpu)?;
    changes.iter().try_for_each(|Change { key, value, option }| description.set(key, value, option.clone()))?;
    description.finish()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profiling {
    pub filter: LaunchFilter,
    /// Whether a process ends with the last launch that the filter's count allows.
    pub kills: bool,
    /// Whether a timed launch waits for those of other streams to end, as under Nsight Compute.
    pub serialises: bool,
    /// Whether each timed launch finds the caches empty.
    pub flush_caches: bool,
    /// Whether only some blocks of a large launch are timed, and whether the others then do not run at all.
    pub estimate: bool,
    pub skip_blocks: bool,
    /// Whether the command wants the records of [`crate::trace`].
    #[serde(default)]
    pub traces: bool,
    /// Where the command answers a [`crate::registers::RegisterQuery`], if it has found `ptxas`.
    pub ptxas_socket: Option<std::path::PathBuf>,
}

impl Profiling {
    pub fn follows_nvtx(&self) -> bool {
        self.traces || !self.filter.within_ranges.is_empty() || !self.filter.outside_ranges.is_empty()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Process {
    pub id: u32,
    pub executable: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    /// The value of [`OWNER_VARIABLE`]. It comes first.
    Owner(String),
    /// It comes before any launch, if the command wants those.
    Process(Process),
    /// From a test runner, which gets a line back: a JSON list of that owner's errors since it last asked.
    Claim(String),
    /// The process has chosen this GPU in place of the default. It comes before any launch.
    Gpu(Box<Gpu>),
    /// The user's changes do not suit the GPU that the process chose.
    BadDescription(String),
    /// A launch has ended. `submitted` is on the host's monotonic clock, in nanoseconds, and puts
    /// the launches of all processes in order.
    Launch {
        submitted: u64,
        launch: LaunchReport,
    },
    /// It follows its launch.
    Trace {
        submitted: u64,
        trace: Box<crate::trace::LaunchTrace>,
    },
    Span(crate::trace::Span),
    Frame(Box<crate::trace::Frame>),
    /// A timed launch is taking a while. Sent several times a second.
    Progress {
        kernel: String,
        finished_blocks: u64,
        blocks: u64,
        cycles: u64,
    },
    /// The times of this process's launches may differ from run to run. The text says why.
    Unrepeatable(String),
    /// The last launch that was asked for has been timed, and the process ends here.
    Killed,
    /// Under `check`: the bytes of an allocation that a finding names as a leak.
    Leaked(u64),
    /// The program's bug.
    Finding(Finding),
    /// A kernel or a call could not run. The text says why, and what to do.
    Unsupported(String),
    /// A fault of ours.
    Internal(String),
    /// Something that the user should know, with no effect on the exit status.
    Note(String),
}
