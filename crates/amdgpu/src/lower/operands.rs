//! Reads and writes an instruction's operands. A value that has been read may name the register itself, so an
//! instruction computes all its results before it writes one.

use softwarp_ir::{IntOp, IntType, Source, Word, window};

use super::emit::{Mask, imm};
use super::function::Lowering;
use super::registers::{self, EXEC, SCC, VCC, scalar_code};
use super::{Attempt, UNSUPPORTED};
use crate::isa::{Operand, Part, Rest, Special, Type, Value};

pub fn is_signed(ty: Type) -> bool {
    use Type::*;
    matches!(ty, I8 | I16 | I24 | I32 | I64 | I4x8 | I8x4 | I16x2)
}

/// The type that holds an integer once it has been extended.
pub fn int_type(ty: Type) -> IntType {
    match (matches!(ty, Type::B64 | Type::I64 | Type::U64), is_signed(ty)) {
        (false, false) => IntType::U32,
        (false, true) => IntType::S32,
        (true, false) => IntType::U64,
        (true, true) => IntType::S64,
    }
}

/// Of a type that is narrower than a word, or of each element of a packed one.
pub fn narrow_bits(ty: Type) -> Option<u32> {
    use Type::*;
    match ty {
        I4x8 | U4x8 => Some(4),
        B8 | I8 | U8 | I8x4 | U8x4 => Some(8),
        B16 | I16 | U16 | F16 | Bf16 | I16x2 | U16x2 | F16x2 | Bf16x2 => Some(16),
        I24 | U24 => Some(24),
        _ => None,
    }
}

/// Its position and length.
fn extent(part: Part) -> (u32, u32) {
    match part {
        Part::Whole => (0, 32),
        Part::Low => (0, 16),
        Part::High => (16, 16),
        Part::Byte(byte) => (8 * u32::from(byte), 8),
    }
}

/// One half of a packed operand, as an operand of its own.
pub fn half(operand: &Operand, high: bool) -> Operand {
    let ty = match operand.ty {
        Type::F16x2 => Type::F16,
        Type::Bf16x2 => Type::Bf16,
        Type::F32x2 => Type::F32,
        Type::I16x2 => Type::I16,
        _ => Type::U16,
    };
    let value = operand.constant().map_or(operand.value, |bits| Value::Literal(bits as u32));
    let (part, negate) = match (operand.upper, high) {
        (Some(upper), true) => (upper.part, upper.negate),
        (Some(_), false) => (operand.part, operand.negate),
        (None, _) => (if high { Part::High } else { Part::Low }, operand.negate),
    };
    Operand { value, ty, part, negate, upper: None, ..*operand }
}

