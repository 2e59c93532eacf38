//! Integer operations on pairs.

use fearless_simd::prelude::*;
use softwarp_ir::IntOp;

use super::int::multiply;
use super::unit::SimdUnit;
use super::{M, U, each, int, join, ones, pair, signs, splat, split, unpair, words};
use crate::step::Handler;

type Pair<S> = [U<S>; 2];

pub fn select<S: SimdUnit>(op: IntOp, signed: bool) -> Option<Handler> {
    macro_rules! by_lane {
        ($name:ident, |$a:ident, $b:ident| $body:expr) => {
            words!($name, |a0, a1, b0, b1| each([a0, a1, b0, b1], |[a0, a1, b0, b1]| {
                let ($a, $b) = (pair(a0, a1), pair(b0, b1));
                unpair($body)
            }))
        };
    }
    Some(match op {
        IntOp::Add => words!(add, |a0, a1, b0, b1| add([a0, a1], [b0, b1])),
        IntOp::Sub => words!(sub, |a0, a1, b0, b1| [a0 - b0, a1 - b1 + ones(a0.simd_lt(b0))]),
        IntOp::Neg => words!(neg, |lo, hi| [splat(lo, 0) - lo, !hi - ones(lo.simd_eq(0))]),
        IntOp::MulLow => words!(mul_low, |a0, a1, b0, b1| multiply_low([a0, a1], [b0, b1])),
        IntOp::MadLow => words!(mad_low, |a0, a1, b0, b1, c0, c1| add(multiply_low([a0, a1], [b0, b1]), [c0, c1])),
        IntOp::And => words!(and, |a0, a1, b0, b1| [a0 & b0, a1 & b1]),
        IntOp::Or => words!(or, |a0, a1, b0, b1| [a0 | b0, a1 | b1]),
        IntOp::Xor => words!(xor, |a0, a1, b0, b1| [a0 ^ b0, a1 ^ b1]),
        IntOp::Not => words!(not, |lo, hi| [!lo, !hi]),
        IntOp::Shl => words!(shl, |lo, hi, amount| shift::<S, true>([lo, hi], amount)),
        IntOp::Shr if signed => words!(shr_signed, |lo, hi, amount| {
            let sign = signs(hi);
            let [lo, hi] = shift::<S, false>([lo ^ sign, hi ^ sign], amount);
            [lo ^ sign, hi ^ sign]
        }),
        IntOp::Shr => words!(shr, |lo, hi, amount| shift::<S, false>([lo, hi], amount)),
        IntOp::Min if signed => {
            words!(min_signed, |a0, a1, b0, b1| first_if(less([a0, a1], [b0, b1], true), [a0, a1], [b0, b1]))
        }
        IntOp::Max if signed => {
            words!(max_signed, |a0, a1, b0, b1| first_if(less([b0, b1], [a0, a1], true), [a0, a1], [b0, b1]))
        }
        IntOp::Min => words!(min, |a0, a1, b0, b1| first_if(less([a0, a1], [b0, b1], false), [a0, a1], [b0, b1])),
        IntOp::Max => words!(max, |a0, a1, b0, b1| first_if(less([b0, b1], [a0, a1], false), [a0, a1], [b0, b1])),
        IntOp::Abs if signed => {
            words!(abs_signed, |lo, hi| add([lo ^ signs(hi), hi ^ signs(hi)], [hi >> 31, splat(lo, 0)]))
        }
        IntOp::AddCarry => words!(add_carry, |a0, a1, b0, b1, carry| add_with_carry([a0, a1], [b0, b1], carry & 1)),
        IntOp::SubBorrow => words!(sub_borrow, |a0, a1, b0, b1, borrow| {
            let [lo, hi, carry] = add_with_carry([a0, a1], [!b0, !b1], !borrow & 1);
            [lo, hi, carry ^ 1]
        }),
        IntOp::Reverse => words!(reverse, |lo, hi| [hi.reverse_bits(), lo.reverse_bits()]),
        IntOp::LeadingZeros => {
            words!(leading_zeros, |lo, hi| each([lo, hi], |[lo, hi]| [pair(lo, hi).leading_zeros()]))
        }
        IntOp::PopCount => words!(pop_count, |lo, hi| [lo.count_ones() + hi.count_ones()]),
        IntOp::MulHigh if !signed => by_lane!(mul_high_unsigned, |a, b| ((u128::from(a) * u128::from(b)) >> 64) as u64),
        IntOp::MulHigh => by_lane!(mul_high, |a, b| ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64),
        IntOp::Div if !signed => by_lane!(div_unsigned, |a, b| a.checked_div(b).unwrap_or(!0)),
        IntOp::Rem if !signed => by_lane!(rem_unsigned, |a, b| a.checked_rem(b).unwrap_or(!0)),
        IntOp::Div => by_lane!(div, |a, b| if b == 0 { !0 } else { (a as i64).wrapping_div(b as i64) as u64 }),
        IntOp::Rem => by_lane!(rem, |a, b| if b == 0 { !0 } else { (a as i64).wrapping_rem(b as i64) as u64 }),
        _ => return None,
    })
}

#[inline(always)]
pub fn add<S: Simd>(a: Pair<S>, b: Pair<S>) -> Pair<S> {
    let lo = a[0] + b[0];
    [lo, a[1] + b[1] - ones(lo.simd_lt(a[0]))]
}

#[inline(always)]
fn add_with_carry<S: Simd>(a: Pair<S>, b: Pair<S>, carry: U<S>) -> [U<S>; 3] {
    let [lo, hi] = add(add(a, b), [carry, splat(carry, 0)]);
    [lo, hi, (a[1] & b[1] | (a[1] | b[1]) & !hi) >> 31]
}

#[inline(always)]
pub fn less<S: Simd>(a: Pair<S>, b: Pair<S>, signed: bool) -> M<S> {
    let by_high = if signed { int(a[1]).simd_lt(int(b[1])) } else { a[1].simd_lt(b[1]) };
    by_high | a[1].simd_eq(b[1]) & a[0].simd_lt(b[0])
}

#[inline(always)]
fn first_if<S: Simd>(condition: M<S>, a: Pair<S>, b: Pair<S>) -> Pair<S> {
    [condition.select(a[0], b[0]), condition.select(a[1], b[1])]
}

#[inline(always)]
fn multiply_low<S: Simd>(a: Pair<S>, b: Pair<S>) -> Pair<S> {
    let [lo, hi] = multiply::<S, false>(a[0], b[0]);
    [lo, hi + a[0] * b[1] + a[1] * b[0]]
}

/// Shifts in zeros.
#[inline(always)]
fn shift<S: Simd, const LEFT: bool>([lo, hi]: Pair<S>, amount: U<S>) -> Pair<S> {
    let ([even, odd], by) = (join(lo, hi), join(amount & 63, splat(lo, 0)));
    let [lo, hi] = split(if LEFT { [even << by[0], odd << by[1]] } else { [even >> by[0], odd >> by[1]] });
    let in_range = ones((amount & !63).simd_eq(0));
    [lo & in_range, hi & in_range]
}
