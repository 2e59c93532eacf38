//! Timestamp and occlusion queries.

use std::ops::Range;

use ash::vk::{self, PipelineStageFlags as Stages, QueryResultFlags as Flags};
use parking_lot::Mutex;
use softwarp_graphics::Mark;
use softwarp_runtime::device::Fence;

use crate::commands::CommandBuffer;
use crate::device::Device;
use crate::error::{Result, invalid, unsupported};
use crate::ffi::{self, Allocator, Handle, Out};
use crate::memory::Buffer;
use crate::sync;

const MOST_QUERIES: u32 = 1 << 20;

pub struct QueryPool(Mutex<Vec<Option<Answer>>>);

#[derive(Clone)]
enum Answer {
    Samples(u64),
    Time(Fence),
}

impl Answer {
    fn value(&self) -> Option<u64> {
        match self {
            Self::Samples(count) => Some(*count),
            Self::Time(fence) => fence.time().map(|time| time.as_nanos() as u64),
        }
    }
}

impl QueryPool {
    fn places(&self, first: u32, count: u32) -> Result<Range<usize>> {
        let (places, all) = (first as usize..first as usize + count as usize, self.0.lock().len());
        if places.end <= all {
            Ok(places)
        } else {
            invalid(format!("{count} queries from number {first} are not among the pool's {all}"))
        }
    }

    fn set(&self, first: u32, count: u32, answer: Option<Answer>) -> Result<()> {
        self.places(first, count).map(|places| self.0.lock()[places].fill(answer))
    }

    /// Gives `write` each word with its offset, and returns whether all were available.
    fn write(
        &self,
        places: Range<usize>,
        (stride, flags): (u64, Flags),
        mut write: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<bool> {
        let (values, bytes) = (
            Vec::from_iter(self.0.lock()[places].iter().map(|it| it.as_ref()?.value())),
            if flags.contains(Flags::TYPE_64) { 8 } else { 4 },
        );
        for (value, number) in values.iter().zip(0u64..) {
            let availability = flags.contains(Flags::WITH_AVAILABILITY).then_some(value.is_some().into());
            for (word, offset) in
                [value.or(flags.contains(Flags::PARTIAL).then_some(0)), availability].into_iter().zip([0, bytes])
            {
                word.iter().try_for_each(|word| {
                    write(number.saturating_mul(stride).saturating_add(offset), &word.to_le_bytes()[..bytes as usize])
                })?;
            }
        }
        Ok(!values.contains(&None))
    }
}

pub fn create_pool(
    _: Handle<Device>,
    info: &vk::QueryPoolCreateInfo,
    _: Allocator,
    out: Out<Handle<QueryPool>>,
) -> Result<()> {
    match info.query_type {
        _ if info.query_count > MOST_QUERIES => unsupported(format_args!("more than {MOST_QUERIES} queries in a pool")),
        vk::QueryType::TIMESTAMP | vk::QueryType::OCCLUSION => {
            ffi::create(out, QueryPool(vec![None; info.query_count as usize].into()))
        }
        other => unsupported(format_args!("queries of the type {other:?}")),
    }
}

pub fn reset(_: Handle<Device>, pool: Handle<QueryPool>, first: u32, count: u32) -> Result<()> {
    pool.set(first, count, None)
}

#[expect(clippy::too_many_arguments, reason = "they are Vulkan's")]
pub fn results(
    device: Handle<Device>,
    pool: Handle<QueryPool>,
    first: u32,
    count: u32,
    size: usize,
    data: *mut u8,
    stride: u64,
    flags: Flags,
) -> Result<()> {
    let (places, data) = (pool.places(first, count)?, ffi::slice_mut(data, size));
    let point = |answer: &Option<Answer>| match answer.as_ref()? {
        Answer::Samples(_) => Some(Mark::default()),
        Answer::Time(fence) => Some(fence.clone().into()),
    };
    let timeout = if flags.contains(Flags::WAIT) { u64::MAX } else { 0 };
    let is_ready =
        sync::wait_for(&device, || pool.0.lock()[places.clone()].iter().map(point).collect(), true, timeout).is_ok();
    device.status()?;
    let write =
        |offset: u64, word: &[u8]| match data.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..word.len())) {
            Some(to) => {
                to.copy_from_slice(word);
                Ok(())
            }
            None => invalid(format!("the results need more than its {size} bytes")),
        };
    if pool.write(places, (stride, flags), write)? && is_ready { Ok(()) } else { Err(vk::Result::NOT_READY.into()) }
}

pub fn record_reset(buffer: Handle<CommandBuffer>, pool: Handle<QueryPool>, first: u32, count: u32) {
    let pool = pool.keep();
    buffer.record(move |_| pool.set(first, count, None));
}

pub fn record_begin(buffer: Handle<CommandBuffer>, _: Handle<QueryPool>, _: u32, _: vk::QueryControlFlags) {
    buffer.set(|replay| replay.executor.samples_passed = Some(0));
}

pub fn record_end(buffer: Handle<CommandBuffer>, pool: Handle<QueryPool>, query: u32) {
    let pool = pool.keep();
    buffer.record(move |replay| pool.set(query, 1, replay.executor.samples_passed.take().map(Answer::Samples)));
}

pub fn record_timestamp(buffer: Handle<CommandBuffer>, _: Stages, pool: Handle<QueryPool>, query: u32) {
    let pool = pool.keep();
    buffer.record(move |replay| pool.set(query, 1, Some(Answer::Time(replay.executor.timestamp()))));
}

#[expect(clippy::too_many_arguments, reason = "they are Vulkan's")]
pub fn record_copy(
    buffer: Handle<CommandBuffer>,
    pool: Handle<QueryPool>,
    first: u32,
    count: u32,
    to: Handle<Buffer>,
    start: u64,
    stride: u64,
    flags: Flags,
) {
    let (pool, to) = (pool.keep(), to.keep());
    buffer.record(move |replay| {
        replay.executor.reach_timestamps()?;
        let write = |offset: u64, word: &[u8]| {
            Ok(replay.executor.write(to.range(start.saturating_add(offset), word.len() as u64)?.start, word)?)
        };
        pool.write(pool.places(first, count)?, (stride, flags), write).map(drop)
    });
}
