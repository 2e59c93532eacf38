//! Texture units, warpgroup products, asynchronous copies and graphs.

use softwarp_report::Metric;

use super::Probe;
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
fn a_graphs_branches_overlap() {
    let probe = probe("graph_branches", &[]);
    probe.expect("three", probe.told["one"], 0.15);
}
