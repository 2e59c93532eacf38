//! The command's end of the channel. The tests play the processes, to send what no healthy one would.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;

use serde_json::Value;
use softwarp_report::channel::{Record, Settings};
use softwarp_report::{Finding, FindingKind, LaunchReport, Severity};

use super::{column, start};
use crate::support::run;

/// A run whose program waits to be told its status.
struct Session {
    command: Child,
    socket: PathBuf,
}

impl Session {
    fn start() -> Self {
        let script = r#"printf '%s\n' "$SOFTWARP_SETTINGS"; read status; exit $status"#;
        let (command, settings) = start(run(&["--json", "-"], "sh").args(["-c", script]));
        Self { command, socket: serde_json::from_str::<Settings>(&settings).unwrap().socket }
    }

    fn send(&self, records: &[Record]) -> UnixStream {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        let lines: String = records.iter().map(|record| serde_json::to_string(record).unwrap() + "\n").collect();
        stream.write_all(lines.as_bytes()).unwrap();
        stream
    }

    /// The command's status, standard error and report.
    fn end(mut self, status: i32) -> (i32, String, Value) {
        writeln!(self.command.stdin.as_mut().unwrap(), "{status}").unwrap();
        let output = self.command.wait_with_output().unwrap();
        assert!(!self.socket.parent().unwrap().exists());
        let report = serde_json::from_slice(&output.stdout).unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap(), report)
    }
}

fn launch(submitted: u64) -> Record {
    let launch = LaunchReport {
        supplied: None,
        kernel: format!("k{submitted}"),
        symbol: None,
        stage: None,
        process: 4242,
        device: 0,
        stream: 0,
        grid: [1; 3],
        block: [1; 3],
        warp_instructions: 1,
        thread_instructions: 1,
        modelled: false,
        location: None,
        host_seconds: 0.5,
        profile: None,
    };
    Record::Launch { submitted, launch }
}

fn finding(kind: FindingKind) -> Record {
    Record::Finding(Finding {
        kind,
        severity: Severity::Error,
        kernel: None,
        message: "its bug".into(),
        left_out: false,
        detail: None,
        locations: vec![],
    })
}

#[test]
fn launches_are_merged_in_the_order_of_submission() {
    let session = Session::start();
    session.send(&[launch(4), launch(2)]);
    session.send(&[launch(1), launch(3)]);
    let (_, _, report) = session.end(0);
    assert_eq!(column(&report["launches"], "kernel"), ["k1", "k2", "k3", "k4"]);
    assert_eq!(column(&report["launches"], "process"), [0, 1, 0, 1]);
}

#[test]
fn the_first_row_that_applies_gives_the_status() {
    let (unsupported, internal) = (Record::Unsupported("x".into()), Record::Internal("x".into()));
    let rows = [
        (vec![unsupported.clone(), finding(FindingKind::Deadlock)], 3, 125),
        (vec![unsupported], 0, 125),
        (vec![internal], 0, 125),
        (vec![finding(FindingKind::Deadlock)], 3, 3),
        (vec![finding(FindingKind::Deadlock)], 0, 1),
        (vec![finding(FindingKind::Timeout)], 0, 1),
        (vec![finding(FindingKind::OutOfBounds), Record::Note("x".into())], 0, 0),
    ];
    for (records, own, status) in rows {
        let session = Session::start();
        session.send(&records);
        assert_eq!(session.end(own).0, status, "{records:?}");
    }
}

#[test]
fn each_kind_of_message_reads_differently_and_repeats_are_dropped() {
    let (unsupported, note) = (Record::Unsupported("this".into()), Record::Note("that".into()));
    let session = Session::start();
    session.send(&[
        finding(FindingKind::Trap),
        unsupported.clone(),
        note.clone(),
        Record::Internal("ours".into()),
        unsupported,
        note,
    ]);
    let (_, told, report) = session.end(0);
    let expected = [
        "softwarp: error: its bug",
        "softwarp: unsupported: this",
        "softwarp: note: that",
        "softwarp: internal error (a bug in softwarp, not in the program): ours",
    ];
    assert_eq!(told.lines().collect::<Vec<_>>(), expected);
    assert_eq!(column(&report["failures"], "kind"), ["unsupported", "internal"]);
}

#[test]
fn notes_and_a_warning_that_cycles_may_vary_reach_the_report() {
    let session = Session::start();
    session.send(&[Record::Note("that".into()), Record::Unrepeatable("the host polls".into())]);
    let (status, told, report) = session.end(0);
    let warning = "cycles may vary from run to run: the host polls";
    assert!(status == 0 && told.contains(warning), "{status}: {told}");
    assert_eq!(report["notes"], serde_json::json!(["that", warning]));
}

#[test]
fn a_process_that_stays_connected_holds_nothing_up() {
    let session = Session::start();
    let mut daemon = session.send(&(0..5000).map(launch).collect::<Vec<_>>());
    daemon.write_all(br#"{"LaunchReport":{"submitted":"#).unwrap();
    let (status, told, report) = session.end(0);
    assert_eq!((status, told.as_str(), report["launches"].as_array().unwrap().len()), (0, "", 5000));
}

#[test]
fn a_garbled_record_is_our_fault_and_spares_the_rest() {
    let session = Session::start();
    let mut stream = session.send(&[launch(1)]);
    writeln!(stream, "garbage\n{}", serde_json::to_string(&launch(2)).unwrap()).unwrap();
    let (status, told, report) = session.end(0);
    assert!(status == 125 && told.contains("internal error"), "{status}: {told}");
    assert_eq!(column(&report["launches"], "kernel"), ["k1", "k2"]);
}
