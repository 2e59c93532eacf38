//! This library's heap. The timing model and shadow memory are many small objects, and mimalloc keeps them in huge pages.
//! The program's own `malloc` stays as it is.

use std::ffi::c_long;

use mimalloc::MiMalloc;

/// It would take addresses 1 GiB at a time, which under `ulimit -v` leaves too few for device memory.
const RESERVE_KIB: c_long = 64 << 10;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// The number puts it before every constructor that could allocate.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static CONFIGURE: extern "C" fn() = {
    extern "C" fn configure() {
        mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, RESERVE_KIB);
    }
    configure
};
