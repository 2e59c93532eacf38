//! `ncu`, `nsys` and `compute-sanitizer`, called by scripts that were written for NVIDIA's.

use std::fs;
use std::path::PathBuf;

use crate::support::{Build, Finish, Outcome, isolated, profile, programs, run, scratch, softwarp, under};

fn app() -> PathBuf {
    Build::new("tools/app.cu").flags(&["-lineinfo", "-arch=sm_75"]).program()
}

fn expect_script(name: &str, options: &[&str], lines: &[&str]) -> Outcome {
    let (folder, script) = (scratch(), programs(&format!("tools/{name}.sh")));
    let outcome = run(options, "bash").arg(script).arg(app()).current_dir(&folder).finish().expect_status(0);
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), lines, "{outcome}");
    outcome.expect_told(&[&format!("this {name} is a stand-in")])
}

#[test]
fn a_script_for_nsight_compute_runs() {
    let lines = [
        "all saxpy(int, float, const float *, float *)|void app::gather<8>(const float *, float *)|tally(int *, int *)",
        "skip 8",
        "id 4|16",
        "template gather gather",
        "capture gather gather",
        "nvtx 4|8|16 gather|tally",
        "kill 1",
        "raw inst|1024|2048|4096",
        "atomics 1|2",
        // 32 floats in 32 sectors, and one float that all lanes share.
        "efficiency 4",
        "cache-all 1",
        "cache-none 0",
        "serial 1 1",
        "sections 5",
        "sms 20",
        "summary 256|256|256|32|32",
        "none ==WARNING== No kernels were profiled.",
        "status 3",
    ];
    expect_script("ncu", &["--gpu", "a100", "--set", "sm.count=20"], &lines).expect_told(&["a simulated a100"]);
}

#[test]
fn a_script_for_nsight_systems_runs() {
    let lines = [
        "tables (nvtx_sum) (cuda_gpu_kern_sum) (cuda_gpu_mem_time_sum) (cuda_gpu_mem_size_sum)",
        "launches 3",
        "uploads 2",
        "range updates",
        "heading Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name",
        "order 4 8 16 1 1",
        "capture [CUDA memcpy Device-to-Host]|void app::gather<8>(const float *, float *)",
        "bare 1",
        "files ./report1.nsys-rep ./report1.pftrace ./report2.nsys-rep ./report2.pftrace ./run.nsys-rep ./run.pftrace",
    ];
    expect_script("nsys", &[], &lines);
}

#[test]
fn a_script_for_compute_sanitizer_runs() {
    let lines = [
        "clean-memcheck 0 ERROR SUMMARY: 0 errors",
        "clean-racecheck 0 RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)",
        "clean-initcheck 0 ERROR SUMMARY: 0 errors",
        "clean-synccheck 0 ERROR SUMMARY: 0 errors",
        "overrun 9 ERROR SUMMARY: 2 errors",
        "overrun-default 0 ERROR SUMMARY: 2 errors",
        "excluded 0 ERROR SUMMARY: 0 errors",
        "race 9 RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)",
        "race-in-memcheck 0 ERROR SUMMARY: 0 errors",
        "unwritten 9 ERROR SUMMARY: 1 error",
        "mask 9 ERROR SUMMARY: 2 errors",
        "leak 9 LEAK SUMMARY: 32768 bytes leaked in 2 allocations|ERROR SUMMARY: 2 errors",
        "leak-default 0 ERROR SUMMARY: 0 errors",
        "call 9 ERROR SUMMARY: 1 error",
        "call-ignored 0 ERROR SUMMARY: 0 errors",
        "fail 3 ERROR SUMMARY: 0 errors",
        "log log.x:1 out.txt:0",
    ];
    expect_script("compute-sanitizer", &[], &lines).expect_told(&["this --tool does not count: 1 data-race"]);
}

#[test]
fn what_a_stand_in_lacks_is_refused_by_name_before_the_program_starts() {
    let folder = scratch();
    fs::write(folder.path().join("kept.ncu-rep"), "NVR\0").unwrap();
    for (words, told) in [
        ("ncu --call-stack APP", "`--call-stack`"),
        ("ncu --replay-mode range APP", "`--replay-mode range`"),
        ("ncu --set nvlink APP", "`--set nvlink`"),
        ("ncu --metrics dram__bytes.sum,nvlrx__bytes.sum APP", "\n  nvlrx__bytes.sum"),
        ("ncu -o kept APP", "kept.ncu-rep exists"),
        ("ncu -i kept.ncu-rep", "only the reports that it has written"),
        ("nsys profile --delay 5 APP", "`--delay`"),
        ("nsys profile -t cuda,mpi APP", "`--trace mpi`"),
        ("nsys launch APP", "`launch`"),
        ("compute-sanitizer --track-unused-memory APP", "`--track-unused-memory`"),
    ] {
        let words = words.split(' ').map(|word| if word == "APP" { app() } else { word.into() });
        let outcome = softwarp().arg("run").args(words).current_dir(&folder).finish();
        assert_eq!(outcome.expect_status(2).expect_told(&[told]).stdout, "");
    }
}

#[test]
fn an_enclosing_check_hears_of_findings_and_of_what_it_missed() {
    let outcome = under("check", &[], "compute-sanitizer").arg(app()).arg("race").finish();
    outcome.expect_status(1).expect_told(&["error[data-race]", "1 error, 0 warnings in 6 launches"]);
    under("check", &[], "ncu").arg(app()).finish().expect_told(&["were not checked", "in 0 launches"]);
    let stopped = Build::new("tools/app.cu").flags(&["-cudart=static"]).program();
    let outcome = run(&[], "sh").args(["-c", "compute-sanitizer \"$0\"; true"]).arg(stopped).finish();
    assert!(outcome.stdout.contains("ERROR SUMMARY: 1 error"), "{outcome}");
    outcome.expect_status(125);
}

#[test]
fn the_toolkits_folder_has_them() {
    let toolkit = softwarp().args(["toolkit", "path"]).finish().expect_status(0).stdout;
    let mut ncu = isolated(format!("{}/bin/ncu", toolkit.trim_end()));
    let outcome = ncu.env("SOFTWARP_GPU", "t4").args(["-c", "1"]).arg(app()).finish().expect_status(0);
    assert!(outcome.stdout.contains("CC 7.5") && outcome.stdout.contains("Achieved Occupancy"), "{outcome}");
    assert_eq!(outcome.stderr.matches("stand-in").count(), 1);
}

#[test]
fn profile_prints_chosen_metrics_and_can_end_the_program() {
    let options = ["--metrics", "launch__thread_count,smsp__inst_executed.sum", "--launch-count", "2", "--kill"];
    let outcome = profile(&[&options[..], &["--json", "-"]].concat(), app()).finish().expect_status(0);
    assert!(outcome.stdout.starts_with("started\n{"), "{outcome}");
    let threads = outcome.report()["launches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|launch| launch["metrics"]["launch__thread_count"].clone())
        .collect::<Vec<_>>();
    assert_eq!(threads, [1024, 2048]);
    assert!(!outcome.stderr.contains("Bottleneck"), "{outcome}");
    outcome.expect_told(&["saxpy <<<8, 256>>>", " 2048 thread\n", "--kill ended the program"]);

    let table = profile(&[&options[..], &["--csv", "-"]].concat(), app()).finish().stdout;
    assert!(table.lines().nth(1).unwrap().ends_with(",bottleneck_share,launch__thread_count,smsp__inst_executed.sum"));
    profile(&["--metrics", "dram__byte.sum"], app()).finish().expect_status(2).expect_told(&["dram__bytes.sum?"]);
}
