//! Products of narrow floats, with the bits of [`Dot`].
//!
//! A group takes two passes: one finds each element's largest exponent, and one scales the products by it and adds
//! them as integers. An element with an infinite factor, or near the limits of a single, is left to [`Dot`].

use fearless_simd::i16x32;
use fearless_simd::prelude::*;
use smallvec::SmallVec;
use softwarp_ir::scalar::dot::{Dot, Term};
use softwarp_ir::{Accumulator, Mma, Summation};

use super::factors::Factors;
use super::{Arithmetic, COLUMNS, COLUMNS_AT_ONCE, Depth, Sums};
use crate::lanes::Bits;
use crate::vector::float::{NAN, SIGN, canonical};
use crate::vector::{F, I, M, U, float, half, int, ones};

const BIAS: i32 = 127;
/// Stands for the exponent of a zero, so that a product with one is never the largest.
const ZERO: i16 = -1000;
/// Stands for that of an infinity or a NaN, so that even its product with a zero is above [`HIGHEST`].
const NOT_FINITE: i16 = 4000;
/// No product of two numbers that are not zero has an exponent below this.
const ALL_ZERO: i32 = -500;
/// With a largest exponent in this range, no product that counts and no sum is subnormal or infinite in a single.
const LOWEST: i32 = -100;
const HIGHEST: i32 = 120;
/// Two partial sums within this, and the addend, cannot overflow a word.
const MAX_PARTIAL_SUM: i32 = (1 << 30) - (1 << 25);

pub struct Floats<S: Simd, const PAIRS: usize> {
    dot: Dot,
    depth: Depth,
    /// For each group in order, a bit for each pair of k that is in it.
    groups: SmallVec<[u64; 8]>,
    /// Of A and of B, like their [`Factors`], with a pair in each word.
    exponents: [[U<S>; PAIRS]; 2],
}

impl<S: Simd, const PAIRS: usize> Arithmetic<S, PAIRS> for Floats<S, PAIRS> {
    #[inline(always)]
    fn new(simd: S, product: &Mma) -> Self {
        let dot = Dot { factors: product.factors, accumulator: product.accumulator(), summation: product.summation };
        Self { dot, depth: Depth::of(product), groups: groups(product), exponents: [[U::splat(simd, 0); PAIRS]; 2] }
    }

    #[inline(always)]
    fn prepare(&mut self, left: &Factors<S, PAIRS>) {
        find_exponents(&left.0[..self.depth.pairs], self.dot.min_exponents()[0], &mut self.exponents[0]);
    }

    #[inline(always)]
    fn accumulate(&mut self, simd: S, factors: [&Factors<S, PAIRS>; 2], holders: &[u16], sums: &mut Sums<S>) {
        find_exponents(&factors[1].0[..self.depth.right_pairs], self.dot.min_exponents()[1], &mut self.exponents[1]);
        let as_halves = self.dot.summation.as_halves;
        for (part, sums) in sums.as_chunks_mut::<COLUMNS_AT_ONCE>().0.iter_mut().enumerate() {
            let first = part * COLUMNS_AT_ONCE;
            let mut totals = if as_halves { [U::splat(simd, 0); COLUMNS_AT_ONCE] } else { *sums };
            let mut unsure = M::splat(simd, false);
            for group in &self.groups {
                unsure |= self.add_group(simd, factors, *group, first, &mut totals);
            }
            for column in (0..COLUMNS_AT_ONCE).filter(|_| as_halves) {
                totals[column] = canonical(self.nearest(float(totals[column]) + float(sums[column])));
            }
            let addends = std::mem::replace(sums, totals);
            if unsure.any_true() {
                for (column, (sum, addend)) in (first..).zip(sums.iter_mut().zip(addends)) {
                    self.settle(factors, holders, column, float(addend), unsure, sum);
                }
            }
        }
    }
}

