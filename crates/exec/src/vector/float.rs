//! Single-precision arithmetic.

use fearless_simd::prelude::*;
use softwarp_ir::scalar::approx;
use softwarp_ir::{Alu, Approx, Clamp, FloatMode, FloatOp, Op, Rounding};

use super::unit::SimdUnit;
use super::{D, F, Gives, M, U, each, float, int, ones, short, signs, splat, words};
use crate::step::{Handler, Step};

pub const SIGN: u32 = 1 << 31;
pub const NAN: u32 = !SIGN;
pub const INFINITY: u32 = 0xff << 23;
const ONE: u32 = 1f32.to_bits();

pub fn select<S: SimdUnit>(op: FloatOp, mode: FloatMode, gives: Gives) -> Option<Handler> {
    macro_rules! basic {
        ($name:ident, |$($source:ident),*| $body:expr) => {
            return Some(match gives {
                Gives::AnyNan | Gives::HostNan => short!($name, |$($source),*| {
                    $(let $source = float($source);)*
                    $body.bitcast()
                }),
                _ => short!($name, |$($source),*| {
                    $(let $source = float($source);)*
                    canonical($body)
                }),
            })
        };
    }
    match op {
        _ if mode != FloatMode::default() => {}
        FloatOp::Add => basic!(add, |a, b| a + b),
        FloatOp::Sub => basic!(sub, |a, b| a - b),
        FloatOp::Mul => basic!(mul, |a, b| a * b),
        FloatOp::Fma => basic!(fma, |a, b, c| a.mul_add_precise(b, c)),
        FloatOp::Neg => basic!(neg, |a| -a),
        _ => {}
    }
    match (mode.rounding, mode.clamp) {
        (Rounding::NearestEven, Clamp::None) if mode.flush => nearest::<S, true>(op),
        (Rounding::NearestEven, Clamp::None) => nearest::<S, false>(op),
        (Rounding::Zero | Rounding::Down | Rounding::Up, Clamp::None) => directed::<S>(op, mode.rounding),
        _ => None,
    }
}

pub fn operation(step: &Step) -> (FloatOp, FloatMode) {
    match step.op {
        Op::Alu(Alu::Float(op, _, mode)) => (op, mode),
        _ => step.misshapen(),
    }
}

fn nearest<S: SimdUnit, const FLUSH: bool>(op: FloatOp) -> Option<Handler> {
    macro_rules! floats {
        ($name:ident, |$($source:ident),*| $body:expr) => {
            words!($name, |$($source),*| {
                $(let $source = float(flush($source, FLUSH));)*
                [flush(canonical($body), FLUSH)]
            })
        };
    }
    macro_rules! by_lane {
        ($name:ident, |$($source:ident),*| $body:expr) => {
            floats!($name, |$($source),*| float(each([$($source.bitcast()),*], #[inline(always)] |[$($source),*]| {
                $(let $source = f32::from_bits($source);)*
                [$body.to_bits()]
            })[0]))
        };
    }
    Some(match op {
        FloatOp::Add if FLUSH => floats!(add, |a, b| a + b),
        FloatOp::Sub if FLUSH => floats!(sub, |a, b| a - b),
        FloatOp::Mul if FLUSH => floats!(mul, |a, b| a * b),
        FloatOp::Fma if FLUSH => floats!(fma, |a, b, c| a.mul_add_precise(b, c)),
        FloatOp::Div => floats!(div, |a, b| a / b),
        FloatOp::Sqrt | FloatOp::Approx(Approx::Sqrt) => floats!(sqrt, |a| a.sqrt()),
        FloatOp::Abs => floats!(abs, |a| a.abs()),
        FloatOp::Neg if FLUSH => floats!(neg, |a| -a),
        FloatOp::Min { keep_nan: false, xor_sign: false } => floats!(min, |a, b| extreme(a, b, false)),
        FloatOp::Max { keep_nan: false, xor_sign: false } => floats!(max, |a, b| extreme(a, b, true)),
        FloatOp::CopySign if !FLUSH => words!(copy_sign, |a, b| [a & SIGN | b & !SIGN]),
        FloatOp::DivApprox => by_lane!(div_approx, |a, b| approx::divide(a, b)),
        FloatOp::Approx(Approx::Rcp) => floats!(rcp, |a| F::splat(a.simd, 1.0) / a),
        FloatOp::Approx(Approx::Rsqrt) => floats!(rsqrt, |a| F::splat(a.simd, 1.0) / a.sqrt()),
        FloatOp::Approx(Approx::Sin) => by_lane!(sin, |a| approx::single(Approx::Sin, a)),
        FloatOp::Approx(Approx::Cos) => by_lane!(cos, |a| approx::single(Approx::Cos, a)),
        FloatOp::Approx(Approx::Log2) => by_lane!(log2, |a| approx::single(Approx::Log2, a)),
        FloatOp::Approx(Approx::Exp2) => by_lane!(exp2, |a| approx::single(Approx::Exp2, a)),
        FloatOp::Approx(Approx::Tanh) => by_lane!(tanh, |a| approx::single(Approx::Tanh, a)),
        _ => return None,
    })
}

