//! Streams and events.

use std::time::Duration;

use softwarp_runtime::device::{Fence, Queue};

use crate::{Kernel, Launch, Region, Result};

/// Work that runs in order, while the host and other streams go on.
#[derive(Clone)]
pub struct Stream(pub(crate) Queue);

impl Stream {
    /// 0 for the default stream. The others count up from 1.
    pub fn id(&self) -> u64 {
        self.0.id()
    }

    /// Starts a kernel. Each argument has the bytes of one parameter.
    pub fn launch(&self, kernel: &Kernel, launch: Launch, arguments: &[&[u8]]) -> Result<()> {
        self.0.launch(&kernel.0, launch, arguments)
    }

    /// Starts a copy between two regions of the same extent.
    pub fn copy(&self, to: Region, from: Region) -> Result<()> {
        self.0.copy(to, from)
    }

    /// Starts to set every byte of a region.
    pub fn fill(&self, region: Region, byte: u8) -> Result<()> {
        self.0.fill(region, &[byte])
    }

    /// Copies bytes to a region, after earlier work. It does not wait for that work.
    pub fn write(&self, to: Region, bytes: &[u8]) -> Result<()> {
        self.0.write(to, bytes)
    }

    /// Waits for earlier work, and then copies a region's bytes out.
    pub fn read(&self, from: Region, bytes: &mut [u8]) -> Result<()> {
        self.0.read(from, bytes)
    }

    /// Calls a function on another host thread after earlier work, with the device's status.
    /// Later work waits for it.
    pub fn call(&self, function: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        self.0.call(function)
    }

    /// Marks the end of the work submitted so far.
    pub fn record(&self) -> Event {
        Event(self.0.record())
    }

    /// Holds later work until an event of the same device is complete.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.0.device().owns(event.0.device(), "event")?;
        self.0.wait_for(&event.0)
    }

    /// Waits for the work submitted so far.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    /// Whether the work submitted so far has ended. It does not wait.
    pub fn is_idle(&self) -> Result<bool> {
        self.0.is_idle()
    }
}

/// A point in a stream.
#[derive(Clone)]
pub struct Event(Fence);

impl Event {
    /// Whether the stream has reached it. It does not wait.
    pub fn is_complete(&self) -> Result<bool> {
        self.0.is_complete()
    }

    /// Waits until the stream has reached it.
    pub fn wait(&self) -> Result<()> {
        self.0.wait()
    }

    /// When the stream reached it, from the device's creation.
    pub fn time(&self) -> Option<Duration> {
        self.0.time()
    }
}
