//! What the program has said about a managed allocation, page by page. It changes no result.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeMap;

use super::MemoryLocation;
use crate::device::Allocation;
use crate::platform::{Address, Context, Result, Stream, ensure};

const PAGE: u64 = 4096;

#[derive(Default)]
pub struct Advice {
    pub read_mostly: Pages<()>,
    pub preferred: Pages<MemoryLocation>,
    pub accessed_by: BTreeMap<MemoryLocation, Pages<()>>,
    pub prefetched: Pages<MemoryLocation>,
    pub coarse_grained: Pages<()>,
}

pub struct Pages<T>(RangeMap<u64, T>);

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self(RangeMap::new())
    }
}

/// Ranges are of bytes from the start of the allocation, and never empty. Each takes in every page that it touches.
impl<T: Copy + Eq> Pages<T> {
    pub fn set(&mut self, range: &Range<u64>, value: Option<T>) {
        match value {
            Some(value) => self.0.insert(pages(range), value),
            None => self.0.remove(pages(range)),
        }
    }

    pub fn any(&self, range: &Range<u64>) -> bool {
        self.0.overlaps(&pages(range))
    }

    /// The value that all the pages have, if they do.
    pub fn common(&self, range: &Range<u64>) -> Option<T> {
        let pages = pages(range);
        self.0.get_key_value(&pages.start).filter(|(span, _)| span.end >= pages.end).map(|(_, value)| *value)
    }
}

impl Context {
    pub fn managed_at(&self, address: Address) -> Result<Allocation> {
        self.allocation_at(address).and_then(|found| ensure(found.kind.is_managed()).map(|()| found))
    }

    /// Gives `visit` the advice on the managed allocation that holds the bytes, and their range within it.
    pub fn with_advice<T>(
        &self,
        address: Address,
        bytes: u64,
        visit: impl FnOnce(&mut Advice, &Range<u64>) -> Result<T>,
    ) -> Result<T> {
        let allocation = self.managed_at(address)?;
        let offset = address - allocation.address;
        ensure(bytes != 0 && bytes <= allocation.bytes - offset)?;
        visit(self.platform.allocations.advice.lock().entry(allocation.address).or_default(), &(offset..offset + bytes))
    }

    /// The host and the devices share managed pages, so it only takes simulated time.
    pub fn prefetch(&self, stream: &Stream, address: Address, bytes: u64, to: MemoryLocation) -> Result<()> {
        let queue = stream.outside_capture()?;
        self.with_advice(address, bytes, |advice, range| {
            advice.prefetched.set(range, Some(to));
            Ok(())
        })?;
        Ok(queue.prefetch(address, bytes, to == MemoryLocation::Device(stream.context.ordinal))?)
    }
}

fn pages(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE..range.end.div_ceil(PAGE)
}
