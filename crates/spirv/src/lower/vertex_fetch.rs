//! Vertex fetch. As on AMD's GPUs, it is the start of the vertex shader, so its loads are timed and checked like any other.

use softwarp_ir::build::imm;
use softwarp_ir::{Access, Caching, ChannelKind, Input, IntOp, Op, Source, Type};

use super::Lowering;
use super::extended::denormalize;
use super::floats::Floats;
use super::inputs::{HALF, SINGLE};
use crate::error::{Result, unsupported};
use crate::types::{Scalar, int_type};
use crate::{Parameter, VertexAttribute};

impl Lowering<'_> {
    /// Gives four words.
    pub(super) fn fetch_attribute(&mut self, location: u32, scalar: Scalar) -> Result<Vec<Source>> {
        if scalar.bits() == 64 {
            return unsupported("a vertex attribute of 64 bits");
        }
        let mut words = vec![imm(0), imm(0), imm(0), imm(if scalar.float().is_ok() { 1f32.to_bits() } else { 1 })];
        let Some(attribute) = self.request.attributes.iter().find(|attribute| attribute.location == location) else {
            return Ok(words);
        };
        let VertexAttribute { binding, offset, stride, is_per_instance, format, is_scaled, .. } = *attribute;
        let (start, index) = (
            self.bound_range(Parameter::VertexBuffer(binding))?,
            self.input(Input::Indices, 2, &[])[usize::from(is_per_instance)],
        );
        let address = self.indexed(start, index, stride);

        // Each piece is a word or less, with its first bit.
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < format.bytes() {
            let bytes = 1 << (format.bytes() - done).ilog2();
            let access = Access {
                unaligned: true,
                caching: Caching::ReadOnly,
                ..address.access(u64::from(offset) + u64::from(done), bytes)
            };
            let loaded =
                self.code.effect_into_words(Op::Load { access, signed: false }, bytes.div_ceil(4), &[address.base]);
            pieces.extend((8 * done..).step_by(32).zip(loaded));
            done += bytes;
        }
        let is_signed = format.kind == ChannelKind::Signed;
        for (word, (first, bits)) in words.iter_mut().zip(format.fields()).filter(|(_, (_, bits))| *bits > 0) {
            let Some(&(start, piece)) = pieces.iter().rfind(|(start, _)| *start <= first) else { continue };
            let field = self.code.extract(piece, first - start, bits, is_signed);
            *word = match format.kind {
                ChannelKind::Float if bits < 32 => {
                    let half = self.code.word(IntOp::Shl, &[field, imm(15u32.saturating_sub(bits))]);
                    self.code.convert(half, HALF, SINGLE)
                }
                _ if format.is_normalized => denormalize(&mut Floats::single(&mut self.code), field, bits, is_signed),
                _ if is_scaled => self.code.convert(field, Type::Int(int_type(32, is_signed)), SINGLE),
                _ => field,
            };
        }
        Ok(words)
    }
}
