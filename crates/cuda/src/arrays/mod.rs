//! CUDA arrays. Their texels lie in device memory with no gaps.

mod limits;

use std::any::Any;
use std::ffi::c_int;

use softwarp_ir::{ChannelKind, Image};
use softwarp_runtime::device::MemoryKind;

use crate::abi::{Extent, PitchedPointer};
use crate::context::Context;
use crate::current::Binding;
use crate::dialect::{Dialect, Kind};
use crate::handles::{Handle, Table};
use crate::status::{Result, Status, ensure, unsupported};

const LAYERED: u32 = 0x01;
const SURFACE: u32 = 0x02;
pub const CUBEMAP: u32 = 0x04;
const GATHER: u32 = 0x08;
const COLOUR_ATTACHMENT: u32 = 0x20;
const SPARSE_OR_DEFERRED: u32 = 0xC0;
const DEPTH_OR_VIDEO: u32 = 0x110;

pub static ARRAYS: Table<Array> = Table::new();

/// A `cudaChannelFormatDesc`.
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

    pub fn is_normalized(self) -> bool {
        self.kind >= Self::FIRST_UNSIGNED_NORMALIZED
    }

    /// An image of such texels, with no place or size yet.
    pub fn image(self) -> Result<Image> {
        let kind = match self.kind {
            Self::SIGNED | Self::FIRST_SIGNED_NORMALIZED..Self::FIRST_COMPRESSED => ChannelKind::Signed,
            Self::UNSIGNED | Self::FIRST_UNSIGNED_NORMALIZED..Self::FIRST_SIGNED_NORMALIZED => ChannelKind::Unsigned,
            Self::FLOAT if self.bits[0] >= 16 => ChannelKind::Float,
            ..=Self::NONE => return Err(Status::InvalidChannelDescriptor),
            _ => return Err(unsupported("a compressed, packed or planar format of texels")),
        };
        let (bits, channels) = (self.bits[0], self.bits.iter().filter(|bits| **bits != 0).count() as u32);
        let expected = match self.kind - Self::FIRST_UNSIGNED_NORMALIZED {
            index @ 0.. => Self::new(self.kind, 8 << (index / 3 % 2), 1 << (index % 3)),
            _ => Self::new(self.kind, bits, channels),
        };
        if !matches!(bits, 8 | 16 | 32) || channels == 3 || self.bits != expected.bits {
            return Err(Status::InvalidChannelDescriptor);
        }
        Ok(Image { channels, channel_bytes: bits as u32 / 8, kind, levels: 1, ..Image::default() })
    }
}

pub struct Array {
    pub image: Image,
    pub format: ChannelFormat,
    pub flags: u32,
    pub context: Binding,
    pub role: Role,
    /// What the handle points to, in an API that lets programs look there.
    pub public_fields: Option<Box<dyn Any + Send + Sync>>,
}

pub enum Role {
    Plain,
    /// With an array for each level.
    Mipmapped(Vec<Handle>),
    Level,
}

/// `levels` makes it mipmapped.
pub fn create(format: ChannelFormat, extent: Extent, levels: Option<u32>, flags: u32) -> Result<Handle> {
    ensure(limits::allow(Context::active()?.gpu(), extent, flags, levels.is_some()))?;
    Ok(ARRAYS.insert(Array::allocate(format, extent, levels, flags)?))
}

pub fn destroy(handle: Handle, is_mipmapped: bool) -> Result<()> {
    let context = Context::outside_capture()?;
    if handle == Handle::default() {
        return ensure(Dialect::current().kind != Kind::Driver);
    }
    let array = ARRAYS.get(handle)?;
    let levels = match (&array.role, is_mipmapped) {
        (Role::Plain, false) => &[][..],
        (Role::Mipmapped(levels), true) => levels,
        _ => return Err(Status::InvalidValue),
    };
    Context::bound(array.context)?.synchronize()?;
    levels.iter().chain([&handle]).try_for_each(|handle| ARRAYS.remove(*handle).map(drop))?;
    Ok(context.device.free(array.image.address)?)
}

impl Array {
    /// The caller has checked the extent against the device's limits.
    pub fn allocate(format: ChannelFormat, extent: Extent, levels: Option<u32>, flags: u32) -> Result<Self> {
        let context = Context::outside_capture()?;
        if flags & SPARSE_OR_DEFERRED != 0 {
            return Err(unsupported("a sparse array, or one that is mapped later"));
        }
        if flags & DEPTH_OR_VIDEO != 0 && Dialect::current().kind == Kind::Driver {
            return Err(unsupported("an array for depth comparisons or for video"));
        }
        ensure(flags & !(LAYERED | SURFACE | CUBEMAP | GATHER | COLOUR_ATTACHMENT) == 0)?;
        let [width, height, depth] =
            [extent.width, extent.height, extent.depth].map(|size| size.min(u32::MAX.into()) as u32);
        let (size, layers) =
            if flags & (LAYERED | CUBEMAP) == 0 { ([width, height, depth], 0) } else { ([width, height, 0], depth) };
        ensure(width > 0 && (height > 0 || size[2] == 0) && (flags & LAYERED == 0 || layers > 0))?;
        ensure(flags & CUBEMAP == 0 || width == height && layers % 6 == 0 && (layers == 6 || flags & LAYERED != 0))?;
        ensure(flags & GATHER == 0 || height > 0 && depth == 0)?;

        let most_levels = 1 + size.into_iter().max().unwrap_or(1).ilog2();
        let mut image = Image { size, layers, levels: levels.unwrap_or(1).clamp(1, most_levels), ..format.image()? };
        image.address = context.device.allocate(image.level(image.levels).address, MemoryKind::Device)?;
        let array = |image, role| Self { image, format, flags, context: context.binding, role, public_fields: None };
        let level = |level| ARRAYS.insert(array(Image { levels: 1, ..image.level(level) }, Role::Level));
        Ok(array(image, levels.map_or(Role::Plain, |_| Role::Mipmapped((0..image.levels).map(level).collect()))))
    }

    pub fn is_layered(&self) -> bool {
        self.flags & LAYERED != 0
    }

    pub fn is_cubemap(&self) -> bool {
        self.flags & CUBEMAP != 0
    }

    /// As the program gave it, in texels.
    pub fn extent(&self) -> Extent {
        let [width, height, depth] = self.image.size.map(u64::from);
        Extent { width, height, depth: depth.max(self.image.layers.into()) }
    }

    /// Its memory, for a copy that lies inside it. Columns and widths are in bytes.
    pub fn pointer(&self, position: [u64; 3], copied: Extent) -> Result<PitchedPointer> {
        let (pitch, Extent { height, depth, .. }) = (self.image.row_bytes(), self.extent());
        ensure(
            !matches!(self.role, Role::Mipmapped(_)) && position[0].is_multiple_of(self.image.texel_bytes().into()),
        )?;
        let ends = position.into_iter().zip([copied.width, copied.height, copied.depth]);
        ensure(
            ends.zip([pitch, height.max(1), depth.max(1)]).all(|((at, count), size)| at.saturating_add(count) <= size),
        )?;
        Ok(PitchedPointer { address: self.image.address, pitch, width: pitch, height: height.max(1) })
    }
}
