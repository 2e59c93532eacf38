//! `softwarp debug` on kernels that are built with `-G`, and with `check` beside it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::check::built;
use super::debug::converse_about;
use super::terminal::Terminal;
use crate::support::bugs::findings;
use crate::support::{
    Build, Compiler, Finish, Outcome, check_each, line_with, programs, run, scratch, softwarp, under,
};

const SOURCE: &str = "command/variables.cu";

fn with_g() -> PathBuf {
    Build::new(SOURCE).flags(&["-G"]).program()
}

fn converse(talk: &[(&str, &[&str])]) -> Outcome {
    converse_about(SOURCE, &[], (&with_g(), ""), talk)
}

fn variables_have_their_values(build: Build) {
    let own =
        "{position = {x = 1.5, y = 138.0, z = 0.0}, id = 69, charges = {-1, 0, 1}, low = 9, high = 1000, next = 0x";
    let talk: &[(_, &[_])] = &[
        ("print weights", &["weights = {scale = 2.0, offsets = {10, 20}} in all lanes\n"]),
        ("break {the loop} if i == 69 && k == 2", &[]),
        ("continue", &["the condition holds in lanes 0x00000020", "block 1, warp 0"]),
        ("print sum", &["sum = 64.0 65.0 66.0 ", " 94.0 95.0\n"]),
        ("print threadIdx.x", &["threadIdx.x = 0 1 2 ", " 31\n"]),
        ("print blockIdx", &["blockIdx = {x = 1, y = 0, z = 0} in all lanes"]),
        ("locals", &["\nk = 2 in all lanes", "window = {69, 70, 71, 72} in lane 5", own, "phase = Reduce in", "'a'"]),
        ("print window", &["window =\n  lane 0: {64, 65, 66, 67}\n  lane 1: {65, "]),
        ("print own.next->position.y + window[k] lane 1", &[" = 197.0\n"]),
        ("print tile[1]", &["{96.0, 97.0, ", " 127.0} in all lanes"]),
        ("print *spare@3", &["{-64, -65, -66} in all lanes"]),
        ("print ((float*)tile)[33] / 2", &[" = 48.5 in"]),
        ("print primes[i % 4] * launches", &[" = 84 126 210 294 84 "]),
        ("print threadIdx.x - 1 < 2 || phase != Phase::Reduce", &[" = false true true false "]),
        ("print &tile[1][2] - tile[0]", &[" = 34 in"]),
        ("print in[i * 1000000]", &["error: there is no memory at 0x"]),
        ("print area", &["error: there is no variable `area`"]),
        ("print own.mass", &["error: there is no member `mass`"]),
        ("print 1 / (k - 2)", &["error: division by zero"]),
        ("memory &in[2] 2 float", &["2.0      3.0"]),
        ("delete", &[]),
        ("watch out[i+1]", &["a write to 4 bytes"]),
        ("continue", &["thread 6 wrote there", "variables.cu:{the result}"]),
    ];
    assert!(converse_about(SOURCE, &[], (&build.flags(&["-G"]).program(), ""), talk).passed());
}

#[test]
fn it_prints_variables_across_the_lanes() {
    variables_have_their_values(Build::new(SOURCE));
    variables_have_their_values(Build::new(SOURCE).flags(&["-rdc=true"]));
}

#[test]
fn cuda12_has_its_variables_too() {
    variables_have_their_values(Build::new(SOURCE).compiler(Compiler::Cuda12));
}

#[test]
fn it_follows_calls_recursion_and_inlining() {
    converse(&[
        ("finish", &["error: this is the kernel itself"]),
        ("break {the calls}", &[]),
        ("break factorial if k == 1", &[]),
        ("break halve", &[]),
        ("continue", &["breakpoint 1"]),
        ("next", &["running at variables.cu:{the square}"]),
        ("bt", &["> #0 square at variables.cu:{the square}\n  #1 work at variables.cu:{the calls}\n"]),
        ("finish", &["running at variables.cu:{the calls}", "the value returned = 0 1 4 9 "]),
        ("over", &["stepped", "if (i < 8)"]),
        ("continue", &["breakpoint 2", "lanes 0x000000ff running"]),
        ("bt", &["#2 factorial", "#3 work at variables.cu:{the branch}"]),
        ("up", &["#1 factorial"]),
        ("print k", &["k = 2 in lanes 0-7"]),
        ("frame 3", &[]),
        ("print area", &["area = 1 5 13 25 41 61 85 113\n"]),
        ("print i lane 9", &["error: lane 9 is not active"]),
        ("frame 1", &[]),
        ("finish", &["the value returned = 2 in lanes 0-7"]),
        ("print k", &["k = 3 in lanes 0-7"]),
        ("continue", &["breakpoint 3", "lanes 0xffffffff running"]),
        ("bt", &["#0 halve at", "#1 work at variables.cu:{the inlined call}"]),
        ("print value", &["value = 0.0 3.0 6.0 "]),
        ("finish", &["running at variables.cu:{the inlined call}"]),
        ("quit", &[]),
    ]);
}

