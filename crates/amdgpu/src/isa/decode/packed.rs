//! VOP3P.

use super::reader::{Reader, accumulate, require};
use super::vector::{WHOLE_WORD, select_high};
use super::{Decoded, Problem, Result};
use crate::isa::tables::{Row, traits::*};
use crate::isa::{Encoding, Fields, Opcode, Operands, Part, Rest, Type, Upper, Value, VectorModifiers};

/// The bits of `op_sel_hi`, for each source.
const UPPER_SELECTS: [u32; 3] = [59, 60, 14];

impl Reader<'_> {
    pub(super) fn packed(&mut self) -> Result<Decoded> {
        let row = self.row_at(Encoding::Vop3p, 16, 7)?;
        self.extend()?;
        if let Opcode::Matrix(product) = row.opcode {
            return self.matrix(row, product);
        }
        if row.has(FROM_AGPR | TO_AGPR) {
            return self.accumulator_move(row);
        }
        self.allows_literal = self.rdna;

        let dpp = self.long_dpp(self.rdna3 && (row.has(MIX) || row.results == [Type::F32]))?;
        let mut modifiers = VectorModifiers { clamp: self.flag(15), ..Default::default() };
        let mut results = self.vgprs_at(0, row.results)?;
        if results[0].ty.is_half() {
            (results[0].part, modifiers.rest) = (if row.has(HIGH_RESULT) { Part::High } else { Part::Low }, Rest::Keep);
        }
        // Assemblers differ on the bit for a source that is not there.
        let upper_selects = UPPER_SELECTS.map(|bit| self.flag(bit));
        let half = |high| if high { Part::High } else { Part::Low };

        let mut sources = Operands::new();
        for ((index, &ty), upper_select) in (0..).zip(row.sources).zip(upper_selects) {
            // A mixed operation has other uses for the bits that describe the upper half.
            let ty = if row.has(MIX) && upper_select { Type::F16 } else { ty };
            let mut source = self.long_source(index, ty, dpp)?;
            let (select, negate_upper) = (self.flag(11 + index), self.flag(8 + index));
            source.negate = self.flag(61 + index);
            if row.has(MIX) {
                source.absolute = negate_upper;
                if select {
                    select_high(&mut source)?;
                }
            } else if ty.is_pair_of_halves() || ty == Type::F32x2 {
                source.part = half(select);
                source.upper = Some(Upper { part: half(upper_select), negate: negate_upper });
            } else if select || negate_upper || !upper_select {
                return Err(WHOLE_WORD);
            }
            if row.has(EITHER_SIGN) && index < 2 && std::mem::take(&mut source.negate) {
                source.ty = if ty == Type::U8x4 { Type::I8x4 } else { Type::I4x8 };
            }
            if !ty.is_float() && (source.negate || negate_upper) {
                return Err(Problem::Unsupported("negating a packed integer"));
            }
            sources.push(source);
        }
        self.pass_unused_sources(sources.len());
        modifiers.extension = self.lane_controls(dpp, 64)?;
        Ok(Decoded { row, results, sources, fields: Fields::Vector(modifiers) })
    }

    fn accumulator_move(&mut self, row: &'static Row) -> Result<Decoded> {
        // Assemblers set the bits of `op_sel_hi`, which mean nothing here.
        UPPER_SELECTS.into_iter().for_each(|bit| _ = self.flag(bit));
        let (mut results, mut source) = (self.vgprs_at(0, row.results)?, self.source_at(32, 9, Type::B32)?);
        require(row.has(TO_AGPR) || matches!(source.value, Value::Vgpr(_)), "source")?;
        accumulate(if row.has(TO_AGPR) { &mut results[0] } else { &mut source });
        Ok(Decoded {
            row,
            results,
            sources: [source].into_iter().collect(),
            fields: Fields::Vector(Default::default()),
        })
    }
}
