//! The report's data model.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{NameForm, Profile};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchReport {
    /// Demangled, without its parameter list.
    pub kernel: String,
    /// The kernel's mangled name, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// Present for a shader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    pub process: u32,
    pub device: u32,
    pub stream: u64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub warp_instructions: u64,
    pub thread_instructions: u64,
    pub host_seconds: f64,
    /// It is a library call, which ran on the host. It has no grid and no instructions, and its time is a formula's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub modelled: bool,
    /// Of a library call, under `profile` and `check`: the line that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// Present if the launch was profiled.
    #[serde(flatten)]
    pub profile: Option<Box<Profile>>,
    /// Present under `profile` if the launch was not timed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supplied: Option<SuppliedTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Compute,
    Vertex,
    Fragment,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Vertex => "vertex",
            Self::Fragment => "fragment",
        }
    }
}

impl LaunchReport {
    pub fn name(&self, form: NameForm) -> String {
        form.of(self.symbol.as_ref().unwrap_or(&self.kernel))
    }
}

/// The simulated time that a launch took although it was not timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuppliedTime {
    pub duration_ns: u64,
    pub from: TimeSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeSource {
    /// Copied from a timed launch of the same kernel and shape, its "twin".
    Twin,
    /// Estimated from its instructions and bytes.
    Estimate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Severity,
    pub kernel: Option<String>,
    /// Complete in itself: it names the kernel and the source line. It may have several lines.
    pub message: String,
    pub locations: Vec<Location>,
    /// Under `run` and `profile`: it is a bad access that `--keep-going` left out, so its kernel went on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_out: bool,
    /// Present under `check`.
    #[serde(flatten)]
    pub detail: Option<Detail>,
}

/// The parts of a finding's message after its first line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    /// How often it happened.
    pub count: u64,
    pub places: Vec<Place>,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// If it has no source lines: what it shares with the findings that are the same bug. No report has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// A place in the user's source that a finding refers to, from the finding's first occurrence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub label: String,
    pub location: Option<Location>,
    /// The calls that led to it, inlined ones included, innermost first.
    #[serde(default)]
    pub callers: Vec<Location>,
    /// The instruction, or the host's call.
    pub code: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    OutOfBounds,
    Misaligned,
    UseAfterFree,
    InvalidFree,
    InvalidSync,
    UninitializedRead,
    DataRace,
    Leak,
    ApiError,
    Deadlock,
    Timeout,
    Assertion,
    /// A `trap`, or a jump or call to no valid target.
    Trap,
    StackOverflow,
    /// Host code dereferenced a device pointer.
    HostAccess,
    /// Under `--first-nan`: a NaN or an infinity was made.
    NotFinite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

/// Each part starts a line.
impl fmt::Display for Detail {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for Place { label, location, callers, code } in &self.places {
            match location {
                Some(location) => write!(formatter, "\n  at {location}: {label}")?,
                None => write!(formatter, "\n  at {code}: {label}")?,
            }
            callers.iter().try_for_each(|caller| write!(formatter, "\n    called from {caller}"))?;
        }
        self.notes.iter().try_for_each(|note| write!(formatter, "\n  note: {note}"))?;
        self.help.iter().try_for_each(|help| write!(formatter, "\n  help: {help}"))
    }
}
