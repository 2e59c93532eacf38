//! Copies, fills, clears, blits and resolves.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspects, ImageLayout as Layout};
use softwarp_graphics::{Block, Executor, Surface, Unit};
use softwarp_runtime::device::Region;

use super::CommandBuffer;
use crate::error::{Result, invalid};
use crate::ffi::{self, Handle};
use crate::image::{Image, some_of};
use crate::memory::Buffer;

/// Records a command that does the same for each of its regions.
fn for_each<R: Copy + Send + Sync + 'static>(
    buffer: &CommandBuffer,
    regions: &[R],
    work: impl Fn(&mut Executor, &R) -> Result<()> + Send + Sync + 'static,
) {
    let regions = regions.to_vec();
    buffer.record(move |replay| regions.iter().try_for_each(|region| work(replay.executor, region)));
}

fn linear(range: Range<u64>) -> Region {
    Region::linear(range.start, range.end - range.start)
}

/// The surface of each aspect, and the block in each.
fn part(
    image: &Image,
    layers: &vk::ImageSubresourceLayers,
    start: vk::Offset3D,
    size: vk::Extent3D,
) -> Result<(Vec<Surface>, Block)> {
    let surfaces = image.level(layers.aspect_mask, layers.mip_level)?.into_iter().map(|(_, surface)| surface).collect();
    let layers = image.layers(layers.base_array_layer, layers.layer_count)?;
    let (first, slices) =
        if image.is_volume { (start.z as u32, size.depth) } else { (layers.start, layers.len() as u32) };
    Ok((surfaces, Block { start: [start.x as u32, start.y as u32, first], size: [size.width, size.height, slices] }))
}

pub fn copy_buffer(
    buffer: Handle<CommandBuffer>,
    from: Handle<Buffer>,
    to: Handle<Buffer>,
    count: u32,
    regions: *const vk::BufferCopy,
) {
    let (from, to) = (from.keep(), to.keep());
    for_each(&buffer, ffi::slice(regions, count), move |executor, it| {
        Ok(executor.copy(linear(to.range(it.dst_offset, it.size)?), linear(from.range(it.src_offset, it.size)?))?)
    });
}

pub fn fill_buffer(buffer: Handle<CommandBuffer>, to: Handle<Buffer>, offset: u64, size: u64, word: u32) {
    let to = to.keep();
    buffer.record(move |replay| {
        let Range { start, end } = to.range(offset, size)?;
        Ok(replay.executor.fill(Region::linear(start, (end - start) / 4 * 4), &word.to_le_bytes())?)
    });
}

pub fn update_buffer(buffer: Handle<CommandBuffer>, to: Handle<Buffer>, offset: u64, size: u64, data: *const u8) {
    let (to, bytes) = (to.keep(), ffi::slice(data, size).to_vec());
    buffer.record(move |replay| Ok(replay.executor.write(to.range(offset, bytes.len() as u64)?.start, &bytes)?));
}

/// The texels in the image, and in the buffer.
fn regions_of(image: &Image, buffer: &Buffer, copy: &vk::BufferImageCopy) -> Result<(Region, Region)> {
    let (surfaces, block) = part(image, &copy.image_subresource, copy.image_offset, copy.image_extent)?;
    let (texels, bytes, [width, rows, slices]) =
        (surfaces[0].region(block)?, u64::from(surfaces[0].format.bytes()), block.size.map(u64::from));
    let row_pitch = bytes * u64::from(copy.buffer_row_length).max(width);
    let slice_pitch = row_pitch.saturating_mul(u64::from(copy.buffer_image_height).max(rows));
    let span = slice_pitch
        .saturating_mul(slices.saturating_sub(1))
        .saturating_add(row_pitch * rows.saturating_sub(1) + bytes * width);
    let start = buffer.range(copy.buffer_offset, span.min(vk::WHOLE_SIZE - 1))?.start;
    Ok((texels, Region::pitched(start, [bytes * width, rows, slices], [row_pitch, slice_pitch])))
}

pub fn copy_buffer_to_image(
    buffer: Handle<CommandBuffer>,
    from: Handle<Buffer>,
    to: Handle<Image>,
    _: Layout,
    count: u32,
    regions: *const vk::BufferImageCopy,
) {
    let (from, to) = (from.keep(), to.keep());
    for_each(&buffer, ffi::slice(regions, count), move |executor, it| {
        regions_of(&to, &from, it).and_then(|(to, from)| Ok(executor.copy(to, from)?))
    });
}

pub fn copy_image_to_buffer(
    buffer: Handle<CommandBuffer>,
    from: Handle<Image>,
    _: Layout,
    to: Handle<Buffer>,
    count: u32,
    regions: *const vk::BufferImageCopy,
) {
    let (from, to) = (from.keep(), to.keep());
    for_each(&buffer, ffi::slice(regions, count), move |executor, it| {
        regions_of(&from, &to, it).and_then(|(from, to)| Ok(executor.copy(to, from)?))
    });
}

