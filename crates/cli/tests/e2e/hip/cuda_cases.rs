//! CUDA's cases for graphs, pools, virtual memory, cooperative launches and textures, built as HIP.

use super::{TWO_GPUS, TWO_TARGETS, hipcc};
use crate::support::{Build, Compiler, Finish, check_each, run, under};

/// Each setting is a mode and a GPU. A case whose name starts with `stray` ends in a kernel's fault.
fn check_cases(build: &Build, settings: &[(&str, &str)]) {
    let program = build.program();
    let listing = run(&[], &program).finish().expect_quiet_success().stdout;
    check_each(&Vec::from_iter(listing.lines()), |case| {
        let complain = |&(mode, gpu): &(&str, &str)| {
            let mut command = under(mode, &["--gpu", gpu, "--devices", "2"], &program);
            let outcome =
                command.arg(case).env("SHORT", "1").envs((mode == "check").then_some(("CHECKED", "1"))).finish();
            let is_right =
                outcome.stdout.starts_with("PASS") && outcome.status == Some(case.starts_with("stray").into());
            (!is_right).then(|| outcome.to_string())
        };
        settings.iter().filter_map(complain).collect()
    });
}

#[test]
fn hipcc_cuda_cases_pass() {
    let [gcn, rdna] = TWO_GPUS;
    let build = hipcc("cuda_cases.hip").flags(&["-DLIBRARY=5", "-pthread"]).flags(&TWO_TARGETS);
    check_cases(&build, &[("run", gcn), ("profile", rdna), ("check", gcn)]);
}

#[test]
fn hipcc_rocm6_cuda_cases_pass() {
    let build = Build::new("hip/cuda_cases.hip").compiler(Compiler::Rocm6);
    check_cases(&build.flags(&["-DLIBRARY=6", "--offload-arch=gfx1010"]), &[("run", "rx-5700-xt")]);
}
