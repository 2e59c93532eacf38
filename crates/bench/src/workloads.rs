//! Kernel time against the same computation in plain C++.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{Bench, median, output_of, programs};

pub const BASELINE_FLAGS: [&str; 2] = ["-O2", "-march=native"];

pub struct Workload {
    pub name: String,
    size: String,
}

/// The workloads, at their `run` sizes.
pub fn all() -> Result<Vec<Workload>> {
    let sizes = fs::read_to_string(programs().join("workloads/sizes.csv"))?;
    let workload = |row: &str| {
        let mut cells = row.split(',').map(str::to_owned);
        Some(Workload { name: cells.next()?, size: cells.next()? })
    };
    sizes.lines().skip(1).map(workload).collect::<Option<_>>().context("sizes.csv has a short row")
}

pub fn table(bench: &Bench, workloads: &[Workload]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let baseline = folder.path().join("baseline");
    let source = programs().join("workloads/baseline.cpp");
    output_of(Command::new("g++").args(BASELINE_FLAGS).arg(source).arg("-o").arg(&baseline))?;

    println!("\n| Workload       |      Size | Baseline ms | 1 thread ms | Ratio | 2 threads ms | Speed-up |");
    println!("|----------------|----------:|------------:|------------:|------:|-------------:|---------:|");
    let (mut ratios, mut speed_ups) = (Vec::new(), Vec::new());
    for workload in workloads {
        let times = milliseconds(bench, &baseline, workload)?;
        // The host's speed drifts, so each ratio is of two runs that were next to each other.
        let over = |a: usize, b: usize| median(times[a].iter().zip(&times[b]).map(|(a, b)| a / b).collect());
        let (Workload { name, size }, ratio, speed_up) = (workload, over(1, 0), over(1, 2));
        let [plain, one, two] = times.map(median);
        println!("| {name:14} | {size:>9} | {plain:11.1} | {one:11.1} | {ratio:5.2} | {two:12.1} | {speed_up:8.2} |");
        ratios.push(ratio);
        speed_ups.push(speed_up);
    }
    let (ratio, speed_up) = (geometric_mean(&ratios), geometric_mean(&speed_ups));
    println!("| geometric mean | {0:9} | {0:11} | {0:11} | {ratio:5.2} | {0:12} | {speed_up:8.2} |", "");
    Ok(())
}

/// The baseline, one thread and two threads take turns, so that a busy moment falls on all alike.
fn milliseconds(bench: &Bench, baseline: &Path, Workload { name, size }: &Workload) -> Result<[Vec<f64>; 3]> {
    let simulated = |threads| {
        let mut command = bench.run();
        command.args(["--threads", threads]).arg(programs().join(format!("workloads/{name}.cu")));
        command
    };
    let mut plain = Command::new(baseline);
    plain.arg(name);
    let mut contenders = [plain, simulated("1"), simulated("2")].map(|mut command| {
        command.arg(size);
        (command, Vec::new())
    });
    for _ in 0..bench.repeats {
        for (command, times) in &mut contenders {
            // A workload that computes a wrong result fails here, with its status.
            let output = output_of(command)?;
            let (_, seconds) =
                output.rsplit_once("kernel_seconds=").with_context(|| format!("no time in `{output}`"))?;
            times.push(1e3 * seconds.trim().parse::<f64>()?);
        }
    }
    Ok(contenders.map(|(_, times)| times))
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

#[test]
fn the_geometric_mean_treats_ratios_evenly() {
    assert!((geometric_mean(&[0.25, 4.0, 8.0]) - 2.0).abs() < 1e-12);
}
