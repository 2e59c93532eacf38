//! VOP1, VOP2 and VOPC with their SDWA words, and VOP3.

use super::dpp::DppKind;
use super::reader::{FIRST_VGPR, LITERAL, Reader, VCC, accumulate, require};
use super::{Decoded, Problem, Result};
use crate::isa::tables::{Row, traits::*};
use crate::isa::{
    DppPattern, Encoding, Extension, Fields, Opcode, Operand, Operands, Part, Relative, Rest, Type, Value,
    VectorModifiers, VectorOp,
};

/// In place of the first source, it says that a word of SDWA follows.
const SDWA_WORD: u32 = 0xf9;

const BAD_MODIFIER: Problem = Problem::Invalid("modifier");

struct Vector {
    row: &'static Row,
    results: Operands,
    sources: Operands,
    modifiers: VectorModifiers,
}

impl Vector {
    fn new(row: &'static Row) -> Self {
        Self { row, results: Operands::new(), sources: Operands::new(), modifiers: VectorModifiers::default() }
    }

    fn is(&self, ops: &[VectorOp]) -> bool {
        ops.iter().any(|&op| self.row.opcode == Opcode::Vector(op))
    }

    /// The types of the sources that have a field, or are implied as VCC.
    fn named_sources(&self) -> &'static [Type] {
        &self.row.sources[..self.row.sources.len() - usize::from(self.row.has(TIED))]
    }

    /// `v_cndmask_b32` may select floats, so it takes their modifiers.
    fn has_sign(&self, ty: Type) -> bool {
        ty.is_float() || matches!(ty, Type::B32 | Type::B16) && self.is(&[VectorOp::Select])
    }

    fn finish(mut self) -> Result<Decoded> {
        use VectorOp::*;
        let in_vgpr = |operand: &Operand| matches!(operand.value, Value::Vgpr(_));
        if self.row.has(TIED) {
            let Operand { value, ty, words, part, .. } = self.results[0];
            let part = if part == Part::High { part } else { Part::Whole };
            self.sources.push(Operand { part, ..Operand::new(value, ty, words) });
        }
        let reads_relative = [Relative::Source, Relative::Both, Relative::Each];
        if self.is(&[ReadFirstLane, ReadLane, PermuteRow, PermuteAcrossRows, PermuteHalves, Swap, SwapRelative])
            || self.row.has(FROM_AGPR)
            || self.is(&reads_relative.map(MoveRelative))
        {
            require(in_vgpr(&self.sources[0]) && !self.sources[1..].iter().any(in_vgpr), "source")?;
        }
        require(!self.is(&[WriteLane]) || !self.sources.iter().any(in_vgpr), "source")?;
        require(self.sources.iter().all(|source| source.ty != Type::Mask || source.constant().is_none()), "mask")?;
        require(self.sources.iter().all(|source| source.words <= 2 || in_vgpr(source)), "source")?;
        if self.row.has(FROM_AGPR) {
            self.results.iter_mut().chain(&mut self.sources).for_each(accumulate);
        }
        Ok(Decoded {
            row: self.row,
            results: self.results,
            sources: self.sources,
            fields: Fields::Vector(self.modifiers),
        })
    }
}

