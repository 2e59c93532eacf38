//! Registers whose numbers come from M0, as the elements of small arrays do.

use softwarp_ir::{IntOp, MaskOp, Relation, Source, Word};

use super::function::Lowering;
use super::registers::{self, M0};
use super::{Attempt, UNSUPPORTED};
use crate::isa::{Operand, Relative, Value};

/// The most words that an array in registers can have.
const REACH: u16 = 32;
const GENERAL_SGPRS: u32 = 102;

impl Lowering<'_> {
    /// Lowers a move that adds M0 to its operands' numbers.
    pub fn relate(&mut self, relative: Relative) {
        let m0 = Source::from(registers::scalar(M0));
        [self.relative[0], self.relative[3]] = match relative {
            Relative::Source => [Some(m0.lo), None],
            Relative::Result => [None, Some(m0.lo)],
            Relative::Both => [Some(m0.lo); 2],
            Relative::Each => [0, 16].map(|position| Some(self.field(m0, position, 10, false).lo)),
        };
    }

    /// Applies GCN's indexing mode, in which every vector instruction adds M0 to some register numbers.
    pub fn relate_by_mode(&mut self) -> Attempt {
        let operands = self.known.indexing.ok_or("may or may not have its registers indexed")?;
        for operand in (0..4).filter(|operand| operands >> operand & 1 == 1) {
            self.relative[operand] = Some(self.word(IntOp::And, registers::scalar(M0).into(), 0xff).lo);
        }
        Ok(())
    }

    /// Each register that the operand may stand for, with the offset that leads there.
    fn candidates(&self, operand: &Operand) -> Attempt<Vec<(Operand, u32)>> {
        let (first, count, name): (_, _, fn(u16) -> Value) = match operand.value {
            Value::Vgpr(first) => (first, self.setting.kernel.descriptor.vgprs.min(256), Value::Vgpr),
            Value::Sgpr(first) => (first.into(), GENERAL_SGPRS, |number| Value::Sgpr(number as u8)),
            _ => return Err(UNSUPPORTED),
        };
        // A compiler folds the constant part of an index into the number, so the rest can be negative.
        let numbers = first.saturating_sub(REACH - 1)..=first.saturating_add(REACH - 1);
        let numbers = numbers.filter(|number| u32::from(*number) + u32::from(operand.words) <= count);
        Ok(numbers
            .map(|number| (Operand { value: name(number), ..*operand }, (number.wrapping_sub(first) as u8).into()))
            .collect())
    }

    pub fn read_relative(&mut self, operand: &Operand, offset: Word) -> Attempt<Source> {
        let (offset, mut value) = (self.word(IntOp::And, offset.into(), 0xff), self.raw(operand)?);
        for (candidate, distance) in self.candidates(operand)? {
            let (chosen, held) = (self.is(offset, Relation::EQ, distance), self.raw(&candidate)?);
            value = self.select(chosen, held, value);
        }
        Ok(value)
    }

    pub fn write_relative(&mut self, result: &Operand, offset: Word, value: Source) -> Attempt {
        let (offset, value, enabled) = (self.word(IntOp::And, offset.into(), 0xff), self.keep(value), self.enabled);
        for (candidate, distance) in self.candidates(result)? {
            let chosen = self.is(offset, Relation::EQ, distance);
            if let Value::Vgpr(first) = candidate.value {
                let enabled = self.masks(MaskOp::And, enabled, chosen);
                self.set_vector(first, value, enabled);
            } else {
                let old = self.raw(&candidate)?;
                let new = self.select(chosen, value, old);
                self.write_words(&candidate, 0, new)?;
            }
        }
        Ok(())
    }
}
