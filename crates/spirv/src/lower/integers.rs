//! Arithmetic on integers. Those of under 32 bits are computed as words.

use softwarp_ir::build::{Builder, constant, imm, low};
use softwarp_ir::{Alu, IntOp, IntType, MaskOp, Relation, Source, Type};

use crate::types::int_type;

/// The same value in at least a word, and that type.
pub fn widen(code: &mut Builder, value: Source, ty: IntType) -> (Source, IntType) {
    let wide = int_type(ty.bits().max(32), ty.signed());
    (if ty == wide { value } else { code.convert(value, Type::Int(ty), Type::Int(wide)) }, wide)
}

/// For an operation whose result has the type of its sources.
pub fn apply(code: &mut Builder, op: IntOp, ty: IntType, sources: &[Source]) -> Source {
    use IntOp::*;
    let ignores_high_bits = matches!(op, Add | Sub | MulLow | Neg | And | Or | Xor | Not);
    let sources = Vec::from_iter(
        sources.iter().map(|source| if ignores_high_bits { *source } else { widen(code, *source, ty).0 }),
    );
    code.int(op, int_type(ty.bits().max(32), ty.signed()), &sources)
}

pub fn compare(code: &mut Builder, relation: Relation, ty: IntType, sources: [Source; 2]) -> Source {
    let [(a, wide), (b, _)] = sources.map(|source| widen(code, source, ty));
    code.compare(relation, wide, a, b)
}

/// Cards take the amount modulo the width, where SPIR-V leaves it undefined.
pub fn shift(code: &mut Builder, op: IntOp, ty: IntType, value: Source, amount: Source) -> Source {
    let ((value, wide), amount) = (widen(code, value, ty), code.word(IntOp::And, &[low(amount), imm(ty.bits() - 1)]));
    code.int(op, wide, &[value, amount])
}

/// The remainder that has the divisor's sign.
pub fn modulo(code: &mut Builder, ty: IntType, sources: [Source; 2]) -> Source {
    let [(a, wide), (b, _)] = sources.map(|source| widen(code, source, ty));
    let (remainder, zero) = (code.int(IntOp::Rem, wide, &[a, b]), constant(0, wide.bits()));
    let signs = code.int(IntOp::Xor, wide, &[remainder, b]);
    let tests = [code.compare(Relation::LT, wide, signs, zero), code.compare(Relation::NE, wide, remainder, zero)];
    let (differs, moved) = (code.logic(MaskOp::And, &tests), code.int(IntOp::Add, wide, &[remainder, b]));
    code.select(differs, moved, remainder)
}

/// For an operation that gives a word, whatever the type.
pub fn count(code: &mut Builder, op: IntOp, ty: IntType, value: Source) -> Source {
    let (value, wide) = widen(code, value, ty);
    code.compute(Alu::Int(op, wide), 32, &[value])
}

pub fn highest_bit(code: &mut Builder, ty: IntType, value: Source) -> Source {
    count(code, IntOp::FindHighest { as_shift: false }, ty, value)
}

/// -1 if no bit is set.
pub fn lowest_bit(code: &mut Builder, bits: u32, value: Source) -> Source {
    let ty = int_type(bits, false);
    let negated = apply(code, IntOp::Neg, int_type(bits, true), &[value]);
    let alone = apply(code, IntOp::And, ty, &[value, negated]);
    highest_bit(code, ty, alone)
}
