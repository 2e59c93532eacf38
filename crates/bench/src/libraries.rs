//! Host routines beside what they are built like: `cublasSgemm` and NumPy, and PyTorch on "cuda" and on the CPU.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{Bench, Mode, median, output_of, programs};

pub fn table(bench: &Bench, python: &Path) -> Result<()> {
    println!("\n| Step | Threads | Native ms | softwarp ms | Ratio |\n|---|---:|---:|---:|---:|");
    for (name, threads) in ["sgemm", "distilgpt2"].into_iter().flat_map(|name| [(name, "1"), (name, "2")]) {
        let time = |command: &mut Command, device| -> Result<f64> {
            command.arg(programs().join("libraries/timed.py")).args([name, device]).env("OMP_NUM_THREADS", threads);
            Ok(output_of(command)?.trim().parse()?)
        };
        let round = |_| {
            let native = time(&mut Command::new(python), "cpu")?;
            let own = time(bench.under(Mode::Run).args(["--threads", threads]).arg(python), "cuda")?;
            Ok([native, own, own / native])
        };
        let rounds = (0..bench.repeats).map(round).collect::<Result<Vec<_>>>()?;
        let [native, own, ratio] = [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
        println!("| {name} | {threads} | {native:.0} | {own:.0} | {ratio:.2} |");
    }
    Ok(())
}
