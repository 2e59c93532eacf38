//! Conversions.

use super::soft::{Format, Number};
use super::{float, int, low_bits, micro};
use crate::{Clamp, Conversion, FloatType, Type};

pub fn evaluate(Conversion { from, to, mode, whole }: Conversion, bits: u64) -> u64 {
    match (from, to) {
        (Type::Float(from), Type::Float(to)) if micro::is_micro(to) => {
            return micro::round(to, mode, float::value(from, false, bits));
        }
        (Type::Float(from), _) if micro::is_micro(from) => {
            let from_double = Conversion { from: Type::Float(FloatType::F64), to, mode, whole };
            return evaluate(from_double, micro::value(from, bits).to_bits());
        }
        _ => {}
    }
    let flush = |ty, bits| if mode.flush && ty == FloatType::F32 { Format::of(ty).flush(bits) } else { bits };
    let number = match from {
        Type::Int(ty) => Number::from_integer(int::value(ty, bits)),
        Type::Float(ty) => Format::of(ty).unpack(flush(ty, bits)),
    };
    match to {
        Type::Int(ty) => {
            let wraps = matches!(from, Type::Int(_)) && mode.clamp != Clamp::Saturate;
            let value = match number.to_integer(mode.rounding) {
                Some(value) if wraps => value,
                Some(value) => int::saturate(ty, value),
                None if from.bits() == 64 || ty.bits() == 64 => 1 << (ty.bits() - 1),
                None => 0,
            };
            int::value(ty, value as u64) as u64 & low_bits(ty.bits().max(32))
        }
        Type::Float(ty) => {
            let format = Format::of(ty);
            let result = match (number, from, ty) {
                (Number::Nan, Type::Float(FloatType::F64), FloatType::F64) => bits | float::QUIET_DOUBLE,
                (Number::Nan, Type::Float(FloatType::F64), FloatType::F32) => {
                    bits >> 63 << 31 | 0x7fc0_0000 | bits >> 29 & low_bits(22)
                }
                (Number::Nan, Type::Float(FloatType::F32), FloatType::F64) => {
                    bits >> 31 << 63 | 0x7ff8 << 48 | (bits & low_bits(22)) << 29
                }
                // Cards widen bf16 with a shift.
                (Number::Nan, Type::Float(FloatType::Bf16), FloatType::F32) => (bits & low_bits(16)) << 16,
                _ => format.pack(if whole { number.round_to_whole(mode.rounding) } else { number }, mode.rounding),
            };
            // Without infinities, an overflow looks like NaN.
            let overflowed = number != Number::Nan && format.is_nan(result);
            float::clamp(format, mode.clamp, flush(ty, result - u64::from(overflowed)))
        }
    }
}
