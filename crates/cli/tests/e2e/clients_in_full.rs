//! Libraries and clients that take long to install, build or run. `scripts/test-clients` runs these.

use std::process::Command;

use crate::command::path_with;
use crate::support::clients::{expect_marked_bugs, expect_pass, python, python_of};
use crate::support::{Build, Finish, check_every_case, programs, scratch, tool, under};

const TRITON_KERNELS: [&str; 7] = ["add", "softmax", "layer_norm", "matmul", "matmul_types", "described", "attention"];
const MODES: [&str; 3] = ["run", "profile", "check"];

#[test]
#[ignore = "scripts/test-clients runs it"]
fn thrust_and_cub() {
    let program = Build::new("clients/thrust_and_cub.cu").program();
    for mode in MODES {
        check_every_case(|| under(mode, &[], &program));
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn cub_selects_in_place_with_a_race_that_is_suppressed() {
    let program = Build::new("clients/thrust_and_cub.cu").program();
    let select = |options: &[&str]| under("check", options, &program).arg("select_in_place").finish();
    select(&["--seed", "1"]).expect_status(0).expect_told(&["suppressed"]);
    select(&["--seed", "1", "--no-default-suppressions"]).expect_status(1).expect_told(&["error[data-race]"]);
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn cutlass() {
    let headers = tool("cutlass/cutlass_library/source/include");
    for (gpu, flags) in [("a100", &["-arch=sm_80"][..]), ("h100", &["-arch=sm_90a", "-DHOPPER"])] {
        let build =
            Build::new("clients/cutlass_gemm.cu").flags(&["--expt-relaxed-constexpr", "-I", headers.to_str().unwrap()]);
        let program = build.flags(flags).program();
        MODES.into_iter().for_each(|mode| drop(expect_pass(&mut under(mode, &["--gpu", gpu], &program))));
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn cutlass_on_blackwell() {
    let folders = ["include", "tools/util/include"].map(|folder| tool("cutlass/cutlass_library/source").join(folder));
    // GCC 12 gives the host another type than the device for block-scaled kernels of sm_120.
    let host = tool("clang/bin/clang++");
    let [headers, utilities, host] = [&folders[0], &folders[1], &host].map(|path| path.to_str().unwrap());
    let b200 = ["OneBlock", "Pair", "NarrowPair", "SixBits", "Nvfp4", "MixedPair", "Sparse", "SparseBytes"];
    let geforce = ["GeforceNvfp4", "GeforceMixed", "GeforceSixBits"];
    for (gpu, target, kernels) in [("b200", "-arch=sm_100a", &b200[..]), ("rtx-5090", "-arch=sm_120a", &geforce)] {
        for kernel in kernels {
            let flags = ["--expt-relaxed-constexpr", "-I", headers, "-I", utilities, "-ccbin", host, target];
            let build = Build::new("clients/cutlass_blackwell.cu").flags(&flags);
            let program = build.flags(&[&format!("-DKERNEL={kernel}")]).program();
            MODES.into_iter().for_each(|mode| drop(expect_pass(&mut under(mode, &["--gpu", gpu], &program))));
        }
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn triton() {
    let gpus = [("a100", None), ("h100", None), ("b200", Some("block_scaled")), ("rtx-5090", Some("block_scaled"))];
    for (mode, (gpu, more)) in MODES.into_iter().flat_map(|mode| gpus.map(|gpu| (mode, gpu))) {
        expect_pass(python(mode, &["--gpu", gpu], "triton_kernels.py").args(TRITON_KERNELS).args(more));
    }
}

/// The decoder's tests then read what it has compiled.
#[test]
#[ignore = "scripts/test-clients runs it"]
fn triton_on_amd() {
    let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("triton-for-amd");
    for (mode, gpu) in MODES.into_iter().flat_map(|mode| ["mi250x", "mi300x", "rx-7900-xtx"].map(|gpu| (mode, gpu))) {
        expect_pass(
            python(mode, &["--gpu", gpu], "triton_kernels.py").args(TRITON_KERNELS).env("TRITON_CACHE_DIR", &cache),
        );
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn pytorchs_own_kernels() {
    for mode in MODES {
        let mut command = python_of("torch-ptx", mode, &["--gpu", "rtx-5090"], "torch_own_kernels.py");
        expect_pass(command.env("SOFTWARP_PYTORCH_KERNELS", "1"));
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn pytorch() {
    for environment in ["torch-2.15", "torch-2.16"] {
        // Extensions are built with the environment's ninja.
        let path = path_with(&[&tool(environment).join("bin")]);
        for mode in MODES {
            for steps in [&[][..], &["profiler", "compiled", "extension", "distilgpt2"]] {
                // Inductor tunes only what it has not cached.
                let (mut command, cache) = (python_of(environment, mode, &[], "torch_scripts.py"), scratch());
                expect_pass(command.args(steps).env("PATH", &path).env("TORCHINDUCTOR_CACHE_DIR", cache.path()));
            }
        }
        expect_marked_bugs(environment, "torch_bugs.py", &[]);
        print!("{}", expect_pass(python_of(environment, "run", &[], "torch_opinfo.py").args(["float32", "3"])).stdout);
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn cupy_and_jax() {
    for (mode, script) in MODES.into_iter().flat_map(|mode| [(mode, "cupy_program.py"), (mode, "jax_program.py")]) {
        expect_pass(&mut python_of("frameworks", mode, &[], script));
    }
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn pycuda() {
    expect_pass(python("run", &[], "pycuda_kernels.py").env("PYTHONPATH", tool("pycuda")));
}

#[test]
#[ignore = "scripts/test-clients runs it"]
fn cudarc() {
    let target = tool("").join("cudarc");
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--locked", "--target-dir"]).arg(&target).current_dir(programs("clients/cudarc"));
    build.finish().expect_status(0);
    expect_pass(&mut under("run", &[], target.join("debug/cudarc-client")));
}
