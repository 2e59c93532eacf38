//! Texture units, warpgroup products, asynchronous copies and graphs.

use softwarp_report::{Action, Metric, Precision};

use super::{Probe, assert_near};
use crate::support::Build;

fn probe(case: &str, changes: &[&str]) -> Probe {
    Probe::run("h100", (Build::new("timing/units.cu").flags(&["-arch=compute_90a"]), case), changes, &[], &[])
}

#[test]
fn texture_units_filter_at_their_rate() {
    for lanes in [4, 2] {
        let probe = probe("textures", &[&format!("pipes.texture.lanes={lanes}")]);
        probe.expect("lanes", lanes, 0.05);
        assert_eq!(probe.metric(0, Metric::TextureRequests), 256.0 * 32.0);
    }
}

#[test]
fn warpgroup_products_reach_their_peak() {
    for lanes in [512, 256] {
        probe("warpgroups", &[&format!("pipes.warpgroup.lanes={lanes}")]).expect("lanes", lanes, 0.05);
    }
}

#[test]
fn only_the_wait_for_an_asynchronous_copy_takes_its_latency() {
    let probe = probe("asynchronous_copy", &[]);
    let latency = f64::from(probe.gpu.l2.latency_cycles);
    assert!(probe.told["issued"] < latency / 2.0 && probe.told["arrived"] > 0.9 * latency, "{}", probe.outcome);
}

#[test]
fn a_product_counts_its_operations() {
    let operations = probe("warpgroups", &[]).metric(0, Metric::Operations(Precision::Tensor));
    assert_eq!(operations, 1024.0 * 2.0 * 64.0 * 8.0 * 16.0);
}

#[test]
fn an_mbarrier_takes_no_atomics_and_its_waiting_warp_issues_nothing() {
    let probe = probe("mbarriers", &[]);
    assert_eq!(probe.metric(0, Metric::SharedWavefronts(Action::Atomic)), 0.0);
    assert_eq!(probe.metric(0, Metric::Instructions), probe.metric(1, Metric::Instructions));
    assert_near("the added time", probe.metric(1, Metric::Duration) - probe.metric(0, Metric::Duration), 1400.0, 0.05);
}

#[test]
fn a_bulk_copy_has_its_own_latency_and_its_sectors_are_no_lanes() {
    let [quick, slow] =
        [0, 1000].map(|cycles| probe("bulk_copy", &[&format!("asynchronous.bulk_copy_cycles={cycles}")]));
    assert_near("the added cycles", slow.told["arrived"] - quick.told["arrived"], 1000.0, 0.02);
    assert_eq!(quick.metric(0, Metric::GlobalSectors(Action::Load)), 0.0);
    let accesses =
        quick.launches[0]["lines"].as_array().unwrap().iter().flat_map(|line| line["accesses"].as_array().unwrap());
    let copied =
        Vec::from_iter(accesses.filter(|each| each["through"] == "bulk-copy").map(|each| &each["transactions"]));
    assert_eq!(copied, [4]);
}

#[test]
fn a_graphs_branches_overlap() {
    let probe = probe("graph_branches", &[]);
    probe.expect("three", probe.told["one"], 0.15);
}
