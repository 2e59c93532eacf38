//! `softwarp debug`.

use std::fs;
use std::path::{Path, PathBuf};

use super::terminal::Terminal;
use crate::support::{Build, Compiler, Finish, Outcome, check_each, line_with, run, scratch, softwarp, under};

pub const FOR_HIP: [&str; 2] = ["--offload-arch=gfx1030", "-gline-tables-only"];

fn debugged() -> PathBuf {
    Build::new("command/debugged.cu").flags(&["-lineinfo"]).program()
}

type Talk<'a> = [(&'a str, &'a [&'a str])];

fn converse(program: &Path, case: &str, talk: &Talk) -> Outcome {
    converse_about("command/debugged.cu", &[], (program, case), talk)
}

/// Runs commands, and expects each one's answer to have its texts. A mark in braces stands for its line of the source.
pub fn converse_about(source: &str, options: &[&str], (program, case): (&Path, &str), talk: &Talk) -> Outcome {
    let mark = regex_lite::Regex::new(r"\{([a-z][a-zA-Z' ]+)\}").unwrap();
    let line = |found: &regex_lite::Captures| line_with(source, &format!("// {}", &found[1])).to_string();
    let with_lines = |text: &str| mark.replace_all(text, line).into_owned();
    let folder = scratch();
    let script = folder.path().join("script");
    fs::write(&script, String::from_iter(talk.iter().map(|(command, _)| with_lines(command) + "\n"))).unwrap();
    let outcome =
        under("debug", &[options, &["--script", script.to_str().unwrap()]].concat(), program).arg(case).finish();
    let answers = Vec::from_iter(outcome.stdout.split("(softwarp) ").skip(1));
    assert_eq!(answers.len(), talk.len(), "{outcome}");
    for (answer, (_, texts)) in answers.iter().zip(talk) {
        texts.iter().for_each(|text| assert!(answer.contains(&with_lines(text)), "no `{text}` in {answer}\n{outcome}"));
        assert!(!answer.contains("error:") || texts.iter().any(|text| text.contains("error:")), "{outcome}");
    }
    outcome
}

#[test]
fn a_warp_diverges_and_reconverges() {
    let outcome = converse(
        &debugged(),
        "branches",
        &[
            ("break {many}", &["breakpoint 1"]),
            ("break {few}", &["breakpoint 2"]),
            ("break {together}", &[]),
            (
                "continue",
                &[
                    "lanes 0xffffff00 running at debugged.cu:{many}",
                    "lanes 0x000000ff waiting at debugged.cu:",
                    "atomicSub",
                ],
            ),
            (
                "continue",
                &[
                    "lanes 0x000000ff running at debugged.cu:{few}",
                    "lanes 0xffffff00 waiting at debugged.cu:{together}",
                ],
            ),
            ("continue", &["breakpoint 3", "lanes 0xffffffff running at debugged.cu:{together}"]),
            ("delete", &[]),
            ("barrier", &["running at debugged.cu:{the barrier}", "bar.sync"]),
            ("memory shared 0 2 int", &["0x0000:      100      101"]),
            ("warps", &["> block 0 warp 0", "block 0 warp 1  0xffffffff running"]),
            ("step", &["running at debugged.cu:{the result}"]),
            ("x shared 252 1 int", &["163"]),
            ("warp 1", &["block 0, warp 1"]),
            ("registers 5", &["= 37\n"]),
            ("x arg0+256 2 int", &["312    -5112"]),
            ("next", &["stepped"]),
        ],
    );
    assert!(outcome.passed(), "{outcome}");
}

#[test]
fn it_stops_at_a_thread_and_at_a_write() {
    converse(
        &debugged(),
        "branches",
        &[
            ("break thread 40 block 1", &["block 1, thread 40"]),
            ("watch arg0+1044", &["a write to 4 bytes"]),
            ("c", &["breakpoint 1", "block 1, warp 1"]),
            ("watch shared 8 block 2", &[]),
            ("c", &["breakpoint 3: thread 2 wrote there", "debugged.cu:{together}", "block 2, warp 0"]),
            ("c", &["breakpoint 2: thread 5 wrote there", "debugged.cu:{the result}"]),
            ("x arg0+1044 1 int", &["158"]),
            ("x 0x10", &["error: there is no memory at 0x10"]),
            ("print %nothing", &["error: this function uses no register"]),
            ("warp 9", &["error: no such warp"]),
            ("quit", &[]),
        ],
    )
    .expect_status(0);
}

