//! The self-checking programs: every workload, and every case of every file in `tests/programs/cases`.
//!
//! `ONLY=name cargo test --release --test programs` keeps to the files with `name` in their path.

mod support;

use std::path::{Path, PathBuf};

use support::{Build, Compiler, Finish, check_each, programs, run, sources_in};

/// More than one, and no divisor of the usual grids.
const SEVERAL: &str = "3";

struct Variant {
    compiler: Compiler,
    flags: &'static [&'static str],
    options: &'static [&'static str],
    threads: &'static [&'static str],
    /// The workloads and cases that report wrong values on a card too, and so must here.
    failing: &'static [&'static str],
}

const PLAIN: Variant =
    Variant { compiler: Compiler::Cuda13, flags: &["-lineinfo"], options: &[], threads: &["1", SEVERAL], failing: &[] };
const ONCE: Variant = Variant { flags: &[], threads: &[SEVERAL], ..PLAIN };

impl Variant {
    fn check(&self, mut sources: Vec<PathBuf>) {
        if let Ok(only) = std::env::var("ONLY") {
            sources.retain(|source| source.to_string_lossy().contains(&only));
            println!("ONLY={only} leaves {sources:?}");
        }
        check_each(&sources, |source| self.complaints(source));
    }

    fn complaints(&self, source: &Path) -> Vec<String> {
        let program = Build::new(source).compiler(self.compiler).flags(self.flags).program();
        let is_workload = source.starts_with(programs("workloads"));
        let arguments = if is_workload { vec![small_size(source)] } else { self.cases(&program) };
        let mut complaints = Vec::new();
        for argument in &arguments {
            for threads in self.threads {
                let outcome = run(&[self.options, &["--threads", threads]].concat(), &program).arg(argument).finish();
                let name = if is_workload { source.file_stem().unwrap().to_str().unwrap() } else { argument };
                let as_expected = match self.failing.contains(&name) {
                    true => outcome.status == Some(1) && outcome.stdout.contains("FAIL") && outcome.stderr.is_empty(),
                    false => outcome.passed(),
                };
                // A case may provoke a message; a workload may not.
                if !as_expected || (is_workload && !outcome.stderr.is_empty()) {
                    complaints.push(outcome.to_string());
                }
            }
        }
        complaints
    }

    fn cases(&self, program: &Path) -> Vec<String> {
        let listing = run(self.options, program).finish().expect_status(0);
        assert!(!listing.stdout.is_empty(), "no cases from {listing}");
        listing.stdout.lines().map(str::to_owned).collect()
    }
}

/// The workload's size in the last column of `sizes.csv`.
fn small_size(source: &Path) -> String {
    let sizes = std::fs::read_to_string(programs("workloads/sizes.csv")).unwrap();
    let name = source.file_stem().unwrap().to_str().unwrap();
    let row = sizes.lines().find(|row| row.split(',').next() == Some(name)).unwrap();
    row.rsplit(',').next().unwrap().to_owned()
}

/// The programs whose PTX differs most from one compiler or mode to another.
fn workloads_and_semantics() -> Vec<PathBuf> {
    [vec![programs("cases/semantics.cu"), programs("cases/instructions_calls.cu")], sources_in("workloads")].concat()
}

#[test]
fn workloads() {
    PLAIN.check(sources_in("workloads"));
}

#[test]
fn cases() {
    PLAIN.check(sources_in("cases"));
}

#[test]
fn built_for_debugging() {
    // These compare with a fused multiply-add bit for bit, and at -G `ptxas` makes an FMUL and an FADD.
    let failing = &["saxpy", "sgemm_tiled", "multiply_and_subtract_fuse"];
    Variant { flags: &["-G"], failing, ..ONCE }.check(workloads_and_semantics());
}

#[test]
fn built_by_cuda12() {
    Variant { compiler: Compiler::Cuda12, ..ONCE }.check(workloads_and_semantics());
}

#[test]
fn built_by_clang() {
    Variant { compiler: Compiler::Clang, ..ONCE }.check(workloads_and_semantics());
}

#[test]
fn built_for_sm_100() {
    const GPU: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/programs/sm_100.toml");
    Variant { flags: &["-arch=sm_100"], options: &["--gpu", GPU], ..ONCE }.check(workloads_and_semantics());
}
