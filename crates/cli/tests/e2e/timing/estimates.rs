//! `profile --estimate` against the full simulation, on a GPU so small that modest grids are large for it.

use serde_json::Value;
use softwarp_report::Metric;

use crate::support::{Build, Finish, Outcome, check_each, profile, without_host_time};

const SMALL_GPU: [&str; 10] = [
    "--set=sm.count=4",
    "--set=interconnect.clusters=2",
    "--set=memory.l2_bytes=1048576",
    "--set=memory.bus_bits=192",
    "--set=l2.slices=4",
    "--set=dram.channels=3",
    "--set=launch.blocks_per_microsecond=100",
    "--flush-caches",
    "--json",
    "-",
];

fn run(options: &[&str], source: &str, argument: &str) -> Outcome {
    profile(&[&SMALL_GPU, options].concat(), Build::new(source).program()).arg(argument).finish()
}

fn last_launch(outcome: &Outcome) -> Value {
    outcome.report()["launches"].as_array().unwrap().last().unwrap().clone()
}

fn is_near(estimated: &Value, full: &Value, share: f64) -> bool {
    (estimated.as_f64().unwrap() / full.as_f64().unwrap() - 1.0).abs() <= share
}

#[test]
fn estimates_are_within_three_per_cent_and_keep_the_results() {
    let cases = [("saxpy", "3000001"), ("sgemm_tiled", "304"), ("reduce", "9000000"), ("mandelbrot", "640")];
    check_each(&cases, |(name, size)| {
        let [full, estimated] = [&[][..], &["--estimate"]]
            .map(|options| last_launch(&run(options, &format!("workloads/{name}.cu"), size).expect_status(0)));
        let instructions = |launch: &Value| launch["metrics"][Metric::Instructions.name()].clone();
        let is_right = estimated["estimate"]["skipped_blocks"] == 0
            && full["estimate"].is_null()
            && estimated["warp_instructions"] == full["warp_instructions"]
            && is_near(&estimated["cycles"], &full["cycles"], 0.03)
            && is_near(&instructions(&estimated), &instructions(&full), 0.03);
        let told = || {
            format!(
                "{name}: {} cycles by {}, and {} in full",
                estimated["cycles"], estimated["estimate"], full["cycles"]
            )
        };
        Vec::from_iter((!is_right).then(told))
    });
}

#[test]
fn skipping_gives_the_same_time_on_any_threads_and_says_that_results_are_wrong() {
    let saxpy = |options: &[&str]| run(options, "workloads/saxpy.cu", "3000001");
    let kept = last_launch(&saxpy(&["--estimate", "--threads=1"]).expect_told(&["the others ran untimed"]));
    let skipped = saxpy(&["--estimate", "--skip-blocks", "--threads=2"]).expect_status(1).expect_told(&["never ran"]);
    let skipped = last_launch(&skipped);
    assert_eq!((&skipped["cycles"], &skipped["metrics"]), (&kept["cycles"], &kept["metrics"]));
    let [timed, left] = ["timed_blocks", "skipped_blocks"].map(|field| skipped["estimate"][field].as_u64().unwrap());
    assert!(timed < left && timed + left == 11719, "{}", skipped["estimate"]);
    assert!(is_near(&skipped["warp_instructions"], &kept["warp_instructions"], 0.001));
}

#[test]
fn a_small_launch_is_timed_whole() {
    let [full, estimated] = [&[][..], &["--estimate", "--skip-blocks"]]
        .map(|options| last_launch(&run(options, "workloads/saxpy.cu", "100000").expect_status(0)));
    assert_eq!(without_host_time(&[estimated]), without_host_time(&[full]));
}

#[test]
fn blocks_that_wait_for_earlier_ones_or_form_clusters_all_run() {
    for case in ["chained", "clustered"] {
        let outcome = run(&["--estimate"], "timing/estimated.cu", case).expect_status(0);
        assert!(last_launch(&outcome)["estimate"]["timed_blocks"].as_u64().unwrap() < 30_000, "{}", outcome.stderr);
    }
}

#[test]
fn a_fault_in_a_block_that_was_not_timed_is_reported() {
    run(&["--estimate"], "timing/estimated.cu", "faulty").expect_status(1).expect_told(&["out-of-bounds"]);
}

/// The launches, and the milliseconds that the program's events give for them.
fn repeated(options: &[&str], case: &str) -> (Vec<Value>, Value) {
    let outcome = run(options, "timing/repeated.cu", case).expect_status(0);
    assert_eq!(
        outcome.stderr.contains("launches were timed; the others"),
        !options.is_empty() && case != "overlapping"
    );
    (outcome.report()["launches"].as_array().unwrap().clone(), outcome.stdout.lines().next().unwrap().parse().unwrap())
}

#[test]
fn only_samples_of_a_steady_launch_are_timed_and_the_others_have_their_profile() {
    let [(full, full_time), (sampled, time)] = [&[][..], &["--estimate"]].map(|options| repeated(options, "steady"));
    let timed = sampled.iter().filter(|launch| launch["estimate"]["timed_blocks"] != 0).count();
    assert!((5..10).contains(&timed) && is_near(&time, &full_time, 0.02), "{timed} launches, {time} and {full_time}");
    for (sampled, full) in sampled.iter().zip(&full) {
        let fields = ["cycles", "warp_instructions"];
        assert!(fields.iter().all(|field| is_near(&sampled[field], &full[field], 0.02)), "{sampled}\n{full}");
    }
}

#[test]
fn a_repeated_launch_whose_work_changes_is_timed_again() {
    let [(full, _), (sampled, _)] = [&[][..], &["--estimate"]].map(|options| repeated(options, "changing"));
    assert!(sampled[50]["cycles"].is_null() && sampled[50]["supplied"].is_object(), "{}", sampled[50]);
    assert!(sampled[51]["estimate"].is_null());
    assert!((51..100).all(|launch| is_near(&sampled[launch]["cycles"], &full[launch]["cycles"], 0.02)));
}

#[test]
fn repeated_launches_that_overlap_are_all_timed() {
    let [(full, _), (sampled, _)] = [&[][..], &["--estimate"]].map(|options| repeated(options, "overlapping"));
    assert_eq!(without_host_time(&sampled), without_host_time(&full));
}
