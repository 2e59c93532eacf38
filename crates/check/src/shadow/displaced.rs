//! The unordered accesses that a cell's two epochs have no room for, as a list for each cell. Lists are made only where
//! the two cannot stand for the rest: see [`crate::races`].
//!
//! All lists share one ring of entries and one allowance of comparisons, so they cost a bounded memory and a time in
//! proportion to the accesses.

use std::collections::VecDeque;

use crate::clock::Tick;
use crate::history::Stamp;

const MOST_ENTRIES: usize = 1 << 20;
const FIRST_COMPARISONS: usize = 1 << 22;
const COMPARISONS_PER_ACCESS: usize = 8;

/// Accesses of one instruction to one cell, by evenly spaced threads.
#[derive(Clone, Copy)]
struct Entry {
    first: Stamp,
    step: u16,
    count: u16,
    /// The base-2 logarithm of the cell's bytes. The cells that it has been split into share the entry.
    shift: u8,
    /// The number of the entry before it, or 0.
    earlier: u32,
}

#[derive(Default)]
pub struct DisplacedRing {
    entries: VecDeque<Entry>,
    /// Entries count from 1, and so many have left the ring.
    dropped: u32,
    compared: usize,
    accesses: usize,
}

/// One class's lists in a page.
#[derive(Clone, Default)]
pub struct DisplacedLists {
    /// For each cell, the number of its latest entry.
    heads: Vec<u32>,
    shift: u8,
    /// No stamp is later.
    pub newest: Tick,
}

impl DisplacedRing {
    fn index(&self, number: u32) -> Option<usize> {
        number.checked_sub(self.dropped + 1).map(|index| index as usize)
    }

    pub fn count_accesses(&mut self, count: usize) {
        self.accesses += count;
    }
}

impl DisplacedLists {
    /// `shift` is never more than it was before.
    pub fn add(&mut self, ring: &mut DisplacedRing, page_bytes: u16, (cell, shift): (usize, u8), stamp: Stamp) {
        if self.heads.is_empty() || shift < self.shift {
            let head = |cell: usize| self.heads.get(cell << shift >> self.shift).copied().unwrap_or(0);
            (self.heads, self.shift) = ((0..usize::from(page_bytes).div_ceil(1 << shift)).map(head).collect(), shift);
        }
        self.newest = self.newest.max(stamp.tick());
        if let Some(last) = ring.index(self.heads[cell]).map(|index| &mut ring.entries[index])
            && (last.shift, last.first.tick(), last.first.site()) == (shift, stamp.tick(), stamp.site())
            && let Some(distance @ 1..) = stamp.thread().checked_sub(last.first.thread())
            && (last.count == 1 || distance == usize::from(last.step * last.count))
        {
            (last.step, last.count) = (distance as u16 / last.count, last.count + 1);
            return;
        }
        let Some(number) = (ring.dropped + 1).checked_add(ring.entries.len() as u32).filter(|it| *it < u32::MAX) else {
            return;
        };
        if ring.entries.len() == MOST_ENTRIES {
            ring.entries.pop_front();
            ring.dropped += 1;
        }
        let earlier = std::mem::replace(&mut self.heads[cell], number);
        ring.entries.push_back(Entry { first: stamp, step: 0, count: 1, shift, earlier });
    }

    /// Gives `is_racing` the stamps after `floor` of some bytes, each with its cell's offset, until it has had enough.
    /// If it `consumes` them, the access takes their place, and they are forgotten unless one races.
    pub fn compare(
        &mut self,
        ring: &mut DisplacedRing,
        (offset, bytes): (u16, u16),
        (floor, consumes): (Tick, bool),
        mut is_racing: impl FnMut(Stamp, u16) -> bool,
    ) {
        for cell in usize::from(offset) >> self.shift..=usize::from(offset + bytes - 1) >> self.shift {
            let (mut next, mut has_raced) = (self.heads[cell], false);
            while let Some(Entry { first, step, count, earlier, .. }) =
                ring.index(next).map(|index| ring.entries[index])
            {
                if first.tick() <= floor
                    || has_raced
                    || ring.compared > FIRST_COMPARISONS + COMPARISONS_PER_ACCESS * ring.accesses
                {
                    break;
                }
                ring.compared += usize::from(count);
                let mut stamps = (0..count).map(|index| Stamp(first.0 + u64::from(step * index)));
                (next, has_raced) = (earlier, stamps.any(|stamp| is_racing(stamp, (cell << self.shift) as u16)));
            }
            if consumes && !has_raced && usize::from(bytes) >> self.shift != 0 {
                self.heads[cell] = 0;
            }
        }
    }

    /// Gives back its memory if all its entries have left the ring.
    pub fn trim(&mut self, ring: &DisplacedRing) {
        if self.heads.iter().all(|head| ring.index(*head).is_none()) {
            *self = Self::default();
        }
    }
}
