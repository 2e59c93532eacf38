//! The command line of `ncu`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;
use regex_lite::escape;
use softwarp_report::NameForm;
use softwarp_report::channel::Profiling;
use softwarp_report::filter::{Capture, LaunchFilter, RangeFilter};

use super::NAME;
use crate::stand_ins::arguments::pattern;

/// softwarp's stand-in for NVIDIA's Nsight Compute: runs `softwarp profile`, and reports in that tool's format.
#[derive(clap::Parser)]
#[command(name = NAME, version = concat!("(softwarp) ", env!("CARGO_PKG_VERSION")), args_override_self = true)]
#[command(disable_version_flag = true, arg = clap::arg!(-v --version "Print the version").action(clap::ArgAction::Version))]
pub struct Options {
    #[command(flatten, next_help_heading = "Launches")]
    pub launches: Launches,
    #[command(flatten, next_help_heading = "Metrics")]
    pub collection: Collection,
    #[command(flatten, next_help_heading = "Output")]
    pub output: Output,
    #[command(flatten, next_help_heading = "Accepted, since a simulation needs no such setting")]
    _idle: Idle,
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, help_heading = None)]
    #[arg(required_unless_present_any = ["import", "query_metrics", "list_sets", "list_sections"])]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
#[group(conflicts_with = "import")]
pub struct Launches {
    /// Only kernels of this name, or with a match of regex:PATTERN
    #[arg(short, long, value_name = "NAME", value_parser = name)]
    kernel_name: Option<String>,
    /// The same as --kernel-name regex:PATTERN
    #[arg(long, value_name = "PATTERN", value_parser = |text: &str| pattern(text.to_owned()))]
    kernel_regex: Option<String>,
    /// What those match against
    #[arg(long, alias = "kernel-regex-base", default_value = "function")]
    kernel_name_base: Base,
    /// Only this launch of this kernel: ::[regex:]NAME:INVOCATION
    #[arg(long, value_name = "ID", value_parser = kernel_id)]
    kernel_id: Option<KernelId>,
    /// Pass over each process's first N matching launches
    #[arg(short = 's', long, value_name = "N", default_value = "0")]
    launch_skip: u64,
    /// Pass over its first N launches of any kernel
    #[arg(long, value_name = "N", default_value = "0")]
    launch_skip_before_match: u64,
    /// Profile only N launches
    #[arg(short = 'c', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub launch_count: Option<u64>,
    /// End the process after those
    #[arg(long, value_name = "yes|no", action = Set, value_parser = BoolishValueParser::new(), default_value = "no")]
    kill: bool,
    /// Only launches on these devices
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    devices: Vec<u32>,
    /// With `off`, wait for cudaProfilerStart
    #[arg(long, value_name = "on|off", action = Set, value_parser = BoolishValueParser::new(), default_value = "on")]
    profile_from_start: bool,
    /// Ignore cudaProfilerStart and cudaProfilerStop
    #[arg(long)]
    disable_profiler_start_stop: bool,
    /// Follow NVTX ranges
    #[arg(long)]
    nvtx: bool,
    /// Only launches in this range: [DOMAIN@]PUSHED/ or [DOMAIN@]STARTED. Repeatable
    #[arg(long, value_name = "RANGE", requires = "nvtx", value_parser = range)]
    nvtx_include: Vec<RangeFilter>,
    /// No launches in this range. Repeatable
    #[arg(long, value_name = "RANGE", requires = "nvtx", value_parser = range)]
    nvtx_exclude: Vec<RangeFilter>,
    /// `all` empties the caches before each launch
    #[arg(long, value_parser = ["all", "none"], default_value = "all")]
    cache_control: String,
}

