//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use regex_lite::Regex;
use softwarp_arch::{Description, Gpu};
use softwarp_report::channel::{Change, Settings};

pub const GPU_VARIABLE: &str = "SOFTWARP_GPU";
pub const DEMO_PROCESS: &str = "demo-process";
pub const SWEEP_TASK: &str = "sweep-task";

/// A GPU in software: runs CUDA, HIP and Vulkan programs with no card.
#[derive(clap::Parser)]
#[command(name = "softwarp", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Subcommand,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Run a program, or a .cu or .hip file, on the simulated GPU
    #[command(override_usage = "softwarp run [OPTIONS] PROGRAM [ARGS]...")]
    Run {
        #[command(flatten)]
        options: ModeOptions,
        /// Report a bad access, leave it out, and go on
        #[arg(long)]
        keep_going: bool,
        #[command(flatten)]
        program: Program,
    },
    /// Run it cycle by cycle, and say why each kernel takes the time that it does
    #[command(override_usage = "softwarp profile [OPTIONS] PROGRAM [ARGS]...")]
    Profile {
        #[command(flatten)]
        options: ModeOptions,
        #[command(flatten)]
        profile: ProfileOptions,
        #[command(flatten)]
        program: Program,
    },
    /// Run it, and find bad accesses, races, uninitialised reads and broken synchronisation
    #[command(override_usage = "softwarp check [OPTIONS] PROGRAM [ARGS]...")]
    Check {
        #[command(flatten)]
        options: ModeOptions,
        #[command(flatten)]
        check: CheckOptions,
        #[command(flatten)]
        program: Program,
    },
    /// Step through its warps, in the terminal or from a script
    #[command(
        override_usage = "softwarp debug [OPTIONS] PROGRAM [ARGS]...\n       softwarp debug [OPTIONS] --demo NAME"
    )]
    #[command(mut_arg("command", |program| program.required(false).required_unless_present("demo").conflicts_with("demo")))]
    Debug {
        #[command(flatten)]
        options: ModeOptions,
        #[command(flatten)]
        debug: DebugOptions,
        #[command(flatten)]
        program: Program,
    },
    /// Profile one program over many GPUs, settings and arguments, for a table and a plot
    #[command(override_usage = "softwarp sweep [OPTIONS] PROGRAM [ARGS]...")]
    Sweep(crate::sweep::SweepOptions),
    #[command(name = SWEEP_TASK, hide = true)]
    SweepTask { folder: PathBuf },
    /// Say whether a program or a Python environment will run, and what to change; with none, check the setup
    #[command(override_usage = "softwarp doctor [OPTIONS] [PROGRAM [ARGS]...]")]
    #[command(mut_arg("command", |program| program.required(false)))]
    Doctor {
        #[command(flatten)]
        gpu: GpuChoice,
        #[command(flatten)]
        program: Program,
    },
    /// Print a shell's completions, for example: source <(softwarp completions bash)
    Completions { shell: clap_complete::Shell },
    /// Show what changed between two reports of `profile --json`
    Diff(DiffOptions),
    /// Tour slow and fast kernels side by side, or run one demo; needs no toolkit
    Demo {
        #[command(flatten)]
        options: ModeOptions,
        /// Write its profile as a page
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
        /// Which one; `list` lists them [default: the tour]
        name: Option<String>,
    },
    #[command(name = DEMO_PROCESS, hide = true)]
    DemoProcess { names: Vec<String> },
    /// Show how many blocks an SM holds, what limits that, and what would change it
    Occupancy(OccupancyOptions),
    /// List the GPUs, or print one's description as TOML
    Gpus {
        /// A preset or a TOML file
        gpu: Option<PathBuf>,
        #[command(flatten)]
        changes: GpuChanges,
    },
    /// NVIDIA's compiler, set up to build programs that softwarp can run
    Nvcc { arguments: Vec<OsString> },
    /// Fetch NVIDIA's compiler, or show build systems where it is
    #[command(subcommand)]
    Toolkit(ToolkitCommand),
}

