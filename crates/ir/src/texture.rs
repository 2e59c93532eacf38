//! Textures and surfaces. The handle of either is the global address of a [`Texture`].

use crate::{ChannelKind, Packing, Relation, TexelFormat};

/// The first source is the handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureOp {
    /// Sources: three coordinates, the layer, three offsets, what the level needs, any depth, and any sampler's
    /// handle. Gives four words.
    Sample(Sample),
    /// Sources: a column in bytes, a row, a slice and a layer. Gives a global address, and a mask of the lanes that
    /// are inside. With no `bytes` the access is of one texel, and the column counts texels.
    SurfaceAddress { bytes: Option<u8>, edge: BoundaryMode },
    /// Sources: four channels. Gives the four words that start with them as a texel.
    Format,
    /// The inverse of `Format`.
    Unformat,
    /// Gives 1 if the handle is that of a surface, or else of a texture, and 0 for anything else.
    Is { surface: bool },
    /// Source: a level. Gives a word.
    Query(TextureAttribute),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    pub geometry: Geometry,
    /// The coordinates and the level are signed words, and nothing is filtered.
    pub integer: bool,
    pub level: LevelFrom,
    /// Gives this channel of the four texels that a filter would blend.
    pub gather: Option<u8>,
    /// Before it is filtered, a texel becomes 1 if its first channel passes [`Texture::depth_test`], and otherwise 0.
    pub compares: bool,
    /// How it samples comes from a second descriptor, as [`Texture::with_sampler`] says.
    pub has_sampler: bool,
    /// It reads no texel, and gives two floats: the level that it would use, and the level of detail before any clamp.
    pub gives_level: bool,
}

impl Sample {
    /// Of the first level, at coordinates that are floats.
    pub fn of(geometry: Geometry) -> Self {
        let (integer, gather, compares, has_sampler, gives_level) = Default::default();
        Self { geometry, integer, level: LevelFrom::Base, gather, compares, has_sampler, gives_level }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Geometry {
    /// Of so many dimensions.
    Plain(u8),
    /// The coordinates are a direction.
    Cube,
    /// As many dimensions as the texture has. Its layer, if it has any, is the float after the coordinates.
    Described,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LevelFrom {
    Base,
    /// One source.
    Operand,
    /// Three sources for each of the screen's two axes.
    Gradients,
    /// The gradients are the coordinates' coarse [derivatives](crate::StageOp::Derivative). One source: a bias.
    Quad,
}

/// What becomes of an access outside a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BoundaryMode {
    Trap,
    Clamp,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureAttribute {
    Size(crate::Axis),
    Layers,
    Levels,
    Normalized,
    Filter,
    /// In the PTX ISA's numbers.
    AddressMode(crate::Axis),
    /// These two are in OpenCL's numbers, which the PTX ISA takes.
    ChannelType,
    ChannelOrder,
    /// It is in linear memory, and not in an array.
    Linear,
    TexelBytes,
    Signed,
}

/// In the order of CUDA's and HIP's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressMode {
    Wrap,
    #[default]
    Clamp,
    Mirror,
    Border,
}

impl AddressMode {
    pub const ALL: [Self; 4] = [Self::Wrap, Self::Clamp, Self::Mirror, Self::Border];
}

/// What each channel reads as: one of the texel's four, [`Self::ZERO`] or [`Self::ONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzle(pub [u8; 4]);

impl Swizzle {
    pub const ZERO: u8 = 4;
    pub const ONE: u8 = 5;
}

impl Default for Swizzle {
    fn default() -> Self {
        Self([0, 1, 2, 3])
    }
}

/// Texels in global memory. Each level follows the one before, and has all the layers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Image {
    pub address: u64,
    /// In texels. A dimension that it does not have is 0.
    pub size: [u32; 3],
    /// 0 if it is not layered. A cubemap has six for each cube.
    pub layers: u32,
    /// In a view of some of an image's layers: how many it leaves out before its own, and in all.
    pub first_layer: u32,
    pub other_layers: u32,
    pub levels: u32,
    /// The bytes from one row to the next, in linear memory. An array has no gaps, and has 0 here.
    pub pitch: u32,
    pub channels: u32,
    pub channel_bytes: u32,
    pub kind: ChannelKind,
    pub packing: Packing,
}

impl Image {
    pub fn texel_bytes(&self) -> u32 {
        self.channels * self.channel_bytes
    }