#[derive(clap::Args)]
pub struct Collection {
    /// Metrics by name, or regex:PATTERN. Repeatable
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub metrics: Vec<String>,
    /// A set of sections [default: basic]
    #[arg(long, value_name = "NAME")]
    pub set: Vec<String>,
    /// One section, or regex:PATTERN. Repeatable
    #[arg(long, value_name = "NAME")]
    pub section: Vec<String>,
    /// List the metrics
    #[arg(long)]
    pub query_metrics: bool,
    /// List the sets
    #[arg(long)]
    pub list_sets: bool,
    /// List the sections
    #[arg(long)]
    pub list_sections: bool,
}

#[derive(clap::Args)]
pub struct Output {
    /// Print CSV, in base units
    #[arg(long)]
    pub csv: bool,
    /// `raw` has metrics by name, and in CSV a row for each launch
    #[arg(long, value_parser = ["details", "raw"])]
    pub page: Option<String>,
    /// Whether units are scaled
    #[arg(long, value_parser = ["auto", "base"])]
    pub print_units: Option<String>,
    /// Print whole numbers with decimals too
    #[arg(long)]
    pub print_fp: bool,
    /// How kernels are named
    #[arg(long, default_value = "demangled")]
    pub print_kernel_base: Base,
    /// How a section names its metrics
    #[arg(long, value_parser = ["label", "name"], default_value = "label")]
    pub print_metric_name: String,
    /// `per-kernel` prints the minimum, maximum and average of each kernel and shape
    #[arg(long, value_parser = ["none", "per-kernel"], default_value = "none")]
    pub print_summary: String,
    /// Print softwarp's bottlenecks and advice after the sections
    #[arg(long, value_name = "yes|no", action = Set, value_parser = BoolishValueParser::new(), default_value = "yes")]
    pub apply_rules: bool,
    /// Write there, and not to standard output
    #[arg(long, value_name = "FILE")]
    pub log_file: Option<String>,
    /// Print no ==PROF== lines
    #[arg(long)]
    pub quiet: bool,
    /// Store the results as FILE.ncu-rep, which only softwarp's `ncu --import` reads
    #[arg(short = 'o', long, value_name = "FILE")]
    pub export: Option<String>,
    /// Replace that file if it exists
    #[arg(short, long)]
    pub force_overwrite: bool,
    /// Print stored results
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["export", "command"])]
    pub import: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Idle {
    #[arg(long, value_parser = ["all"])]
    target_processes: Option<String>,
    #[arg(long, value_parser = ["kernel", "application"])]
    replay_mode: Option<String>,
    #[arg(long, value_parser = ["base", "boost", "none"])]
    clock_control: Option<String>,
    #[arg(long, value_parser = ["node"])]
    graph_profiling: Option<String>,
    #[arg(long, value_parser = ["global"])]
    filter_mode: Option<String>,
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new())]
    import_source: Option<bool>,
    #[arg(long, value_name = "FOLDERS")]
    source_folders: Option<String>,
    #[arg(long, value_parser = ["header", "all"])]
    print_details: Option<String>,
    #[arg(long, value_parser = ["base", "suffix", "all"])]
    query_metrics_mode: Option<String>,
    #[arg(long, value_parser = ["0", "no", "off"])]
    config_file: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Base {
    Function,
    Demangled,
    Mangled,
}

impl From<Base> for NameForm {
    fn from(base: Base) -> Self {
        match base {
            Base::Function => Self::Function,
            Base::Demangled => Self::Signature,
            Base::Mangled => Self::Mangled,
        }
    }
}

/// The patterns of a kernel's name and of its launch's number.
#[derive(Clone)]
struct KernelId(Option<String>, Option<String>);

fn name(text: &str) -> Result<String, regex_lite::Error> {
    pattern(text.strip_prefix("regex:").map_or_else(|| format!("^{}$", escape(text)), str::to_owned))
}

