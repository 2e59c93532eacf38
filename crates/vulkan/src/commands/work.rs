//! Draws and dispatches.

use std::sync::Arc;

use ash::vk;
use softwarp_graphics::{Draw, Indices, Unit};

use super::{CommandBuffer, Replay};
use crate::error::{Result, invalid};
use crate::ffi::Handle;
use crate::memory::Buffer;
use crate::pipeline::Pipeline;

impl Replay<'_> {
    fn dispatch(&mut self, first: [u32; 3], groups: [u32; 3]) -> Result<()> {
        let (Some(Pipeline::Compute(shader)), bindings) = self.bound.at(vk::PipelineBindPoint::COMPUTE) else {
            return invalid("no compute pipeline is bound");
        };
        Ok(self.executor.dispatch(shader, &bindings, first, groups)?)
    }

    fn draw(&mut self, draw: &Draw) -> Result<()> {
        let (Some(Pipeline::Graphics(pipeline)), bindings) = self.bound.at(vk::PipelineBindPoint::GRAPHICS) else {
            return invalid("no graphics pipeline is bound");
        };
        let Some(pass) = &mut self.pass else { return invalid("it is outside a render pass") };
        Ok(self.executor.draw(
            (&pipeline.stages, &pipeline.state(&self.bound.dynamic)),
            &bindings,
            &mut pass.targets,
            draw,
        )?)
    }

    /// The words are those of a `VkDrawIndirectCommand`.
    fn draw_plain(&mut self, [count, instances, first_vertex, first_instance]: [u32; 4], number: u32) -> Result<()> {
        self.draw(&Draw { count, instances, first_vertex, first_instance, indices: None, number })
    }

    /// And of a `VkDrawIndexedIndirectCommand`.
    fn draw_indexed(
        &mut self,
        [count, instances, first_index, first_vertex, first_instance]: [u32; 5],
        number: u32,
    ) -> Result<()> {
        let Some(Indices { range, bytes }) = self.bound.indices.clone() else {
            return invalid("no index buffer is bound");
        };
        let range = range.end.min(range.start + u64::from(first_index) * u64::from(bytes))..range.end;
        self.draw(&Draw {
            count,
            instances,
            first_vertex,
            first_instance,
            indices: Some(Indices { range, bytes }),
            number,
        })
    }

    fn read_words<const N: usize>(&mut self, buffer: &Buffer, offset: u64) -> Result<[u32; N]> {
        let mut words = [[0; 4]; N];
        self.executor.read(Unit::Indirect, buffer.range(offset, 4 * N as u64)?.start, words.as_flattened_mut())?;
        Ok(words.map(u32::from_le_bytes))
    }
}

pub fn dispatch(buffer: Handle<CommandBuffer>, x: u32, y: u32, z: u32) {
    dispatch_base(buffer, 0, 0, 0, x, y, z);
}

pub fn dispatch_base(buffer: Handle<CommandBuffer>, first_x: u32, first_y: u32, first_z: u32, x: u32, y: u32, z: u32) {
    buffer.record(move |replay| replay.dispatch([first_x, first_y, first_z], [x, y, z]));
}

pub fn dispatch_indirect(buffer: Handle<CommandBuffer>, from: Handle<Buffer>, offset: u64) {
    let from = from.keep();
    buffer.record(move |replay| replay.read_words(&from, offset).and_then(|groups| replay.dispatch([0; 3], groups)));
}

pub fn draw(buffer: Handle<CommandBuffer>, count: u32, instances: u32, first_vertex: u32, first_instance: u32) {
    buffer.record(move |replay| replay.draw_plain([count, instances, first_vertex, first_instance], 0));
}

pub fn draw_indexed(
    buffer: Handle<CommandBuffer>,
    count: u32,
    instances: u32,
    first_index: u32,
    vertex_offset: i32,
    first_instance: u32,
) {
    buffer.record(move |replay| {
        replay.draw_indexed([count, instances, first_index, vertex_offset as u32, first_instance], 0)
    });
}

pub fn draw_indirect<const INDEXED: bool>(
    buffer: Handle<CommandBuffer>,
    from: Handle<Buffer>,
    offset: u64,
    count: u32,
    stride: u32,
) {
    draw_indirect_count::<INDEXED>(buffer, from, offset, Handle::NULL, 0, count, stride);
}

pub fn draw_indirect_count<const INDEXED: bool>(
    buffer: Handle<CommandBuffer>,
    from: Handle<Buffer>,
    offset: u64,
    counter: Handle<Buffer>,
    counter_offset: u64,
    most: u32,
    stride: u32,
) {
    let (from, counter) = (from.keep(), counter.get().map(Arc::clone));
    buffer.record(move |replay| {
        let [count] = counter.as_ref().map_or(Ok([most]), |counter| replay.read_words(counter, counter_offset))?;
        (0..count.min(most)).try_for_each(|number| match offset.saturating_add(u64::from(number) * u64::from(stride)) {
            at if INDEXED => replay.read_words(&from, at).and_then(|words| replay.draw_indexed(words, number)),
            at => replay.read_words(&from, at).and_then(|words| replay.draw_plain(words, number)),
        })
    });
}
