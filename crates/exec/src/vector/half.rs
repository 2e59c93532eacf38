//! `F16` and `Bf16` arithmetic, in single precision.
//!
//! Single precision has more than twice their bits, so a sum or a product may be rounded to it
//! first. A fused multiply-add goes through rounding to odd.

use fearless_simd::prelude::*;
use softwarp_ir::{Clamp, FloatMode, FloatOp, FloatType, Rounding};

use super::float::{INFINITY, Rounded, SIGN, extreme, fma_with_error, sum_error};
use super::unit::SimdUnit;
use super::{F, U, float, int, ones, splat, words};
use crate::step::Handler;

const NAN: u32 = 0x7fff;
/// The difference of the two formats' exponent biases, in single precision's exponent field.
const REBIAS: u32 = 112 << 23;
const SMALLEST_NORMAL: u32 = 113 << 23;

pub fn select<S: SimdUnit>(op: FloatOp, ty: FloatType, mode: FloatMode) -> Option<Handler> {
    if mode != (FloatMode { rounding: Rounding::NearestEven, flush: false, clamp: Clamp::None }) {
        return None;
    }
    match ty {
        FloatType::F16 | FloatType::F16x2 => of_format::<S, false>(op),
        FloatType::Bf16 | FloatType::Bf16x2 => of_format::<S, true>(op),
        _ => None,
    }
}

fn of_format<S: SimdUnit, const BRAIN: bool>(op: FloatOp) -> Option<Handler> {
    macro_rules! halves {
        ($name:ident, |$first:ident $(, $source:ident)*| $body:expr) => {
            words!($name, with count = halves_in_word(step), in step, |$first $(, $source)*| {
                let mut result = splat($first, 0);
                for half in 0..count {
                    let $first = widen($first >> (16 * half), BRAIN);
                    $(let $source = widen($source >> (16 * half), BRAIN);)*
                    result |= narrow($body, BRAIN) << (16 * half);
                }
                [result]
            })
        };
    }
    Some(match op {
        FloatOp::Add => halves!(add, |a, b| a + b),
        FloatOp::Sub => halves!(sub, |a, b| a - b),
        FloatOp::Mul => halves!(mul, |a, b| a * b),
        FloatOp::Fma if BRAIN => halves!(fma_bf16, |a, b, c| float(fma_with_error(a, b, c).to_odd())),
        FloatOp::Fma => halves!(fma, |a, b, c| {
            let sum = a * b + c;
            let error = sum_error(a * b, c, sum);
            float(Rounded::new(sum.bitcast(), error.abs().simd_gt(0.0), error.bitcast()).to_odd())
        }),
        FloatOp::Abs => halves!(abs, |a| a.abs()),
        FloatOp::Neg => halves!(neg, |a| -a),
        FloatOp::Min { keep_nan: false, xor_sign: false } => halves!(min, |a, b| extreme(a, b, false)),
        FloatOp::Max { keep_nan: false, xor_sign: false } => halves!(max, |a, b| extreme(a, b, true)),
        _ => return None,
    })
}

fn halves_in_word(step: &crate::step::Step) -> u32 {
    match step.op {
        softwarp_ir::Op::Alu(softwarp_ir::Alu::Float(_, ty, _)) => ty.bits() / 16,
        _ => step.misshapen(),
    }
}

/// The value in the low half of each word. `brain` is for `Bf16`.
#[inline(always)]
pub fn widen<S: Simd>(words: U<S>, brain: bool) -> F<S> {
    if brain {
        return float(words << 16);
    }
    let magnitude = ((words & 0x7fff) << 13) + REBIAS;
    let subnormal = float(magnitude + (1 << 23)) - f32::from_bits(SMALLEST_NORMAL);
    let normal = magnitude + (ones(int(magnitude).simd_gt((143 << 23) - 1)) & REBIAS);
    float(int(magnitude).simd_lt(SMALLEST_NORMAL as i32).select(subnormal.bitcast(), normal) | words << 16 & SIGN)
}

/// The same for `F16` and quicker, where a NaN's bits do not matter.
#[inline(always)]
pub fn widen_to_any_nan<S: Simd>(words: U<S>) -> F<S> {
    match super::unit::widen_halves(words) {
        Some(singles) => singles,
        None => widen(words, false),
    }
}

/// Of each word's low byte.
#[inline(always)]
pub fn widen_e5m2<S: Simd>(words: U<S>) -> F<S> {
    widen_to_any_nan(words << 8)
}

#[inline(always)]
pub fn widen_e4m3<S: Simd>(words: U<S>) -> F<S> {
    // As a half whose exponent is 8 less.
    let half = (words & 0x7f).simd_eq(0x7f).select(words | 0x7e00, (words & 0x80) << 8 | (words & 0x7f) << 7);
    widen_to_any_nan(half) * 256.0
}

/// Rounds to nearest.
#[inline(always)]
pub fn narrow<S: Simd>(value: F<S>, brain: bool) -> U<S> {
    let bits: U<S> = value.bitcast();
    let magnitude = bits & !SIGN;
    let rounded = if brain {
        (magnitude + 0x7fff + (magnitude >> 16 & 1)) >> 16
    } else {
        // One half has the same lowest bit as a subnormal, so adding it does the rounding.
        let subnormal = (float(magnitude) + 0.5).bitcast::<U<S>>() - 0.5f32.to_bits();
        let normal = ((magnitude - REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00);
        int(magnitude).simd_lt(SMALLEST_NORMAL as i32).select(subnormal, normal)
    };
    int(magnitude).simd_gt(INFINITY as i32).select(splat(bits, NAN), rounded | bits >> 16 & 0x8000)
}
