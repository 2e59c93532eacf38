//! `softwarp nvcc`, with NVIDIA's compiler behind it.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Compiler, Finish, SOFTWARP, isolated, programs, run, scratch, softwarp};

/// Builds the probe with `nvcc`, and tells which architecture's PTX a run on `gpu` picks.
fn architecture_built_by(nvcc: &mut Command, gpu: &str) -> String {
    let folder = scratch();
    let program = folder.path().join("probe");
    nvcc.arg(programs("command/probe.cu")).arg("-o").arg(&program).finish().expect_status(0);
    let outcome = run(&["--gpu", gpu], program).arg("architecture").finish().expect_quiet_success();
    outcome.stdout.trim_end().replace("cudaSuccess ", "")
}

fn nvcc(flags: &str) -> Command {
    let mut command = softwarp();
    command.arg("nvcc").args(flags.split_whitespace());
    command
}

#[test]
fn ptx_and_our_runtime_survive_any_flags() {
    let builds = [
        ("-cudart static -gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90a,code=sm_90a", "900"),
        ("-arch=compute_86 -code=sm_86,sm_89 -cudart none -lcudart_static", "860"),
        ("-arch=all", "900"),
        ("-dlto -arch=sm_80", "800"),
    ];
    for (flags, architecture) in builds {
        assert_eq!(architecture_built_by(&mut nvcc(flags), "h100"), architecture, "{flags}");
    }
}

#[test]
fn option_files_and_variables_are_rewritten_too() {
    let folder = scratch();
    fs::write(folder.path().join("flags"), "--generate-code=arch=compute_89,code=[sm_89]\n").unwrap();
    let mut command = nvcc("--options-file flags");
    command.current_dir(&folder).env("NVCC_APPEND_FLAGS", "-cudart static");
    assert_eq!(architecture_built_by(&mut command, "h100"), "890");
}

#[test]
fn native_is_the_simulated_gpu() {
    let target = |command: &mut Command| {
        let told = command.args(["-arch=native", "-dryrun", "-c", "a.cu"]).finish().expect_status(0).stderr;
        told.split_once("-arch compute_").unwrap().1[..2].to_owned()
    };
    assert_eq!(target(&mut nvcc("")), "90");
    assert_eq!(target(nvcc("").env("SOFTWARP_GPU", "l40")), "89");
    assert_eq!(target(nvcc("").env("SOFTWARP_GPU", "v100")), "75");
    assert_eq!(target(run(&["--gpu", "a100"], "nvcc").env("SOFTWARP_GPU", "l40")), "80");
    assert_eq!(target(run(&["--gpu", "a40"], SOFTWARP).arg("nvcc")), "86");
    nvcc("-c a.cu").env("SOFTWARP_GPU", "a10").finish().expect_status(2).expect_told(&["`a10g`"]);
}

#[test]
fn a_gpu_that_nvcc_has_dropped_runs_newer_ptx_with_a_note() {
    let on_v100 = |program| run(&["--gpu", "v100"], program).arg("architecture").finish().expect_status(0);
    for (program, target) in [(programs("command/probe.cu"), 75), (super::probe(), 90)] {
        let outcome = on_v100(program).expect_told(&[&format!("note: running PTX for sm_{target} on a GPU of sm_70")]);
        assert_eq!(outcome.stdout, format!("cudaSuccess {target}0\n"));
    }
    run(&["--gpu", "a100"], super::probe()).arg("architecture").finish().expect_status(125);
}

#[test]
fn a_dropped_architecture_is_replaced_with_a_note() {
    nvcc("-arch=sm_35 -dryrun -c a.cu")
        .finish()
        .expect_status(0)
        .expect_told(&["sm_35; building for sm_75", "compute_75"]);
}

#[test]
fn cuda12_keeps_its_own_architectures_and_runtime() {
    let mut command = nvcc("-gencode arch=compute_35,code=sm_35 -gencode arch=compute_70,code=sm_70");
    assert_eq!(architecture_built_by(command.env("SOFTWARP_NVCC", Compiler::Cuda12.path()), "v100"), "700");
}

#[test]
fn a_program_that_it_built_starts_by_itself() {
    let folder = scratch();
    let mut command = nvcc("-o probe");
    command.arg(programs("command/probe.cu")).current_dir(&folder).env("SOFTWARP_CACHE", "my, cache");
    command.finish().expect_quiet_success();
    assert_eq!(isolated(folder.path().join("probe")).finish().expect_quiet_success().stdout, "cudaSuccess 0\n");

    // Under `run` it needs nothing from the cache that it was built with.
    fs::remove_dir_all(folder.path().join("my, cache")).unwrap();
    assert_eq!(run(&[], folder.path().join("probe")).finish().expect_quiet_success().stdout, "cudaSuccess 0\n");
}

#[test]
fn other_outputs_and_nvccs_own_answers_pass_through() {
    let folder = scratch();
    fs::write(folder.path().join("k.cu"), "__global__ void k() {}\n").unwrap();
    for mode in ["-ptx", "-cubin", "-fatbin", "-E", "-M", "-dc"] {
        nvcc(&format!("{mode} -gencode arch=compute_80,code=sm_80 k.cu"))
            .current_dir(&folder)
            .finish()
            .expect_quiet_success();
    }
    assert!(fs::read_to_string(folder.path().join("k.ptx")).unwrap().contains(".target sm_80"));
    assert!(nvcc("--help").finish().expect_quiet_success().stdout.contains("--gpu-architecture"));
    nvcc("-arch=sm_999 k.cu").current_dir(&folder).finish().expect_status(1).expect_told(&["nvcc fatal", "999"]);

    symlink(SOFTWARP, folder.path().join("nvcc")).unwrap();
    assert!(isolated(folder.path().join("nvcc")).arg("--version").finish().stdout.starts_with("nvcc: NVIDIA"));
}
