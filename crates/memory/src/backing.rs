//! Zeroed host storage, which takes physical memory only where it is written.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::arena::WIDE_GAP;
use crate::host_arena::HostClaim;
use crate::pages;

/// From this size on, the storage of device memory is a mapping of its own.
const MAPPED_FROM: u64 = 64 << 10;
const HUGE_PAGE: u64 = 2 << 20;
/// Huge pages make the first touch of dense data several times faster, and sparse data 512 times
/// larger, so only this many bytes ask for them.
const HUGE_PAGE_BUDGET: u64 = 1 << 30;
/// Clearing this much gives the pages back instead.
const RELEASED_FROM: usize = 64 << 20;

static ON_HUGE_PAGES: AtomicU64 = AtomicU64::new(0);

pub struct Backing {
    start: *mut u8,
    source: BackingKind,
    /// Its share of the budget for huge pages.
    huge_bytes: u64,
}

enum BackingKind {
    Heap(Layout),
    Mapping(Range<u64>),
    Arena { _claim: HostClaim },
    Program,
    Lent { _lender: Lender },
}

/// Keeps storage alive.
pub type Lender = std::sync::Arc<dyn Send + Sync>;

// SAFETY: this is plain memory with no tie to a thread. Simulated threads race on it as they would
// on a card, through raw pointers only: the comment of `exec`'s `access` says why that is harmless.
unsafe impl Send for Backing {}
// SAFETY: as for `Send`.
unsafe impl Sync for Backing {}

impl Backing {
    /// For device memory, whose addresses are elsewhere. `align` is at most a page.
    pub fn for_device(bytes: u64, align: u64) -> Option<Self> {
        if bytes >= MAPPED_FROM {
            return Self::mapping(bytes, 0);
        }
        let layout = Layout::from_size_align(bytes.max(1) as usize, align as usize).ok()?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        (!start.is_null()).then(|| Self { start, source: BackingKind::Heap(layout), huge_bytes: 0 })
    }

    /// For pinned or managed memory, with a guard gap on each side. `align` is at most a page.
    pub fn for_host(bytes: u64, align: u64) -> Option<Self> {
        match HostClaim::new(bytes.max(1), align) {
            Some(claim) => Some(Self::on_pages(claim.0.clone(), BackingKind::Arena { _claim: claim })),
            // The arena is small under an address-space limit.
            None => Self::mapping(bytes, WIDE_GAP),
        }
    }

    fn mapping(bytes: u64, gap: u64) -> Option<Self> {
        let mapped = pages::reserve(bytes.checked_add(2 * gap)?)?;
        // SAFETY: they have just been reserved.
        let is_open = unsafe { pages::open(&mapped) };
        Some(Self::on_pages(mapped.start + gap..mapped.end - gap, BackingKind::Mapping(mapped))).filter(|_| is_open)
    }

    fn on_pages(range: Range<u64>, source: BackingKind) -> Self {
        let bytes = range.end - range.start;
        let within_budget = |used: u64| used.checked_add(bytes).filter(|used| *used <= HUGE_PAGE_BUDGET);
        let is_huge = bytes >= HUGE_PAGE
            && ON_HUGE_PAGES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_budget).is_ok();
        if is_huge {
            pages::advise_huge(&range, true);
        }
        Self { start: pages::pointer(range.start), source, huge_bytes: if is_huge { bytes } else { 0 } }
    }

    pub fn of_program(start: *mut u8) -> Self {
        Self { start, source: BackingKind::Program, huge_bytes: 0 }
    }

    pub fn lent(start: *mut u8, lender: Lender) -> Self {
        Self { start, source: BackingKind::Lent { _lender: lender }, huge_bytes: 0 }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// # Safety
    ///
    /// The range must lie in the storage.
    pub unsafe fn fill(&self, range: Range<usize>, byte: u8) {
        let is_ours = matches!(self.source, BackingKind::Mapping(_) | BackingKind::Arena { .. });
        if byte == 0 && range.len() >= RELEASED_FROM && is_ours {
            let bytes = (self.start.addr() + range.start) as u64..(self.start.addr() + range.end) as u64;
            // SAFETY: the caller's promise, and the pages lie in the range.
            unsafe { pages::zero(&bytes, &pages::round_in(&bytes, HUGE_PAGE)) };
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.start.add(range.start).write_bytes(byte, range.len()) };
        }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        ON_HUGE_PAGES.fetch_sub(self.huge_bytes, Ordering::Relaxed);
        match &self.source {
            // SAFETY: `for_device` allocated it with this layout.
            BackingKind::Heap(layout) => unsafe { alloc::dealloc(self.start, *layout) },
            // SAFETY: `mapping` reserved exactly these pages.
            BackingKind::Mapping(mapped) => unsafe { pages::unmap(mapped) },
            BackingKind::Arena { .. } | BackingKind::Program | BackingKind::Lent { .. } => {}
        }
    }
}
