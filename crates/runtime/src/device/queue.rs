//! Queues and fences: what streams and events are to a device.

use std::sync::Arc;
use std::time::Duration;

use softwarp_check::{Checker, CopyKind, StreamId};
use softwarp_memory::Permission::{Read, ReadWrite};
use softwarp_timing::Endpoint;

use crate::device::region::BoundRegion;
use crate::device::routine::RoutineJob;
use crate::device::scheduler::Scheduler;
use crate::device::scheduler::commands::{Completion, DEFAULT_STREAM, Task, Traffic};
use crate::device::{Device, Executor, Kernel, Launch, Region, Result, Routine};
use crate::process::{for_device, poll};

/// How a stream is ordered with the default stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamKind {
    /// It waits for the default stream's earlier work, and the default stream waits for its.
    Blocking,
    /// It is not ordered with the default stream.
    NonBlocking,
}

/// Work that runs in order, while the host and other streams go on.
#[derive(Clone)]
pub struct Queue {
    device: Device,
    id: u64,
    kind: StreamKind,
}

impl Queue {
    pub(crate) fn default_of(device: &Device) -> Self {
        Self { device: device.clone(), id: DEFAULT_STREAM, kind: StreamKind::Blocking }
    }

    pub(crate) fn create(device: &Device, kind: StreamKind) -> Self {
        Self { device: device.clone(), id: device.0.scheduler.new_stream_id(), kind }
    }

    /// The queue that is serialised with every other of the device, blocking or not. It is for fences only.
    pub fn barrier_of(device: &Device) -> Self {
        Self { device: device.clone(), id: StreamId::BARRIER, kind: StreamKind::NonBlocking }
    }

    /// One that starts once `parent` is complete, and that the program's streams know nothing of.
    pub(crate) fn for_children(parent: &Fence) -> Self {
        let (device, kind) = (parent.device.clone(), StreamKind::NonBlocking);
        let queue = Self { id: device.0.scheduler.new_nested_stream_id(), device, kind };
        queue.scheduler().submit(queue.id, kind, Task::Await(parent.completion()));
        queue
    }

