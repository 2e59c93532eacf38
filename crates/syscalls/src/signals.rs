//! The calls that would keep a fault on a closed page from reaching `check`.

use std::ffi::c_int;

use libc::{sighandler_t, sigset_t};
use softwarp_interpose::stand_in;

use crate::HOOKS;

/// A thread that faults with the signal blocked ends its process.
///
/// # Safety
///
/// The set must be null or valid.
unsafe fn without_faults(how: c_int, set: *const sigset_t, call: impl FnOnce(*const sigset_t) -> c_int) -> c_int {
    // SAFETY: the caller's promise.
    let Some(mut own) = (unsafe { set.as_ref() }).copied().filter(|_| how != libc::SIG_UNBLOCK) else {
        return call(set);
    };
    for signal in [libc::SIGSEGV, libc::SIGTRAP] {
        // SAFETY: it is a copy of a valid set.
        unsafe { libc::sigdelset(&mut own, signal) };
    }
    call(&own)
}

/// Gives the old handler, if the signal is one that `check` sees first.
fn set_handler(signal: c_int, handler: sighandler_t, flags: c_int) -> Option<sighandler_t> {
    // SAFETY: all zeros is a valid `sigaction`.
    let mut old: libc::sigaction = unsafe { std::mem::zeroed() };
    let new = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..old };
    (HOOKS.get()?.set_action)(signal, Some(&new), Some(&mut old)).then_some(old.sa_sigaction)
}

stand_in! {
    fn pthread_sigmask(how: c_int, set: *const sigset_t, old: usize) -> c_int =
        |real| without_faults(how, set, |set| real(how, set, old));
    fn sigprocmask(how: c_int, set: *const sigset_t, old: usize) -> c_int =
        |real| without_faults(how, set, |set| real(how, set, old));
    fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int = |real| {
        let given = new.as_ref().copied();
        let is_kept = HOOKS.get().is_some_and(|hooks| (hooks.set_action)(signal, given.as_ref(), old.as_mut()));
        if is_kept { 0 } else { real(signal, new, old) }
    };
    fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t =
        |real| set_handler(signal, handler, libc::SA_RESTART).unwrap_or_else(|| real(signal, handler));
    fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t =
        |real| set_handler(signal, handler, libc::SA_RESETHAND).unwrap_or_else(|| real(signal, handler));
}
