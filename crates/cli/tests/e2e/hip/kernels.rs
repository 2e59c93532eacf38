//! Real kernels: the portable workloads on every AMD preset, and rocPRIM.

use super::{RECENT_GPUS, TWO_GPUS, TWO_TARGETS, case, for_recent_gpus, hipcc};
use crate::support::bugs::expect_marked_findings;
use crate::support::{Build, Compiler, Finish, check_each, programs, under};

const ALL_GPUS: [&str; 4] = ["vega-64", "mi50", "rx-5700-xt", "rx-6900-xt"];

/// Each has more than one block, and a partial one where it may.
const WORKLOADS: [(&str, &str); 9] = [
    ("bfs", "3000"),
    ("histogram", "100003"),
    ("mandelbrot", "72"),
    ("nbody", "256"),
    ("reduce", "100003"),
    ("saxpy", "50001"),
    ("sgemm_tiled", "64"),
    ("softmax", "32"),
    ("stencil", "50"),
];

fn check_workloads(build: &Build, gpus: &[&str], modes: &[&str]) {
    assert!(!modes.is_empty());
    let program = build.program();
    let runs: Vec<_> = gpus.iter().flat_map(|gpu| WORKLOADS.map(|workload| (gpu, workload))).collect();
    check_each(&runs, |&(gpu, (name, size))| {
        let mut complaints = Vec::new();
        let mut counts = Vec::new();
        for &mode in modes {
            let options = ["--gpu", gpu, "--threads", "3", "--json", "-"];
            let outcome = under(mode, &options, &program).args([name, size]).finish();
            if outcome.status != Some(0) || !outcome.stdout.starts_with("PASS") {
                return vec![outcome.to_string()];
            }
            let launches = outcome.report()["launches"].as_array().unwrap().clone();
            let is_timed = launches.iter().all(|launch| launch["cycles"].as_u64() > Some(0));
            if launches.is_empty() || is_timed != (mode == "profile") || (mode == "run" && !outcome.stderr.is_empty()) {
                complaints.push(outcome.to_string());
            }
            counts.push(launches[0]["thread_instructions"].as_u64().unwrap());
        }
        // A race decides which thread of the search visits a vertex, but not in its first launch.
        if counts.iter().any(|&count| count != counts[0]) {
            complaints.push(format!("{name} on {gpu} counts other instructions in each mode: {counts:?}"));
        }
        complaints
    });
}

fn for_every_gpu() -> Build {
    hipcc("any_workload.hip").flags(&TWO_TARGETS).flags(&["--offload-arch=gfx900", "--offload-arch=gfx1010"])
}

#[test]
fn hipcc_workloads_pass_on_every_amd_gpu() {
    check_workloads(&for_every_gpu(), &ALL_GPUS, &["run", "profile"]);
}

#[test]
fn hipcc_check_finds_the_bugs_and_no_others() {
    check_workloads(&for_every_gpu(), &TWO_GPUS, &["check"]);
    let source = programs("bugs/waves.hip");
    let program =
        Build::new(&source).compiler(Compiler::Hipcc).flags(&TWO_TARGETS).flags(&["-gline-tables-only"]).program();
    TWO_GPUS.iter().for_each(|gpu| drop(expect_marked_findings(&source, &program, &["--gpu", gpu])));
}

#[test]
fn hipcc_rocm6_workloads_pass() {
    // For CDNA clang would pair the GEMM's multiplications, and so not fuse them as the workload expects.
    let build = for_recent_gpus("hip/any_workload.hip").flags(&["--offload-arch=gfx906", "-fno-slp-vectorize"]);
    check_workloads(&build, &["mi50"], &["run"]);
    check_workloads(&build, &RECENT_GPUS, &["run", "profile", "check"]);
}

#[test]
fn hipcc_rocm6_matrix_cores_give_the_hosts_products() {
    let program = for_recent_gpus("hip/matrix_cores.hip").program();
    check_each(&RECENT_GPUS, |gpu| {
        let [run, profile, check] =
            ["run", "profile", "check"].map(|mode| under(mode, &["--gpu", gpu, "--json", "-"], &program).finish());
        // The first launch is the GEMM, of 64 by 96 by 80.
        let metrics = &profile.report()["launches"][0]["metrics"];
        assert_eq!(metrics["softwarp__tensor_operations.sum"], 2 * 64 * 96 * 80, "{metrics}");
        let failed =
            [run, profile, check].into_iter().filter(|it| it.status != Some(0) || !it.stdout.starts_with("PASS"));
        failed.map(|outcome| outcome.to_string()).collect()
    });
}

#[test]
fn hipcc_rocm6_check_finds_the_bugs_on_recent_gpus() {
    let (source, program) =
        (programs("bugs/waves.hip"), for_recent_gpus("bugs/waves.hip").flags(&["-gline-tables-only"]).program());
    RECENT_GPUS.iter().for_each(|gpu| drop(expect_marked_findings(&source, &program, &["--gpu", gpu])));
}

#[test]
fn hipcc_rocprim_sorts_scans_and_reduces() {
    let build = hipcc("rocprim.hip").flags(&TWO_TARGETS);
    let runs: Vec<_> =
        ["sort", "scan", "reduce"].into_iter().flat_map(|name| TWO_GPUS.map(|gpu| (name, gpu))).collect();
    check_each(&runs, |&(name, gpu)| {
        let run = case("run", &["--gpu", gpu], &build, name).finish();
        let profile = case("profile", &["--gpu", gpu], &build, name).env("SHORT", "1").finish();
        let check = case("check", &["--gpu", gpu], &build, name).env("SHORT", "1").finish();
        [run, profile, check].iter().filter(|outcome| !outcome.passed()).map(ToString::to_string).collect()
    });
}

#[test]
fn hipcc_reports_use_amds_words() {
    let program = for_every_gpu().program();
    for (gpu, unit) in [("mi50", "per CU"), ("rx-6900-xt", "per WGP")] {
        let outcome = under("profile", &["--gpu", gpu], &program).args(["reduce", "100003"]).finish();
        let outcome = outcome.expect_status(0).expect_told(&["VGPRs", "LDS", "VALU", "s_waitcnt", "work-groups", unit]);
        for foreign in [" warp", " SM", "shared memory", "registers"] {
            assert!(!outcome.stderr.contains(foreign), "`{foreign}` in {outcome}");
        }
    }
}
