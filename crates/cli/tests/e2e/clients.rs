//! Python's GPU packages, each end to end. `clients_in_full.rs` has the slower suites.

use crate::support::clients::{expect_pass, python};

#[test]
fn python_numba_runs_and_its_lines_are_named() {
    expect_pass(&mut python("profile", &["--json", "-"], "numba_kernels.py"))
        .expect_profiled_line("clients/numba_kernels.py", "cuda.atomic.add");
}

#[test]
fn python_numba_passes_some_of_its_own_tests() {
    let modules = ["cudadrv.test_streams", "cudadrv.test_events", "cudapy.test_sync"];
    expect_pass(python("run", &[], "numba_suite.py").args(modules));
}

#[test]
fn python_cuda_core_and_tinygrad_run() {
    for script in ["core_program.py", "tinygrad_model.py"] {
        expect_pass(&mut python("run", &[], script)).expect_quiet_success();
    }
}

#[test]
fn python_triton_tunes_by_simulated_time_and_its_lines_are_named() {
    let mut command = python("profile", &["--json", "-"], "triton_kernels.py");
    expect_pass(command.args(["autotuned", "matmul", "described"]))
        .expect_profiled_line("clients/triton_kernels.py", "# reads both");
}
