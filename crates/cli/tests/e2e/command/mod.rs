//! The command, used as a person or a script uses it.

mod arguments;
mod bottlenecks;
mod build_systems;
mod cache;
mod check;
mod cluster;
mod compiler;
mod debug;
mod debug_source;
mod demos;
mod diff;
mod doctor;
mod files;
mod limits;
mod occupancy;
mod page;
mod profile;
mod ptxas;
mod recipes;
mod records;
mod running;
mod signals;
mod sources;
mod stand_ins;
mod sweep;
mod sweep_inputs;
mod tensor_cores;
mod terminal;
mod text;
mod toolkit;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::support::{Build, Finish, isolated, softwarp};

/// The program that does what its argument says.
fn probe() -> PathBuf {
    Build::new("command/probe.cu").flags(&["-lineinfo"]).program()
}

/// `softwarp profile OPTIONS PROGRAM`, to which the program's arguments can be added.
fn profile(options: &[&str], program: impl AsRef<Path>) -> Command {
    let mut command = softwarp();
    command.arg("profile").args(options).arg(program.as_ref());
    command
}

/// Starts a command with all three streams piped, and waits for its first line.
fn start(command: &mut Command) -> (Child, String) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (child, line.trim_end().to_owned())
}

fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // A shell writes it: a descriptor of ours could leak into another test's child, and keep the script from starting.
    let text = format!("#!/bin/sh\n{body}\n");
    isolated("sh").args(["-c", r#"printf %s "$1" > "$0""#]).arg(path).arg(text).finish().expect_quiet_success();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn read_report(path: &Path) -> serde_json::Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// One field of every item in a list of the report.
fn column<'a>(list: &'a serde_json::Value, field: &str) -> Vec<&'a serde_json::Value> {
    list.as_array().unwrap().iter().map(|item| &item[field]).collect()
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The PATH of the tests, behind `folders`.
pub fn path_with(folders: &[&Path]) -> std::ffi::OsString {
    let rest = std::env::var_os("PATH").unwrap();
    std::env::join_paths(folders.iter().map(PathBuf::from).chain(std::env::split_paths(&rest))).unwrap()
}
