//! `profile`: its options, and its reports for the terminal, in JSON and in CSV.

use std::fs;
use std::path::PathBuf;

use softwarp_report::Report;

use super::{column, names_in, probe, profile};
use crate::support::{Build, Finish, Outcome, programs, run, scratch};

const SCREEN_ROWS: usize = 24;

pub fn launches() -> PathBuf {
    Build::new("command/launches.cu").flags(&["-lineinfo"]).program()
}

fn profiled(options: &[&str], arguments: &[&str]) -> Outcome {
    let outcome = profile(options, launches()).args(arguments).finish().expect_status(0);
    let is_plain = |line: &str| line.chars().count() <= 100 && !line.contains(char::is_control);
    assert!(outcome.stderr.lines().skip_while(|line| !line.is_empty()).all(is_plain), "{outcome}");
    outcome
}

fn screens(outcome: &Outcome) -> usize {
    outcome.stderr.matches("\n  Try ").count()
}

#[test]
fn repeated_launches_fold_into_one_screen_with_every_measure() {
    let source = fs::read_to_string(programs("command/launches.cu")).unwrap();
    let line = 1 + source.lines().position(|line| line.ends_with("// the only store")).unwrap();
    let outcome = profiled(&[], &["50"]).expect_told(&[
        "50 launches took",
        "fill <<<4, 64>>>",
        "in 50 launches",
        "of peak",
        "achieved; 100% theoretical, limited by warps and blocks",
        "registers (from the cubin)",
        "32 of 32 active",
        "sectors per request: store 4",
        "L2 hit rate",
        "Stalled on",
        "launches.cu",
        &format!(" {line}  v[blockIdx.x * blockDim.x + threadIdx.x] = 1;"),
    ]);
    assert_eq!((outcome.stdout.as_str(), screens(&outcome)), ("cudaSuccess\n", 1));
    assert!(outcome.stderr.trim().lines().count() <= SCREEN_ROWS, "{outcome}");
}

#[test]
fn a_few_shapes_get_a_row_each_and_many_are_folded() {
    let few = profiled(&[], &["3", "growing"]).expect_told(&["fill <<<1, 64>>>", "fill <<<3, 64>>>", "of 3 shapes"]);
    let many = profiled(&[], &["40", "growing"]).expect_told(&["many shapes", "in 40 launches"]);
    assert_eq!([screens(&few), screens(&many)], [1, 1]);
}

#[test]
fn many_kernels_with_long_names_start_with_a_table_and_stay_apart() {
    let outcome = profiled(&[], &["100", "templates"]).expect_told(&["130 launches", "and 11 more kernels"]);
    let table: Vec<_> = outcome.stderr.lines().skip_while(|line| !line.contains("Share")).skip(1).take(20).collect();
    assert!(table[0].ends_with("fill") && table[0].contains(" 100 "), "{outcome}");
    let names: std::collections::HashSet<_> =
        table.iter().filter_map(|row| row.split_once("instance<")).map(|row| row.1).collect();
    assert_eq!((names.len(), screens(&outcome)), (19, 20), "{outcome}");
}

#[test]
fn without_line_information_the_lines_are_those_of_the_ptx() {
    let program = Build::new("command/registers.cu").flags(&["--no-compress"]).program();
    profile(&[], program).finish().expect_status(0).expect_told(&["Line  PTX", ".global", "-lineinfo"]);
}

#[test]
fn filters_choose_the_launches_to_time() {
    let timed = |options: &[&str]| {
        let report = profiled(&[options, &["--json", "-"]].concat(), &["4", "templates"]).report();
        let cycles = column(&report["launches"], "cycles");
        assert_eq!(cycles.len(), 34);
        (0..cycles.len()).filter(|&index| cycles[index].is_u64()).collect::<Vec<_>>()
    };
    assert_eq!(timed(&["--kernel", "^fi"]), [0, 1, 2, 3]);
    assert_eq!(timed(&["--launch-skip", "3", "--launch-count", "2"]), [3, 4]);
    assert_eq!(timed(&["--kernel", "instance", "--launch-skip", "28"]), [32, 33]);
}

#[test]
fn with_nothing_timed_it_says_why() {
    profiled(&[], &["0"]).expect_told(&["launched no kernel"]);
    profiled(&["--kernel", "fil$"], &["2"]).expect_told(&["no kernel matches --kernel `fil$`", "\n  fill\n"]);
    profiled(&["--launch-skip", "2"], &["2"]).expect_told(&["--launch-skip 2 passed over all of the 2 launches"]);
}

#[test]
fn results_and_statuses_are_those_of_run() {
    for arguments in [&["device"][..], &["stray"], &["deadlock"], &["deadlock", "9"], &["crash"]] {
        let folder = scratch();
        let [ran, timed] = [run(&[], probe()), profile(&[], probe())]
            .map(|mut command| command.args(arguments).current_dir(&folder).finish());
        assert_eq!((ran.status, &ran.stdout), (timed.status, &timed.stdout), "{timed}");
    }
    profiled(&[], &["1", "fault"]).expect_told(&["softwarp: error: ", "out-of-bounds", "An error stopped a launch"]);
}

#[test]
fn bad_options_are_refused_before_the_program_starts() {
    let folder = scratch();
    let refused: [(&[&str], &str); 7] = [
        (&["--kernel", "("], "--kernel"),
        (&["--launch-count", "0"], "--launch-count"),
        (&["--launch-skip", "-1"], "--launch-skip"),
        (&["--csv", "absent/out.csv"], "absent/out.csv"),
        (&["--csv", "."], "cannot write"),
        (&["--json", "absent/out.json"], "absent/out.json"),
        (&["--json", "-", "--csv", "-"], "different files"),
    ];
    for (options, told) in refused {
        profile(options, "touch").arg("started").current_dir(&folder).finish().expect_status(2).expect_told(&[told]);
    }
    assert_eq!(names_in(folder.path()), [""; 0]);
}

#[test]
fn the_csv_has_a_row_for_each_launch_that_agrees_with_the_json() {
    let folder = scratch();
    let path = folder.path().join("launches.csv");
    let options = ["--launch-skip", "1", "--json", "-", "--csv", path.to_str().unwrap()];
    let json = profiled(&options, &["2", "templates"]).report();
    let report: Report = serde_json::from_value(json.clone()).unwrap();
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_path(&path).unwrap().deserialize().collect::<Result<_, _>>().unwrap();
    assert_eq!((rows.len(), rows[0]["cycles"].as_str()), (32, ""));
    for (index, (row, launch)) in rows.iter().zip(&report.launches).enumerate().skip(1) {
        let profile = launch.profile.as_ref().unwrap();
        assert_eq!([&row["kernel"], &row["cycles"]], [&launch.kernel, &profile.cycles.to_string()]);
        assert_eq!(json["launches"][index]["bottlenecks"][0]["cause"], row["bottleneck"]);
        let metrics = json["launches"][index]["metrics"].as_object().unwrap();
        assert!(metrics.iter().all(|(name, value)| row[name].parse().ok() == value.as_f64()), "{row:?}");
    }
    let printed = profiled(&["--csv", "-"], &["2"]).stdout;
    assert!(printed.starts_with("cudaSuccess\nlaunch,kernel,") && printed.lines().count() == 4, "{printed}");
}
