//! VOPD: two operations of a wave of 32 in one instruction.

use super::reader::{FIRST_VGPR, LITERAL, Reader, VCC, require};
use super::{Decoded, Result};
use crate::isa::tables::traits::*;
use crate::isa::{Encoding, Fields, Operands, Type};

impl Reader<'_> {
    pub(super) fn dual(&mut self) -> Result<[Decoded; 2]> {
        self.extend()?;
        self.allows_literal = true;
        require(self.lanes() == 32, "size of wave")?;
        let (codes, first) = ([self.field(22, 4), self.field(17, 5)], self.field(56, 8));
        // One result is in an even register, and the other in an odd one.
        let second = self.field(49, 7) << 1 | !first & 1;
        Ok([self.half(codes[0], first, 0)?, self.half(codes[1], second, 32)?])
    }

    fn half(&mut self, code: u32, result: u32, field: u32) -> Result<Decoded> {
        let row = self.row(Encoding::Vopd, code)?;
        let mut sources = Operands::new();
        for (index, &ty) in row.sources.iter().enumerate() {
            let code = match index {
                0 => self.field(field, 9),
                1 if row.has(LITERAL_SECOND) => LITERAL,
                2 if row.has(LITERAL_LAST) => LITERAL,
                2 if row.has(TIED) => FIRST_VGPR + result,
                _ if ty == Type::Mask => VCC,
                _ => FIRST_VGPR + self.field(field + 9, 8),
            };
            sources.push(self.source(code, ty)?);
        }
        let results = [self.vgprs(result, row.results[0], 1)?].into_iter().collect();
        Ok(Decoded { row, results, sources, fields: Fields::Vector(Default::default()) })
    }
}
