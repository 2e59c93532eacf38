//! Outputs: none replaces an input or another output, and each replaces its own file in one step.

use std::fs::{self, File};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;

use super::{names_in, path_with, read, read_report, write_script};
use crate::support::{Finish, Outcome, SOFTWARP, isolated, run, scratch};

/// Runs a line of shell, in which `softwarp` is the command.
fn shell(folder: &Path, line: &str) -> Outcome {
    let path = path_with(&[Path::new(SOFTWARP).parent().unwrap(), &folder.join("bin")]);
    isolated("sh").args(["-c", line]).env("PATH", path).current_dir(folder).finish()
}

#[test]
fn an_output_that_is_an_input_is_refused_before_anything_runs() {
    let folder = scratch();
    let (folder, text) = (folder.path(), "base = 'h100'\n");
    write_script(&folder.join("app"), "touch ran");
    let files = [("in", text), ("gpu.toml", "base = 'in'"), ("app.cu", "#error"), ("outer", "-optf in"), ("empty", "")];
    files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    symlink("in", folder.join("soft")).and_then(|()| fs::hard_link(folder.join("in"), folder.join("hard"))).unwrap();
    // With no `#!`, only the PATH tells that it is the program.
    fs::create_dir(folder.join("bin")).and_then(|()| fs::write(folder.join("bin/bare"), "touch ran")).unwrap();
    fs::set_permissions(folder.join("bin/bare"), fs::Permissions::from_mode(0o755)).unwrap();
    let lines = [
        "run --json in ./app in",
        "run --json soft ./app --input=in",
        "run --json hard ./app -i soft",
        "run --json bin/../in sh -c './app <in'",
        "run --json new ./app new",
        "run --json in ./app <in",
        "run --json - ./app in >>in",
        "run --json app.cu app.cu",
        "run --json app sh -c 'eval ./a?p'",
        "run --json bin/bare bare",
        "run --json in --nvcc-flags=--options-file=outer app.cu",
        "run --json in --hipcc-flags -Wl,@outer app.cu",
        "run --json in --gpu gpu.toml ./app",
        "profile --csv in ./app in",
        "profile --html hard --gpu in ./app",
        "profile --trace soft ./app in",
        "check --sarif empty --suppressions empty ./app",
        "check --json empty --suppressions empty ./app",
        "debug --json empty --script empty ./app",
        "demo --html in --gpu gpu.toml saxpy",
        "demo --json in --gpu gpu.toml generations",
        "occupancy --block 32 --json in --gpu gpu.toml",
        "sweep --csv in --gpu a100,gpu.toml ./app",
        "sweep --json soft --arg file=other,in ./app {file}",
        "sweep --plot hard --nvcc-flags '-optf outer' app.cu",
    ];
    for line in lines {
        shell(folder, &format!("softwarp {line}")).expect_status(2).expect_told(&["would replace"]);
    }
    shell(folder, "SOFTWARP_GPU=gpu.toml softwarp run --json in ./app").expect_status(2);
    assert!(files.iter().all(|(name, text)| read(folder, name) == *text));
    assert!(!folder.join("ran").exists() && !folder.join("new").exists());
}

#[test]
fn two_outputs_need_two_files() {
    let folder = scratch();
    shell(folder.path(), "echo kept >a && ln a hard && ln -s a soft && ln -s new dangling && ln -s . here")
        .expect_status(0);
    let pairs = [("a", "hard"), ("soft", "a"), ("new", "dangling"), ("here/new", "./new"), ("-", "/dev/stdout")];
    for ((first, second), mode) in pairs.into_iter().zip(["profile", "sweep"].into_iter().cycle()) {
        let line = format!("softwarp {mode} --json {first} --csv {second} true");
        shell(folder.path(), &line).expect_status(2).expect_told(&["different files"]);
    }
    shell(folder.path(), "softwarp profile --json /dev/null --csv /dev/null true").expect_status(0);
    assert_eq!(read(folder.path(), "a"), "kept\n");
}

#[test]
fn a_report_is_replaced_in_one_step_through_a_link_with_its_permissions() {
    let folder = scratch();
    let (folder, report) = (folder.path(), folder.path().join("report"));
    symlink("report", folder.join("link")).unwrap();
    let mode = || fs::metadata(&report).unwrap().permissions().mode() & 0o777;
    shell(folder, "umask 027; softwarp run --json link true").expect_quiet_success();
    assert_eq!(mode(), 0o640);

    fs::set_permissions(&report, fs::Permissions::from_mode(0o604)).unwrap();
    let (old, held) = (read(folder, "report"), File::open(&report).unwrap());
    // The limit leaves no room for the new one. A pipe is not held to it.
    let full =
        shell(folder, "(trap '' XFSZ; ulimit -f 0; softwarp run --gpu a100 --json link true; echo $?) 2>&1 | cat");
    assert!(full.stdout.contains("cannot write the report to link") && full.stdout.ends_with("2\n"), "{full}");
    assert_eq!(read(folder, "report"), old);

    shell(folder, "softwarp run --gpu a100 --json link true").expect_quiet_success();
    assert_eq!((mode(), &read_report(&report)["gpu"]), (0o604, &"a100".into()));
    assert_eq!(std::io::read_to_string(held).unwrap(), old);
    assert!(folder.join("link").is_symlink() && names_in(folder) == ["link", "report"]);
}

#[test]
fn a_stream_is_written_to_and_never_replaced() {
    let folder = scratch();
    for (option, redirection) in [("/dev/stdout", ">>log"), ("/dev/stderr", "2>>log"), ("/dev/fd/3", "3>>log")] {
        let line = format!("echo before >log; softwarp run --json {option} true {redirection}");
        shell(folder.path(), &line).expect_quiet_success();
        assert!(read(folder.path(), "log").starts_with("before\n{\n  \"schema\""), "{option}");
    }
    let outcome = run(&["--json", "/dev/stdout"], "echo").arg("/dev/stdout").finish().expect_quiet_success();
    assert!(outcome.stdout.starts_with("/dev/stdout\n{"), "{outcome}");
    let outcome = shell(folder.path(), "mkfifo pipe; cat pipe & softwarp run --json pipe true; wait");
    assert_eq!(outcome.expect_quiet_success().report()["gpu"], "h100");
    assert!(fs::metadata(folder.path().join("pipe")).unwrap().file_type().is_fifo());
}

#[test]
fn a_sweep_removes_and_replaces_only_what_a_sweep_made() {
    let folder = scratch();
    let (folder, own) = (folder.path(), ["work/thesis", "points/notes.json", "slurm/job.sh", ".lock"]);
    for name in own {
        fs::create_dir_all(folder.join(name).parent().unwrap())
            .and_then(|()| fs::write(folder.join(name), "mine"))
            .unwrap();
    }
    for name in ["table.csv", "table.json", "plot.svg"] {
        fs::write(folder.join(name), "mine").unwrap();
        shell(folder, "softwarp sweep --out . touch ran").expect_status(2).expect_told(&[name, "not from a sweep"]);
        assert_eq!(read(folder, name), "mine");
        fs::remove_file(folder.join(name)).unwrap();
    }
    shell(folder, "softwarp sweep --out . --csv points/notes.json touch ran").expect_status(2);
    assert!(!folder.join("ran").exists());
    for options in ["", "--fresh --set sm.count=8,16"] {
        shell(folder, &format!("softwarp sweep --out . {options} true"))
            .expect_status(1)
            .expect_told(&["the table is"]);
    }
    assert!(read(folder, "table.csv").contains("sm.count") && own.iter().all(|name| read(folder, name) == "mine"));
}
