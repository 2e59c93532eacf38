//! Storage for pinned and managed memory, which the host and kernels use at the same addresses.
//!
//! Kernels' accesses are checked against the allocations, so the guard gaps need no protection. The arena is opened in
//! large chunks, and neighbours share one mapping: Linux allows a process only 65,530.

use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rangemap::RangeSet;

use crate::arena::HOST;
use crate::pages::{self, intersect, round_in, round_out};

const CHUNK: u64 = 64 << 20;
/// From this size on, freed storage is closed at once, so that the host's stale pointers fault too.
const CLOSED_FROM: u64 = 2 << 20;

/// The addresses that are readable and writable. Its lock is held around every change to the arena.
static OPEN: LazyLock<Mutex<RangeSet<u64>>> = LazyLock::new(Mutex::default);

/// Zeroed storage in the arena, given back when dropped.
pub struct HostClaim(pub Range<u64>);

impl HostClaim {
    pub fn new(bytes: u64, align: u64) -> Option<Self> {
        let mut open = OPEN.lock();
        let start = HOST.claim(bytes, align)?;
        let chunks = intersect(&round_out(&(start..start + bytes), CHUNK), HOST.range());
        for closed in Vec::from_iter(open.gaps(&chunks)) {
            // SAFETY: the pages are the arena's.
            if !unsafe { pages::open(&closed) } {
                HOST.release(start);
                return None;
            }
            open.insert(closed);
        }
        Some(Self(start..start + bytes))
    }
}

impl Drop for HostClaim {
    fn drop(&mut self) {
        let (mut open, page) = (OPEN.lock(), pages::page_bytes());
        let (unclaimed, next) = HOST.release(self.0.start);
        let own_pages = intersect(&round_out(&self.0, page), &round_in(&unclaimed, page));
        // SAFETY: the pages hold nothing of another claim.
        unsafe { pages::zero(&self.0, &own_pages) };

        // The chunk that the next claim goes to stays open.
        let passed = unclaimed.start..if unclaimed.contains(&next) { next } else { unclaimed.end };
        let is_large = self.0.end - self.0.start >= CLOSED_FROM;
        for unused in is_large.then_some(own_pages).into_iter().chain([round_in(&passed, CHUNK)]) {
            // SAFETY: as above.
            if !unused.is_empty() && open.overlaps(&unused) && unsafe { pages::close(&unused) } {
                open.remove(unused);
            }
        }
    }
}
