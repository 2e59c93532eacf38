//! `softwarp check`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{column, read_report};
use crate::support::bugs::{check, expect_marked_findings, expect_snapshot, findings, without_addresses};
use crate::support::{Build, Finish, check_each, line_with, programs, scratch, sources_in, under};

const RACE: &str = "data_race__missing_barrier";

pub fn built(source: impl Into<PathBuf>) -> PathBuf {
    Build::new(source.into()).flags(&["-lineinfo", "-g", "-arch=compute_90a"]).program()
}

#[test]
fn each_bug_is_found_on_its_lines_and_its_twin_is_clean() {
    check_each(&sources_in("bugs"), |source| {
        expect_snapshot(&source.with_extension("txt"), &expect_marked_findings(source, &built(source), &[]));
        Vec::new()
    });
}

#[test]
fn races_are_found_in_any_order_and_in_a_debug_build() {
    for source in ["bugs/races.cu", "bugs/hopper.cu", "bugs/host.cu"].map(programs) {
        expect_marked_findings(&source, &built(&source), &["--seed", "7"]);
    }
    for source in ["bugs/common.cu", "bugs/idioms.cu"].map(programs) {
        expect_marked_findings(&source, &Build::new(&source).flags(&["-G", "-g"]).program(), &[]);
    }
}

#[test]
fn findings_and_results_are_the_same_on_any_number_of_threads() {
    let program = built("command/many_blocks.cu");
    let cases = check(&[], &program).finish().expect_status(0).stdout;
    let clean = ["clean", "in_place", "sums", "scatters", "rereads"];
    check_each(&Vec::from_iter(cases.lines()), |case| {
        let [one, several] = ["1", "3"].map(|threads| {
            let outcome = check(&["--keep-going", "--json", "-", "--threads", threads], &program).arg(case).finish();
            let instructions =
                Vec::from_iter(column(&outcome.report()["launches"], "thread_instructions").into_iter().cloned());
            let errors =
                Vec::from_iter(findings(&outcome, "error").iter().map(|it| without_addresses(&it.to_string())));
            (errors, instructions, outcome.stdout.lines().next().map(str::to_owned))
        });
        let is_right = one == several && one.0.is_empty() == clean.contains(case);
        Vec::from_iter((!is_right).then(|| format!("{case}: {one:#?}\nand on several threads {several:#?}")))
    });
}

#[test]
fn the_wait_of_one_warp_ends_a_wgmma_for_its_group_in_every_mode() {
    for mode in ["run", "profile", "check"] {
        let outcome = under(mode, &[], built("bugs/hopper.cu")).arg("quiet__one_warp_waits_for_its_group").finish();
        assert!(outcome.passed(), "{outcome}");
    }
}

#[test]
fn first_nan_names_where_one_is_made() {
    let source = programs("bugs/nans/nans.cu");
    let program = Build::new(&source).with_libraries().flags(&["-lineinfo", "-g", "-lcublas"]).program();
    expect_snapshot(&source.with_extension("txt"), &expect_marked_findings(&source, &program, &["--first-nan"]));
    check(&[], &program).arg("not_finite__zero_by_zero").finish().expect_status(0);
}

#[test]
fn a_finding_names_its_callers_and_shortens_its_kernel() {
    let source = "command/helpers.cu";
    // With -G, the PTX does not say where a function was inlined.
    for (flags, first_caller) in [(&["-lineinfo"], 1), (&["-G"], 2)] {
        let outcome = check(&["--json", "-"], Build::new(source).flags(flags).program()).arg("overrun").finish();
        let outcome = outcome.expect_status(1).expect_told(&["kernel `copy<Pair<Pair<...>, Pair<...> > >` writes"]);
        let [error] = &findings(&outcome, "error")[..] else { panic!("{outcome}") };
        let lines =
            ["// stores", "// calls the store", "// the second call"].map(|text| json!(line_with(source, text)));
        assert_eq!(error["places"][0]["location"]["line"], lines[0]);
        assert_eq!(
            Vec::from_iter(column(&error["places"][0]["callers"], "line").into_iter().cloned()),
            lines[first_caller..]
        );
        assert!(error["kernel"].as_str().unwrap().contains("Pair<int, int>"), "{error}");
    }
}

#[test]
fn a_racy_line_that_is_unrolled_is_one_finding() {
    for flags in [&["-lineinfo"][..], &[]] {
        let outcome =
            check(&["--json", "-"], Build::new("command/helpers.cu").flags(flags).program()).arg("race").finish();
        assert_eq!(findings(&outcome.expect_status(1), "error").len(), 1);
    }
}

#[test]
fn a_seed_changes_the_order_and_repeats_it() {
    let program = built("bugs/arrivals.cu");
    let order = |seed| check(&["--seed", seed], &program).arg("clean__tickets").finish().expect_status(0).stdout;
    let orders = ["1", "2", "3", "1"].map(order);
    assert_eq!(orders[0], orders[3]);
    assert_eq!(BTreeSet::from(orders).len(), 3);
}

