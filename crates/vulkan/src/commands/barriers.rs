//! Pipeline barriers, and events. Every image layout is the same here, so only their stages matter.
#![expect(clippy::too_many_arguments, reason = "they are Vulkan's")]

use std::ffi::c_void;

use ash::vk::PipelineStageFlags as Stages;

use super::CommandBuffer;
use crate::error::invalid;
use crate::ffi::{self, Handle};
use crate::sync::Event;

type List = *const c_void;

pub fn barrier(
    buffer: Handle<CommandBuffer>,
    before: Stages,
    after: Stages,
    _: u32,
    _: u32,
    _: List,
    _: u32,
    _: List,
    _: u32,
    _: List,
) {
    buffer.record(move |replay| Ok(replay.executor.barrier(before, after)?));
}

pub fn set_event(buffer: Handle<CommandBuffer>, event: Handle<Event>, before: Stages) {
    let event = event.keep();
    buffer.record(move |replay| Ok(replay.executor.mark(before).map(|mark| _ = event.0.lock().get_or_insert(mark))?));
}

pub fn reset_event(buffer: Handle<CommandBuffer>, event: Handle<Event>, _: Stages) {
    let event = event.keep();
    buffer.set(move |_| *event.0.lock() = None);
}

pub fn wait_for_events(
    buffer: Handle<CommandBuffer>,
    count: u32,
    events: *const Handle<Event>,
    _: Stages,
    after: Stages,
    _: u32,
    _: List,
    _: u32,
    _: List,
    _: u32,
    _: List,
) {
    for event in ffi::slice(events, count).iter().map(Handle::keep) {
        buffer.record(move |replay| match event.0.lock().as_ref() {
            Some(mark) => Ok(replay.executor.wait(mark, after)?),
            None => invalid("its event was not set before the submission, or by an earlier command"),
        });
    }
}
