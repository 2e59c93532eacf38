//! Memory that runs out, jobs of many parts, and processes that meet in one cache.

use std::thread;

use super::probe;
use crate::support::{Build, Finish, SOFTWARP, check_each, isolated, programs, run, scratch, under};

#[test]
fn under_an_address_space_limit_allocations_fail_and_the_program_goes_on() {
    for mode in ["run", "profile", "check"] {
        let mut command = isolated("sh");
        command.args(["-c", r#"ulimit -v 2000000 && exec "$@""#, "sh", SOFTWARP, mode]).arg(probe());
        let outcome =
            command.args(["allocate", "100000000", "8000000000", "1900000000", "1000"]).finish().expect_status(0);
        let refused = "cudaErrorMemoryAllocation";
        assert_eq!(Vec::from_iter(outcome.stdout.lines()), ["cudaSuccess", refused, refused, "cudaSuccess"], "{mode}");
    }
}

#[test]
fn a_kernel_still_runs_once_an_address_space_limit_has_been_reached() {
    for mode in ["run", "profile", "check"] {
        let mut command = isolated("sh");
        command.args(["-c", r#"ulimit -v 1500000 && exec "$@""#, "sh", SOFTWARP, mode]).arg(probe());
        let outcome = command.arg("exhaust").finish().expect_status(0);
        assert_eq!(outcome.stdout, "cudaSuccess 0\n", "{outcome}");
    }
}

#[test]
fn small_allocations_take_little_of_an_address_space_limit() {
    let mut command = isolated("sh");
    command.args(["-c", r#"ulimit -v 1500000 && exec "$@""#, "sh", SOFTWARP, "run"]).arg(probe());
    assert_eq!(command.arg("many_small").finish().expect_status(0).stdout, "cudaSuccess 0\n");
}

#[test]
fn jobs_of_many_streams_nodes_kernels_and_values_are_right_in_every_mode() {
    let program = Build::new("command/growth.cu").with_libraries().flags(&["-lcuda"]).program();
    let jobs = run(&[], &program).finish().expect_status(0).stdout;
    assert!(jobs.contains("live_values"));
    check_each(&Vec::from_iter(jobs.lines()), |job| {
        let outcomes = ["run", "profile", "check"].map(|mode| under(mode, &[], &program).args([job, "150"]).finish());
        outcomes.iter().filter(|outcome| outcome.status != Some(0)).map(|outcome| format!("{job}: {outcome}")).collect()
    });
}

#[test]
fn several_commands_fill_one_empty_cache_at_once() {
    let folder = scratch();
    let start = || run(&[], programs("workloads/saxpy.cu")).arg("100").env("SOFTWARP_CACHE", folder.path()).finish();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert!(start().expect_quiet_success().passed()));
        }
    });
    assert_eq!(super::names_in(&folder.path().join("programs")).len(), 1);
}
