//! One texel, to and from its format. Its channels are the bits of floats, or integers.

use std::sync::LazyLock;

use crate::scalar::power_of_two;
use crate::scalar::soft::Format;
use crate::{FloatType, Rounding};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ChannelKind {
    Signed,
    #[default]
    Unsigned,
    Float,
}

/// How channels lie in a texel. A packed format is named from its highest bit, as in Vulkan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Packing {
    #[default]
    InOrder,
    /// Blue comes first, and red third.
    BlueFirst,
    A2B10G10R10,
    A2R10G10B10,
    B10G11R11,
    E5B9G9R9,
    R5G6B5,
    A1R5G5B5,
    B4G4R4A4,
    X8D24,
}

impl Packing {
    pub const ALL: [Self; 10] = [
        Self::InOrder,
        Self::BlueFirst,
        Self::A2B10G10R10,
        Self::A2R10G10B10,
        Self::B10G11R11,
        Self::E5B9G9R9,
        Self::R5G6B5,
        Self::A1R5G5B5,
        Self::B4G4R4A4,
        Self::X8D24,
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TexelFormat {
    /// A packed texel counts as one channel.
    pub channels: u32,
    pub channel_bytes: u32,
    pub kind: ChannelKind,
    pub packing: Packing,
    /// Integers read as floats from 0 or -1 to 1.
    pub is_normalized: bool,
    /// The colours of 8-bit unsigned texels are in sRGB.
    pub is_srgb: bool,
}

/// How a float that lies between two values of a channel is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Narrowing {
    Nearest,
    /// As NVIDIA's surfaces do: a half is cut towards zero, and a tie between two normalised values goes to the smaller.
    Surface,
}

/// The linear light of each sRGB byte.
pub static SRGB_TO_LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let value = byte as f32 / 255.0;
        if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
    })
});

pub fn srgb_of(light: f32) -> f32 {
    if light <= 0.003_130_8 { light * 12.92 } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 }
}

/// `E5B9G9R9`: the bias of its exponent, plus the bits of a mantissa.
const SHARED_BIAS: i32 = 15 + 9;

impl TexelFormat {
    #[inline(always)]
    pub fn bytes(&self) -> u32 {
        self.channels * self.channel_bytes
    }

    /// Whether its channels read as floats.
    #[inline(always)]
    pub fn has_floats(&self) -> bool {
        self.kind == ChannelKind::Float || self.is_normalized
    }

    /// The first bit of red, green, blue and alpha, and their widths. A missing channel has no bits.
    #[inline(always)]
    pub fn fields(&self) -> [(u32, u32); 4] {
        let whole =
            |at: u32| (8 * self.channel_bytes * at, if at < self.channels { 8 * self.channel_bytes } else { 0 });
        match self.packing {
            Packing::InOrder => [whole(0), whole(1), whole(2), whole(3)],
            Packing::BlueFirst => [whole(2), whole(1), whole(0), whole(3)],
            Packing::A2B10G10R10 => [(0, 10), (10, 10), (20, 10), (30, 2)],
            Packing::A2R10G10B10 => [(20, 10), (10, 10), (0, 10), (30, 2)],
            Packing::B10G11R11 => [(0, 11), (11, 11), (22, 10), (0, 0)],
            Packing::E5B9G9R9 => [(0, 9), (9, 9), (18, 9), (0, 0)],
            Packing::R5G6B5 => [(11, 5), (5, 6), (0, 5), (0, 0)],
            Packing::A1R5G5B5 => [(10, 5), (5, 5), (0, 5), (15, 1)],
            Packing::B4G4R4A4 => [(4, 4), (8, 4), (12, 4), (0, 4)],
            Packing::X8D24 => [(0, 24), (0, 0), (0, 0), (0, 0)],
        }
    }

    /// What a missing alpha channel reads as, if the texel is opaque.
    #[inline(always)]
    pub fn one(&self) -> u32 {
        if self.has_floats() { 1f32.to_bits() } else { 1 }
    }

