//! Tensor cores give each card's own bits, in every mode.

use std::fs;

use crate::support::{Build, Finish, check_each, programs, scratch, under};

#[test]
fn dot_products_have_the_recorded_bits() {
    let targets =
        ["-arch=compute_80", "-gencode=arch=compute_89,code=compute_89", "-gencode=arch=compute_90a,code=compute_90a"];
    let program = Build::new("rounding/tensor_cores.cu").flags(&targets).program();
    let folder = scratch();
    let script = folder.path().join("script");
    fs::write(&script, "").unwrap();
    let runs: [(&str, &str, &[&str]); 10] = [
        ("run", "v100", &["--gpu", "v100"]),
        ("run", "a100", &["--gpu", "a100"]),
        ("run", "a40", &["--gpu", "a40"]),
        ("run", "l40", &["--gpu", "l40"]),
        ("run", "h100", &["--gpu", "h100"]),
        ("run", "sm_100", &["--set", "compute_capability=10.0"]),
        ("run", "a100", &["--gpu", "v100", "--set", "compute_capability=8.0"]),
        ("profile", "h100", &[]),
        ("check", "h100", &[]),
        ("debug", "h100", &["--script", script.to_str().unwrap()]),
    ];
    check_each(&runs, |(mode, rows, options)| {
        let outcome = under(mode, options, &program).arg(programs("rounding/rows.txt")).arg(rows).finish();
        Vec::from_iter((!outcome.passed()).then(|| outcome.to_string()))
    });
}