#[test]
fn a_breakpoint_fires_once_for_a_pass_over_its_line() {
    let line = |text| line_with(SOURCE, text);
    let lines =
        [("// the calls", 1), ("// the inlined call", 1), ("// the loop", 3), ("for (int k", 4), ("int below", 3)];
    for (text, passes) in lines {
        let folder = scratch();
        let script = folder.path().join("script");
        fs::write(&script, format!("break {} block 0 thread 0\n{}", line(text), "continue\n".repeat(9))).unwrap();
        let outcome = under("debug", &["--script", script.to_str().unwrap()], with_g()).finish();
        assert_eq!(outcome.stdout.matches("breakpoint 1\n").count(), passes, "{text}: {outcome}");
    }
}

#[test]
fn without_g_it_says_how_to_get_variables() {
    let talk: &[(_, &[_])] = &[
        ("print sum", &["error:", "nvcc -G"]),
        ("locals", &["error:", "nvcc -G"]),
        ("break {the result} if threadIdx.x == 40 && blockIdx.x", &[]),
        ("continue", &["lanes 0x00000100", "block 1, warp 1"]),
    ];
    converse_about(SOURCE, &[], (&Build::new(SOURCE).flags(&["-lineinfo"]).program(), ""), talk).expect_status(0);
}

#[test]
fn it_stops_at_a_finding_and_at_the_first_nan() {
    let race: &[(_, &[_])] = &[
        ("continue", &["error[data-race]", "`reverse`, block 0, warp 1", "running at variables.cu:"]),
        ("print threadIdx.x", &["= 32 33 "]),
    ];
    converse_about(SOURCE, &["--check"], (&with_g(), "race"), race).expect_status(1).expect_told(&["error[data-race]"]);
    let nan: &[(_, &[_])] = &[
        ("continue", &["makes the first NaN", "// the NaN", "gets NaN from 0.0, 0.0", "v[threadIdx.x] = share"]),
        ("print share", &["share = NaN NaN NaN NaN NaN NaN NaN NaN 0.0 "]),
        ("print total", &["total = 0.0 0.0 0.0 0.0 0.0 0.0 0.0 0.0 8.0 "]),
    ];
    converse_about(SOURCE, &["--first-nan"], (&with_g(), "nan"), nan).expect_status(1);
    let clean = converse_about(SOURCE, &["--first-nan"], (&with_g(), ""), &[("continue", &["PASS"])]);
    clean.expect_status(0).expect_told(&["0 errors, 0 warnings in 1 launch"]);
}

/// The debugger has its own scheduler and its own unoptimised code.
#[test]
fn it_finds_what_check_finds() {
    let folder = scratch();
    let script = folder.path().join("script");
    fs::write(&script, "continue\n".repeat(20)).unwrap();
    let kinds = |outcome: &Outcome| {
        BTreeSet::from_iter(findings(outcome, "error").iter().map(|finding| finding["kind"].to_string()))
    };
    for source in ["common", "races", "values"] {
        let program = built(programs(&format!("bugs/{source}.cu")));
        let listing = run(&[], &program).finish().stdout;
        check_each(&Vec::from_iter(listing.lines().filter(|name| name.contains("__"))), |name| {
            let checked = under("check", &["--json", "-"], &program).arg(name).finish();
            let options = ["--check", "--json", "-", "--script", script.to_str().unwrap()];
            let debugged = under("debug", &options, &program).arg(name).finish();
            Vec::from_iter(
                (kinds(&checked) != kinds(&debugged))
                    .then(|| format!("{name}: {:?} and {:?}", kinds(&checked), kinds(&debugged))),
            )
        });
    }
}

#[test]
fn it_is_usable_at_80_by_24() {
    let mut command = softwarp();
    command.arg("debug").arg(with_g());
    let mut terminal = Terminal::with_keyboard(command, (24, 80));
    terminal.expect("", &["^C pause  help", "`work`, block 0, warp 0", "[Variables]", "weights", "the kernel's start"]);
    terminal.expect(
        "help\r",
        &["continue, c", "F8", "into calls", "*PTX-LINE or *ADDR", "F2 changes the pane.", "their rows."],
    );
    let keys = format!("break {}\rc\r", line_with(SOURCE, "// the branch"));
    terminal
        .expect(&keys, &["int inner = factorial(3);", "■■■■■■■■························ running at", "13        25"]);
    terminal.expect("\x1bOQ", &["[Registers]", "%r"]);
    terminal.expect("\x1bOQ", &["[Instructions]", "st.param"]);
    terminal.expect("print own\r", &["lane 0: {position", "lane 7: {position"]);
    terminal.expect("delete\rc\r", &["The program has ended", "PASS"]);
    assert_eq!(terminal.finish("quit\r"), Some(0));
}
