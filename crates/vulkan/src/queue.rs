//! Queues. A batch is executed within the call that submits it, or that signals the last semaphore that it waits for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, PipelineStageFlags as Stages};
use softwarp_graphics::Executor;
use softwarp_runtime::process;

use crate::commands::{CommandBuffer, Commands, Replay};
use crate::device::Device;
use crate::error::{Result, invalid};
use crate::ffi::{self, Handle};
use crate::sync::{self, Fence, Semaphore};

pub struct Queue {
    pub device: Arc<Device>,
    pub index: usize,
}

/// A queue's batches that have yet to be executed.
pub struct Backlog {
    executor: Executor,
    batches: VecDeque<Batch>,
}

#[derive(Default)]
struct Batch {
    waits: Vec<((Arc<Semaphore>, u64), Stages)>,
    buffers: Vec<Commands>,
    signals: Vec<(Arc<Semaphore>, u64)>,
    fence: Option<Arc<Fence>>,
}

impl Backlog {
    pub fn new(executor: Executor) -> Self {
        Self { executor, batches: VecDeque::new() }
    }

    /// Gives `false` if its first batch cannot start yet.
    fn execute_next(&mut self) -> Result<bool> {
        let marks = |batch: &Batch| {
            batch.waits.iter().map(|((semaphore, value), _)| semaphore.reaching(*value)).collect::<Option<Vec<_>>>()
        };
        let Some((marks, batch)) =
            self.batches.front().and_then(marks).and_then(|marks| Some((marks, self.batches.pop_front()?)))
        else {
            return Ok(false);
        };
        for (((semaphore, _), stages), mark) in batch.waits.iter().zip(&marks) {
            self.executor.wait(mark, *stages)?;
            semaphore.end_wait();
        }
        batch.buffers.iter().try_for_each(|commands| Replay::new(&mut self.executor).run(commands))?;
        let end = self.executor.mark(Stages::ALL_COMMANDS)?;
        batch.signals.iter().for_each(|(semaphore, value)| semaphore.signal(*value, end.clone()));
        batch.fence.iter().for_each(|fence| *fence.0.lock() = Some(end.clone()));
        Ok(true)
    }
}

/// Executes all that can start.
pub fn advance(device: &Device) -> Result<()> {
    let mut backlogs = device.backlogs.lock();
    let mut execute = || {
        while backlogs.iter_mut().try_fold(false, |any, backlog| backlog.execute_next().map(|did| any | did))? {}
        Ok(())
    };
    let outcome = device.status().and_then(|()| device.runtime.in_one_call(|| process::for_device(&mut execute)));
    device.is_lost.fetch_or(outcome.is_err(), Relaxed);
    device.signalled.notify_all();
    outcome
}

fn batch(info: &vk::SubmitInfo) -> Result<Batch> {
    let timeline = ffi::chained::<vk::TimelineSemaphoreSubmitInfo>(info.p_next).copied().unwrap_or_default();
    let with_values = |semaphores: &[vk::Semaphore], values: &[u64]| {
        let with_value = |(at, semaphore): (usize, Arc<Semaphore>)| match values.get(at) {
            _ if !semaphore.is_timeline => Ok((semaphore, 0)),
            Some(value) => Ok((semaphore, *value)),
            None => invalid("a timeline semaphore has no value"),
        };
        semaphores.iter().copied().map(ffi::object).enumerate().map(with_value).collect::<Result<Vec<_>>>()
    };
    let waits = with_values(
        ffi::slice(info.p_wait_semaphores, info.wait_semaphore_count),
        ffi::slice(timeline.p_wait_semaphore_values, timeline.wait_semaphore_value_count),
    )?;
    let signals = with_values(
        ffi::slice(info.p_signal_semaphores, info.signal_semaphore_count),
        ffi::slice(timeline.p_signal_semaphore_values, timeline.signal_semaphore_value_count),
    )?;
    let buffers = ffi::slice(info.p_command_buffers, info.command_buffer_count)
        .iter()
        .map(|it| ffi::object::<CommandBuffer>(*it).commands());
    let stages = ffi::slice(info.p_wait_dst_stage_mask, waits.len())
        .iter()
        .copied()
        .chain(std::iter::repeat(Stages::ALL_COMMANDS));
    Ok(Batch { waits: waits.into_iter().zip(stages).collect(), buffers: buffers.collect(), signals, fence: None })
}

pub fn submit(queue: Handle<Queue>, count: u32, infos: *const vk::SubmitInfo, fence: Handle<Fence>) -> Result<()> {
    let mut batches = ffi::slice(infos, count).iter().map(batch).collect::<Result<Vec<_>>>()?;
    batches.extend(fence.get().map(|fence| Batch { fence: Some(fence.clone()), ..Batch::default() }));
    queue.device.backlogs.lock()[queue.index].batches.extend(batches);
    advance(&queue.device)
}

impl Queue {
    pub fn wait_idle(&self) -> Result<()> {
        let fence = Arc::new(Fence::default());
        self.device.backlogs.lock()[self.index]
            .batches
            .push_back(Batch { fence: Some(fence.clone()), ..Batch::default() });
        advance(&self.device)?;
        sync::wait_for(&self.device, || vec![fence.0.lock().clone()], true, u64::MAX)
    }
}

pub fn wait_idle(queue: Handle<Queue>) -> Result<()> {
    queue.wait_idle()
}

pub fn wait_for_device(device: Handle<Device>) -> Result<()> {
    let queues = device.backlogs.lock().len();
    (0..queues).try_for_each(|index| Queue { device: device.keep(), index }.wait_idle())?;
    Ok(device.runtime.synchronize()?)
}

pub fn bind_sparse(_: Handle<Queue>, _: u32, _: *const vk::BindSparseInfo, _: Handle<Fence>) -> Result<()> {
    crate::error::unsupported("sparse binding")
}
