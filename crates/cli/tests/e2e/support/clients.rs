//! Running the programs in `tests/programs/clients`.

use std::process::Command;

use super::{Finish, Outcome, programs, tool, under};

/// A test that uses it has `python` in its name.
pub fn python(mode: &str, options: &[&str], script: &str) -> Command {
    let mut command = under(mode, options, tool("python/bin/python"));
    command.arg(programs("clients").join(script)).env_remove("PYTHONPATH").env("CACHEDB", ":memory:");
    command
}

#[track_caller]
pub fn expect_pass(command: &mut Command) -> Outcome {
    let outcome = command.finish();
    assert!(outcome.status == Some(0) && outcome.stdout.lines().any(|line| line.starts_with("PASS")), "{outcome}");
    outcome
}
