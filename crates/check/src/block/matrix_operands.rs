//! Which operands of a matrix instruction are floats that can hold a NaN or an infinity.

use std::ops::Range;

use softwarp_exec::observe::{CHUNK, MAX_CHUNKS, Step, positions};
use softwarp_ir::tensor_memory::{TensorMemoryOp, Verb};
use softwarp_ir::wave_product::{Element, WaveProduct};
use softwarp_ir::{Accumulator, BlockScale, FloatType, Mma, Multiplicand, Op, WarpOp, WaveOp};

use crate::code::CheckedKernel;

pub(super) struct MatrixOperands {
    pub result: FloatType,
    /// By their positions among the sources.
    pub inputs: Vec<(FloatType, Range<usize>)>,
    /// How many lanes make one product.
    pub lanes: usize,
}

impl MatrixOperands {
    /// `None` unless the step gives the sums of a product of floats.
    pub fn of(step: &Step, kernel: &CheckedKernel) -> Option<Self> {
        let count = |slots| positions(slots).last().map_or(0, |(operand, _)| operand + 1);
        let sources = count(step.sources());
        match step.op {
            Op::Warp(WarpOp::Mma(product)) => Self::of_warp(&product, sources),
            Op::Warp(WarpOp::ScaledMma(product, _)) => Self::of_warp(&product, sources - BlockScale::SOURCES),
            Op::Wave(WaveOp::Product(product)) => {
                Self::of_wave(&product, sources - usize::from(product.sparse), count(step.dests()))
            }
            // Sums that are left in tensor memory are first seen as they are loaded.
            Op::TensorMemory(TensorMemoryOp { verb: Verb::Load(fragment), .. })
                if kernel.sums_floats_in_tensor_memory =>
            {
                let result = if fragment.packed { FloatType::F16x2 } else { FloatType::F32 };
                Some(Self { result, inputs: Vec::new(), lanes: CHUNK })
            }
            _ => None,
        }
    }

    /// The addends end at `end`.
    fn of_warp(product: &Mma, end: usize) -> Option<Self> {
        let of_sums = |sum| match sum {
            Accumulator::F16 => Some(FloatType::F16x2),
            Accumulator::F32 => Some(FloatType::F32),
            Accumulator::F64(_) => Some(FloatType::F64),
            Accumulator::S32 { .. } => None,
        };
        let addends = end - usize::from(product.rows) * usize::from(product.columns) * product.addend.per_tile();
        let factors =
            factor_type(product.factors[0]).filter(|_| !product.is_asynchronous() && product.sparse.is_none());
        let inputs = [(of_sums(product.addend)?, addends..end)].into_iter().chain(factors.map(|ty| (ty, 1..addends)));
        Some(Self { result: of_sums(product.result)?, inputs: inputs.collect(), lanes: CHUNK })
    }

    /// Products of doubles are not followed, since each is two separate operands.
    fn of_wave(product: &WaveProduct, end: usize, sums: usize) -> Option<Self> {
        let result = match product.sum {
            Element::Half => FloatType::F16x2,
            Element::Bfloat => FloatType::Bf16x2,
            Element::Single => FloatType::F32,
            Element::Double | Element::Integer | Element::SaturatedInteger => return None,
        };
        let factors = factor_type(product.factors[0]).map(|ty| (ty, 0..end - sums));
        let inputs = [(result, end - sums..end)].into_iter().chain(factors).collect();
        Some(Self { result, inputs, lanes: CHUNK * MAX_CHUNKS })
    }
}

fn factor_type(factor: Multiplicand) -> Option<FloatType> {
    match factor {
        Multiplicand::F16 => Some(FloatType::F16x2),
        Multiplicand::Bf16 => Some(FloatType::Bf16x2),
        Multiplicand::Tf32 => Some(FloatType::F32),
        Multiplicand::F64 => Some(FloatType::F64),
        _ => None,
    }
}