#[derive(clap::Subcommand)]
pub enum ToolkitCommand {
    /// Fetch NVIDIA's compiler wheels into the cache
    Install,
    /// Print a folder to use as CUDA_PATH, whose bin/nvcc is `softwarp nvcc`
    Path,
}

// The options that all modes share. A doc comment here would become help text.
#[derive(clap::Args)]
pub struct ModeOptions {
    #[command(flatten)]
    pub gpu: GpuChoice,
    /// How many of that GPU the program finds
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..=64))]
    pub devices: u32,
    /// Host threads [default: all]
    #[arg(long, value_name = "N", value_parser = threads, allow_negative_numbers = true)]
    pub threads: Option<NonZeroUsize>,
    /// Stop a kernel that runs longer, and show where its warps are
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub timeout: Option<Duration>,
    /// Fail device allocations past this total, such as 512M or 2GiB [default: the GPU's memory]
    #[arg(long, value_name = "SIZE", value_parser = size, allow_negative_numbers = true)]
    pub memory_limit: Option<u64>,
    /// Write the report; `-` is standard output, after the program has ended
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

impl ModeOptions {
    /// Those of an enclosing command, but for a GPU that it has named.
    pub fn inherited(outer: Option<&Settings>) -> Self {
        let changes = outer.and_then(|outer| outer.changes_to_default.clone()).unwrap_or_default();
        let set = changes.into_iter().map(|change| (change.key, change.value)).collect();
        Self {
            gpu: GpuChoice { gpu: None, changes: GpuChanges { set, clock: None } },
            devices: outer.map_or(1, |outer| outer.devices),
            threads: outer.and_then(|outer| outer.threads),
            timeout: outer.and_then(|outer| outer.timeout),
            memory_limit: outer.and_then(|outer| outer.memory_limit),
            json: None,
        }
    }
}

#[derive(clap::Args)]
pub struct Program {
    /// More flags for compiling a .cu file, split as a shell would. Repeatable
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub nvcc_flags: Vec<String>,
    /// The same for hipcc, which compiles for an AMD GPU
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub hipcc_flags: Vec<String>,
    /// Any command, or a .cu or .hip file; what follows it goes to the program
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct ProfileOptions {
    /// Time only kernels with a match in their name; the others go at the speed of `run`
    #[arg(long, value_name = "REGEX", value_parser = Regex::new)]
    pub kernel: Option<Regex>,
    /// Pass over each process's first N launches of those kernels
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true)]
    pub launch_skip: u64,
    /// Time only N launches after those [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), allow_negative_numbers = true)]
    pub launch_count: Option<u64>,
    /// End the program after the last of those
    #[arg(long, requires = "launch_count")]
    pub kill: bool,
    /// Print these metrics in place of the report, by Nsight Compute's names or as regex:PATTERN. Repeatable
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub metrics: Vec<String>,
    /// Empty the caches before each timed launch, as Nsight Compute does
    #[arg(long)]
    pub flush_caches: bool,
    /// Time only samples of a large launch's blocks and of repeated launches, and extrapolate
    #[arg(long)]
    pub estimate: bool,
    /// With --estimate: do not run the other blocks at all, which leaves the program's results wrong
    #[arg(long, requires = "estimate")]
    pub skip_blocks: bool,
    /// What the program's own clocks show of a wait for the device
    #[arg(long, value_name = "CLOCK", default_value = "simulated")]
    pub host_clock: HostClock,
    /// Report a bad access, leave it out, and go on
    #[arg(long)]
    pub keep_going: bool,
    /// Write a row for each launch; `-` is standard output, after the program has ended
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Write the report as one page that opens offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write a Perfetto trace of streams, copies, kernels, NVTX ranges and blocks
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum HostClock {
    /// The time that the GPU would take
    Simulated,
    /// The time that the simulation takes
    Real,
}

