//! The common conversions. `narrowing` has a slower path for most others.

use fearless_simd::prelude::*;
use softwarp_ir::{Alu, Clamp, Conversion, FloatMode, FloatType, IntType, Op, Rounding, Type};

use super::double::doubles;
use super::float::{canonical, flush};
use super::unit::SimdUnit;
use super::{D, F, I, U, double, each, extend, float, half, int, ones, pair, signs, splat, split, unpair, words};
use crate::step::{Handler, Step};

pub fn conversion(step: &Step) -> Conversion {
    match step.op {
        Op::Alu(Alu::Convert(conversion)) => conversion,
        _ => step.misshapen(),
    }
}

pub fn select<S: SimdUnit>(Conversion { from, to, mode, whole }: Conversion) -> Option<Handler> {
    let plain = mode.clamp == Clamp::None;
    match (from, to) {
        _ if mode.rounding == Rounding::NearestAway => None,
        (Type::Int(from), Type::Int(to)) if plain => between_integers::<S>(from, to),
        (Type::Int(IntType::S32), Type::Int(to)) if mode.clamp == Clamp::Saturate && to.bits() < 32 => {
            Some(words!(saturate, with Conversion { to, .. } = conversion(step), in step, |a| [saturate(int(a), to)]))
        }
        (Type::Int(from), Type::Float(to)) if plain && mode.rounding == Rounding::NearestEven => {
            from_integer::<S>(from, to)
        }
        (Type::Float(from), Type::Int(to)) => to_integer::<S>(from, to),
        (Type::Float(from), Type::Float(to)) => between_floats::<S>(from, to, mode, whole),
        _ => None,
    }
}

/// The word that holds a value of that type, extended.
#[inline(always)]
pub fn as_type<S: Simd>(words: U<S>, ty: Type) -> U<S> {
    extend(words, ty.bits().min(32), matches!(ty, Type::Int(ty) if ty.signed()))
}

/// To a type that a signed word can hold.
#[inline(always)]
fn saturate<S: Simd>(value: I<S>, ty: Type) -> U<S> {
    let signed = matches!(ty, Type::Int(ty) if ty.signed());
    let max = (u32::MAX >> (32 - ty.bits() + u32::from(signed))) as i32;
    value.clamp(if signed { !max } else { 0 }, max).bitcast()
}

fn between_integers<S: SimdUnit>(from: IntType, to: IntType) -> Option<Handler> {
    Some(match (from.bits() == 64, to.bits() == 64) {
        (false, false) => {
            words!(word_to_word, with Conversion { from, to, .. } = conversion(step), in step, |a| [as_type(as_type(a, from), to)])
        }
        (false, true) if from == IntType::S32 => words!(s32_to_pair, |a| [a, signs(a)]),
        (false, true) if from.signed() => {
            words!(signed_to_pair, with Conversion { from, .. } = conversion(step), in step, |a| {
                [as_type(a, from), signs(as_type(a, from))]
            })
        }
        (false, true) => {
            words!(unsigned_to_pair, with Conversion { from, .. } = conversion(step), in step, |a| [as_type(a, from), splat(a, 0)])
        }
        (true, false) => {
            words!(pair_to_word, with Conversion { to, .. } = conversion(step), in step, |lo, _hi| [as_type(lo, to)])
        }
        (true, true) => return None,
    })
}

fn from_integer<S: SimdUnit>(from: IntType, to: FloatType) -> Option<Handler> {
    Some(match (from, to) {
        (IntType::U32, FloatType::F32) => words!(u32_to_f32, |a| each([a], |[a]| [(a as f32).to_bits()])),
        (IntType::U64, FloatType::F32) => {
            words!(u64_to_f32, |lo, hi| each([lo, hi], |[lo, hi]| [(pair(lo, hi) as f32).to_bits()]))
        }
        (IntType::S64, FloatType::F32) => {
            words!(s64_to_f32, |lo, hi| each([lo, hi], |[lo, hi]| [(pair(lo, hi) as i64 as f32).to_bits()]))
        }
        (_, FloatType::F32) => words!(word_to_f32, with Conversion { from, .. } = conversion(step), in step, |a| {
            [int(as_type(a, from)).to_float::<F<S>>().bitcast()]
        }),
        // What single precision would round is far too large for half anyway.
        (IntType::S32 | IntType::S16 | IntType::U16, FloatType::F16) => {
            words!(word_to_f16, with Conversion { from, .. } = conversion(step), in step, |a| [half::narrow(int(as_type(a, from)).to_float(), false)])
        }
        (IntType::U32, FloatType::F64) => words!(u32_to_f64, |a| each([a], |[a]| unpair(f64::from(a).to_bits()))),
        (IntType::S32, FloatType::F64) => {
            words!(s32_to_f64, |a| each([a], |[a]| unpair(f64::from(a as i32).to_bits())))
        }
        (IntType::U64, FloatType::F64) => {
            words!(u64_to_f64, |lo, hi| each([lo, hi], |[lo, hi]| unpair((pair(lo, hi) as f64).to_bits())))
        }
        (IntType::S64, FloatType::F64) => {
            words!(s64_to_f64, |lo, hi| each([lo, hi], |[lo, hi]| unpair((pair(lo, hi) as i64 as f64).to_bits())))
        }
        _ => return None,
    })
}

#[inline(always)]
fn round<S: Simd, V: SimdFloat<S>>(value: V, rounding: Rounding) -> V {
    match rounding {
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        _ => value.round_ties_even(),
    }
}

