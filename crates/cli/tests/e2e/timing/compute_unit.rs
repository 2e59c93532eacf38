//! AMD's compute units, on real machine code.

use softwarp_report::{Action, Metric, Pipe, Stall};

use super::{Probe, assert_near};
use crate::support::{Build, Compiler, without_host_time};

const GCN: &str = "mi50";
const RDNA: &str = "rx-6900-xt";

fn probe_with(preset: &str, case: &str, changes: &[&str], flags: &[&str], options: &[&str]) -> Probe {
    let build = Build::new("timing/compute_unit.hip").compiler(Compiler::Hipcc).flags(flags);
    Probe::run(preset, (build, case), changes, options, &[])
}

const BOTH_TARGETS: &[&str] = &["--offload-arch=gfx906", "--offload-arch=gfx1030"];

fn probe(preset: &str, case: &str, changes: &[&str]) -> Probe {
    probe_with(preset, case, changes, BOTH_TARGETS, &[])
}

#[test]
fn hipcc_gcn_issues_once_in_four_clocks_to_each_unit() {
    let probe = probe(GCN, "issue", &[]);
    for (name, periods) in
        [("chain", 1), ("six_sums", 6), ("three_roots", 3 * 4), ("scalar_chain", 1), ("both_units", 4)]
    {
        probe.expect(name, 4 * periods, 0.05);
    }
    probe.expect("jump", 16, 0.02);
    // Four waves in each SIMD, whose scalar instructions go beside the others' vector ones.
    probe.expect("both_units.full", 4 * 2 * 4, 0.1);
    probe.expect("root_among_sums.full", 4 * (2 * 16 + 4 * 4), 0.02);

    let repeats = 2.0 * 512.0 * 16.0;
    assert_near("VALU", probe.metric(6, Metric::ValuInstructions), 2.0 * repeats, 0.03);
    assert_near("SALU", probe.metric(6, Metric::SaluInstructions), 2.0 * repeats, 0.03);
    let busy = [Pipe::Vector, Pipe::Scalar].map(|pipe| probe.metric(6, Metric::PipeUtilisation(pipe)));
    assert_near("the scalar unit's share", busy[1], busy[0], 0.03);
    // A work-group of 32 fills half a wave.
    assert_near("the lanes", probe.metric(0, Metric::ValuLaneUtilisation), 50.0, 0.01);
}

#[test]
fn hipcc_rdna_issues_in_every_clock_and_waits_for_results() {
    let probe = probe(RDNA, "issue", &["instruction_cache.prefetch_lines=256"]);
    let (gpu, scalar) = (&probe.gpu, probe.gpu.amd.as_ref().unwrap().scalar_latency_cycles);
    probe.expect("chain", gpu.pipes.fp32.latency_cycles, 0.05);
    probe.expect("six_sums", 6, 0.05);
    probe.expect("three_roots", 3 * 4, 0.05);
    probe.expect("scalar_chain", scalar, 0.1);
    probe.expect("jump", gpu.control.taken_branch_cycles, 0.02);
    // Eight waves in each SIMD. Roots have a unit of their own, which the sums hide behind.
    probe.expect("both_units.full", 8 * 2, 0.1);
    probe.expect("root_among_sums.full", 8 * 2 * 4, 0.1);
}

#[test]
fn hipcc_waves_of_64_take_two_clocks_on_rdna() {
    // HIP's headers refuse such waves, which matter to nothing that the program uses of them.
    let flags = ["--offload-arch=gfx1030", "-mwavefrontsize64", "-D__AMDGCN_WAVEFRONT_SIZE=32"];
    let probe = probe_with(RDNA, "issue", &[], &flags, &[]);
    probe.expect("six_sums", 2 * 6, 0.05);
    probe.expect("three_roots", 2 * 3 * 4, 0.05);
    assert_eq!(probe.metric(0, Metric::WaveSize), 64.0);
}

#[test]
fn hipcc_each_compute_unit_makes_one_pass_over_lds_in_a_clock() {
    for (preset, units) in [(GCN, 1), (RDNA, 2)] {
        let probe = probe(preset, "lds", &[]);
        for (stride, ways) in [(0, 1), (1, 1), (2, 2), (8, 8), (32, 32), (33, 1)] {
            probe.expect(&format!("stride.{stride}"), 1024 / 32 * ways / units, 0.05);
        }
        probe.expect("pairs", 2 * 1024 / 32 / units, 0.05);
        let conflicts = [1, 3].map(|launch| probe.metric(launch, Metric::BankConflicts(Action::Load)));
        assert_eq!(conflicts, [0.0, 7.0 * 32.0 * 2.0 * 512.0]);
    }
}

#[test]
fn hipcc_a_wave_waits_only_for_the_counter_that_it_names() {
    let slow = ["l1.latency_cycles=400", "shared.latency_cycles=300", "constant_cache.latency_cycles=200"];
    for preset in [GCN, RDNA] {
        let probe = probe(preset, "waits", &slow);
        probe.expect("lds_waits", 300, 0.03);
        probe.expect("scalar_waits", 200, 0.03);
        probe.expect("load_waits", 400, 0.03);
        probe.expect("load_waits_for_the_one_before", 400 / 2, 0.03);
        assert!(probe.told["load_waits_for_another_counter"] < 10.0, "{:?}", probe.told);
        // RDNA counts stores in `vscnt`.
        match preset {
            GCN => probe.expect("store_waits", 400 + probe.gpu.l2.latency_cycles, 0.03),
            _ => assert!(probe.told["store_waits"] < 12.0, "{:?}", probe.told),
        }
        assert!(probe.metric(2, Metric::Stall(Stall::LongScoreboard)) > 150.0);
    }
}

#[test]
fn hipcc_a_chain_of_loads_costs_the_latency_of_each_of_rdnas_levels() {
    let probe =
        probe(RDNA, "latency", &["memory.l2_bytes=524288", "infinity_cache.bytes=2097152", "l2.clock_mhz=2555"]);
    let gpu = &probe.gpu;
    let cycles = |nanoseconds: u32| nanoseconds * gpu.sm.clock_mhz / 1000;
    let (l0, l2) = (gpu.l1.latency_cycles + 3, gpu.l1.latency_cycles + 3 + gpu.l2.latency_cycles);
    let infinity = l2 + cycles(gpu.infinity_cache.as_ref().unwrap().latency_ns);
    let array = l0 + gpu.array_cache.as_ref().unwrap().latency_cycles;
    for (kib, latency) in
        [(8, l0), (64, array), (256, l2), (1024, infinity), (4096, infinity + cycles(gpu.dram.latency_ns))]
    {
        probe.expect(&format!("kib.{kib}"), latency, 0.03);
    }
    assert_near("the hit rate", probe.metric(1, Metric::ArrayCacheHitRate), 50.0, 0.02);
    assert_eq!([3, 4].map(|launch| probe.metric(launch, Metric::InfinityCacheHitRate).round()), [100.0, 0.0]);
}

#[test]
fn hipcc_a_racy_kernel_repeats_on_any_number_of_threads() {
    for preset in [GCN, RDNA] {
        let [one, three] =
            ["1", "3"].map(|threads| probe_with(preset, "race", &[], BOTH_TARGETS, &["--threads", threads]));
        let launch = &one.launches[0];
        assert_eq!(launch["metrics"][Metric::Instructions.name()], launch["warp_instructions"]);
        assert_eq!(launch["metrics"][Metric::ThreadInstructions.name()], launch["thread_instructions"]);
        assert_eq!((one.told, without_host_time(&one.launches)), (three.told, without_host_time(&three.launches)));
    }
}
