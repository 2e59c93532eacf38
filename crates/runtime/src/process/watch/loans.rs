//! Pages that stay open for as long as a system call or a library call uses them.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use softwarp_interpose::hooks::BufferUse;
use softwarp_ir::Action;
use softwarp_memory::{intersect, page_bytes, pages_around};

use super::{ACTS_FOR_DEVICE, has_other_threads, pages};
use crate::process::{available, calls, checker, guard};

thread_local! {
    /// Waiting for a lock is a system call too.
    static IS_LENDING: Cell<bool> = const { Cell::new(false) };
}

pub struct Loan(u64);

impl Loan {
    /// `None` if the first of the bytes is not watched, and nor is the next page.
    pub fn new(bytes: Range<u64>) -> Option<Self> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let near = bytes.start..bytes.end.min(bytes.start.saturating_add(page_bytes()));
        if bytes.is_empty() || !pages::may_be_watched(&if bytes.end == u64::MAX { near.clone() } else { bytes.clone() })
        {
            return None;
        }
        let mut pages = pages::lock();
        // A buffer of unknown size ends with its allocation.
        let end = if bytes.end == u64::MAX { pages.adopted.overlapping(&near).next()?.end } else { bytes.end };
        let (lent, number) = (pages_around(&(bytes.start..end)), LAST.fetch_add(1, Ordering::Relaxed) + 1);
        pages.adopted.overlaps(&lent).then(|| {
            pages.open(lent.clone(), false);
            pages.loans.insert(number, lent);
            Self(number)
        })
    }

    fn end(&self, is_unseen: bool) {
        let mut pages = pages::lock();
        let Some(lent) = pages.loans.remove(&self.0) else { return };
        for part in Vec::from_iter(pages.adopted.overlapping(&lent).map(|part| intersect(part, &lent))) {
            pages.note_opened(part, is_unseen);
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.end(has_other_threads());
        checker().into_iter().for_each(|checker| checker.protect_pages());
    }
}

pub extern "C" fn lend(address: usize, bytes: usize) -> u64 {
    let range = address as u64..address.saturating_add(bytes) as u64;
    if !pages::may_be_watched(&range) || ACTS_FOR_DEVICE.get() || IS_LENDING.replace(true) {
        return 0;
    }
    let loan = guard("a system call", || Loan::new(range)).flatten();
    IS_LENDING.set(false);
    loan.map_or(0, |loan| std::mem::ManuallyDrop::new(loan).0)
}

pub extern "C" fn give_back(number: u64, address: usize, usage: BufferUse) {
    guard("a system call", || {
        let loan = Loan(number);
        let (action, bytes) = match usage {
            BufferUse::Read(bytes) => (Action::Read, bytes),
            BufferUse::Written(bytes) => (Action::Write, bytes),
            BufferUse::Unknown => return loan.end(true),
        };
        if let Some(checker) = checker().filter(|_| bytes > 0 && available().is_ok()) {
            checker.host_access(address as u64..(address + bytes) as u64, action, calls::interrupted);
        }
    });
}
