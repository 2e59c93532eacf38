//! Standing in front of a function of the C library, for the libraries that are preloaded to do that.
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

pub mod hooks;

use std::ffi::{CStr, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The definition after ours in the loader's order: a sanitizer's, or the C library's.
pub struct Next {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Next {
    /// `name` ends with a zero byte.
    #[allow(clippy::panic, reason = "it runs at compile time")]
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("no C string") };
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// It ends the process if there is none, as the loader would have.
    pub fn address(&self) -> *mut c_void {
        let mut address = self.address.load(Ordering::Relaxed);
        if address.is_null() {
            // Before glibc 2.36, `dlsym` gives the oldest version, which for these has another layout.
            let newer = [(c"pthread_cond_timedwait", c"GLIBC_2.3.2"), (c"timer_settime", c"GLIBC_2.3.3")];
            // SAFETY: the names are C strings.
            unsafe {
                if let Some((name, version)) = newer.into_iter().find(|(name, _)| *name == self.name) {
                    address = libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), version.as_ptr());
                }
                if address.is_null() {
                    address = libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr());
                }
                if address.is_null() {
                    _ = writeln!(std::io::stderr(), "softwarp: the C library has no {}", self.name.to_string_lossy());
                    libc::abort();
                }
            }
            self.address.store(address, Ordering::Relaxed);
        }
        address
    }
}

/// The next definition of a function, as a pointer of the given type.
#[macro_export]
macro_rules! next {
    ($name:ident($($type:ty),*) -> $result:ty) => {{
        static NEXT: $crate::Next = $crate::Next::new(concat!(stringify!($name), "\0"));
        std::mem::transmute::<*mut std::ffi::c_void, unsafe extern "C-unwind" fn($($type),*) -> $result>(NEXT.address())
    }};
}

/// Defines functions of the C library. In a body, `|real|` names the next definition. They can unwind, since that is
/// how a thread is cancelled.
#[macro_export]
macro_rules! stand_in {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = |$real:pat_param| $body:expr;)*) => {$(
        #[cfg_attr(not(test), unsafe(no_mangle))]
        #[cfg_attr(test, allow(dead_code))]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the signature is the C library's, and the caller keeps to its contract.
            unsafe {
                let $real = $crate::next!($name($($type),*) -> $result);
                $body
            }
        }
    )*};
}

/// The error number of a call that gives -1 and sets `errno`, or else 0.
pub fn error_of(result: impl Into<i64>) -> i32 {
    if result.into() == -1 { std::io::Error::last_os_error().raw_os_error().unwrap_or(0) } else { 0 }
}

/// The inverse.
pub fn with_errno(error: i32) -> i32 {
    if error == 0 {
        return 0;
    }
    // SAFETY: every thread has an `errno`.
    unsafe { *libc::__errno_location() = error };
    -1
}

/// For work that the program must not notice.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: every thread has an `errno`.
    let error = unsafe { *libc::__errno_location() };
    let result = work();
    // SAFETY: the same.
    unsafe { *libc::__errno_location() = error };
    result
}
