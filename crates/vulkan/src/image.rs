//! Images, and views of images and of buffers.

use std::ops::Range;

use ash::vk::{self, ImageAspectFlags as Aspects};
use softwarp_graphics::Surface;
use softwarp_ir::{self as ir, Swizzle, TexelFormat, Texture};
use softwarp_runtime::device::Resource;

use crate::device::Device;
use crate::error::{Result, invalid, unsupported};
use crate::ffi::{self, Allocator, Handle, Out};
use crate::memory::{Backing, Buffer, RESOURCE_ALIGNMENT};
use crate::physical::properties::TEXEL_BUFFER_ELEMENTS;
use crate::{formats, physical};

pub struct Image {
    pub backing: Backing,
    /// Their addresses count from the image's start.
    planes: Vec<(Aspects, Texture)>,
    pub is_volume: bool,
    pub levels: u32,
    layers: u32,
    samples: u32,
}

pub struct ImageView {
    pub handle: u64,
    /// Of its first level, for use as an attachment.
    pub surfaces: Vec<(Aspects, Surface)>,
}

pub struct BufferView {
    pub handle: u64,
}

impl AsRef<Backing> for Image {
    fn as_ref(&self) -> &Backing {
        &self.backing
    }
}

/// Some of an image's levels or layers. A count of `u32::MAX` means the rest.
pub fn some_of(first: u32, count: u32, all: u32, what: &str) -> Result<Range<u32>> {
    match first.checked_add(if count == u32::MAX { all.saturating_sub(first) } else { count }) {
        Some(end) if first < end && end <= all => Ok(first..end),
        _ => invalid(format!("{} {what} from number {first} are not among the image's {all}", count as i32)),
    }
}

impl Image {
    /// Each of those aspects at one level, with all its layers.
    pub fn level(&self, aspects: Aspects, level: u32) -> Result<Vec<(Aspects, Surface)>> {
        let (start, levels) = (self.backing.address()?, some_of(level, 1, self.levels, "levels")?);
        let surface = |(aspect, plane): &(Aspects, Texture)| {
            let image = ir::Image { address: start + plane.image.address, ..plane.image }.level(levels.start);
            (*aspect, Surface::of(&image, plane.format(), self.samples))
        };
        let surfaces = Vec::from_iter(self.planes.iter().filter(|(aspect, _)| aspects.contains(*aspect)).map(surface));
        if surfaces.is_empty() { invalid(format!("the image has no aspect {aspects:?}")) } else { Ok(surfaces) }
    }

    pub fn layers(&self, first: u32, count: u32) -> Result<Range<u32>> {
        some_of(first, count, self.layers, "layers")
    }
}

pub fn create(_: Handle<Device>, info: &vk::ImageCreateInfo, _: Allocator, out: Out<Handle<Image>>) -> Result<()> {
    let vk::ImageCreateInfo {
        format,
        image_type: ty,
        tiling,
        usage,
        flags,
        mip_levels: levels,
        array_layers: layers,
        ..
    } = *info;
    let asked = vk::PhysicalDeviceImageFormatInfo2 { format, ty, tiling, usage, flags, ..Default::default() };
    let Some(limits) = physical::image_limits(&asked).filter(|limits| limits.sample_counts.contains(info.samples))
    else {
        return unsupported(format_args!(
            "an image of VK_FORMAT_{format:?} with {} samples for {usage:?}",
            info.samples.as_raw()
        ));
    };
    let (vk::Extent3D { width, height, depth }, most, samples) =
        (info.extent, limits.max_extent, info.samples.as_raw());
    let counts = [width, height, depth, layers, levels, samples];
    let most_levels = if samples == 1 { limits.max_mip_levels } else { 1 };
    let most = [most.width, most.height, most.depth, limits.max_array_layers, most_levels, 4];
    if counts.iter().zip(most).any(|(count, most)| !(1..=most).contains(count)) {
        return invalid(format!(
            "its width, height, depth, layers, levels and samples are {counts:?}, and may be from 1 to {most:?}"
        ));
    }
    let size = match ty {
        vk::ImageType::TYPE_1D => [width, 0, 0],
        vk::ImageType::TYPE_2D => [width, height, if samples > 1 { samples } else { 0 }],
        _ => [width, height, depth],
    };
    let mut bytes = 0u64;
    let place = |(aspect, format)| {
        let image = ir::Image {
            address: bytes.next_multiple_of(RESOURCE_ALIGNMENT),
            size,
            layers,
            levels,
            ..ir::Image::default()
        };
        let plane = Texture::of(image, format);
        bytes = plane.image.level(levels).address;
        (aspect, plane)
    };
    let planes = formats::planes(format).into_iter().map(place).collect();
    ffi::create(
        out,
        Image {
            backing: Backing::new(bytes),
            planes,
            is_volume: ty == vk::ImageType::TYPE_3D,
            levels,
            layers,
            samples,
        },
    )
}

