//! `image_load` and `image_store`, which HIP's surface functions compile to. Each becomes one plain access to the
//! texel, and arithmetic that converts its channels, since the format is known only at run time.
//!
//! Outside the surface a load gives zeros, and a store is dropped.

use softwarp_ir::{
    Access, BoundaryMode, ChannelKind, Dest, FloatMode, IntOp, IntType, MaskOp, Op, RegClass, Relation, Source, Space,
    TextureOp,
};

use super::emit::{HALF, Mask, SINGLE, imm};
use super::function::Lowering;
use super::image::chosen;
use super::image_address::ImageAddress;
use super::{Attempt, UNSUPPORTED};
use crate::isa::ImageAccess;
use crate::texture_object::word;

const TEXEL_SIZES: [u8; 5] = [4, 16, 1, 8, 2];
/// Past the end of any row, and small enough that its offset in bytes does not wrap.
const FARTHEST_COLUMN: u32 = 1 << 24;

#[derive(Clone, Copy)]
struct TexelFormat {
    bytes: Source,
    channel_bits: Source,
    /// Each channel is a whole word, and needs no conversion.
    has_words: Mask,
    is_float: Mask,
    is_signed: Mask,
}

impl Lowering<'_> {
    pub fn load_from_surface(&mut self, address: &ImageAddress, mip: bool) -> Attempt {
        let access = address.access;
        let format = self.texel_format(access)?;
        let (texel, inside) = self.locate(address, mip, format)?;
        let words = [(); 4].map(|()| self.zeroed());
        self.switch(format.bytes, &TEXEL_SIZES, |this, bytes| {
            let load = Op::Load { access: Access::plain(Space::Global, bytes), signed: false };
            this.push_where(inside, load, &words[..bytes.div_ceil(4).into()], &[texel]);
        });
        let words = words.map(Source::from);
        let mut channels = [0, 1, 2, 3].map(|channel| self.unpack_channel(format, words, channel));

        // A format of fewer than four channels has an alpha of 1.
        let full_bytes = self.word(IntOp::Shr, format.channel_bits, 1);
        let lacks_alpha = self.compare(Relation::LT, IntType::U32, format.bytes, full_bytes);
        let (is_opaque, one) =
            (self.masks(MaskOp::And, inside, lacks_alpha), self.select(format.is_float, imm(1f32.to_bits()), imm(1)));
        channels[3] = self.select(is_opaque, one, channels[3]);
        self.write_channels(access.components, channels)
    }

    pub fn store_to_surface(&mut self, address: &ImageAddress, mip: bool) -> Attempt {
        let access = address.access;
        let (format, mut channels) = (self.texel_format(access)?, [imm(0); 4]);
        for (word, channel) in chosen(access.components) {
            channels[channel] = self.word_of(&self.instruction.sources[0], word)?.into();
        }
        let (words, (texel, inside)) = (self.pack_texel(format, channels), self.locate(address, mip, format)?);
        self.switch(format.bytes, &TEXEL_SIZES, |this, bytes| {
            let sources = [&[texel], &words[..bytes.div_ceil(4).into()]].concat();
            this.push_where(inside, Op::Store(Access::plain(Space::Global, bytes)), &[], &sources);
        });
        Ok(())
    }

    fn texel_format(&mut self, access: &ImageAccess) -> Attempt<TexelFormat> {
        let channel_bits = self.descriptor_word(&access.resource, word::CHANNEL_BITS)?;
        let kind = self.descriptor_word(&access.resource, word::CHANNEL_KIND)?;
        Ok(TexelFormat {
            bytes: self.descriptor_word(&access.resource, word::TEXEL_BYTES)?,
            channel_bits,
            has_words: self.is(channel_bits, Relation::EQ, 32),
            is_float: self.is(kind, Relation::EQ, ChannelKind::Float as u32),
            is_signed: self.is(kind, Relation::EQ, ChannelKind::Signed as u32),
        })
    }

    /// Each lane's texel, and the enabled lanes that are inside the surface.
    ///
    /// A surface has one level, and HIP's layered functions pass their layer as the level, so it is taken for that.
    fn locate(&mut self, address: &ImageAddress, mip: bool, format: TexelFormat) -> Attempt<(Source, Mask)> {
        if mip && address.is_layered {
            return Err(UNSUPPORTED);
        }
        let [column, row, slice] = [0, 1, 2].map(|axis| self.coordinate(address, |axes| (axis < axes).then_some(axis)));
        let layer = self.coordinate(address, |axes| (mip || address.is_layered).then_some(axes));
        let column = self.word(IntOp::Min, column, FARTHEST_COLUMN);
        let column = self.bits(IntOp::MulLow, column, format.bytes);
        let sources = [self.handle_in(&address.access.resource)?, column, row, slice, layer];
        let (texel, inside, enabled) = (self.fresh_words(true), self.fresh(RegClass::Mask), self.enabled);
        let locate = Op::Texture(TextureOp::SurfaceAddress { bytes: Some(1), edge: BoundaryMode::Zero });
        self.push_where(enabled, locate, &[texel, Dest::from(inside)], &sources);
        Ok((texel.into(), self.masks(MaskOp::And, enabled, inside.into())))
    }

    /// Channels of 8 or 16 bits all lie in the first two words.
    fn unpack_channel(&mut self, format: TexelFormat, words: [Source; 4], channel: u8) -> Source {
        let (bits, packed) = (format.channel_bits, Source::pair(words[0].lo, words[1].lo));
        let position = self.word(IntOp::MulLow, bits, channel.into());
        let unsigned = self.int(IntOp::Extract, IntType::U64, &[packed, position, bits]).lo.into();
        let signed = self.int(IntOp::Extract, IntType::S32, &[unsigned, imm(0), bits]);
        let single = self.change_type(unsigned, HALF, SINGLE, FloatMode::default());
        let narrow = self.by_kind(format, single, signed, unsigned);
        self.select(format.has_words, words[usize::from(channel)], narrow)
    }

    /// An integer saturates, and a float is rounded to the nearest half.
    fn pack_texel(&mut self, format: TexelFormat, channels: [Source; 4]) -> [Source; 4] {
        let bits = format.channel_bits;
        let most_unsigned = self.int(IntOp::Extract, IntType::U32, &[imm(u32::MAX), imm(0), bits]);
        let most_signed = self.word(IntOp::Shr, most_unsigned, 1);
        let (least_signed, mut packed) = (self.not(most_signed), Source::imm64(0));
        for (channel, value) in (0..).zip(channels) {
            let unsigned = self.bits(IntOp::Min, value, most_unsigned);
            let signed = self.int(IntOp::Min, IntType::S32, &[value, most_signed]);
            let signed = self.int(IntOp::Max, IntType::S32, &[signed, least_signed]);
            let half = self.change_type(value, SINGLE, HALF, FloatMode::default());
            let narrow = Source::pair(self.by_kind(format, half, signed, unsigned).lo, imm(0).lo);
            let position = self.word(IntOp::MulLow, bits, channel);
            packed = self.int(IntOp::Insert, IntType::U64, &[narrow, packed, position, bits]);
        }
        let mut words = channels;
        for (word, packed) in words.iter_mut().zip(packed.words()) {
            *word = self.select(format.has_words, *word, packed.into());
        }
        words
    }

    fn by_kind(&mut self, format: TexelFormat, float: Source, signed: Source, unsigned: Source) -> Source {
        let integer = self.select(format.is_signed, signed, unsigned);
        self.select(format.is_float, float, integer)
    }
}
