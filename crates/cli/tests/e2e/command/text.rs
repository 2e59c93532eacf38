//! Users' text stays text: on the terminal, in a table and in a plot.

use std::fs;

use serde_json::json;

use super::profile::launches;
use super::sweep::sweep;
use super::{read, read_report};
use crate::support::{Finish, profile, scratch, softwarp};

const ESCAPES: &str = "\x1b]0;x\x07\x1b[2J\u{9b}1m\r";

fn has_controls(text: &str) -> bool {
    text.contains(|character: char| character.is_control() && !"\n\t".contains(character))
}

#[test]
fn no_control_character_reaches_the_terminal() {
    let folder = scratch();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let mut report = profile(&["--json", "-"], launches()).arg("1").finish().report();
    write("old.json", &report.to_string());
    (report["gpu"], report["launches"][0]["kernel"]) = (json!(ESCAPES), json!(format!("k{ESCAPES}")));
    write(&format!("{ESCAPES}.json"), &report.to_string());
    write("gpu.toml", "base = 'h100'\nvalidation = \"\\u001b[2J\"");
    write("bad.toml", ESCAPES);
    write("script", "break \x1b[2J\nprint \x1b[2J\nquit");
    write("bad.cu", &format!("#error {ESCAPES}"));
    let main = "int main() { k<<<1, 1>>>(0), cudaDeviceSynchronize(); }";
    write("fault.cu", &format!("#line 1 \"\\033[2J.cu\"\n__global__ void k(int* p) {{ *p = 1; }} {main}"));
    write("\x1b[2J.cu", &format!("*p = 1; /* {ESCAPES} */\n"));
    let launches = launches();
    let lines: [&[&str]; 13] = [
        &["run", ESCAPES],
        &["run", "--threads", ESCAPES, "true"],
        &["run", "--gpu", "bad.toml", "true"],
        &["run", "bad.cu"],
        &["run", "fault.cu"],
        &["profile", "--gpu", "gpu.toml", "fault.cu"],
        &["profile", "--kernel", ESCAPES, launches.to_str().unwrap(), "1"],
        &["check", "fault.cu"],
        &["check", "--suppressions", "bad.toml", "true"],
        &["debug", "--script", "script", "fault.cu"],
        &["doctor", &format!("{ESCAPES}.json")],
        &["diff", "--fail-above=0", &format!("{ESCAPES}.json"), "old.json"],
        &["sweep", "--csv=-", "--plot=/dev/stderr", &format!("--arg=n=a{ESCAPES}b"), "true", "{n}"],
    ];
    for line in lines {
        let outcome = softwarp().args(line).current_dir(&folder).finish();
        let all = [&*outcome.stdout, &outcome.stderr].concat();
        assert!(!all.is_empty() && !has_controls(&all), "{all:?} from {line:?}");
    }
}

#[test]
fn a_sweeps_values_are_no_formulas_and_no_markup() {
    let folder = scratch();
    let values = ["=1+1", "+a", "-2+3", "@a", "-2", "-1.50", "4K", "./a", "<b>&\"c\""];
    let axis = format!("--arg=n={}", values.join(","));
    sweep(folder.path(), &[&axis, "--arg=@m<=1", "true", "{n}", "{@m<}"]).finish().expect_status(1);
    let mut table = csv::Reader::from_path(folder.path().join("softwarp-sweep/table.csv")).unwrap();
    assert_eq!(&table.headers().unwrap()[2], "'@m<");
    let cells = Vec::from_iter(table.records().map(|row| row.unwrap()[1].to_owned()));
    assert_eq!(cells, ["'=1+1", "'+a", "'-2+3", "'@a", "-2", "-1.50", "4K", "./a", "<b>&\"c\""]);
    assert_eq!(read_report(&folder.path().join("softwarp-sweep/table.json"))["rows"][0]["n"], "=1+1");
    let plot = read(folder.path(), "softwarp-sweep/plot.svg");
    assert!(plot.contains("&lt;b&gt;&amp;") && !plot.contains("<b>"), "{plot}");
}