pub fn subresource_layout(
    _: Handle<Device>,
    image: Handle<Image>,
    part: &vk::ImageSubresource,
    out: Out<vk::SubresourceLayout>,
) -> Result<()> {
    let level = image.planes[0].1.image.level(some_of(part.mip_level, 1, image.levels, "levels")?.start);
    let (row_pitch, [_, rows, slices]) = (level.row_bytes(), level.size.map(|size| u64::from(size.max(1))));
    let (depth_pitch, size) = (row_pitch * rows, row_pitch * rows * slices);
    let offset = level.address + size * u64::from(image.layers(part.array_layer, 1)?.start);
    out.write(vk::SubresourceLayout { offset, size, row_pitch, array_pitch: size, depth_pitch });
    Ok(())
}

fn swizzle(vk::ComponentMapping { r, g, b, a }: vk::ComponentMapping) -> Swizzle {
    Swizzle([(r, 0), (g, 1), (b, 2), (a, 3)].map(|(component, own)| match component {
        vk::ComponentSwizzle::IDENTITY => own,
        vk::ComponentSwizzle::ZERO => Swizzle::ZERO,
        vk::ComponentSwizzle::ONE => Swizzle::ONE,
        channel => (channel.as_raw() - vk::ComponentSwizzle::R.as_raw()) as u8 % 4,
    }))
}

pub fn create_view(
    device: Handle<Device>,
    info: &vk::ImageViewCreateInfo,
    _: Allocator,
    out: Out<Handle<ImageView>>,
) -> Result<()> {
    let (image, range, formats) =
        (ffi::object::<Image>(info.image), info.subresource_range, formats::planes(info.format));
    let shape = |(aspect, format): (Aspects, TexelFormat)| (aspect, format.bytes());
    if !formats
        .iter()
        .copied()
        .map(shape)
        .eq(image.planes.iter().map(|(aspect, plane)| shape((*aspect, plane.format()))))
    {
        return invalid(format!("VK_FORMAT_{:?} does not suit the image's own format", info.format));
    }
    let levels = some_of(range.base_mip_level, range.level_count, image.levels, "levels")?;
    // An attachment has all the aspects, whatever the view's mask says.
    let mut surfaces = image.level(Aspects::COLOR | Aspects::DEPTH | Aspects::STENCIL, levels.start)?;
    let slices = some_of(range.base_array_layer, range.layer_count, surfaces[0].1.size[2], "layers")?;
    for ((_, surface), (_, format)) in surfaces.iter_mut().zip(&formats) {
        *surface = Surface { format: *format, ..surface.from_slice(slices.start) };
    }
    let Some(sampled) = formats.iter().position(|(aspect, _)| range.aspect_mask.contains(*aspect)) else {
        return invalid(format!("the image has no aspect {:?}", range.aspect_mask));
    };
    let (whole, layers) = (image.planes[sampled].1.image, if image.is_volume { 0..1 } else { slices });
    let part = ir::Image {
        levels: levels.len() as u32,
        layers: layers.len() as u32,
        first_layer: layers.start,
        other_layers: image.layers - layers.len() as u32,
        ..ir::Image { address: image.backing.address()? + whole.address, ..whole }.level(levels.start)
    };
    let seamless = matches!(info.view_type, vk::ImageViewType::CUBE | vk::ImageViewType::CUBE_ARRAY);
    let texture = Texture { seamless, swizzle: swizzle(info.components), ..Texture::of(part, formats[sampled].1) };
    ffi::create(out, ImageView { handle: device.runtime.describe_texture(&texture)?, surfaces })
}

pub fn destroy_view(device: Handle<Device>, view: Handle<ImageView>, _: Allocator) {
    view.destroy().into_iter().for_each(|view| device.runtime.free_unused(view.handle, Resource::TextureObject));
}

pub fn create_buffer_view(
    device: Handle<Device>,
    info: &vk::BufferViewCreateInfo,
    _: Allocator,
    out: Out<Handle<BufferView>>,
) -> Result<()> {
    let &[(Aspects::COLOR, format)] = &formats::planes(info.format)[..] else {
        return unsupported(format_args!("a texel buffer of VK_FORMAT_{:?}", info.format));
    };
    let range = ffi::object::<Buffer>(info.buffer).range(info.offset, info.range)?;
    let texels = (range.end - range.start) / u64::from(format.bytes());
    if !(1..=TEXEL_BUFFER_ELEMENTS.into()).contains(&texels) {
        return invalid(format!("it has {texels} texels, and may have from 1 to {TEXEL_BUFFER_ELEMENTS}"));
    }
    let image =
        ir::Image { address: range.start, size: [texels as u32, 0, 0], layers: 1, levels: 1, ..ir::Image::default() };
    ffi::create(out, BufferView { handle: device.runtime.describe_texture(&Texture::of(image, format))? })
}

pub fn destroy_buffer_view(device: Handle<Device>, view: Handle<BufferView>, _: Allocator) {
    view.destroy().into_iter().for_each(|view| device.runtime.free_unused(view.handle, Resource::TextureObject));
}
