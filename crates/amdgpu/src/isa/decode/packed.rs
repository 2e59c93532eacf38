//! VOP3P.

use super::reader::Reader;
use super::vector::{WHOLE_WORD, select_high};
use super::{Decoded, Problem, Result};
use crate::isa::tables::traits::*;
use crate::isa::{Encoding, Fields, Operands, Part, Rest, Type, Upper, VectorModifiers};

/// The bits of `op_sel_hi`, for each source.
const UPPER_SELECTS: [u32; 3] = [59, 60, 14];

impl Reader<'_> {
    pub(super) fn packed(&mut self) -> Result<Decoded> {
        let row = self.row_at(Encoding::Vop3p, 16, 7)?;
        self.second_word()?;
        self.allows_literal = self.rdna;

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
            let mut source = self.source_at(32 + 9 * index, 9, ty)?;
            let (select, negate_upper) = (self.flag(11 + index), self.flag(8 + index));
            source.negate = self.flag(61 + index);
            if row.has(MIX) {
                source.absolute = negate_upper;
                if select {
                    select_high(&mut source)?;
                }
            } else if ty.is_pair_of_halves() {
                source.part = half(select);
                source.upper = Some(Upper { part: half(upper_select), negate: negate_upper });
            } else if select || negate_upper || !upper_select {
                return Err(WHOLE_WORD);
            }
            if !ty.is_float() && (source.negate || negate_upper) {
                return Err(Problem::Unsupported("negating a packed integer"));
            }
            sources.push(source);
        }
        Ok(Decoded { row, results, sources, fields: Fields::Vector(modifiers) })
    }
}
