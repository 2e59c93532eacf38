//! Logic, shifts and bit fields.

use softwarp_ir::{Alu, IntOp, IntType, MaskOp, Relation, Source};

use super::function::Lowering;
use crate::error::{Result, malformed};
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::imm;

const LOGICAL: [Ty; 4] = [Pred, B16, B32, B64];
const CLAMPS: [(&str, bool); 2] = [(".clamp", true), (".wrap", false)];

/// For each mode of `prmt`, the default mode's selector for each value of the low two bits.
const PERMUTE_MODES: [(&str, [u16; 4]); 6] = [
    (".f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    (".b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    (".rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    (".ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    (".ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    (".rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

impl Lowering<'_, '_> {
    pub fn logic(&mut self, on_bits: IntOp, on_masks: MaskOp) -> Result<()> {
        let ty = self.ty(&LOGICAL)?;
        self.direct(if ty == Pred { Alu::Mask(on_masks) } else { Alu::Int(on_bits, ty.int()) }, ty, [ty, ty])
    }

    pub fn not(&mut self) -> Result<()> {
        let ty = self.ty(&LOGICAL)?;
        self.direct(if ty == Pred { Alu::Mask(MaskOp::Not) } else { Alu::Int(IntOp::Not, ty.int()) }, ty, [ty])
    }

    pub fn logic_3(&mut self) -> Result<()> {
        let (ty, combine) = (self.ty(&[B32])?, self.choose(&[(".and", MaskOp::And), (".or", MaskOp::Or)]));
        let operands = self.counted_operands(if combine.is_some() { 6 } else { 5 })?;
        let (dest, predicate) = self.dest_and_predicate(&operands[0], ty)?;
        let sources = [self.source(&operands[1], ty)?, self.source(&operands[2], ty)?, self.source(&operands[3], ty)?];
        let Ok(table) = self.literal(&operands[4])?.try_into() else {
            return malformed(operands[4].at, "the table of `lop3` is from 0 to 255");
        };
        self.code.put(dest, Alu::Int(IntOp::Logic3(table), ty.int()), &sources);
        match (combine, predicate) {
            (Some(combine), Some(predicate)) => {
                let other = self.source(&operands[5], Pred)?;
                let nonzero = self.code.compare(Relation::NE, ty.int(), dest.into(), imm(0));
                self.code.put(predicate, Alu::Mask(combine), &[nonzero, other]);
                Ok(())
            }
            (None, None) => Ok(()),
            _ => malformed(operands[0].at, "`lop3` writes a predicate just when it has `.and` or `.or`"),
        }
    }

    pub fn shift(&mut self, op: IntOp) -> Result<()> {
        let ty = self.ty(&[B16, B32, B64, U16, U32, U64, S16, S32, S64])?;
        self.direct(Alu::Int(op, ty.int()), ty, [ty, U32])
    }

    pub fn funnel_shift(&mut self) -> Result<()> {
        let (left, clamp) = (self.must_choose(&[(".l", true), (".r", false)])?, self.must_choose(&CLAMPS)?);
        let ty = self.ty(&[B32])?;
        self.direct(Alu::Int(IntOp::Funnel { left, clamp }, ty.int()), ty, [ty; 3])
    }

    pub fn count_bits(&mut self, op: IntOp) -> Result<()> {
        let ty = self.ty(&[B32, B64])?;
        self.direct(Alu::Int(op, ty.int()), U32, [ty])
    }

    pub fn find_highest(&mut self) -> Result<()> {
        let (as_shift, ty) = (self.has(".shiftamt"), self.ty(&[U32, U64, S32, S64])?);
        self.direct(Alu::Int(IntOp::FindHighest { as_shift }, ty.int()), U32, [ty])
    }

    pub fn find_nth_set(&mut self) -> Result<()> {
        let ty = self.ty(&[B32])?;
        self.direct(Alu::Int(IntOp::FindNthSet, ty.int()), ty, [ty; 3])
    }

    pub fn reverse_bits(&mut self) -> Result<()> {
        let ty = self.ty(&[B32, B64])?;
        self.direct(Alu::Int(IntOp::Reverse, ty.int()), ty, [ty])
    }

    pub fn extract_field(&mut self) -> Result<()> {
        let ty = self.ty(&[U32, U64, S32, S64])?;
        self.direct(Alu::Int(IntOp::Extract, ty.int()), ty, [ty, U32, U32])
    }

    pub fn insert_field(&mut self) -> Result<()> {
        let ty = self.ty(&[B32, B64])?;
        self.direct(Alu::Int(IntOp::Insert, ty.int()), ty, [ty, ty, U32, U32])
    }

    fn limit_to_word(&mut self, bits: Source, clamp: bool) -> Source {
        if clamp { self.code.word(IntOp::Min, &[bits, imm(32)]) } else { self.code.word(IntOp::And, &[bits, imm(31)]) }
    }

    pub fn extend_field(&mut self) -> Result<()> {
        let (clamp, ty) = (self.must_choose(&CLAMPS)?, self.ty(&[U32, S32])?);
        let (dest, [value, width]) = self.typed_operands(ty, [ty, U32])?;
        let width = self.limit_to_word(width, clamp);
        self.code.put(dest, Alu::Int(IntOp::Extract, ty.int()), &[value, imm(0), width]);
        Ok(())
    }

    pub fn field_mask(&mut self) -> Result<()> {
        let (clamp, ty) = (self.must_choose(&CLAMPS)?, self.ty(&[B32])?);
        let (dest, field) = self.typed_operands(ty, [U32, U32])?;
        let [position, width] = field.map(|bits| self.limit_to_word(bits, clamp));
        self.code.put(dest, Alu::Int(IntOp::Insert, ty.int()), &[imm(!0), imm(0), position, width]);
        Ok(())
    }

    pub fn permute_bytes(&mut self) -> Result<()> {
        let (ty, mode) = (self.ty(&[B32])?, self.choose(&PERMUTE_MODES));
        let (dest, [a, b, mut selector]) = self.typed_operands(ty, [ty; 3])?;
        if let Some(selectors) = mode {
            let table = selectors.iter().rev().fold(0, |table, &each| table << 16 | u64::from(each));
            let index = self.code.word(IntOp::And, &[selector, imm(3)]);
            let shift = self.code.word(IntOp::Shl, &[index, imm(4)]);
            selector = self.code.int(IntOp::Shr, IntType::U64, &[Source::imm64(table), shift]).lo.into();
        }
        self.code.put(dest, Alu::Int(IntOp::PermuteBytes, ty.int()), &[a, b, selector]);
        Ok(())
    }
}
