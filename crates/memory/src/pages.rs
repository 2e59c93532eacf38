//! The host's anonymous mappings, by address.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;

const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
/// Under an address-space limit, this much stays free: running a kernel takes threads and memory, and cannot fail gently.
const HEADROOM: u64 = 256 << 20;

pub fn page_bytes() -> u64 {
    // SAFETY: it only reads a constant of the system.
    static BYTES: LazyLock<u64> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64);
    *BYTES
}

/// The host's pages that a range touches.
pub fn pages_around(range: &Range<u64>) -> Range<u64> {
    round_out(range, page_bytes())
}

pub fn address_space_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur
}

pub fn pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

fn parts(pages: &Range<u64>) -> (*mut c_void, usize) {
    (pointer(pages.start).cast(), (pages.end - pages.start) as usize)
}

/// New addresses that are not accessible, unless they would leave too little of an address-space limit.
pub fn reserve(bytes: u64) -> Option<Range<u64>> {
    let limit = address_space_limit();
    let headroom = if limit == libc::RLIM_INFINITY { 0 } else { HEADROOM.min(limit / 4) };
    let bytes = bytes.checked_next_multiple_of(page_bytes())?;
    let total = bytes.checked_add(headroom)?;
    // SAFETY: a new anonymous mapping at an address of the kernel's choice disturbs nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), total as usize, libc::PROT_NONE, ANONYMOUS, -1, 0) };
    let start = (start != libc::MAP_FAILED).then(|| start.expose_provenance() as u64)?;
    if headroom != 0 {
        // SAFETY: the end of the mapping above.
        unsafe { unmap(&(start + bytes..start + total)) };
    }
    Some(start..start + bytes)
}

/// Makes pages readable and writable, and says whether it could.
///
/// # Safety
///
/// They must be from [`reserve`].
pub unsafe fn open(pages: &Range<u64>) -> bool {
    let (start, bytes) = parts(pages);
    advise_huge(pages, false);
    // SAFETY: the caller's promise.
    unsafe { libc::mprotect(start, bytes, libc::PROT_READ | libc::PROT_WRITE) == 0 }
}

/// Gives back pages and their page tables, but keeps the addresses reserved. Says whether it could.
///
/// # Safety
///
/// They must be from [`reserve`], and nothing may need their contents.
pub unsafe fn close(pages: &Range<u64>) -> bool {
    let (start, bytes) = parts(pages);
    // SAFETY: the caller's promise.
    unsafe { libc::mmap(start, bytes, libc::PROT_NONE, ANONYMOUS | libc::MAP_FIXED, -1, 0) != libc::MAP_FAILED }
}

/// Gives back pages, which then read as zero. Says whether it could.
///
/// # Safety
///
/// As for [`close`].
pub unsafe fn discard(pages: &Range<u64>) -> bool {
    let (start, bytes) = parts(pages);
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(start, bytes, libc::MADV_DONTNEED) == 0 }
}

/// # Safety
///
/// As for [`close`].
pub unsafe fn unmap(pages: &Range<u64>) {
    let (start, bytes) = parts(pages);
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(start, bytes) };
}

pub fn advise_huge(pages: &Range<u64>, is_huge: bool) {
    let (start, bytes) = parts(pages);
    // SAFETY: this advice changes no contents.
    unsafe { libc::madvise(start, bytes, if is_huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE }) };
}

/// The whole units that a range touches.
pub fn round_out(range: &Range<u64>, unit: u64) -> Range<u64> {
    range.start / unit * unit..range.end.saturating_add(unit - 1) / unit * unit
}

/// The whole units inside a range.
pub fn round_in(range: &Range<u64>, unit: u64) -> Range<u64> {
    range.start.next_multiple_of(unit)..range.end / unit * unit
}

pub fn intersect(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Sets bytes to zero, by discarding `pages` if that can be done and by writing the rest.
///
/// # Safety
///
/// Both must be writable memory that nothing else needs, and `pages` must be empty or from [`reserve`].
pub unsafe fn zero(bytes: &Range<u64>, pages: &Range<u64>) {
    // SAFETY: the caller's promise.
    let is_discarded = !pages.is_empty() && unsafe { discard(pages) };
    let discarded = if is_discarded { pages } else { &(bytes.end..bytes.end) };
    for part in [bytes.start..discarded.start, discarded.end..bytes.end].iter().filter(|part| !part.is_empty()) {
        let (start, bytes) = parts(part);
        // SAFETY: the part lies in `bytes`.
        unsafe { start.write_bytes(0, bytes) };
    }
}
