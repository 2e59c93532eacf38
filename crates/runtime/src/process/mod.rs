//! The program's process: the channel to the command, its devices, and the handlers for exit, `fork` and stray host
//! accesses.
#![allow(unsafe_code, reason = "this is the C boundary")]

mod callback;
mod calls;
mod channel;
mod checking;
mod devices;
mod gpu;
mod host_access;
mod host_clock;
mod mappings;
mod output;
mod signals;
mod watch;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::device::panic_message;
pub use callback::{in_callback, is_in_callback};
pub use calls::{
    announce_allocator, call_name, current_call, in_call, is_from_uncached_allocator, locate, on_behalf_of,
    set_script_line,
};
pub use channel::{note, send, unsupported};
pub use checking::checker;
pub(crate) use checking::take_finding;
pub(crate) use devices::poll;
pub use devices::{
    AtExit, Unavailable, available, device_count, host_nanoseconds, new_context, pause_profiler, settle, start, stop,
};
pub use gpu::gpu;
pub use host_clock::{in_real_time, in_simulated_time};
pub use mappings::{
    LoadedFile, bytes_in_segment_from, bytes_mapped_from, file_at, segment_holding, visit_loaded_files,
};
pub use output::flush_output;
pub use softwarp_check::{HostCall, PoolChange};
pub use watch::for_device;
pub(crate) use watch::{DeviceThread, Loan};

/// Runs the body of the C function `name`. A panic is reported, and gives `None`.
pub fn guard<T>(name: &str, body: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    outcome.map_err(|panic| channel::internal(format!("{name} panicked: {}", panic_message(&*panic)))).ok()
}

/// What messages call the program.
pub fn program() -> String {
    std::env::current_exe().map_or_else(|_| "the program".to_owned(), |path| path.display().to_string())
}
