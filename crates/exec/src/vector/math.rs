//! The steps of AMD's division and maths library.

use fearless_simd::prelude::*;
use softwarp_ir::scalar::math;
use softwarp_ir::scalar::soft::Format;
use softwarp_ir::{FloatMode, FloatType, MathStep, Rounding};

use super::float::canonical;
use super::unit::SimdUnit;
use super::{each, float, pair, unpair, words};
use crate::step::Handler;

const SINGLE: Format = Format::of(FloatType::F32);
const DOUBLE: Format = Format::of(FloatType::F64);

pub fn select<S: SimdUnit>(step: MathStep, ty: FloatType, mode: FloatMode) -> Option<Handler> {
    match ty {
        _ if mode.rounding != Rounding::NearestEven => None,
        FloatType::F32 if mode.flush => single::<S, true>(step),
        FloatType::F32 => single::<S, false>(step),
        FloatType::F64 if !mode.flush => double::<S>(step),
        _ => None,
    }
}

fn single<S: SimdUnit, const FLUSH: bool>(step: MathStep) -> Option<Handler> {
    macro_rules! by_lane {
        ($name:ident, |$($source:ident),*| $body:expr) => {
            words!($name, |$($source),*| each([$($source),*], #[inline(always)] |[$($source),*]| {
                $(let $source = u64::from($source);)*
                [$body as u32]
            }))
        };
    }
    #[inline(always)]
    fn flushed<const FLUSH: bool>(bits: u64) -> u64 {
        if FLUSH { SINGLE.flush(bits) } else { bits }
    }
    Some(match step {
        MathStep::Ldexp => by_lane!(ldexp, |a, b| {
            let value = f64::from(f32::from_bits(flushed::<FLUSH>(a) as u32));
            let scaled = (value * power_of_two((b as i32).clamp(-400, 400))) as f32;
            if scaled.is_nan() { SINGLE.nan() } else { flushed::<FLUSH>(scaled.to_bits().into()) }
        }),
        MathStep::Mantissa => by_lane!(mantissa, |a| math::frexp(SINGLE, flushed::<FLUSH>(a)).0),
        MathStep::Exponent => by_lane!(exponent, |a| math::frexp(SINGLE, flushed::<FLUSH>(a)).1),
        MathStep::Class => by_lane!(class, |a| math::class(SINGLE, a)),
        MathStep::DivScale => by_lane!(div_scale, |a, b, c| math::div_scale(SINGLE, a, b, c)),
        MathStep::DivRescales => by_lane!(div_rescales, |a, b| math::div_rescales(SINGLE, a, b)),
        MathStep::DivFixup => {
            by_lane!(div_fixup, |a, b, c| flushed::<FLUSH>(math::div_fixup(
                SINGLE,
                a,
                flushed::<FLUSH>(b),
                flushed::<FLUSH>(c)
            )))
        }
        MathStep::DivFma => words!(div_fma, |a, b, c, rescales| {
            let mut result = canonical(float(a).mul_add_precise(float(b), float(c)));
            if !rescales.simd_eq(0).all_true() {
                [result] = each([a, b, c, rescales, result], |[a, b, c, rescales, plain]| match rescales {
                    0 => [plain],
                    _ => [math::div_fma(SINGLE, Rounding::NearestEven, [a, b, c].map(u64::from), true) as u32],
                });
            }
            [super::float::flush(result, FLUSH)]
        }),
        MathStep::TrigPreop => return None,
    })
}

fn double<S: SimdUnit>(step: MathStep) -> Option<Handler> {
    macro_rules! by_lane {
        ($name:ident, $($source:ident = $lo:ident $hi:ident),* $(; $word:ident)? => $body:expr) => {
            words!($name, |$($lo, $hi),* $(, $word)?| each([$($lo, $hi),* $(, $word)?], #[inline(always)] |[$($lo, $hi),* $(, $word)?]| {
                $(let $source = pair($lo, $hi);)*
                $body
            }))
        };
    }
    #[inline(always)]
    fn result(value: f64) -> [u32; 2] {
        unpair(if value.is_nan() { DOUBLE.nan() } else { value.to_bits() })
    }
    Some(match step {
        MathStep::Ldexp => by_lane!(ldexp, a = a0 a1; b => match b as i32 {
            power @ -1022..=1023 => result(f64::from_bits(a) * power_of_two(power)),
            _ => unpair(math::evaluate(MathStep::Ldexp, FloatType::F64, FloatMode::default(), [a, b.into(), 0, 0])),
        }),
        MathStep::Mantissa => by_lane!(mantissa, a = a0 a1 => unpair(math::frexp(DOUBLE, a).0)),
        MathStep::Exponent => by_lane!(exponent, a = a0 a1 => [math::frexp(DOUBLE, a).1 as u32]),
        MathStep::Class => by_lane!(class, a = a0 a1 => [math::class(DOUBLE, a)]),
        MathStep::DivScale => {
            by_lane!(div_scale, a = a0 a1, b = b0 b1, c = c0 c1 => unpair(math::div_scale(DOUBLE, a, b, c)))
        }
        MathStep::DivRescales => {
            by_lane!(div_rescales, a = a0 a1, b = b0 b1 => [u32::from(math::div_rescales(DOUBLE, a, b))])
        }
        MathStep::DivFixup => {
            by_lane!(div_fixup, a = a0 a1, b = b0 b1, c = c0 c1 => unpair(math::div_fixup(DOUBLE, a, b, c)))
        }
        MathStep::DivFma => by_lane!(div_fma, a = a0 a1, b = b0 b1, c = c0 c1; rescales => match rescales {
            0 => result(f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c))),
            _ => unpair(math::div_fma(DOUBLE, Rounding::NearestEven, [a, b, c], true)),
        }),
        MathStep::TrigPreop => return None,
    })
}

/// For a normal result.
#[inline(always)]
fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((power + 1023) as u64) << 52)
}