    pub fn row_bytes(&self) -> u64 {
        if self.pitch == 0 { u64::from(self.size[0]) * u64::from(self.texel_bytes()) } else { self.pitch.into() }
    }

    /// From the first texel of its first level to the last.
    pub fn level_bytes(&self) -> u64 {
        let rows = [self.size[1], self.size[2], self.layers + self.other_layers].map(|count| u64::from(count.max(1)));
        let gaps = rows.into_iter().fold(1, u64::saturating_mul) - 1;
        gaps.saturating_mul(self.row_bytes()).saturating_add(u64::from(self.size[0]) * u64::from(self.texel_bytes()))
    }

    /// The image that starts at a level. The one past the last starts where this one ends.
    pub fn level(&self, level: u32) -> Self {
        (0..level).fold(*self, |image, _| Self {
            address: image.address.saturating_add(image.level_bytes()),
            size: image.size.map(|size| size.min((size / 2).max(1))),
            levels: image.levels.saturating_sub(1),
            ..image
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Texture {
    pub image: Image,
    pub modes: [AddressMode; 3],
    pub normalized_coordinates: bool,
    /// Integers are read as floats from 0 or -1 to 1.
    pub normalized_values: bool,
    /// The colours of 8-bit unsigned texels are decoded from sRGB as they are normalised.
    pub srgb: bool,
    pub filters: bool,
    /// The opposite holds where the texture is minified.
    pub minifies_otherwise: bool,
    pub filters_levels: bool,
    /// A filter at the edge of a cubemap's face takes in the face beside it.
    pub seamless: bool,
    /// A format with no fourth channel reads as 1 there, and not as 0.
    pub opaque: bool,
    /// Where integers name no texel, even by their layer or their level, they read a texel of zeros.
    pub is_bounded: bool,
    /// The bits of floats if a read gives floats, and otherwise integers.
    pub border: [u32; 4],
    /// The most samples that a read with gradients may average. 0 counts as 1.
    pub max_anisotropy: u32,
    pub level_bias: f32,
    pub level_range: [f32; 2],
    pub is_surface: bool,
    pub swizzle: Swizzle,
    /// How a depth has to compare with a texel. By default, it must be no greater.
    pub depth_test: Option<Relation>,
}

impl Texture {
    pub const BYTES: usize = 4 * WORDS;

    /// A view of an image in that format, as Vulkan reads one.
    pub fn of(image: Image, format: TexelFormat) -> Self {
        let TexelFormat { channels, channel_bytes, kind, packing, is_normalized, is_srgb } = format;
        let image = Image { channels, channel_bytes, kind, packing, ..image };
        Self {
            image,
            normalized_values: is_normalized,
            srgb: is_srgb,
            opaque: true,
            is_bounded: true,
            level_range: [0.0, 1000.0],
            ..Self::default()
        }
    }

    /// One that only says how to sample another. Its image is there so that it can be decoded.
    pub fn sampler() -> Self {
        Self {
            image: Image { size: [1, 0, 0], levels: 1, channels: 1, channel_bytes: 1, ..Image::default() },
            ..Self::default()
        }
    }

    pub fn format(&self) -> TexelFormat {
        let Image { channels, channel_bytes, kind, packing, .. } = self.image;
        TexelFormat {
            channels,
            channel_bytes,
            kind,
            packing,
            is_normalized: self.normalized_values,
            is_srgb: self.srgb,
        }
    }

    /// Its texels, sampled as another descriptor says.
    pub fn with_sampler(self, sampler: Self) -> Self {
        let Self { image, normalized_values, srgb, seamless, opaque, is_bounded, is_surface, swizzle, .. } = self;
        Self { image, normalized_values, srgb, seamless, opaque, is_bounded, is_surface, swizzle, ..sampler }
    }

    pub fn encode(&self) -> [u8; Self::BYTES] {
        let Image {
            address, size: [width, height, depth], layers, levels, pitch, channels, channel_bytes, kind, ..
        } = self.image;
        let flags = [self.normalized_coordinates, self.normalized_values, self.srgb, self.filters, self.filters_levels];
        let flags = flags.into_iter().chain([
            self.seamless,
            self.opaque,
            self.is_surface,
            self.minifies_otherwise,
            self.is_bounded,
        ]);
        let flags = flags.rev().fold(0, |flags, flag| flags << 1 | u32::from(flag));
        let words = [MAGIC, address as u32, (address >> 32) as u32, width, height, depth, layers, levels, pitch];
        let words = (words.into_iter().chain([channels, channel_bytes, kind as u32, flags]))
            .chain(self.modes.map(|mode| mode as u32))
            .chain(self.border)
            .chain([self.level_bias, self.level_range[0], self.level_range[1]].map(f32::to_bits))
            .chain([self.max_anisotropy, self.image.first_layer, self.image.other_layers])
            .chain(
                [self.swizzle.0, [self.image.packing as u8, self.depth_test.map_or(0, |test| test.0 + 1), 0, 0]]
                    .map(u32::from_le_bytes),
            );
        let mut bytes = [0; Self::BYTES];
        bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, word)| *to = word.to_le_bytes());
        bytes
    }

    /// Whether these bytes are a surface's or a texture's, even if they are of a reference that has no image yet.
    pub fn is_surface(bytes: &[u8; Self::BYTES]) -> Option<bool> {
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        (word(0) == MAGIC).then_some(word(12) >> 7 & 1 == 1)
    }

    /// `None` unless `encode` could have given these bytes.
    pub fn decode(bytes: &[u8; Self::BYTES]) -> Option<Self> {
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let (flag, float) = (|bit: u32| word(12) >> bit & 1 == 1, |index| f32::from_bits(word(index)));
        let [packing, depth_test, ..] = word(27).to_le_bytes();
        let image = Image {
            first_layer: word(24),
            other_layers: word(25),
            packing: *Packing::ALL.get(usize::from(packing))?,
            address: u64::from(word(2)) << 32 | u64::from(word(1)),
            size: [3, 4, 5].map(word),
            layers: word(6),
            levels: word(7),
            pitch: word(8),
            channels: word(9),
            channel_bytes: word(10),
            kind: *[ChannelKind::Signed, ChannelKind::Unsigned, ChannelKind::Float].get(word(11) as usize)?,
        };
        let possible = [image.channels, image.channel_bytes].iter().all(|count| matches!(count, 1 | 2 | 4))
            && (1..=32).contains(&image.levels)
            && (1..1 << 31).contains(&image.size[0])
            && image.size[1].max(image.size[2]).max(image.layers).max(image.other_layers) <= 1 << 30
            && image.first_layer <= image.other_layers;
        let has_cubes = image.size[0] == image.size[1] && image.layers >= 6;
        (word(0) == MAGIC && possible && (has_cubes || !flag(5))).then(|| Self {
            image,
            modes: [13, 14, 15].map(|index| AddressMode::ALL[word(index) as usize % 4]),
            normalized_coordinates: flag(0),
            normalized_values: flag(1),
            srgb: flag(2),
            filters: flag(3),
            filters_levels: flag(4),
            seamless: flag(5),
            opaque: flag(6),
            border: [16, 17, 18, 19].map(word),
            max_anisotropy: word(23).min(MOST_ANISOTROPY),
            level_bias: float(20),
            level_range: [21, 22].map(float),
            is_surface: flag(7),
            minifies_otherwise: flag(8),
            is_bounded: flag(9),
            swizzle: Swizzle(word(26).to_le_bytes().map(|channel| channel.min(Swizzle::ONE))),
            depth_test: depth_test.checked_sub(1).map(Relation),
        })
    }
}

const MOST_ANISOTROPY: u32 = 16;
const WORDS: usize = 28;
const MAGIC: u32 = 0x5445_5831;
