//! The microscaling formats: floats of four and six bits, which have no infinity or NaN, and their scale factors.

use super::float;
use crate::tensor_memory::Scale;
use crate::{Clamp, FloatMode, FloatType, Rounding};

const SCALE_NAN: u64 = 0xff;
const SCALE_BIAS: i32 = 127;

/// The bits of the exponent and of the fraction.
const fn fields(ty: FloatType) -> (u32, u32) {
    match ty {
        FloatType::E2m1 => (2, 1),
        FloatType::E2m3 => (2, 3),
        _ => (3, 2),
    }
}

pub const fn is_micro(ty: FloatType) -> bool {
    matches!(ty, FloatType::E2m1 | FloatType::E2m3 | FloatType::E3m2 | FloatType::Ue8m0)
}

/// The exponent of the smallest normal number.
pub const fn min_exponent(ty: FloatType) -> i32 {
    2 - (1 << (fields(ty).0 - 1))
}

pub fn value(ty: FloatType, bits: u64) -> f64 {
    if ty == FloatType::Ue8m0 {
        return if bits & 0xff == SCALE_NAN { f64::NAN } else { 2f64.powi((bits & 0xff) as i32 - SCALE_BIAS) };
    }
    let (exponent_bits, fraction_bits) = fields(ty);
    let sign = 1 << (exponent_bits + fraction_bits);
    let binade = ((bits & (sign - 1)) >> fraction_bits).saturating_sub(1);
    let significand = (bits & (sign - 1)) - (binade << fraction_bits);
    let magnitude = significand as f64 * 2f64.powi(min_exponent(ty) + binade as i32 - fraction_bits as i32);
    if bits & sign == 0 { magnitude } else { -magnitude }
}

/// A float is rounded to nearest or toward zero, and always saturates. A scale factor is rounded up or toward zero.
pub fn round(ty: FloatType, mode: FloatMode, value: f64) -> u64 {
    let (magnitude, exponent) = (value.abs(), (value.abs().to_bits() >> 52) as i32 - 1023);
    if ty == FloatType::Ue8m0 {
        let up = mode.rounding == Rounding::Up && magnitude > 2f64.powi(exponent.clamp(-SCALE_BIAS, 1000));
        let most = if mode.clamp == Clamp::Finite && !value.is_nan() { SCALE_NAN - 1 } else { SCALE_NAN };
        return ((exponent.max(-SCALE_BIAS) + SCALE_BIAS + i32::from(up)) as u64).min(most);
    }
    let (exponent_bits, fraction_bits) = fields(ty);
    let sign = 1 << (exponent_bits + fraction_bits);
    if value.is_nan() {
        return sign - 1;
    } else if value.is_sign_negative() && mode.clamp == Clamp::FiniteRelu {
        return 0;
    }
    let binade = (exponent - min_exponent(ty)).clamp(0, 1 << exponent_bits);
    let units = magnitude.min(1e9) * 2f64.powi(fraction_bits as i32 - min_exponent(ty) - binade);
    let units = if mode.rounding == Rounding::Zero { units.trunc() } else { units.round_ties_even() };
    (((binade as u64) << fraction_bits) + units as u64).min(sign - 1) | if value.is_sign_negative() { sign } else { 0 }
}

impl Scale {
    pub fn value(self, byte: u8) -> f64 {
        match self {
            Self::Ue8m0 => value(FloatType::Ue8m0, byte.into()),
            Self::Ue4m3 => float::value(FloatType::E4m3, false, u64::from(byte & 0x7f)),
        }
    }
}
