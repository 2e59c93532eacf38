use softwarp_report::Pipe;

use super::*;
use crate::diagnosis::{Cause, bottlenecks};

#[track_caller]
fn expect(example: Example, cause: Cause, line: Option<u32>, words: &str) {
    let first = bottlenecks(&example.totals(), &h100()).remove(0);
    assert_eq!((first.cause, first.location.as_ref().map(|at| at.line)), (cause, line), "{first:?}");
    assert!(format!("{} {}", first.text, first.advice).contains(words), "{first:?}");
}

#[test]
fn a_saturated_unit_is_the_cause_if_its_work_is_needed() {
    expect(streaming(), Cause::DramBandwidth, Some(7), "at the memory roofline");
    let mut rereading = streaming();
    rereading.values.push((Metric::DramRereadBytes, 32 * REQUESTS));
    expect(rereading, Cause::DramBandwidth, Some(7), "busy 90% of the time. About 25% of that is read more than once");
    let doubles = Line { pipe_cycles: [(Pipe::Fp64, 1000)].into(), ..stalled(9, Stall::MathPipeThrottle) };
    let fp64 = example(&[(Metric::PipeUtilisation(Pipe::Fp64), 85)], &[stalled(3, Stall::Wait), doubles]);
    expect(fp64, Cause::Pipe(Pipe::Fp64), Some(9), "Use `float`");
}

#[test]
fn the_access_pattern_is_the_cause_if_most_transactions_are_excess() {
    let traffic = [(Metric::DramThroughput, 90), (Metric::DramReadBytes, 36 * 32 * REQUESTS)];
    let strided = example(&traffic, &[load(7, Space::Global, 4, 4), load(8, Space::Global, 4096, 32)]);
    expect(strided, Cause::Uncoalesced, Some(8), "a stride of 4,096 bytes");
    let column = example(&[(Metric::L1Throughput, 90)], &[load(5, Space::Shared, 128, 32)]);
    expect(column, Cause::BankConflicts, Some(5), "32-way bank conflict");
}

#[test]
fn inactive_lanes_are_divergence_only_if_a_branch_diverged() {
    let lines = [Line { thread_instructions: 4 * REQUESTS, ..stalled(4, Stall::Wait) }];
    let with_branches = |count| example(&[(Metric::IssueUtilisation, 90), (Metric::DivergentBranches, count)], &lines);
    expect(with_branches(100), Cause::Divergence, Some(4), "4 of 32 lanes active");
    expect(with_branches(0), Cause::InstructionIssue, Some(4), "schedulers are busy");
}

#[test]
fn latency_is_attributed_to_low_occupancy_or_a_small_grid() {
    let lines = [load(7, Space::Global, 4, 4)];
    expect(example(&[], &lines), Cause::MemoryLatency, Some(7), "Bandwidth is not the limit");
    let greedy = example(&[(Metric::TheoreticalOccupancy, 25), (Metric::Registers, 128)], &lines);
    expect(greedy.clone(), Cause::LowOccupancy, Some(7), "With 64 registers");
    expect(greedy.without(&[Metric::Registers]), Cause::LowOccupancy, Some(7), "because of its registers");
    let small = Example { blocks: 2, ..example(&[(Metric::ActiveCycles, CYCLES * 2 / 132)], &lines) };
    expect(small, Cause::TooFewBlocks, None, "130 of the 132 SMs");
}

#[test]
fn a_queue_counts_against_a_level_only_if_that_is_busy() {
    let lines = [Line { stalls: [(Stall::LgThrottle, 100 * REQUESTS)].into(), ..load(7, Space::Global, 4, 4) }];
    expect(example(&[(Metric::DramThroughput, 5)], &lines), Cause::MemoryLatency, Some(7), "not the limit");
    expect(example(&[(Metric::DramThroughput, 45)], &lines), Cause::DramBandwidth, Some(7), "busy 45%");
}

#[test]
fn a_missing_metric_never_moves_the_blame() {
    let cause = |metric| Some(bottlenecks(&streaming().without(&[metric]).totals(), &h100()).first()?.cause);
    assert_eq!([Metric::DramThroughput, Metric::LdsThroughput].map(cause), [None, Some(Cause::DramBandwidth)]);
    for metric in all_metrics() {
        assert!(cause(metric).is_none_or(|cause| cause == Cause::DramBandwidth), "{metric:?}");
    }
}

#[test]
fn a_launch_that_did_nothing_still_has_a_diagnosis_with_real_numbers() {
    let nothing = [Metric::Cycles, Metric::ActiveCycles, Metric::TheoreticalOccupancy].map(|metric| (metric, 0));
    for gpu in ["h100", "mi50", "rx-6900-xt", "radeon-r600"].map(|name| Gpu::load(name).unwrap()) {
        for (duration_ns, lines) in [(0, vec![]), (1 << 40, vec![]), (5000, vec![stalled(1, Stall::Wait)])] {
            let mut totals = Example { blocks: 1, ..example(&nothing, &lines) }.totals();
            totals.duration_ns = duration_ns;
            let found = bottlenecks(&totals, &gpu);
            let is_real = |text: &str| !text.contains("NaN") && !text.contains("inf");
            assert!(!found.is_empty(), "{totals:?}");
            assert!(found.iter().all(|each| (0.0..=1.0).contains(&each.share) && is_real(&each.text)), "{found:?}");
        }
    }
}
