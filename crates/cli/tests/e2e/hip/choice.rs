//! Which GPU a program gets, and what is said when its code does not fit the one that was named.

use super::{CANNOT_RUN, case, version_5, version_6};
use crate::support::{Build, Finish, run};

const SUPPORTED: &str = "gfx900, gfx906, gfx1010, gfx1030, gfx90a, gfx942, gfx1100";

fn cuda_program() -> Build {
    Build::new("command/trivial.cu")
}

/// What the program says of its device, and the report's GPU.
fn device(build: &Build, options: &[&str]) -> (String, String) {
    let options = [options, &["--json", "-"]].concat();
    let outcome = case("run", &options, build, "process_describes_its_device").finish().expect_quiet_success();
    (outcome.stdout.lines().next().unwrap().to_owned(), outcome.report()["gpu"].as_str().unwrap().to_owned())
}

#[test]
fn hipcc_programs_get_the_newest_gpu_that_fits_with_the_users_changes() {
    let changes = ["--set", "sm.count=3", "--clock", "1000"];
    assert_eq!(device(&version_5(), &changes), ("gfx1030 3 1000000".into(), "rx-6900-xt".into()));
    let named = [&["--gpu", "mi50"], &changes[..]].concat();
    assert_eq!(device(&version_5(), &named), ("gfx906 3 1000000".into(), "mi50".into()));
}

#[test]
fn hipcc_rocm6_programs_get_the_only_gpu_that_fits() {
    assert_eq!(device(&version_6(), &[]).1, "rx-5700-xt");
}

#[test]
fn hipcc_changes_are_judged_against_the_programs_gpu() {
    let of_amd_alone = ["--set", "amd.target=gfx1030:xnack-"];
    assert_eq!(device(&version_5(), &of_amd_alone).1, "rx-6900-xt");
    run(&of_amd_alone, "true").finish().expect_status(2);
    let of_nvidia_alone = ["--set", "block.max_shared_bytes_opt_in=200000"];
    run(&of_nvidia_alone, "true").finish().expect_quiet_success();
    let outcome = case("run", &of_nvidia_alone, &version_5(), "process_launches").finish();
    outcome.expect_status(2).expect_told(&["rx-6900-xt", "max_shared_bytes_opt_in"]);
}

#[test]
fn hipcc_and_cuda_programs_each_get_their_own_gpu_under_a_script() {
    let mut command = run(&["--json", "-"], "sh");
    command.args(["-c", r#""$0" process_launches && "$1""#]).arg(version_5().program()).arg(cuda_program().program());
    let report = command.finish().expect_status(0).expect_told(&["some kernels ran on h100"]).report();
    assert_eq!(report["gpu"], "rx-6900-xt");
    let gpus: Vec<_> = report["launches"].as_array().unwrap().iter().map(|launch| launch["gpu"].as_str()).collect();
    assert_eq!(gpus, [None, Some("h100")]);
}

#[test]
fn hipcc_code_for_another_gpu_is_refused() {
    for (gpu, errors, advice) in [
        ("vega-64", "hipSuccess\nhipErrorNoBinaryForGpu\n", "--offload-arch=gfx900, or run it with --gpu rx-6900-xt"),
        ("h100", "hipErrorNoDevice\nhipErrorNoDevice\n", "run it with --gpu rx-6900-xt"),
    ] {
        let outcome = case("run", &["--gpu", gpu], &version_5(), "process_launches").finish();
        let outcome = outcome.expect_status(CANNOT_RUN).expect_told(&["gfx1030, gfx906", SUPPORTED, advice]);
        assert!(outcome.stdout.starts_with(errors), "{outcome}");
    }
}

#[test]
fn hipcc_programs_get_the_gpu_that_rocms_override_names() {
    let outcome = |version, options| {
        case("run", options, &version_5(), "process_describes_its_device")
            .env("HSA_OVERRIDE_GFX_VERSION", version)
            .finish()
    };
    assert!(outcome("9.0.6", &[]).expect_quiet_success().stdout.starts_with("gfx906"));
    outcome("9.0.6", &["--gpu", "rx-6900-xt"]).expect_status(CANNOT_RUN).expect_told(&["HSA_OVERRIDE_GFX_VERSION"]);
    outcome("12.0.1", &[]).expect_status(CANNOT_RUN).expect_told(&["HSA_OVERRIDE_GFX_VERSION", SUPPORTED]);
}

#[test]
fn a_cuda_program_is_refused_on_an_amd_gpu() {
    let outcome = run(&[], cuda_program().program()).env("SOFTWARP_GPU", "mi50").finish();
    outcome.expect_status(CANNOT_RUN).expect_told(&["is a CUDA program", "mi50", "--offload-arch=gfx906`"]);
}
