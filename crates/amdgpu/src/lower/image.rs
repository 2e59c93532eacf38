//! Image instructions: which are supported, and texture reads. [`crate::texture_object`] has the descriptor's layout.

use softwarp_ir::{Dest, Geometry, LevelFrom, Op, RegClass, Sample, Source, TextureOp};

use super::emit::imm;
use super::function::Lowering;
use super::image_address::ImageAddress;
use super::{Attempt, UNSUPPORTED};
use crate::Processor;
use crate::isa::{BufferAccess, Fields, ImageOp, Level, Operand, Sampling, Texel};
use crate::texture_object::word;

impl Lowering<'_> {
    pub fn image(&mut self, op: ImageOp) -> Attempt {
        let Fields::Image(access) = &self.instruction.fields else { return Err(UNSUPPORTED) };
        if access.report_failure || access.report_lod_clamp || access.half_data {
            return Err(UNSUPPORTED);
        }
        let (address, channels) = (self.image_address(op, access)?, access.components);
        match op {
            ImageOp::Sample(sampling) => self.sample_image(sampling, &address, None, channels),
            ImageOp::Gather(sampling) if channels.count_ones() == 1 && sampling.level == Level::Zero => {
                self.sample_image(sampling, &address, Some(channels.ilog2() as u8), 0xf)
            }
            ImageOp::Read { mip, texel: Texel::Converted } => self.load_from_surface(&address, mip),
            ImageOp::Write { mip, texel: Texel::Converted } => self.store_to_surface(&address, mip),
            _ => Err(UNSUPPORTED),
        }
    }

    pub fn descriptor_word(&mut self, descriptor: &Operand, index: u8) -> Attempt<Source> {
        Ok(self.word_of(descriptor, index)?.into())
    }

    pub fn handle_in(&mut self, descriptor: &Operand) -> Attempt<Source> {
        Ok(Source::pair(self.word_of(descriptor, word::HANDLE)?, self.word_of(descriptor, word::HANDLE + 1)?))
    }

    fn sample_image(
        &mut self,
        sampling: Sampling,
        address: &ImageAddress,
        gather: Option<u8>,
        channels: u8,
    ) -> Attempt {
        let Sampling { level, offset: false, compare: false, clamp: false } = sampling else { return Err(UNSUPPORTED) };
        let level = match level {
            Level::Zero => LevelFrom::Base,
            // gfx90a has no other form, and no mipmaps.
            Level::Automatic if self.setting.processor() == Processor::Gfx90a => LevelFrom::Base,
            Level::Given => LevelFrom::Operand,
            Level::Gradients { coarse: false, .. } => LevelFrom::Gradients,
            // These take the level from neighbouring pixels, which a kernel does not have.
            Level::Automatic | Level::Biased | Level::Gradients { .. } => return Err(UNSUPPORTED),
        };
        let mut sources = vec![self.handle_in(&address.access.resource)?];
        sources.extend([0, 1, 2].map(|axis| self.coordinate(address, |_| Some(axis))));
        sources.extend([imm(0); 4]);
        if level == LevelFrom::Operand {
            sources.push(self.coordinate(address, |axes| Some(axes + u8::from(address.is_layered))));
        }
        for gradient in 0..address.gradients {
            sources.extend([0, 1, 2].map(|axis| self.gradient(address, gradient, axis)));
        }
        self.sample(Sample { level, gather, ..Sample::of(Geometry::Described) }, &sources, channels)
    }

    /// From a texture in linear memory.
    pub fn load_texel(&mut self, channels: u8, access: &BufferAccess) -> Attempt {
        let BufferAccess {
            resource: Some(resource),
            index: Some(index),
            vector_offset: None,
            offset: 0,
            lds: false,
            ..
        } = access
        else {
            return Err(UNSUPPORTED);
        };
        if access.scalar_offset.as_ref().and_then(Operand::constant) != Some(0) {
            return Err(UNSUPPORTED);
        }
        let sample = Sample { integer: true, ..Sample::of(Geometry::Plain(1)) };
        let sources = [&[self.handle_in(resource)?, self.raw(index)?][..], &[imm(0); 6]].concat();
        self.sample(sample, &sources, (1 << channels) - 1)
    }

    fn sample(&mut self, sample: Sample, sources: &[Source], channels: u8) -> Attempt {
        let (dests, enabled) = ([(); 4].map(|()| Dest::from(self.fresh(RegClass::Vector))), self.enabled);
        self.push_where(enabled, Op::Texture(TextureOp::Sample(sample)), &dests, sources);
        self.write_channels(channels, dests.map(Source::from))
    }

    /// The result has a word for each channel that has a bit in `channels`.
    pub fn write_channels(&mut self, channels: u8, values: [Source; 4]) -> Attempt {
        let result = &self.instruction.results[0];
        chosen(channels).try_for_each(|(word, channel)| self.write_words(result, word, values[channel]))
    }
}

/// The word of an instruction's data for each channel that has a bit in `channels`.
pub fn chosen(channels: u8) -> impl Iterator<Item = (u8, usize)> {
    (0..).zip((0..4).filter(move |channel| channels >> channel & 1 == 1))
}
