//! Findings in SARIF 2.1.0, for code review.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use softwarp_report::{Finding, Location, Report};

use super::diagnostic::{code_of, shown_path};
use crate::args::Program;

const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(report: &Report, program: &Program) -> Value {
    let fallback = start_of(program);
    let all = || {
        report
            .findings
            .iter()
            .map(|finding| (finding, false))
            .chain(report.suppressed.iter().map(|finding| (finding, true)))
    };
    let rules: BTreeSet<String> = all().map(|(finding, _)| code_of(finding)).collect();
    let rule = |id: &String| json!({ "id": id, "shortDescription": { "text": id.replace('-', " ") } });
    let failures =
        report.failures.iter().map(|failure| json!({ "level": "error", "message": { "text": failure.message } }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "softwarp", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules.iter().map(rule)) } },
            "invocations": [{ "executionSuccessful": report.failures.is_empty(), "toolExecutionNotifications": Vec::from_iter(failures) }],
            "results": Vec::from_iter(all().map(|(finding, is_suppressed)| result(finding, is_suppressed, &fallback))),
        }],
    })
}

/// GitHub refuses a log in which any result has no location. So a finding with no line, such as one in code that was
/// built without `-lineinfo`, is put at the start of the program or script, or else under the command's name.
fn start_of(program: &Program) -> Location {
    let words = || program.command.iter().map(|word| word.to_string_lossy());
    let is_in_project = |word: &str| Path::new(&shown_path(word)).is_relative() && Path::new(word).is_file();
    let name = || Some(Path::new(&*words().next()?).file_name()?.to_string_lossy().into_owned());
    let file = words().find(|word| is_in_project(word)).map(Into::into).or_else(name);
    Location { file: file.unwrap_or("program".to_owned()), line: 1 }
}

fn result(finding: &Finding, is_suppressed: bool, fallback: &Location) -> Value {
    let places = finding.detail.iter().flat_map(|detail| &detail.places);
    let places = places.filter_map(|place| Some((place.location.as_ref().filter(|at| !at.file.is_empty())?, place)));
    let named = finding.locations.iter().filter(|at| !at.file.is_empty());
    let location = named.chain(places.clone().map(|(at, _)| at)).next().unwrap_or(fallback);
    let related = places.enumerate().map(
        |(id, (at, place))| json!({ "id": id, "physicalLocation": physical(at), "message": { "text": place.label } }),
    );
    json!({
        "ruleId": code_of(finding),
        "level": finding.severity,
        "message": { "text": finding.message },
        "locations": [{ "physicalLocation": physical(location) }],
        "relatedLocations": Vec::from_iter(related),
        "occurrenceCount": finding.detail.as_ref().map_or(1, |detail| detail.count),
        "suppressions": Vec::from_iter(is_suppressed.then(|| json!({ "kind": "external" }))),
    })
}

/// Review tools want paths from the repository's root, where the command is likely to run.
fn physical(at: &Location) -> Value {
    let path = shown_path(&at.file);
    let path = path.trim_start_matches("./");
    let uri = format!(
        "{}{}",
        if Path::new(&path).is_absolute() { "file://" } else { "" },
        utf8_percent_encode(path, IN_PATHS)
    );
    // Compilers give line 0 to code of their own making, and SARIF counts from 1.
    json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": at.line.max(1) } })
}