impl<S: Simd, const PAIRS: usize> Floats<S, PAIRS> {
    /// Adds one group to the columns from `first` on. Gives the rows whose sums may be wrong.
    #[inline(always)]
    fn add_group(
        &self,
        simd: S,
        factors: [&Factors<S, PAIRS>; 2],
        group: u64,
        first: usize,
        sums: &mut [U<S>; COLUMNS_AT_ONCE],
    ) -> M<S> {
        let Summation { kept_bits, min_exponent, .. } = self.dot.summation;
        let mut scales = [F::splat(simd, 0.0); COLUMNS_AT_ONCE];
        // `lowest` is unsigned and counts from `ALL_ZERO`, so an element whose terms are all zero never lowers it.
        let (mut highest, mut lowest) = (I::splat(simd, 0), U::splat(simd, u32::MAX));
        for (column, products) in self.largest_exponents(simd, group, first).into_iter().enumerate() {
            let magnitude = int(sums[column] & !SIGN);
            let largest = magnitude.simd_eq(0).select(products, products.max((magnitude >> 23) - BIAS));
            highest = highest.max(largest);
            lowest = lowest.min((largest - ALL_ZERO).bitcast::<U<S>>());
            let aligned_to = largest.max(LOWEST.max(min_exponent.into()));
            scales[column] = ((I::splat(simd, i32::from(kept_bits) + BIAS) - aligned_to) << 23).bitcast();
        }
        let low = self.aligned_products(simd, factors, group, first, &scales, 0);
        let high = self.aligned_products(simd, factors, group, first, &scales, 1);
        let mut greatest_sum = I::splat(simd, 0);
        for column in 0..COLUMNS_AT_ONCE {
            greatest_sum = greatest_sum.max(low[column].abs().max(high[column].abs()));
            let total = low[column] + high[column] + (float(sums[column]) * scales[column]).to_int::<I<S>>();
            let reciprocal = float(U::splat(simd, (2 * BIAS as u32) << 23) - scales[column].bitcast::<U<S>>());
            sums[column] = self.normalize(total, reciprocal).bitcast();
        }
        highest.simd_gt(HIGHEST) | lowest.simd_lt((LOWEST - ALL_ZERO) as u32) | greatest_sum.simd_gt(MAX_PARTIAL_SUM)
    }

    /// The group's pairs that lie in one half of B's lanes, as places in A and in B.
    #[inline(always)]
    fn pairs(&self, group: u64, half: usize) -> impl Iterator<Item = (usize, usize)> {
        let (start, count) = (half * self.depth.right_pairs, self.depth.right_pairs);
        Bits(group >> start & ((1 << count) - 1)).map(move |pair| ((start + pair) % PAIRS, pair % PAIRS))
    }

    #[inline(always)]
    fn largest_exponents(&self, simd: S, group: u64, first: usize) -> [I<S>; COLUMNS_AT_ONCE] {
        let mut of_pairs = [i16x32::splat(simd, ZERO); COLUMNS_AT_ONCE];
        for half in 0..2 {
            for (left, right) in self.pairs(group, half) {
                let a: i16x32<S> = self.exponents[0][left].bitcast();
                for column in 0..COLUMNS_AT_ONCE {
                    let b = U::splat(simd, self.exponents[1][right][half * COLUMNS + first + column]);
                    of_pairs[column] = of_pairs[column].max(a + b.bitcast::<i16x32<S>>());
                }
            }
        }
        let mut largest = [I::splat(simd, 0); COLUMNS_AT_ONCE];
        for (largest, pair) in largest.iter_mut().zip(of_pairs) {
            let pair: I<S> = pair.bitcast();
            *largest = pair.max(pair << 16) >> 16;
        }
        largest
    }

    /// The sum of the products in one half of B's lanes, each scaled and truncated. At most 16 fit in a word.
    #[inline(always)]
    fn aligned_products(
        &self,
        simd: S,
        factors: [&Factors<S, PAIRS>; 2],
        group: u64,
        first: usize,
        scales: &[F<S>; COLUMNS_AT_ONCE],
        half: usize,
    ) -> [I<S>; COLUMNS_AT_ONCE] {
        let mut sums = [I::splat(simd, 0); COLUMNS_AT_ONCE];
        for (left, right) in self.pairs(group, half) {
            for (a, b) in factors[0].0[left].iter().zip(&factors[1].0[right]) {
                for column in 0..COLUMNS_AT_ONCE {
                    sums[column] += (*a * b[half * COLUMNS + first + column] * scales[column]).to_int::<I<S>>();
                }
            }
        }
        sums
    }

