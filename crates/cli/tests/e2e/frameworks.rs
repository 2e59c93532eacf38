//! PyTorch's CUDA wheel, CuPy and JAX. `clients_in_full.rs` has the slower steps, and more releases of PyTorch.

use std::process::Command;

use crate::support::bugs::findings;
use crate::support::clients::{expect_marked_bugs, expect_pass, python_of};
use crate::support::{Finish, line_with, run, tool};

fn framework(mode: &str, options: &[&str], script: &str) -> Command {
    python_of("frameworks", mode, options, script)
}

#[test]
fn python_pytorch_agrees_with_the_cpu() {
    expect_pass(&mut framework("run", &["--devices", "2"], "torch_scripts.py"));
}

#[test]
fn python_pytorch_raises_no_false_alarm() {
    let outcome = expect_pass(&mut framework("check", &["--json", "-"], "torch_scripts.py"));
    assert!(findings(&outcome, "warning").is_empty(), "{outcome}");
}

#[test]
fn python_pytorch_has_its_bugs_found_on_their_lines() {
    expect_marked_bugs("frameworks", "torch_bugs.py", &[]);
    expect_marked_bugs("frameworks", "torch_nans.py", &["--first-nan"]);
}

#[test]
fn python_pytorch_is_profiled_by_line_beside_triton() {
    let mut command = framework("profile", &["--json", "-"], "torch_scripts.py");
    let outcome = expect_pass(command.args(["triton_beside_torch", "graphs"]));
    outcome.expect_profiled_line("clients/torch_scripts.py", "# reads a row");
    let report = outcome.report();
    let launch = |name| report["launches"].as_array().unwrap().iter().find(|launch| launch["kernel"] == name).unwrap();
    assert_eq!(launch("softmax_kernel").get("modelled"), None);
    let operator = launch("aten::_softmax");
    assert_eq!(operator["modelled"], true);
    assert_eq!(operator["location"]["line"], line_with("clients/torch_scripts.py", "# compares them"));
}

#[test]
fn python_pytorch_of_an_unknown_version_is_told_so() {
    let script = "import softwarp_plugins.pytorch as plugin; plugin.TESTED_VERSIONS = '1.0', '1.1'; import torch";
    let outcome = run(&[], tool("frameworks/bin/python")).args(["-c", script]).finish();
    outcome.expect_status(0).expect_told(&["the internals of PyTorch 1.0 and 1.1, and this is 2."]);
}

#[test]
fn python_cupy_agrees_with_numpy() {
    for mode in ["run", "check"] {
        expect_pass(&mut framework(mode, &[], "cupy_program.py"));
    }
}

#[test]
fn python_jax_agrees_with_the_cpu() {
    expect_pass(&mut framework("run", &[], "jax_program.py"));
}
