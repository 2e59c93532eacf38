//! What the end-to-end tests share: building programs with ordinary compilers, and running the command.

pub mod bugs;
mod build;
pub mod clients;
mod outcome;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{env, fs, thread};

pub use build::{Build, Compiler};
pub use outcome::{Finish, Outcome};

pub const SOFTWARP: &str = env!("CARGO_BIN_EXE_softwarp");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A file or folder under `tests/programs`.
pub fn programs(path: &str) -> PathBuf {
    repository().join("tests/programs").join(path)
}

/// The `.cu` files of a folder under `tests/programs`.
pub fn sources_in(folder: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(programs(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut sources: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "cu")).collect();
    assert!(!sources.is_empty(), "no programs in {folder}");
    sources.sort();
    sources
}

/// One of the tools that `scripts/test` installs.
pub fn tool(path: &str) -> PathBuf {
    let folder = env::var_os("SOFTWARP_TEST_TOOLS")
        .map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("../tools"), PathBuf::from);
    let tool = folder.join(path);
    assert!(tool.exists(), "{} is missing; scripts/test installs it", tool.display());
    tool
}

/// `program`, with a cache of the tests' own, CUDA 13's nvcc, and none of the user's settings.
pub fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if ["SOFTWARP_", "NVCC_", "CUDA", "HIP", "HCC_", "HSA_", "ROCM_", "ROCR_", "VK_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command.env("SOFTWARP_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("SHADER_CACHE", env!("CARGO_TARGET_TMPDIR"));
    command.env("SOFTWARP_NVCC", Compiler::Cuda13.path()).stdin(Stdio::null());
    command
}

/// The built command.
pub fn softwarp() -> Command {
    isolated(SOFTWARP)
}

/// `softwarp run OPTIONS PROGRAM`, to which the program's arguments can be added.
pub fn run(options: &[&str], program: impl AsRef<Path>) -> Command {
    under("run", options, program)
}

pub fn profile(options: &[&str], program: impl AsRef<Path>) -> Command {
    under("profile", options, program)
}

/// Few tests run for long enough to get hot, so all are compiled from the start.
pub fn under(mode: &str, options: &[&str], program: impl AsRef<Path>) -> Command {
    let mut command = softwarp();
    command.env("SOFTWARP_COMPILE", "always").arg(mode).args(options).arg(program.as_ref());
    command
}

/// Runs every case of a program, and fails with all that do not pass.
pub fn check_every_case(command: impl Fn() -> Command + Sync) {
    let listing = command().finish().expect_status(0).stdout;
    assert!(!listing.is_empty());
    check_each(&listing.lines().collect::<Vec<_>>(), |name| {
        Some(command().arg(name).finish()).filter(|outcome| !outcome.passed()).iter().map(Outcome::to_string).collect()
    });
}

/// The number of the line of a file under `tests/programs` that has the text.
pub fn line_with(file: &str, text: &str) -> u64 {
    fs::read_to_string(programs(file)).unwrap().lines().position(|line| line.contains(text)).unwrap() as u64 + 1
}

/// Our library of that name, as a program finds it.
pub fn our_library(name: &str) -> PathBuf {
    let maps = run(&[], "cat").arg("/proc/self/maps").finish().expect_quiet_success().stdout;
    let line = maps.lines().find(|line| line.ends_with(name)).unwrap();
    line[line.find('/').unwrap()..].into()
}

/// A report's launches, with only what has to be the same on every run.
pub fn without_host_time(launches: &[serde_json::Value]) -> Vec<serde_json::Value> {
    let mut launches = launches.to_vec();
    launches.iter_mut().for_each(|launch| launch["host_seconds"] = 0.into());
    launches
}

/// An empty folder, whose name has a space and a letter outside ASCII.
pub fn scratch() -> tempfile::TempDir {
    tempfile::Builder::new().prefix("scratch é ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Checks the items on all cores, and fails with every complaint rather than the first.
pub fn check_each<T: Sync>(items: &[T], check: impl Fn(&T) -> Vec<String> + Sync) {
    assert!(!items.is_empty(), "there is nothing to check");
    let (queue, complaints) = (Mutex::new(items.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(item) = next() {
                    let found = check(item);
                    complaints.lock().unwrap().extend(found);
                }
            });
        }
    });
    let complaints = complaints.into_inner().unwrap();
    assert!(complaints.is_empty(), "{} failed:\n\n{}", complaints.len(), complaints.join("\n\n"));
}
