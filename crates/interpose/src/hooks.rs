//! What the library that `check` preloads asks of the preload library.

use std::ffi::{CStr, c_int};

/// The name of the function that takes the [`Hooks`].
pub const SET_HOOKS: &CStr = c"softwarp_syscalls_set_hooks";

/// What a system call has done with a buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum BufferUse {
    Read(usize),
    Written(usize),
    /// It may have done anything, to any of the rest of the allocation.
    Unknown,
}

pub type SetAction = unsafe extern "C-unwind" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

#[repr(C)]
pub struct Hooks {
    /// Opens a buffer's pages, if `check` watches them, and then gives a number that is not 0.
    pub lend: extern "C" fn(address: usize, bytes: usize) -> u64,
    pub give_back: extern "C" fn(loan: u64, address: usize, usage: BufferUse),
    /// As `sigaction`, for a signal that `check` has to see first. False for any other.
    pub set_action: extern "C" fn(c_int, Option<&libc::sigaction>, Option<&mut libc::sigaction>) -> bool,
}

/// Gives the C library's own `sigaction`.
pub type SetHooks = extern "C" fn(&'static Hooks) -> SetAction;
