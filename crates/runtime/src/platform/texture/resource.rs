//! The memory that a texture reads: an array, perhaps through a view, or linear memory.

use softwarp_ir::Image;

use super::{Array, ArrayRole, TexelFormat};
use crate::platform::{Address, Caller, Handle, Result, ensure, unsupported};

const FACES: u32 = 6;

#[derive(Clone, Copy)]
pub enum Resource {
    Array(Handle, Option<View>),
    Mipmapped(Handle, Option<View>),
    Linear {
        address: Address,
        format: TexelFormat,
        bytes: u64,
    },
    /// The width and the height are in texels, and the pitch in bytes.
    Pitched {
        address: Address,
        format: TexelFormat,
        sizes: [u64; 3],
    },
}

/// Some levels and layers of an array.
#[derive(Clone, Copy)]
pub struct View {
    /// `None` keeps the array's.
    pub format: Option<TexelFormat>,
    pub size: [u64; 3],
    /// The first and the last.
    pub levels: [u32; 2],
    pub layers: [u32; 2],
}

/// What a device asks of the linear memory under a texture.
pub struct LinearLimits {
    pub alignment: u64,
    pub pitch_alignment: u64,
    pub max_texels: u64,
    /// The width, the height and the pitch.
    pub max_pitched: [u64; 3],
}

/// A resource, checked.
pub struct Texels {
    pub image: Image,
    pub format: TexelFormat,
    pub is_cubemap: bool,
}

impl Caller {
    pub fn texels(&self, resource: Resource, limits: &LinearLimits) -> Result<Texels> {
        let (image, format) = match resource {
            Resource::Array(array, view) | Resource::Mipmapped(array, view) => {
                let array = self.platform.arrays.get(array)?;
                ensure(matches!(array.role, ArrayRole::Mipmapped(_)) == matches!(resource, Resource::Mipmapped(..)))?;
                let (image, format) = view.map_or(Ok((array.image, array.format)), |view| view.of(&array))?;
                return Ok(Texels { image, format, is_cubemap: array.flags.is_cubemap });
            }
            Resource::Linear { address, format, bytes } => {
                let width = bytes / u64::from(format.image().texel_bytes());
                ensure((1..=limits.max_texels).contains(&width))?;
                (Image { address, size: [width as u32, 0, 0], ..format.image() }, format)
            }
            Resource::Pitched { address, format, sizes: sizes @ [width, height, pitch] } => {
                ensure(sizes.into_iter().zip(limits.max_pitched).all(|(size, most)| (1..=most).contains(&size)))?;
                ensure(
                    pitch >= width * u64::from(format.image().texel_bytes())
                        && pitch.is_multiple_of(limits.pitch_alignment),
                )?;
                (
                    Image { address, size: [width as u32, height as u32, 0], pitch: pitch as u32, ..format.image() },
                    format,
                )
            }
        };
        self.active()?.allocation_at(image.address)?;
        ensure(image.address.is_multiple_of(limits.alignment))?;
        Ok(Texels { image, format, is_cubemap: false })
    }
}

impl View {
    fn of(&self, array: &Array) -> Result<(Image, TexelFormat)> {
        let (whole, format) = (array.image, self.format.unwrap_or(array.format));
        let TexelFormat { channels, channel_bytes, kind, .. } = format;
        ensure(channels * channel_bytes == whole.texel_bytes() && self.has_size_of(&whole))?;
        let [first, last] = self.levels;
        ensure(first <= last && last < whole.levels)?;
        let levels = Image { levels: last - first + 1, channels, channel_bytes, kind, ..whole.level(first) };
        Ok((self.layers_of(levels, array)?, format))
    }

    /// Programs give 0 or 1 for a dimension that the array lacks, and may give its layers as the depth.
    fn has_size_of(&self, image: &Image) -> bool {
        let [width, height, depth] = image.size.map(|size| u64::from(size.max(1)));
        let given = [self.size[0], self.size[1].max(1), self.size[2].max(1)];
        given == [width, height, depth] || given == [width, height, image.layers.into()]
    }

    fn layers_of(&self, image: Image, array: &Array) -> Result<Image> {
        let [first, last] = self.layers;
        ensure(first <= last && last < image.layers.max(1))?;
        let layers = last - first + 1;
        if layers == image.layers || !array.flags.is_layered && last == 0 {
            return Ok(image);
        }
        ensure(array.flags.is_layered)?;
        if array.flags.is_cubemap && !(first.is_multiple_of(FACES) && layers.is_multiple_of(FACES)) {
            return Err(unsupported("a view of some faces of a cubemap"));
        }
        if image.levels > 1 {
            return Err(unsupported("a view of some layers of several levels"));
        }
        let address = image.address + u64::from(first) * Image { layers: 0, ..image }.level_bytes();
        Ok(Image { address, layers, ..image })
    }
}
