//! What each [`Alu`] operation does to one lane: the reference for the vector paths, and the way
//! that operations without one run.

pub mod approx;
mod convert;
pub mod dot;
mod environment;
mod float;
mod int;
pub mod math;
pub mod micro;
pub mod soft;

use crate::{Alu, MaskOp, Relation, Type};

pub use environment::DefaultFloats;
pub use float::{DEFAULT_DOUBLE_NAN, QUIET_DOUBLE, evaluate as evaluate_float, value as float_value};

/// For the exponent of a normal number.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

/// Words, pairs and masks all come and go as `u64`. Only a carry is a second result.
pub fn evaluate(alu: Alu, [a, b, c, d]: [u64; 4]) -> [u64; 2] {
    let result = match alu {
        Alu::Copy => a,
        Alu::Select => [b, a][usize::from(c != 0)],
        Alu::Mask(MaskOp::And) => a & b,
        Alu::Mask(MaskOp::Or) => a | b,
        Alu::Mask(MaskOp::Xor) => a ^ b,
        Alu::Mask(MaskOp::Not) => a ^ 1,
        Alu::Int(op, ty) => return int::evaluate(op, ty, [a, b, c, d]),
        Alu::Float(op, ty, mode) => float::evaluate(op, ty, mode, [a, b, c]),
        Alu::Compare { relation, ty, flush } => {
            let order = match ty {
                Type::Int(ty) => Some(int::value(ty, a).cmp(&int::value(ty, b))),
                Type::Float(ty) => float::value(ty, flush, a).partial_cmp(&float::value(ty, flush, b)),
            };
            let outcome = order.map_or(Relation::UNORDERED, |order| match order {
                std::cmp::Ordering::Less => Relation::LT,
                std::cmp::Ordering::Equal => Relation::EQ,
                std::cmp::Ordering::Greater => Relation::GT,
            });
            relation.includes(outcome).into()
        }
        Alu::Classify(classes, ty) => (classes.0 & float::class(ty, a).0 != 0).into(),
        Alu::Math(step, ty, mode) => math::evaluate(step, ty, mode, [a, b, c, d]),
        Alu::Convert(conversion) => convert::evaluate(conversion, a),
    };
    [result, 0]
}

/// The value with its low `bits` set.
pub const fn low_bits(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}