type Side<'a> = (&'a Surface, Block);

/// Calls `work` for each aspect of a region, with its destination and its source.
fn between(to: &Image, from: &Image, it: &vk::ImageCopy, mut work: impl FnMut(Side, Side) -> Result<()>) -> Result<()> {
    let (to, to_block) = part(to, &it.dst_subresource, it.dst_offset, it.extent)?;
    let (from, from_block) = part(from, &it.src_subresource, it.src_offset, it.extent)?;
    to.iter().zip(&from).try_for_each(|(to, from)| work((to, to_block), (from, from_block)))
}

pub fn copy_image(
    buffer: Handle<CommandBuffer>,
    from: Handle<Image>,
    _: Layout,
    to: Handle<Image>,
    _: Layout,
    count: u32,
    regions: *const vk::ImageCopy,
) {
    let (from, to) = (from.keep(), to.keep());
    for_each(&buffer, ffi::slice(regions, count), move |executor, it| {
        between(&to, &from, it, |to, from| Ok(executor.copy(to.0.region(to.1)?, from.0.region(from.1)?)?))
    });
}

/// A `VkImageResolve` has the fields of a `VkImageCopy`.
pub fn resolve_image(
    buffer: Handle<CommandBuffer>,
    from: Handle<Image>,
    _: Layout,
    to: Handle<Image>,
    _: Layout,
    count: u32,
    regions: *const vk::ImageCopy,
) {
    let (from, to) = (from.keep(), to.keep());
    for_each(&buffer, ffi::slice(regions, count), move |executor, it| {
        between(&to, &from, it, |to, (from, block)| Ok(executor.resolve(Unit::Transfer, to, (from, block.start))?))
    });
}

#[expect(clippy::too_many_arguments, reason = "they are Vulkan's")]
pub fn blit_image(
    buffer: Handle<CommandBuffer>,
    from: Handle<Image>,
    _: Layout,
    to: Handle<Image>,
    _: Layout,
    count: u32,
    regions: *const vk::ImageBlit,
    filter: vk::Filter,
) {
    let (from, to) = (from.keep(), to.keep());
    let side = |image: &Arc<Image>, layers: &vk::ImageSubresourceLayers, corners: [vk::Offset3D; 2]| -> Result<_> {
        let (surfaces, slices) = (
            image.level(layers.aspect_mask, layers.mip_level)?,
            image.layers(layers.base_array_layer, layers.layer_count)?,
        );
        let corner =
            |at: vk::Offset3D, layer| [at.x as u32, at.y as u32, if image.is_volume { at.z as u32 } else { layer }];
        let corners = [corner(corners[0], slices.start), corner(corners[1], slices.end)];
        match surfaces[0].1.samples {
            1 => Ok(surfaces.into_iter().map(move |(_, surface)| (surface, corners))),
            _ => invalid("an image has several samples"),
        }
    };
    for_each(&buffer, ffi::slice(regions, count), move |executor, it| {
        let mut aspects =
            side(&to, &it.dst_subresource, it.dst_offsets)?.zip(side(&from, &it.src_subresource, it.src_offsets)?);
        Ok(aspects
            .try_for_each(|(to, from)| executor.blit((&to.0, to.1), (&from.0, from.1), filter == vk::Filter::LINEAR))?)
    });
}

/// One aspect's part of a clear value.
pub fn clear_channels(aspect: Aspects, value: [u32; 4]) -> [u32; 4] {
    if aspect == Aspects::STENCIL { [value[1] & 0xff; 4] } else { value }
}

fn clear(buffer: &CommandBuffer, image: Arc<Image>, value: [u32; 4], ranges: &[vk::ImageSubresourceRange]) {
    for_each(buffer, ranges, move |executor, range| {
        let layers = image.layers(range.base_array_layer, range.layer_count)?;
        for level in some_of(range.base_mip_level, range.level_count, image.levels, "levels")? {
            for (aspect, surface @ Surface { size: [width, height, _], .. }) in image.level(range.aspect_mask, level)? {
                let block = if image.is_volume {
                    surface.whole()
                } else {
                    Block { start: [0, 0, layers.start], size: [width, height, layers.len() as u32] }
                };
                executor.clear(Unit::Transfer, &surface, block, clear_channels(aspect, value))?;
            }
        }
        Ok(())
    });
}

pub fn clear_colour(
    buffer: Handle<CommandBuffer>,
    image: Handle<Image>,
    _: Layout,
    value: &[u32; 4],
    count: u32,
    ranges: *const vk::ImageSubresourceRange,
) {
    clear(&buffer, image.keep(), *value, ffi::slice(ranges, count));
}

pub fn clear_depth_stencil(
    buffer: Handle<CommandBuffer>,
    image: Handle<Image>,
    _: Layout,
    &[depth, stencil]: &[u32; 2],
    count: u32,
    ranges: *const vk::ImageSubresourceRange,
) {
    clear(&buffer, image.keep(), [depth, stencil, 0, 0], ffi::slice(ranges, count));
}
