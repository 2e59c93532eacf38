//! Integer operations on 16 and 32 bits.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;
use softwarp_ir::{Alu, IntOp, IntType, Op};

use super::unit::SimdUnit;
use super::{D, LOW_WORD, U, each, extend, int, int64, join, ones, short, signs, splat, split, words};
use crate::step::{Handler, Step};

pub fn select<S: SimdUnit>(op: IntOp, ty: IntType) -> Option<Handler> {
    // The low bits of these results depend on the low bits of the sources alone.
    Some(match op {
        IntOp::Add => short!(add, |a, b| a + b),
        IntOp::Sub => short!(sub, |a, b| a - b),
        IntOp::MulLow => short!(mul_low, |a, b| a * b),
        IntOp::MadLow => short!(mad_low, |a, b, c| a * b + c),
        IntOp::Neg => words!(neg, |a| [splat(a, 0) - a]),
        IntOp::And => short!(and, |a, b| a & b),
        IntOp::Or => short!(or, |a, b| a | b),
        IntOp::Xor => short!(xor, |a, b| a ^ b),
        IntOp::Not => words!(not, |a| [!a]),
        IntOp::Shl => short!(shl, |a, b| shift_left(a, b)),
        _ if ty.bits() == 16 => return sixteen_bit::<S>(op),
        _ if ty.signed() => return word::<S, true>(op).or_else(|| bit_operation::<S>(op)),
        _ => return word::<S, false>(op).or_else(|| bit_operation::<S>(op)),
    })
}

fn operation(step: &Step) -> (IntOp, bool) {
    match step.op {
        Op::Alu(Alu::Int(op, ty)) => (op, ty.signed()),
        _ => step.misshapen(),
    }
}

/// Extended to a word, 16-bit values of either signedness are signed 32-bit ones.
fn sixteen_bit<S: SimdUnit>(op: IntOp) -> Option<Handler> {
    macro_rules! extended {
        ($name:ident, |$($source:ident),* $(; $rest:ident)?| $body:expr) => {
            words!($name, with (_, signed) = operation(step), in step, |$($source),* $(, $rest)?| {
                $(let $source = extend($source, 16, signed);)*
                [$body]
            })
        };
    }
    Some(match op {
        IntOp::MulWide => extended!(mul_wide, |a, b| a * b),
        IntOp::MadWide => extended!(mad_wide, |a, b; c| a * b + c),
        IntOp::MulHigh => extended!(mul_high, |a, b| (a * b) >> 16),
        IntOp::Min => extended!(min, |a, b| int(a).min(int(b)).bitcast()),
        IntOp::Max => extended!(max, |a, b| int(a).max(int(b)).bitcast()),
        IntOp::Abs => extended!(abs, |a| negate_where(a, signs(a))),
        IntOp::Div => extended!(div, |a, b| divide::<S, true>(a, b) | ones(b.simd_eq(0))),
        IntOp::Rem => extended!(rem, |a, b| (a - divide::<S, true>(a, b) * b) | ones(b.simd_eq(0))),
        IntOp::Shr => extended!(shr, |a; b| shift_right::<S, true>(a, b)),
        _ => return None,
    })
}

fn word<S: SimdUnit, const SIGNED: bool>(op: IntOp) -> Option<Handler> {
    Some(match op {
        IntOp::MulWide => words!(mul_wide, |a, b| multiply::<S, SIGNED>(a, b)),
        IntOp::MadWide => words!(mad_wide, |a, b, lo, hi| int64::add(multiply::<S, SIGNED>(a, b), [lo, hi])),
        IntOp::MulHigh => words!(mul_high, |a, b| [multiply::<S, SIGNED>(a, b)[1]]),
        IntOp::Div => words!(div, |a, b| [divide::<S, SIGNED>(a, b) | ones(b.simd_eq(0))]),
        IntOp::Rem => words!(rem, |a, b| [(a - divide::<S, SIGNED>(a, b) * b) | ones(b.simd_eq(0))]),
        IntOp::Min if SIGNED => words!(min_signed, |a, b| [int(a).min(int(b)).bitcast()]),
        IntOp::Max if SIGNED => words!(max_signed, |a, b| [int(a).max(int(b)).bitcast()]),
        IntOp::Abs if SIGNED => words!(abs_signed, |a| [negate_where(a, signs(a))]),
        IntOp::Min => words!(min, |a, b| [a.min(b)]),
        IntOp::Max => words!(max, |a, b| [a.max(b)]),
        IntOp::Shr => short!(shr, |a, b| shift_right::<S, SIGNED>(a, b)),
        IntOp::Extract => words!(extract, |a, position, length| {
            let length = length & 0xff;
            let unused = splat(a, 32) - length.min(32);
            let field = shift_left(shift_right::<S, SIGNED>(a, position & 0xff), unused);
            [shift_right::<S, SIGNED>(field, unused)]
        }),
        IntOp::FindHighest { .. } => words!(find_highest, with (op, _) = operation(step), in step, |a| {
            let [zeros] = each([if SIGNED { a ^ signs(a) } else { a }], |[a]| [a.leading_zeros()]);
            let found = if op == (IntOp::FindHighest { as_shift: true }) { zeros } else { zeros ^ 31 };
            [found | ones(zeros.simd_eq(32))]
        }),
        _ => return None,
    })
}