    /// 0 for the default stream. The others count up from 1.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    fn scheduler(&self) -> &Arc<Scheduler> {
        &self.device.0.scheduler
    }

    pub(crate) fn checked(&self) -> Option<(&Arc<Checker>, StreamId)> {
        self.scheduler().checking.as_ref().map(|checking| (&checking.checker, checking.id(self.id, self.kind)))
    }

    /// Makes a copy's region report its accesses to the checker or the debugger.
    fn observed(&self, region: BoundRegion, kind: CopyKind) -> BoundRegion {
        let debugger = || Some(self.device.0.debugger.clone()? as _);
        region.observed(self.checked().map(|(checker, id)| checker.copy_observer(id, kind)).or_else(debugger))
    }

    fn submit(&self, task: Task) -> Result<()> {
        self.device.status()?;
        self.scheduler().submit(self.id, self.kind, task);
        Ok(())
    }

    pub(super) fn run_here(&self, traffic: Traffic, work: impl FnOnce()) -> Result<()> {
        self.scheduler().run_here(self.id, self.kind, traffic, work)
    }

    /// Starts a kernel. Each argument has the bytes of one parameter.
    pub fn launch(&self, kernel: &Kernel, launch: Launch, arguments: &[&[u8]]) -> Result<()> {
        self.device.status()?;
        self.submit(Task::Kernel(Arc::new(kernel.job(self, launch, arguments)?)))
    }

    /// Starts a library call.
    pub fn run(&self, routine: &Routine) -> Result<()> {
        self.device.status()?;
        let job = RoutineJob::new(self, routine);
        match routine.executor {
            Executor::Device => self.submit(Task::Routine(Arc::new(job))),
            Executor::Caller => self.scheduler().run_routine_here(self.kind, job),
        }
    }

    /// Starts a copy between two regions of the same extent.
    pub fn copy(&self, to: Region, from: Region) -> Result<()> {
        let Some((to, from)) = BoundRegion::pair(&self.device, to, from)? else { return self.device.status() };
        let (traffic, to) = (to.traffic(to.place(), Some(from.place())), self.observed(to, CopyKind::Plain));
        self.submit(Task::Transfer(Box::new(move || to.copy_from(&from)), traffic))
    }

    /// Starts to repeat a pattern over a region. A row holds the pattern a whole number of times.
    pub fn fill(&self, region: Region, pattern: &[u8]) -> Result<()> {
        self.fill_as(CopyKind::Plain, region, pattern)
    }

    /// Writes a word that other streams may wait for.
    pub(crate) fn write_value(&self, address: u64, value: &[u8]) -> Result<()> {
        self.fill_as(CopyKind::Value, Region::linear(address, value.len() as u64), value)
    }

    fn fill_as(&self, kind: CopyKind, region: Region, pattern: &[u8]) -> Result<()> {
        let Some(region) = BoundRegion::new(&self.device, region, ReadWrite)? else { return self.device.status() };
        let (traffic, pattern, region) =
            (region.traffic(region.place(), None), pattern.to_vec(), self.observed(region, kind));
        self.submit(Task::Transfer(Box::new(move || region.fill(&pattern)), traffic))
    }

    /// Does something brief in the stream's order, in no simulated time. It is skipped after a fault.
    pub fn then(&self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        self.submit(Task::Transfer(Box::new(work), Traffic::None))
    }

    /// Moves managed memory to the device or to the host, which only takes simulated time.
    pub fn prefetch(&self, address: u64, bytes: u64, to_device: bool) -> Result<()> {
        let region = BoundRegion::new(&self.device, Region::linear(address, bytes), Read)?;
        let Some(region) = region.filter(|_| self.device.0.selection.is_some()) else { return Ok(()) };
        self.submit(Task::Transfer(
            Box::new(|| ()),
            Traffic::Prefetch { physical: region.physical(), bytes, to_device },
        ))
    }

    /// Copies bytes to a region, after earlier work. It does not wait for that work.
    pub fn write(&self, to: Region, bytes: &[u8]) -> Result<()> {
        let Some(to) = BoundRegion::holding(&self.device, to, bytes.len(), ReadWrite)? else {
            return self.device.status();
        };
        let (traffic, to) =
            (to.traffic(to.place(), Some(Endpoint::Pageable)), self.observed(to, CopyKind::PageableUpload));
        if self.scheduler().has_nothing_ahead(self.id, self.kind) {
            return self.run_here(traffic, || to.write(bytes));
        }
        let staged = bytes.to_vec();
        self.submit(Task::Transfer(Box::new(move || to.write(&staged)), traffic))
    }

    /// Waits for earlier work, and then copies a region's bytes out.
    pub fn read(&self, from: Region, bytes: &mut [u8]) -> Result<()> {
        let Some(from) = BoundRegion::holding(&self.device, from, bytes.len(), Read)? else {
            return self.device.status();
        };
        let (traffic, from) =
            (from.traffic(Endpoint::Pageable, Some(from.place())), self.observed(from, CopyKind::Plain));
        self.run_here(traffic, || from.read(bytes))?;
        self.scheduler().learn_of_stream(self.id, self.kind);
        Ok(())
    }

    /// Starts a copy to a region, of the bytes that `source` gives when the copy's turn comes.
    pub fn write_later(&self, to: Region, source: impl FnOnce() -> Vec<u8> + Send + 'static) -> Result<()> {
        let Some(to) = BoundRegion::new(&self.device, to, ReadWrite)? else { return self.device.status() };
        let (traffic, to) = (to.traffic(to.place(), Some(Endpoint::Pageable)), self.observed(to, CopyKind::Plain));
        self.submit(Task::Transfer(Box::new(move || to.write(&source())), traffic))
    }

    /// Starts a copy from a region, whose bytes go to `sink`.
    pub fn read_later(&self, from: Region, sink: impl FnOnce(Vec<u8>) + Send + 'static) -> Result<()> {
        let Some(from) = BoundRegion::new(&self.device, from, Read)? else { return self.device.status() };
        let (traffic, from) =
            (from.traffic(Endpoint::Pageable, Some(from.place())), self.observed(from, CopyKind::Plain));
        let read = move || {
            let mut bytes = vec![0; from.bytes() as usize];
            from.read(&mut bytes);
            sink(bytes);
        };
        self.submit(Task::Transfer(Box::new(read), traffic))
    }

    /// Calls a function on another host thread after earlier work, with the device's status.
    /// Later work waits for it.
    pub fn call(&self, function: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        let checked = self.checked().map(|(checker, id)| (checker.clone(), id));
        self.submit(Task::Host(Box::new(move |status| match checked {
            Some((checker, id)) => checker.call_host(id, || function(status)),
            None => function(status),
        })))
    }

    /// Holds later work until a condition holds. If that is about a `word`, at an address and of so many bytes, the
    /// stream acquires what has been released through it. Otherwise it is another process's doing.
    pub(crate) fn wait_until(&self, holds: impl Fn() -> bool + Send + 'static, word: Option<(u64, u64)>) -> Result<()> {
        let (scheduler, stream) = (self.scheduler().clone(), self.id);
        let wait = move || for_device(|| poll(|| scheduler.poll_condition(stream, &holds)));
        let Some((address, bytes)) = word else { return self.call(move |_| wait()) };
        let checked = self.checked().map(|(checker, id)| (checker.clone(), id, checker.call()));
        self.submit(Task::Host(Box::new(move |_| {
            wait();
            checked.into_iter().for_each(|(checker, id, call)| checker.value_arrived(id, address, bytes, call));
        })))
    }

    /// Tells `check` that an allocation is made at this point in the stream.
    pub(crate) fn note_allocation(&self, address: u64) -> Result<()> {
        self.checked().map_or(Ok(()), |(checker, id)| self.then(checker.allocation_in(id, address)))
    }

    /// Frees an allocation at its turn, by dropping what keeps it.
    pub(crate) fn free(&self, address: u64, keeper: impl Send + 'static) -> Result<()> {
        let check = self.checked().map(|(checker, id)| checker.free_in(id, address));
        self.then(move || {
            check.into_iter().for_each(|check| check());
            drop(keeper);
        })
    }

    /// Marks the end of the work submitted so far.
    pub fn record(&self) -> Fence {
        let completion = self.scheduler().submit(self.id, self.kind, Task::Marker);
        Fence { device: self.device.clone(), completion }
    }

    /// Holds later work until a fence of any device of the address space is complete. That device reports its own fault.
    pub fn wait_for(&self, fence: &Fence) -> Result<()> {
        let Fence { device, completion } = fence.clone();
        if self.device.is(&device) || completion.is_done() {
            return self.submit(Task::Await(completion));
        }
        let checked = self.checked().map(|(checker, id)| (checker.clone(), id));
        self.submit(Task::AwaitPeer(Box::new(move |_| {
            device.0.scheduler.wait_as_peer(&completion);
            if let Some(((checker, id), known)) = checked.zip(completion.known()) {
                checker.order_after(id, known.clone());
            }
        })))
    }

    pub fn synchronize(&self) -> Result<()> {
        self.scheduler().wait_for_stream(self.id, self.kind)
    }

    /// The same, without ordering the host for `check`.
    pub(crate) fn wait_unobserved(&self) -> Result<()> {
        self.scheduler().wait_for_stream_unobserved(self.id, self.kind)
    }

    pub fn is_idle(&self) -> Result<bool> {
        let idle = self.scheduler().is_idle(self.id, self.kind);
        self.device.status().map(|()| idle)
    }
}

/// A point in a queue, which is complete once the work before it has ended.
#[derive(Clone)]
pub struct Fence {
    device: Device,
    completion: Arc<Completion>,
}

impl Fence {
    /// One that is in no queue yet.
    pub(crate) fn pending(device: &Device) -> Self {
        Self { device: device.clone(), completion: Arc::default() }
    }

    pub(crate) fn completion(&self) -> Arc<Completion> {
        self.completion.clone()
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn is_complete(&self) -> Result<bool> {
        // A fault is stored before the work after it completes, so it has to be read second.
        let complete = self.device.0.scheduler.is_complete(&self.completion);
        self.device.status().map(|()| complete)
    }

    pub fn wait(&self) -> Result<()> {
        self.device.0.scheduler.wait_for(&self.completion)
    }

    /// When the stream reached it, from the device's creation.
    pub fn time(&self) -> Option<Duration> {
        self.device.0.scheduler.time_of(&self.completion)
    }
}
