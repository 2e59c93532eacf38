//! Running the programs in `tests/programs/clients`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use super::{Finish, Outcome, programs, tool, under};

/// A test that uses it has `python` in its name.
pub fn python(mode: &str, options: &[&str], script: &str) -> Command {
    python_of("python", mode, options, script)
}

/// With the Python of an environment that `scripts/tools.sh` makes.
pub fn python_of(environment: &str, mode: &str, options: &[&str], script: &str) -> Command {
    let mut command = under(mode, options, tool(&format!("{environment}/bin/python")));
    command.arg(programs("clients").join(script)).env_remove("PYTHONPATH").env("CACHEDB", ":memory:");
    command
}

/// `check` finds just what the script's comments mark, on their lines.
#[track_caller]
pub fn expect_marked_bugs(environment: &str, script: &str, options: &[&str]) {
    let options = [options, &["--keep-going", "--json", "-"]].concat();
    let outcome = python_of(environment, "check", &options, script).finish().expect_status(1);
    let mut found = BTreeSet::new();
    for finding in outcome.report()["findings"].as_array().unwrap() {
        let locations = finding["locations"].as_array().unwrap().iter();
        let own = locations.filter(|at| at["file"].as_str().is_some_and(|file| file.ends_with(script)));
        let kind = finding["kind"].as_str().unwrap();
        found.extend(own.map(|at| (at["line"].as_u64().unwrap(), kind.to_owned())));
        assert!(found.iter().any(|(_, other)| other == kind), "{outcome}");
    }
    let text = fs::read_to_string(programs("clients").join(script)).unwrap();
    let marked = text
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((number, line.trim_start().split_once("  # ")?.1.to_owned())));
    assert_eq!(found, marked.collect(), "{outcome}");
}

#[track_caller]
pub fn expect_pass(command: &mut Command) -> Outcome {
    let outcome = command.finish();
    assert!(outcome.status == Some(0) && outcome.stdout.lines().any(|line| line.starts_with("PASS")), "{outcome}");
    outcome
}
