//! The command line of a sweep.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::args::{HostClock, seconds, size};

#[derive(clap::Args)]
pub struct SweepOptions {
    /// Presets or descriptions. Repeatable [default: as for `profile`]
    #[arg(long, value_name = "GPU,...", value_delimiter = ',')]
    pub gpu: Vec<String>,
    /// Values of one field of the description, such as sm.count=66,132. Repeatable
    #[arg(long, value_name = "KEY=VALUE,...", value_parser = axis)]
    pub set: Vec<Axis>,
    /// SM clocks
    #[arg(long, value_name = "MHZ,...", value_delimiter = ',')]
    pub clock: Vec<String>,
    /// Values for {NAME} in the program, its arguments and its compiler's flags. Repeatable
    #[arg(long, value_name = "NAME=VALUE,...", value_parser = axis)]
    pub arg: Vec<Axis>,
    /// Where the points, the table and the plot go. The same command resumes from it
    #[arg(long, value_name = "FOLDER", default_value = "softwarp-sweep")]
    pub out: PathBuf,
    /// Write the table here; `-` is standard output [default: table.csv in the folder]
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// The same as JSON [default: table.json in the folder]
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Draw each point's time here, as SVG [default: plot.svg in the folder]
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// Points at once [default: one for each core, or as many as Slurm allows]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Run the points as a job array of Slurm, whose nodes have to see the folder and the program
    #[arg(long)]
    pub slurm: bool,
    /// More flags for sbatch, such as "--partition=long --time=2:00:00". Repeatable
    #[arg(long, value_name = "FLAGS", requires = "slurm", allow_hyphen_values = true)]
    pub sbatch_flags: Vec<String>,
    /// Run the points again that have failed
    #[arg(long)]
    pub retry: bool,
    /// Run every point again
    #[arg(long, conflicts_with = "retry")]
    pub fresh: bool,
    #[command(flatten, next_help_heading = "As for profile")]
    pub profile: ProfileFlags,
    /// Any command, or a .cu or .hip file; what follows it goes to the program
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, help_heading = None)]
    pub command: Vec<String>,
}

#[derive(clap::Args)]
pub struct ProfileFlags {
    /// Host threads for each point [default: the cores that the jobs leave]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub threads: Option<NonZeroUsize>,
    /// Fail a point if one of its kernels runs longer
    #[arg(long, value_name = "SECONDS", value_parser = |text: &str| seconds(text).map(|_| text.to_owned()))]
    timeout: Option<String>,
    /// Fail device allocations past this total
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<u64>,
    /// How many of each GPU the program finds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    devices: Option<u32>,
    /// Time only kernels with a match in their name
    #[arg(long, value_name = "REGEX", value_parser = regex_lite::Regex::new)]
    kernel: Option<regex_lite::Regex>,
    /// Pass over the first N launches of those kernels
    #[arg(long, value_name = "N")]
    launch_skip: Option<u64>,
    /// Time only N launches after those
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    launch_count: Option<u64>,
    /// Empty the caches before each timed launch
    #[arg(long)]
    flush_caches: bool,
    /// Time only enough of a large launch's blocks to know their pace
    #[arg(long)]
    estimate: bool,
    /// With --estimate: do not run the other blocks at all
    #[arg(long, requires = "estimate")]
    skip_blocks: bool,
    /// What the program's own clocks show of a wait for the device [default: simulated]
    #[arg(long, value_name = "CLOCK", value_parser = HostClock::names())]
    host_clock: Option<String>,
    /// Leave a bad access out, and go on
    #[arg(long)]
    keep_going: bool,
    /// More flags for compiling a .cu file. Repeatable
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub nvcc_flags: Vec<String>,
    /// The same for hipcc
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub hipcc_flags: Vec<String>,
}

impl ProfileFlags {
    /// The flags that are the same for every point and can change its result.
    pub fn words(&self) -> Vec<String> {
        let values = [
            ("timeout", self.timeout.clone()),
            ("memory-limit", self.memory_limit.map(|bytes| bytes.to_string())),
            ("devices", self.devices.map(|count| count.to_string())),
            ("kernel", self.kernel.as_ref().map(ToString::to_string)),
            ("launch-skip", self.launch_skip.map(|count| count.to_string())),
            ("host-clock", self.host_clock.clone()),
            ("launch-count", self.launch_count.map(|count| count.to_string())),
        ];
        let flags = [
            ("flush-caches", self.flush_caches),
            ("estimate", self.estimate),
            ("skip-blocks", self.skip_blocks),
            ("keep-going", self.keep_going),
        ];
        let values = values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        values.chain(flags.into_iter().filter(|(_, given)| *given).map(|(name, _)| format!("--{name}"))).collect()
    }
}

#[derive(Clone)]
pub struct Axis {
    pub name: String,
    pub values: Vec<String>,
}

/// Commas within brackets belong to a value, such as the list `[8, 6]`.
fn axis(text: &str) -> Result<Axis, &'static str> {
    const EXPECTED: &str = "expected a name and its values, such as sm.count=66,132 or n=256,512";
    let (name, list) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or(EXPECTED)?;
    let mut depth = 0;
    let values = list.split(|character| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        character == ',' && depth == 0
    });
    let values: Vec<_> = values.map(|value| value.trim().to_owned()).collect();
    if values.iter().any(String::is_empty) { Err(EXPECTED) } else { Ok(Axis { name: name.trim().to_owned(), values }) }
}

#[test]
fn values_are_split_at_commas_outside_brackets() {
    let Axis { name, values } = axis(" compute_capability = [8, 6], [9,0] ").unwrap();
    assert_eq!((name.as_str(), values), ("compute_capability", vec!["[8, 6]".to_owned(), "[9,0]".to_owned()]));
    for text in ["n", "=1", "n=", "n=1,,2"] {
        assert!(axis(text).is_err(), "{text}");
    }
}