impl HostClock {
    /// Accepts the values as text, for a command that only passes them on.
    pub fn names() -> PossibleValuesParser {
        Self::value_variants().iter().filter_map(Self::to_possible_value).map(|value| value.help(None)).into()
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("checks").multiple(true))]
pub struct DebugOptions {
    /// Take the commands from a file [default: the keyboard, or else standard input]
    #[arg(long, value_name = "FILE")]
    pub script: Option<PathBuf>,
    /// Debug one of `softwarp demo list`, which needs no toolkit
    #[arg(long, value_name = "NAME")]
    pub demo: Option<String>,
    /// Run `check` too, and stop at each error that it finds
    #[arg(long, group = "checks")]
    pub check: bool,
    /// The same, and stop where the first NaN or infinity is stored
    #[arg(long, group = "checks")]
    pub first_nan: bool,
    /// Do not stop at the findings that a TOML file names. Repeatable
    #[arg(long, value_name = "FILE", requires = "checks")]
    pub suppressions: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct DiffOptions {
    #[arg(value_name = "A.json")]
    pub before: PathBuf,
    #[arg(value_name = "B.json")]
    pub after: PathBuf,
    /// End with status 1 if a kernel of A is missing from B, or its average launch is slower there by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    pub fail_above: Option<f64>,
    /// Compare a kernel of A with one of B that has another name. Repeatable
    #[arg(long, value_name = "OLD=NEW")]
    pub pair: Vec<String>,
}

#[derive(clap::Args)]
pub struct CheckOptions {
    /// Run warps and blocks in a random order, which is the same for the same number
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub seed: Option<u64>,
    /// Give the program no error for a bad access, so that its later kernels are checked too
    #[arg(long)]
    pub keep_going: bool,
    /// Also find where a NaN or an infinity is first made from finite values
    #[arg(long)]
    pub first_nan: bool,
    /// Write the findings as SARIF; `-` is standard output, after the program has ended
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Leave out the findings that a TOML file names. Repeatable
    #[arg(long, value_name = "FILE")]
    pub suppressions: Vec<PathBuf>,
    /// Report the races that libraries make on purpose too
    #[arg(long)]
    pub no_default_suppressions: bool,
}

#[derive(clap::Args)]
pub struct OccupancyOptions {
    #[command(flatten)]
    pub gpu: GpuChoice,
    /// Threads in a block
    #[arg(long, value_name = "THREADS", value_parser = clap::value_parser!(u32).range(1..))]
    pub block: u32,
    /// Registers for a thread: AMD's VGPRs
    #[arg(long, visible_alias = "vgprs", value_name = "N", default_value = "0")]
    pub registers: u32,
    /// AMD: a wave's SGPRs, as the compiler counts them
    #[arg(long, value_name = "N")]
    pub sgprs: Option<u32>,
    /// RDNA: the code is built with -mwavefrontsize64
    #[arg(long)]
    pub wave64: bool,
    /// RDNA: the code is built with -mcumode
    #[arg(long)]
    pub cu_mode: bool,
    /// A block's whole shared memory (LDS), such as 4096 or 48K
    #[arg(long, visible_alias = "lds", value_name = "BYTES", default_value = "0", value_parser = small_size)]
    pub shared: u32,
    /// The named barriers that the kernel uses, as `ptxas -v` counts them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=16))]
    pub barriers: Option<u32>,
    /// The kernel's preferred share of the SM's shared memory [default: no preference]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(0..=100))]
    pub carveout: Option<u32>,
    /// Write the result as JSON; `-` is standard output, in place of the tables
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct GpuChoice {
    /// A preset or a TOML description [default: $SOFTWARP_GPU, or h100, or an AMD GPU for a HIP program]
    #[arg(long, value_name = "NAME|FILE")]
    gpu: Option<PathBuf>,
    #[command(flatten)]
    changes: GpuChanges,
}

impl GpuChoice {
    pub fn describe(&self) -> crate::error::Result<Gpu> {
        crate::gpus::describe(&self.gpu.clone().unwrap_or_else(default_gpu), &self.changes)
    }

