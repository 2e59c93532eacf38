//! Register counts from `ptxas`, for programs that carry no machine code for the GPU.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{column, profile, write_script};
use crate::support::{Build, Compiler, Finish, Outcome, isolated, run, scratch};

pub fn ptx_alone() -> PathBuf {
    Build::new("command/registers.cu").flags(&["-arch=compute_75"]).program()
}

/// The count and its source, for each launch.
fn registers(outcome: &Outcome) -> Vec<(u64, String)> {
    let launches = &outcome.report()["launches"];
    let counts = column(launches, "metrics")
        .into_iter()
        .map(|metrics| metrics["launch__registers_per_thread"].as_u64().unwrap());
    counts.zip(column(launches, "registers_from").iter().map(|source| source.as_str().unwrap().to_owned())).collect()
}

/// NVIDIA's nvcc in `folder`, beside a `ptxas` that logs each call and then does `body`.
fn watch_ptxas(command: &mut Command, folder: &Path, body: &str) -> Outcome {
    let nvcc = folder.join("nvcc");
    if !nvcc.exists() {
        // A hard link would move the change time of the nvcc that other tests' builds depend on.
        isolated("cp").arg(Compiler::Cuda13.path()).arg(&nvcc).finish().expect_quiet_success();
        symlink(Compiler::Cuda13.path().with_file_name("nvcc.profile"), folder.join("nvcc.profile")).unwrap();
        write_script(&folder.join("ptxas"), &format!("echo \"$1 preload=$LD_PRELOAD\" >> \"${{0%/*}}/calls\"\n{body}"));
    }
    command.env("SOFTWARP_NVCC", nvcc).env_remove("LD_PRELOAD").finish().expect_status(0)
}

#[test]
fn ptxas_gives_the_cubins_count_capped_to_fit_what_run_accepts() {
    let with_cubin = Build::new("command/registers.cu").flags(&["--no-compress"]).program();
    let [(count, source)] = &registers(&profile(&["--json", "-"], with_cubin).finish())[..] else { panic!() };
    assert_eq!(source, "cubin");
    let outcome = profile(&["--json", "-"], ptx_alone()).finish().expect_status(0);
    assert!(outcome.stdout.contains("cudaSuccess cudaSuccess"), "{outcome}");
    assert_eq!(registers(&outcome), [(*count, "ptxas".into()), (64, "ptxas".into())]);
    let note = outcome.report()["notes"][0].as_str().unwrap().to_owned();
    outcome.expect_told(&[&note, &format!("{count} registers"), "1024 threads", "(from ptxas)"]);
}

#[test]
fn ptxas_is_asked_once_for_each_gpu_and_only_about_timed_kernels() {
    let folder = scratch();
    let real = format!("exec '{}' \"$@\"", Compiler::Cuda13.path().with_file_name("ptxas").display());
    watch_ptxas(&mut run(&[], ptx_alone()), folder.path(), &real);
    for options in [["--kernel", "other"], ["--gpu", "a100"], ["--gpu", "a100"], ["--gpu", "v100"]] {
        watch_ptxas(&mut profile(&options, ptx_alone()), folder.path(), &real);
    }
    let calls = fs::read_to_string(folder.path().join("calls")).unwrap();
    assert_eq!(calls, "-arch=sm_80 preload=\n-arch=sm_75 preload=\n");
}

#[test]
fn ptxas_is_asked_once_for_a_module_of_many_kernels() {
    let (folder, program) = (scratch(), Build::new("command/growth.cu").with_libraries().flags(&["-lcuda"]).program());
    let real = format!("exec '{}' \"$@\"", Compiler::Cuda13.path().with_file_name("ptxas").display());
    let outcome = watch_ptxas(profile(&["--json", "-"], program).args(["kernels", "40"]), folder.path(), &real);
    assert_eq!(column(&outcome.report()["launches"], "registers_from"), ["ptxas"; 40]);
    assert_eq!(fs::read_to_string(folder.path().join("calls")).unwrap().lines().count(), 1);
}

#[test]
fn without_a_working_ptxas_the_count_is_an_estimate() {
    let folder = scratch();
    let failing = "echo 'ptxas fatal   : Out of luck' >&2; exit 255";
    let failed = watch_ptxas(&mut profile(&["--json", "-"], ptx_alone()), folder.path(), failing);
    let absent = profile(&["--json", "-"], ptx_alone()).env("SOFTWARP_NVCC", "/absent").finish().expect_status(0);
    for outcome in [failed.expect_told(&["note: ptxas cannot", "Out of luck"]), absent] {
        assert_eq!(
            column(&outcome.expect_told(&["(estimated)"]).report()["launches"], "registers_from"),
            ["estimate"; 2]
        );
    }
}

#[test]
fn the_ptxas_of_cuda12_takes_newer_ptx() {
    let outcome = profile(&["--json", "-"], ptx_alone()).env("SOFTWARP_NVCC", Compiler::Cuda12.path()).finish();
    assert_eq!(registers(&outcome)[0].1, "ptxas", "{outcome}");
}
