//! Comparisons.

use fearless_simd::prelude::*;
use softwarp_ir::{Alu, FloatType, IntType, Op, Relation, Type};

use super::float::flush;
use super::unit::SimdUnit;
use super::{M, U, double, extend, float, half, handler, int, int64, rows, split};
use crate::step::{Handler, Step};

pub fn select<S: SimdUnit>(relation: Relation, ty: Type, flushes: bool) -> Option<Handler> {
    macro_rules! test {
        ($name:ident, |$($source:ident),*| $body:expr) => { test!($name, _, _, |$($source),*| $body) };
        ($name:ident, $relation:pat, $ty:pat, |$($source:ident),*| $body:expr) => {
            handler!($name, |simd, context, step| {
                let Op::Alu(Alu::Compare { relation, ty, .. }) = step.op else { Step::misshapen(step) };
                let (($relation, inverted), $ty) = (basic(relation, ty), ty);
                rows::test(simd, context, step, inverted, #[inline(always)] |[$($source),*]: [U<S>; _]| $body)
            })
        };
    }
    const WORD: Type = Type::Float(FloatType::F32);
    Some(match (ty, basic(relation, ty).0) {
        (Type::Int(IntType::U32 | IntType::S32), Relation::EQ) => test!(word_eq, |a, b| a.simd_eq(b)),
        (Type::Int(IntType::U32), Relation::LT) => test!(u32_lt, |a, b| a.simd_lt(b)),
        (Type::Int(IntType::U32), Relation::GT) => test!(u32_gt, |a, b| a.simd_gt(b)),
        (Type::Int(IntType::S32), Relation::LT) => test!(s32_lt, |a, b| int(a).simd_lt(int(b))),
        (Type::Int(IntType::S32), Relation::GT) => test!(s32_gt, |a, b| int(a).simd_gt(int(b))),
        (Type::Int(IntType::U16 | IntType::S16), _) => test!(sixteen_bit, relation, ty, |a, b| {
            let signed = ty == Type::Int(IntType::S16);
            ordered(relation, int(extend(a, 16, signed)), int(extend(b, 16, signed)))
        }),
        (Type::Int(IntType::U64 | IntType::S64), Relation::EQ) => {
            test!(pair_eq, |a0, a1, b0, b1| a0.simd_eq(b0) & a1.simd_eq(b1))
        }
        (Type::Int(IntType::U64 | IntType::S64), Relation::LT) => {
            test!(pair_lt, _, ty, |a0, a1, b0, b1| int64::less([a0, a1], [b0, b1], ty == Type::Int(IntType::S64)))
        }
        (Type::Int(IntType::U64 | IntType::S64), Relation::GT) => {
            test!(pair_gt, _, ty, |a0, a1, b0, b1| int64::less([b0, b1], [a0, a1], ty == Type::Int(IntType::S64)))
        }
        (WORD, _) if flushes => {
            test!(f32_flushed, relation, _, |a, b| ordered(relation, float(flush(a, true)), float(flush(b, true))))
        }
        _ if flushes => return None,
        (WORD, Relation::LT) => test!(f32_lt, |a, b| float(a).simd_lt(float(b))),
        (WORD, Relation::LE) => test!(f32_le, |a, b| float(a).simd_le(float(b))),
        (WORD, Relation::GT) => test!(f32_gt, |a, b| float(a).simd_gt(float(b))),
        (WORD, Relation::GE) => test!(f32_ge, |a, b| float(a).simd_ge(float(b))),
        (WORD, _) => test!(f32_any, relation, _, |a, b| ordered(relation, float(a), float(b))),
        (Type::Float(FloatType::F16 | FloatType::Bf16), _) => test!(half, relation, ty, |a, b| {
            let brain = ty == Type::Float(FloatType::Bf16);
            ordered(relation, half::widen(a, brain), half::widen(b, brain))
        }),
        (Type::Float(FloatType::F64), _) => test!(double, relation, _, |a0, a1, b0, b1| {
            let (a, b) = (double::values([a0, a1]), double::values([b0, b1]));
            let parts = [
                ordered(relation, a[0], b[0]).to_vector().bitcast(),
                ordered(relation, a[1], b[1]).to_vector().bitcast(),
            ];
            M::from_vector(int(split(parts)[0]))
        }),
        _ => return None,
    })
}

/// The relation or its inverse, whichever the host tests directly, and whether it is the inverse.
#[inline(always)]
fn basic(relation: Relation, ty: Type) -> (Relation, bool) {
    let inverted = match ty {
        Type::Int(_) => matches!(relation, Relation::LE | Relation::GE | Relation::NE),
        Type::Float(_) => relation.includes(Relation::UNORDERED),
    };
    (Relation(if inverted { relation.inverse() } else { relation }.0 & Relation::ORDERED.0), inverted)
}

#[inline(always)]
fn ordered<S: Simd, V: SimdBase<S> + SimdInto<V, S>>(relation: Relation, a: V, b: V) -> V::Mask {
    let simd = a.token();
    a.simd_lt(b) & V::Mask::splat(simd, relation.includes(Relation::LT))
        | a.simd_eq(b) & V::Mask::splat(simd, relation.includes(Relation::EQ))
        | a.simd_gt(b) & V::Mask::splat(simd, relation.includes(Relation::GT))
}
