//! The formats of texels, and the descriptors and flags of arrays.

use std::ffi::c_int;

use softwarp_ir::ChannelKind;
use softwarp_runtime::platform::texture::{Array, ArrayFlags, TexelFormat};
use softwarp_runtime::platform::transfer::Extent;
use softwarp_runtime::platform::{Error, Result, ensure, unsupported};

use super::flags_of;

const LAYERED: u32 = 0x01;
const SURFACE: u32 = 0x02;
const CUBEMAP: u32 = 0x04;
const GATHER: u32 = 0x08;
const COLOUR_ATTACHMENT: u32 = 0x20;
const SPARSE_OR_DEFERRED: u32 = 0xC0;

/// An [`ArrayFormat`]'s number, and the kind and the bits of the [`ChannelFormat`].
const PLAIN: [(u32, i32, i32); 8] = {
    use ChannelFormat as Kind;
    [
        (0x01, Kind::UNSIGNED, 8),
        (0x02, Kind::UNSIGNED, 16),
        (0x03, Kind::UNSIGNED, 32),
        (0x08, Kind::SIGNED, 8),
        (0x09, Kind::SIGNED, 16),
        (0x0a, Kind::SIGNED, 32),
        (0x10, Kind::FLOAT, 16),
        (0x20, Kind::FLOAT, 32),
    ]
};
/// Twelve follow each other as in a [`ChannelFormat`].
const FIRST_NORMALIZED: u32 = 0xc0;

/// A format as the bits of each channel.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ChannelFormat {
    pub bits: [c_int; 4],
    pub kind: c_int,
}

impl ChannelFormat {
    pub const SIGNED: c_int = 0;
    pub const UNSIGNED: c_int = 1;
    pub const FLOAT: c_int = 2;
    const NONE: c_int = 3;
    /// Six of each: one, two and four channels of 8 bits, and then of 16.
    pub const FIRST_UNSIGNED_NORMALIZED: c_int = 5;
    pub const FIRST_SIGNED_NORMALIZED: c_int = 11;
    const FIRST_COMPRESSED: c_int = 17;

    pub fn new(kind: c_int, bits: c_int, channels: u32) -> Self {
        Self { bits: [0, 1, 2, 3].map(|channel| if channel < channels { bits } else { 0 }), kind }
    }

    pub fn of(TexelFormat { kind, channel_bytes, channels, is_normalized }: TexelFormat) -> Self {
        let index = (3 * (channel_bytes - 1) + channels.ilog2()) as c_int;
        let kind = match (kind, is_normalized) {
            (ChannelKind::Signed, false) => Self::SIGNED,
            (ChannelKind::Signed, true) => Self::FIRST_SIGNED_NORMALIZED + index,
            (ChannelKind::Unsigned, false) => Self::UNSIGNED,
            (ChannelKind::Unsigned, true) => Self::FIRST_UNSIGNED_NORMALIZED + index,
            (ChannelKind::Float, _) => Self::FLOAT,
        };
        Self::new(kind, 8 * channel_bytes as c_int, channels)
    }

    pub fn read(self) -> Result<TexelFormat> {
        let kind = match self.kind {
            Self::SIGNED | Self::FIRST_SIGNED_NORMALIZED..Self::FIRST_COMPRESSED => ChannelKind::Signed,
            Self::UNSIGNED | Self::FIRST_UNSIGNED_NORMALIZED..Self::FIRST_SIGNED_NORMALIZED => ChannelKind::Unsigned,
            Self::FLOAT if self.bits[0] >= 16 => ChannelKind::Float,
            ..=Self::NONE => return Err(Error::InvalidTexelFormat),
            _ => return Err(unsupported("a compressed, packed or planar format of texels")),
        };
        let (bits, channels) = (self.bits[0], self.bits.iter().filter(|bits| **bits != 0).count() as u32);
        let expected = match self.kind - Self::FIRST_UNSIGNED_NORMALIZED {
            index @ 0.. => Self::new(self.kind, 8 << (index / 3 % 2), 1 << (index % 3)),
            _ => Self::new(self.kind, bits, channels),
        };
        if !matches!(bits, 8 | 16 | 32) || channels == 3 || self.bits != expected.bits {
            return Err(Error::InvalidTexelFormat);
        }
        let is_normalized = self.kind >= Self::FIRST_UNSIGNED_NORMALIZED;
        Ok(TexelFormat { kind, channel_bytes: bits as u32 / 8, channels, is_normalized })
    }
}

/// A format as a number and a count of channels.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ArrayFormat {
    pub number: u32,
    pub channels: u32,
}

impl ArrayFormat {
    pub fn read(self) -> Result<ChannelFormat> {
        match (PLAIN.iter().find(|(number, ..)| *number == self.number), self.number.wrapping_sub(FIRST_NORMALIZED)) {
            _ if self.number == 0 || self.channels > 4 => Err(Error::InvalidValue),
            (Some(&(_, kind, bits)), _) => Ok(ChannelFormat::new(kind, bits, self.channels)),
            (None, index @ 0..12) => Ok(ChannelFormat::new(
                ChannelFormat::FIRST_UNSIGNED_NORMALIZED + index as i32,
                8 << (index / 3 % 2),
                self.channels,
            )),
            _ => Err(unsupported("a compressed, packed or planar format of texels")),
        }
    }

    pub fn of(format: ChannelFormat) -> Self {
        let plain = PLAIN.iter().find(|(_, kind, bits)| (*kind, *bits) == (format.kind, format.bits[0]));
        let normalized = || FIRST_NORMALIZED + (format.kind - ChannelFormat::FIRST_UNSIGNED_NORMALIZED) as u32;
        Self {
            number: plain.map_or_else(normalized, |(number, ..)| *number),
            channels: format.bits.iter().filter(|bits| **bits != 0).count() as u32,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ArrayDescriptor {
    pub width: u64,
    pub height: u64,
    pub format: ArrayFormat,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ArrayDescriptor3D {
    pub extent: Extent,
    pub format: ArrayFormat,
    pub flags: u32,
}

impl ArrayDescriptor3D {
    pub fn of(array: &Array) -> Self {
        let format = ArrayFormat::of(ChannelFormat::of(array.format));
        Self { extent: array.extent(), format, flags: array_flags_of(array.flags) }
    }
}

impl From<ArrayDescriptor> for ArrayDescriptor3D {
    fn from(ArrayDescriptor { width, height, format }: ArrayDescriptor) -> Self {
        Self { extent: Extent { width, height, depth: 0 }, format, flags: 0 }
    }
}

pub fn read_array_flags(flags: u32) -> Result<ArrayFlags> {
    if flags & SPARSE_OR_DEFERRED != 0 {
        return Err(unsupported("a sparse array, or one that is mapped later"));
    }
    ensure(flags & !(LAYERED | SURFACE | CUBEMAP | GATHER | COLOUR_ATTACHMENT) == 0)?;
    let [is_layered, is_surface, is_cubemap, is_for_gather, is_attachment] =
        [LAYERED, SURFACE, CUBEMAP, GATHER, COLOUR_ATTACHMENT].map(|flag| flags & flag != 0);
    Ok(ArrayFlags { is_layered, is_cubemap, is_surface, is_for_gather, is_attachment })
}

pub fn array_flags_of(flags: ArrayFlags) -> u32 {
    flags_of([
        (flags.is_layered, LAYERED),
        (flags.is_surface, SURFACE),
        (flags.is_cubemap, CUBEMAP),
        (flags.is_for_gather, GATHER),
        (flags.is_attachment, COLOUR_ATTACHMENT),
    ])
}
