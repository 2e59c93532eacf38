//! This library's heap. The timing model and shadow memory are many small objects, and mimalloc keeps them in huge pages.
//! The program's own `malloc` stays as it is.

use std::ffi::c_long;

use mimalloc::{MiMalloc, sys};
use softwarp_report::channel::HUGE_HEAP_VARIABLE;

/// It would take addresses 1 GiB at a time, which under `ulimit -v` leaves too few for device memory.
const RESERVE_KIB: c_long = 64 << 10;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// The number puts it before every constructor that could allocate.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static CONFIGURE: extern "C" fn() = configure;

extern "C" fn configure() {
    mimalloc::option_set(sys::mi_option_arena_reserve, RESERVE_KIB);
    // SAFETY: mimalloc may be started more than once, and the name is a C string.
    let is_large = unsafe {
        // If it found huge pages turned off as it started, it would turn them off for the whole process.
        sys::mi_process_init();
        !libc::getenv(HUGE_HEAP_VARIABLE.as_ptr()).is_null()
    };
    // In a virtual machine, the first touch of a huge page can take longer than a short program under `run`.
    mimalloc::option_set_enabled(sys::mi_option_allow_thp, is_large);
}
