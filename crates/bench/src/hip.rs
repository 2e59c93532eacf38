//! Kernel time of each workload's HIP build against its CUDA build, on one host thread.

use anyhow::Result;

use crate::workloads::{Workload, geometric_mean};
use crate::{Bench, Mode, median};

pub const DEFAULT_GPUS: [&str; 2] = ["mi50", "rx-6900-xt"];

/// It needs tensor cores.
pub const NOT_PORTABLE: &str = "wmma_gemm";

pub fn table(bench: &Bench, mode: Mode, workloads: &[Workload], gpus: &[String]) -> Result<()> {
    let row = |name: &str, cuda: &str, cells: Vec<[String; 2]>| {
        let cells: String = cells.iter().map(|[time, ratio]| format!(" {time:>13} | {ratio:>6} |")).collect();
        println!("| {name:14} | {cuda:>9} |{cells}");
    };
    println!();
    row(
        &format!("`{}`", mode.name()),
        "CUDA ms",
        gpus.iter().map(|gpu| [format!("{gpu} ms"), "Ratio".into()]).collect(),
    );
    println!("|----------------|----------:|{}", "--------------:|-------:|".repeat(gpus.len()));

    let mut ratios = vec![Vec::new(); gpus.len()];
    for workload in workloads.iter().filter(|workload| workload.name != NOT_PORTABLE) {
        let time = |options: &[&str]| workload.simulate(bench, mode, &[options, &["--threads", "1"]].concat());
        // The host's speed drifts, so each ratio is of runs that were next to each other.
        let round = |_| Ok((time(&[])?, gpus.iter().map(|gpu| time(&["--gpu", gpu])).collect::<Result<Vec<_>>>()?));
        let rounds = (0..bench.repeats).map(round).collect::<Result<Vec<_>>>()?;
        let cells = ratios.iter_mut().enumerate().map(|(gpu, column)| {
            let ratio = median(rounds.iter().map(|(cuda, hip)| hip[gpu] / cuda).collect());
            column.push(ratio);
            [format!("{:.1}", median(rounds.iter().map(|(_, hip)| hip[gpu]).collect())), format!("{ratio:.2}")]
        });
        row(&workload.name, &format!("{:.1}", median(rounds.iter().map(|(cuda, _)| *cuda).collect())), cells.collect());
    }
    let means = ratios.iter().map(|column| [String::new(), format!("{:.2}", geometric_mean(column))]);
    row("geometric mean", "", means.collect());
    Ok(())
}
