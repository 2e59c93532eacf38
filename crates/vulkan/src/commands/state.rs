//! The commands that bind things, and that set dynamic state.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use softwarp_graphics::{Bindings, Descriptor, DynamicState, Indices};
use softwarp_spirv::Binding;
use softwarp_spirv::limits::PUSH_CONSTANT_BYTES;

use super::CommandBuffer;
use crate::descriptors::DescriptorSet;
use crate::error::{Result, invalid, unsupported};
use crate::ffi::{self, Handle};
use crate::memory::Buffer;
use crate::pipeline::{Pipeline, Stateless};

#[derive(Default)]
pub struct Bound {
    /// For graphics, and for compute.
    points: [BindPoint; 2],
    vertex_buffers: BTreeMap<u32, Range<u64>>,
    push_constants: Vec<u8>,
    pub indices: Option<Indices>,
    pub dynamic: DynamicState,
}

#[derive(Default)]
struct BindPoint {
    pipeline: Option<Arc<Pipeline>>,
    /// Each with its dynamic offsets.
    sets: BTreeMap<u32, (Arc<DescriptorSet>, Arc<[u32]>)>,
}

/// What a draw sees, or a dispatch.
pub struct Seen<'a>(&'a Bound, &'a BindPoint);

fn place_of(point: vk::PipelineBindPoint) -> usize {
    usize::from(point == vk::PipelineBindPoint::COMPUTE)
}

impl Bound {
    pub fn at(&self, point: vk::PipelineBindPoint) -> (Option<&Pipeline>, Seen<'_>) {
        let point = &self.points[place_of(point)];
        (point.pipeline.as_deref(), Seen(self, point))
    }
}

impl Bindings for Seen<'_> {
    fn descriptor(&self, Binding { set, binding }: Binding, element: u32) -> Descriptor {
        self.1.sets.get(&set).and_then(|(set, offsets)| set.descriptor(binding, element, offsets)).unwrap_or_default()
    }

    fn vertex_buffer(&self, binding: u32) -> Range<u64> {
        self.0.vertex_buffers.get(&binding).cloned().unwrap_or_default()
    }

    fn push_constants(&self) -> &[u8] {
        &self.0.push_constants
    }
}

pub fn bind_pipeline(buffer: Handle<CommandBuffer>, point: vk::PipelineBindPoint, pipeline: Handle<Pipeline>) {
    let pipeline = pipeline.keep();
    buffer.set(move |replay| replay.bound.points[place_of(point)].pipeline = Some(pipeline.clone()));
}

#[expect(clippy::too_many_arguments, reason = "they are Vulkan's")]
pub fn bind_sets(
    buffer: Handle<CommandBuffer>,
    point: vk::PipelineBindPoint,
    _: Handle<Stateless>,
    first: u32,
    count: u32,
    sets: *const Handle<DescriptorSet>,
    offset_count: u32,
    offsets: *const u32,
) {
    let mut offsets = ffi::slice(offsets, offset_count).iter().copied();
    for (set, number) in ffi::slice(sets, count).iter().zip(first..=u32::MAX) {
        let bound = (set.keep(), offsets.by_ref().take(set.layout.dynamic_count).collect::<Arc<_>>());
        buffer.set(move |replay| _ = replay.bound.points[place_of(point)].sets.insert(number, bound.clone()));
    }
}

pub fn push_constants(
    buffer: Handle<CommandBuffer>,
    _: Handle<Stateless>,
    _: vk::ShaderStageFlags,
    offset: u32,
    size: u32,
    values: *const u8,
) -> Result<()> {
    if offset.saturating_add(size) > PUSH_CONSTANT_BYTES {
        return invalid(format!(
            "{size} bytes at offset {offset} reach outside the {PUSH_CONSTANT_BYTES} bytes of push constants"
        ));
    }
    let values = ffi::slice(values, size).to_vec();
    buffer.set(move |replay| {
        replay.bound.push_constants.resize(PUSH_CONSTANT_BYTES as usize, 0);
        replay.bound.push_constants[offset as usize..][..values.len()].copy_from_slice(&values);
    });
    Ok(())
}

pub fn bind_vertex_buffers(
    buffer: Handle<CommandBuffer>,
    first: u32,
    count: u32,
    buffers: *const Handle<Buffer>,
    offsets: *const u64,
) -> Result<()> {
    for ((vertices, offset), binding) in
        ffi::slice(buffers, count).iter().zip(ffi::slice(offsets, count)).zip(first..=u32::MAX)
    {
        let range = vertices.range(*offset, vk::WHOLE_SIZE)?;
        buffer.set(move |replay| _ = replay.bound.vertex_buffers.insert(binding, range.clone()));
    }
    Ok(())
}

pub fn bind_index_buffer(
    buffer: Handle<CommandBuffer>,
    indices: Handle<Buffer>,
    offset: u64,
    ty: vk::IndexType,
) -> Result<()> {
    let bytes = match ty {
        vk::IndexType::UINT16 => 2,
        vk::IndexType::UINT32 => 4,
        other => return unsupported(format_args!("the index type {other:?}")),
    };
    let indices = Indices { range: indices.range(offset, vk::WHOLE_SIZE)?, bytes };
    buffer.set(move |replay| replay.bound.indices = Some(indices.clone()));
    Ok(())
}

pub fn set_viewport(buffer: Handle<CommandBuffer>, _: u32, _: u32, &viewport: &vk::Viewport) {
    buffer.set(move |replay| replay.bound.dynamic.viewport = viewport);
}

pub fn set_scissor(buffer: Handle<CommandBuffer>, _: u32, _: u32, &scissor: &vk::Rect2D) {
    buffer.set(move |replay| replay.bound.dynamic.scissor = scissor);
}

pub fn set_line_width(buffer: Handle<CommandBuffer>, width: f32) {
    buffer.set(move |replay| replay.bound.dynamic.line_width = width);
}

pub fn set_depth_bias(buffer: Handle<CommandBuffer>, constant: f32, clamp: f32, slope: f32) {
    buffer.set(move |replay| replay.bound.dynamic.depth_bias = [constant, clamp, slope]);
}

pub fn set_blend_constants(buffer: Handle<CommandBuffer>, &constants: &[f32; 4]) {
    buffer.set(move |replay| replay.bound.dynamic.blend_constants = constants);
}

/// No pipeline can have that test.
pub fn set_depth_bounds(_: Handle<CommandBuffer>, _: f32, _: f32) {}

/// There is one device.
pub fn set_device_mask(_: Handle<CommandBuffer>, _: u32) {}

fn set_stencil(
    buffer: &CommandBuffer,
    faces: vk::StencilFaceFlags,
    value: u32,
    field: fn(&mut vk::StencilOpState) -> &mut u32,
) {
    buffer.set(move |replay| {
        let both =
            replay.bound.dynamic.stencil.iter_mut().zip([vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK]);
        both.filter(|(_, face)| faces.contains(*face)).for_each(|(state, _)| *field(state) = value);
    });
}

pub fn set_stencil_compare_mask(buffer: Handle<CommandBuffer>, faces: vk::StencilFaceFlags, mask: u32) {
    set_stencil(&buffer, faces, mask, |face| &mut face.compare_mask);
}

pub fn set_stencil_write_mask(buffer: Handle<CommandBuffer>, faces: vk::StencilFaceFlags, mask: u32) {
    set_stencil(&buffer, faces, mask, |face| &mut face.write_mask);
}

pub fn set_stencil_reference(buffer: Handle<CommandBuffer>, faces: vk::StencilFaceFlags, reference: u32) {
    set_stencil(&buffer, faces, reference, |face| &mut face.reference);
}
