//! Races whose read is by a spare thread.
//!
//! A compiler that fixes the block's size, as Triton and XLA do, may have more threads than elements. Each spare thread
//! loads a copy of an element and stores nothing, so it does no harm if the element's owner updates it in place.

use std::collections::BTreeMap;

use crate::races::Conflict;
use crate::sites::SiteId;

pub struct SpareThreads {
    warp_size: usize,
    /// By thread: whether it has written memory, or had any other effect.
    has_written: Vec<bool>,
    /// By warp: whether its lanes have seen each other's registers.
    has_exchanged: Vec<bool>,
    /// By the reading thread and the two sites: the first conflict, and how many there were.
    held: BTreeMap<(usize, [SiteId; 2]), (Conflict, u64)>,
}

impl SpareThreads {
    pub fn new(threads: usize, warp_size: usize) -> Self {
        let (has_written, has_exchanged) = (vec![false; threads], vec![false; threads.div_ceil(warp_size)]);
        Self { warp_size, has_written, has_exchanged, held: BTreeMap::new() }
    }

    pub fn note_write(&mut self, thread: usize) {
        self.has_written[thread] = true;
    }

    pub fn note_exchange(&mut self, warp: usize) {
        self.has_exchanged[warp] = true;
    }

    fn is_spare(&self, thread: usize) -> bool {
        let warp = thread / self.warp_size;
        let mut warps = self.has_written.chunks(self.warp_size);
        !(self.has_written[thread]
            || self.has_exchanged[warp] && warps.nth(warp).is_some_and(|all| all.contains(&true)))
    }

    /// Keeps a conflict until the block ends, if its reader has been spare so far. Says whether it did.
    pub fn hold(&mut self, reader: usize, conflict: Conflict) -> bool {
        let is_spare = self.is_spare(reader);
        if is_spare {
            self.held.entry((reader, [conflict.earlier.site(), conflict.later.site()])).or_insert((conflict, 0)).1 += 1;
        }
        is_spare
    }

    /// Those that were held, and whose reader has had an effect after all.
    pub fn races(&self) -> impl Iterator<Item = Conflict> {
        let real = self.held.iter().filter(|((reader, _), _)| !self.is_spare(*reader));
        real.flat_map(|(_, &(conflict, count))| (0..count).map(move |_| conflict))
    }
}
