//! How a program describes a texture.

use softwarp_ir::{AddressMode, ChannelKind, Texture};
use softwarp_runtime::platform::texture::{LinearLimits, Resource, TexelFormat, Texels, View};
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure, unsupported};

use super::ChannelFormat;
use crate::Call;

const LINEAR_FILTER: u32 = 1;
pub const READ_NORMALIZED: u32 = 1;
const LAST_COMPRESSED_VIEW: u32 = 0x22;

/// What every version of the structure starts with, as are the next two.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ResourceDesc {
    pub kind: u32,
    /// An array's handle, or a pointer.
    pub memory: Address,
    pub format: ChannelFormat,
    /// Bytes of linear memory, or the width, the height and the pitch.
    pub sizes: [u64; 3],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ViewDesc {
    format: u32,
    size: [u64; 3],
    levels: [u32; 2],
    layers: [u32; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub modes: [u32; 3],
    pub filter: u32,
    pub read_mode: u32,
    pub srgb: u32,
    pub border: [f32; 4],
    pub normalized_coordinates: u32,
    pub max_anisotropy: u32,
    pub level_filter: u32,
    pub level_bias: f32,
    pub level_range: [f32; 2],
}

/// What the program asked for, which it can ask to have back.
#[derive(Clone, Copy, Default)]
pub struct TextureObject {
    pub resource: ResourceDesc,
    pub sampling: Sampling,
    pub view: Option<ViewDesc>,
    /// Asks for the full trilinear filter, which every texture gets here.
    pub disables_trilinear_optimization: bool,
    pub seamless: bool,
    pub is_surface: bool,
}

impl ResourceDesc {
    pub const ARRAY: u32 = 0;
    pub const MIPMAPPED: u32 = 1;
    pub const LINEAR: u32 = 2;
    pub const PITCHED: u32 = 3;

    fn read(self, view: Option<ViewDesc>) -> Result<Resource> {
        let (Self { memory: address, format, sizes, .. }, array) = (self, Handle(self.memory as usize));
        match (self.kind, view) {
            (Self::ARRAY, _) => Ok(Resource::Array(array, view.map(ViewDesc::read).transpose()?)),
            (Self::MIPMAPPED, _) => Ok(Resource::Mipmapped(array, view.map(ViewDesc::read).transpose()?)),
            (Self::LINEAR, None) => Ok(Resource::Linear { address, format: format.read()?, bytes: sizes[0] }),
            (Self::PITCHED, None) => Ok(Resource::Pitched { address, format: format.read()?, sizes }),
            _ => Err(Error::InvalidValue),
        }
    }
}

impl ViewDesc {
    fn read(self) -> Result<View> {
        Ok(View { format: self.format()?, size: self.size, levels: self.levels, layers: self.layers })
    }

    /// `None` keeps the array's.
    fn format(&self) -> Result<Option<TexelFormat>> {
        const KINDS: [(i32, i32); 8] = {
            const U: i32 = ChannelFormat::UNSIGNED;
            const S: i32 = ChannelFormat::SIGNED;
            [(U, 8), (S, 8), (U, 16), (S, 16), (U, 32), (S, 32), (ChannelFormat::FLOAT, 16), (ChannelFormat::FLOAT, 32)]
        };
        let Some(index) = self.format.checked_sub(1) else { return Ok(None) };
        match KINDS.get(index as usize / 3) {
            Some(&(kind, bits)) => ChannelFormat::new(kind, bits, 1 << (index % 3)).read().map(Some),
            None if self.format <= LAST_COMPRESSED_VIEW => Err(unsupported("a compressed view of a texture")),
            None => Err(Error::InvalidValue),
        }
    }
}

impl TextureObject {
    pub fn at(call: Call, address: Address) -> Result<Self> {
        call.texture(address)?.get().copied().ok_or(Error::InvalidValue)
    }

    /// Only integers of 8 and 16 bits are ever normalised, and the sampler filters only what it reads as floats.
    pub fn texture(&self, call: Call, limits: &LinearLimits) -> Result<Texture> {
        let Texels { image, format, is_cubemap } = call.texels(self.resource.read(self.view)?, limits)?;
        let Self { sampling, seamless, is_surface, resource: ResourceDesc { kind, .. }, .. } = *self;
        let normalized_coordinates = sampling.normalized_coordinates != 0;
        ensure(sampling.read_mode <= READ_NORMALIZED && (is_cubemap || !seamless))?;
        ensure(normalized_coordinates || kind != ResourceDesc::MIPMAPPED)?;
        let is_small_integer = image.kind != ChannelKind::Float && image.channel_bytes < 4;
        let normalized_values = is_small_integer && (format.is_normalized || sampling.read_mode == READ_NORMALIZED);
        let unfiltered =
            Texture { image, normalized_values, srgb: sampling.srgb != 0, is_surface, ..Texture::default() };
        if kind == ResourceDesc::LINEAR {
            return Ok(Texture { modes: [AddressMode::Border; 3], ..unfiltered });
        }
        ensure(sampling.modes.iter().all(|mode| (*mode as usize) < AddressMode::ALL.len()))?;
        ensure(sampling.filter.max(sampling.level_filter) <= LINEAR_FILTER)?;
        let mode = |mode: u32| match AddressMode::ALL[mode as usize] {
            AddressMode::Wrap | AddressMode::Mirror if !normalized_coordinates => AddressMode::Clamp,
            mode => mode,
        };
        Ok(Texture {
            modes: sampling.modes.map(mode),
            normalized_coordinates,
            filters: sampling.filter == LINEAR_FILTER,
            filters_levels: sampling.level_filter == LINEAR_FILTER && kind == ResourceDesc::MIPMAPPED,
            seamless,
            border: sampling.border.map(f32::to_bits),
            max_anisotropy: sampling.max_anisotropy,
            level_bias: sampling.level_bias,
            level_range: sampling.level_range,
            ..unfiltered
        })
    }
}
