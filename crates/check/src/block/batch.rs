//! A step's accesses, grouped by the page of shadow memory that they are in.

use std::ops::Range;

use softwarp_ir::Space;

use crate::races::{Conflict, Hit, Run};
use crate::shadow::{PAGE, RegionId, Shadow, by_page};

/// A step's accesses, in the order of their lanes.
#[derive(Default)]
pub struct Batch {
    pub hits: Vec<Hit>,
    pub groups: Vec<HitGroup>,
    /// Lanes, and their addresses in local memory.
    pub local: Vec<(usize, u32)>,
    pub bad: Vec<BadLane>,
    pub conflicts: Vec<Conflict>,
}

/// A lane's access that is out of bounds or misaligned.
#[derive(Clone, Copy)]
pub struct BadLane {
    pub lane: usize,
    pub space: Space,
    pub address: u64,
    pub bytes: u64,
}

/// Consecutive hits in one page.
#[derive(Clone)]
pub struct HitGroup {
    pub region: RegionId,
    pub page: u32,
    pub bytes: u16,
    /// The bytes of the access that lie in the page before.
    pub skipped: u16,
    pub hits: Range<usize>,
}

impl Batch {
    /// Whether none of its pages has an undefined byte.
    pub fn is_in_defined_pages(&self, shadow: &mut Shadow) -> bool {
        self.groups.iter().all(|group| shadow.page(group.region, group.page).0.definedness.undefined == 0)
    }

    /// Whether none of its own bytes is undefined.
    pub fn is_defined(&self, shadow: &mut Shadow) -> bool {
        self.groups.iter().all(|group| {
            let known = &shadow.page(group.region, group.page).0.definedness;
            known.are_defined(&self.hits[group.hits.clone()], group.bytes)
        })
    }

    pub fn define(&self, shadow: &mut Shadow) {
        for group in &self.groups {
            let known = &mut shadow.page(group.region, group.page).0.definedness;
            Run::all(&self.hits[group.hits.clone()]).for_each(|run| known.define_run(run, group.bytes));
        }
    }

    pub fn clear(&mut self) {
        self.hits.clear();
        self.groups.clear();
        self.local.clear();
        self.bad.clear();
    }

    /// Adds a small range to the last page's hits if it can, so that they are all compared in one visit.
    pub fn add_element(&mut self, region: RegionId, range: Range<u64>, thread: u16) {
        let (page, offset, bytes) = (range.start / PAGE, range.start % PAGE, range.end - range.start);
        let is_alike =
            |last: &&mut HitGroup| (last.region, last.page.into(), last.bytes.into()) == (region, page, bytes);
        match self.groups.last_mut().filter(is_alike).filter(|_| offset + bytes <= PAGE) {
            Some(last) => {
                last.hits.end += 1;
                self.hits.push(Hit::new(offset as u16, thread));
            }
            None => self.add_range(region, range, thread),
        }
    }

    pub fn add_range(&mut self, region: RegionId, range: Range<u64>, thread: u16) {
        let mut skipped = 0u16;
        for (page, offset, bytes) in by_page(range) {
            self.groups.push(HitGroup { region, page, bytes, skipped, hits: self.hits.len()..self.hits.len() + 1 });
            self.hits.push(Hit::new(offset, thread));
            skipped = skipped.wrapping_add(bytes);
        }
    }
}
