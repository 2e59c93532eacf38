//! The scalar unit's arithmetic.

use softwarp_ir::{IntOp, IntType, MaskOp, Relation, Source};

use super::emit::{Mask, bits_of, imm};
use super::function::Lowering;
use super::operands::int_type;
use super::registers::{EXEC, SCC};
use super::{Attempt, UNSUPPORTED};
use crate::isa::{Half, Logic, Operand, ScalarOp, Special, Type, Value};

/// A value as words, and as a mask if it is as wide as one.
#[derive(Clone, Copy)]
struct Both {
    words: Source,
    lanes: Option<Mask>,
    is_mask: bool,
    is_exec: bool,
}

/// The operation, and which of the first source, the second and the result it inverts.
pub fn parts(logic: Logic) -> (IntOp, [bool; 3]) {
    match logic {
        Logic::And => (IntOp::And, [false; 3]),
        Logic::Or => (IntOp::Or, [false; 3]),
        Logic::Xor => (IntOp::Xor, [false; 3]),
        Logic::Nand => (IntOp::And, [false, false, true]),
        Logic::Nor => (IntOp::Or, [false, false, true]),
        Logic::Xnor => (IntOp::Xor, [false, false, true]),
        Logic::AndNotFirst => (IntOp::And, [true, false, false]),
        Logic::OrNotFirst => (IntOp::Or, [true, false, false]),
        Logic::AndNotSecond => (IntOp::And, [false, true, false]),
        Logic::OrNotSecond => (IntOp::Or, [false, true, false]),
    }
}

