//! MFMA and WMMA, which share VOP3P's opcodes and give its other bits meanings of their own.

use softwarp_ir::Multiplicand;
use softwarp_ir::wave_product::{Element, WaveProduct};

use super::reader::{FIRST_VGPR, Reader, accumulate, require};
use super::{Decoded, Problem, Result};
use crate::isa::tables::Row;
use crate::isa::{Fields, MatrixModifiers, Operand, Operands, Part, Type, Upper};

impl Reader<'_> {
    /// The sources are A, B and C. A sparse product has its indices in C's place, and adds to its result.
    pub(super) fn matrix(&mut self, row: &'static Row, product: WaveProduct) -> Result<Decoded> {
        let words = product.words(self.lanes()).map(|words| words as u8);
        let ty = match product.sum {
            Element::Half => Type::F16,
            Element::Bfloat => Type::Bf16,
            Element::Single => Type::F32,
            Element::Double => Type::F64,
            Element::Integer | Element::SaturatedInteger => Type::I32,
        };
        let number = self.field(0, 8);
        let (mut result, mut sources) = (self.vgprs(number, ty, words[2])?, Operands::new());
        let last = if product.sparse { (Type::B32, 1) } else { (ty, words[2]) };
        for (index, (ty, words)) in (0..).zip([(Type::B32, words[0]), (Type::B32, words[1]), last]) {
            let code = self.field(32 + 9 * index, 9);
            sources.push(match code.checked_sub(FIRST_VGPR) {
                Some(number) => self.vgprs(number, ty, words)?,
                None => {
                    let constant = Operand { words, ..self.source(code, ty)? };
                    require(index == 2 && !product.sparse && constant.constant().is_some(), "source")?;
                    constant
                }
            });
        }
        let modifiers = match self.cdna {
            true => self.mfma(product, &mut result, &mut sources),
            false => self.wmma(product, &mut result, &mut sources)?,
        };
        Ok(Decoded { row, results: [result].into_iter().collect(), sources, fields: Fields::Matrix(modifiers) })
    }

    fn mfma(&mut self, product: WaveProduct, result: &mut Operand, sources: &mut Operands) -> MatrixModifiers {
        let bits = [59, 60, 15].into_iter().take(3 - usize::from(product.sparse));
        for (operand, bit) in sources.iter_mut().zip(bits).chain([(result, 15)]) {
            if self.flag(bit) {
                accumulate(operand);
            }
        }
        let pattern = if product.sparse { 0 } else { self.field(61, 3) as u8 };
        MatrixModifiers { parts_power: self.field(8, 3) as u8, part: self.field(11, 4) as u8, pattern, clamp: false }
    }

    /// As on any packed operand, `upper` negates the odd elements. On C it means the absolute value.
    fn wmma(&mut self, product: WaveProduct, result: &mut Operand, sources: &mut Operands) -> Result<MatrixModifiers> {
        let is_integer = matches!(product.factors[0], Multiplicand::U8 | Multiplicand::U4);
        let is_plain = [59, 60, 14].map(|bit| self.flag(bit)) == [true; 3] && self.field(11, 2) == 0;
        if !is_plain || is_integer && (self.flag(63) || self.field(8, 3) != 0) {
            return Err(Problem::Unsupported("a modifier that has no meaning in a matrix instruction"));
        }
        for (index, source) in (0..).zip(sources.iter_mut()).take(if is_integer { 2 } else { 3 }) {
            source.negate = self.flag(61 + index);
            source.upper = Some(Upper { part: Part::High, negate: !is_integer && self.flag(8 + index) });
        }
        if result.ty.is_half() {
            result.part = if self.flag(13) { Part::High } else { Part::Low };
            sources[2].part = result.part;
        }
        Ok(MatrixModifiers { clamp: is_integer && self.flag(15), ..Default::default() })
    }
}
