//! What the program and the user are told when a kernel goes wrong.

use std::collections::BTreeSet;

use crate::support::{Build, Finish, Outcome, programs, run, under};

const SOURCE: &str = "faults/faults.cu";

fn marked_lines(case: &str) -> BTreeSet<u64> {
    let marks =
        |line: &str| line.split_once("// AT ").is_some_and(|(_, names)| names.split(", ").any(|name| name == case));
    std::fs::read_to_string(programs(SOURCE))
        .unwrap()
        .lines()
        .zip(1..)
        .filter(|(line, _)| marks(line))
        .map(|(_, number)| number)
        .collect()
}

/// Checks the program's error, the finding's kind and lines, and parts of the message, in each mode.
#[track_caller]
fn check(flag: &str, options: &[&str], case: &str, error: &str, kind: &str, told: &[&str]) -> [Outcome; 2] {
    ["run", "profile"].map(|mode| check_under(mode, flag, options, case, error, kind, told))
}

fn check_under(
    mode: &str,
    flag: &str,
    options: &[&str],
    case: &str,
    error: &str,
    kind: &str,
    told: &[&str],
) -> Outcome {
    let program = Build::new(SOURCE).flags(&[flag]).program();
    let outcome = under(mode, &[options, &["--json", "-"]].concat(), program).arg(case).finish();
    let outcome = outcome.expect_status(i32::from(error == "cudaErrorLaunchTimeout")).expect_told(told);
    assert!(outcome.stdout.starts_with(&format!("{error}\nPASS\n")), "{outcome}");
    let report = outcome.report();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{outcome}") };
    assert_eq!(finding["kind"], kind, "{outcome}");
    let locations = finding["locations"].as_array().unwrap();
    assert!(locations.iter().all(|location| location["file"].as_str().unwrap().ends_with(SOURCE)), "{outcome}");
    let lines: BTreeSet<_> = locations.iter().map(|location| location["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, marked_lines(case), "{outcome}");
    outcome
}

#[test]
fn a_wild_access_names_its_kernel_thread_address_and_line() {
    const ILLEGAL: &str = "cudaErrorIllegalAddress";
    for (case, error, kind, detail) in [
        ("far_past_the_end", ILLEGAL, "out-of-bounds", "no allocation is near"),
        ("just_past_the_end", ILLEGAL, "out-of-bounds", "4 bytes after an allocation of 400 bytes"),
        ("before_the_start", ILLEGAL, "out-of-bounds", "8 bytes before an allocation of 400 bytes"),
        ("null", ILLEGAL, "out-of-bounds", "address 0x4: the pointer is null"),
        ("freed", ILLEGAL, "use-after-free", "freed allocation of 400 bytes"),
        ("host_memory", ILLEGAL, "out-of-bounds", "host memory must be pinned"),
        ("misaligned", "cudaErrorMisalignedAddress", "misaligned", "not a multiple of 4"),
    ] {
        let told = ["kernel `poke`", "write of 4 bytes at address 0x", "block (0,2,0), thread (5,3,0)", detail];
        check("-lineinfo", &[], case, error, kind, &told);
    }
}

#[test]
fn every_kind_of_fault_has_its_error_and_the_users_line() {
    for (case, error, kind, told) in [
        ("inside_a_header", "cudaErrorIllegalAddress", "out-of-bounds", "global atomic"),
        ("shared", "cudaErrorIllegalAddress", "out-of-bounds", "there are 200 bytes of shared memory"),
        ("local", "cudaErrorIllegalAddress", "out-of-bounds", "local read"),
        ("constant", "cudaErrorIllegalAddress", "out-of-bounds", "read of 4 bytes"),
        ("bad_call", "cudaErrorInvalidPc", "trap", "no function"),
        ("endless_recursion", "cudaErrorIllegalAddress", "stack-overflow", "cudaLimitStackSize"),
        ("trap", "cudaErrorLaunchFailure", "trap", "executed a trap"),
        ("double_free", "cudaErrorLaunchFailure", "invalid-free", "device malloc"),
    ] {
        for flag in ["-lineinfo", "-G"] {
            check(flag, &[], case, error, kind, &[told]);
        }
    }
}

#[test]
fn the_alignment_that_a_card_enforces_is_a_fault() {
    const MISALIGNED: &str = "cudaErrorMisalignedAddress";
    const ILLEGAL: &str = "cudaErrorIllegalInstruction";
    for (case, error, kind, told) in [
        ("vector_atomic", MISALIGNED, "misaligned", "global atomic of 16 bytes"),
        ("matrix_start", MISALIGNED, "misaligned", "not a multiple of 16"),
        ("matrix_stride", MISALIGNED, "misaligned", "not a multiple of 16"),
        ("map_address", MISALIGNED, "misaligned", "not a multiple of 64"),
        ("box_start", ILLEGAL, "trap", "its first coordinate"),
        ("box_before_the_tensor", ILLEGAL, "trap", "cannot be negative"),
    ] {
        check("-lineinfo", &[], case, error, kind, &[told]);
    }
}

#[test]
fn keep_going_leaves_bad_accesses_out_and_reports_each_line_once() {
    let program = Build::new(SOURCE).flags(&["-lineinfo"]).program();
    for (mode, options) in [("run", &[][..]), ("profile", &[]), ("profile", &["--launch-skip", "1"])] {
        let options = [options, &["--keep-going", "--threads", "3", "--json", "-"]].concat();
        let outcome = under(mode, &options, &program).arg("stray").finish().expect_status(0);
        let outcome = outcome.expect_told(&["block (0,0,0), thread (9,0,0)", "gave zero", "in the launch: 4"]);
        assert!(outcome.stdout.starts_with("cudaSuccess\ncudaSuccess\nPASS\n"), "{outcome}");
        assert!(!outcome.stderr.contains("An error stopped"), "{outcome}");
        let report = outcome.report();
        let lines = report["findings"].as_array().unwrap().iter().map(|found| found["locations"][0]["line"].as_u64());
        assert!(lines.eq(marked_lines("stray").into_iter().map(Some)), "{outcome}");
    }
    check("-lineinfo", &["--keep-going"], "trap", "cudaErrorLaunchFailure", "trap", &[]);
}

#[test]
fn every_resident_thread_reports_its_assertion() {
    let outcomes = check("-lineinfo", &[], "assertion", "cudaErrorAssert", "assertion", &[]);
    for (block, thread) in [(0, 7), (0, 519), (1, 7), (1, 519)] {
        let line = format!(
            "void insist(): block: [{block},0,0], thread: [{thread},0,0] Assertion `threadIdx.x % 512 != 7` failed.\n"
        );
        outcomes.iter().for_each(|outcome| assert!(outcome.stderr.contains(&line), "{outcome}"));
    }
}

#[test]
fn a_deadlock_shows_where_each_warp_waits() {
    for (case, told) in [
        ("different_barriers", &["waiting at barrier 1", "waiting at barrier 2", "warp 2 lanes 0xffffffff"][..]),
        ("shuffle_against_barrier", &["other lanes of the warp", "lanes 0x0000ffff", "lanes 0xffff0000"]),
        ("flag_never_set", &["looping at", "block (1,0,0) warp 1"]),
        ("flag_never_set_while_joining", &["looping at"]),
        ("grid_too_large_to_meet", &["36 blocks have not started"]),
        ("stuck_while_the_host_polls", &["looping at"]),
    ] {
        for threads in ["1", "3"] {
            check("-lineinfo", &["--threads", threads], case, "cudaErrorLaunchTimeout", "deadlock", told);
        }
    }
}

#[test]
fn a_timeout_shows_where_each_warp_is() {
    let told = ["kernel `count_forever`", "timeout of 0.3 s", "block (0,0,0) warp 1"];
    check("-lineinfo", &["--timeout", "0.3"], "busy_forever", "cudaErrorLaunchTimeout", "timeout", &told);
}

#[test]
fn without_line_information_a_fault_shows_the_ptx() {
    let outcome = run(&[], Build::new(SOURCE).program()).arg("null").finish();
    outcome.expect_status(0).expect_told(&["PTX line", "st.global.u32", "-lineinfo"]);
}
