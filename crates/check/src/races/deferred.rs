//! Accesses to a block's own shared memory that have been compared, and not yet recorded.
//!
//! Between two barriers a tile is usually only read, or only has atomics. The second barrier orders all of those before
//! what follows, so they need recording only if an access of another class comes first.

use std::ops::Range;

use super::{Class, Conflicts, Hit, Visit};
use crate::order::{BlockClocks, Standpoint};
use crate::shadow::{RegionId, Shadow};

const MOST_HITS: usize = 1 << 18;

struct Group {
    visit: Visit,
    page: u32,
    bytes: u16,
    hits: Range<usize>,
}

/// They are all of one class.
#[derive(Default)]
pub struct DeferredAccesses {
    groups: Vec<Group>,
    hits: Vec<Hit>,
}

impl DeferredAccesses {
    /// Whether such an access has no need to meet those that are here.
    pub fn admits(&self, visit: Visit) -> bool {
        visit.class != Class::Write
            && !visit.is_contestable
            && self.hits.len() < MOST_HITS
            && self.groups.last().is_none_or(|last| last.visit.class == visit.class)
    }

    #[inline]
    pub fn add(&mut self, visit: Visit, page: u32, (hits, bytes): (&[Hit], u16)) {
        self.groups.push(Group { visit, page, bytes, hits: self.hits.len()..self.hits.len() + hits.len() });
        self.hits.extend_from_slice(hits);
    }

    /// The witnesses may know more than they did at their time, so the threads must synchronise only as whole warps.
    #[inline(never)]
    pub fn record(&mut self, shadow: &mut Shadow, region: RegionId, order: &BlockClocks, standpoint: Standpoint) {
        for Group { visit, page, bytes, hits } in self.groups.drain(..) {
            let (page, commons) = shadow.page(region, page);
            page.spell_out(visit.class, standpoint.history, commons);
            for hits in order.by_witness(&self.hits[hits]) {
                let witness = &mut order.witness(standpoint, hits[0].thread());
                page.record(visit, (hits, bytes), witness, commons, &mut Conflicts::none(&mut Vec::new()));
            }
        }
        self.hits.clear();
    }

    pub fn forget(&mut self) {
        self.groups.clear();
        self.hits.clear();
    }
}
