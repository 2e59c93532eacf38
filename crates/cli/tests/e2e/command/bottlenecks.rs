//! The diagnosis of a planted case of each bottleneck, and the experiment that following the advice mends it.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use softwarp_report::{Metric, Precision};

use super::profile;
use crate::support::{Build, Finish, check_each, programs};

/// Few SMs, so that little work fills the GPU.
const SMALL: &str = "--set sm.count=8";
const WHOLE: &str = "--gpu h100";

/// The program's argument, the options, the cause, and what its text or advice must say.
const CASES: &[(&str, &str, &str, &[&str])] = &[
    ("tiny", WHOLE, "launch-overhead", &["fuse"]),
    ("short_blocks", WHOLE, "short-blocks", &["65,536 blocks"]),
    ("one_block", WHOLE, "too-few-blocks", &["131 of the 132 SMs"]),
    ("tail", SMALL, "tail-wave", &["33 blocks", "multiple of 32"]),
    ("uneven", SMALL, "uneven-blocks", &[]),
    ("one_lane", SMALL, "partial-warps", &["31 of their 32 lanes"]),
    ("by_registers", SMALL, "low-occupancy", &["registers", "__launch_bounds__(128, "]),
    ("by_shared", SMALL, "low-occupancy", &["16 of its 64 warps", "48 KiB of shared memory", "With 27 KiB"]),
    ("by_blocks", SMALL, "low-occupancy", &["32 of its 64 warps", "at least 64 threads"]),
    ("diverging", SMALL, "divergence", &["of 32 lanes active"]),
    ("predicated", SMALL, "divergence", &["lanes predicated off"]),
    ("dividing", SMALL, "integer-division", &["`/` or `%`"]),
    ("modulo", SMALL, "integer-division", &["remainder"]),
    ("short_helper", WHOLE, "uncoalesced-access", &["32 sectors per request (ideal 4)"]),
    ("long_helper", WHOLE, "uncoalesced-access", &["as called from line"]),
    (
        "strided_load",
        WHOLE,
        "uncoalesced-access",
        &["reads", "stride of 128 bytes", "32 sectors per request (ideal 4)"],
    ),
    ("strided_store", WHOLE, "uncoalesced-access", &["writes", "stride of 128 bytes"]),
    ("conflicts", SMALL, "bank-conflicts", &["stride of 32 words: 32-way bank conflict", "Pad each row by one"]),
    ("global_atomics", SMALL, "atomic-contention", &["global"]),
    ("global_bins", SMALL, "atomic-contention", &["many warps"]),
    ("shared_atomics", SMALL, "atomic-contention", &["shared"]),
    ("indexed_array", SMALL, "local-memory", &[]),
    ("constants", SMALL, "divergent-constants", &["32 different addresses"]),
    ("mapped", SMALL, "mapped-memory", &[]),
    ("managed", SMALL, "page-migration", &["cudaMemPrefetchAsync"]),
    ("one_page", WHOLE, "page-migration", &[]),
    ("peer", "--set sm.count=8 --devices 2", "peer-memory", &["another GPU's memory"]),
    ("wide", WHOLE, "dram-bandwidth", &["at the memory roofline"]),
    ("passes", "--gpu v100 --set memory.l2_bytes=1048576", "dram-bandwidth", &["is read more than once"]),
    ("rereading", WHOLE, "l2-bandwidth", &[]),
    ("shared_loads", SMALL, "l1-bandwidth", &["Shared memory"]),
    ("floats", SMALL, "fp32-pipe", &["at the compute roofline", "TFLOP/s"]),
    ("doubles", "--gpu rtx-4090 --set sm.count=16", "fp64-pipe", &["1/64"]),
    ("sines", SMALL, "special-function-pipe", &[]),
    ("chasing", SMALL, "memory-latency", &[]),
    ("partial_sums", SMALL, "dependent-chain", &[]),
    ("fencing", SMALL, "fences", &[]),
    ("meeting", WHOLE, "barriers", &[]),
    ("copying", SMALL, "bulk-copy-latency", &["Deepen the pipeline"]),
    ("multiplying", SMALL, "tensor-latency", &[]),
    ("waiting", SMALL, "barriers", &[]),
    (
        "sprawling",
        "--set sm.count=8 --set instruction_cache.l0_bytes=4096 --set instruction_cache.bytes=8192",
        "instruction-misses",
        &[],
    ),
    ("printing", SMALL, "printf-or-malloc", &[]),
];

