//! Double-precision arithmetic.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;
use softwarp_ir::scalar::{self, approx};
use softwarp_ir::{Approx, Clamp, FloatMode, FloatOp, FloatType, Rounding};

use super::float::{SIGN, operation, sum_error};
use super::unit::SimdUnit;
use super::{D, U, each, join, pair, split, unpair, words};
use crate::lanes::Bits;
use crate::step::Handler;

/// A handler's body, from the pairs of its sources and a function of their values.
macro_rules! doubles {
    ($name:ident, $($source:ident = $lo:ident $hi:ident),* => $body:expr) => {
        words!($name, |$($lo, $hi),*| $crate::vector::double::apply([$([$lo, $hi]),*], #[inline(always)] |[$($source),*]| $body))
    };
}
pub(super) use doubles;

pub fn select<S: SimdUnit>(op: FloatOp, mode: FloatMode) -> Option<Handler> {
    macro_rules! high_word {
        ($name:ident, $function:expr) => {
            words!($name, |lo, hi| each(
                [lo, hi],
                #[inline(always)]
                |[lo, hi]| unpair(approx::of_high_word($function, pair(lo, hi)))
            ))
        };
    }
    match (op, mode.rounding) {
        _ if mode.clamp != Clamp::None => return None,
        (_, Rounding::NearestEven) => {}
        (FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div, Rounding::Zero | Rounding::Down | Rounding::Up)
            if !mode.flush =>
        {
            return Some(words!(directed, with (op, mode) = operation(step), in step, |a0, a1, b0, b1| {
                let (a, b) = (values([a0, a1]), values([b0, b1]));
                split([directed(op, mode, a[0], b[0]), directed(op, mode, a[1], b[1])])
            }));
        }
        _ => return None,
    }
    Some(match op {
        FloatOp::Approx(Approx::Rcp) if mode.flush => high_word!(rcp_of_high_word, Approx::Rcp),
        FloatOp::Approx(Approx::Rsqrt) if mode.flush => high_word!(rsqrt_of_high_word, Approx::Rsqrt),
        _ if mode.flush => return None,
        FloatOp::Add => doubles!(add, a = a0 a1, b = b0 b1 => a + b),
        FloatOp::Sub => doubles!(sub, a = a0 a1, b = b0 b1 => a - b),
        FloatOp::Mul => doubles!(mul, a = a0 a1, b = b0 b1 => a * b),
        FloatOp::Div => doubles!(div, a = a0 a1, b = b0 b1 => a / b),
        FloatOp::Fma => doubles!(fma, a = a0 a1, b = b0 b1, c = c0 c1 => a.mul_add_precise(b, c)),
        FloatOp::Sqrt => doubles!(sqrt, a = a0 a1 => a.sqrt()),
        FloatOp::Approx(Approx::Rsqrt) => doubles!(rsqrt, a = a0 a1 => D::splat(a.simd, 1.0) / a.sqrt()),
        FloatOp::Min { keep_nan: false, xor_sign: false } => {
            doubles!(min, a = a0 a1, b = b0 b1 => extreme(a, b, false))
        }
        FloatOp::Max { keep_nan: false, xor_sign: false } => doubles!(max, a = a0 a1, b = b0 b1 => extreme(a, b, true)),
        FloatOp::Abs => words!(abs, |lo, hi| {
            let [even, odd] = values([lo, hi]);
            split([even.is_nan().select(even, even.abs()).bitcast(), odd.is_nan().select(odd, odd.abs()).bitcast()])
        }),
        FloatOp::Neg => words!(neg, |lo, hi| [lo, hi ^ SIGN]),
        FloatOp::CopySign => words!(copy_sign, |_a0, a1, b0, b1| [b0, a1 & SIGN | b1 & !SIGN]),
        _ => return None,
    })
}

/// The even lanes and the odd lanes.
#[inline(always)]
pub fn values<S: Simd>([lo, hi]: [U<S>; 2]) -> [D<S>; 2] {
    let [even, odd] = join(lo, hi);
    [even.bitcast(), odd.bitcast()]
}

#[inline(always)]
pub fn apply<S: Simd, const N: usize>(sources: [[U<S>; 2]; N], function: impl Fn([D<S>; N]) -> D<S>) -> [U<S>; 2] {
    let mut parts = [[D::splat(sources[0][0].simd, 0.0); N]; 2];
    for index in 0..N {
        [parts[0][index], parts[1][index]] = values(sources[index]);
    }
    split([with_payload(function(parts[0]), parts[0]), with_payload(function(parts[1]), parts[1])])
}

/// Hosts differ in which NaN they give.
#[inline(always)]
fn with_payload<S: Simd, const N: usize>(result: D<S>, sources: [D<S>; N]) -> u64x8<S> {
    if result.is_nan().all_false() {
        return result.bitcast();
    }
    let mut nan = u64x8::splat(result.simd, scalar::DEFAULT_DOUBLE_NAN);
    for index in (0..N).rev() {
        nan = sources[index].is_nan().select(sources[index].bitcast(), nan);
    }
    result.is_nan().select(nan | scalar::QUIET_DOUBLE, result.bitcast())
}

/// Passes over a NaN, and puts -0 below +0.
#[inline(always)]
fn extreme<S: Simd>(a: D<S>, b: D<S>, max: bool) -> D<S> {
    let (x, y): (u64x8<S>, u64x8<S>) = (a.bitcast(), b.bitcast());
    let (first, tie) = if max { (a.simd_gt(b), x & y) } else { (a.simd_lt(b), x | y) };
    a.simd_eq(b).select(tie.bitcast(), (first | b.is_nan()).select(a, b))
}

/// Rounds to nearest, and steps by the sign of the error, which the host can find exactly. Lanes
/// where that could underflow or overflow go to the scalar code.
#[inline(always)]
fn directed<S: Simd>(op: FloatOp, mode: FloatMode, a: D<S>, b: D<S>) -> u64x8<S> {
    const TINY: f64 = 1e-250;
    let (rounded, error, trusted) = match op {
        FloatOp::Mul => {
            (a * b, a.mul_add_precise(b, -(a * b)), (a * b).abs().simd_gt(TINY) | a.simd_eq(0.0) | b.simd_eq(0.0))
        }
        FloatOp::Div => {
            let (quotient, sign) = (a / b, D::splat(a.simd, 1.0).copysign(b));
            (
                quotient,
                quotient.mul_add_precise(-b, a) * sign,
                quotient.abs().simd_gt(TINY) & a.abs().simd_gt(TINY) | a.simd_eq(0.0),
            )
        }
        _ => {
            let b = if op == FloatOp::Sub { -b } else { b };
            // Negated twice, a sum that cancels is -0.
            let sum = if mode.rounding == Rounding::Down { -(-a - b) } else { a + b };
            (sum, sum_error(a, b, sum), sum.is_finite())
        }
    };
    let (bits, one, zero) = (rounded.bitcast::<u64x8<S>>(), u64x8::splat(a.simd, 1), u64x8::splat(a.simd, 0));
    let away = rounded.simd_lt(0.0).select(zero - one, one);
    let mut result = match mode.rounding {
        Rounding::Up => error.simd_gt(0.0).select(bits + away, bits),
        Rounding::Down => error.simd_lt(0.0).select(bits - away, bits),
        _ => (error * D::splat(a.simd, 1.0).copysign(rounded)).simd_lt(0.0).select(bits - one, bits),
    };
    for lane in Bits((!(trusted & error.is_finite())).to_bitmask()) {
        result[lane] = scalar::evaluate_float(op, FloatType::F64, mode, [a[lane].to_bits(), b[lane].to_bits(), 0]);
    }
    result
}
