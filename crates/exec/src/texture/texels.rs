//! One texel, to and from its format.

use softwarp_ir::scalar::soft::Format;
use softwarp_ir::{ChannelKind, FloatType, Image, Rounding, Texture};
use softwarp_memory::event::RangeAccess;

use crate::access::range::CheckedRange;

pub struct Texels<'a> {
    pub texture: &'a Texture,
    /// All its levels, as far as its allocation goes. A card lets a texture be described as larger.
    pub memory: CheckedRange,
    /// Present while an event is being made, with the lane that is sampling.
    pub ranges: Option<&'a mut RangeAccess>,
    pub lane: usize,
    /// The offset of the first texel that was read beyond `memory`.
    pub overrun: Option<u64>,
}

impl Texels<'_> {
    /// Whether a read gives floats.
    #[inline(always)]
    pub fn are_floats(&self) -> bool {
        self.texture.image.kind == ChannelKind::Float || self.texture.normalized_values
    }

    /// `row` counts through slices and layers too.
    #[inline(always)]
    pub fn read(&mut self, level: &Image, column: u32, row: u64) -> [u32; 4] {
        let (start, bytes) = (level.address - self.texture.image.address, level.texel_bytes());
        let column = u64::from(column) * u64::from(bytes);
        let offset = start + row * level.row_bytes() + column;
        if !self.memory.holds(offset, bytes.into()) {
            self.overrun.get_or_insert(offset);
            return [0; 4];
        }
        if let Some(ranges) = &mut self.ranges {
            let mut texel = self.memory.describe(self.lane, offset, bytes.into());
            if level.pitch == 0 && level.size[1] > 0 {
                texel.physical = texel.physical - offset + start + tiled(level, column, row);
            }
            ranges.list.push(texel);
        }
        let mut raw = [0; 16];
        macro_rules! by_size {
            ($($bytes:literal)*) => {
                match bytes {
                    $($bytes => self.memory.read(offset as usize, &mut raw[..$bytes]),)*
                    _ => self.memory.read(offset as usize, &mut raw),
                }
            };
        }
        by_size!(1 2 4 8);
        let one = if self.are_floats() { 1f32.to_bits() } else { 1 };
        let mut words = [0, 0, 0, if self.texture.opaque { one } else { 0 }];
        for (channel, word) in words.iter_mut().enumerate().take(level.channels as usize) {
            *word = match level.channel_bytes {
                1 => self.widen(raw[channel].into(), 8, channel),
                2 => self.widen(u16::from_le_bytes(raw.as_chunks().0[channel]).into(), 16, channel),
                _ => u32::from_le_bytes(raw.as_chunks().0[channel]),
            };
        }
        words
    }

    /// The border's colour as the nearest texel of the format would read.
    pub fn border(&self) -> [u32; 4] {
        let image = &self.texture.image;
        std::array::from_fn(|channel| match (self.texture.border[channel], 8 * image.channel_bytes) {
            _ if channel >= image.channels as usize => 0,
            (colour @ 0, _) | (colour, 32) => colour,
            (colour, bits) => self.widen(self.narrow(colour, bits, channel) & ((1 << bits) - 1), bits, channel),
        })
    }

    /// The words that start with these channels as a texel. Integers saturate.
    pub fn format(&self, channels: [u32; 4]) -> [u32; 4] {
        let bits = 8 * self.texture.image.channel_bytes;
        if bits == 32 {
            return channels;
        }
        let most = (1 << bits) - 1;
        let narrow = |channel: usize| match self.texture.image.kind {
            _ if self.are_floats() => self.narrow(channels[channel], bits, channel),
            ChannelKind::Signed => (channels[channel] as i32).clamp(!(most / 2) as i32, (most / 2) as i32) as u32,
            _ => channels[channel].min(most),
        };
        let packed = (0..4).rev().fold(0, |packed, channel| packed << bits | u64::from(narrow(channel) & most));
        [packed as u32, (packed >> 32) as u32, 0, 0]
    }

    /// As on cards, a half is cut towards zero, and a tie between two normalised values goes to the smaller.
    fn narrow(&self, colour: u32, bits: u32, channel: usize) -> u32 {
        let value = f32::from_bits(colour);
        let scaled = match (self.texture.image.kind, self.texture.normalized_values) {
            (ChannelKind::Float, _) => return single_as_half(colour),
            (_, false) => return colour,
            (ChannelKind::Signed, true) => value.clamp(-1.0, 1.0) * ((1 << (bits - 1)) - 1) as f32,
            (ChannelKind::Unsigned, true) => {
                let unit = if self.is_srgb(bits, channel) { srgb_of(value) } else { value };
                unit.clamp(0.0, 1.0) * ((1 << bits) - 1) as f32
            }
        };
        (scaled.abs() - 0.5).ceil().copysign(scaled) as i32 as u32
    }

    /// The last of two or of four channels is alpha.
    #[inline(always)]
    fn is_srgb(&self, bits: u32, channel: usize) -> bool {
        let Texture { srgb, image, .. } = self.texture;
        *srgb && bits == 8 && image.kind == ChannelKind::Unsigned && channel < (image.channels as usize - 1).max(1)
    }

    #[inline(always)]
    fn widen(&self, value: u32, bits: u32, channel: usize) -> u32 {
        let signed = (value << (32 - bits)) as i32 >> (32 - bits);
        let unit = match (self.texture.image.kind, self.texture.normalized_values) {
            (ChannelKind::Float, _) => return half_as_single(value),
            (ChannelKind::Signed, false) => return signed as u32,
            (ChannelKind::Unsigned, false) => return value,
            (ChannelKind::Signed, true) => (signed as f32 / ((1 << (bits - 1)) - 1) as f32).max(-1.0),
            (ChannelKind::Unsigned, true) => value as f32 / ((1 << bits) - 1) as f32,
        };
        if self.is_srgb(bits, channel) { linear_light(unit) } else { unit }.to_bits()
    }
}

fn linear_light(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

fn srgb_of(light: f32) -> f32 {
    if light <= 0.003_130_8 { light * 12.92 } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 }
}

fn single_as_half(bits: u32) -> u32 {
    Format::of(FloatType::F16).pack(Format::of(FloatType::F32).unpack(bits.into()), Rounding::Zero) as u32
}

fn half_as_single(bits: u32) -> u32 {
    let (sign, magnitude) = ((bits & 0x8000) << 16, (bits & 0x7fff) << 13);
    let finite = (f32::from_bits(magnitude) * 2f32.powi(112)).to_bits();
    sign | if bits & 0x7c00 == 0x7c00 { magnitude | 0x7f80_0000 } else { finite }
}

/// Where a card would keep a byte of an array, so that the caches see its locality in two dimensions. Tiles are eight
/// rows of 64 bytes, and a sector is two rows of 16.
fn tiled(level: &Image, column: u64, row: u64) -> u64 {
    let tile = row / 8 * level.row_bytes().div_ceil(64) + column / 64;
    512 * tile + column % 64 / 32 * 256 + row % 8 / 2 * 64 + column % 32 / 16 * 32 + row % 2 * 16 + column % 16
}