    /// `total` times `unit`, in the accumulator's format.
    #[inline(always)]
    fn normalize(&self, total: I<S>, unit: F<S>) -> F<S> {
        let (magnitude, sign) = (total.abs(), total.bitcast::<U<S>>() & SIGN);
        // Without the bit below its highest 24, the conversion rounds down.
        let truncated: F<S> = (magnitude & !(magnitude >> 24)).to_float();
        let bits: U<S> = truncated.bitcast();
        if self.dot.accumulator != Accumulator::F16 {
            return float(bits & !0 << (23 - self.dot.sum_bits()) | sign) * unit;
        }
        // Rounding to odd first keeps the second rounding right. Adding 0 makes a zero positive.
        let inexact = ones(truncated.to_int::<I<S>>().simd_ne(magnitude)) & 1;
        self.nearest(float(bits | inexact | sign) * unit) + 0.0
    }

    #[inline(always)]
    fn nearest(&self, sum: F<S>) -> F<S> {
        if self.dot.accumulator == Accumulator::F16 { half::widen(half::narrow(sum, false), false) } else { sum }
    }

    /// Corrects a column's `sum` in the rows that are `unsure`. NaNs spread through a program, so they stay fast.
    #[inline(always)]
    fn settle(
        &self,
        factors: [&Factors<S, PAIRS>; 2],
        holders: &[u16],
        column: usize,
        addend: F<S>,
        unsure: M<S>,
        sum: &mut U<S>,
    ) {
        let (simd, left, right) = (addend.simd, factors[0].0.as_flattened(), factors[1].0.as_flattened());
        let right = || {
            (0..2).flat_map(|half| right[..2 * self.depth.right_pairs].iter().map(move |b| b[half * COLUMNS + column]))
        };
        let terms = || left[..2 * self.depth.pairs].iter().zip(right()).zip(holders);
        let mut plain = addend;
        for ((a, b), rows) in terms() {
            let product = shrunk(*a) * shrunk(F::splat(simd, b));
            plain = M::from_bitmask(simd, (*rows).into()).select(plain + product, plain);
        }
        let known = plain.is_nan() | addend.is_infinite() & M::splat(simd, !self.dot.summation.as_halves);
        *sum = known.select(canonical(plain), *sum);
        for row in Bits((unsure & !known).to_bitmask()) {
            let held = terms().filter(|(_, rows)| *rows >> row & 1 == 1).map(|((a, b), _)| [a[row], b]);
            let exact = self.dot.evaluate(&SmallVec::<[Term; 32]>::from_iter(held), addend[row]);
            sum[row] = if exact.is_nan() { NAN } else { exact.to_bits() };
        }
    }
}

/// Keeps infinities, NaNs, zeros and signs, and makes other numbers too small for a product to overflow.
#[inline(always)]
fn shrunk<S: Simd>(values: F<S>) -> F<S> {
    values.is_finite().select(values.max(-1.0).min(1.0), values)
}

/// A sparse A is spread out, so its groups span twice as many k.
#[inline(always)]
fn groups(product: &Mma) -> SmallVec<[u64; 8]> {
    let passes: &[u64] = match (product.summation.as_halves, product.sparse) {
        (false, _) => &[u64::MAX],
        (true, None) => &[0x5555_5555, 0xaaaa_aaaa],
        (true, Some(_)) => &[0x3333_3333, 0xcccc_cccc],
    };
    let (pairs, mut groups) = (Depth::of(product).pairs, SmallVec::new());
    let in_group = usize::from(product.summation.group / 2) << usize::from(product.sparse.is_some());
    let span = (in_group * passes.len()).min(pairs);
    for pass in passes {
        for start in (0..pairs).step_by(span) {
            groups.push(((1 << span) - 1) << start & pass);
        }
    }
    groups
}

/// A subnormal has the exponent `least`.
#[inline(always)]
fn find_exponents<S: Simd>(pairs: &[[F<S>; 2]], least: i32, exponents: &mut [U<S>]) {
    for (exponents, [even, odd]) in exponents.iter_mut().zip(pairs) {
        let (even, odd): (U<S>, U<S>) = (even.bitcast(), odd.bitcast());
        let high: U<S> = (even >> 16 | odd & 0xffff_0000) & 0x7fff_7fff;
        let low: U<S> = even & 0xffff | odd << 16;
        let (simd, biased) = (high.simd, high.bitcast::<i16x32<S>>() >> 7);
        let exponent = (biased - BIAS as i16).max(least as i16);
        let exponent = biased.simd_eq(0xff).select(i16x32::splat(simd, NOT_FINITE), exponent);
        *exponents =
            (high | low).bitcast::<i16x32<S>>().simd_eq(0).select(i16x32::splat(simd, ZERO), exponent).bitcast();
    }
}
