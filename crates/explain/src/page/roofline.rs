//! A launch's rate of work, and the limits on it.

use serde_json::{Value, json};
use softwarp_arch::Gpu;
use softwarp_report::{Pipe, Precision, metrics};

use super::summary::rounded;
use crate::numbers::share;
use crate::{Nouns, Totals};

/// Of the arithmetic that would take longest at its peak. With none, of all instructions.
pub fn of(totals: &Totals, gpu: &Gpu) -> Value {
    let (sm_cycles, nanoseconds) = (f64::from(gpu.sm.count) * f64::from(gpu.sm.clock_mhz) / 1e3, totals.mean_ns());
    let slots = f64::from(gpu.vliw_slots().unwrap_or(1));
    let kinds = Precision::ALL.map(|precision| {
        let operations = totals.get(&metrics::operations(precision));
        let fused = |lanes: u32| 2.0 * f64::from(lanes) * sm_cycles;
        match precision {
            Precision::Fp16 => ("FP16 arithmetic", operations, 2.0 * fused(gpu.pipes.fp16.lanes)),
            Precision::Fp32 => ("FP32 arithmetic", operations, slots * fused(gpu.pipes.fp32.lanes)),
            Precision::Fp64 => ("FP64 arithmetic", operations, fused(gpu.pipes.fp64.lanes)),
            // It depends on the type and the instruction, so it comes from how busy they kept the pipe.
            Precision::Tensor => (
                "tensor arithmetic",
                operations,
                share(operations / nanoseconds, totals.share(&metrics::pipe_share(Pipe::Tensor))),
            ),
        }
    });
    let longest = kinds
        .into_iter()
        .filter(|(_, operations, peak)| *operations > 0.0 && *peak > 0.0)
        .max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
    let issue_peak = f64::from(gpu.sm.sub_cores * totals.shape.lanes(gpu)) / f64::from(gpu.issue_cycles()) * sm_cycles;
    let (work, operations, peak) = longest.unwrap_or((
        "instructions, having no floating-point work",
        totals.get(metrics::THREAD_INSTRUCTIONS),
        issue_peak,
    ));
    let sector = f64::from(gpu.l1.sector_bytes);
    let l2 = f64::from(gpu.l2.slices) * f64::from(gpu.l2.slice_bytes_per_cycle) * f64::from(gpu.l2.clock_mhz) / 1e3;
    let levels = [
        ("DRAM", gpu.memory.megabytes_per_second() as f64 / 1e3, totals.dram_bytes()),
        ("L2", l2, totals.get(metrics::L2_SECTORS) * sector),
        (
            Nouns::of(gpu).l1,
            f64::from(gpu.l1.line_bytes * gpu.compute_units()) * sm_cycles,
            totals.get(metrics::L1_SECTORS) * sector,
        ),
    ];
    let level = |(name, bandwidth, bytes): (&str, f64, f64)| json!({ "name": name, "bandwidth": rounded(bandwidth), "intensity": (bytes > 0.0 && operations > 0.0).then(|| rounded(operations / bytes)) });
    json!({
        "work": work,
        "unit": if longest.is_some() { "GFLOP/s" } else { "billion a second" },
        "rate": rounded(operations / nanoseconds),
        "peak": rounded(peak),
        "levels": Vec::from_iter(levels.into_iter().take(if gpu.historical.is_some() { 1 } else { 3 }).map(level)),
    })
}
