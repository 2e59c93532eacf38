//! Real programs under `run`: their streams, statuses and reports.

use std::fs;

use serde_json::json;

use super::{column, names_in, probe};
use crate::support::{Build, Finish, programs, run, scratch};

#[test]
fn the_program_keeps_its_streams_and_status() {
    let input = fs::File::open(programs("workloads/sizes.csv")).unwrap();
    let outcome =
        run(&[], "sh").args(["-c", "head -n 1; echo mine >&2; exit 7"]).stdin(input).finish().expect_status(7);
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("workload,run,profile\n", "mine\n"));
}

#[test]
fn the_report_follows_the_programs_output() {
    let outcome = run(&["--json", "-"], probe()).finish().expect_quiet_success();
    assert!(outcome.stdout.starts_with("cudaSuccess 0\n{"), "{outcome}");
    let mut report = outcome.report();
    let launch = &mut report["launches"][0];
    let [warps, threads] =
        ["warp_instructions", "thread_instructions"].map(|field| launch[field].take().as_u64().unwrap());
    // Blocks of 48 threads have two warps, of 24 threads on average.
    assert!(warps > 0 && threads == 24 * warps, "{outcome}");
    assert!(launch["host_seconds"].take().as_f64().unwrap() > 0.0);
    let launch = json!({
        "kernel": "probe::store<0>", "process": 0, "device": 0, "stream": 0, "grid": [2, 1, 1], "block": [48, 1, 1],
        "warp_instructions": null, "thread_instructions": null, "host_seconds": null,
        "symbol": "_ZN5probe5storeILi0EEEvPi",
    });
    assert_eq!(report, json!({"schema": 1, "gpu": "h100", "launches": [launch], "findings": [], "failures": []}));
}

#[test]
fn children_are_covered_and_numbered() {
    let script = r#"true; "$0" architecture; "$0" device; "$0""#;
    let report = run(&["--json", "-"], "sh").args(["-c", script]).arg(probe()).finish().expect_quiet_success().report();
    assert_eq!(column(&report["launches"], "kernel"), ["probe::store<0>", "architecture", "probe::store<0>"]);
    assert_eq!(column(&report["launches"], "process"), [0, 0, 1]);
}

#[test]
fn a_crash_loses_no_finished_launch() {
    let folder = scratch();
    let outcome = run(&["--json", "-"], probe()).arg("crash").current_dir(&folder).finish().expect_status(134);
    assert_eq!(
        column(&outcome.expect_told(&["killed by SIGABRT"]).report()["launches"], "kernel"),
        ["probe::store<0>"]
    );
}

#[test]
fn a_fault_is_told_and_left_to_the_program() {
    let source = fs::read_to_string(programs("command/probe.cu")).unwrap();
    let line = 1 + source.lines().position(|line| line.contains("the stray store")).unwrap();
    let outcome = run(&["--json", "-"], probe()).arg("stray").finish().expect_status(0);
    let outcome = outcome.expect_told(&["softwarp: error: ", "stray", &format!("probe.cu:{line}")]);
    assert!(outcome.stdout.starts_with("cudaErrorIllegalAddress"), "{outcome}");
    let finding = &outcome.report()["findings"][0];
    assert_eq!([&finding["kind"], &finding["severity"], &finding["kernel"]], ["out-of-bounds", "error", "stray"]);
    assert_eq!(finding["locations"][0]["line"], line);
}

#[test]
fn a_deadlock_or_a_timeout_gives_1_unless_the_program_fails() {
    for (options, action, kind) in [(&[][..], "deadlock", "deadlock"), (&["--timeout", "2"], "spin", "timeout")] {
        let outcome = run(&[options, &["--json", "-"]].concat(), probe()).arg(action).finish().expect_status(1);
        assert!(outcome.stdout.contains("cudaErrorLaunchTimeout"), "{outcome}");
        assert_eq!(column(&outcome.expect_told(&["probe.cu:"]).report()["findings"], "kind"), [kind]);
    }
    run(&[], probe()).args(["deadlock", "9"]).finish().expect_status(9);
}

#[test]
fn a_static_runtime_is_named_even_stripped_and_in_a_child() {
    let program = Build::new("command/probe.cu").flags(&["-cudart=static", "-Xlinker=-s"]).program();
    let mend = ["softwarp: unsupported: ", "static", "-cudart shared", "softwarp nvcc"];
    let outcome = run(&[], &program).finish().expect_status(125).expect_told(&mend);
    assert_eq!(outcome.stderr.matches("softwarp: ").count(), 1, "{outcome}");
    run(&[], "sh").args(["-c", r#""$0"; true"#]).arg(&program).finish().expect_status(125).expect_told(&mend);
}

#[test]
fn machine_code_alone_is_refused_even_if_the_program_goes_on() {
    let program = Build::new("command/probe.cu").flags(&["-arch=compute_90", "-code=sm_90"]).program();
    let outcome = run(&["--json", "-"], program).finish().expect_status(125).expect_told(&["PTX", "softwarp nvcc"]);
    assert_eq!(outcome.report()["failures"][0]["kind"], "unsupported");
}

#[test]
fn any_temporary_folder_serves_and_stays_empty() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["short é".to_owned(), "long".repeat(40)] {
        let temporary = folder.path().join(name);
        let launches =
            || run(&["--json", "-"], probe()).env("TMPDIR", &temporary).finish().expect_quiet_success().report();
        assert_eq!(column(&launches()["launches"], "process"), [0], "while the folder is missing");
        fs::create_dir(&temporary).unwrap();
        assert_eq!(column(&launches()["launches"], "process"), [0]);
        assert_eq!(names_in(&temporary), [""; 0]);
    }
}

#[test]
fn the_cache_follows_the_environment() {
    let folder = scratch();
    let in_folder = |variables: &[(&str, &str)]| {
        let mut command = run(&[], probe());
        command.env_remove("SOFTWARP_CACHE").env_remove("XDG_CACHE_HOME").env("HOME", folder.path().join("home"));
        command.envs(variables.iter().map(|(name, path)| (name, folder.path().join(path)))).finish()
    };
    in_folder(&[]).expect_quiet_success();
    in_folder(&[("XDG_CACHE_HOME", "xdg")]).expect_quiet_success();
    in_folder(&[("XDG_CACHE_HOME", "unused"), ("SOFTWARP_CACHE", "own")]).expect_quiet_success();
    assert_eq!(names_in(folder.path()), ["home", "own", "xdg"]);
    for cache in ["home/.cache/softwarp", "xdg/softwarp", "own"] {
        assert!(folder.path().join(cache).join("lib").is_dir(), "{cache}");
    }
    fs::write(folder.path().join("file"), "").unwrap();
    in_folder(&[("SOFTWARP_CACHE", "file")]).expect_status(125).expect_told(&["set SOFTWARP_CACHE"]);
}