fn kernel_id(text: &str) -> Result<KernelId, String> {
    let parts = text.strip_prefix("::").and_then(|rest| rest.rsplit_once(':'));
    let (kernel, number) = parts.ok_or("expected ::NAME:INVOCATION, since contexts and streams cannot be chosen")?;
    let kernel = (!kernel.is_empty()).then(|| name(kernel)).transpose();
    let number = (!number.is_empty()).then(|| pattern(format!("^(?:{number})$"))).transpose();
    kernel.and_then(|kernel| Ok(KernelId(kernel, number?))).map_err(|error| error.to_string())
}

/// Gives patterns for the text of [`softwarp_report::filter::open_ranges`].
fn range(text: &str) -> Result<RangeFilter, String> {
    let (is_regex, text) = text.strip_prefix("regex:").map_or((false, text), |text| (true, text));
    if !is_regex && text.contains('\\') {
        return Err("escapes are not supported; use regex:PATTERN".to_owned());
    }
    let line = |name: &str| match name {
        "*" => "(?:.*\n)*".to_owned(),
        "+" => "(?:.*\n)+".to_owned(),
        _ if is_regex => format!("(?:{name})\n"),
        _ => escape(name) + "\n",
    };
    let (domain, names) = text.split_once('@').unwrap_or(("", text));
    let domain = line(if domain == "<default domain>" { "" } else { domain });
    let any = line("*");
    let bottom = names.strip_prefix('[').filter(|_| !is_regex);
    let top = bottom.unwrap_or(names).strip_suffix(']').filter(|_| !is_regex);
    let patterns = if names.contains('/') || bottom.or(top).is_some() {
        let path: String = top.or(bottom).unwrap_or(names).split_terminator('/').map(line).collect();
        vec![format!("^/{domain}{}{path}{}", bottom.map_or(&*any, |_| ""), top.map_or("", |_| "$"))]
    } else {
        names.split(',').map(|name| format!("^,{domain}{any}{}", line(name))).collect()
    };
    patterns.into_iter().map(pattern).collect::<Result<_, _>>().map_err(|error| error.to_string())
}

impl Launches {
    pub fn profiling(&self) -> Profiling {
        let KernelId(kernel, invocation) = self.kernel_id.clone().unwrap_or(KernelId(None, None));
        let filter = LaunchFilter {
            capture: match (self.disable_profiler_start_stop, self.profile_from_start) {
                (true, _) => Capture::Always,
                (false, true) => Capture::FromStart,
                (false, false) => Capture::OnRequest,
            },
            skip_before_match: self.launch_skip_before_match,
            names: self.kernel_name.iter().chain(&self.kernel_regex).cloned().chain(kernel).collect(),
            name_form: self.kernel_name_base.into(),
            invocation,
            devices: self.devices.clone(),
            within_ranges: self.nvtx_include.clone(),
            outside_ranges: self.nvtx_exclude.clone(),
            skip: self.launch_skip,
            count: self.launch_count,
        };
        Profiling {
            filter,
            kills: self.kill,
            serialises: true,
            flush_caches: self.cache_control == "all",
            ..Profiling::default()
        }
    }
}

#[test]
fn a_range_filter_follows_nsights_syntax() {
    let pushed = softwarp_report::filter::open_ranges(true, "", ["step", "layer 1", "gemm"].into_iter());
    let started = softwarp_report::filter::open_ranges(false, "io", ["a", "b"].into_iter());
    let passes = |filter: &str| {
        let matches =
            |open| range(filter).unwrap().iter().all(|each| regex_lite::Regex::new(each).unwrap().is_match(open));
        matches(&pushed) || matches(&started)
    };
    for filter in ["step/", "layer 1/gemm", "step/*/gemm", "[step", "gemm]", r"regex:layer \d/", "io@b", "io@b,a"] {
        assert!(passes(filter), "{filter}");
    }
    for filter in ["step", "ste/", "step/gemm", "[gemm", "step]", "io@step/", "b", "io@a,c", "layer 1/+/gemm"] {
        assert!(!passes(filter), "{filter}");
    }
}
