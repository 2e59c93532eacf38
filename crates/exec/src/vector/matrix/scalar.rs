//! The products that are written lane by lane, and left to the compiler to vectorise.

use softwarp_ir::scalar;
use softwarp_ir::scalar::dot::{self, Dot};
use softwarp_ir::{
    Accumulator, Alu, Conversion, FloatMode, FloatOp, FloatType, Multiplicand, Op, QuadMma, Rounding, Type, WarpOp,
};

use super::Operands;
use crate::lanes::CHUNK;
use crate::registers::{Row, Slot};
use crate::step::{Context, Outcome, Step};

#[inline(always)]
pub fn doubles(context: &mut Context, step: &Step) -> Outcome {
    let Op::Warp(WarpOp::Mma(product @ softwarp_ir::Mma { result: Accumulator::F64(rounding), .. })) = step.op else {
        step.misshapen()
    };
    let (Operands { factors: [a, b], addends, .. }, row_tiles) = (Operands::of(&product, step), product.rows as usize);
    let (mut registers, mode) = (context.registers.rows(), FloatMode { rounding, ..FloatMode::default() });
    for chunk in context.active.chunks() {
        let read = |slots: &[Slot], index: usize| -> [f64; CHUNK] {
            let (low, high) = (registers.get(slots[2 * index], chunk), registers.get(slots[2 * index + 1], chunk));
            std::array::from_fn(|lane| f64::from_bits(u64::from(high.0[lane]) << 32 | u64::from(low.0[lane])))
        };
        let mut sums = [[0.0; CHUNK]; 4];
        for (index, sums) in sums[..2 * row_tiles].iter_mut().enumerate() {
            *sums = read(addends, index);
            for block in 0..product.depth as usize {
                let (left, right) = (read(a, block * row_tiles + index / 2), read(b, block));
                for t in 0..4 {
                    let factors = |lane: usize| (left[lane / 4 * 4 + t], right[8 * (lane % 4) + 4 * (index % 2) + t]);
                    let old = *sums;
                    *sums = std::array::from_fn(|lane| factors(lane).0.mul_add(factors(lane).1, old[lane]));
                    if rounding != Rounding::NearestEven || sums.iter().any(|sum| sum.is_nan()) {
                        *sums = std::array::from_fn(|lane| {
                            let sources = [factors(lane).0, factors(lane).1, old[lane]].map(f64::to_bits);
                            f64::from_bits(scalar::evaluate_float(FloatOp::Fma, FloatType::F64, mode, sources))
                        });
                    }
                }
            }
        }
        for (index, slot) in step.dests().iter().enumerate() {
            let words = Row(sums[index / 2].map(|sum| (sum.to_bits() >> (32 * (index % 2))) as u32));
            registers.get_mut(*slot, chunk).take(context.active.in_chunk(chunk), &words);
        }
    }
    Ok(())
}

fn convert(from: FloatType, to: FloatType, bits: u32) -> u32 {
    let conversion =
        Conversion { from: Type::Float(from), to: Type::Float(to), mode: FloatMode::default(), whole: false };
    scalar::evaluate(Alu::Convert(conversion), [bits.into(), 0, 0, 0])[0] as u32
}

pub fn quad_product(context: &mut Context, step: &Step) -> Outcome {
    let Op::Warp(WarpOp::QuadMma(product)) = step.op else { step.misshapen() };
    for chunk in context.active.chunks() {
        let rows: Vec<Row> = step.sources()[1..].iter().map(|slot| context.registers.fetch(*slot, chunk)).collect();
        let half = |rows: &[Row], lane: usize, index: usize| {
            let bits = rows[index / 2].0[lane] >> (16 * (index % 2)) & 0xffff;
            f32::from_bits(convert(FloatType::F16, FloatType::F32, bits))
        };
        // By the product, by the row of A or the column of B, and by k.
        let (mut factors, mut sums) = ([[[[0.0; 4]; 8]; 4]; 2], [[[0.0; 8]; 8]; 4]);
        for lane in 0..CHUNK {
            let quads = lane % 16 / 4;
            for (side, index) in (0..2).flat_map(|side| (0..4).map(move |index| (side, index))) {
                let (line, k) = product.factor_place(side, lane, index);
                factors[side][quads][line][k] = half(&rows[2 * side..], lane, index);
            }
            for index in 0..8 {
                let (row, column) = QuadMma::sum_place(product.addend, lane, index);
                sums[quads][row][column] = match product.addend {
                    Accumulator::F16 => half(&rows[4..], lane, index),
                    _ => f32::from_bits(rows[4 + index].0[lane]),
                };
            }
        }
        let result = |lane: usize, index: usize| {
            let (quads, (row, column)) = (lane % 16 / 4, QuadMma::sum_place(product.result, lane, index));
            let terms = std::array::from_fn(|k| [factors[0][quads][row][k], factors[1][quads][column][k]]);
            let (addend, accumulator) = (sums[quads][row][column], product.accumulator());
            let sum = match product.summation {
                Some(summation) => {
                    Dot { factors: [Multiplicand::F16; 2], accumulator, summation }.evaluate(&terms, addend)
                }
                None => dot::without_tensor_cores(terms, addend, accumulator),
            };
            convert(
                FloatType::F32,
                if product.result == Accumulator::F16 { FloatType::F16 } else { FloatType::F32 },
                sum.to_bits(),
            )
        };
        for (index, slot) in step.dests().iter().enumerate() {
            let words = Row(std::array::from_fn(|lane| match product.result {
                Accumulator::F16 => result(lane, 2 * index) | result(lane, 2 * index + 1) << 16,
                _ => result(lane, index),
            }));
            context.registers.put(*slot, chunk, context.active.in_chunk(chunk), &words);
        }
    }
    Ok(())
}
