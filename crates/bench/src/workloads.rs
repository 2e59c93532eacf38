//! Kernel time against the same computation in plain C++.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use anyhow::{Context, Result};

use crate::{Bench, Mode, median, output_of, programs};

pub const BASELINE_FLAGS: [&str; 2] = ["-O2", "-march=native"];

pub struct Workload {
    pub name: String,
    pub size: String,
}

impl Workload {
    /// Milliseconds of kernel time, with the source built for the GPU that the options name.
    pub fn simulate(&self, bench: &Bench, mode: Mode, options: &[&str]) -> Result<f64> {
        self.time(bench.under(mode).args(options).arg(self.source()))
    }

    pub fn source(&self) -> PathBuf {
        programs().join(format!("workloads/{}.cu", self.name))
    }

    pub fn time(&self, command: &mut Command) -> Result<f64> {
        // A workload that computes a wrong result fails here, with its status.
        let output = output_of(command.arg(&self.size))?;
        let (_, seconds) = output.rsplit_once("kernel_seconds=").with_context(|| format!("no time in `{output}`"))?;
        Ok(1e3 * seconds.trim().parse::<f64>()?)
    }
}

/// The workloads, at their sizes for the mode.
pub fn all(mode: Mode) -> Result<Vec<Workload>> {
    let sizes = fs::read_to_string(programs().join("workloads/sizes.csv"))?;
    let heading = if mode == Mode::Check { Mode::Profile } else { mode }.name();
    let column = sizes.lines().next().and_then(|headings| headings.split(',').position(|name| name == heading));
    let workload = |row: &str| {
        let mut cells = row.split(',').map(str::to_owned);
        Some(Workload { name: cells.next()?, size: cells.nth(column? - 1)? })
    };
    sizes.lines().skip(1).map(workload).collect::<Option<_>>().context("sizes.csv has a short row")
}

pub fn compile(source: &str, flags: &[&str], program: &Path) -> Result<()> {
    output_of(Command::new("g++").arg(programs().join("workloads").join(source)).args(flags).arg("-o").arg(program))
        .map(drop)
}

/// `other` is a build to compare with.
pub fn table(bench: &Bench, other: Option<&Bench>, mode: Mode, workloads: &[Workload]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let baseline = folder.path().join("baseline");
    compile("baseline.cpp", &BASELINE_FLAGS, &baseline)?;

    let print = |name: &str, [size, plain, one]: [String; 3], ratios: &[f64]| {
        let ratios = String::from_iter(ratios.iter().map(|ratio| format!(" {ratio:8.2} |")));
        println!("| {name:14} | {size:>9} | {plain:>11} | {one:>11} |{ratios}");
    };
    let headings = &["Ratio", "Speed-up", "Ceiling", "Of other"][..3 + usize::from(other.is_some())];
    print!("\n| {:14} |      Size | Baseline ms | 1 thread ms |", format!("`{}`", mode.name()));
    println!("{}", String::from_iter(headings.iter().map(|heading| format!(" {heading:>8} |"))));
    println!("|----------------|----------:|------------:|------------:|{}", "---------:|".repeat(headings.len()));
    let mut rows = Vec::new();
    for workload @ Workload { name, size } in workloads {
        let rounds = (0..bench.repeats).map(|_| round(bench, other, mode, &baseline, workload));
        let rounds = rounds.collect::<Result<Vec<_>>>()?;
        let typical = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure).collect());
        let [plain, one] = [typical(|round| round.plain), typical(|round| round.one)].map(|time| format!("{time:.1}"));
        // The host's speed drifts, so each ratio is of runs that were next to each other.
        let ratios = [
            typical(|round| round.one / round.plain),
            typical(|round| round.one / round.two),
            typical(|round| round.apart.iter().map(|apart| round.one / apart).sum()),
            typical(|round| round.one / round.other.unwrap_or(f64::NAN)),
        ];
        print(name, [size.clone(), plain, one], &ratios[..headings.len()]);
        rows.push(ratios);
    }
    let mean = |column: usize| geometric_mean(&Vec::from_iter(rows.iter().map(|row| row[column])));
    print("geometric mean", Default::default(), &Vec::from_iter((0..headings.len()).map(mean)));
    Ok(())
}

/// Milliseconds of kernel time.
struct Round {
    plain: f64,
    one: f64,
    other: Option<f64>,
    two: f64,
    /// Two one-thread processes at once, which show what a second thread can give on this host.
    apart: [f64; 2],
}

fn round(bench: &Bench, other: Option<&Bench>, mode: Mode, baseline: &Path, workload: &Workload) -> Result<Round> {
    let simulated = |threads| workload.simulate(bench, mode, &["--threads", threads]);
    let other = other.map(|other| workload.simulate(other, mode, &["--threads", "1"])).transpose()?;
    let (plain, one, two) =
        (workload.time(Command::new(baseline).arg(&workload.name))?, simulated("1")?, simulated("2")?);
    let (first, second) = thread::scope(|scope| {
        let other = scope.spawn(|| simulated("1"));
        (simulated("1"), other.join().expect("timing a command does not panic"))
    });
    Ok(Round { plain, one, other, two, apart: [first?, second?] })
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

#[test]
fn the_geometric_mean_treats_ratios_evenly() {
    assert!((geometric_mean(&[0.25, 4.0, 8.0]) - 2.0).abs() < 1e-12);
}
