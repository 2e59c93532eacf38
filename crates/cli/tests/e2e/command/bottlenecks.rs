//! The diagnosis of a planted case of each bottleneck.

use std::fs;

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
    ("strided_load", WHOLE, "uncoalesced-access", &["reads", "stride of 128 bytes", "32 sectors a request where 4"]),
    ("strided_store", WHOLE, "uncoalesced-access", &["writes", "stride of 128 bytes"]),
    ("conflicts", SMALL, "bank-conflicts", &["stride of 32 words: 32-way bank conflict", "Pad the row by one"]),
    ("global_atomics", SMALL, "atomic-contention", &["global"]),
    ("global_bins", SMALL, "atomic-contention", &["many warps"]),
    ("shared_atomics", SMALL, "atomic-contention", &["shared"]),
    ("indexed_array", SMALL, "local-memory", &[]),
    ("constants", SMALL, "divergent-constants", &["32 different addresses"]),
    ("mapped", SMALL, "mapped-memory", &[]),
    ("managed", SMALL, "page-migration", &["cudaMemPrefetchAsync"]),
    ("one_page", WHOLE, "page-migration", &[]),
    ("wide", WHOLE, "dram-bandwidth", &[]),
    ("rereading", WHOLE, "l2-bandwidth", &[]),
    ("shared_loads", SMALL, "l1-bandwidth", &["Shared memory"]),
    ("floats", SMALL, "fp32-pipe", &[]),
    ("doubles", "--gpu rtx-4090 --set sm.count=16", "fp64-pipe", &["1/64"]),
    ("sines", SMALL, "special-function-pipe", &[]),
    ("chasing", SMALL, "memory-latency", &[]),
    ("chain", SMALL, "dependent-chain", &[]),
    ("waiting", SMALL, "barriers", &[]),
    (
        "sprawling",
        "--set sm.count=8 --set instruction_cache.l0_bytes=4096 --set instruction_cache.bytes=8192",
        "instruction-misses",
        &[],
    ),
    ("printing", SMALL, "printf-or-malloc", &[]),
];

#[test]
fn each_planted_bottleneck_is_named_first_with_its_line() {
    let program = Build::new("command/bottlenecks.cu").flags(&["-lineinfo", "-arch=sm_80"]).program();
    let source = fs::read_to_string(programs("command/bottlenecks.cu")).unwrap();
    check_each(CASES, |&(case, options, cause, phrases)| {
        let options: Vec<_> = options.split(' ').chain(["--threads", "1", "--json", "-"]).collect();
        let outcome = profile(&options, &program).arg(case).finish().expect_status(0);
        let first = outcome.report()["launches"][0]["bottlenecks"][0].take();
        let [text, advice] = ["text", "advice"].map(|field| first[field].as_str().unwrap());
        let marked = source.lines().position(|line| line.ends_with(&format!("// blame: {case}")));
        let unwrapped = outcome.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        let is_right = first["cause"] == cause
            && phrases.iter().all(|phrase| text.contains(phrase) || advice.contains(phrase))
            && marked.is_none_or(|index| first["location"]["line"] == index + 1)
            && unwrapped.contains(&format!("{text} Try {advice}"));
        if is_right { Vec::new() } else { vec![format!("{case}: expected {cause} with {phrases:?}{}", outcome.stderr)] }
    });
}
