//! A launch's floating-point operations, and the most that its GPU can do.

use softwarp_arch::Gpu;
use softwarp_report::{Metric, Pipe, Precision};

use crate::Totals;
use crate::numbers::share;

#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub precision: Precision,
    /// Of the average launch.
    pub operations: f64,
    /// Operations per nanosecond.
    pub rate: f64,
    pub peak: f64,
}

impl Arithmetic {
    /// The precisions that are used, the nearest to its peak first. `None` if the profile lacks one of the counts.
    pub fn of(totals: &Totals, gpu: &Gpu) -> Option<Vec<Self>> {
        let mut all =
            Precision::ALL.iter().map(|&each| Self::in_precision(totals, gpu, each)).collect::<Option<Vec<_>>>()?;
        all.retain(|work| work.operations > 0.0 && work.peak > 0.0);
        all.sort_by(|a, b| b.share_of_peak().total_cmp(&a.share_of_peak()));
        Some(all)
    }

    fn in_precision(totals: &Totals, gpu: &Gpu, precision: Precision) -> Option<Self> {
        let operations = totals.get(Metric::Operations(precision))?;
        let (rate, fused) =
            (share(operations, totals.mean_ns()), |lanes: u32| 2.0 * f64::from(lanes) * sm_cycles_per_ns(gpu));
        let peak = match precision {
            Precision::Fp16 => 2.0 * fused(gpu.pipes.fp16.lanes),
            Precision::Fp32 => f64::from(gpu.design().vliw_slots.unwrap_or(1)) * fused(gpu.pipes.fp32.lanes),
            Precision::Fp64 => fused(gpu.pipes.fp64.lanes),
            // The peak depends on the type and the instruction, so it is derived from the pipe's utilisation.
            Precision::Tensor => share(rate, totals.share(Metric::PipeUtilisation(Pipe::Tensor))?),
        };
        Some(Self { precision, operations, rate, peak })
    }

    pub fn share_of_peak(self) -> f64 {
        share(self.rate, self.peak)
    }

    pub fn name(self) -> &'static str {
        match self.precision {
            Precision::Fp16 => "FP16",
            Precision::Fp32 => "FP32",
            Precision::Fp64 => "FP64",
            Precision::Tensor => "tensor",
        }
    }
}

/// Of all SMs together.
pub fn sm_cycles_per_ns(gpu: &Gpu) -> f64 {
    f64::from(gpu.sm.count) * f64::from(gpu.sm.clock_mhz) / 1e3
}
