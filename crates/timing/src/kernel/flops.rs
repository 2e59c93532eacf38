//! The floating-point operations in an instruction, for a roofline.

use softwarp_ir::{Alu, Factor, FloatOp, FloatType, Inst, MathStep, Op, WarpOp};
use softwarp_report::Precision;

/// For each lane. A fused multiply-add is two, and as in Nsight Compute, only additions and multiplications count.
pub fn operations(insts: &[Inst]) -> Option<(Precision, u32)> {
    let of = |inst: &Inst| match inst.op {
        Op::Alu(Alu::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul, ty, _)) => Some(scalar(ty, 1)),
        Op::Alu(Alu::Float(FloatOp::Fma, ty, _) | Alu::Math(MathStep::DivFma, ty, _)) => Some(scalar(ty, 2)),
        Op::Warp(WarpOp::Product(product)) => {
            let depth =
                (u32::from(product.depth) * 4 * product.factors[0].per_lane()) << u32::from(product.sparse.is_some());
            let is_bits = matches!(product.factors[0], Factor::Bit | Factor::XorBit);
            (!is_bits).then(|| {
                (Precision::Tensor, 2 * 64 * u32::from(product.rows) * u32::from(product.columns) * depth / 32)
            })
        }
        Op::Warp(WarpOp::QuadProduct(_)) => Some((Precision::Tensor, 2 * 4 * 8 * 8 * 4 / 32)),
        _ => None,
    };
    insts
        .iter()
        .filter_map(of)
        .reduce(|(precision, sum), (other, more)| (precision, if other == precision { sum + more } else { sum }))
}

fn scalar(ty: FloatType, operations: u32) -> (Precision, u32) {
    match ty {
        FloatType::F64 => (Precision::Fp64, operations),
        FloatType::F32 => (Precision::Fp32, operations),
        FloatType::F16x2 | FloatType::Bf16x2 => (Precision::Fp16, 2 * operations),
        _ => (Precision::Fp16, operations),
    }
}
