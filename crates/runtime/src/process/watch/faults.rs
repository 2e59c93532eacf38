//! The handlers of an access to a closed page. A signal that is not ours goes to the program's handler.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use softwarp_check::Protection;
use softwarp_interpose::hooks::SetAction;
use softwarp_interpose::keeping_errno;
use softwarp_ir::Action;
use softwarp_memory::{intersect, pages_around};

use super::{ACTS_FOR_DEVICE, has_other_threads, pages};
use crate::process::signals::{self, Arguments, Handler};
use crate::process::{Unavailable, available, calls, checker, guard};

/// A device seldom touches one page alone.
const DEVICE_WINDOW: u64 = 1 << 20;
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGTRAP];

/// The C library's own, since the program's calls come to [`set_action`].
pub static SIGACTION: OnceLock<SetAction> = OnceLock::new();
/// What the program takes each signal's action to be. An old one is never freed, since a handler may be reading it.
static ACTIONS: [AtomicPtr<libc::sigaction>; 2] = [const { AtomicPtr::new(ptr::null_mut()) }; 2];
/// Whether one instruction can be made to trap. Under an emulator it may not.
pub static CAN_STEP: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The last fault at a page that another thread had opened first, with the generation then.
    static RETRIED: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// Gives the old one.
fn replace_action(signal: c_int, handler: usize, flags: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and each handler has the type that its flags say.
    unsafe {
        let mut old: libc::sigaction = mem::zeroed();
        let new = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..old };
        SIGACTION.get().into_iter().for_each(|sigaction| _ = sigaction(signal, &new, &mut old));
        old
    }
}

pub fn install() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let flags = libc::SA_SIGINFO | libc::SA_NODEFER | libc::SA_RESTART;
        let keep = |action| Box::into_raw(Box::new(action));
        #[cfg(target_arch = "x86_64")]
        {
            ACTIONS[1]
                .store(keep(replace_action(libc::SIGTRAP, on_trap as Handler as usize, flags)), Ordering::Release);
            super::x86::try_a_step();
        }
        // The checker needs more stack than a program keeps for its signals, and runs here if no trap follows.
        let flags = flags | if CAN_STEP.load(Ordering::Relaxed) { libc::SA_ONSTACK } else { 0 };
        ACTIONS[0].store(keep(replace_action(libc::SIGSEGV, on_fault as Handler as usize, flags)), Ordering::Release);
        // SAFETY: the handler has the required type, and this library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(pages::in_forked_child)) };
    });
}

fn action_of(signal: c_int) -> Option<(&'static AtomicPtr<libc::sigaction>, libc::sigaction)> {
    let slot = &ACTIONS[SIGNALS.iter().position(|ours| *ours == signal)?];
    // SAFETY: an action is never freed.
    Some((slot, *unsafe { slot.load(Ordering::Acquire).as_ref() }?))
}

pub extern "C" fn set_action(signal: c_int, new: Option<&libc::sigaction>, old: Option<&mut libc::sigaction>) -> bool {
    // SAFETY: all zeros is the default action.
    static DEFAULT: libc::sigaction = unsafe { mem::zeroed() };
    let Some((slot, current)) = action_of(signal) else { return false };
    old.into_iter().for_each(|old| *old = current);
    match new {
        // A handler of a crash sets this, and must not allocate.
        Some(new) if new.sa_sigaction == libc::SIG_DFL => {
            slot.store((&raw const DEFAULT).cast_mut(), Ordering::Release)
        }
        Some(new) => slot.store(Box::into_raw(Box::new(*new)), Ordering::Release),
        None => {}
    }
    true
}

/// # Safety
///
/// The arguments must be those of a handler.
unsafe fn pass_on(arguments @ (signal, ..): Arguments) {
    let Some((_, action)) = action_of(signal) else { return };
    let reset = || match action.sa_sigaction {
        libc::SIG_DFL | libc::SIG_IGN => _ = replace_action(signal, libc::SIG_DFL, 0),
        _ => _ = set_action(signal, Some(&libc::sigaction { sa_sigaction: libc::SIG_DFL, ..action }), None),
    };
    // SAFETY: the caller's promise, and the action is one that the program gave.
    unsafe { signals::pass_on(&action, arguments, reset) };
}

/// A handler must leave `errno` as it was.
fn handles(name: &str, body: impl FnOnce() -> bool) -> bool {
    keeping_errno(|| guard(name, body) == Some(true))
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which has an address unless a process sent the signal.
    let address = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr() as u64) };
    // SAFETY: the arguments are the kernel's.
    unsafe {
        if !address.is_some_and(|address| handles("the handler of SIGSEGV", || admit(address, &mut *context.cast()))) {
            pass_on((signal, info, context));
        }
    }
}

/// Lets the access be made again, and says whether its fault was ours.
fn admit(address: u64, context: &mut libc::ucontext_t) -> bool {
    let page = pages_around(&(address..address.saturating_add(1)));
    if available() == Err(Unavailable::Forked) {
        let is_new = RETRIED.replace((address, 0)) != (address, 0);
        let is_shared = softwarp_memory::is_reserved_address(address) && !softwarp_memory::is_device_address(address);
        return is_new && is_shared && pages::set_protection(&page, Protection::Open);
    }
    if !pages::may_be_watched(&page) {
        return false;
    }
    let (is_crowded, mut pages) = (has_other_threads(), pages::lock());
    let Some((alike, protection)) = pages.protection_at(address) else {
        return pages.adopted.contains(&address)
            && RETRIED.replace((address, pages.generation)) != (address, pages.generation);
    };
    if ACTS_FOR_DEVICE.get() || available().is_err() {
        let start = address / DEVICE_WINDOW * DEVICE_WINDOW;
        pages.open(intersect(&alike, &(start..start + DEVICE_WINDOW)), is_crowded);
        return true;
    }
    let steps = CAN_STEP.load(Ordering::Relaxed);
    pages.open(page, is_crowded || !steps);
    drop(pages);
    if steps {
        #[cfg(target_arch = "x86_64")]
        super::x86::step(address, context);
    } else if let Some(checker) = checker() {
        // A read races with whatever closed the page altogether, so it need not be told from a write.
        let action = if protection == Protection::ReadOnly { Action::Write } else { Action::Read };
        checker.host_access(address..address + 1, action, calls::interrupted);
        checker.stop_stepping();
    }
    let _only_stepping_needs_it = context;
    true
}

#[cfg(target_arch = "x86_64")]
unsafe extern "C" fn on_trap(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the arguments are the kernel's.
    unsafe {
        if !handles("the handler of SIGTRAP", || super::x86::after_step(&mut *context.cast())) {
            pass_on((signal, info, context));
        }
    }
}
