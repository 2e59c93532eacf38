//! `softwarp doctor` says of each program what `run` would find.

use std::ffi::OsStr;
use std::fs;

use super::probe;
use crate::support::{Build, Compiler, Finish, programs, scratch, softwarp, tool};

#[track_caller]
fn expect(words: &[&dyn AsRef<OsStr>], status: i32, parts: &[&str]) {
    let outcome = softwarp().arg("doctor").args(words).finish().expect_status(status);
    assert!(parts.iter().all(|part| outcome.stdout.contains(part)), "expected {parts:?} from {outcome}");
}

#[test]
fn a_good_binary_has_its_kernels_counted() {
    expect(&[&probe()], 0, &["5 kernels for h100", "Nothing stands in its way"]);
    expect(&[&"--gpu=a100", &probe()], 1, &["use `--gpu h100`"]);
    expect(&[&"true"], 0, &["no CUDA, HIP or Vulkan of its own"]);
    expect(&[&"./absent"], 127, &[]);
    expect(&[], 0, &["nvcc of CUDA 13"]);
}

#[test]
fn a_static_runtime_and_machine_code_alone_are_named_with_their_mends() {
    let program = |flags| Build::new("command/probe.cu").flags(flags).program();
    expect(&[&program(&["-cudart=static", "-Xlinker=-s"])], 1, &["static", "-cudart shared"]);
    expect(&[&program(&["-arch=compute_90", "-code=sm_90"])], 1, &["PTX", "softwarp nvcc"]);
    expect(&[&program(&["-rdc=true"])], 0, &["5 kernels"]);
}

#[test]
fn an_unsupported_instruction_or_call_is_named() {
    let folder = scratch();
    let source = folder.path().join("app.cu");
    let instruction = "tcgen05.ld.red.sync.aligned.32x32b.x2.min.u32 {%0, %1}, %2, [%3];";
    let kernel = format!(
        r#"__global__ void odd(int* p) {{ asm("{instruction}" : "=r"(p[0]), "=r"(p[1]), "=r"(p[2]) : "r"(p[3])); }}"#
    );
    fs::write(&source, format!("{kernel}\nint main() {{ return cudaGraphicsUnregisterResource(0); }}")).unwrap();
    expect(
        &[&"--gpu=b200", &"--set=compute_capability=10.3", &source],
        1,
        &["tcgen05.ld.red", "cudaGraphicsUnregisterResource", "1 problem"],
    );
}

#[test]
fn hipcc_code_gets_a_gpu_that_fits() {
    let build = Build::new("workloads/saxpy.cu").compiler(Compiler::Hipcc).flags(&["--offload-arch=gfx906"]);
    expect(&[&build.program()], 0, &["1 kernel for mi50"]);
    expect(&[&"--gpu=rx-6900-xt", &build.program()], 1, &["gfx906", "--offload-arch"]);
}

#[test]
fn a_python_environment_is_judged_by_what_the_script_imports() {
    let (folder, python) = (scratch(), tool("python/bin/python"));
    expect(&[&python, &programs("clients/numba_kernels.py")], 0, &["numba-cuda", "triton"]);
    let script = folder.path().join("closed.py");
    fs::write(&script, "import warp as wp\nimport not_a_package\n").unwrap();
    expect(&[&python, &script], 1, &["Warp", "not_a_package", "2 problems"]);
    fs::write(&script, "import cupy, jax, torch\n").unwrap();
    expect(&[&python, &script], 1, &["pip install cupy-cuda13x", "jax[cuda13]", "for the CPU only", "2 problems"]);
    expect(&[&tool("frameworks/bin/python"), &script], 0, &["torch 2.", "cupy-cuda13x 14.", "jax-cuda13-plugin"]);
}
