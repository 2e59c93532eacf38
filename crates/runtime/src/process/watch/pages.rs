//! The protection that each watched page has now.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rangemap::{RangeMap, RangeSet};
use softwarp_check::{OpenedPages, PageGuard, Protection};
use softwarp_memory::intersect;

/// Each is a mapping, and the program needs most of the 65,530 that Linux allows.
const MOST_RANGES: usize = 20_000;

#[derive(Default)]
pub struct Pages {
    pub adopted: RangeSet<u64>,
    /// Those that are not open.
    protected: RangeMap<u64, Protection>,
    /// Since the checker last asked: those that were opened, and those where the host may write unseen as well.
    opened: [RangeSet<u64>; 2],
    /// They stay open.
    pub loans: BTreeMap<u64, Range<u64>>,
    /// Counts the changes of protection.
    pub generation: u64,
}

static PAGES: LazyLock<Mutex<Pages>> = LazyLock::new(Mutex::default);
/// These two save the lock in all but a few calls.
static HAS_OPENED: AtomicBool = AtomicBool::new(false);
static SPAN: [AtomicU64; 2] = [AtomicU64::new(u64::MAX), AtomicU64::new(0)];

/// Nothing that holds it touches the program's memory, or takes another lock.
pub fn lock() -> MutexGuard<'static, Pages> {
    PAGES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Quick, and may wrongly say yes.
pub fn may_be_watched(range: &Range<u64>) -> bool {
    range.start < SPAN[1].load(Ordering::Relaxed) && range.end > SPAN[0].load(Ordering::Relaxed)
}

/// Says whether it could.
pub fn set_protection(pages: &Range<u64>, protection: Protection) -> bool {
    let flags = match protection {
        Protection::Open => libc::PROT_READ | libc::PROT_WRITE,
        Protection::ReadOnly => libc::PROT_READ,
        Protection::Closed => libc::PROT_NONE,
    };
    // SAFETY: the pages hold only pinned or managed memory, and each access to them that faults is made again.
    unsafe { libc::mprotect(pages.start as *mut _, (pages.end - pages.start) as usize, flags) == 0 }
}

impl Pages {
    /// With the pages around it that have the same.
    pub fn protection_at(&self, address: u64) -> Option<(Range<u64>, Protection)> {
        self.protected.get_key_value(&address).map(|(pages, protection)| (pages.clone(), *protection))
    }

    /// For an access. The checker will say when to close them again.
    pub fn open(&mut self, pages: Range<u64>, is_unseen: bool) {
        let is_crowded = self.protected.len() >= MOST_RANGES;
        let protected = self
            .protected
            .overlapping(&pages)
            .map(|(all, _)| if is_crowded { all.clone() } else { intersect(all, &pages) });
        for part in Vec::from_iter(protected) {
            self.set(part.clone(), Protection::Open);
            self.note_opened(part, is_unseen || is_crowded);
        }
    }

    pub fn note_opened(&mut self, pages: Range<u64>, is_unseen: bool) {
        self.opened[usize::from(is_unseen)].insert(pages);
        HAS_OPENED.store(true, Ordering::SeqCst);
    }

    fn set(&mut self, pages: Range<u64>, protection: Protection) {
        self.generation += 1;
        if protection == Protection::Open {
            // It fails only for registered memory that the program has unmapped.
            set_protection(&pages, protection);
            self.protected.remove(pages);
        } else if self.protected.len() < MOST_RANGES && set_protection(&pages, protection) {
            self.protected.insert(pages, protection);
        } else {
            self.note_opened(pages, true);
        }
    }
}

/// A child has no checker.
pub extern "C" fn in_forked_child() {
    SPAN[1].store(0, Ordering::Relaxed);
    // Another thread may have held the lock. The handler then opens pages as they are met.
    PAGES
        .try_lock()
        .iter()
        .flat_map(|pages| pages.protected.iter())
        .for_each(|(pages, _)| _ = set_protection(pages, Protection::Open));
}

pub struct Guard;

impl PageGuard for Guard {
    fn protect(&self, range: Range<u64>, protection: Protection) {
        let (mut pages, mut changing) = (lock(), RangeSet::new());
        if protection == Protection::Open {
            changing.extend(pages.protected.overlapping(&range).map(|(part, _)| intersect(part, &range)));
        } else {
            changing.insert(range.clone());
            let same = pages.protected.overlapping(&range).filter(|(_, current)| **current == protection);
            same.map(|(part, _)| part).chain(pages.loans.values()).for_each(|part| changing.remove(part.clone()));
        }
        changing.into_iter().for_each(|part| pages.set(part, protection));
    }

    fn adopt(&self, range: Range<u64>, is_ours: bool) {
        super::faults::install();
        SPAN[0].fetch_min(range.start, Ordering::Relaxed);
        SPAN[1].fetch_max(range.end, Ordering::Relaxed);
        if is_ours { lock().adopted.insert(range) } else { lock().adopted.remove(range) }
    }

    fn take_opened(&self) -> Vec<OpenedPages> {
        if !HAS_OPENED.load(Ordering::Relaxed) || !HAS_OPENED.swap(false, Ordering::SeqCst) {
            return Vec::new();
        }
        let opened = std::mem::take(&mut lock().opened).into_iter().zip([false, true]);
        opened.flat_map(|(all, is_unseen)| all.into_iter().map(move |pages| OpenedPages { pages, is_unseen })).collect()
    }
}
