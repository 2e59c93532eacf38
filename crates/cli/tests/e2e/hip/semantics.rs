//! What machine code computes, against the host's results for the same source.
//!
//! `WIDE=1` takes every target at every level of optimisation, with the whole of libm and more random functions.

use std::fs;
use std::path::Path;

use super::{generated, hipcc};
use crate::support::{Build, Compiler, Finish, check_each, under};

const TARGETS: [&str; 5] = ["gfx900", "gfx906", "gfx1010", "gfx1030", "gfx90a"];
/// Debian's hipcc has no libraries for these.
const RECENT_TARGETS: [&str; 2] = ["gfx942", "gfx1100"];

fn is_wide() -> bool {
    std::env::var_os("WIDE").is_some()
}

/// Each of `usual` is a target and its flags.
fn check(build: &Build, targets: &[&str], usual: &[(&str, &str)], modes: &[&str]) {
    assert!(!modes.is_empty());
    let levels = ["-O0", "-O1", "-O2", "-O3"];
    let all = targets.iter().flat_map(|target| levels.map(|level| (*target, level)));
    let settings: Vec<_> = usual.iter().copied().chain(all.filter(|_| is_wide())).collect();
    check_each(&settings, |&(target, flags)| {
        let (flags, arch) = (flags.split(' ').collect::<Vec<_>>(), format!("--offload-arch={target}"));
        let program = build.clone().flags(&flags).flags(&[&arch]).program();
        let outcomes = modes.iter().map(|mode| under(mode, &["--gpu", target], &program).finish());
        outcomes.filter(|outcome| !outcome.passed()).map(|outcome| outcome.to_string()).collect()
    });
}

fn instructions() -> Build {
    hipcc("semantics/main.hip").flags(if is_wide() { &["-DWHOLE_LIBRARY"] } else { &[] })
}

fn random_functions(name: &str) -> Build {
    let count = if is_wide() { 40 } else { 3 };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated-{name}-{count}"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("functions.h"), generated::functions(1, count)).unwrap();
    hipcc("semantics/generated.hip").flags(&["-I", folder.to_str().unwrap()])
}

#[test]
fn hipcc_instructions_give_what_the_host_computes() {
    check(&instructions(), &TARGETS, &[("gfx900", "-O2"), ("gfx1030", "-O2")], &["run", "profile"]);
}

#[test]
fn hipcc_rocm6_instructions_give_what_the_host_computes() {
    let build = instructions().compiler(Compiler::Rocm6);
    check(
        &build,
        &RECENT_TARGETS,
        &[("gfx942", "-O2"), ("gfx1100", "-O2 -Xclang -target-feature -Xclang +real-true16")],
        &["run"],
    );
}

#[test]
fn hipcc_random_control_flow_gives_what_the_host_computes() {
    let usual = [("gfx906", "-O0"), ("gfx1010", "-O1 -mwavefrontsize64"), ("gfx1030", "-O3"), ("gfx90a", "-O2")];
    check(&random_functions("hipcc"), &TARGETS, &usual, &["run"]);
}

#[test]
fn hipcc_rocm6_random_control_flow_gives_what_the_host_computes() {
    let usual = [("gfx942", "-O0"), ("gfx1100", "-O1 -mwavefrontsize64")];
    check(&random_functions("rocm6").compiler(Compiler::Rocm6), &RECENT_TARGETS, &usual, &["run"]);
}