    /// A missing channel is 0, or for alpha that value.
    #[inline(always)]
    pub fn decode(&self, texel: u128, missing_alpha: u32) -> [u32; 4] {
        let (mut channels, words) = ([0, 0, 0, missing_alpha], [0, 32, 64, 96].map(|shift| (texel >> shift) as u32));
        for (channel, (first, bits)) in self.fields().into_iter().enumerate().filter(|(_, (_, bits))| *bits > 0) {
            let field = words[first as usize / 32 % 4] >> (first % 32) & u32::MAX >> (32 - bits);
            channels[channel] = match self.packing {
                Packing::E5B9G9R9 => (field as f32 * power_of_two((words[0] >> 27) as i32 - SHARED_BIAS)).to_bits(),
                _ => self.widen(field, bits, channel),
            };
        }
        channels
    }

    /// Integers saturate.
    #[inline(always)]
    pub fn encode(&self, channels: [u32; 4], narrowing: Narrowing) -> u128 {
        if self.packing == Packing::E5B9G9R9 {
            return shared_exponent(channels).into();
        }
        let mut texel = 0;
        for (channel, (first, bits)) in self.fields().into_iter().enumerate().filter(|(_, (_, bits))| *bits > 0) {
            let (value, most) = (channels[channel], u32::MAX >> (32 - bits));
            let field = match self.kind {
                _ if self.has_floats() => self.narrow(value, bits, channel, narrowing),
                ChannelKind::Signed => (value as i32).clamp(!(most / 2) as i32, (most / 2) as i32) as u32,
                _ => value.min(most),
            };
            texel |= u128::from(field & most) << first;
        }
        texel
    }

    /// The last of two or of four channels is alpha.
    #[inline(always)]
    pub fn is_srgb_channel(&self, channel: usize) -> bool {
        let is_byte = self.channel_bytes == 1 && self.kind == ChannelKind::Unsigned;
        self.is_srgb && is_byte && channel < (self.channels as usize - 1).max(1)
    }

    /// From a channel's field, which has so many bits.
    #[inline(always)]
    pub fn widen(&self, field: u32, bits: u32, channel: usize) -> u32 {
        let signed = (field << (32 - bits)) as i32 >> (32 - bits);
        match (self.kind, self.is_normalized) {
            _ if bits == 32 => field,
            // The smaller floats are halves with no sign, and a shorter mantissa.
            (ChannelKind::Float, _) => half_as_single(field << 15u32.saturating_sub(bits)),
            (ChannelKind::Signed, false) => signed as u32,
            (ChannelKind::Unsigned, false) => field,
            (ChannelKind::Signed, true) => (signed as f32 / ((1 << (bits - 1)) - 1) as f32).max(-1.0).to_bits(),
            _ if self.is_srgb_channel(channel) => SRGB_TO_LINEAR[field as usize % 256].to_bits(),
            (ChannelKind::Unsigned, true) => (field as f32 / ((1 << bits) - 1) as f32).to_bits(),
        }
    }

    /// To a channel's field, and perhaps some bits above it. An integer stays as it is.
    #[inline(always)]
    pub fn narrow(&self, colour: u32, bits: u32, channel: usize, narrowing: Narrowing) -> u32 {
        let value = f32::from_bits(colour);
        let scaled = match (self.kind, self.is_normalized) {
            _ if bits == 32 => return colour,
            (ChannelKind::Float, _) if bits < 16 => return small_float(value, bits),
            (ChannelKind::Float, _) if narrowing == Narrowing::Surface => {
                return single_as_half(colour, Rounding::Zero);
            }
            (ChannelKind::Float, _) => return single_as_half(colour, Rounding::NearestEven),
            (_, false) => return colour,
            (ChannelKind::Signed, true) => value.clamp(-1.0, 1.0) * ((1 << (bits - 1)) - 1) as f32,
            (ChannelKind::Unsigned, true) => {
                let unit = if self.is_srgb_channel(channel) { srgb_of(value) } else { value };
                unit.clamp(0.0, 1.0) * ((1 << bits) - 1) as f32
            }
        };
        match narrowing {
            Narrowing::Nearest => (f64::from(scaled) + 0.5f64.copysign(scaled.into())) as i32 as u32,
            Narrowing::Surface => (scaled.abs() - 0.5).ceil().copysign(scaled) as i32 as u32,
        }
    }
}

