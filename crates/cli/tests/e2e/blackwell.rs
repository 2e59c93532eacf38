//! Code for `sm_100a`, in every mode.

use std::fs;
use std::path::PathBuf;

use crate::support::bugs::{check, expect_marked_findings, expect_snapshot, findings};
use crate::support::{Build, Finish, check_every_case, line_with, programs, run, scratch, under};

const B200: [&str; 2] = ["--gpu", "b200"];
const INSTRUCTIONS: &str = "blackwell/instructions.cu";

fn built(source: &str) -> PathBuf {
    Build::new(source).flags(&["-lineinfo", "-arch=compute_100a", "-code=compute_100a"]).program()
}

#[test]
fn instructions_agree_with_the_host_in_every_mode() {
    for mode in ["run", "profile", "check"] {
        check_every_case(|| under(mode, &B200, built(INSTRUCTIONS)));
    }
}

#[test]
fn bugs_in_tensor_memory_are_found_on_their_lines() {
    let (source, program) = (programs("blackwell/bugs.cu"), built("blackwell/bugs.cu"));
    expect_snapshot(&source.with_extension("txt"), &expect_marked_findings(&source, &program, &B200));
    let outcome = check(&["--gpu", "b200", "--first-nan", "--json", "-"], program).arg("zero_times_infinity").finish();
    assert_eq!(findings(&outcome.expect_told(&["gets NaN from a matrix multiply"]), "error").len(), 1);
}

#[test]
fn the_debugger_stops_at_a_product() {
    let (folder, line) = (scratch(), line_with(INSTRUCTIONS, "// the product"));
    let script = folder.path().join("script");
    fs::write(&script, format!("break instructions.cu:{line}\ncontinue\ndelete 1\nnext\ncontinue\n")).unwrap();
    let mut command = under("debug", &["--gpu", "b200", "--script", script.to_str().unwrap()], built(INSTRUCTIONS));
    let outcome = command.arg("one_block_multiplies").finish().expect_status(0);
    assert!(
        outcome.stdout.contains(&format!("instructions.cu:{line}")) && outcome.stdout.contains("PASS"),
        "{outcome}"
    );
}

#[test]
fn another_gpu_refuses_it_and_names_one_that_fits() {
    for gpu in ["h100", "rtx-5090"] {
        let outcome = run(&["--gpu", gpu], built(INSTRUCTIONS)).arg("one_block_multiplies").finish();
        outcome.expect_status(125).expect_told(&["sm_100a", "b200"]);
    }
}
