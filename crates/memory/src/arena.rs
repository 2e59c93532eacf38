//! The addresses of allocations: one range for device memory and one for host-visible memory, both reserved on the host.
//!
//! Addresses are given out in rising order with guard gaps between them, and come round again only when the range is
//! used up, so overruns and stale pointers land on nothing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::pages;

const LARGEST: u64 = 1 << 40;
const SMALLEST: u64 = 1 << 24;
pub(super) const WIDE_GAP: u64 = 64 << 10;
const NARROW_GAP: u64 = 256;
const WORD_RANGE: u64 = 1 << 32;

/// Never accessible. Under an address-space limit, the storage behind its addresses needs room too.
static DEVICE: Arena = Arena::new(3, usize::MAX);
/// A wide gap gives even the smallest allocation a page of its own, so only so many get one.
pub(super) static HOST: Arena = Arena::new(16, 1 << 14);

pub(super) struct Arena {
    /// It takes at most the address-space limit divided by this.
    limit_divisor: u64,
    most_wide_gaps: usize,
    reserved: OnceLock<Range<u64>>,
    claims: Mutex<Claims>,
}

struct Claims {
    next: u64,
    ends: BTreeMap<u64, u64>,
}

/// Safe to call from a signal handler.
pub fn is_device_address(address: u64) -> bool {
    DEVICE.contains(address)
}

/// Whether only an allocation, of device memory or of pinned or managed memory, can be at the address. Safe to call from
/// a signal handler.
pub fn is_reserved_address(address: u64) -> bool {
    DEVICE.contains(address) || HOST.contains(address)
}

impl Arena {
    const fn new(limit_divisor: u64, most_wide_gaps: usize) -> Self {
        let claims = Mutex::new(Claims { next: 0, ends: BTreeMap::new() });
        Self { limit_divisor, most_wide_gaps, reserved: OnceLock::new(), claims }
    }

    fn contains(&self, address: u64) -> bool {
        self.reserved.get().is_some_and(|range| range.contains(&address))
    }

    pub fn range(&self) -> &Range<u64> {
        self.reserved.get_or_init(|| {
            let most = LARGEST.min(pages::address_space_limit() / self.limit_divisor) / SMALLEST * SMALLEST;
            let sizes = std::iter::successors(Some(most), |bytes| Some(bytes / 2));
            sizes.take_while(|bytes| *bytes >= SMALLEST).find_map(pages::reserve).unwrap_or(0..0)
        })
    }

    /// Wide gaps may take a sixteenth of the range. After that, a gap is about a sixteenth of its allocation.
    fn gap(&self, live: usize, bytes: u64) -> u64 {
        let affordable = (self.range().end - self.range().start) / 16 / (2 * WIDE_GAP);
        let is_wide = live < self.most_wide_gaps.min(affordable as usize);
        if is_wide { WIDE_GAP } else { (bytes / 16).clamp(NARROW_GAP, WIDE_GAP).next_power_of_two() }
    }

    pub fn claim(&self, bytes: u64, align: u64) -> Option<u64> {
        let (reserved, mut claims) = (self.range(), self.claims.lock());
        let gap = self.gap(claims.ends.len(), bytes);
        let first_fit = |mut from: u64| loop {
            let mut start = (from + gap).next_multiple_of(gap.max(align));
            // Accesses are fastest when all lanes' addresses share their high word.
            if bytes <= WORD_RANGE
                && start % WORD_RANGE + bytes > WORD_RANGE
                && reserved.end - reserved.start == LARGEST
            {
                start = start.next_multiple_of(WORD_RANGE);
            }
            let end = start.checked_add(bytes)?.checked_add(gap).filter(|end| *end <= reserved.end)?;
            match claims.ends.range(..end).next_back() {
                Some((_, &taken_to)) if taken_to + gap > start => from = taken_to,
                _ => return Some(start),
            }
        };
        // The first sixteenth stays empty while it can, to catch negative indices.
        let fresh = claims.next.max(reserved.start + (reserved.end - reserved.start) / 16);
        let start = first_fit(fresh).or_else(|| first_fit(reserved.start))?;
        claims.next = start + bytes;
        claims.ends.insert(start, start + bytes);
        Some(start)
    }

    /// Gives the unclaimed addresses around the claim, and the address from which the next claim is sought.
    pub fn release(&self, start: u64) -> (Range<u64>, u64) {
        let mut claims = self.claims.lock();
        claims.ends.remove(&start);
        let before = claims.ends.range(..start).next_back().map_or(self.range().start, |(_, end)| *end);
        let after = claims.ends.range(start..).next().map_or(self.range().end, |(start, _)| *start);
        (before..after, claims.next)
    }
}

/// A range of device addresses, given back when dropped.
pub struct Claim(pub u64);

impl Claim {
    /// `align` is a power of two.
    pub fn new(bytes: u64, align: u64) -> Option<Self> {
        DEVICE.claim(bytes, align).map(Self)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        DEVICE.release(self.0);
    }
}
