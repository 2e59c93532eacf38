//! SOP1, SOP2, SOPC, SOPK and SOPP.

use super::reader::{LITERAL, Reader, require};
use super::{Decoded, Result};
use crate::isa::tables::traits::*;
use crate::isa::{Counters, Encoding, Fields, HardwareField, Operand, Operands, Type, Value};

impl Reader<'_> {
    pub(super) fn scalar(&mut self, encoding: Encoding) -> Result<Decoded> {
        let row = match encoding {
            Encoding::Sop1 => self.row_at(encoding, 8, 8),
            Encoding::Sop2 => self.row_at(encoding, 23, 7),
            Encoding::Sopk => self.row_at(encoding, 23, 5),
            _ => self.row_at(encoding, 16, 7),
        }?;
        let (mut results, mut sources) = (Operands::new(), Operands::new());
        for &ty in row.results {
            results.push(self.immediate_or_register(ty)?);
        }
        for (index, &ty) in (0..).zip(row.sources) {
            sources.push(match encoding {
                _ if row.has(LITERAL_LAST) => self.source(LITERAL, ty)?,
                Encoding::Sopk | Encoding::Sopp => self.immediate_or_register(ty)?,
                Encoding::Sopc if ty == Type::U8 => Operand::new(Value::Integer(self.field(8, 4) as i32), ty, 1),
                Encoding::Sop1 if ty == Type::U8 => Operand::new(Value::Integer(self.field(0, 8) as i32), ty, 1),
                _ => self.source_at(8 * index, 8, ty)?,
            });
        }
        require(!row.has(REGISTER) || sources[0].constant().is_none(), "source")?;
        Ok(Decoded { row, results, sources, fields: Fields::Scalar })
    }

    fn immediate_or_register(&mut self, ty: Type) -> Result<Operand> {
        let value = match ty {
            Type::I16 => Value::Integer(self.signed_field(0, 16)),
            Type::U16 => Value::Integer(self.field(0, 16) as i32),
            Type::Target => {
                Value::Target(self.address.wrapping_add_signed(4 + 4 * i64::from(self.signed_field(0, 16))))
            }
            Type::Counters => Value::Counters(self.counters()),
            Type::Field => Value::Field(HardwareField {
                register: self.field(0, 6) as u8,
                offset: self.field(6, 5) as u8,
                bits: self.field(11, 5) as u8 + 1,
            }),
            _ => return self.sgpr_at(16, ty),
        };
        Ok(Operand::new(value, ty, 1))
    }

    fn counters(&mut self) -> Counters {
        let unless_full = |count: u32, width: u32| (count != (1 << width) - 1).then_some(count as u8);
        let width = if self.rdna { 6 } else { 4 };
        // Programs write all ones to wait for nothing, spare bits included.
        self.field(0, 16);
        if self.rdna3 {
            let [export, lds_and_scalar, vector_memory] =
                [(0, 3), (4, 6), (10, 6)].map(|(first, width)| unless_full(self.field(first, width), width));
            return Counters { vector_memory, export, lds_and_scalar };
        }
        Counters {
            vector_memory: unless_full(self.field(0, 4) | self.field(14, 2) << 4, 6),
            export: unless_full(self.field(4, 3), 3),
            lds_and_scalar: unless_full(self.field(8, width), width),
        }
    }
}
