//! `softwarp sweep`, on this machine's cores and on Slurm.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use super::{column, names_in, read, read_report, write_script};
use crate::support::{Build, Finish, SOFTWARP, isolated, repository, scratch, softwarp};

/// Six points, of which those with a size of 0 fail. The fifth waits until there is a file called `go`.
fn arguments(folder: &Path) -> Vec<String> {
    let saxpy = Build::new("workloads/saxpy.cu").program();
    let wait = r#"[ "$1" != 9000 ] || until [ -e go ]; do touch waiting; sleep 0.1; done"#;
    write_script(
        &folder.join("point.sh"),
        &format!("{wait}\n[ \"$1\" != 0 ] || exit 3\necho \"$1\" >> ran\nexec '{}' \"$1\"", saxpy.display()),
    );
    ["--jobs=1", "--arg", "n=0,3000,9000", "--set", "sm.count=8,16", "./point.sh", "{n}"].map(str::to_owned).to_vec()
}

pub fn sweep(folder: &Path, options: &[&str]) -> Command {
    let mut command = softwarp();
    command.current_dir(folder).arg("sweep").args(options);
    command
}

/// With the points that had finished run no second time.
fn expect_the_table_of_an_unbroken_sweep(folder: &Path, arguments: &[String]) {
    assert_eq!(read(folder, "ran"), "3000\n9000\n3000\n9000\n");
    sweep(folder, &["--out=whole"]).args(arguments).finish().expect_status(1).expect_told(&["6 points, 2 failed"]);
    for name in ["table.csv", "table.json", "plot.svg"] {
        assert_eq!(read(folder, &format!("resumed/{name}")), read(folder, &format!("whole/{name}")), "{name}");
    }
    assert!(!folder.join("resumed/.softwarp-work").exists());
}

#[test]
fn a_killed_sweep_resumes_to_the_same_table() {
    let (folder, temporary) = (scratch(), tempfile::tempdir().unwrap());
    let (folder, arguments) = (folder.path(), arguments(folder.path()));
    let start = || {
        let mut command = sweep(folder, &["--out=resumed"]);
        command.args(&arguments).env("TMPDIR", temporary.path());
        command
    };
    let mut killed = start().stderr(Stdio::null()).spawn().unwrap();
    while !folder.join("waiting").exists() {
        assert!(killed.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(20));
    }
    start().finish().expect_status(2).expect_told(&["another sweep"]);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    // The point that was running cleans up after itself.
    while !names_in(temporary.path()).is_empty() {
        thread::sleep(Duration::from_millis(20));
    }
    fs::write(folder.join("go"), "").unwrap();
    start().finish().expect_status(1).expect_told(&["2 of 6 points are stored", "[6/6] sm.count=16 n=9000"]);
    expect_the_table_of_an_unbroken_sweep(folder, &arguments);
}

#[test]
fn a_killed_sweep_on_slurm_resumes_to_the_same_table() {
    let (folder, scripts) = (scratch(), repository().join("tests/slurm"));
    let (folder, arguments) = (folder.path(), arguments(folder.path()));
    let mut command = isolated(scripts.join("cluster"));
    command.arg(scripts.join("resume")).args([
        SOFTWARP,
        "sweep",
        "--slurm",
        "--sbatch-flags=--time=5",
        "--out=resumed",
    ]);
    command.args(&arguments).current_dir(folder).finish().expect_status(0);
    assert_eq!([read(folder, "stored.txt"), read(folder, "status.txt")], ["2\n", "1\n"]);
    assert!(read(folder, "second.txt").contains("has 4 points"));
    expect_the_table_of_an_unbroken_sweep(folder, &arguments);
}

#[test]
fn the_table_has_what_profile_gives_and_a_row_for_an_impossible_gpu() {
    let (folder, saxpy) = (scratch(), Build::new("workloads/saxpy.cu").program());
    let options = ["--gpu=h100,gh200", "--set=sm.count=0,8", "--clock=1000", "--flush-caches", "--csv=-"];
    let outcome = sweep(folder.path(), &options).arg(&saxpy).arg("5000").finish().expect_status(1);
    assert!(outcome.stdout.starts_with("gpu,sm.count,sm.clock_mhz,point,status,error,kernel,grid,"), "{outcome}");
    let rows = &read_report(&folder.path().join("softwarp-sweep/table.json"))["rows"];
    assert_eq!(column(rows, "status"), [2, 0, 2, 0]);
    assert_eq!(column(rows, "gpu"), ["h100", "h100", "gh200", "gh200"]);
    assert!(rows[0]["error"].as_str().unwrap().contains("sm.count"));

    let options = ["--gpu=gh200", "--set=sm.count=8", "--clock=1000", "--flush-caches", "--json=-"];
    let launch = &super::profile(&options, saxpy).arg("5000").finish().report()["launches"][0];
    assert_eq!([&rows[3]["cycles"], &rows[3]["total_ns"]], [&launch["cycles"], &launch["duration_ns"]]);
    assert_eq!(rows[3]["dram__bytes_read.sum"], launch["metrics"]["dram__bytes_read.sum"]);
    assert!(read(folder.path(), "softwarp-sweep/plot.svg").contains("gpu=gh200"));
}

#[test]
fn a_point_runs_again_when_its_program_changes_or_when_asked() {
    let folder = scratch();
    let runs = |options: &[&str]| {
        sweep(folder.path(), options).arg("./point.sh").finish().expect_status(1);
        read(folder.path(), "ran").len()
    };
    write_script(&folder.path().join("point.sh"), "echo >> ran");
    assert_eq!([runs(&[]), runs(&[]), runs(&["--retry"]), runs(&["--fresh"])], [1, 1, 2, 3]);
    write_script(&folder.path().join("point.sh"), "echo >> ran # changed");
    assert_eq!(runs(&[]), 4);
}

/// The file is as the first release wrote it. It must never be edited.
#[test]
fn a_stored_point_with_unknown_inputs_is_kept_and_runs_again() {
    let (folder, frozen) = (scratch(), include_str!("../../frozen/sweep-point-1.json"));
    sweep(folder.path(), &[]).arg("true").finish().expect_status(1);
    let points = folder.path().join("softwarp-sweep/points");
    let stored = points.join(names_in(&points).into_iter().find(|name| name.len() == 21).unwrap());
    fs::write(&stored, frozen).unwrap();
    sweep(folder.path(), &[]).arg("true").finish().expect_status(1).expect_told(&["[1/1]"]);
    assert_eq!(names_in(&points).iter().filter(|name| read(&points, name) == frozen).count(), 1);
    fs::write(&stored, r#"{"format": 2}"#).unwrap();
    sweep(folder.path(), &[]).arg("true").finish().expect_status(2).expect_told(&["later release"]);
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    let folder = scratch();
    let mistakes: [(&[&str], &str); 7] = [
        (&["--gpu=h100,h1OO"], "h1OO"),
        (&["--set=sm.cuont=1,2"], "sm.count"),
        (&["--set=sm.count=1,many"], "whole number"),
        (&["--arg=n=1,2"], "{n}"),
        (&["--arg=kernel=1"], "column"),
        (&["--clock=1000", "--set=sm.clock_mhz=900"], "twice"),
        (&["--set=sm.count=8,8"], "twice"),
    ];
    for (options, told) in mistakes {
        sweep(folder.path(), options).arg("true").finish().expect_status(2).expect_told(&[told]);
    }
    sweep(folder.path(), &[]).arg("./absent").finish().expect_status(127);
    assert_eq!(names_in(folder.path()), [""; 0]);
}