    /// Those that the description is read from.
    pub fn files(&self) -> Vec<PathBuf> {
        // A preset has none, and loading it a second time would slow every start.
        let file = Some(self.gpu.clone().unwrap_or_else(default_gpu)).filter(|path| path.is_file());
        file.and_then(|file| Some(Description::load(&file).ok()?.files().to_vec())).unwrap_or_default()
    }

    /// For a HIP program when no GPU is named. Debian's hipcc has no libraries for newer ones.
    pub fn describe_for_hip(&self) -> crate::error::Result<Gpu> {
        crate::gpus::describe("rx-6900-xt".as_ref(), &self.changes)
    }

    /// `None` if the user has named a GPU.
    pub fn changes_to_default(&self) -> Option<Vec<Change>> {
        (self.gpu.is_none() && crate::cache::path_variable(GPU_VARIABLE).is_none()).then(|| self.changes.list())
    }
}

#[derive(clap::Args)]
pub struct GpuChanges {
    /// Change one field of the description, such as sm.count=66. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// The SM clock; memory clocks stay as described
    #[arg(long, value_name = "MHZ", allow_negative_numbers = true)]
    pub clock: Option<String>,
}

impl GpuChanges {
    pub fn list(&self) -> Vec<Change> {
        let change = |key: &str, value: &str, option| Change { key: key.to_owned(), value: value.to_owned(), option };
        let sets = self.set.iter().map(|(key, value)| change(key, value, format!("--set {key}={value}")));
        sets.chain(self.clock.iter().map(|mhz| change("sm.clock_mhz", mhz, format!("--clock {mhz}")))).collect()
    }
}

/// The GPU to simulate when the command line names none.
pub fn default_gpu() -> PathBuf {
    crate::cache::path_variable(GPU_VARIABLE).unwrap_or_else(|| Gpu::DEFAULT.into())
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, such as sm.count=66")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= 4096).ok_or("expected a number from 1 to 4096")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (1e-6..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.000001 to 1e9")
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a percentage of 0 or more, such as 2.5")
}

fn small_size(text: &str) -> Result<u32, &'static str> {
    size(text)?.try_into().map_err(|_| "too large")
}

/// Units as in coreutils: `M` and `MiB` are powers of 1024, and `MB` is a power of 1000.
pub fn size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected bytes, or a number with a unit such as 512M, 2GiB or 1.5GB";
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let scale = match unit.as_bytes() {
        [] | [b'b'] => return number.parse().map_err(|_| EXPECTED),
        [prefix, rest @ ..] => {
            let power = b"kmgt".iter().position(|known| known == prefix).ok_or(EXPECTED)?;
            let base: f64 = match rest {
                b"" | b"i" | b"ib" => 1024.0,
                b"b" => 1000.0,
                _ => return Err(EXPECTED),
            };
            base.powi(power as i32 + 1)
        }
    };
    let bytes = (number.parse::<f64>().map_err(|_| EXPECTED)? * scale).round();
    if bytes < u64::MAX as f64 { Ok(bytes as u64) } else { Err("too large") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_and_decimal_units() {
        let sizes = [("0", 0), ("4097", 4097), ("7B", 7), ("2k", 2048), ("512M", 512 << 20), ("1.5 GiB", 3 << 29)];
        for (text, bytes) in sizes.into_iter().chain([("1.5GB", 1_500_000_000), ("1T", 1 << 40)]) {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "G", "-1", "1.5", "1,5G", "1.2.3G", "3X", "1Gbit", "1é", "99999999999T"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_timeout_is_positive_and_finite() {
        assert_eq!(seconds("0.25"), Ok(Duration::from_millis(250)));
        for text in ["0", "-1", "inf", "NaN", "1e300", "5s"] {
            assert!(seconds(text).is_err(), "{text}");
        }
    }
}
