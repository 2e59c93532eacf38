//! The special-function approximations.
//!
//! The ISA bounds their error and leaves their bits open. These meet the bounds, and give the same
//! bits on every host. They have no branches, so the vector paths can apply them to whole rows.

use std::f32::consts::{LN_2, LOG2_E, TAU};

use crate::Approx;

/// Adding this to a small number rounds it to a whole one, which lands in the low bits.
pub const ROUNDER: f32 = 12_582_912.0;
/// It makes any subnormal normal.
pub const SUBNORMAL_SCALE: f32 = 16_777_216.0;
/// Outside these, a power of two is 0 or infinite.
pub const EXP2_RANGE: [f32; 2] = [-160.0, 130.0];
pub const EXP2_TAYLOR: [f32; 8] =
    [1.525_273_4e-5, 1.540_353e-4, 1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, LN_2, 1.0];

#[inline(always)]
pub fn single(function: Approx, x: f32) -> f32 {
    match function {
        Approx::Rcp => 1.0 / x,
        Approx::Rsqrt => 1.0 / x.sqrt(),
        Approx::Sqrt => x.sqrt(),
        Approx::Sin => sin(x),
        Approx::Cos => cos(x),
        Approx::Log2 => log2(x),
        Approx::Exp2 => exp2(x),
        Approx::Tanh => tanh(x),
    }
}

/// Only `Rcp` and `Rsqrt` exist in double precision.
#[inline(always)]
pub fn double(function: Approx, x: f64) -> f64 {
    1.0 / if function == Approx::Rsqrt { x.sqrt() } else { x }
}

#[inline(always)]
pub fn of_high_word(function: Approx, bits: u64) -> u64 {
    let high_flushed = |bits: u64| bits & if bits & 0x7ff << 52 == 0 { 1 << 63 } else { !0 << 32 };
    let result = double(function, f64::from_bits(high_flushed(bits)));
    if result.is_nan() { 0x7fff_ffff << 32 } else { high_flushed(result.to_bits()) }
}

/// A reciprocal that would be subnormal is zero, which makes huge divisors give zero.
#[inline(always)]
pub fn divide(a: f32, b: f32) -> f32 {
    // Both are scaled up if the reciprocal would overflow.
    let scale = if b.abs() < f32::MIN_POSITIVE { SUBNORMAL_SCALE } else { 1.0 };
    let reciprocal = 1.0 / (b * scale);
    a * scale * if reciprocal.abs() < f32::MIN_POSITIVE { 0f32.copysign(b) } else { reciprocal }
}

/// Coefficients go from the highest power to the lowest.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, *coefficient);
    }
    sum
}

#[inline(always)]
fn exp2(x: f32) -> f32 {
    let x = x.clamp(EXP2_RANGE[0], EXP2_RANGE[1]);
    let shifted = x + ROUNDER;
    let whole = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    // Two factors reach subnormals and infinity with one rounding.
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) << 23) as u32);
    polynomial(x - (shifted - ROUNDER), EXP2_TAYLOR) * power(whole >> 1) * power(whole.wrapping_sub(whole >> 1))
}

#[inline(always)]
fn log2(x: f32) -> f32 {
    let subnormal = x < f32::MIN_POSITIVE;
    let bits = (x * if subnormal { SUBNORMAL_SCALE } else { 1.0 }).to_bits();
    let exponent = bits.wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let mantissa = f32::from_bits(bits.wrapping_sub((exponent << 23) as u32));
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(
        z * z,
        [2.0 * LOG2_E / 9.0, 2.0 * LOG2_E / 7.0, 2.0 * LOG2_E / 5.0, 2.0 * LOG2_E / 3.0, 2.0 * LOG2_E],
    );
    let finite = z.mul_add(series, exponent as f32 - if subnormal { 24.0 } else { 0.0 });
    let special = if x == 0.0 { f32::NEG_INFINITY } else { x.sqrt() };
    if (x > 0.0) & (x < f32::INFINITY) { finite } else { special }
}

/// The angle as a fraction of a turn, from -1/2 to 1/2.
#[inline(always)]
fn turns(x: f32) -> f32 {
    const HIGH: f32 = 1.0 / TAU;
    const LOW: f32 = (1.0 / std::f64::consts::TAU - HIGH as f64) as f32;
    let fraction = x.mul_add(LOW, x.mul_add(HIGH, -(x * HIGH).round_ties_even()));
    fraction - fraction.round_ties_even()
}

#[inline(always)]
fn sin(x: f32) -> f32 {
    const TAYLOR: [f32; 6] =
        [1.0 / 6_227_020_800.0, -1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
    let turns = turns(x);
    let y = TAU * if turns.abs() > 0.25 { 0.5f32.copysign(turns) - turns } else { turns };
    if x.abs() < 1.0 / 4096.0 { x } else { (y * y * y).mul_add(polynomial(y * y, TAYLOR), y) }
}

#[inline(always)]
fn cos(x: f32) -> f32 {
    const TAYLOR: [f32; 7] =
        [1.0 / 479_001_600.0, -1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];
    let turns = turns(x).abs();
    let y = TAU * if turns > 0.25 { 0.5 - turns } else { turns };
    polynomial(y * y, TAYLOR) * if turns > 0.25 { -1.0 } else { 1.0 }
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    let near_zero = x * polynomial(x * x, [-17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0]);
    let elsewhere = (1.0 - 2.0 / (exp2(2.0 * LOG2_E * x.abs()) + 1.0)).copysign(x);
    if x.abs() < 0.25 { near_zero } else { elsewhere }
}