impl Lowering<'_> {
    pub fn scalar(&mut self, op: ScalarOp) -> Attempt {
        let (results, sources) = (&self.instruction.results, &self.instruction.sources);
        let exec = Operand { value: Value::Special(Special::ExecLow), ..sources[0] };
        match op {
            ScalarOp::Move => {
                let value = self.both(&sources[0])?;
                self.write_both(&results[0], value)
            }
            ScalarOp::MoveIf | ScalarOp::Select => {
                let (a, b) = (self.both(&sources[0])?, self.both(sources.get(1).unwrap_or(&results[0]))?);
                let chosen = self.choose(a, b);
                self.write_both(&results[0], chosen)
            }
            ScalarOp::MoveRelative(relative) => {
                self.relate(relative);
                let value = match self.relative[0] {
                    Some(offset) => self.read_relative(&sources[0], offset)?,
                    None => self.raw(&sources[0])?,
                };
                match self.relative[3] {
                    Some(offset) => self.write_relative(&results[0], offset, value),
                    None => self.write_words(&results[0], 0, value),
                }
            }
            ScalarOp::Not => {
                let value = self.both(&sources[0])?;
                let value = self.inverted(value, true);
                self.set_nonzero(value);
                self.write_both(&results[0], value)
            }
            ScalarOp::Logic(logic) => {
                let value = self.logic(logic, &sources[0], &sources[1])?;
                self.write_both(&results[0], value)
            }
            ScalarOp::SaveExec(logic) | ScalarOp::WriteExec(logic) => {
                let (old, new) = (self.both(&exec)?, self.logic(logic, &sources[0], &exec)?);
                let (old, new) = (self.keep_both(old), self.keep_both(new));
                self.write_both(&results[0], if op == ScalarOp::SaveExec(logic) { old } else { new })?;
                self.write_both(&exec, new)
            }
            _ => {
                let values = sources.iter().map(|source| self.value(source)).collect::<Attempt<Vec<_>>>()?;
                self.scalar_arithmetic(op, values[0], values.get(1).copied().unwrap_or(imm(0)))
            }
        }
    }

    fn both(&mut self, operand: &Operand) -> Attempt<Both> {
        let (code, words) = (self.mask_code(operand), self.raw(operand)?);
        let lanes = (operand.words == self.mask_words()).then(|| self.mask_of(operand)).transpose()?;
        let is_exec = code == Some(EXEC);
        Ok(Both {
            words,
            lanes,
            is_mask: is_exec || code.is_some_and(|code| self.holds_mask >> code & 1 == 1),
            is_exec,
        })
    }

    fn keep_both(&mut self, value: Both) -> Both {
        let copy = softwarp_ir::Op::Alu(softwarp_ir::Alu::Copy);
        Both {
            words: self.keep(value.words),
            lanes: value.lanes.map(|lanes| self.test(copy, &[lanes.into()])),
            ..value
        }
    }

    fn write_both(&mut self, result: &Operand, value: Both) -> Attempt {
        let (Some(code), Some(lanes)) = (self.mask_code(result), value.lanes) else {
            return self.write_words(result, 0, value.words);
        };
        self.set_both(code, value.words, lanes, value.is_mask);
        Ok(())
    }

    fn choose(&mut self, a: Both, b: Both) -> Both {
        let lanes = a.lanes.zip(b.lanes).map(|(a, b)| {
            let clear = self.invert(SCC.into());
            let (a, b) = (self.masks(MaskOp::And, a, SCC.into()), self.masks(MaskOp::And, b, clear));
            self.masks(MaskOp::Or, a, b)
        });
        Both {
            words: self.select(SCC.into(), a.words, b.words),
            lanes,
            is_mask: a.is_mask || b.is_mask,
            is_exec: false,
        }
    }

    fn inverted(&mut self, value: Both, inverts: bool) -> Both {
        if !inverts {
            return value;
        }
        Both {
            words: self.not(value.words),
            lanes: value.lanes.map(|lanes| self.invert(lanes)),
            is_exec: false,
            ..value
        }
    }

    /// It sets SCC.
    fn logic(&mut self, logic: Logic, a: &Operand, b: &Operand) -> Attempt<Both> {
        let ((op, inverts), a, b) = (parts(logic), self.both(a)?, self.both(b)?);
        let (a, b) = (self.inverted(a, inverts[0]), self.inverted(b, inverts[1]));
        let (a, b) = if b.is_exec || inverts[0] { (b, a) } else { (a, b) };
        let on_masks = match op {
            IntOp::And => MaskOp::And,
            IntOp::Or => MaskOp::Or,
            _ => MaskOp::Xor,
        };
        let (words, lanes) =
            (self.bits(op, a.words, b.words), a.lanes.zip(b.lanes).map(|(a, b)| self.masks(on_masks, a, b)));
        let value = self.inverted(Both { words, lanes, is_mask: a.is_mask || b.is_mask, is_exec: false }, inverts[2]);
        self.set_nonzero(value);
        Ok(value)
    }

    fn set_nonzero(&mut self, value: Both) {
        let nonzero = match value.lanes.filter(|_| value.is_mask) {
            Some(lanes) => self.any(lanes),
            None => self.is(value.words, Relation::NE, 0),
        };
        self.set_condition(nonzero);
    }

    fn scalar_arithmetic(&mut self, op: ScalarOp, a: Source, b: Source) -> Attempt {
        let ty = int_type(self.instruction.sources[0].ty);
        let Some(result) = self.instruction.results.first() else {
            let outcome = match op {
                ScalarOp::Compare(relation) => self.compare(relation, ty, a, b),
                ScalarOp::TestBit { is } => {
                    let shifted = self.shift(IntOp::Shr, ty, a, b, ty.bits());
                    let bit = self.word(IntOp::And, shifted.lo.into(), 1);
                    self.is(bit, Relation::EQ, is.into())
                }
                _ => return Err(UNSUPPORTED),
            };
            self.set_condition(outcome);
            return Ok(());
        };
        let (value, condition) = match op {
            ScalarOp::Add | ScalarOp::Sub | ScalarOp::AddCarry | ScalarOp::SubBorrow => {
                let sign = if matches!(op, ScalarOp::Add | ScalarOp::AddCarry) { IntOp::Add } else { IntOp::Sub };
                if result.ty != Type::I32 {
                    let sum = self.sum(
                        sign,
                        a,
                        b,
                        matches!(op, ScalarOp::AddCarry | ScalarOp::SubBorrow).then_some(SCC.into()),
                    );
                    self.set_condition(sum.carry);
                    return self.write_sum(result, sum, Some(SCC));
                }
                // It has overflowed if the result moved from `a` in the opposite direction to the sign of `b`.
                let value = self.bits(sign, a, b);
                let moved = self.compare(if sign == IntOp::Add { Relation::LT } else { Relation::GT }, ty, value, a);
                let negative = self.compare(Relation::LT, ty, b, imm(0));
                (value, Some(self.masks(MaskOp::Xor, moved, negative)))
            }
            ScalarOp::ShiftAdd(by) => {
                let wide = self.int(IntOp::MadWide, ty, &[a, imm(1 << by), Source::pair(b.lo, imm(0).lo)]);
                (wide.lo.into(), wide.hi.map(|high| self.is(high.into(), Relation::NE, 0)))
            }
            ScalarOp::Min => (self.int(IntOp::Min, ty, &[a, b]), Some(self.compare(Relation::LT, ty, a, b))),
            ScalarOp::Max => (self.int(IntOp::Max, ty, &[a, b]), Some(self.compare(Relation::GT, ty, a, b))),
            _ => match self.leaving_condition(op, ty, result, a, b)? {
                Some(value) => (value, None),
                None => {
                    let value = self.testing_result(op, ty, a, b)?;
                    (value, Some(self.is(value, Relation::NE, 0)))
                }
            },
        };
        condition.into_iter().for_each(|condition| self.set_condition(condition));
        self.write_words(result, 0, value)
    }

    fn leaving_condition(
        &mut self,
        op: ScalarOp,
        ty: IntType,
        result: &Operand,
        a: Source,
        b: Source,
    ) -> Attempt<Option<Source>> {
        let own = int_type(result.ty);
        Ok(Some(match op {
            ScalarOp::Mul => self.int(IntOp::MulLow, ty, &[a, b]),
            ScalarOp::MulHigh => self.int(IntOp::MulHigh, ty, &[a, b]),
            ScalarOp::SignExtend => a,
            ScalarOp::BitMask => self.bit_mask(own, a, b),
            ScalarOp::Reverse => self.int(IntOp::Reverse, ty, &[a]),
            ScalarOp::FindLowest { bit } => {
                let sought = if bit { a } else { self.not(a) };
                self.find_lowest(sought)
            }
            ScalarOp::CountLeading => self.int(IntOp::FindHighest { as_shift: true }, ty, &[a]),
            ScalarOp::SetBit { to } => {
                let (old, bit) = (self.raw(result)?, self.bit_mask(own, imm(1), a));
                self.logic_of(if to { Logic::Or } else { Logic::AndNotSecond }, old, bit)
            }
            ScalarOp::Pack(low, high) => {
                let [low, high] = [(a, low), (b, high)]
                    .map(|(word, half)| self.word(IntOp::Shr, word, 16 * u32::from(half == Half::High)));
                self.insert(low, high, 16, 16)
            }
            _ => return Ok(None),
        }))
    }

    fn testing_result(&mut self, op: ScalarOp, ty: IntType, a: Source, b: Source) -> Attempt<Source> {
        Ok(match op {
            ScalarOp::Shl => self.shift(IntOp::Shl, ty, a, b, ty.bits()),
            ScalarOp::Shr => self.shift(IntOp::Shr, ty, a, b, ty.bits()),
            ScalarOp::Extract => {
                let (position, length) = (self.word(IntOp::And, b, ty.bits() - 1), self.field(b, 16, 7, false));
                self.int(IntOp::Extract, ty, &[a, position, length])
            }
            ScalarOp::Abs => self.int(IntOp::Abs, ty, &[a]),
            ScalarOp::AbsDifference => {
                let difference = self.bits(IntOp::Sub, a, b);
                self.int(IntOp::Abs, ty, &[difference])
            }
            ScalarOp::Count { bit } => {
                let sought = if bit { a } else { self.not(a) };
                self.int(IntOp::PopCount, bits_of(a), &[sought])
            }
            _ => return Err(UNSUPPORTED),
        })
    }
}
