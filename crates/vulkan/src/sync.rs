//! Fences, semaphores and events.
//!
//! A wait for work that has been submitted never times out: a program's time limits are meant for a card.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ash::vk;
use parking_lot::Mutex;
use softwarp_graphics::Mark;
use softwarp_runtime::process;

use crate::device::Device;
use crate::error::Result;
use crate::ffi::{self, Allocator, Handle, Out};
use crate::queue;

/// Each holds the point in a queue that signals it, once that has been executed.
#[derive(Default)]
pub struct Fence(pub Mutex<Option<Mark>>);
#[derive(Default)]
pub struct Event(pub Mutex<Option<Mark>>);

pub struct Semaphore {
    pub is_timeline: bool,
    /// In order, each with its value. A binary one has the value 0, and a wait takes that away.
    signals: Mutex<VecDeque<(u64, Mark)>>,
}

impl Semaphore {
    /// The point that gives it at least this value.
    pub fn reaching(&self, value: u64) -> Option<Mark> {
        let signals = self.signals.lock();
        signals.get(signals.partition_point(|(own, _)| *own < value)).map(|(_, mark)| mark.clone())
    }

    pub fn signal(&self, value: u64, mark: Mark) {
        self.signals.lock().push_back((value, mark));
    }

    pub fn end_wait(&self) {
        self.signals.lock().retain(|_| self.is_timeline);
    }

    /// The host has seen it reach this value, so the earlier points are no longer needed.
    fn forget_before(&self, value: u64) {
        let mut signals = self.signals.lock();
        let earlier = signals.partition_point(|(own, _)| *own < value);
        signals.drain(..earlier);
    }
}

/// Waits for all of some points, or for any. Each is `None` until it has been submitted.
pub fn wait_for(device: &Device, points: impl Fn() -> Vec<Option<Mark>>, all: bool, timeout: u64) -> Result<()> {
    let (deadline, mut backlogs) = (Instant::now().checked_add(Duration::from_nanos(timeout)), device.backlogs.lock());
    let marks = loop {
        device.status()?;
        let (points, mut has_timed_out) = (points(), timeout == 0);
        if if all { points.iter().all(Option::is_some) } else { points.iter().any(Option::is_some) } {
            break Vec::from_iter(points.into_iter().flatten());
        }
        process::in_real_time(|| match deadline {
            Some(deadline) => has_timed_out |= device.signalled.wait_until(&mut backlogs, deadline).timed_out(),
            None => device.signalled.wait(&mut backlogs),
        });
        if has_timed_out {
            return Err(vk::Result::TIMEOUT.into());
        }
    };
    drop(backlogs);
    if timeout == 0 || !all {
        let complete = marks.iter().map(Mark::is_complete).collect::<std::result::Result<Vec<_>, _>>()?;
        match if all { !complete.contains(&false) } else { complete.contains(&true) } {
            true => return Ok(()),
            false if timeout == 0 => return Err(vk::Result::TIMEOUT.into()),
            false => {}
        }
    }
    Ok(marks.iter().take(if all { usize::MAX } else { 1 }).try_for_each(Mark::wait)?)
}

fn is_reached(device: &Device, point: &Mutex<Option<Mark>>) -> Result<bool> {
    let mark = device.status().map(|()| point.lock().clone())?;
    Ok(mark.map_or(Ok(false), |mark| mark.is_complete())?)
}

pub fn create_fence(
    _: Handle<Device>,
    info: &vk::FenceCreateInfo,
    _: Allocator,
    out: Out<Handle<Fence>>,
) -> Result<()> {
    ffi::create(out, Fence(info.flags.contains(vk::FenceCreateFlags::SIGNALED).then(Mark::default).into()))
}

pub fn reset_fences(_: Handle<Device>, count: u32, fences: *const Handle<Fence>) {
    ffi::slice(fences, count).iter().for_each(|fence| *fence.0.lock() = None);
}

pub fn fence_status(device: Handle<Device>, fence: Handle<Fence>) -> Result<()> {
    if is_reached(&device, &fence.0)? { Ok(()) } else { Err(vk::Result::NOT_READY.into()) }
}

pub fn wait_for_fences(
    device: Handle<Device>,
    count: u32,
    fences: *const Handle<Fence>,
    all: vk::Bool32,
    timeout: u64,
) -> Result<()> {
    wait_for(
        &device,
        || ffi::slice(fences, count).iter().map(|fence| fence.0.lock().clone()).collect(),
        all != vk::FALSE,
        timeout,
    )
}

pub fn create_semaphore(
    _: Handle<Device>,
    info: &vk::SemaphoreCreateInfo,
    _: Allocator,
    out: Out<Handle<Semaphore>>,
) -> Result<()> {
    let timeline = ffi::chained::<vk::SemaphoreTypeCreateInfo>(info.p_next)
        .filter(|it| it.semaphore_type == vk::SemaphoreType::TIMELINE);
    let signals = Mutex::new(timeline.iter().map(|it| (it.initial_value, Mark::default())).collect());
    ffi::create(out, Semaphore { is_timeline: timeline.is_some(), signals })
}

pub fn counter_value(device: Handle<Device>, semaphore: Handle<Semaphore>, out: Out<u64>) -> Result<()> {
    device.status()?;
    let mut reached = 0;
    for (value, mark) in semaphore.signals.lock().iter() {
        if !mark.is_complete()? {
            break;
        }
        reached = *value;
    }
    semaphore.forget_before(*out.write(reached));
    Ok(())
}

pub fn wait_for_semaphores(device: Handle<Device>, info: &vk::SemaphoreWaitInfo, timeout: u64) -> Result<()> {
    let semaphores = ffi::slice(info.p_semaphores, info.semaphore_count).iter().map(|it| ffi::object::<Semaphore>(*it));
    let waits = Vec::from_iter(semaphores.zip(ffi::slice(info.p_values, info.semaphore_count)));
    let all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    wait_for(&device, || waits.iter().map(|(semaphore, value)| semaphore.reaching(**value)).collect(), all, timeout)?;
    waits.iter().filter(|_| all).for_each(|(semaphore, value)| semaphore.forget_before(**value));
    Ok(())
}

pub fn signal_semaphore(device: Handle<Device>, info: &vk::SemaphoreSignalInfo) -> Result<()> {
    ffi::object::<Semaphore>(info.semaphore).signal(info.value, Mark::default());
    queue::advance(&device)
}

pub fn create_event(_: Handle<Device>, _: &vk::EventCreateInfo, _: Allocator, out: Out<Handle<Event>>) -> Result<()> {
    ffi::create(out, Event::default())
}

pub fn event_status(device: Handle<Device>, event: Handle<Event>) -> Result<()> {
    Err(if is_reached(&device, &event.0)? { vk::Result::EVENT_SET } else { vk::Result::EVENT_RESET }.into())
}

pub fn set_event(_: Handle<Device>, event: Handle<Event>) {
    event.0.lock().get_or_insert_default();
}

pub fn reset_event(_: Handle<Device>, event: Handle<Event>) {
    *event.0.lock() = None;
}
