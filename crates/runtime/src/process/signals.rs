//! Passing a signal on to the handler that ours has replaced.

use std::ffi::{c_int, c_void};
use std::mem;

pub type Arguments = (c_int, *mut libc::siginfo_t, *mut c_void);
pub type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// `reset` gives the signal its default action.
///
/// # Safety
///
/// The arguments must be those of a handler, and `previous` a valid action.
pub unsafe fn pass_on(previous: &libc::sigaction, (signal, info, context): Arguments, reset: impl FnOnce()) {
    // SAFETY: the caller's promise, and the flags give the type of the handler.
    unsafe {
        // A fault comes again on return. A trap or a signal that was sent does not.
        let comes_again = (*info).si_code > 0 && signal != libc::SIGTRAP;
        match previous.sa_sigaction {
            libc::SIG_IGN if (*info).si_code <= 0 => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                reset();
                if !comes_again {
                    libc::raise(signal);
                }
            }
            handler => {
                if previous.sa_flags & libc::SA_RESETHAND != 0 {
                    reset();
                }
                if previous.sa_flags & libc::SA_SIGINFO != 0 {
                    mem::transmute::<usize, Handler>(handler)(signal, info, context);
                } else {
                    mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal);
                }
            }
        }
    }
}
