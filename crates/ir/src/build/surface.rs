//! Accesses to a surface. Each finds its address in the texture unit, and is then an access to global memory.
//!
//! A place is the handle, the column, the row, the slice and the layer.

use super::{Builder, imm};
use crate::{
    Access, BoundaryMode, Caching, IntOp, IntType, MaskOp, Op, Relation, Source, Space, TextureAttribute, TextureOp,
};

const TEXEL_SIZES: [u32; 5] = [1, 2, 4, 8, 16];

pub fn surface_access(bytes: u32) -> Access {
    Access { caching: Caching::SkipL1, ..Access::plain(Space::Global, bytes as u8) }
}

impl Builder {
    /// The address, and the lanes that are inside the surface.
    pub fn locate_texel(&mut self, place: [Source; 5], bytes: Option<u32>, edge: BoundaryMode) -> (Source, Source) {
        let (address, inside) = (self.temp(64), self.mask());
        let op = TextureOp::SurfaceAddress { bytes: bytes.map(|bytes| bytes as u8), edge };
        self.effect(Op::Texture(op), &[address, inside], &place);
        (address.into(), inside.into())
    }

    pub fn texture_attribute(&mut self, handle: Source, attribute: TextureAttribute, level: Source) -> Source {
        self.effect_into_words(Op::Texture(TextureOp::Query(attribute)), 1, &[handle, level])[0]
    }

    pub fn lanes_with(&mut self, lanes: Source, attribute: Source, value: u32) -> Source {
        let matches = self.compare(Relation::EQ, IntType::U32, attribute, imm(value));
        self.logic(MaskOp::And, &[lanes, matches])
    }

    /// The format is known only at run time, so there is an access for each size of texel that it may have.
    fn lanes_by_size(&mut self, handle: Source, inside: Source, expected: Option<u32>) -> Vec<(Source, u32)> {
        let texel_bytes = self.texture_attribute(handle, TextureAttribute::TexelBytes, imm(0));
        let sizes = TEXEL_SIZES.into_iter().filter(|bytes| expected.is_none_or(|expected| expected == *bytes));
        sizes.map(|bytes| (self.lanes_with(inside, texel_bytes, bytes), bytes)).collect()
    }

    /// `access` is that of a texel of so many bytes.
    pub fn store_formatted(
        &mut self,
        (place, edge): ([Source; 5], BoundaryMode),
        (expected_bytes, access): (Option<u32>, impl Fn(u32) -> Access),
        channels: &[Source],
    ) {
        let mut sources = [&place[..1], channels].concat();
        sources.resize(5, imm(0));
        let words = self.effect_into_words(Op::Texture(TextureOp::Format), 4, &sources);
        let (address, inside) = self.locate_texel(place, None, edge);
        for (lanes, bytes) in self.lanes_by_size(place[0], inside, expected_bytes) {
            let sources = [&[address], &words[..bytes.div_ceil(4) as usize]].concat();
            self.effect_where(lanes, Op::Store(access(bytes)), 0, &sources);
        }
    }

    /// Gives four channels. A texel outside the surface has no bit set.
    pub fn load_formatted(
        &mut self,
        place: [Source; 5],
        (expected_bytes, access): (Option<u32>, impl Fn(u32) -> Access),
    ) -> Vec<Source> {
        let (address, inside) = self.locate_texel(place, None, BoundaryMode::Zero);
        let mut sources = [place[0], imm(0), imm(0), imm(0), imm(0)];
        for (lanes, bytes) in self.lanes_by_size(place[0], inside, expected_bytes) {
            let load = Op::Load { access: access(bytes), signed: false };
            for (source, word) in
                sources[1..].iter_mut().zip(self.effect_where(lanes, load, bytes.div_ceil(4), &[address]))
            {
                *source = if *source == imm(0) { word } else { self.word(IntOp::Or, &[*source, word]) };
            }
        }
        self.effect_into_words(Op::Texture(TextureOp::Unformat), 4, &sources)
    }
}
