//! Sums with carries. The two halves of a 64-bit sum become one instruction again, so that the optimiser can see
//! through addresses.

use softwarp_ir::{IntOp, IntType, MaskOp, Reg, Relation, Source, Word};

use super::Attempt;
use super::emit::Mask;
use super::function::Lowering;
use super::registers::{self, scalar_code};
use crate::isa::{Operand, Value};

/// A sum or difference of low words.
#[derive(Clone, Copy)]
pub struct Carry {
    op: IntOp,
    terms: [Word; 2],
    /// Holds its carry.
    mask: Reg,
    /// Holds its result, unless that has been overwritten.
    low: Option<(Operand, Reg)>,
}

impl Carry {
    /// Notes a write, and says whether the carry can still be used.
    pub fn survives(&mut self, written: Reg) -> bool {
        self.low = self.low.filter(|(_, reg)| *reg != written);
        written != self.mask
    }
}

pub struct CarrySum {
    pub value: Source,
    pub carry: Mask,
    op: IntOp,
    /// If there was no carry in.
    terms: Option<[Word; 2]>,
    /// The low half, as a part of the 64-bit result.
    low: Option<(Operand, Word)>,
}

impl Lowering<'_> {
    /// `op` is `Add` or `Sub`.
    pub fn sum(&mut self, op: IntOp, a: Source, b: Source, carry_in: Option<Mask>) -> CarrySum {
        let (a, b) = (self.keep(a), self.keep(b));
        let step = |lowering: &mut Self, a: Source, b: Source| {
            let value = lowering.bits(op, a, b);
            let (less, more) = if op == IntOp::Add { (value, a) } else { (a, b) };
            (value, lowering.compare(Relation::LT, IntType::U32, less, more))
        };
        let (partial, carry) = step(self, a, b);
        let Some(carry_in) = carry_in else {
            return CarrySum { value: partial, carry, op, terms: Some([a.lo, b.lo]), low: None };
        };
        let bit = self.as_bit(carry_in);
        let (value, more) = step(self, partial, bit);
        let carry = self.masks(MaskOp::Or, carry, more);
        let lower = self.carries.iter().rfind(|lower| Word::Reg(lower.mask) == carry_in.0 && lower.op == op).copied();
        let Some(Carry { terms, low, .. }) = lower else {
            return CarrySum { value, carry, op, terms: None, low: None };
        };
        let whole = self.bits(op, Source::pair(terms[0], a.lo), Source::pair(terms[1], b.lo));
        CarrySum {
            value: whole.hi.map_or(value, Source::from),
            carry,
            op,
            terms: None,
            low: low.map(|(low, _)| (low, whole.lo)),
        }
    }

    /// For a whole word, computed in all of EXEC's lanes, whose carry has just been written to `mask`.
    pub fn write_sum(&mut self, result: &Operand, sum: CarrySum, mask: Option<Reg>) -> Attempt {
        if let Some((low, word)) = sum.low {
            self.write_words(&low, 0, word.into())?;
        }
        self.write_words(result, 0, sum.value)?;
        let reg = match result.value {
            Value::Vgpr(number) => Some(registers::vector(number)),
            value => scalar_code(value).map(registers::scalar),
        };
        if let (Some(terms), Some(mask)) = (sum.terms, mask) {
            self.carries.push(Carry { op: sum.op, terms, mask, low: reg.map(|reg| (*result, reg)) });
        }
        Ok(())
    }
}
