//! What machine code computes, against the host's results for the same source.
//!
//! `WIDE=1` takes every target at every level of optimisation, with the whole of libm and more random functions.

use std::fs;
use std::path::Path;

use super::{generated, hipcc};
use crate::support::{Build, Finish, check_each, under};

const TARGETS: [(&str, &str); 4] =
    [("gfx900", "vega-64"), ("gfx906", "mi50"), ("gfx1010", "rx-5700-xt"), ("gfx1030", "rx-6900-xt")];

fn is_wide() -> bool {
    std::env::var_os("WIDE").is_some()
}

/// Each of `usual` is a target and its flags.
fn check(build: &Build, usual: &[(&str, &str)], modes: &[&str]) {
    assert!(!modes.is_empty());
    let levels = ["-O0", "-O1", "-O2", "-O3"];
    let all = TARGETS.iter().flat_map(|(target, _)| levels.map(|level| (*target, level)));
    let settings: Vec<_> = usual.iter().copied().chain(all.filter(|_| is_wide())).collect();
    check_each(&settings, |&(target, flags)| {
        let gpu = TARGETS.iter().find(|(each, _)| *each == target).unwrap().1;
        let (flags, arch) = (flags.split(' ').collect::<Vec<_>>(), format!("--offload-arch={target}"));
        let program = build.clone().flags(&flags).flags(&[&arch]).program();
        let outcomes = modes.iter().map(|mode| under(mode, &["--gpu", gpu], &program).finish());
        outcomes.filter(|outcome| !outcome.passed()).map(|outcome| outcome.to_string()).collect()
    });
}

#[test]
fn hipcc_instructions_give_what_the_host_computes() {
    let build = hipcc("semantics/main.hip").flags(if is_wide() { &["-DWHOLE_LIBRARY"] } else { &[] });
    check(&build, &[("gfx900", "-O2"), ("gfx1030", "-O2")], &["run", "profile"]);
}

#[test]
fn hipcc_random_control_flow_gives_what_the_host_computes() {
    let count = if is_wide() { 40 } else { 3 };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated-{count}"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("functions.h"), generated::functions(1, count)).unwrap();
    let build = hipcc("semantics/generated.hip").flags(&["-I", folder.to_str().unwrap()]);
    check(&build, &[("gfx906", "-O0"), ("gfx1010", "-O1 -mwavefrontsize64"), ("gfx1030", "-O3")], &["run"]);
}
