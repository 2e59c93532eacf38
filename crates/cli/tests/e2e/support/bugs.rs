//! The cases of `tests/programs/bugs`, whose names and marks say what `check` must find.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use regex_lite::Regex;
use serde_json::Value;

use super::{Finish, Outcome, check_each, programs, under};

/// In the folder of the programs, so that it shows short paths.
pub fn check(options: &[&str], program: impl AsRef<Path>) -> Command {
    let mut command = under("check", options, program);
    command.current_dir(programs(""));
    command
}

pub fn findings(outcome: &Outcome, severity: &str) -> Vec<Value> {
    let all = outcome.report()["findings"].as_array().unwrap().clone();
    all.into_iter().filter(|finding| finding["severity"] == severity).collect()
}

/// Judges every case, and gives the text of the findings that the cases are about.
pub fn expect_marked_findings(source: &Path, program: &Path, options: &[&str]) -> String {
    let (text, shown) = (fs::read_to_string(source).unwrap(), Mutex::new(BTreeSet::new()));
    let listing = check(options, program).finish().expect_status(0).stdout;
    assert!(listing.contains("clean__"));
    check_each(&listing.lines().filter(|name| name.contains("__")).collect::<Vec<_>>(), |name| {
        let outcome = check(&[options, &["--json", "-", "--keep-going"]].concat(), program).arg(name).finish();
        let (kind, what) = name.split_once("__").unwrap();
        let (severity, kind) = kind.strip_prefix("warning_").map_or(("error", kind), |kind| ("warning", kind));
        let (is_quiet, kind) = (kind == "quiet", kind.replace("quiet", "clean").replace('_', "-"));
        let is_marked = |line: &str| {
            line.split("// ").skip(1).flat_map(|marks| marks.split(", ")).any(|mark| mark == format!("BUG {what}"))
        };
        let marked: BTreeSet<u64> = text
            .lines()
            .zip(1..)
            .filter(|(line, _)| kind != "clean" && is_marked(line))
            .map(|(_, number)| number)
            .collect();
        let mut found = findings(&outcome, severity);
        found.retain(|finding| finding["kind"] == kind || kind == "clean");
        let lines = found
            .iter()
            .flat_map(|finding| finding["locations"].as_array().unwrap())
            .filter(|at| !at["file"].as_str().unwrap().ends_with("/harness.h"))
            .map(|at| at["line"].as_u64().unwrap());
        // A race also reads what is not there yet, and a wrong mask may hang.
        let is_consequence = |other: &Value| {
            [("data-race", "uninitialized-read"), ("invalid-sync", "deadlock")]
                .contains(&(&kind, other["kind"].as_str().unwrap()))
        };
        let is_right = lines.collect::<BTreeSet<_>>() == marked
            && found.is_empty() == (kind == "clean")
            && findings(&outcome, "error").iter().all(|error| found.contains(error) || is_consequence(error))
            && !(is_quiet && findings(&outcome, "warning").iter().any(|warning| warning["kind"] == "data-race"))
            && outcome.status == Some((severity == "error" && kind != "clean").into());
        let own = outcome.stderr.split("\n\n").filter(|part| part.starts_with(&format!("{severity}[{kind}]")));
        // The order and the width of the C library's accesses depend on the processor.
        let own = own.filter(|_| !name.contains("_by_mem"));
        shown.lock().unwrap().extend(own.map(|part| format!("# {name}\n{part}\n\n")));
        Vec::from_iter((!is_right).then(|| {
            format!("{name}: lines {marked:?} are marked, and it gave {:?}\n{}", outcome.status, outcome.stderr)
        }))
    });
    shown.into_inner().unwrap().into_iter().collect()
}

/// They differ from run to run.
pub fn without_addresses(text: &str) -> String {
    Regex::new(r"0x[0-9a-f]{9,}").unwrap().replace_all(text, "ADDRESS").into_owned()
}

/// Addresses and the compiler's numbering are left out. `UPDATE=1` rewrites the file.
pub fn expect_snapshot(path: &Path, text: &str) {
    let text = without_addresses(text);
    // How far apart managed allocations are is up to the host's allocator.
    let text = Regex::new(r"byte \d{3,}( of [^\n]*cudaMallocManaged)").unwrap().replace_all(&text, "byte FAR$1");
    let text = Regex::new(r"PTX line \d+: [^\n)]*").unwrap().replace_all(&text, "INSTRUCTION");
    if env::var_os("UPDATE").is_some() {
        fs::write(path, &*text).unwrap();
    }
    let kept = fs::read_to_string(path).unwrap();
    let (got, want) = text.split("\n\n").zip(kept.split("\n\n")).find(|(got, want)| got != want).unwrap_or_default();
    assert!(text == kept, "{} differs; UPDATE=1 rewrites it\n{got}\nin place of\n{want}", path.display());
}
