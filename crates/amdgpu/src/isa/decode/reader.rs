//! The fields of one instruction, and the operands that their codes stand for.
//!
//! It remembers which bits were read. Any other that is set makes the instruction invalid, so a modifier that the
//! decoder does not know of is never dropped in silence.

use super::{Decoder, Problem, Result};
use crate::isa::tables::{self, Row};
use crate::isa::{Encoding, FIRST_AGPR, InlineFloat, Operand, Operands, Special, Type, Value};
use crate::{Processor, WaveSize};

pub(super) const VCC: u32 = 106;
pub(super) const LITERAL: u32 = 255;
pub(super) const FIRST_VGPR: u32 = 256;

const BAD_REGISTER: Problem = Problem::Invalid("register");

pub(super) struct Reader<'a> {
    pub processor: Processor,
    pub rdna: bool,
    pub rdna3: bool,
    pub cdna: bool,
    pub address: u64,
    wave: WaveSize,
    code: &'a [u8],
    /// The words before any literal.
    bits: u128,
    read: u128,
    bytes: u8,
    literal: Option<u32>,
    pub allows_literal: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        Decoder { processor, wave }: Decoder,
        code: &'a [u8],
        address: u64,
        word: u32,
        prefix_bits: u32,
    ) -> Self {
        let (rdna, bits, read) = (processor.is_rdna(), word.into(), (!(u32::MAX >> prefix_bits)).into());
        let (rdna3, cdna) = (processor.is_rdna3(), processor.is_cdna());
        Self {
            processor,
            rdna,
            rdna3,
            cdna,
            address,
            wave,
            code,
            bits,
            read,
            bytes: 4,
            literal: None,
            allows_literal: true,
        }
    }

    pub fn next_word(&mut self) -> Result<u32> {
        let bytes = self.code[self.bytes.into()..].first_chunk().ok_or(Problem::CutShort)?;
        self.bytes += 4;
        Ok(u32::from_le_bytes(*bytes))
    }

    /// Takes in the next 32 bits.
    pub fn extend(&mut self) -> Result<()> {
        let first = 8 * self.bytes;
        self.bits |= u128::from(self.next_word()?) << first;
        self.allows_literal = false;
        Ok(())
    }

    pub fn field(&mut self, first: u32, width: u32) -> u32 {
        let mask = ((1 << width) - 1) << first;
        self.read |= mask;
        ((self.bits & mask) >> first) as u32
    }

    pub fn signed_field(&mut self, first: u32, width: u32) -> i32 {
        (self.field(first, width) << (32 - width)) as i32 >> (32 - width)
    }

    pub fn flag(&mut self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    /// The instruction's length.
    pub fn finish(&self) -> Result<u8> {
        if self.bits & !self.read == 0 { Ok(self.bytes) } else { Err(Problem::Invalid("modifier or unused field")) }
    }

    pub fn row(&self, table: Encoding, code: u32) -> Result<&'static Row> {
        tables::find(self.processor, table, code).ok_or(Problem::UnknownOpcode(code))
    }

    pub fn row_at(&mut self, table: Encoding, first: u32, width: u32) -> Result<&'static Row> {
        let code = self.field(first, width);
        self.row(table, code)
    }

    /// The code of the register that reads as zero. M0 has the other of the two.
    pub fn null(&self) -> u32 {
        if self.rdna3 { 124 } else { 125 }
    }

    pub fn lanes(&self) -> u32 {
        self.wave.lanes()
    }

    fn words(&self, ty: Type) -> u8 {
        if ty == Type::Mask { (self.wave.lanes() / 32) as u8 } else { ty.words() }
    }

    pub fn vgprs(&self, number: u32, ty: Type, words: u8) -> Result<Operand> {
        let fits = number + u32::from(words) <= 256 && ty != Type::Mask;
        fits.then(|| Operand::new(Value::Vgpr(number as u16), ty, words)).ok_or(BAD_REGISTER)
    }

    pub fn vgpr_at(&mut self, first: u32, ty: Type) -> Result<Operand> {
        let number = self.field(first, 8);
        self.vgprs(number, ty, ty.words())
    }

    /// One operand of each type, in consecutive registers from the one that a field names.
    pub fn vgprs_at(&mut self, first: u32, types: &[Type]) -> Result<Operands> {
        let mut operands = Operands::new();
        for &ty in types {
            let number = self.field(first, 8) + operands.iter().map(|operand| u32::from(operand.words)).sum::<u32>();
            operands.push(self.vgprs(number, ty, ty.words())?);
        }
        Ok(operands)
    }

    /// A register that can be written.
    pub fn sgpr(&self, code: u32, ty: Type) -> Result<Operand> {
        use Special::*;
        let words = self.words(ty);
        let (end, aligned) = (code + u32::from(words), code.is_multiple_of(words.min(4).into()));
        let value = match code {
            _ if code == self.null() && self.rdna && words <= 2 => Value::Special(Null),
            _ if !aligned => return Err(BAD_REGISTER),
            _ if end <= if self.rdna { 106 } else { 102 } => Value::Sgpr(code as u8),
            108.. if end <= 124 => Value::Ttmp(code as u8 - 108),
            102..=107 if words <= 2 => Value::Special(
                [FlatScratchLow, FlatScratchHigh, XnackMaskLow, XnackMaskHigh, VccLow, VccHigh][code as usize - 102],
            ),
            124 | 125 if code != self.null() && words == 1 => Value::Special(M0),
            126 | 127 if words <= 2 => Value::Special([ExecLow, ExecHigh][code as usize - 126]),
            _ => return Err(BAD_REGISTER),
        };
        Ok(Operand::new(value, ty, words))
    }

    pub fn sgpr_at(&mut self, first: u32, ty: Type) -> Result<Operand> {
        let code = self.field(first, 7);
        self.sgpr(code, ty)
    }

    /// Any register or constant, by its code of nine bits.
    pub fn source(&mut self, code: u32, ty: Type) -> Result<Operand> {
        use Special::*;
        let value = match code {
            ..128 => return self.sgpr(code, ty),
            FIRST_VGPR.. => return self.vgprs(code - FIRST_VGPR, ty, ty.words()),
            239 | 251 | 252 | 254 if self.rdna3 => {
                return Err(Problem::Unsupported("a source that RDNA 3 has dropped"));
            }
            235..=239 => {
                Value::Special([SharedBase, SharedLimit, PrivateBase, PrivateLimit, ExitingWaveId][code as usize - 235])
            }
            251..=253 => Value::Special([VccIsZero, ExecIsZero, Scc][code as usize - 251]),
            254 => return Err(Problem::Unsupported("lds_direct")),
            128..=192 => Value::Integer(code as i32 - 128),
            193..=208 => Value::Integer(192 - code as i32),
            240..=248 => Value::Float(InlineFloat::ALL[code as usize - 240]),
            LITERAL if self.allows_literal => Value::Literal(self.literal()?),
            _ => return Err(Problem::Invalid("source")),
        };
        Ok(Operand::new(value, ty, self.words(ty)))
    }

    pub fn source_at(&mut self, first: u32, width: u32, ty: Type) -> Result<Operand> {
        let code = self.field(first, width);
        self.source(code, ty)
    }

    /// In VOP3 and VOP3P, recent compilers put the constant 0 in the fields of sources that the operation lacks.
    pub fn pass_unused_sources(&mut self, used: usize) {
        for index in used as u32..if self.rdna { 3 } else { 0 } {
            self.flag(32 + 9 * index + 7);
        }
    }

    /// All the sources that name a literal share it.
    fn literal(&mut self) -> Result<u32> {
        let literal = self.literal.map_or_else(|| self.next_word(), Ok)?;
        Ok(*self.literal.insert(literal))
    }
}

/// Moves an operand in vector registers to the accumulation registers of the same numbers.
pub(super) fn accumulate(operand: &mut Operand) {
    if let Value::Vgpr(number) = &mut operand.value {
        *number += FIRST_AGPR;
    }
}

pub(super) fn require(condition: bool, what: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(Problem::Invalid(what)) }
}

/// `N` numbers of `width` bits, the lowest first.
pub(super) fn lanes<const N: usize>(bits: u32, width: usize) -> [u8; N] {
    std::array::from_fn(|lane| (bits >> (lane * width) & ((1 << width) - 1)) as u8)
}