#[test]
fn it_stops_at_a_kernel_a_fault_and_a_deadlock() {
    let talk: [(_, &[_]); 4] = [
        ("break wild", &["a later one may"]),
        ("c", &["breakpoint 1", "`wild`"]),
        ("c", &["fault: made an out-of-bounds global write", "running at debugged.cu:{the fault}", "st.global"]),
        ("registers", &["= 0 1000 2000"]),
    ];
    converse(&debugged(), "faults", &talk).expect_status(0).expect_told(&["error: kernel `wild`"]);
    converse(&debugged(), "hangs", &[("c", &["deadlock", "debugged.cu:{the loop}"])])
        .expect_status(1)
        .expect_told(&["deadlock"]);
}

#[test]
fn hipcc_a_wave_shows_its_exec_mask() {
    let program = Build::new("command/debugged.cu").compiler(Compiler::Hipcc).flags(&FOR_HIP).program();
    let outcome = converse(
        &program,
        "branches",
        &[
            ("print v0", &["v0 = 0 1 2 3"]),
            ("break {few}", &[]),
            ("c", &["lanes 0x000000ff running", "lanes 0xffffff00 left out by EXEC"]),
            ("barrier", &["lanes 0xffffffff running", "s_barrier"]),
        ],
    );
    assert!(outcome.passed(), "{outcome}");
}

/// Its scheduler and its unoptimised code are its own.
#[test]
fn programs_compute_the_same_under_it() {
    let folder = scratch();
    let script = folder.path().join("script");
    fs::write(&script, "break no_such_kernel\nnext\nstep 7\nbarrier\ncontinue\ncontinue\n").unwrap();
    for source in ["cases/semantics.cu", "cases/cooperation.cu", "cases/instructions_calls.cu"] {
        let program = Build::new(source).flags(&["-lineinfo"]).program();
        check_each(&Vec::from_iter(run(&[], &program).finish().stdout.lines()), |name| {
            let outcome =
                under("debug", &["--script", script.to_str().unwrap()], &program).arg(name).env("SHORT", "1").finish();
            Vec::from_iter(
                (outcome.status != Some(0) || !outcome.stdout.contains("PASS\n")).then(|| outcome.to_string()),
            )
        });
    }
}

#[test]
fn a_wrong_script_is_refused_before_the_program_starts() {
    let folder = scratch();
    let script = folder.path().join("script");
    for (text, told) in [
        ("# fine\nstep\nleap", "line 3: there is no command `leap`"),
        ("step many", "`many` is not a number"),
        ("watch", "an address"),
        ("next 2", "no use for `2`"),
    ] {
        fs::write(&script, text).unwrap();
        let outcome = under("debug", &["--script", script.to_str().unwrap()], "echo").arg("started").finish();
        assert_eq!(outcome.expect_status(2).expect_told(&[told]).stdout, "");
    }
}

#[test]
fn a_demo_is_debugged_on_a_terminal_with_no_toolkit() {
    let mut command = softwarp();
    command.args(["debug", "--demo", "divergence"]).env("SOFTWARP_NVCC", "/nowhere").current_dir("/");
    let mut terminal = Terminal::with_keyboard(command, (44, 130));
    terminal.expect("", &["the kernel's start", "__global__ void divergence", "Registers", "> block 0 warp 0"]);
    terminal.expect("break 19\rc\r", &["> running at divergence.cu:19", "■■■■■■■■························"]);
    terminal.expect("delete\rbreak 26\r\x1b[15~", &["divergence.cu:26", "■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■"]);
    terminal.expect("leap\r", &["there is no command `leap`"]);
    terminal.expect("delete\rc\r", &["The program has ended", "else"]);
    assert_eq!(terminal.finish("quit\r"), Some(0));
}
