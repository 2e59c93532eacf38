//! On one host thread: each workload's GLSL twin against its CUDA build, and a frame against lavapipe.

use std::env;
use std::process::Command;

use anyhow::{Context, Result};

use crate::hip::NOT_PORTABLE;
use crate::workloads::{Workload, geometric_mean};
use crate::{Bench, Mode, median, output_of, programs};

pub const FRAME: &str = "frame";
const TRIANGLES: &str = "100000";

pub fn table(bench: &Bench, mode: Mode, workloads: &[Workload], has_frame: bool) -> Result<()> {
    let lavapipe = env::var_os("SOFTWARP_BENCH_LAVAPIPE").context("scripts/bench names lavapipe's manifest")?;
    let folder = tempfile::tempdir()?;
    let twins = folder.path().join("twins");
    output_of(
        Command::new("cc")
            .arg(programs().join("workloads/vulkan/twins.c"))
            .args(["-O2", "-w", "-lvulkan", "-lm", "-o"])
            .arg(&twins),
    )?;
    let time = |workload: &Workload, command: &mut Command| {
        workload.time(command.arg(&workload.name).env("SHADER_CACHE", folder.path()))
    };
    let row = |workload: &Workload, baseline: &dyn Fn() -> Result<f64>| -> Result<f64> {
        // The host's speed drifts, so each ratio is of runs that were next to each other.
        let round = |_| Ok([baseline()?, time(workload, bench.under(mode).args(["--threads", "1"]).arg(&twins))?]);
        let rounds = (0..bench.repeats).map(round).collect::<Result<Vec<_>>>()?;
        let typical = |figure: fn(&[f64; 2]) -> f64| median(rounds.iter().map(figure).collect());
        let (baseline, own, ratio) =
            (typical(|round| round[0]), typical(|round| round[1]), typical(|round| round[1] / round[0]));
        println!("| {:14} | {baseline:11.1} | {own:9.1} | {ratio:6.2} |", workload.name);
        Ok(ratio)
    };
    let heading = |baseline: &str| {
        println!("\n| {:14} | {baseline:>11} |   GLSL ms |  Ratio |", format!("`{}`", mode.name()));
        println!("|----------------|------------:|----------:|-------:|");
    };
    let twinned = Vec::from_iter(workloads.iter().filter(|workload| workload.name != NOT_PORTABLE));
    if !twinned.is_empty() {
        heading("CUDA ms");
        let ratios =
            twinned.iter().map(|workload| row(workload, &|| workload.simulate(bench, mode, &["--threads", "1"])));
        println!(
            "| geometric mean | {:11} | {:9} | {:6.2} |",
            "",
            "",
            geometric_mean(&ratios.collect::<Result<Vec<_>>>()?)
        );
    }
    if has_frame {
        heading("lavapipe ms");
        let frame = Workload { name: FRAME.to_owned(), size: TRIANGLES.to_owned() };
        // With no threads of its own, it rasterises on the queue's.
        row(&frame, &|| {
            time(&frame, Command::new(&twins).env("VK_ICD_FILENAMES", &lavapipe).env("LP_NUM_THREADS", "0"))
        })?;
    }
    Ok(())
}
