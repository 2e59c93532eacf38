//! The self-checking programs: every workload, and every case of every file in `tests/programs/cases`.
//!
//! `ONLY=name scripts/test programs::cases` keeps to the files with `name` in their path.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{
    Build, Compiler, Finish, check_each, profile, programs, run, sources_in, under, without_host_time,
};
use serde_json::Value;

/// More than one, and no divisor of the usual grids.
const SEVERAL: &str = "3";

struct Variant {
    mode: &'static str,
    compiler: Compiler,
    flags: &'static [&'static str],
    options: &'static [&'static str],
    /// If there are two runs, the second compiles only what is hot, as users' runs do.
    threads: &'static [&'static str],
    /// The workloads and cases that report wrong values on a card too, and so must here.
    failing: &'static [&'static str],
}

const PLAIN: Variant = Variant {
    mode: "run",
    compiler: Compiler::Cuda13,
    flags: &["-lineinfo"],
    options: &[],
    threads: &["1", SEVERAL],
    failing: &[],
};
const ONCE: Variant = Variant { flags: &[], threads: &[SEVERAL], ..PLAIN };
const PROFILED: Variant = Variant { mode: "profile", threads: &[SEVERAL], ..PLAIN };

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
                let mut command = under(self.mode, &[self.options, &["--threads", threads]].concat(), &program);
                if self.threads.len() > 1 && *threads == SEVERAL {
                    command.env_remove("SOFTWARP_COMPILE");
                }
                let outcome = command.arg(argument).envs((self.mode != "run").then_some(("SHORT", "1"))).finish();
                let name = if is_workload { source.file_stem().unwrap().to_str().unwrap() } else { argument };
                let says_too_much = self.mode == "run" && !outcome.stderr.is_empty();
                let as_expected = match self.failing.contains(&name) {
                    true => outcome.status == Some(1) && outcome.stdout.contains("FAIL") && !says_too_much,
                    false => outcome.passed(),
                };
                // A case may provoke a message; a workload may not.
                if !as_expected || (is_workload && says_too_much) {
                    complaints.push(outcome.to_string());
                }
            }
        }
        complaints
    }

    fn cases(&self, program: &Path) -> Vec<String> {
        let listing = under(self.mode, self.options, program).finish().expect_status(0);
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

fn compiler_variants() -> Vec<PathBuf> {
    vec![programs("compiler_variants.cu")]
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
fn workloads_on_the_recent_nvidia_presets() {
    let gpus = ["t4", "l4", "a10g", "rtx-3060", "rtx-3090", "h200", "b200", "rtx-5090"];
    check_each(&sources_in("workloads"), |source| {
        let (program, size) = (Build::new(source).flags(&["-arch=sm_75"]).program(), small_size(source));
        let runs = gpus.into_iter().flat_map(|gpu| ["run", "profile", "check"].map(|mode| (gpu, mode)));
        let outcomes = runs.map(|(gpu, mode)| under(mode, &["--gpu", gpu], &program).arg(&size).finish());
        outcomes.filter(|outcome| !outcome.passed()).map(|outcome| outcome.to_string()).collect()
    });
}

#[test]
fn launches_from_kernels() {
    let source = programs("nested_launches.cu");
    for mode in ["run", "profile", "check"] {
        Variant { mode, flags: &["-rdc=true"], ..ONCE }.check(vec![source.clone()]);
    }
    let program = Build::new(source).flags(&["-rdc=true"]).program();
    let outcome = profile(&["--json", "-"], program).arg("the_tail_follows_launches_that_were_forgotten").finish();
    let launches = outcome.report()["launches"].as_array().unwrap().clone();
    let end = |launch: &Value| launch["start_ns"].as_f64().unwrap() + launch["duration_ns"].as_f64().unwrap();
    let (tail, others) = launches.split_last().unwrap();
    assert!(
        others.len() == 41 && others.iter().all(|other| end(other) <= tail["start_ns"].as_f64().unwrap()),
        "{outcome}"
    );
    assert!(!outcome.stderr.contains("ptxas cannot"), "{outcome}");
}

#[test]
fn profiled_workloads_repeat_on_any_number_of_threads() {
    check_each(&sources_in("workloads"), |source| {
        let (program, size) = (Build::new(source).flags(PLAIN.flags).program(), small_size(source));
        let launches = |mut command: Command| {
            let outcome = command.arg(&size).finish().expect_status(0);
            assert!(outcome.stdout.starts_with("PASS"), "{outcome}");
            without_host_time(outcome.report()["launches"].as_array().unwrap())
        };
        let [one, several] =
            ["1", SEVERAL].map(|threads| launches(profile(&["--json", "-", "--threads", threads], &program)));
        let threads = |launches: &[Value]| {
            launches.iter().map(|launch| launch["thread_instructions"].as_u64()).collect::<Vec<_>>()
        };
        let problems = [
            (one.iter().any(|launch| launch["cycles"].as_u64().is_none_or(|cycles| cycles == 0)), "has no cycles"),
            (one != several, "depends on the number of threads"),
            (
                threads(&one) != threads(&launches(run(&["--json", "-"], &program))),
                "counts other instructions than `run`",
            ),
        ];
        problems
            .into_iter()
            .filter(|(found, _)| *found)
            .map(|(_, what)| format!("{} {what}", source.display()))
            .collect()
    });
}

#[test]
fn checked_workloads_have_no_errors() {
    Variant { mode: "check", ..PROFILED }.check(sources_in("workloads"));
}

#[test]
fn profiled_cases() {
    PROFILED.check(sources_in("cases"));
}

/// Most launches go to the fast engine, in the order of simulated time.
#[test]
fn profiled_cases_with_one_timed_launch() {
    let sources = ["cases/progress.cu", "cases/runtime_stream.cu"].map(programs).into();
    Variant { options: &["--launch-skip", "1", "--launch-count", "1"], ..PROFILED }.check(sources);
}

#[test]
fn built_for_debugging() {
    // These compare with a fused multiply-add bit for bit, and at -G `ptxas` makes an FMUL and an FADD.
    let failing = &["saxpy", "sgemm_tiled", "multiply_and_subtract_fuse"];
    Variant { flags: &["-G"], failing, ..ONCE }.check(compiler_variants());
    Variant { flags: &["-G"], failing, ..PROFILED }.check(compiler_variants());
}

#[test]
fn built_by_cuda12() {
    Variant { compiler: Compiler::Cuda12, ..ONCE }.check(compiler_variants());
}

#[test]
fn built_by_clang() {
    Variant { compiler: Compiler::Clang, ..ONCE }.check(compiler_variants());
}

#[test]
fn built_for_sm_100() {
    Variant { flags: &["-arch=sm_100"], options: &["--gpu", "b200"], ..ONCE }.check(compiler_variants());
}
