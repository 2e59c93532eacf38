//! CUDA's cases for graphs, pools, virtual memory, cooperative launches and textures, built as HIP.

use std::fs;

use super::{TWO_GPUS, TWO_TARGETS, hipcc};
use crate::support::{Build, Compiler, Finish, check_each, isolated, run, scratch, under};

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

fn for_version_5() -> Build {
    hipcc("cuda_cases.hip").flags(&["-DLIBRARY=5", "-pthread"]).flags(&TWO_TARGETS)
}

#[test]
fn hipcc_cuda_cases_pass() {
    let [gcn, rdna] = TWO_GPUS;
    check_cases(&for_version_5(), &[("run", gcn), ("profile", rdna), ("check", gcn)]);
}

#[test]
fn hipcc_node_types_are_numbered_as_in_the_release_of_the_programs_compiler() {
    let folder = scratch();
    let [comment, program] = ["comment", "program"].map(|name| folder.path().join(name));
    for (compiler, is_later) in
        [("AMD clang version 14.0.0", false), ("AMD clang version 15.0.0", true), ("Ubuntu clang version 17.0.6", true)]
    {
        fs::write(&comment, format!("GCC: 12.2.0\0{compiler}\0")).unwrap();
        let mut objcopy = isolated("objcopy");
        objcopy.arg(format!("--update-section=.comment={}", comment.display()));
        objcopy.arg(for_version_5().program()).arg(&program).finish().expect_status(0);
        let mut command = run(&[], &program);
        command.arg("a_node_gives_its_parameters_and_its_type_back").envs(is_later.then_some(("AFTER_5_2", "1")));
        let outcome = command.finish();
        assert!(outcome.passed(), "{compiler}: {outcome}");
    }
}

#[test]
fn hipcc_rocm6_cuda_cases_pass() {
    let build = Build::new("hip/cuda_cases.hip").compiler(Compiler::Rocm6);
    check_cases(&build.flags(&["-DLIBRARY=6", "--offload-arch=gfx1010"]), &[("run", "rx-5700-xt")]);
}

#[test]
fn hipcc_rocm6_cuda_cases_pass_on_recent_gpus() {
    let build = |flags| Build::new("hip/cuda_cases.hip").compiler(Compiler::Rocm6).flags(&["-DLIBRARY=6"]).flags(flags);
    check_cases(&build(&["--offload-arch=gfx942", "-DNO_IMAGES"]), &[("check", "mi300x")]);
    let with_images = build(&["--offload-arch=gfx90a", "--offload-arch=gfx1100"]);
    check_cases(&with_images, &[("check", "rx-7900-xtx")]);
    // On gfx90a, ROCm's library gives zeros for mipmaps and gathers.
    for case in ["texture_address_modes", "texture_filters_with_eight_bits", "grid_sync"] {
        let outcome = run(&["--gpu", "mi250x"], with_images.program()).arg(case).env("SHORT", "1").finish();
        assert!(outcome.passed(), "{outcome}");
    }
}
