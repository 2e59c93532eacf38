//! `softwarp diff`.

use std::fs;

use serde_json::{Value, json};

use super::profile::launches;
use crate::support::{Finish, profile, run, scratch, softwarp};

#[test]
fn the_gate_stops_a_slowdown_and_names_what_only_one_side_has() {
    let folder = scratch();
    let before = profile(&["--json", "-"], launches()).arg("1").finish().report();
    let (name, cycles) =
        (before["launches"][0]["kernel"].as_str().unwrap(), before["launches"][0]["cycles"].as_u64().unwrap());
    let diff = |change: &dyn Fn(&mut Value), options: &[&str]| {
        let mut after = before.clone();
        change(&mut after["launches"][0]);
        [("a.json", &before), ("b.json", &after)]
            .iter()
            .for_each(|(file, report)| fs::write(folder.path().join(file), report.to_string()).unwrap());
        softwarp().args(["diff", "a.json", "b.json"]).args(options).current_dir(&folder).finish()
    };
    assert!(diff(&|_| (), &["--fail-above", "0"]).expect_quiet_success().stdout.contains("0 kernels changed"));
    let doubled = |launch: &mut Value| launch["cycles"] = json!(2 * cycles);
    assert!(diff(&doubled, &[]).expect_quiet_success().stdout.contains(&format!("{name}: +100.0% cycles")));
    diff(&doubled, &["--fail-above", "100"]).expect_quiet_success();
    diff(&doubled, &["--fail-above", "99.5%"]).expect_status(1).expect_told(&[name, "100.00% slower"]);
    diff(&|launch| launch["cycles"] = json!(cycles / 2), &["--fail-above", "0"]).expect_quiet_success();
    let rename = |launch: &mut Value| launch["kernel"] = json!("other<a=b, 1>");
    diff(&rename, &["--fail-above", "0"]).expect_status(1).expect_told(&[name, "no timed launch in b.json", "--pair"]);
    let pair = format!("--pair={name}=other<a=b, 1>");
    diff(&rename, &["--fail-above", "0", &pair]).expect_quiet_success();
    let slower = diff(&|launch| (rename(launch), doubled(launch)).0, &["--fail-above", "0", &pair]);
    slower.expect_status(1).expect_told(&[&format!("`{name} -> other<a=b, 1>` is 100.00% slower")]);
    diff(&|_| (), &[&pair]).expect_status(2).expect_told(&["B has no timed kernel `other<a=b, 1>`"]);
    let renamed = diff(&rename, &[]).expect_quiet_success().stdout;
    assert!(
        renamed.contains(&format!("Only in a.json: {name}")) && renamed.contains("Only in b.json: other"),
        "{renamed}"
    );
    diff(&|launch| launch["cycles"] = json!("9"), &[]).expect_status(2).expect_told(&[
        "b.json",
        "launch, number 1",
        "\"9\"",
    ]);
    diff(&|_| (), &["--fail-above", "-1"]).expect_status(2);
}

#[test]
fn a_file_that_is_no_profile_is_named() {
    let folder = scratch();
    let untimed = run(&["--json", "-"], launches()).arg("1").finish().report();
    let later = json!({ "schema": 2, "gpu": "h100", "launches": [], "findings": [], "failures": [] });
    let files = [
        ("{", "not a report"),
        ("[1]", "not a report"),
        (&untimed.to_string(), "no timed launch"),
        (&later.to_string(), "later softwarp"),
    ];
    let diff = || softwarp().args(["diff", "é.json", "é.json"]).current_dir(&folder).finish().expect_status(2);
    diff().expect_told(&["é.json cannot be read"]);
    for (text, told) in files {
        fs::write(folder.path().join("é.json"), text).unwrap();
        diff().expect_told(&["é.json", told]);
    }
}