/// The maths library rounds towards zero and down in `expf`, `roundf` and others.
fn directed<S: SimdUnit>(op: FloatOp, rounding: Rounding) -> Option<Handler> {
    macro_rules! fused {
        ($name:ident, |$($source:ident),*| $sources:expr) => {
            words!($name, with (_, mode) = operation(step), in step, |$($source),*| [directed_fma($sources, mode)])
        };
    }
    Some(match op {
        FloatOp::Add => fused!(add, |a, b| [a, splat(a, ONE), b]),
        FloatOp::Sub => fused!(sub, |a, b| [a, splat(a, ONE), b ^ SIGN]),
        // The zero to add is the one that changes the sign of no other zero.
        FloatOp::Mul if rounding == Rounding::Down => fused!(mul_down, |a, b| [a, b, splat(a, 0)]),
        FloatOp::Mul => fused!(mul, |a, b| [a, b, splat(a, SIGN)]),
        FloatOp::Fma => fused!(fma, |a, b, c| [a, b, c]),
        _ => return None,
    })
}

#[inline(always)]
pub fn flush<S: Simd>(value: U<S>, enabled: bool) -> U<S> {
    if enabled { value & !(ones((value & INFINITY).simd_eq(0)) >> 1) } else { value }
}

#[inline(always)]
pub fn canonical<S: Simd>(value: F<S>) -> U<S> {
    value.is_nan().select(U::splat(value.simd, NAN), value.bitcast())
}

/// Passes over a NaN, and puts -0 below +0.
#[inline(always)]
pub fn extreme<S: Simd>(a: F<S>, b: F<S>, max: bool) -> F<S> {
    let (x, y): (U<S>, U<S>) = (a.bitcast(), b.bitcast());
    let (first, tie) = if max { (a.simd_gt(b), x & y) } else { (a.simd_lt(b), x | y) };
    a.simd_eq(b).select(float(tie), (first | b.is_nan()).select(a, b))
}

/// A result rounded to nearest, and on which side of it the exact one lies.
pub struct Rounded<S: Simd> {
    pub value: U<S>,
    pub inexact: M<S>,
    /// All ones where the exact result is nearer to zero.
    pub too_large: U<S>,
}

impl<S: Simd> Rounded<S> {
    #[inline(always)]
    pub fn new(value: U<S>, inexact: M<S>, error_sign: U<S>) -> Self {
        Self { value, inexact, too_large: signs(value ^ error_sign) & ones(inexact) }
    }

    /// A second rounding of this, to at least two bits fewer, gives what a single one would.
    #[inline(always)]
    pub fn to_odd(&self) -> U<S> {
        (self.value + self.too_large) | ones(self.inexact) & 1
    }
}

/// What rounding takes from `a + b`, given their rounded sum.
#[inline(always)]
pub fn sum_error<V: Copy + std::ops::Add<Output = V> + std::ops::Sub<Output = V>>(a: V, b: V, sum: V) -> V {
    let from_b = sum - a;
    (a - (sum - from_b)) + (b - from_b)
}

/// Finds the error in double precision, where the product is exact.
#[inline(always)]
pub fn fma_with_error<S: Simd>(a: F<S>, b: F<S>, c: F<S>) -> Rounded<S> {
    #[inline(always)]
    fn error<S: Simd>(a: D<S>, b: D<S>, c: D<S>, rounded: D<S>) -> U<S> {
        let sum = a * b + c;
        ((sum - rounded) + sum_error(a * b, c, sum)).bitcast()
    }
    let rounded = a.mul_add_precise(b, c);
    let (a, b, c, wide) = (a.widen(), b.widen(), c.widen(), rounded.widen());
    let high = error(a.0, b.0, c.0, wide.0).unzip_high(error(a.1, b.1, c.1, wide.1));
    // The error is NaN where a source is not finite, and the result is then exact.
    let inexact = int(high & !SIGN).simd_gt(0) & int(high & !SIGN).simd_le(0x7ff0_0000);
    Rounded::new(rounded.bitcast(), inexact, high)
}

#[inline(always)]
fn directed_fma<S: Simd>([a, b, c]: [U<S>; 3], mode: FloatMode) -> U<S> {
    let (a, b, c) = (flush(a, mode.flush), flush(b, mode.flush), flush(c, mode.flush));
    let Rounded { value, inexact, too_large } = fma_with_error(float(a), float(b), float(c));
    let towards_zero = value + too_large;
    let result = match mode.rounding {
        Rounding::Up => towards_zero - (ones(inexact) & !signs(value)),
        Rounding::Down => {
            let cancelled = ones(value.simd_eq(0) & !inexact) & (a ^ b | c) & SIGN;
            (towards_zero - (ones(inexact) & signs(value))) | cancelled
        }
        _ => towards_zero,
    };
    flush(canonical(float(result)), mode.flush)
}