fn bit_operation<S: SimdUnit>(op: IntOp) -> Option<Handler> {
    Some(match op {
        IntOp::AddCarry => words!(add_carry, |a, b, carry| {
            let (partial, sum) = (a + b, a + b + (carry & 1));
            [sum, ones(partial.simd_lt(a) | sum.simd_lt(partial)) & 1]
        }),
        IntOp::SubBorrow => words!(sub_borrow, |a, b, borrow| {
            let (partial, difference) = (a - b, a - b - (borrow & 1));
            [difference, ones(a.simd_lt(b) | partial.simd_lt(difference)) & 1]
        }),
        IntOp::PopCount => words!(pop_count, |a| [a.count_ones()]),
        IntOp::LeadingZeros => words!(leading_zeros, |a| each([a], |[a]| [a.leading_zeros()])),
        IntOp::Reverse => words!(reverse, |a| [a.reverse_bits()]),
        IntOp::Insert => words!(insert, |a, b, position, length| {
            let field = shift_left(!shift_left(splat(a, !0), length & 0xff), position & 0xff);
            [b ^ (b ^ shift_left(a, position & 0xff)) & field]
        }),
        IntOp::Logic3(_) => words!(logic3, with (op, _) = operation(step), in step, |a, b, c| {
            let IntOp::Logic3(table) = op else { step.misshapen() };
            let low = pick(b, by_last(table >> 2, c), by_last(table, c));
            [pick(a, pick(b, by_last(table >> 6, c), by_last(table >> 4, c)), low)]
        }),
        IntOp::Funnel { .. } => words!(funnel, with (op, _) = operation(step), in step, |a, b, amount| {
            let IntOp::Funnel { left, clamp } = op else { step.misshapen() };
            let amount = if clamp { amount.min(32) } else { amount & 31 };
            let right = if left { splat(a, 32) - amount } else { amount };
            [shift_left(b, splat(a, 32) - right) | shift_right::<S, false>(a, right)]
        }),
        IntOp::PermuteBytes => words!(permute_bytes, |a, b, selectors| {
            let mut result = splat(a, 0);
            for byte in 0..4 {
                let selector = selectors >> (4 * byte);
                let top = pick(signs(selector << 29), b, a) << ((!selector & 3) << 3);
                result = result >> 8 | pick(signs(selector << 28), signs(top), top) & 0xff00_0000;
            }
            [result]
        }),
        IntOp::Dot4 { .. } => words!(dot4, with (op, signed) = operation(step), in step, |a, b, c| {
            let mut sum = c;
            for byte in 0..4 {
                sum += extend(a >> (8 * byte), 8, signed) * extend(b >> (8 * byte), 8, op == IntOp::Dot4 { b_signed: true });
            }
            [sum]
        }),
        _ => return None,
    })
}

/// Bit by bit, `yes` where `condition` is set.
#[inline(always)]
fn pick<S: Simd>(condition: U<S>, yes: U<S>, no: U<S>) -> U<S> {
    condition & yes | !condition & no
}

/// The function of one source that the low two bits of a truth table give.
#[inline(always)]
fn by_last<S: Simd>(table: u8, source: U<S>) -> U<S> {
    pick(
        source,
        splat(source, u32::from(table >> 1 & 1).wrapping_neg()),
        splat(source, u32::from(table & 1).wrapping_neg()),
    )
}

#[inline(always)]
fn negate_where<S: Simd>(value: U<S>, all_ones: U<S>) -> U<S> {
    (value ^ all_ones) - all_ones
}

#[inline(always)]
fn shift_left<S: Simd>(value: U<S>, amount: U<S>) -> U<S> {
    value << (amount & 31) & ones((amount & !31).simd_eq(0))
}

#[inline(always)]
fn shift_right<S: Simd, const SIGNED: bool>(value: U<S>, amount: U<S>) -> U<S> {
    if SIGNED {
        (int(value) >> int(amount.min(31))).bitcast()
    } else {
        value >> (amount & 31) & ones((amount & !31).simd_eq(0))
    }
}

#[inline(always)]
pub fn multiply<S: Simd, const SIGNED: bool>(a: U<S>, b: U<S>) -> [U<S>; 2] {
    let (x, y): (u64x8<S>, u64x8<S>) = (a.bitcast(), b.bitcast());
    let [lo, hi] = split([(x & LOW_WORD) * (y & LOW_WORD), (x >> 32) * (y >> 32)]);
    [lo, if SIGNED { hi - (signs(a) & b) - (signs(b) & a) } else { hi }]
}

/// In double precision, whose rounding cannot carry a quotient of words past a whole number.
#[inline(always)]
fn divide<S: Simd, const SIGNED: bool>(a: U<S>, b: U<S>) -> U<S> {
    /// The low word of this plus a small whole number is that number.
    const BIAS: f64 = (1u64 << 52) as f64;
    let (x, y) = if SIGNED { (negate_where(a, signs(a)), negate_where(b, signs(b))) } else { (a, b) };
    let high = splat(a, (BIAS.to_bits() >> 32) as u32);
    let (mut x, y) = (join(x, high), join(y, high));
    for part in 0..2 {
        x[part] = (((x[part].bitcast::<D<S>>() - BIAS) / (y[part].bitcast::<D<S>>() - BIAS)).floor() + BIAS).bitcast();
    }
    if SIGNED { negate_where(split(x)[0], signs(a ^ b)) } else { split(x)[0] }
}
