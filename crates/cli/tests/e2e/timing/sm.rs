//! Pipes, branches, barriers and the small caches.

use softwarp_report::{Metric, Stall};

use super::{Probe, assert_near};

/// A GPU that does not exist, in which no pipe is as an H100's.
const ODD_PIPES: &[&str] = &[
    "pipes.fp32.lanes=64",
    "pipes.fp32.latency_cycles=7",
    "pipes.fp16.lanes=32",
    "pipes.fp16.latency_cycles=9",
    "pipes.integer.lanes=32",
    "pipes.integer.latency_cycles=5",
    "pipes.integer_multiply.lanes=16",
    "pipes.integer_multiply.latency_cycles=11",
    "pipes.fp64.lanes=2",
    "pipes.fp64.latency_cycles=70",
    "pipes.special.lanes=8",
    "pipes.special.latency_cycles=40",
    "pipes.tensor.lanes=512",
    "pipes.load_store.lanes=16",
    "pipes.load_store.latency_cycles=31",
];

#[test]
fn a_chain_costs_its_latency_and_throughput_reaches_each_peak() {
    for changes in [&[], ODD_PIPES] {
        let probe = Probe::of("sm:pipes", changes);
        let pipes = &probe.gpu.pipes;
        for (name, pipe) in [
            ("fp32", &pipes.fp32),
            ("fp16", &pipes.fp16),
            ("integer", &pipes.integer),
            ("integer_multiply", &pipes.integer_multiply),
            ("fp64", &pipes.fp64),
            ("special", &pipes.special),
            ("load_store", &pipes.load_store),
        ] {
            probe.expect(&format!("{name}.latency"), pipe.latency_cycles, 0.03);
            probe.expect(&format!("{name}.lanes"), pipe.lanes, 0.04);
            // A warp has one sub-core's lanes: on 16 it takes two cycles.
            probe.expect(&format!("{name}.one_warp"), 32 * probe.gpu.sm.sub_cores / pipe.lanes, 0.08);
        }
        probe.expect("tensor.lanes", pipes.tensor.lanes, 0.04);
    }
}

#[test]
fn every_warp_scheduler_fills_the_pipes_and_they_differ() {
    let mut cycles = ["round-robin", "greedy-then-oldest", "two-level"].map(|policy| {
        let probe = Probe::of("sm:pipes", &[&format!("scheduler.policy={policy}"), "scheduler.active_warps=2"]);
        probe.expect("fp32.lanes", probe.gpu.pipes.fp32.lanes, 0.06);
        probe.expect("special.lanes", probe.gpu.pipes.special.lanes, 0.06);
        (0..probe.launches.len()).map(|launch| probe.cycles(launch) as u64).sum::<u64>()
    });
    cycles.sort_unstable();
    assert!(cycles.windows(2).all(|pair| pair[0] != pair[1]), "{cycles:?}");
}

#[test]
fn a_divergent_branch_issues_both_paths() {
    let probe = Probe::of("sm:divergence", &[]);
    let [one, other, both] = [0, 1, 2].map(|launch| probe.metric(launch, Metric::Instructions));
    assert_near("the instructions", both, one + other, 0.005);
    let [one, other, both] = [0, 1, 2].map(|launch| probe.metric(launch, Metric::ActiveCycles));
    assert_near("the cycles", both, one + other, 0.04);
    assert_eq!([0, 1, 2].map(|launch| probe.metric(launch, Metric::ActiveLanes).round()), [32.0, 32.0, 16.0]);
    assert_eq!([0, 1, 2].map(|launch| probe.metric(launch, Metric::DivergentBranches)), [0.0, 0.0, 1.0]);
}

#[test]
fn a_taken_branch_costs_what_the_description_says() {
    let [cheap, dear] =
        ["10", "110"].map(|cycles| Probe::of("sm:divergence", &[&format!("control.taken_branch_cycles={cycles}")]));
    let branches = cheap.metric(0, Metric::Branches);
    assert_near("the added cycles", dear.cycles(0) - cheap.cycles(0), 100.0 * branches, 0.05);
}

