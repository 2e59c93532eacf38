//! Tensor-core products, computed in the fragments' own layout.
//!
//! Lane `4g + t` holds rows `g` and `g + 8` of A and of the sums, and column `g` of B. Its part of
//! the other dimension is `2t` and `2t + 1`, and for A and B also those plus 8. Products are added
//! in the order of k, with one rounding each.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, u8x16, u8x64};

use super::float::canonical;
use super::{F, float, half, rows};
use crate::step::{Context, Outcome, Step};

#[inline(always)]
pub fn multiply_add<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let (dests, [_, a0, a1, a2, a3, b0, b1, c0, c1, c2, c3]) = step.operands::<4, 11>();
    let mut registers = context.registers.rows();
    for chunk in context.active.chunks() {
        // Indexed by k / 8, by k % 2, and by the lane that holds the value.
        let mut b = [[[0f32; 32]; 2]; 2];
        for (b, slot) in b.iter_mut().zip([b0, b1]) {
            for (part, words) in rows::load(simd, registers.get(slot, chunk)).into_iter().enumerate() {
                half::widen(words, false).store_slice(&mut b[0][16 * part..][..16]);
                half::widen(words >> 16, false).store_slice(&mut b[1][16 * part..][..16]);
            }
        }
        // Indexed by k, by the column's parity, and by t.
        let mut b_rows = [[[0f32; 4]; 2]; 16];
        for k in 0..16 {
            for column in 0..8 {
                b_rows[k][column % 2][column / 2] = b[k / 8][k % 2][4 * column + k % 8 / 2];
            }
        }

        let mut sums = [[F::splat(simd, 0.0); 2]; 4];
        for (sum, slot) in sums.iter_mut().zip([c0, c1, c2, c3]) {
            let [low, high] = rows::load(simd, registers.get(slot, chunk));
            *sum = [float(low), float(high)];
        }
        for (k_block, a_slots) in [[a0, a1], [a2, a3]].into_iter().enumerate() {
            for (row_block, slot) in a_slots.into_iter().enumerate() {
                for (part, words) in rows::load(simd, registers.get(slot, chunk)).into_iter().enumerate() {
                    let a = [half::widen(words, false), half::widen(words >> 16, false)];
                    for k in 0..8 {
                        let factor = spread(a[k % 2], k / 2);
                        for parity in 0..2 {
                            let row = F::block_splat(f32x4::simd_from(simd, b_rows[8 * k_block + k][parity]));
                            let sum = &mut sums[2 * row_block + parity][part];
                            *sum = factor.mul_add_precise(row, *sum);
                        }
                    }
                }
            }
        }
        for (slot, [low, high]) in dests.into_iter().zip(sums) {
            rows::write(
                registers.get_mut(slot, chunk),
                context.active.in_chunk(chunk),
                [canonical(low), canonical(high)],
            );
        }
    }
    Ok(())
}

/// Gives all four lanes of each group the value of its lane `t`.
#[inline(always)]
fn spread<S: Simd>(values: F<S>, t: usize) -> F<S> {
    let bytes = (0x0302_0100 + 0x0404_0404 * t as u128) * 0x1_0000_0001_0000_0001_0000_0001;
    values.swizzle_dyn_within_blocks(u8x64::block_splat(u8x16::simd_from(values.simd, bytes.to_le_bytes())))
}
