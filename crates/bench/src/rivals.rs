//! `run` on one thread beside a more optimised baseline, and beside PoCL, which compiles kernels to machine code.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::workloads::{BASELINE_FLAGS, Workload, compile, geometric_mean};
use crate::{Bench, Mode, median, programs};

const COLUMNS: [&str; 5] = ["softwarp", "with AVX2", "PoCL", "softwarp over `-O3`", "softwarp over PoCL"];

pub fn table(bench: &Bench, workloads: &[Workload]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [plain, faster, twins] = ["plain", "faster", "twins"].map(|name| folder.path().join(name));
    compile("baseline.cpp", &BASELINE_FLAGS, &plain)?;
    compile("baseline.cpp", &["-O3", "-march=native"], &faster)?;
    compile("opencl/twins.cpp", &["-O2", "-lOpenCL"], &twins)?;

    let print = |name: &str, cells: [String; 5]| {
        let cells = cells.iter().zip(COLUMNS).map(|(cell, heading)| format!(" {cell:>0$} |", heading.len().max(5)));
        println!("| {name:14} |{}", String::from_iter(cells));
    };
    println!();
    print("Over baseline", COLUMNS.map(str::to_owned));
    println!("|---|{}", "---:|".repeat(COLUMNS.len()));
    let mut rows = Vec::new();
    for workload in workloads {
        let rounds = (0..bench.repeats).map(|_| round(bench, workload, [&plain, &faster, &twins]));
        let rounds = rounds.collect::<Result<Vec<_>>>()?;
        let row: [f64; 5] = std::array::from_fn(|column| median(rounds.iter().map(|round| round[column]).collect()));
        print(&workload.name, row.map(|ratio| format!("{ratio:.2}")));
        rows.push((workload.name.contains("gemm"), row));
    }
    // PoCL is so slow at barriers that the GEMMs flatter the mean.
    for (name, has_gemms) in [("geometric mean", true), ("without GEMMs", false)] {
        let chosen = || rows.iter().filter(|(is_gemm, _)| has_gemms || !is_gemm);
        let mean = |column: usize| geometric_mean(&Vec::from_iter(chosen().map(|(_, row)| row[column])));
        print(name, std::array::from_fn(|column| format!("{:.2}", mean(column))));
    }
    Ok(())
}

fn round(bench: &Bench, workload: &Workload, [plain, faster, twins]: [&Path; 3]) -> Result<[f64; 5]> {
    let simulate = |unit: &str| {
        workload
            .time(bench.under(Mode::Run).env("SOFTWARP_VECTOR", unit).args(["--threads", "1"]).arg(workload.source()))
    };
    let native = |program: &Path| workload.time(Command::new(program).arg(&workload.name));
    let mut pocl = Command::new(twins);
    // Its releases differ in the variable's name.
    pocl.envs(["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"].map(|name| (name, "1")));
    let pocl = workload.time(pocl.arg(programs().join("workloads/opencl/kernels.cl")).arg(&workload.name))?;
    let (plain, own, faster) = (native(plain)?, simulate("")?, native(faster)?);
    let avx2 = if cfg!(target_arch = "x86_64") { simulate("avx2")? } else { f64::NAN };
    Ok([own / plain, avx2 / plain, pocl / plain, own / faster, own / pocl])
}