impl Lowering<'_> {
    /// One of its words, before any modifier.
    pub fn word_of(&mut self, operand: &Operand, index: u8) -> Attempt<Word> {
        if let Some(constant) = operand.constant() {
            return Ok(Word::Imm(constant.unbounded_shr(32 * u32::from(index)) as u32));
        }
        // As a pair, an aperture is an address. As a word, it is that address's high word.
        let aperture = |high: u32, low: u32| Word::Imm(if index + 1 == operand.words { high } else { low });
        let zero = |lowering: &mut Self, code: u8| {
            let any = lowering.any(registers::mask(code).into());
            lowering.select(any, imm(0), imm(1)).lo
        };
        Ok(match operand.value {
            Value::Vgpr(first) => self.latest_in(first + u16::from(index)),
            Value::Special(Special::SharedBase) => aperture(window::SHARED, 0),
            Value::Special(Special::SharedLimit) => aperture(window::SHARED, u32::MAX),
            Value::Special(Special::PrivateBase) => aperture(window::LOCAL, 0),
            Value::Special(Special::PrivateLimit) => aperture(window::LOCAL, u32::MAX),
            Value::Special(Special::Null) => Word::Imm(0),
            Value::Special(Special::VccIsZero | Special::ExecIsZero | Special::Scc) if index > 0 => Word::Imm(0),
            Value::Special(Special::VccIsZero) => zero(self, VCC),
            Value::Special(Special::ExecIsZero) => zero(self, EXEC),
            Value::Special(Special::Scc) => self.as_bit(SCC.into()).lo,
            value => Word::Reg(registers::scalar(scalar_code(value).ok_or(UNSUPPORTED)? + index)),
        })
    }

    /// Its word or pair, before any modifier.
    pub fn raw(&mut self, operand: &Operand) -> Attempt<Source> {
        match operand.words {
            1 => Ok(self.word_of(operand, 0)?.into()),
            2 => Ok(Source::pair(self.word_of(operand, 0)?, self.word_of(operand, 1)?)),
            _ => Err(UNSUPPORTED),
        }
    }

    /// Selects its part, extends a narrow integer to a word, and applies the signs.
    pub fn modify(&mut self, operand: &Operand, mut value: Source) -> Source {
        let (position, mut length) = extent(operand.part);
        let mut signed = operand.sign_extend;
        match narrow_bits(operand.ty).filter(|_| operand.upper.is_none() && !is_packed(operand.ty)) {
            // The rest of a half's word does not matter.
            Some(_) if operand.ty == Type::F16 && length >= 16 => (length, signed) = (32 - position, false),
            Some(bits) if bits <= length => (length, signed) = (bits, is_signed(operand.ty)),
            Some(bits) if signed => {
                value = self.field(value, position, length, true);
                return self.field(value, 0, bits, is_signed(operand.ty));
            }
            _ => {}
        }
        if operand.words == 1 {
            value = self.field(value, position, length, signed);
        } else if operand.ty == Type::F32 {
            // It is one of a pair.
            value = value.hi.filter(|_| operand.part == Part::High).unwrap_or(value.lo).into();
        }
        let sign = if operand.ty.is_half() { 1 << 15 } else { 1 << 31 };
        let top = value.hi.as_mut().unwrap_or(&mut value.lo);
        *top = match (operand.absolute, operand.negate) {
            (false, false) => *top,
            (false, true) => self.word(IntOp::Xor, (*top).into(), sign).lo,
            (true, false) => self.word(IntOp::And, (*top).into(), !sign).lo,
            (true, true) => self.word(IntOp::Or, (*top).into(), sign).lo,
        };
        value
    }

    pub fn value(&mut self, operand: &Operand) -> Attempt<Source> {
        let raw = self.raw(operand)?;
        Ok(self.modify(operand, raw))
    }

    /// The code of a scalar register that can hold a mask.
    pub fn mask_code(&self, operand: &Operand) -> Option<u8> {
        scalar_code(operand.value).filter(|code| operand.words == self.mask_words() && code % self.mask_words() == 0)
    }

    /// Of an operand as wide as a mask.
    pub fn mask_of(&mut self, operand: &Operand) -> Attempt<Mask> {
        if let Some(code) = self.mask_code(operand) {
            return Ok(registers::mask(code).into());
        }
        let words = self.raw(&Operand { words: self.mask_words(), ..*operand })?;
        Ok(self.spread(words))
    }

    pub fn write_mask(&mut self, result: &Operand, lanes: Mask) -> Attempt {
        match self.mask_code(result) {
            Some(code) => self.set_mask(code, lanes),
            None if result.value == Value::Special(Special::Null) => {}
            None => return Err(UNSUPPORTED),
        }
        Ok(())
    }

    /// Writes whole words, from the one at `index`.
    pub fn write_words(&mut self, result: &Operand, index: u8, value: Source) -> Attempt {
        match (result.value, scalar_code(result.value)) {
            (Value::Vgpr(first), _) => match self.relative[3] {
                Some(offset) => self.write_relative(result, offset, value)?,
                None => {
                    let enabled = self.enabled;
                    self.set_vector(first + u16::from(index), value, enabled);
                }
            },
            (_, Some(code)) => value.words().zip(code + index..).for_each(|(word, code)| self.set_word(code, word)),
            (Value::Special(Special::Null), _) => {}
            _ => return Err(UNSUPPORTED),
        }
        Ok(())
    }

    pub fn write(&mut self, result: &Operand, mut value: Source, rest: Rest) -> Attempt {
        let (position, length) = extent(result.part);
        let own_length = if result.ty.is_half() { length.min(16) } else { length };
        if rest == Rest::Keep && length < 32 {
            let old = self.raw(result)?;
            value = self.insert(old, value, position, length);
        } else if own_length < 32 {
            value = self.field(value, 0, own_length, rest == Rest::SignExtend && length < 32);
            value = self.word(IntOp::Shl, value, position);
        }
        self.write_words(result, 0, value)
    }
}

fn is_packed(ty: Type) -> bool {
    ty.is_pair_of_halves() || matches!(ty, Type::I4x8 | Type::U4x8 | Type::I8x4 | Type::U8x4)
}
