//! Image instructions: their operands, and texture reads. [`crate::texture_object`] has the descriptor's layout.

use softwarp_ir::{Dest, Geometry, LevelFrom, Op, RegClass, Relation, Sample, Source, TextureOp};

use super::emit::imm;
use super::function::Lowering;
use super::{Attempt, UNSUPPORTED, registers};
use crate::isa::{BufferAccess, Fields, ImageAccess, ImageOp, ImageShape, Level, Operand, Sampling, Texel};
use crate::texture_object::word;

/// The registers that hold an image instruction's address.
pub struct ImageAddress<'a> {
    access: &'a ImageAccess,
    /// How many coordinates there are. RDNA's instruction says so. On GCN only the descriptor does, at run time.
    axes: Source,
    /// A layer follows the coordinates.
    pub is_layered: bool,
}

impl ImageAddress<'_> {
    fn register(&self, index: u8) -> Source {
        match (self.access.address.get(usize::from(index)), self.access.shape) {
            (Some(&number), _) => registers::vector(number).into(),
            (None, Some(_)) => imm(0),
            // GCN names only the first register, and the rest follow it.
            (None, None) => registers::vector(self.access.address[0].saturating_add(index)).into(),
        }
    }
}

impl Lowering<'_> {
    pub fn image(&mut self, op: ImageOp) -> Attempt {
        let Fields::Image(access) = &self.instruction.fields else { return Err(UNSUPPORTED) };
        if access.report_failure || access.report_lod_clamp || access.half_address || access.half_data {
            return Err(UNSUPPORTED);
        }
        let (axes, is_layered) = match access.shape {
            None => (self.descriptor_word(&access.resource, word::AXES)?, access.array),
            Some(ImageShape::D1) => (imm(1), false),
            Some(ImageShape::D2) => (imm(2), false),
            Some(ImageShape::D3) => (imm(3), false),
            Some(ImageShape::D1Array) => (imm(1), true),
            Some(ImageShape::D2Array) => (imm(2), true),
            Some(ImageShape::Cube | ImageShape::D2Multisample | ImageShape::D2MultisampleArray) => {
                return Err(UNSUPPORTED);
            }
        };
        let (address, channels) = (ImageAddress { access, axes, is_layered }, access.components);
        match op {
            ImageOp::Sample(sampling) => self.sample_image(sampling, &address, None, channels),
            ImageOp::Gather(sampling) if channels.count_ones() == 1 && sampling.level == Level::Zero => {
                self.sample_image(sampling, &address, Some(channels.ilog2() as u8), 0xf)
            }
            ImageOp::Read { mip, texel: Texel::Converted } => self.load_from_surface(access, &address, mip),
            ImageOp::Write { mip, texel: Texel::Converted } => self.store_to_surface(access, &address, mip),
            _ => Err(UNSUPPORTED),
        }
    }

    pub fn descriptor_word(&mut self, descriptor: &Operand, index: u8) -> Attempt<Source> {
        Ok(self.word_of(descriptor, index)?.into())
    }

    pub fn handle_in(&mut self, descriptor: &Operand) -> Attempt<Source> {
        Ok(Source::pair(self.word_of(descriptor, word::HANDLE)?, self.word_of(descriptor, word::HANDLE + 1)?))
    }

    /// The word of the address that `index` names for the image's number of axes, or 0 where it names none.
    pub fn address_word(&mut self, address: &ImageAddress, index: impl Fn(u8) -> Option<u8>) -> Source {
        let word = |axes: u8| index(axes).map_or(imm(0), |index| address.register(index));
        if let Some(axes) = address.axes.constant() {
            return word(axes as u8);
        }
        [2, 1].into_iter().filter(|axes| word(*axes) != word(3)).fold(word(3), |otherwise, axes| {
            let matches = self.is(address.axes, Relation::EQ, axes.into());
            self.select(matches, word(axes), otherwise)
        })
    }

    /// The address holds the two gradients if there are any, the coordinates, the layer, and last the level.
    fn sample_image(
        &mut self,
        sampling: Sampling,
        address: &ImageAddress,
        gather: Option<u8>,
        channels: u8,
    ) -> Attempt {
        let Sampling { level, offset: false, compare: false, clamp: false } = sampling else { return Err(UNSUPPORTED) };
        let (level, gradients) = match level {
            Level::Zero => (LevelFrom::Base, 0),
            Level::Given => (LevelFrom::Operand, 0),
            Level::Gradients { coarse: false, half: false } => (LevelFrom::Gradients, 2),
            // These take the level from neighbouring pixels, which a kernel does not have.
            Level::Automatic | Level::Biased | Level::Gradients { .. } => return Err(UNSUPPORTED),
        };
        let mut sources = vec![self.handle_in(&address.access.resource)?];
        sources.extend([0, 1, 2].map(|axis| self.address_word(address, |axes| Some(gradients * axes + axis))));
        sources.extend([imm(0); 4]);
        if level == LevelFrom::Operand {
            sources.push(self.address_word(address, |axes| Some(axes + u8::from(address.is_layered))));
        }
        for gradient in 0..gradients {
            let index = |axis: u8| move |axes: u8| (axis < axes).then_some(gradient * axes + axis);
            sources.extend([0, 1, 2].map(|axis| self.address_word(address, index(axis))));
        }
        self.sample(Sample { geometry: Geometry::Described, integer: false, level, gather }, &sources, channels)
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
        let sample = Sample { geometry: Geometry::Plain(1), integer: true, level: LevelFrom::Base, gather: None };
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
