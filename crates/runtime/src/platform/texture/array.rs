//! Arrays. Their texels lie in device memory with no gaps.

use softwarp_ir::{ChannelKind, Image};

use crate::device::MemoryKind;
use crate::platform::transfer::{Extent, Pitched};
use crate::platform::{Binding, Caller, Error, Handle, Original, Result, ensure};

#[derive(Clone, Copy)]
pub struct TexelFormat {
    pub kind: ChannelKind,
    pub channel_bytes: u32,
    pub channels: u32,
    /// Its integers always read as fractions.
    pub is_normalized: bool,
}

impl TexelFormat {
    /// An image of such texels, with no address or size yet.
    pub(super) fn image(self) -> Image {
        let Self { kind, channel_bytes, channels, .. } = self;
        Image { channels, channel_bytes, kind, levels: 1, ..Image::default() }
    }
}

#[derive(Clone, Copy, Default)]
pub struct ArrayFlags {
    pub is_layered: bool,
    pub is_cubemap: bool,
    pub is_surface: bool,
    pub is_for_gather: bool,
    pub is_attachment: bool,
}

#[derive(Clone, Copy)]
pub struct ArrayDescription {
    pub format: TexelFormat,
    /// In texels, with 0 for a dimension that it lacks. The depth of a layered array or a cubemap is its layers.
    pub extent: Extent,
    /// Present if it is mipmapped.
    pub levels: Option<u32>,
    pub flags: ArrayFlags,
}

pub struct Array {
    pub image: Image,
    pub format: TexelFormat,
    pub flags: ArrayFlags,
    pub(crate) context: Binding,
    pub role: ArrayRole,
    _public_fields: Original,
}

pub enum ArrayRole {
    Plain,
    /// With an array for each level.
    Mipmapped(Vec<Handle>),
    Level,
}

impl ArrayDescription {
    fn image(self) -> Result<Image> {
        let Self { format, extent, levels, flags: ArrayFlags { is_layered, is_cubemap, is_for_gather, .. } } = self;
        let [width, height, depth] =
            [extent.width, extent.height, extent.depth].map(|size| size.min(u32::MAX.into()) as u32);
        let (size, layers) =
            if is_layered || is_cubemap { ([width, height, 0], depth) } else { ([width, height, depth], 0) };
        ensure(width > 0 && (height > 0 || size[2] == 0) && (!is_layered || layers > 0))?;
        ensure(!is_cubemap || width == height && layers % 6 == 0 && (layers == 6 || is_layered))?;
        ensure(!is_for_gather || height > 0 && depth == 0)?;
        let most_levels = 1 + size.into_iter().max().unwrap_or(1).ilog2();
        Ok(Image { size, layers, levels: levels.unwrap_or(1).clamp(1, most_levels), ..format.image() })
    }
}

impl Caller {
    /// The API has checked the extent against its limits. Where `public_fields` gives a structure for the array or for
    /// one of its levels, the handle is that structure's address.
    pub fn create_array(
        &self,
        description: ArrayDescription,
        public_fields: impl Fn(&Array) -> Original,
    ) -> Result<Handle> {
        let (context, mut image) = (self.outside_capture()?, description.image()?);
        image.address = context.device.allocate(image.level(image.levels).address, MemoryKind::Device)?;
        let ArrayDescription { format, flags, levels, .. } = description;
        let add = |image, role| {
            let array =
                Array { image, format, flags, context: context.binding, role, _public_fields: Original::default() };
            let fields = public_fields(&array);
            let handle = fields.handle().unwrap_or_else(Handle::fresh);
            self.platform.arrays.insert_as(handle, Array { _public_fields: fields, ..array })
        };
        let level = |level| add(Image { levels: 1, ..image.level(level) }, ArrayRole::Level);
        Ok(add(
            image,
            levels.map_or(ArrayRole::Plain, |_| ArrayRole::Mipmapped((0..image.levels).map(level).collect())),
        ))
    }

    /// It takes the null handle.
    pub fn destroy_array(&self, handle: Handle, is_mipmapped: bool) -> Result<()> {
        let (context, arrays) = (self.outside_capture()?, &self.platform.arrays);
        if handle == Handle::NULL {
            return Ok(());
        }
        let array = arrays.get(handle)?;
        let levels = match (&array.role, is_mipmapped) {
            (ArrayRole::Plain, false) => &[][..],
            (ArrayRole::Mipmapped(levels), true) => levels,
            _ => return Err(Error::InvalidValue),
        };
        self.bound(array.context)?.synchronize()?;
        levels.iter().chain([&handle]).try_for_each(|handle| arrays.remove(*handle).map(drop))?;
        Ok(context.device.free(array.image.address)?)
    }
}

impl Array {
    /// As the program gave it, in texels.
    pub fn extent(&self) -> Extent {
        let [width, height, depth] = self.image.size.map(u64::from);
        Extent { width, height, depth: depth.max(self.image.layers.into()) }
    }

    /// All its memory, for a copy at `position` that lies inside it. Columns and widths are in bytes.
    pub fn memory_for(&self, position: [u64; 3], copied: Extent) -> Result<Pitched> {
        let (row_pitch, Extent { height, depth, .. }) = (self.image.row_bytes(), self.extent());
        ensure(!matches!(self.role, ArrayRole::Mipmapped(_)))?;
        ensure(position[0].is_multiple_of(self.image.texel_bytes().into()))?;
        let mut ends = position.into_iter().zip([copied.width, copied.height, copied.depth]).zip([
            row_pitch,
            height.max(1),
            depth.max(1),
        ]);
        ensure(ends.all(|((at, count), size)| at.saturating_add(count) <= size))?;
        Ok(Pitched { address: self.image.address, row_pitch, rows_per_slice: height.max(1) })
    }
}
