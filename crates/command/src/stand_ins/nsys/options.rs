//! The command line of `nsys`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;

use super::NAME;
use super::reports::Report;
use crate::args::assignment;
use crate::error::Result;
use crate::stand_ins::arguments;

/// softwarp's stand-in for NVIDIA's Nsight Systems: runs `softwarp profile`, and reports in that tool's format.
#[derive(clap::Parser)]
#[command(name = NAME, version = concat!("(softwarp) ", env!("CARGO_PKG_VERSION")), args_override_self = true)]
#[command(disable_version_flag = true, arg = clap::arg!(-v --version "Print the version").action(clap::ArgAction::Version))]
pub enum Command {
    /// Run a program, and store its kernels, copies and NVTX ranges, with a Perfetto trace of them
    Profile(Box<ProfileOptions>),
    /// Print tables of what `profile` has stored
    Stats(StatsOptions),
}

#[derive(clap::Args)]
pub struct ProfileOptions {
    /// Write NAME.nsys-rep, which only softwarp's `nsys stats` reads, and NAME.pftrace
    #[arg(short, long, value_name = "NAME", default_value = "report%n")]
    pub output: String,
    /// Replace those if they exist
    #[arg(short, long, value_name = "true|false", action = Set, value_parser = BoolishValueParser::new(), default_value = "false")]
    pub force_overwrite: bool,
    /// Print the tables of NVTX ranges, kernels and copies
    #[arg(long, value_name = "true|false", action = Set, value_parser = BoolishValueParser::new(), default_value = "false")]
    pub stats: bool,
    /// `cudaProfilerApi` waits for cudaProfilerStart
    #[arg(short, long, value_parser = ["none", "cudaProfilerApi"], default_value = "none")]
    pub capture_range: String,
    /// `repeat` takes every such range, and the others only the first. The program runs to its end
    #[arg(long, value_parser = ["stop", "stop-shutdown", "repeat"], default_value = "stop")]
    pub capture_range_end: String,
    /// Variables for the program
    #[arg(short, long, value_name = "NAME=VALUE,...", value_delimiter = ',', value_parser = assignment)]
    pub env_var: Vec<(String, String)>,
    #[command(flatten, next_help_heading = "Accepted, though only the GPU's work and NVTX are ever traced")]
    _idle: Idle,
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, help_heading = None)]
    pub command: Vec<OsString>,
}

#[derive(clap::Args)]
struct Idle {
    #[arg(short, long, value_delimiter = ',', value_parser = ["cuda", "nvtx", "osrt", "cublas", "cudnn"])]
    trace: Vec<String>,
    #[arg(short, long, value_parser = ["none", "cpu", "process-tree"])]
    sample: Option<String>,
    #[arg(long, value_parser = ["none", "process-tree"])]
    cpuctxsw: Option<String>,
    #[arg(short, long, value_parser = ["none"])]
    backtrace: Option<String>,
    #[arg(short = 'w', long, value_parser = ["true"])]
    show_output: Option<String>,
    #[arg(short = 'x', long, value_parser = ["true"])]
    stop_on_exit: Option<String>,
    #[arg(long, value_parser = ["node"])]
    cuda_graph_trace: Option<String>,
    #[arg(long, value_parser = ["false"])]
    cuda_memory_usage: Option<String>,
    #[arg(long, value_parser = ["none"])]
    export: Option<String>,
    #[arg(long, value_name = "true|false", value_parser = BoolishValueParser::new())]
    trace_fork_before_exec: Option<bool>,
}

#[derive(clap::Args)]
pub struct StatsOptions {
    /// Which tables. Repeatable [default: those of `profile --stats`]
    #[arg(short, long, value_delimiter = ',')]
    pub report: Vec<Report>,
    /// [default: column on standard output, csv in a file]
    #[arg(short, long, value_delimiter = ',')]
    pub format: Vec<Format>,
    /// Write NAME_REPORT.csv; `.` takes the input's name, and `-` is standard output
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    pub output: Vec<String>,
    /// Replace such a file if it exists
    #[arg(long, value_name = "true|false", action = Set, value_parser = BoolishValueParser::new(), default_value = "false")]
    pub force_overwrite: bool,
    /// Accepted, since there is no database to export
    #[arg(long, value_name = "true|false", value_parser = BoolishValueParser::new())]
    force_export: Option<bool>,
    /// Accepted, since only the tables are printed
    #[arg(short, long)]
    quiet: bool,
    #[arg(value_name = "FILE.nsys-rep")]
    pub file: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Column,
    Csv,
    Tsv,
}

/// People also type `--stats` with no value, which the parser would take from the next word.
pub fn parse(words: &[OsString]) -> Result<Command> {
    arguments::parse(NAME, words).or_else(|error| {
        let bare = words.iter().position(|word| word == "--stats").ok_or(error.clone())?;
        let has_value = words.get(bare + 1).is_some_and(|next| next == "true" || next == "false");
        let mended = [&words[..bare], &["--stats=true".into()], &words[bare + 1..]].concat();
        if has_value { Err(error) } else { arguments::parse(NAME, &mended) }
    })
}
