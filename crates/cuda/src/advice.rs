//! What the program has said about its managed memory, page by page. It changes no result.

use std::ffi::c_int;
use std::ops::Range;

use rangemap::RangeMap;

use crate::abi::Address;

const PAGE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Device,
    Host,
    NumaNode(c_int),
}

#[derive(Default)]
pub struct Advice {
    pub read_mostly: Pages<()>,
    pub preferred: Pages<Location>,
    pub accessed_by_device: Pages<()>,
    pub accessed_by_host: Pages<()>,
    pub prefetched: Pages<Location>,
}

impl Advice {
    pub fn forget(&mut self, range: &Range<Address>) {
        for flags in [&mut self.read_mostly, &mut self.accessed_by_device, &mut self.accessed_by_host] {
            flags.set(range, None);
        }
        self.preferred.set(range, None);
        self.prefetched.set(range, None);
    }
}

pub struct Pages<T>(RangeMap<u64, T>);

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self(RangeMap::new())
    }
}

/// Ranges are of addresses, and never empty. Each takes in every page that it touches.
impl<T: Copy + Eq> Pages<T> {
    pub fn set(&mut self, range: &Range<Address>, value: Option<T>) {
        match value {
            Some(value) => self.0.insert(pages(range), value),
            None => self.0.remove(pages(range)),
        }
    }

    /// The value that all the pages have, if they do.
    pub fn common(&self, range: &Range<Address>) -> Option<T> {
        let pages = pages(range);
        self.0.get_key_value(&pages.start).filter(|(run, _)| run.end >= pages.end).map(|(_, value)| *value)
    }
}

fn pages(range: &Range<Address>) -> Range<u64> {
    range.start / PAGE..range.end.div_ceil(PAGE)
}
