//! The page's roofline chart: a launch's arithmetic rate, and the limits that compute and bandwidth set on it.

use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::Metric;

use super::rounded;
use crate::arithmetic::{Arithmetic, sm_cycles_per_ns};
use crate::{Nouns, Totals};

struct KernelWork {
    name: String,
    operations: f64,
    /// Operations per nanosecond.
    peak: f64,
}

/// Plots the precision that would take longest at its peak, or all instructions if there is no floating-point work.
/// `None` if the profile lacks one of the counts.
pub fn of(totals: &Totals, gpu: &Gpu) -> Option<Value> {
    let (work, unit) = match Arithmetic::of(totals, gpu)?.first() {
        Some(work @ &Arithmetic { operations, peak, .. }) => {
            (KernelWork { name: format!("{} arithmetic", work.name()), operations, peak }, "GFLOP/s")
        }
        None => (instructions(totals, gpu)?, "billion a second"),
    };
    let sector = f64::from(gpu.l1.sector_bytes);
    let l1 = f64::from(gpu.l1.line_bytes * gpu.design().compute_units) * sm_cycles_per_ns(gpu);
    let l2 = f64::from(gpu.l2.slices) * f64::from(gpu.l2.slice_bytes_per_cycle) * f64::from(gpu.l2.clock_mhz) / 1e3;
    let levels = [
        ("DRAM", gpu.memory.megabytes_per_second() as f64 / 1e3, totals.dram_bytes()?),
        ("L2", l2, totals.get(Metric::L2Sectors)? * sector),
        (Nouns::of(gpu).l1, l1, totals.get(Metric::L1Sectors)? * sector),
    ];
    let level = |(name, bandwidth, bytes): (&str, f64, f64)| {
        let intensity = (bytes > 0.0 && work.operations > 0.0).then(|| rounded(work.operations / bytes));
        json!({ "name": name, "bandwidth": rounded(bandwidth), "intensity": intensity })
    };
    Some(json!({
        "work": work.name,
        "unit": unit,
        "rate": rounded(work.operations / totals.mean_ns()),
        "peak": rounded(work.peak),
        "levels": Vec::from_iter(levels.into_iter().take(if gpu.design().memory.has_data_cache { 3 } else { 1 }).map(level)),
    }))
}

fn instructions(totals: &Totals, gpu: &Gpu) -> Option<KernelWork> {
    let lanes_per_cycle = f64::from(gpu.sm.sub_cores * totals.shape.lanes(gpu)) / f64::from(gpu.issue_cycles());
    Some(KernelWork {
        name: "instructions, having no floating-point work".to_owned(),
        operations: totals.get(Metric::ThreadInstructions)?,
        peak: lanes_per_cycle * sm_cycles_per_ns(gpu),
    })
}
