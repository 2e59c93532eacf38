//! Conversions to any floating-point type of at most 32 bits, with any rounding and clamp.
//!
//! The source becomes a double, which is exact, and that is rounded with integer arithmetic.

use fearless_simd::prelude::*;
use softwarp_ir::scalar::soft::Format;
use softwarp_ir::{Clamp, Conversion, FloatMode, FloatType, Rounding, Type};

use super::convert::{as_type, conversion};
use super::float::{SIGN, flush};
use super::unit::SimdUnit;
use super::{F, U, each, float, half, int, ones, signs, splat, unpair, words};
use crate::step::Handler;

/// Where a significand's leading bit is put. Its lowest bit says whether any were lost.
const LEADING: u32 = 29;

pub fn select<S: SimdUnit>(Conversion { from, to, whole, .. }: Conversion) -> Option<Handler> {
    use FloatType::{Bf16, Bf16x2, F16x2, F32, F64, Tf32};
    Some(match (from, to) {
        _ if whole => return None,
        (Type::Float(ty), _) | (_, Type::Float(ty)) if softwarp_ir::scalar::micro::is_micro(ty) => return None,
        (_, Type::Int(_) | Type::Float(F64 | F16x2 | Bf16x2)) | (Type::Float(Tf32 | F16x2 | Bf16x2), _) => return None,
        // This keeps the bits of a NaN.
        (Type::Float(Bf16), Type::Float(F32)) => return None,
        (Type::Float(F64), _) => {
            words!(double_to_any, with how = conversion(step), in step, |lo, hi| [round([lo, hi], how)])
        }
        (Type::Float(_), _) => words!(float_to_any, with how = conversion(step), in step, |a| {
            let single = to_single(a, how.from, how.mode.flush).bitcast();
            [round(each([single], |[bits]| unpair(f64::from(f32::from_bits(bits)).to_bits())), how)]
        }),
        (Type::Int(ty), _) if ty.bits() == 64 => return None,
        (Type::Int(ty), _) if ty.signed() => words!(signed_to_any, with how = conversion(step), in step, |a| {
            [round(each([as_type(a, how.from)], |[a]| unpair(f64::from(a as i32).to_bits())), how)]
        }),
        (Type::Int(_), _) => words!(unsigned_to_any, with how = conversion(step), in step, |a| {
            [round(each([as_type(a, how.from)], |[a]| unpair(f64::from(a).to_bits())), how)]
        }),
    })
}

#[inline(always)]
fn to_single<S: Simd>(words: U<S>, from: Type, flushes: bool) -> F<S> {
    match from {
        Type::Float(FloatType::F32) => float(flush(words, flushes)),
        Type::Float(FloatType::E5m2) => half::widen_e5m2(words),
        Type::Float(FloatType::E4m3) => half::widen_e4m3(words),
        _ => half::widen(words, from == Type::Float(FloatType::Bf16)),
    }
}

#[inline(always)]
fn round<S: Simd>([lo, hi]: [U<S>; 2], Conversion { from, to, mode, .. }: Conversion) -> U<S> {
    let (FloatMode { rounding, clamp, .. }, Type::Float(ty)) = (mode, to) else { return lo };
    let (format, zero) = (Format::of(ty), splat(lo, 0));
    let (fraction_bits, padding) = (format.fraction_bits(), format.padding_bits());
    let [largest, overflow, nan] = [format.largest(), format.overflow(), format.nan()].map(|bits| bits as u32);
    let (negative, exponent) = (signs(hi), (hi & !SIGN) >> 20);
    let significand = exponent.min(1) << LEADING | (hi & 0xf_ffff) << 9 | lo >> 23 | (lo << 9).min(1);

    // Counted from the lowest normal binade. Below that, more bits are lost.
    let binade = int(exponent) - (1023 + format.lowest_exponent() + fraction_bits as i32);
    let shift: U<S> = ((-binade).max(0) + (LEADING - fraction_bits) as i32).min(31).bitcast();
    let lost = (splat(lo, 1) << shift) - 1;
    let outward = match rounding {
        Rounding::Down => negative,
        Rounding::Up => !negative,
        Rounding::Zero => zero,
        Rounding::NearestEven | Rounding::NearestAway => !zero,
    };
    let bias = match rounding {
        Rounding::NearestEven => (lost >> 1) + (significand >> shift & 1),
        Rounding::NearestAway => (lost >> 1) + 1,
        _ => lost & outward,
    };
    // A carry out of the significand lands in the exponent, where it belongs.
    let pattern = (binade.clamp(0, 255).bitcast::<U<S>>() << fraction_bits) + ((significand + bias) >> shift);
    let is_special = exponent.simd_eq(0x7ff);
    // Without infinities, an overflow would look like NaN.
    let beyond = if overflow == nan { largest } else { overflow };
    let most = (outward | ones(is_special)) & (beyond - largest);
    let mut magnitude = pattern.min((most + largest) >> padding) << padding;
    if mode.flush && ty == FloatType::F32 {
        magnitude = flush(magnitude, true);
    }

    let is_nan = is_special & (significand << (32 - LEADING)).simd_gt(0);
    let sign = negative & format.sign() as u32;
    let (number, nan) = match clamp {
        Clamp::None if (from, ty) == (Type::Float(FloatType::F64), FloatType::F32) => {
            (magnitude | sign, sign | 0x7fc0_0000 | (hi << 3 | lo >> 29) & 0x3f_ffff)
        }
        Clamp::None => (magnitude | sign, zero + nan),
        Clamp::Saturate => (magnitude.min(format.one() as u32) & !negative, zero),
        Clamp::Relu => (magnitude & !negative, zero + nan),
        Clamp::Finite => (magnitude.min(largest) | sign, zero + nan),
        Clamp::FiniteRelu => (magnitude.min(largest) & !negative, zero + nan),
    };
    is_nan.select(nan, number)
}
