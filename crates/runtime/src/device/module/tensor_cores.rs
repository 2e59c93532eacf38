//! Gives a kernel's matrix instructions the rounding of a GPU's tensor cores.

use softwarp_arch::TensorCores;
use softwarp_ir::tensor_memory::{Kind, TensorMemoryOp, Verb};
use softwarp_ir::{Accumulator, Kernel, Multiplicand, Op, Summation, WarpOp};

pub fn set_summations(kernel: &mut Kernel, cores: &TensorCores) {
    let blocks = kernel.functions.iter_mut().flat_map(|function| &mut function.blocks);
    for inst in blocks.flat_map(|block| &mut block.insts) {
        match &mut inst.op {
            Op::Warp(WarpOp::Mma(product)) if matches!(product.result, Accumulator::F16 | Accumulator::F32) => {
                let as_halves = product.factors[0].bits() == 8 && cores.fp8_mma_as_f16 && !product.is_asynchronous();
                let factor = if as_halves { Multiplicand::F16 } else { product.factors[0] };
                product.summation = Summation { as_halves, ..summation(cores, factor, product.accumulator()) };
            }
            Op::Warp(WarpOp::QuadMma(product)) if !cores.m8n8k4_as_fp32 => {
                product.summation = Some(summation(cores, Multiplicand::F16, product.accumulator()));
            }
            Op::TensorMemory(TensorMemoryOp { verb: Verb::Mma(product), .. }) => {
                let factor = match product.kind {
                    Kind::F16 => Multiplicand::F16,
                    Kind::Tf32 => Multiplicand::Tf32,
                    _ => Multiplicand::E4m3,
                };
                product.summation = summation(cores, factor, Accumulator::F32);
                product.f16_min_exponent = cores.f16_min_exponent as i16;
            }
            _ => {}
        }
    }
}

fn summation(cores: &TensorCores, factor: Multiplicand, accumulator: Accumulator) -> Summation {
    let all_halves = (factor, accumulator) == (Multiplicand::F16, Accumulator::F16);
    Summation {
        group: (cores.group_products * Multiplicand::F16.bits() / factor.bits()) as u8,
        kept_bits: if factor.bits() == 8 { cores.fp8_kept_bits } else { cores.kept_bits } as u8,
        min_exponent: if all_halves { cores.f16_min_exponent } else { cores.min_exponent } as i16,
        as_halves: false,
    }
}
