//! Shows `check` the host's own accesses to pinned and managed memory.
//!
//! The checker says which pages to close (`pages`). An access to one faults, and the page is opened for that one
//! instruction, which then traps (`faults`) and is decoded (`x86`). A system call borrows its buffer's pages (`loans`).

mod faults;
mod loans;
mod pages;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::Cell;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU64, Ordering};

use softwarp_check::PageGuard;
use softwarp_interpose::hooks::{Hooks, SET_HOOKS, SetHooks};

pub use loans::Loan;

static DEVICE_THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static ACTS_FOR_DEVICE: Cell<bool> = const { Cell::new(false) };
}

/// `None` unless the library that lends pages to system calls has been preloaded.
pub(super) fn page_guard() -> Option<&'static dyn PageGuard> {
    static HOOKS: Hooks = Hooks { lend: loans::lend, give_back: loans::give_back, set_action: faults::set_action };
    // SAFETY: the name is a C string, and that of a function of this type.
    let set_hooks = unsafe {
        std::mem::transmute::<*mut libc::c_void, Option<SetHooks>>(libc::dlsym(libc::RTLD_DEFAULT, SET_HOOKS.as_ptr()))
    };
    faults::SIGACTION.set(set_hooks?(&HOOKS)).ok()?;
    Some(&pages::Guard)
}

/// While it lives, this thread is one of ours, and its accesses are a device's.
pub struct DeviceThread(());

impl DeviceThread {
    pub fn enter() -> Self {
        DEVICE_THREADS.fetch_add(1, Ordering::SeqCst);
        ACTS_FOR_DEVICE.set(true);
        Self(())
    }
}

impl Drop for DeviceThread {
    fn drop(&mut self) {
        ACTS_FOR_DEVICE.set(false);
        DEVICE_THREADS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Does a command's work on a thread of the program.
pub fn for_device<T>(work: impl FnOnce() -> T) -> T {
    let outer = ACTS_FOR_DEVICE.replace(true);
    let result = work();
    ACTS_FOR_DEVICE.set(outer);
    result
}

/// Whether the program has a second thread, which could write to a page unseen while that is open for the first.
fn has_other_threads() -> bool {
    // A folder has two links of its own.
    let threads = std::fs::metadata("/proc/self/task").map_or(u64::MAX, |folder| folder.nlink().wrapping_sub(2));
    threads != 1 + DEVICE_THREADS.load(Ordering::SeqCst)
}