fn single_as_half(bits: u32, rounding: Rounding) -> u32 {
    Format::of(FloatType::F16).pack(Format::of(FloatType::F32).unpack(bits.into()), rounding) as u32
}

#[inline(always)]
pub fn half_as_single(bits: u32) -> u32 {
    let (sign, magnitude) = ((bits & 0x8000) << 16, (bits & 0x7fff) << 13);
    let finite = (f32::from_bits(magnitude) * power_of_two(112)).to_bits();
    sign | if bits & 0x7c00 == 0x7c00 { magnitude | 0x7f80_0000 } else { finite }
}

/// An unsigned float of 10 or 11 bits, rounded towards zero.
fn small_float(value: f32, bits: u32) -> u32 {
    let half = if value.is_nan() { 0x7fff } else { single_as_half(value.max(0.0).to_bits(), Rounding::Zero) & 0x7fff };
    half >> (15 - bits)
}

/// Vulkan's "RGB to Shared Exponent Conversion".
fn shared_exponent(channels: [u32; 4]) -> u32 {
    let most = 511.0 * power_of_two(31 - SHARED_BIAS);
    let colours = [0, 1, 2].map(|channel| f32::from_bits(channels[channel]).max(0.0).clamp(0.0, most));
    let largest = colours.into_iter().fold(0.0, f32::max);
    let mantissa = |colour: f32, exponent: i32| (colour / power_of_two(exponent - SHARED_BIAS) + 0.5) as u32;
    let exponent = ((largest.to_bits() >> 23) as i32 - 127 + 16).max(0);
    let exponent = exponent + i32::from(mantissa(largest, exponent) == 512);
    colours.into_iter().rev().fold(exponent as u32, |texel, colour| texel << 9 | mantissa(colour, exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(packing: Packing, kind: ChannelKind) -> TexelFormat {
        let is_normalized = kind != ChannelKind::Float;
        TexelFormat { channels: 1, channel_bytes: 4, kind, packing, is_normalized, is_srgb: false }
    }

    #[test]
    fn packed_texels_have_the_bits_that_vulkan_gives_them() {
        let colour = [1.0f32, 0.0, 0.5, 1.0].map(f32::to_bits);
        let texels = [
            (packed(Packing::A2B10G10R10, ChannelKind::Unsigned), 3 << 30 | 512 << 20 | 1023),
            (packed(Packing::R5G6B5, ChannelKind::Unsigned), 31 << 11 | 16),
            (packed(Packing::B10G11R11, ChannelKind::Float), 14 << 27 | 15 << 6),
            (packed(Packing::E5B9G9R9, ChannelKind::Float), 16 << 27 | 128 << 18 | 256),
        ];
        for (format, texel) in texels {
            assert_eq!(format.encode(colour, Narrowing::Nearest), texel, "{format:?}");
            assert_eq!(format.encode(format.decode(texel, format.one()), Narrowing::Nearest), texel, "{format:?}");
        }
    }

    #[test]
    fn every_srgb_byte_comes_back() {
        let format = TexelFormat {
            channels: 4,
            channel_bytes: 1,
            is_srgb: true,
            ..packed(Packing::BlueFirst, ChannelKind::Unsigned)
        };
        for texel in (0..256).map(|byte| byte * 0x0100_0001) {
            assert_eq!(format.encode(format.decode(texel, 0), Narrowing::Nearest), texel);
        }
    }
}
