//! Whether a kernel takes about as long as its bytes or its arithmetic have to.

use softwarp_arch::Gpu;
use softwarp_report::{Metric, Pipe, Precision, Space};

use super::blame::fixed_ns;
use super::{Cause, Evidence};
use crate::Totals;
use crate::arithmetic::Arithmetic;
use crate::numbers::{bytes, duration, flops, percent, share};

/// No card sustains its peak, so this much of it is the floor, once the launch is under way.
const NEAR_PEAK: f64 = 0.8;
/// The most of the time that the launch's fixed cost may take.
const MOST_OVERHEAD: f64 = 0.15;
/// The most of DRAM's bytes that may be read twice, or be asked for by no lane.
const MOST_WASTE: f64 = 0.1;
/// Where FP64 is slower than FP32 by more than this, its use is the thing to question.
const FULL_RATE_FP64: u32 = 2;

/// Says so if it does. `cause` is its first.
pub fn reached(cause: Cause, totals: &Totals, evidence: &Evidence, gpu: &Gpu) -> Option<String> {
    let overhead = share(fixed_ns(gpu), totals.mean_ns());
    let is_near = |load: f64| overhead <= MOST_OVERHEAD && load >= NEAR_PEAK * (1.0 - overhead);
    let times = |load: f64| format!("{} of its {}", duration(load * totals.mean_ns()), duration(totals.mean_ns()));
    match cause {
        Cause::DramBandwidth => {
            let needed_sectors: u64 = totals
                .accesses()
                .filter(|(_, each)| each.space == Space::Global)
                .map(|(_, each)| each.ideal_transactions)
                .sum();
            let asked_for = needed_sectors as f64 * f64::from(gpu.l1.sector_bytes) / totals.launches as f64;
            let needed = asked_for.min(evidence.dram_bytes - totals.get(Metric::DramRereadBytes)?);
            (is_near(evidence.dram_throughput) && needed >= (1.0 - MOST_WASTE) * evidence.dram_bytes).then(|| {
                let (moved, times) = (bytes(evidence.dram_bytes), times(evidence.dram_throughput));
                format!(
                    "The kernel is at the memory roofline: it moves {moved} once, which at DRAM's peak takes {times}."
                )
            })
        }
        Cause::Pipe(Pipe::Fp16 | Pipe::Fp32 | Pipe::Fp64 | Pipe::Tensor | Pipe::Vector) | Cause::InstructionIssue => {
            let work = *Arithmetic::of(totals, gpu)?.first()?;
            let is_slow =
                work.precision == Precision::Fp64 && FULL_RATE_FP64 * gpu.pipes.fp64.lanes < gpu.pipes.fp32.lanes;
            (is_near(work.share_of_peak()) && !is_slow).then(|| {
                let (rate, part, name) = (flops(work.rate), percent(work.share_of_peak()), work.name());
                format!("The kernel is at the compute roofline: {rate} is {part} of the {name} peak.")
            })
        }
        _ => None,
    }
}
