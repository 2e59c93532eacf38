//! The page's roofline chart: a launch's arithmetic rate, and the limits that compute and bandwidth set on it.

use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::{Metric, Pipe, Precision};

use super::rounded;
use crate::numbers::share;
use crate::{Nouns, Totals};

struct KernelWork {
    name: &'static str,
    operations: f64,
    /// Operations per nanosecond.
    peak: f64,
}

/// Plots the precision that would take longest at its peak, or all instructions if there is no floating-point work.
/// `None` if the profile lacks one of the counts.
pub fn of(totals: &Totals, gpu: &Gpu) -> Option<Value> {
    let kinds = Precision::ALL.iter().map(|&each| arithmetic(totals, gpu, each)).collect::<Option<Vec<_>>>()?;
    let used = kinds.into_iter().filter(|work| work.operations > 0.0 && work.peak > 0.0);
    let (work, unit) = match used.max_by(|a, b| (a.operations / a.peak).total_cmp(&(b.operations / b.peak))) {
        Some(longest) => (longest, "GFLOP/s"),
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

fn arithmetic(totals: &Totals, gpu: &Gpu, precision: Precision) -> Option<KernelWork> {
    let operations = totals.get(Metric::Operations(precision))?;
    let fused = |lanes: u32| 2.0 * f64::from(lanes) * sm_cycles_per_ns(gpu);
    let (name, peak) = match precision {
        Precision::Fp16 => ("FP16 arithmetic", 2.0 * fused(gpu.pipes.fp16.lanes)),
        Precision::Fp32 => {
            ("FP32 arithmetic", f64::from(gpu.design().vliw_slots.unwrap_or(1)) * fused(gpu.pipes.fp32.lanes))
        }
        Precision::Fp64 => ("FP64 arithmetic", fused(gpu.pipes.fp64.lanes)),
        // The peak depends on the type and the instruction, so it is derived from the pipe's utilisation.
        Precision::Tensor => {
            let utilisation = totals.share(Metric::PipeUtilisation(Pipe::Tensor))?;
            ("tensor arithmetic", share(operations / totals.mean_ns(), utilisation))
        }
    };
    Some(KernelWork { name, operations, peak })
}

fn instructions(totals: &Totals, gpu: &Gpu) -> Option<KernelWork> {
    let lanes_per_cycle = f64::from(gpu.sm.sub_cores * totals.shape.lanes(gpu)) / f64::from(gpu.issue_cycles());
    Some(KernelWork {
        name: "instructions, having no floating-point work",
        operations: totals.get(Metric::ThreadInstructions)?,
        peak: lanes_per_cycle * sm_cycles_per_ns(gpu),
    })
}

/// Of all SMs together.
fn sm_cycles_per_ns(gpu: &Gpu) -> f64 {
    f64::from(gpu.sm.count) * f64::from(gpu.sm.clock_mhz) / 1e3
}
