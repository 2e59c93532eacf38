//! Runs that are interrupted, and processes that outlive them.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{column, names_in, probe, read_report, start};
use crate::support::{Finish, SOFTWARP, isolated, run, scratch};

#[test]
fn an_interrupted_kernel_stops_and_the_report_is_written() {
    type Send = fn(Pid, Signal) -> rustix::io::Result<()>;
    // A terminal signals the whole group; `kill` and `timeout` signal the command alone.
    let ways: [(Send, _); 3] =
        [(kill_process_group, Signal::INT), (kill_process, Signal::INT), (kill_process, Signal::TERM)];
    for (send, signal) in ways {
        let (folder, temporary) = (scratch(), tempfile::tempdir().unwrap());
        let mut command = run(&["--json", "report.json"], probe());
        let (child, line) =
            start(command.arg("spin").current_dir(&folder).env("TMPDIR", temporary.path()).process_group(0));
        assert_eq!(line, "spinning");
        send(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(128 + signal.as_raw()), &b""[..]));
        assert_eq!(column(&read_report(&folder.path().join("report.json"))["launches"], "kernel"), ["probe::store<0>"]);
        assert_eq!(names_in(temporary.path()), [""; 0]);
    }
}

#[test]
fn a_program_that_handles_the_signal_picks_the_status() {
    let script = "trap 'exit 5' TERM; kill -TERM $PPID; while :; do :; done";
    run(&[], "sh").args(["-c", script]).finish().expect_status(5);
}

#[test]
fn nohup_still_shields_the_program() {
    let outcome = isolated("nohup").args([SOFTWARP, "run", "sh", "-c", "kill -HUP $PPID $$; echo alive"]).finish();
    assert_eq!(outcome.expect_quiet_success().stdout, "alive\n");
}

#[test]
fn the_program_dies_with_a_killed_command() {
    let temporary = tempfile::tempdir().unwrap();
    let (mut child, line) = start(run(&[], probe()).arg("spin").env("TMPDIR", temporary.path()));
    assert_eq!(line, "spinning");
    child.kill().unwrap();
    // The program holds the pipes too, so they end only when it does.
    assert_eq!(child.wait_with_output().unwrap().status.code(), None);
}

#[test]
fn a_daemon_does_not_hold_the_command() {
    // The daemon lasts until this test closes its input.
    let (mut child, line) = start(run(&[], "sh").args(["-c", "exec 3<&0; cat <&3 & echo started"]));
    let _input = child.stdin.take();
    assert_eq!((line.as_str(), child.wait().unwrap().code()), ("started", Some(0)));
}
