//! Keeps this library on real time. Under `profile`, the loader gives the C library's clocks and waits to
//! `softwarp-clock`, so `build.rs` binds our own uses of them to these instead.

use std::ffi::{CStr, c_long, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

/// Each takes at most seven integers or pointers, and a callee ignores those that it does not have.
type Function = unsafe extern "C" fn(c_long, c_long, c_long, c_long, c_long, c_long, c_long) -> c_long;

/// It cannot use a lock or the panic guard, since either would come back here. Nothing in it can panic.
fn in_c_library(name: &CStr, known: &AtomicPtr<c_void>) -> Function {
    // SAFETY: the names are C strings, and the C library is loaded and has each of them.
    unsafe {
        if known.load(Ordering::Relaxed).is_null() {
            let library = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            known.store(libc::dlsym(library, name.as_ptr()), Ordering::Relaxed);
        }
        std::mem::transmute::<*mut c_void, Function>(known.load(Ordering::Relaxed))
    }
}

macro_rules! real {
    ($($symbol:ident = $name:literal;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol(a: c_long, b: c_long, c: c_long, d: c_long, e: c_long, f: c_long, g: c_long) -> c_long {
            static KNOWN: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the caller meant this function.
            unsafe { in_c_library($name, &KNOWN)(a, b, c, d, e, f, g) }
        }
    )*};
}

real! {
    softwarp_real_clock = c"clock";
    softwarp_real_clock_gettime = c"clock_gettime";
    softwarp_real_clock_nanosleep = c"clock_nanosleep";
    softwarp_real_nanosleep = c"nanosleep";
    softwarp_real_sleep = c"sleep";
    softwarp_real_syscall = c"syscall";
    softwarp_real_time = c"time";
}
