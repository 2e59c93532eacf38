//! An event that processes share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{SharedFile, Ticket, new_file};
use crate::device::Queue;
use crate::platform::{Result, ensure};

/// Two counts: how often it has been recorded, and the last of those that its stream has reached.
pub struct SharedEvent(SharedFile);

impl SharedEvent {
    pub fn new() -> Result<Self> {
        SharedFile::of(new_file(size_of::<[u64; 2]>() as u64)?).map(Self)
    }

    pub fn open(ticket: Ticket) -> Result<Self> {
        let shared = SharedFile::open(ticket.check_is_foreign()?)?;
        ensure(shared.mapping.bytes() == size_of::<[u64; 2]>() as u64).map(|()| Self(shared))
    }

    pub fn ticket(&self) -> Ticket {
        self.0.ticket()
    }

    fn counts(&self) -> &[AtomicU64; 2] {
        // SAFETY: the mapping holds them, and all processes use them atomically.
        unsafe { &*self.0.mapping.at(0).cast() }
    }

    pub(crate) fn record(self: &Arc<Self>, queue: &Queue) -> Result<()> {
        let (event, number) = (self.clone(), self.counts()[0].fetch_add(1, Ordering::SeqCst) + 1);
        Ok(queue.call(move |_| _ = event.counts()[1].fetch_max(number, Ordering::SeqCst))?)
    }

    /// Gives the test of whether its last recording so far is complete.
    pub(crate) fn completion(self: &Arc<Self>) -> impl Fn() -> bool + use<> {
        let (event, number) = (self.clone(), self.counts()[0].load(Ordering::SeqCst));
        move || event.counts()[1].load(Ordering::SeqCst) >= number
    }

    pub(crate) fn hold(self: &Arc<Self>, queue: &Queue) -> Result<()> {
        Ok(queue.wait_until(self.completion(), None)?)
    }
}
