//! How time and memory grow with ten times the work.

use std::process::Command;

use anyhow::Result;

use crate::cost::Cost;
use crate::workloads::Workload;
use crate::{Bench, Mode, median, output_of, programs};

/// The smaller size of each job in `growth.cu`.
const JOB_SIZE: u32 = 1000;
/// Every workload takes a multiple of this.
const SIZE_STEP: f64 = 128.0;

/// From each workload's size for `profile`.
pub fn table(bench: &Bench, mode: Mode, workloads: &[Workload]) -> Result<()> {
    let heading = format!("`{}`", mode.name());
    println!("\n| {heading:14} | Larger size | Work |  Time | Peak MB | Then | Memory |");
    println!("|----------------|------------:|-----:|------:|--------:|-----:|-------:|");
    for workload in workloads {
        let size: f64 = workload.size.parse()?;
        // Work goes with some power of the size, which doubling shows.
        let work = |size| cost(bench, Mode::Run, workload, size).map(|cost| cost.instructions);
        let power = (work(2.0 * size)? / work(size)?).log2().round();
        let larger = (size * 10f64.powf(1.0 / power) / SIZE_STEP).ceil() * SIZE_STEP;
        let round = |_| Ok([cost(bench, mode, workload, size)?, cost(bench, mode, workload, larger)?]);
        let rounds = (0..bench.repeats).map(round).collect::<Result<Vec<_>>>()?;
        let time = median(rounds.iter().map(|[small, large]| large.kernel_seconds / small.kernel_seconds).collect());
        let [Cost { instructions, megabytes, .. }, large] = rounds[0];
        let (work, memory) = (large.instructions / instructions, large.megabytes / megabytes);
        print!("| {:14} | {larger:11} | {work:4.1} | {time:5.1} ", workload.name);
        println!("| {megabytes:7.0} | {:4.0} | {memory:6.1} |", large.megabytes);
    }
    Ok(())
}

fn cost(bench: &Bench, mode: Mode, workload: &Workload, size: f64) -> Result<Cost> {
    Cost::of(bench, mode, &[workload.source().into(), size.to_string().into()])
}

/// For jobs of many streams, nodes, kernels, values or allocations. The times are of the whole command.
pub fn jobs_table(bench: &Bench, modes: &[Mode]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (source, program) = (programs().join("command/growth.cu"), folder.path().join("growth"));
    output_of(Command::new(&bench.softwarp).args(["nvcc", "-arch=native", "-lcuda", "-o"]).args([&program, &source]))?;
    println!(
        "\n| Job of {JOB_SIZE}, then ten times that | Mode | Seconds | Then | Time | Memory |\n|---|---|---:|---:|---:|---:|"
    );
    let jobs = output_of(bench.under(Mode::Run).arg(&program))?;
    for (job, &mode) in jobs.lines().flat_map(|job| modes.iter().map(move |mode| (job, mode))) {
        let cost = |size: u32| Cost::of(bench, mode, &[program.clone().into(), job.into(), size.to_string().into()]);
        let rounds =
            (0..bench.repeats).map(|_| Ok([cost(JOB_SIZE)?, cost(10 * JOB_SIZE)?])).collect::<Result<Vec<_>>>()?;
        let [small, large] = [0, 1].map(|size| median(rounds.iter().map(|round| round[size].wall_seconds).collect()));
        let (time, memory) = (large / small, rounds[0][1].megabytes / rounds[0][0].megabytes);
        println!("| {job} | `{}` | {small:.2} | {large:.2} | {time:.1} | {memory:.1} |", mode.name());
    }
    Ok(())
}
