//! The time of a host routine: what a tuned library would take for its arithmetic and its bytes.
//!
//! It is a formula, and nothing is simulated. It knows nothing of tiles, so it is optimistic for an awkward shape.

use softwarp_arch::Gpu;
use softwarp_report::Precision;

use crate::roofline::COLD_MISSES;
use crate::time::{Clock, Cycle};

/// The share of a pipe's peak that a library sustains. With the bytes' time added to it, this is fitted to cuBLAS on
/// an H100: see the test.
const EFFICIENCY: f64 = 0.82;

/// The type of a routine's factors, and whether tensor cores may multiply them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arithmetic {
    #[default]
    Fp32,
    Fp64,
    TensorFp64,
    TensorTf32,
    TensorFp16,
    TensorBf16,
    TensorFp8,
    TensorInt8,
}

#[derive(Clone, Debug, Default)]
pub struct RoutineWork {
    pub arithmetic: Arithmetic,
    /// A multiply-add counts as two.
    pub operations: u64,
    pub transfers: Vec<RoutineTransfer>,
}

/// What a routine reads or writes of one operand.
#[derive(Clone, Copy, Debug)]
pub struct RoutineTransfer {
    pub physical: u64,
    /// From its first byte to its last.
    pub span: u64,
    pub bytes: u64,
    pub is_write: bool,
}

impl Arithmetic {
    /// The multiply-adds of an SM in a cycle, on the fastest unit that the GPU has for them.
    pub fn rate(self, gpu: &Gpu) -> (Precision, f64) {
        let (pipes, capability) = (&gpu.pipes, gpu.compute_capability);
        let tensor = f64::from(if capability.0 == 9 { pipes.warpgroup.lanes } else { pipes.tensor.lanes });
        let fp64 = f64::from(pipes.fp64.lanes);
        match self {
            // Only the chips with a full FP64 pipe multiply it faster on their tensor cores.
            Self::TensorFp64 if capability >= (8, 0) && capability.1 == 0 => (Precision::Tensor, 2.0 * fp64),
            Self::Fp64 | Self::TensorFp64 => (Precision::Fp64, fp64),
            Self::TensorTf32 if capability >= (8, 0) => (Precision::Tensor, tensor / 2.0),
            Self::TensorFp16 if capability >= (7, 0) => (Precision::Tensor, tensor),
            Self::TensorBf16 if capability >= (8, 0) => (Precision::Tensor, tensor),
            Self::TensorFp8 if capability >= (8, 9) => (Precision::Tensor, 2.0 * tensor),
            Self::TensorInt8 if capability >= (7, 5) => (Precision::Tensor, 2.0 * tensor),
            _ => (Precision::Fp32, pipes.fp32.lanes.into()),
        }
    }
}

impl RoutineWork {
    pub fn bytes(&self) -> u64 {
        self.transfers.iter().map(|transfer| transfer.bytes).sum()
    }

    /// `from_dram` of its bytes miss L2. It leaves out [`crate::launch_overhead`].
    pub fn cycles(&self, gpu: &Gpu, from_dram: u64) -> Cycle {
        let clock = Clock::of(gpu);
        let peak = 2.0 * self.arithmetic.rate(gpu).1 * f64::from(gpu.sm.count);
        let l2_rate = f64::from(gpu.l2.slices) * f64::from(gpu.l2.slice_bytes_per_cycle) * f64::from(gpu.l2.clock_mhz);
        let dram_rate = crate::memory::sustained_dram_rate(gpu).max(1) as f64;
        let microseconds = (from_dram as f64 / dram_rate).max(self.bytes() as f64 / (EFFICIENCY * l2_rate));
        let miss = u64::from(gpu.l2.latency_cycles) + clock.cycles(gpu.dram.latency_ns);
        (self.operations as f64 / (EFFICIENCY * peak) + microseconds * f64::from(clock.mhz) + COLD_MISSES * miss as f64)
            as Cycle
            + Cycle::from(gpu.launch.block_cycles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn teraflops(gpu: &str, arithmetic: Arithmetic, size: u64, element_bytes: u64) -> f64 {
        let (gpu, bytes) = (Gpu::load(gpu).unwrap(), 3 * size * size * element_bytes);
        let transfers = vec![RoutineTransfer { physical: 0, span: bytes, bytes, is_write: false }];
        let work = RoutineWork { arithmetic, operations: 2 * size.pow(3), transfers };
        let cycles = work.cycles(&gpu, bytes) + crate::launch_overhead(&gpu, false);
        work.operations as f64 / Clock::of(&gpu).nanoseconds(cycles) as f64 / 1e3
    }

    /// The figures are from the READMEs of pranjalssh/fast.cu@38eb642 and HamzaElshafie/h100_gemm@3788686.
    #[test]
    fn a_large_product_on_an_h100_is_within_5_percent_of_cublas() {
        let measured = [
            (Arithmetic::TensorBf16, 4096, 2, 716.0),
            (Arithmetic::TensorBf16, 8192, 2, 795.0),
            (Arithmetic::Fp32, 4096, 4, 51.5),
        ];
        for (arithmetic, size, bytes, card) in measured {
            let model = teraflops("h100", arithmetic, size, bytes);
            assert!((model / card - 1.0).abs() < 0.05, "{arithmetic:?} at {size}: {model}");
        }
    }

    #[test]
    fn a_type_that_the_tensor_cores_lack_runs_at_the_rate_of_fp32() {
        assert_eq!(teraflops("v100", Arithmetic::TensorBf16, 4096, 2), teraflops("v100", Arithmetic::Fp32, 4096, 2));
        assert!(
            teraflops("v100", Arithmetic::TensorFp16, 4096, 2) > 5.0 * teraflops("v100", Arithmetic::Fp32, 4096, 2)
        );
    }
}
