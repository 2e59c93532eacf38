//! One element of a tensor-core product of floats: see [`Summation`].
//!
//! Every step is exact in an `f64`. The rule is that of Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores".

use crate::{Accumulator, Multiplicand, Summation};

const F32_FRACTION_BITS: i32 = 23;
const F32_MIN_EXPONENT: i32 = -126;
const F16_FRACTION_BITS: i32 = 10;
const F16_MIN_EXPONENT: i32 = -14;
const F16_MAX: f64 = 65504.0;

/// An element of A, and the element of B that it multiplies.
pub type Term = [f32; 2];

#[derive(Clone, Copy)]
pub struct Dot {
    pub factors: [Multiplicand; 2],
    pub accumulator: Accumulator,
    pub summation: Summation,
}

impl Dot {
    /// `terms` are in the order of k, without those that a sparse A leaves out.
    pub fn evaluate(self, terms: &[Term], addend: f32) -> f32 {
        let add_groups = |sum, terms: &[Term]| {
            terms.chunks(self.summation.group.into()).fold(sum, |sum, group| self.add_group(group, sum))
        };
        if !self.summation.as_halves {
            return add_groups(addend, terms);
        }
        let pairs = |first: usize| terms.chunks(2).skip(first).step_by(2).flatten().copied().collect::<Vec<_>>();
        let sum = add_groups(add_groups(0.0, &pairs(0)), &pairs(1)) + addend;
        if self.accumulator == Accumulator::F16 { nearest_half(sum.into()) as f32 } else { sum }
    }

    /// Of the smallest normal number of A's type, and of B's.
    #[inline]
    pub fn min_exponents(self) -> [i32; 2] {
        self.factors.map(|factor| match factor {
            Multiplicand::Bf16 | Multiplicand::Tf32 => F32_MIN_EXPONENT,
            Multiplicand::E4m3 if !self.summation.as_halves => -6,
            Multiplicand::E2m1 | Multiplicand::PaddedE2m1 | Multiplicand::E2m3 if !self.summation.as_halves => 0,
            Multiplicand::E3m2 if !self.summation.as_halves => -2,
            _ => F16_MIN_EXPONENT,
        })
    }

    /// The fraction bits of a sum that is no half.
    #[inline]
    pub fn sum_bits(self) -> i32 {
        F32_FRACTION_BITS.min(self.summation.kept_bits.into())
    }

    fn add_group(self, group: &[Term], sum: f32) -> f32 {
        let [min_a, min_b] = self.min_exponents();
        // A product is not normalised: its exponent is the sum of its factors'.
        let product = |term: &Term| {
            let [a, b] = term.map(f64::from);
            (a * b, exponent(a).max(min_a) + exponent(b).max(min_b))
        };
        let terms = group.iter().map(product).chain([(sum.into(), exponent(sum.into()).max(F32_MIN_EXPONENT))]);
        let plain: f64 = terms.clone().map(|(value, _)| value).sum();
        if !plain.is_finite() {
            return plain as f32;
        }
        let exponents = terms.clone().filter(|(value, _)| *value != 0.0).map(|(_, exponent)| exponent);
        let largest = exponents.fold(self.summation.min_exponent.into(), i32::max);
        let lowest_bit = largest - i32::from(self.summation.kept_bits);
        let total: f64 = terms.map(|(value, _)| round_at(value, lowest_bit, f64::trunc)).sum();
        let rounded = match self.accumulator {
            Accumulator::F16 => nearest_half(total),
            _ => round_at(total, exponent(total).max(F32_MIN_EXPONENT) - self.sum_bits(), f64::trunc),
        };
        // A zero is never negative, and an overflow is infinite even though the sum is truncated.
        if rounded == 0.0 { 0.0 } else { rounded as f32 }
    }
}

/// A block-scaled product adds its terms exactly, as far as a double goes, and ends with this truncation to a single.
#[inline(always)]
pub fn truncate(sum: f64) -> u32 {
    let nearest = sum as f32;
    let went_up = f64::from(nearest).abs() > sum.abs() && sum.abs() < 2f64.powi(128);
    let bits = nearest.to_bits() - u32::from(went_up);
    match bits << 1 {
        _ if sum.is_nan() => u32::MAX >> 1,
        0 => 0,
        _ => bits,
    }
}

/// `mma.m8n8k4` as the FP32 instructions that `ptxas` makes of it. Products of halves are exact.
pub fn without_tensor_cores(terms: [Term; 4], addend: f32, accumulator: Accumulator) -> f32 {
    let [p0, p1, p2, p3] = terms.map(|[a, b]| a * b);
    if accumulator == Accumulator::F16 { addend + (p0 + p1) + (p2 + p3) } else { 0.0 + p0 + p1 + p2 + p3 + addend }
}

fn nearest_half(value: f64) -> f64 {
    let lowest_bit = exponent(value).clamp(F16_MIN_EXPONENT, 16) - F16_FRACTION_BITS;
    let rounded = round_at(value, lowest_bit, f64::round_ties_even);
    if rounded.abs() > F16_MAX { f64::INFINITY.copysign(rounded) } else { rounded }
}

fn exponent(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}

/// Rounds to a multiple of 2^`lowest_bit`.
fn round_at(value: f64, lowest_bit: i32, round: fn(f64) -> f64) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    round(value * power(-lowest_bit)) * power(lowest_bit)
}