#[test]
fn a_barrier_takes_its_warps_in_turn_and_waits_for_the_last() {
    let probe = Probe::of("sm:control", &["control.barrier_cycles=40", "control.barrier_warp_cycles=3"]);
    for threads in [32, 256, 1024] {
        probe.expect(&format!("barrier.{threads}"), 40 + 3 * (threads / 32 - 1), 0.1);
    }
    probe.expect("late", 50_000 + 100 * 61, 0.02);
    assert!(probe.metric(3, Metric::Stall(Stall::Barrier)) > probe.metric(3, Metric::Stall(Stall::Wait)));
}

#[test]
fn a_warps_life_is_all_issue_or_stall() {
    let probe = Probe::of("sm:constants", &[]);
    for launch in 0..2 {
        let stalls: f64 = Stall::ALL.into_iter().map(|reason| probe.metric(launch, Metric::Stall(reason))).sum();
        let (sm, active) = (&probe.gpu.sm, probe.metric(launch, Metric::ActiveCycles));
        let warp_cycles =
            probe.metric(launch, Metric::AchievedOccupancy) / 100.0 * active * f64::from(sm.count * sm.max_warps);
        assert_near(
            "the warps' cycles",
            (1.0 + stalls) * probe.metric(launch, Metric::Instructions),
            warp_cycles,
            0.001,
        );
    }
}

#[test]
fn the_constant_cache_serves_one_address_a_cycle() {
    let probe = Probe::of("sm:constants", &[]);
    let busy = |launch| probe.metric(launch, Metric::ActiveCycles) * f64::from(probe.gpu.sm.count);
    assert_near("the cycles", busy(1), 1024.0 * 256.0, 0.02);
    assert!(busy(0) < busy(1) / 8.0);
}

#[test]
fn code_that_outgrows_the_instruction_cache_stalls() {
    let [large, small] = [
        &[][..],
        &["instruction_cache.bytes=2048", "instruction_cache.l0_bytes=1024", "instruction_cache.prefetch_lines=2"],
    ]
    .map(|changes| Probe::of("sm:pipes", changes));
    assert!(small.metric(0, Metric::InstructionMisses) > 4.0 * large.metric(0, Metric::InstructionMisses));
    assert!(small.told["fp32.latency"] > 1.2 * large.told["fp32.latency"]);
}

#[test]
fn memory_does_not_grow_with_a_kernels_length() {
    let probe = Probe::with("sm:long_kernels", &["sm.count=8"], &["--threads", "1"], &[]);
    probe.expect("long", probe.told["short"], 0.1);
}

#[test]
fn each_launch_fetches_its_code_and_a_flush_sends_it_to_dram() {
    let changes = ["instruction_cache.prefetch_lines=8"];
    let [warm, flushed] =
        [&[][..], &["--flush-caches"]].map(|options| Probe::with("sm:cold_code", &changes, options, &[]));
    let misses = warm.metric(1, Metric::InstructionMisses);
    assert_eq!(misses, 17.0, "1,030 instructions of 16 bytes, in pieces of 1 KiB");
    assert_near("the code", flushed.metric(1, Metric::DramReadBytes), 1030.0 * 16.0, 0.01);
    let added = flushed.metric(1, Metric::Duration) - warm.metric(1, Metric::Duration);
    assert_near("the added time", added, misses * f64::from(warm.gpu.dram.latency_ns), 0.05);
}

#[test]
fn a_zero_numerator_takes_divisions_slow_path() {
    let probe = Probe::of("sm:slow_paths", &[]);
    let [usual, zero] = [0, 1].map(|launch| probe.metric(launch, Metric::Instructions));
    assert!((20.0..40.0).contains(&(zero - usual)), "{usual} and {zero}");
}
