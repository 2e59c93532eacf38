//! Floating-point operations, with PTX's modifiers and NVIDIA's NaNs.

use super::soft::Format;
use super::{approx, low_bits};
use crate::{Approx, Clamp, FloatClasses, FloatMode, FloatOp, FloatType, Rounding};

const SINGLE: Format = Format::of(FloatType::F32);
const DOUBLE: Format = Format::of(FloatType::F64);
pub const QUIET_DOUBLE: u64 = 1 << 51;
/// The result of an invalid double-precision operation.
pub const DEFAULT_DOUBLE_NAN: u64 = 0xfff8 << 48;

/// Every format fits in an `f64` exactly.
pub fn value(ty: FloatType, flush: bool, bits: u64) -> f64 {
    let format = Format::of(ty);
    let bits = if flush { format.flush(bits) } else { bits };
    f64::from_bits(DOUBLE.pack(format.unpack(bits), Rounding::NearestEven))
}

pub fn class(ty: FloatType, bits: u64) -> FloatClasses {
    let format = Format::of(ty);
    match format.magnitude(bits) {
        0 => FloatClasses::ZERO,
        magnitude if magnitude < format.smallest_normal() => FloatClasses::SUBNORMAL,
        magnitude if magnitude <= format.largest() => FloatClasses::NORMAL,
        _ if format.is_nan(bits) => FloatClasses::NAN,
        _ => FloatClasses::INFINITE,
    }
}

pub fn clamp(format: Format, clamp: Clamp, bits: u64) -> u64 {
    let (negative, nan) = (bits & format.sign() != 0, format.is_nan(bits));
    match clamp {
        Clamp::None => bits,
        Clamp::Saturate if nan || negative => 0,
        Clamp::Saturate => bits.min(format.one()),
        _ if nan => format.nan(),
        Clamp::Relu | Clamp::FiniteRelu if negative => 0,
        Clamp::Relu => bits,
        Clamp::Finite | Clamp::FiniteRelu => bits & format.sign() | format.magnitude(bits).min(format.largest()),
    }
}

pub fn evaluate(op: FloatOp, ty: FloatType, mode: FloatMode, sources: [u64; 3]) -> u64 {
    let half = |ty, shift: u32| evaluate(op, ty, mode, sources.map(|source| source >> shift)) << shift;
    match ty {
        FloatType::F16x2 => return half(FloatType::F16, 0) | half(FloatType::F16, 16),
        FloatType::Bf16x2 => return half(FloatType::Bf16, 0) | half(FloatType::Bf16, 16),
        _ => {}
    }
    let format = Format::of(ty);
    let flush = |bits| if mode.flush { format.flush(bits) } else { bits };
    let sources @ [a, b, _] = sources.map(|source| flush(source & low_bits(ty.bits())));
    let [x, y, z] = sources.map(|source| format.unpack(source));
    let rounding = mode.rounding;
    let (result, arity) = match op {
        FloatOp::Add => (format.pack(x.plus(y, rounding), rounding), 2),
        FloatOp::Sub => (format.pack(x.plus(format.unpack(b ^ format.sign()), rounding), rounding), 2),
        FloatOp::Mul => (format.pack(x.times(y), rounding), 2),
        FloatOp::Fma => (format.pack(x.times(y).plus(z, rounding), rounding), 3),
        FloatOp::Div => (format.pack(x.over(y), rounding), 2),
        FloatOp::Sqrt => (format.pack(x.square_root(), rounding), 1),
        FloatOp::Abs if format == DOUBLE && format.is_nan(a) => return a,
        FloatOp::Neg if format == DOUBLE => return a ^ format.sign(),
        FloatOp::Abs => (format.magnitude(a), 1),
        FloatOp::Neg => (a ^ format.sign(), 1),
        FloatOp::CopySign => return a & format.sign() | format.magnitude(b),
        FloatOp::Min { keep_nan, xor_sign } => (extreme(format, false, keep_nan, xor_sign, a, b), 2),
        FloatOp::Max { keep_nan, xor_sign } => (extreme(format, true, keep_nan, xor_sign, a, b), 2),
        FloatOp::DivApprox => (approx::divide(f32::from_bits(a as u32), f32::from_bits(b as u32)).to_bits().into(), 2),
        FloatOp::Approx(function) if format == DOUBLE && mode.flush => return approx::of_high_word(function, a),
        FloatOp::Approx(function) if format == DOUBLE => (approx::double(function, f64::from_bits(a)).to_bits(), 1),
        FloatOp::Approx(function) => (approximate(function, format, a), 1),
    };
    let result = match format.is_nan(result) {
        false => flush(result),
        true if format != DOUBLE => format.nan(),
        // Double precision alone keeps a NaN's payload.
        true => sources[..arity]
            .iter()
            .find(|source| format.is_nan(**source))
            .map_or(DEFAULT_DOUBLE_NAN, |nan| nan | QUIET_DOUBLE),
    };
    clamp(format, mode.clamp, result)
}

fn approximate(function: Approx, format: Format, bits: u64) -> u64 {
    let source = f32::from_bits(SINGLE.pack(format.unpack(bits), Rounding::NearestEven) as u32);
    format.pack(SINGLE.unpack(approx::single(function, source).to_bits().into()), Rounding::NearestEven)
}

fn extreme(format: Format, max: bool, keep_nan: bool, xor_sign: bool, a: u64, b: u64) -> u64 {
    if xor_sign {
        return extreme(format, max, keep_nan, false, format.magnitude(a), format.magnitude(b))
            | (a ^ b) & format.sign();
    }
    // This puts -0 below +0.
    let rank = |bits: u64| if bits & format.sign() == 0 { bits as i64 } else { !(format.magnitude(bits) as i64) };
    match (format.is_nan(a), format.is_nan(b)) {
        (true, _) | (_, true) if keep_nan => format.nan(),
        (true, _) => b,
        (_, true) => a,
        _ if (rank(a) > rank(b)) == max => a,
        _ => b,
    }
}
