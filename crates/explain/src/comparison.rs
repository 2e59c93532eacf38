//! What `softwarp diff` compares between two kernels.

use softwarp_report::{Action, Metric, Space};

use crate::Totals;
use crate::numbers::{bytes, duration, or_missing, ratio, whole};

/// A row for each measure that reads differently: its label, its value before and its value after.
pub fn differences(before: &Totals, after: &Totals) -> Vec<Vec<String>> {
    // A kernel and a library call have only their first measures in common.
    let pairs = measures(before).into_iter().zip(measures(after));
    let differing = pairs.filter(|(before, after)| before.0 == after.0 && before.1 != after.1);
    differing.map(|((label, before), (_, after))| vec![label.to_owned(), before, after]).collect()
}

fn measures(totals: &Totals) -> Vec<(&'static str, String)> {
    let shape = &totals.shape;
    if let Some(call) = &shape.call {
        let (launches, time) = (whole(totals.launches as f64), duration(totals.mean_ns()));
        let (cycles, operations) = (totals.show(Metric::Cycles), whole(call.operations as f64));
        return vec![
            ("launches", launches),
            ("cycles", cycles),
            ("time", time),
            ("operations", operations),
            ("operands", bytes(call.bytes as f64)),
        ];
    }
    let sectors =
        |action| totals.transactions(Space::Global, action).map_or("-".to_owned(), |(actual, _)| ratio(actual));
    vec![
        ("launches", whole(totals.launches as f64)),
        ("cycles", totals.show(Metric::Cycles)),
        ("time", duration(totals.mean_ns())),
        ("blocks", whole(shape.blocks() as f64)),
        ("threads per block", whole(shape.threads().into())),
        ("registers", or_missing(shape.registers.map(f64::from), whole)),
        ("shared memory", or_missing(shape.shared_bytes.map(f64::from), bytes)),
        ("occupancy", totals.show(Metric::AchievedOccupancy)),
        ("instructions", totals.show(Metric::Instructions)),
        ("active lanes", or_missing(totals.active_lanes(), ratio)),
        ("sectors per load", sectors(Action::Load)),
        ("sectors per store", sectors(Action::Store)),
        ("local requests", or_missing(totals.sum([Action::Load, Action::Store].map(Metric::LocalRequests)), whole)),
        ("bank conflicts", or_missing(totals.bank_conflicts(), whole)),
        ("L1 hit rate", totals.show(Metric::L1HitRate)),
        ("L2 hit rate", totals.show(Metric::L2HitRate)),
        ("DRAM traffic", or_missing(totals.dram_bytes(), bytes)),
    ]
}