#[test]
fn a_bad_access_fails_the_device_unless_it_is_to_keep_going() {
    let program = built("bugs/addresses.cu");
    let errors = |options: &[&str]| {
        let outcome =
            check(&[options, &["--json", "-"]].concat(), &program).arg("several_kernels").finish().expect_status(1);
        findings(&outcome, "error")
            .iter()
            .map(|error| (error["kind"].clone(), error["count"].clone()))
            .collect::<Vec<_>>()
    };
    assert_eq!(errors(&[]), [(json!("out-of-bounds"), json!(24))]);
    assert_eq!(errors(&["--keep-going"]), [(json!("out-of-bounds"), json!(48)), (json!("misaligned"), json!(1))]);
}

#[test]
fn without_line_information_it_shows_the_ptx() {
    let program = Build::new("bugs/common.cu").program();
    let outcome = check(&["--json", "-"], program).arg(RACE).finish().expect_status(1);
    assert_eq!(findings(&outcome.expect_told(&["st.shared", "ld.shared", "build with -lineinfo"]), "error").len(), 1);
}

#[test]
fn processes_share_a_finding_and_the_programs_own_status_comes_first() {
    let script = format!("\"$0\" {RACE}; \"$0\" {RACE}; exit 7");
    let outcome =
        check(&["--json", "-"], "sh").args(["-c", &script]).arg(built("bugs/common.cu")).finish().expect_status(7);
    let errors = findings(&outcome, "error");
    assert_eq!((errors.len(), &errors[0]["count"], &errors[0]["kernel"]), (1, &json!(256), &json!("reverse<false>")));
}

#[test]
fn sarif_names_both_lines_and_what_is_suppressed() {
    let folder = scratch();
    let (sarif, rules) = (folder.path().join("out.sarif"), folder.path().join("rules.toml"));
    fs::write(&rules, "[[suppress]]\nkind = 'leak'\n").unwrap();
    let options = ["--sarif", sarif.to_str().unwrap(), "--suppressions", rules.to_str().unwrap()];
    check(&options, built("bugs/common.cu"))
        .arg(RACE)
        .finish()
        .expect_status(1)
        .expect_told(&["1 error, 0 warnings, 1 suppressed in 1 launch"]);
    let log: Value = serde_json::from_slice(&fs::read(sarif).unwrap()).unwrap();
    let [race, leak] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log}") };
    assert_eq!(
        (&log["version"], &race["ruleId"], &race["level"]),
        (&json!("2.1.0"), &json!("data-race"), &json!("error"))
    );
    let place = |text| json!({ "artifactLocation": { "uri": "bugs/common.cu" }, "region": { "startLine": line_with("bugs/common.cu", text) } });
    assert_eq!(race["locations"][0]["physicalLocation"], place("tile[threadIdx.x] = "));
    assert_eq!(race["relatedLocations"][1]["physicalLocation"], place("= tile[127"));
    assert_eq!((&race["suppressions"], &leak["suppressions"]), (&json!([]), &json!([{ "kind": "external" }])));
}

#[test]
fn sarif_puts_a_finding_with_no_line_at_the_program() {
    let folder = scratch();
    std::os::unix::fs::symlink(Build::new("command/probe.cu").program(), folder.path().join("my app")).unwrap();
    under("check", &["--sarif", "log"], "env")
        .args(["./my app", "stray"])
        .current_dir(&folder)
        .finish()
        .expect_status(1);
    let log = read_report(&folder.path().join("log"));
    let start = json!({ "artifactLocation": { "uri": "my%20app" }, "region": { "startLine": 1 } });
    let locations = column(&log["runs"][0]["results"], "locations");
    assert!(!locations.is_empty() && locations.iter().all(|list| list[0]["physicalLocation"] == start), "{log}");
}

#[test]
fn a_suppression_covers_only_what_agrees_with_all_its_fields() {
    let (folder, line) = (scratch(), line_with("bugs/common.cu", "= tile[127"));
    let (path, program) = (folder.path().join("rules.toml"), built("bugs/common.cu"));
    let rules = [
        (format!("file = 'bugs/common.cu'\nline = {line}\nreason = 'known'"), 0, "suppressed"),
        ("kind = 'data-race'\nkernel = '^reverse<'".to_owned(), 0, "suppressed"),
        (format!("file = 'common.cu'\nline = {}", line + 1), 1, "1 error"),
        ("file = 'mon.cu'".to_owned(), 1, "1 error"),
        ("kind = 'data-race'\nkernel = 'other'".to_owned(), 1, "1 error"),
        ("kind = 'race'".to_owned(), 2, "data-race"),
        ("kernal = 'reverse'".to_owned(), 2, "unknown field `kernal`"),
        ("kernel = '('".to_owned(), 2, "line 2"),
        ("file = ''".to_owned(), 2, "empty"),
        ("kind\u{a0}= 'data-race'\rreason = 'pasted'".to_owned(), 0, "suppressed"),
        ("line = 3".to_owned(), 2, "no `file`"),
        ("reason = 'all'".to_owned(), 2, "would hide everything"),
    ];
    for (rule, status, told) in rules {
        fs::write(&path, format!("[[suppress]]\n{rule}")).unwrap();
        check(&["--suppressions", path.to_str().unwrap()], &program)
            .arg(RACE)
            .finish()
            .expect_status(status)
            .expect_told(&[told]);
    }
    check(&["--suppressions", "missing.toml"], &program).finish().expect_status(2).expect_told(&["missing.toml"]);
    check(&["--sarif", "-", "--json", "-"], &program).finish().expect_status(2).expect_told(&["different files"]);
}
