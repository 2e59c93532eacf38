//! Products of narrow integers, whose sums are exact in singles.

use fearless_simd::prelude::*;
use softwarp_ir::{Accumulator, Mma, Multiplicand};

use super::factors::Factors;
use super::{Arithmetic, COLUMNS, COLUMNS_AT_ONCE, Depth, Sums};
use crate::vector::{F, I, U, int};

pub struct Integers(Mma);

impl<S: Simd, const PAIRS: usize> Arithmetic<S, PAIRS> for Integers {
    #[inline(always)]
    fn new(_: S, product: &Mma) -> Self {
        Self(*product)
    }

    #[inline(always)]
    fn prepare(&mut self, _: &Factors<S, PAIRS>) {}

    #[inline(always)]
    fn accumulate(&mut self, simd: S, [left, right]: [&Factors<S, PAIRS>; 2], _: &[u16], sums: &mut Sums<S>) {
        let depth = Depth::of(&self.0);
        for (part, sums) in sums.as_chunks_mut::<COLUMNS_AT_ONCE>().0.iter_mut().enumerate() {
            let mut products = [F::splat(simd, 0.0); COLUMNS_AT_ONCE];
            for (half, left) in left.0[..depth.pairs].chunks(depth.right_pairs).enumerate() {
                for (a, b) in left.as_flattened().iter().zip(right.0.as_flattened()) {
                    for column in 0..COLUMNS_AT_ONCE {
                        let b = F::splat(simd, b[half % 2 * COLUMNS + part * COLUMNS_AT_ONCE + column]);
                        products[column] = a.mul_add(b, products[column]);
                    }
                }
            }
            for (sum, mut products) in sums.iter_mut().zip(products) {
                if self.0.factors[0] == Multiplicand::XorBit {
                    // Such bits count as 1 and -1, so the sum is those that agree less those that differ.
                    products = (-products + (2 * depth.pairs) as f32) * 0.5;
                }
                *sum = add(
                    products.to_int::<I<S>>().bitcast(),
                    *sum,
                    self.0.result == Accumulator::S32 { saturate: true },
                );
            }
        }
    }
}

#[inline(always)]
fn add<S: Simd>(products: U<S>, addend: U<S>, saturate: bool) -> U<S> {
    let total = products + addend;
    let overflowed = int((total ^ products) & (total ^ addend)).simd_lt(0);
    if saturate { overflowed.select((addend >> 31) + i32::MAX as u32, total) } else { total }
}
