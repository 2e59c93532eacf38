//! Options, descriptions, and what is refused before anything runs.

use std::fs;

use super::{names_in, probe};
use crate::support::{Finish, run, scratch, softwarp};

#[test]
fn wrong_options_are_refused_before_the_run() {
    let folder = scratch();
    fs::write(folder.path().join("bad.toml"), "base = 'h100'\n[sm]\ncuont = 2\n").unwrap();
    let refusals: [(&[&str], &str); 13] = [
        (&["--fast"], "--fast"),
        (&["--gpu", "xh100"], "the nearest preset is `h100`"),
        (&["--gpu", "bad.toml"], "bad.toml:3: there is no key `sm.cuont`; the nearest is `sm.count`"),
        (&["--set", "sm.count"], "KEY=VALUE"),
        (&["--set", "sm.count=0"], "--set sm.count=0: `sm.count` = 0 must be from 1"),
        (&["--clock", "1.5GHz"], "--clock 1.5GHz: `sm.clock_mhz` takes a whole number of MHz"),
        (&["--threads", "0"], "from 1 to 4096"),
        (&["--timeout", "-1"], "expected seconds"),
        (&["--memory-limit", "lots"], "512M"),
        (&["--json", "missing/report.json"], "cannot write the report to missing/report.json"),
        (&["--json", "."], "cannot write the report to ."),
        (&["--json", "bad.toml/report.json"], "cannot write the report"),
        (&["--nvcc-flags", "-O3"], "--nvcc-flags is for a .cu file"),
    ];
    for (options, message) in refusals {
        run(options, "touch").arg("ran").current_dir(&folder).finish().expect_status(2).expect_told(&[message]);
    }
    assert_eq!(names_in(folder.path()), ["bad.toml"]);
    softwarp().arg("run").finish().expect_status(2).expect_told(&["PROGRAM"]);
}

#[test]
fn options_end_at_the_program() {
    let outcome =
        run(&["--threads", "1"], "printf").args(["[%s]", "--gpu", "none", "--", "--help", "", "é é"]).finish();
    assert_eq!(outcome.expect_quiet_success().stdout, "[--gpu][none][--][--help][][é é]");
    assert_eq!(run(&[], "echo").args(["--json", "-"]).finish().expect_quiet_success().stdout, "--json -\n");
    assert_eq!(run(&["--"], "echo").args(["--", "x"]).finish().expect_quiet_success().stdout, "-- x\n");
}

#[test]
fn what_cannot_start_gives_127_and_no_report() {
    let folder = scratch();
    fs::write(folder.path().join("notes"), "").unwrap();
    fs::write(folder.path().join("old.json"), "kept").unwrap();
    let programs = [
        ("./absent", "there is no program ./absent"),
        ("absent.cu", "there is no source file absent.cu"),
        ("notes", "try ./notes"),
        ("./notes", "neither executable nor a .cu file"),
        ("./", "is a folder"),
    ];
    for (program, message) in programs {
        for report in ["new.json", "old.json"] {
            run(&["--json", report], program).current_dir(&folder).finish().expect_status(127).expect_told(&[message]);
        }
    }
    assert_eq!(names_in(folder.path()), ["notes", "old.json"]);
    assert_eq!(fs::read_to_string(folder.path().join("old.json")).unwrap(), "kept");
    run(&["--gpu", "none"], "./absent").finish().expect_status(2);
}

#[test]
fn the_program_sees_the_chosen_gpu() {
    let device = |options: &[&str], variable| {
        run(options, probe()).arg("device").env("SOFTWARP_GPU", variable).finish().expect_quiet_success().stdout
    };
    assert_eq!(device(&[], ""), "NVIDIA H100 80GB HBM3: 132 SMs at 1980000 kHz\n");
    assert_eq!(device(&[], "gh200"), "NVIDIA GH200 480GB: 132 SMs at 1980000 kHz\n");
    assert_eq!(device(&["--gpu", "H100-PCIe"], "gh200"), "NVIDIA H100 PCIe: 114 SMs at 1755000 kHz\n");
    let changes = ["--set", "sm.count=9", "--set", "product=My GPU", "--set", "sm.count=3", "--clock", "500"];
    assert_eq!(device(&changes, ""), "My GPU: 3 SMs at 500000 kHz\n");
}

#[test]
fn allocations_past_the_limit_fail() {
    let outcome = run(&["--memory-limit", "8M"], probe()).args(["allocate", "5000000", "5000000", "1000"]).finish();
    assert_eq!(outcome.expect_status(0).stdout, "cudaSuccess\ncudaErrorMemoryAllocation\ncudaSuccess\n");
}

#[test]
fn gpus_lists_the_presets() {
    let table = softwarp().arg("gpus").finish().expect_quiet_success().stdout;
    let names: Vec<_> = table.lines().skip(1).filter_map(|row| row.split(' ').next()).collect();
    for name in "h100 h100-pcie h100-nvl gh200 a100 a40 rtx-a6000 rtx-a4500 l40 rtx-4090 v100".split(' ') {
        assert!(names.contains(&name), "{name} is not in\n{table}");
    }
    softwarp().args(["gpus", "a10"]).finish().expect_status(2).expect_told(&["sm_86", "`a10g`"]);
    softwarp().args(["gpus", "--clock", "5"]).finish().expect_status(2).expect_told(&["need a GPU"]);
}

#[test]
fn a_printed_description_can_be_used() {
    let folder = scratch();
    let file = folder.path().join("my gpu.toml");
    fs::write(&file, softwarp().args(["gpus", "gh200", "--set", "sm.count=5"]).finish().expect_quiet_success().stdout)
        .unwrap();
    let outcome = run(&["--json", "-", "--gpu", file.to_str().unwrap()], probe()).arg("device").finish();
    assert!(outcome.stdout.starts_with("NVIDIA GH200 480GB: 5 SMs"), "{outcome}");
    assert_eq!(outcome.report()["gpu"], "gh200");
}