/// These have no twin.
const UNMENDED: [&str; 3] = ["tiny", "floats", "wide"];

fn program() -> PathBuf {
    let flags = ["-lineinfo", "-arch=compute_80", "-gencode=arch=compute_90a,code=compute_90a"];
    Build::new("command/bottlenecks.cu").flags(&flags).program()
}

/// The cycles that a launch's report gives to a cause.
fn cycles_for(launch: &Value, cause: &str) -> f64 {
    let named = launch["bottlenecks"].as_array().unwrap().iter().find(|each| each["cause"] == cause);
    named.map_or(0.0, |each| each["share"].as_f64().unwrap() * launch["cycles"].as_f64().unwrap())
}

#[test]
fn each_planted_bottleneck_is_named_first_with_its_line_and_its_advice_mends_it() {
    let program = program();
    let source = fs::read_to_string(programs("command/bottlenecks.cu")).unwrap();
    check_each(CASES, |&(case, options, cause, phrases)| {
        let options: Vec<_> = options.split(' ').chain(["--flush-caches", "--threads", "1", "--json", "-"]).collect();
        let outcome = profile(&options, &program).arg(case).finish().expect_status(0);
        let launches = outcome.report()["launches"].take();
        let (slow, mended, first) = (&launches[0], &launches[1], &launches[0]["bottlenecks"][0]);
        let [text, advice] = ["text", "advice"].map(|field| first[field].as_str().unwrap());
        let marked = source.lines().position(|line| line.ends_with(&format!("// blame: {case}")));
        let unwrapped = outcome.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        let at_floor = text.contains("roofline");
        let is_mended = || {
            mended["cycles"].as_f64().unwrap() < 0.85 * slow["cycles"].as_f64().unwrap()
                && cycles_for(mended, cause) < 0.6 * cycles_for(slow, cause)
        };
        let problems = [
            (first["cause"] == cause, "another cause"),
            (phrases.iter().all(|phrase| text.contains(phrase) || advice.contains(phrase)), "other words"),
            (marked.is_none_or(|index| first["location"]["line"] == index + 1), "another line"),
            (at_floor == advice.is_empty() && at_floor == (first["at_floor"] == true), "advice at the floor"),
            // The screen folds the launches of one kernel and shape.
            (
                slow["kernel"] == mended["kernel"] || unwrapped.contains(text) && unwrapped.contains(advice),
                "another screen",
            ),
            (UNMENDED.contains(&case) || is_mended(), "no gain"),
        ];
        let problems = problems.iter().filter(|(is_right, _)| !is_right);
        problems
            .map(|(_, problem)| format!("{case}: {problem}, for {cause} with {phrases:?}{}", outcome.stderr))
            .collect()
    });
}

#[test]
fn lanes_that_a_predicate_switches_off_are_counted_apart() {
    let outcome =
        profile(&["--set", "sm.count=1", "--json", "-"], program()).arg("predicated").finish().expect_status(0);
    let metrics = outcome.report()["launches"][0]["metrics"].take();
    let [active, enabled] =
        [Metric::ActiveLanes, Metric::EnabledLanes].map(|metric| metrics[metric.name()].as_f64().unwrap());
    assert!(active == 32.0 && (4.0..8.0).contains(&enabled), "{active} and {enabled}");
    // Each thread has four turns of 16 times four multiply-adds.
    assert_eq!(metrics[Metric::Operations(Precision::Fp32).name()], 8 * 256 * 4 * 16 * 4 * 2);
    assert!(outcome.stderr.contains("of those are predicated off"), "{outcome}");
}

#[test]
fn a_kernel_that_touches_no_global_memory_is_not_told_of_any() {
    let outcome = profile(&["--json", "-"], program()).arg("meeting").finish().expect_status(0);
    for bottleneck in outcome.report()["launches"][0]["bottlenecks"].as_array().unwrap() {
        let cause = bottleneck["cause"].as_str().unwrap();
        assert!(!["dram", "l2", "memory", "bank", "atomic"].iter().any(|word| cause.contains(word)), "{outcome}");
    }
}
