//! Times the workloads against plain C++. `scripts/bench` builds the command and starts this.
//!
//! Internal to softwarp: nothing here is a stable interface.

mod cost;
mod growth;
mod hip;
mod libraries;
mod real;
mod rivals;
mod startup;
mod vulkan;
mod workloads;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

/// Times the workloads in each mode against plain C++, and a trivial program from start to end.
#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Arguments {
    /// Workloads to time, or `startup` for the trivial program [default: all]
    names: Vec<String>,
    /// Times the workloads in this mode alone
    #[arg(long)]
    mode: Option<Mode>,
    /// Times the HIP builds against the CUDA builds instead, on these AMD GPUs [default: one of each wave size]
    #[arg(long, value_name = "GPU,...", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(default_missing_values = hip::DEFAULT_GPUS)]
    hip: Option<Vec<String>>,
    /// Times `run` beside PoCL, the baseline built with -O3, and its own AVX2 path instead
    #[arg(long, conflicts_with_all = ["mode", "hip"])]
    rivals: bool,
    /// Shows how time and memory grow with ten times the work instead
    #[arg(long, conflicts_with_all = ["rivals", "hip"])]
    growth: bool,
    /// Times `cublasSgemm` beside NumPy, and a training step beside PyTorch on the CPU, instead
    #[arg(long, conflicts_with_all = ["names", "mode", "rivals", "hip", "growth"])]
    libraries: bool,
    /// Times a Triton attention, a CUTLASS GEMM and a CUB sort instead
    #[arg(long, conflicts_with_all = ["names", "rivals", "hip", "growth", "libraries"])]
    real: bool,
    /// Times the GLSL twins against the CUDA builds, and a frame against lavapipe, instead
    #[arg(long, conflicts_with_all = ["rivals", "hip", "growth", "libraries", "real", "against"])]
    vulkan: bool,
    /// Another build of the command, such as an earlier release, to time beside this one on one thread
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rivals", "hip", "growth", "libraries", "real"])]
    against: Option<PathBuf>,
    /// How often to run each; the median counts
    #[arg(long, default_value = "5")]
    repeats: NonZeroUsize,
    /// The command to time [default: the one beside this program]
    #[arg(long, value_name = "FILE")]
    softwarp: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Mode {
    Run,
    Profile,
    Check,
}

impl Mode {
    fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Profile => "profile",
            Self::Check => "check",
        }
    }
}

struct Bench {
    softwarp: PathBuf,
    repeats: usize,
    /// Whether `profile` must be told to leave the program's clocks alone. A build to compare with may not know how.
    has_host_clock: bool,
}

impl Bench {
    fn new(softwarp: PathBuf, repeats: usize) -> Result<Self> {
        let has_host_clock = output_of(Command::new(&softwarp).args(["profile", "--help"]))?.contains("--host-clock");
        Ok(Self { softwarp, repeats, has_host_clock })
    }

    /// The command on the default GPU. A `.cu` file is compiled on its first run, and cached.
    fn under(&self, mode: Mode) -> Command {
        let mut command = Command::new(&self.softwarp);
        command.arg(mode.name()).env_remove("SOFTWARP_GPU");
        if mode == Mode::Profile && self.has_host_clock {
            command.args(["--host-clock", "real"]);
        }
        command
    }
}

fn main() -> Result<()> {
    let Arguments { names, mode, hip, rivals, growth, libraries, real, vulkan, against, repeats, softwarp } =
        Arguments::parse();
    let mode = if rivals || vulkan { mode.or(Some(Mode::Run)) } else { mode };
    let bench = Bench::new(softwarp.unwrap_or(env::current_exe()?.with_file_name("softwarp")), repeats.get())?;
    let wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);

    let all = workloads::all(Mode::Run)?;
    let known: Vec<_> =
        all.iter().map(|workload| workload.name.as_str()).chain([startup::NAME, vulkan::FRAME]).collect();
    for name in &names {
        ensure!(known.contains(&name.as_str()), "there is no `{name}`; choose from {}", known.join(", "));
    }

    describe_setup(&bench)?;
    if libraries {
        let python = env::var_os("SOFTWARP_BENCH_PYTHON").context("scripts/bench names the Python that has PyTorch")?;
        return libraries::table(&bench, python.as_ref());
    }
    let modes = mode.map_or(vec![Mode::Run, Mode::Profile, Mode::Check], |mode| vec![mode]);
    if real {
        let tools = env::var_os("SOFTWARP_BENCH_TOOLS").context("scripts/bench names the folder of its tools")?;
        return real::table(&bench, &modes, tools.as_ref());
    }
    let other = against.map(|softwarp| Bench::new(softwarp, bench.repeats)).transpose()?;
    for &mode in &modes {
        let mut workloads = workloads::all(if growth { Mode::Profile } else { mode })?;
        workloads.retain(|workload| wanted(&workload.name));
        match &hip {
            _ if vulkan => vulkan::table(&bench, mode, &workloads, wanted(vulkan::FRAME))?,
            _ if workloads.is_empty() => {}
            _ if rivals => rivals::table(&bench, &workloads)?,
            _ if growth => growth::table(&bench, mode, &workloads)?,
            Some(gpus) => hip::table(&bench, mode, &workloads, gpus)?,
            None => workloads::table(&bench, other.as_ref(), mode, &workloads)?,
        }
    }
    if growth && names.is_empty() {
        growth::jobs_table(&bench, &modes)?;
    }
    if wanted(startup::NAME)
        && mode.is_none_or(|mode| mode == Mode::Run)
        && hip.is_none()
        && !rivals
        && !growth
        && !vulkan
    {
        startup::table(&bench)?;
    }
    Ok(())
}

fn describe_setup(bench: &Bench) -> Result<()> {
    let cpu = fs::read_to_string("/proc/cpuinfo")?;
    let field = |names: &[&str]| {
        let mut fields = cpu.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(name, _)| names.contains(&name.trim())).map_or("unknown", |(_, value)| value.trim())
    };
    let flags = field(&["flags", "Features"]).split(' ');
    let vectors: Vec<_> = flags.filter(|flag| ["avx2", "avx512f", "asimd", "sve"].contains(flag)).collect();
    println!(
        "CPU:      {}; {} threads; {}",
        field(&["model name"]),
        thread::available_parallelism()?,
        vectors.join(" ")
    );

    let gcc = output_of(Command::new("g++").arg("--version"))?;
    println!("baseline: {}; {}", gcc.lines().next().unwrap_or_default(), workloads::BASELINE_FLAGS.join(" "));
    let nvcc = output_of(Command::new(&bench.softwarp).args(["nvcc", "--version"]))?;
    let release = nvcc.lines().find(|line| line.contains("release")).unwrap_or_default();
    println!("kernels:  {release}; as `softwarp run FILE.cu` builds them for the default GPU");
    let load = fs::read_to_string("/proc/loadavg")?;
    println!("timing:   medians of {}; load average {}", bench.repeats, load.split(' ').next().unwrap_or_default());
    Ok(())
}

fn programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs")
}

/// Standard output, if the command succeeds.
fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}):\n{text}{errors}", output.status);
    Ok(text)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

#[test]
fn the_median_is_the_middle_or_between_the_two() {
    assert_eq!(median(vec![9.0, 1.0, 2.0]), 2.0);
    assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), 3.0);
}