impl Reader<'_> {
    pub(super) fn short_vector(&mut self, encoding: Encoding) -> Result<Decoded> {
        let row = match encoding {
            Encoding::Vop1 => self.row_at(encoding, 9, 8),
            Encoding::Vop2 => self.row_at(encoding, 25, 6),
            _ => self.row_at(encoding, 17, 8),
        }?;
        let mut vector = Vector::new(row);
        self.results(&mut vector, 17, |reader, _| reader.sgpr(VCC, Type::Mask))?;

        let first = self.field(0, 9);
        if row.sources.is_empty() && first != 0 {
            return Err(Problem::Unsupported("a source for an operation that has none"));
        }
        let sdwa = first == SDWA_WORD && row.has(SDWA) && !self.rdna3;
        let dpp = self.dpp_kind(first).filter(|_| self.allows_dpp(&vector));
        if dpp.is_none() && self.dpp_kind(first).is_some() && (self.rdna3 || self.cdna) {
            return Err(Problem::Unsupported("DPP on this operation"));
        }
        if sdwa || dpp.is_some() {
            self.extend()?;
        }
        for (index, &ty) in vector.named_sources().iter().enumerate() {
            let code = match index {
                0 if sdwa => self.field(32, 8) + if self.flag(55) { 0 } else { FIRST_VGPR },
                0 if dpp.is_some() => self.field(32, 8) + FIRST_VGPR,
                0 => first,
                1 if row.has(LITERAL_SECOND) => LITERAL,
                2 if row.has(LITERAL_LAST) => LITERAL,
                _ if ty == Type::Mask => VCC,
                _ => self.field(9, 8) + if sdwa && self.flag(63) { 0 } else { FIRST_VGPR },
            };
            vector.sources.push(self.source(code, ty)?);
        }
        if sdwa {
            self.sdwa(&mut vector, encoding)?;
        } else {
            if dpp == Some(DppKind::Rows) {
                self.dpp_signs(&mut vector);
            }
            vector.modifiers.extension = self.lane_controls(dpp, 32)?;
            if let Extension::Dpp(dpp) = vector.modifiers.extension {
                let is_narrow = row.results.iter().chain(row.sources).all(|ty| ty.words() == 1);
                require(is_narrow || matches!(dpp.pattern, DppPattern::RowShare(_)), "DPP pattern")?;
            }
        }
        // On RDNA 3 the top bit of a 16-bit operand's register chooses the half.
        for operand in vector.results.iter_mut().chain(&mut vector.sources).filter(|it| self.rdna3 && it.ty.is_half()) {
            if let Value::Vgpr(number @ 128..) = operand.value {
                (operand.value, operand.part) = (Value::Vgpr(number - 128), Part::High);
            }
        }
        vector.finish()
    }

    pub(super) fn long_vector(&mut self) -> Result<Decoded> {
        let code = self.field(16, 10);
        let first_vop1 = if self.rdna { 0x180 } else { 0x140 };
        let short = match code {
            ..0x100 => self.row(Encoding::Vopc, code),
            0x100..0x140 => self.row(Encoding::Vop2, code - 0x100),
            _ => self.row(Encoding::Vop1, code.wrapping_sub(first_vop1)),
        };
        let row = short.ok().filter(|row| !row.has(NO_VOP3)).map_or_else(|| self.row(Encoding::Vop3, code), Ok)?;
        self.extend()?;
        self.allows_literal = self.rdna;

        let mut vector = Vector::new(row);
        let rdna3 = self.rdna3;
        let dpp = self.long_dpp(rdna3 && self.allows_dpp(&vector))?;
        let selects = |operand: &Operand| row.has(OP_SEL) || rdna3 && operand.ty.is_half();
        self.results(&mut vector, 0, |reader, index| reader.scalar_result(8 * index, Type::Mask))?;
        // A second result takes the bits of `abs` and `op_sel`.
        let has_abs = row.results.len() < 2;
        let extends =
            row.sources.iter().any(|ty| ty.is_float()) && !vector.is(&[VectorOp::Classify, VectorOp::ClassifyToExec]);
        for (index, &ty) in (0..).zip(vector.named_sources()) {
            let mut source = self.long_source(index, ty, dpp)?;
            if vector.has_sign(ty) {
                (source.negate, source.absolute) = (self.flag(61 + index), has_abs && self.flag(8 + index));
            } else if extends && !(self.rdna3 || self.cdna) {
                source.sign_extend = self.flag(61 + index);
            }
            if selects(&source) && self.flag(11 + index) {
                select_high(&mut source)?;
            }
            vector.sources.push(source);
        }
        self.pass_unused_sources(vector.sources.len());
        let packs = vector.is(&[VectorOp::Pack]);
        if let Some(result) = vector.results.first_mut() {
            if result.ty.is_float_byte() {
                let halves = [Part::Low, Part::High];
                result.part =
                    if packs { halves[self.field(14, 1) as usize] } else { Part::Byte(self.field(13, 2) as u8) };
                vector.modifiers.rest = Rest::Keep;
            } else if selects(result) && self.flag(14) {
                select_high(result)?;
            }
        }
        vector.modifiers.extension = self.lane_controls(dpp, 64)?;
        if vector.is(&[VectorOp::PermuteRow, VectorOp::PermuteAcrossRows]) {
            vector.modifiers.extension =
                Extension::Permute { fetch_inactive: self.flag(11), zero_if_missing: self.flag(12) };
            // With either control, LLVM 15 also sets these modifiers, which mean nothing here.
            for bit in [8, 9, 14, 61, 62].into_iter().filter(|_| !rdna3) {
                self.flag(bit);
            }
        }
        vector.modifiers.clamp = row.has(CLAMP) && self.flag(15);
        if row.has(OMOD) {
            vector.modifiers.scale = self.scale(59);
        }
        vector.finish()
    }

    fn results(
        &mut self,
        vector: &mut Vector,
        field: u32,
        mask: impl Fn(&mut Self, u32) -> Result<Operand>,
    ) -> Result<()> {
        let row = vector.row;
        if self.rdna && matches!(row.opcode, Opcode::Vector(VectorOp::CompareToExec(_) | VectorOp::ClassifyToExec)) {
            // Assemblers put EXEC's code in VOP3's field, and the hardware ignores it.
            if field == 0 {
                self.field(0, 8);
            }
            return Ok(());
        }
        for (index, &ty) in (0..).zip(row.results) {
            let mut result = match ty {
                Type::Mask => mask(self, index),
                _ if vector.is(&[VectorOp::ReadFirstLane, VectorOp::ReadLane]) => self.scalar_result(field, ty),
                _ => self.vgpr_at(field, ty),
            }?;
            if ty.is_half() {
                // GCN clears the other half, except in its multiply-adds and in what can select a half.
                let keeps = self.rdna || row.has(OP_SEL | TIED | LITERAL_SECOND | LITERAL_LAST);
                (result.part, vector.modifiers.rest) = (Part::Low, if keeps { Rest::Keep } else { Rest::Zero });
            }
            vector.results.push(result);
        }
        Ok(())
    }

    /// The field for a VGPR has a bit to spare, which would make it the code of a constant or a status.
    fn scalar_result(&mut self, field: u32, ty: Type) -> Result<Operand> {
        if field != 8 && self.flag(field + 7) {
            return Err(Problem::Unsupported("a result that cannot be written"));
        }
        self.sgpr_at(field, ty)
    }

    fn scale(&mut self, field: u32) -> i8 {
        [0, 1, 2, -1][self.field(field, 2) as usize]
    }

    fn part(&mut self, field: u32) -> Result<Part> {
        match self.field(field, 3) {
            byte @ ..4 => Ok(Part::Byte(byte as u8)),
            4 => Ok(Part::Low),
            5 => Ok(Part::High),
            6 => Ok(Part::Whole),
            _ => Err(BAD_MODIFIER),
        }
    }

    fn sdwa(&mut self, vector: &mut Vector, encoding: Encoding) -> Result<()> {
        let row = vector.row;
        vector.modifiers.extension = Extension::Sdwa;
        for (index, field) in [48, 56].into_iter().enumerate().take(vector.sources.len()) {
            let has_sign = vector.has_sign(vector.sources[index].ty);
            let source = &mut vector.sources[index];
            source.part = self.part(field)?;
            if has_sign {
                (source.negate, source.absolute) = (self.flag(field + 4), self.flag(field + 5));
            }
            if !(source.ty.is_float() || source.negate || source.absolute || has_sign && self.cdna) {
                source.sign_extend = self.flag(field + 3);
            }
        }
        let Some(result) = vector.results.first_mut() else { return Ok(()) };
        if encoding == Encoding::Vopc {
            if self.flag(47) {
                *result = self.sgpr_at(40, Type::Mask)?;
            }
            return Ok(());
        }
        result.part = self.part(40)?;
        if row.sources[0].is_float_byte() && (result.part != Part::Whole || self.field(43, 2) != 0) {
            return Err(Problem::Unsupported("a choice of part in the result of this conversion"));
        }
        let rest = [Rest::Zero, Rest::SignExtend, Rest::Keep].get(self.field(43, 2) as usize);
        vector.modifiers.rest = *rest.ok_or(BAD_MODIFIER)?;
        vector.modifiers.clamp = self.flag(45);
        if result.ty.is_float() {
            vector.modifiers.scale = self.scale(46);
        }
        Ok(())
    }

    /// RDNA 3 has it wherever each operand is one word, and no lane is named.
    fn allows_dpp(&self, vector: &Vector) -> bool {
        use VectorOp::*;
        let (row, is_wide) = (vector.row, |ty: &Type| ty.words() > 1);
        if row.results.iter().chain(row.sources).any(is_wide) {
            return self.cdna && row.results != [Type::Mask];
        }
        let is_whole_multiply = vector.is(&[Mul, MulHigh]) && matches!(row.sources[0], Type::U32 | Type::I32);
        let is_apart = vector.is(&[ReadLane, WriteLane, PermuteRow, PermuteAcrossRows, DivScale, DivFmas, FmaLegacy])
            || vector.is(&[DivFixup]) && row.results == [Type::F32];
        row.has(DPP) || self.rdna3 && !(row.has(NO_VOP3 | NO_SUFFIX) || is_whole_multiply || is_apart)
    }

    fn dpp_signs(&mut self, vector: &mut Vector) {
        for (index, field) in [52, 54].into_iter().enumerate().take(vector.named_sources().len()) {
            let has_sign = vector.has_sign(vector.sources[index].ty);
            let source = &mut vector.sources[index];
            if has_sign {
                (source.negate, source.absolute) = (self.flag(field), self.flag(field + 1));
            } else if vector.row.sources[0].is_float() && !(self.rdna3 || self.cdna) {
                source.sign_extend = self.flag(field);
            }
        }
    }
}

pub(super) const WHOLE_WORD: Problem = Problem::Unsupported("a choice of half in an operand that has no halves");

pub(super) fn select_high(operand: &mut Operand) -> Result<()> {
    operand.part = Part::High;
    if operand.ty.is_half() { Ok(()) } else { Err(WHOLE_WORD) }
}