fn to_integer<S: SimdUnit>(from: FloatType, to: IntType) -> Option<Handler> {
    macro_rules! of_single {
        ($name:ident, |$whole:ident| $body:expr) => {
            words!($name, with Conversion { mode, .. } = conversion(step), in step, |a| {
                let $whole = round(float(flush(a, mode.flush)), mode.rounding);
                $body
            })
        };
    }
    macro_rules! of_double {
        ($name:ident, |$whole:ident| $body:expr) => {
            words!($name, with Conversion { mode, .. } = conversion(step), in step, |lo, hi| {
                let [even, odd] = double::values([lo, hi]);
                let rounded = split([round(even, mode.rounding).bitcast(), round(odd, mode.rounding).bitcast()]);
                each(rounded, #[inline(always)] |[lo, hi]| {
                    let $whole = f64::from_bits(pair(lo, hi));
                    $body
                })
            })
        };
    }
    Some(match (from, to) {
        (FloatType::F32, IntType::S32) => of_single!(f32_to_s32, |whole| [whole.to_int_precise::<I<S>>().bitcast()]),
        (FloatType::F32, IntType::U32) => of_single!(f32_to_u32, |whole| [whole.to_int_precise::<U<S>>()]),
        (FloatType::F32, IntType::S64) => of_single!(f32_to_s64, |whole| {
            each([whole.bitcast()], |[bits]| {
                unpair(if f32::from_bits(bits).is_nan() { 1 << 63 } else { f32::from_bits(bits) as i64 as u64 })
            })
        }),
        (FloatType::F32, IntType::U64) => of_single!(f32_to_u64, |whole| {
            each([whole.bitcast()], |[bits]| {
                unpair(if f32::from_bits(bits).is_nan() { 1 << 63 } else { f32::from_bits(bits) as u64 })
            })
        }),
        (FloatType::F32 | FloatType::F16 | FloatType::Bf16, _) if to.bits() < 32 || to == IntType::S32 => {
            words!(float_to_word, with Conversion { from, to, mode, .. } = conversion(step), in step, |a| {
                let value = match from {
                    Type::Float(FloatType::F32) => float(flush(a, mode.flush)),
                    _ => half::widen(a, from == Type::Float(FloatType::Bf16)),
                };
                [saturate(round(value, mode.rounding).to_int_precise(), to)]
            })
        }
        (FloatType::F64, IntType::S32) => {
            of_double!(f64_to_s32, |whole| [if whole.is_nan() { 1 << 31 } else { whole as i32 as u32 }])
        }
        (FloatType::F64, IntType::U32) => {
            of_double!(f64_to_u32, |whole| [if whole.is_nan() { 1 << 31 } else { whole as u32 }])
        }
        (FloatType::F64, IntType::S64) => {
            of_double!(f64_to_s64, |whole| unpair(if whole.is_nan() { 1 << 63 } else { whole as i64 as u64 }))
        }
        (FloatType::F64, IntType::U64) => {
            of_double!(f64_to_u64, |whole| unpair(if whole.is_nan() { 1 << 63 } else { whole as u64 }))
        }
        _ => return None,
    })
}

fn between_floats<S: SimdUnit>(from: FloatType, to: FloatType, mode: FloatMode, whole: bool) -> Option<Handler> {
    use FloatType::{Bf16, F16, F32, F64};
    let nearest = mode.rounding == Rounding::NearestEven && !whole;
    Some(match (from, to, mode.clamp) {
        (F32, F32, Clamp::None) if whole => {
            words!(f32_to_whole, with Conversion { mode, .. } = conversion(step), in step, |a| {
                [canonical(round(float(flush(a, mode.flush)), mode.rounding))]
            })
        }
        (F32, F32, Clamp::None) => {
            words!(f32_to_f32, with Conversion { mode, .. } = conversion(step), in step, |a| [canonical(float(flush(a, mode.flush)))])
        }
        (F32, F32, Clamp::Saturate) if !whole => {
            words!(f32_saturate, with Conversion { mode, .. } = conversion(step), in step, |a| {
                let a = flush(a, mode.flush);
                [a.min(1f32.to_bits()) & ones(float(a).simd_gt(0.0))]
            })
        }
        (F64, F64, Clamp::None) if whole => match mode.rounding {
            Rounding::Zero => doubles!(f64_trunc, a = a0 a1 => a.trunc()),
            Rounding::Down => doubles!(f64_floor, a = a0 a1 => a.floor()),
            Rounding::Up => doubles!(f64_ceil, a = a0 a1 => a.ceil()),
            _ => doubles!(f64_round, a = a0 a1 => a.round_ties_even()),
        },
        _ if !nearest || mode.clamp != Clamp::None => return None,
        (F32, F64, _) => words!(f32_to_f64, with Conversion { mode, .. } = conversion(step), in step, |a| {
            let (low, high) = float(flush(a, mode.flush)).widen();
            let (lo, hi) = low.bitcast::<U<S>>().deinterleave(high.bitcast::<U<S>>());
            [lo, hi]
        }),
        (F64, F32, _) => words!(f64_to_f32, with Conversion { mode, .. } = conversion(step), in step, |lo, hi| {
            let (low, high) = lo.interleave(hi);
            [flush(low.bitcast::<D<S>>().narrow(high.bitcast()).bitcast(), mode.flush)]
        }),
        _ if mode.flush => return None,
        (F16, F32, _) => words!(f16_to_f32, |a| [canonical(half::widen(a, false))]),
        (Bf16, F32, _) => words!(bf16_to_f32, |a| [a << 16]),
        (F32, F16, _) => words!(f32_to_f16, |a| [half::narrow(float(a), false)]),
        (F32, Bf16, _) => words!(f32_to_bf16, |a| [half::narrow(float(a), true)]),
        _ => return None,
    })
}
