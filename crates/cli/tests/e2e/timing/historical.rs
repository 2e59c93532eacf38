//! The GeForce 8800 and R600.

use serde_json::json;
use softwarp_report::{Action, Metric};

use super::{Probe, assert_near};

const G80: &str = "geforce-8800";
const R600: &str = "radeon-r600";

#[test]
fn on_the_8800_a_warps_instruction_takes_four_clocks() {
    let probe = Probe::on(G80, "historical:pipes", &[]);
    probe.expect("fp32.one_warp", 4, 0.05);
    probe.expect("fp32.lanes", 8, 0.03);
    probe.expect("fp32.latency", probe.gpu.pipes.fp32.latency_cycles, 0.03);
    probe.expect("special.one_warp", 16, 0.03);
    probe.expect("special.lanes", 2, 0.03);
}

#[test]
fn on_the_8800_a_half_warp_coalesces_only_in_order_and_aligned() {
    let probe = Probe::on(G80, "historical:coalescing", &[]);
    let sectors = [0, 1, 2].map(|launch| probe.metric(launch, Metric::GlobalSectors(Action::Load)));
    assert_eq!(sectors, [4.0, 32.0, 32.0]);
}

#[test]
fn on_the_8800_each_half_warp_has_16_banks() {
    let probe = Probe::on(G80, "historical:banks", &[]);
    assert_eq!(
        [0, 1, 2, 3].map(|launch| probe.metric(launch, Metric::SharedWavefronts(Action::Load))),
        [2.0, 4.0, 32.0, 2.0]
    );
}

#[test]
fn only_read_only_loads_are_cached() {
    for preset in [G80, R600] {
        let probe = Probe::on(preset, "historical:caches", &[]);
        // With no L2, code comes from DRAM too.
        let [plain, read_only] = [0, 1].map(|launch| probe.metric(launch, Metric::DramReadBytes));
        assert_eq!(plain - read_only, if preset == G80 { 6400.0 } else { 3200.0 } - 32.0);
        assert!(read_only <= 32.0 + 256.0);
        assert!(probe.cycles(1) < 0.7 * probe.cycles(0));
    }
}

#[test]
fn on_r600_a_chain_fills_one_slot_of_five_and_independent_work_more() {
    let probe = Probe::on(R600, "historical:slots", &[]);
    // Eight wavefronts, each four clocks on the 16 units.
    for (launch, (name, slots)) in [("one", 1.0), ("two", 2.0), ("many", 5.0), ("special", 1.0)].into_iter().enumerate()
    {
        assert_near(name, probe.metric(launch, Metric::SlotUtilisation), 20.0 * slots, 0.06);
        probe.expect(name, 8.0 * 4.0 / slots, 0.08);
    }
}

#[test]
fn on_r600_two_warps_are_one_wavefront() {
    let probe = Probe::on(R600, "historical:wavefronts", &[]);
    let [half, whole, split] = [0, 1, 2].map(|launch| probe.metric(launch, Metric::Instructions));
    assert_eq!(half, whole);
    assert_near("the instructions", split, 2.0 * whole, 0.02);
    assert_near("the cycles", probe.cycles(1), probe.cycles(0), 0.05);
    assert_eq!([0, 1, 2].map(|launch| probe.metric(launch, Metric::ActiveLanes).round()), [32.0, 64.0, 32.0]);
    assert_eq!([0, 1, 2].map(|launch| probe.metric(launch, Metric::DivergentBranches)), [0.0, 0.0, 1.0]);
    Probe::on(R600, "historical:waiting", &[]).expect("flag", 7, 0.0);
}

#[test]
fn the_profile_names_what_was_emulated() {
    for (preset, plain, all) in [
        (G80, json!(null), json!(["atomics", "fp64", "shuffles"])),
        (R600, json!(["shared-memory"]), json!(["atomics", "fp64", "shared-memory", "shuffles"])),
    ] {
        let probe = Probe::on(preset, "historical:emulated", &[]);
        assert_eq!([&probe.launches[0]["emulated"], &probe.launches[1]["emulated"]], [&plain, &all]);
        probe.expect("sum", (0..96).map(|thread| (95 - (thread ^ 1)) * thread).sum::<u32>(), 0.0);
        probe.expect("warp", 32, 0.0);
        probe.outcome.expect_told(&["today's PTX", &probe.gpu.product]);
    }
}
