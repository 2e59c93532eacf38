//! The library that `check` preloads, so that a program's system calls work on the pages that `check` has closed.
//!
//! The kernel does not fault on such a page: it fails the call. So this stands in front of the C library's calls that take
//! a buffer, and has its pages opened meanwhile. It also keeps `check`'s signals from being blocked or taken over. Until
//! the preload library gives it hooks, every call passes through.
//!
//! As in `softwarp-clock`, its panic guard is the lints below.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]
#![cfg_attr(
    not(test),
    deny(
        clippy::arithmetic_side_effects,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

mod buffers;
mod signals;

use std::sync::OnceLock;

use softwarp_interpose::hooks::{Hooks, SetAction, SetHooks};
use softwarp_interpose::next;

static HOOKS: OnceLock<&'static Hooks> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn softwarp_syscalls_set_hooks(hooks: &'static Hooks) -> SetAction {
    HOOKS.get_or_init(|| hooks);
    // SAFETY: the signature is the C library's.
    unsafe { next!(sigaction(std::ffi::c_int, *const libc::sigaction, *mut libc::sigaction) -> std::ffi::c_int) }
}

const _: SetHooks = softwarp_syscalls_set_hooks;
