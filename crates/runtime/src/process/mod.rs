//! The program's process: the channel to the command, its devices, and the handlers for exit, `fork` and stray host
//! accesses.
#![allow(unsafe_code, reason = "this is the C boundary")]

mod channel;
mod checking;
mod devices;
mod gpu;
mod host_access;
mod host_clock;
mod nvtx;
mod output;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::device::panic_message;
pub use channel::{note, unsupported};
pub use checking::{checker, in_call};
pub use devices::{Unavailable, add_context, available, device, device_count, device_preferring, reset, settle};
pub use host_clock::{in_real_time, in_simulated_time};
pub use output::flush_output;

/// Runs the body of the C function `name`. A panic is reported, and gives `None`.
pub fn guard<T>(name: &str, body: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    outcome.map_err(|panic| channel::internal(format!("{name} panicked: {}", panic_message(&*panic)))).ok()
}

/// What messages call the program.
pub fn program() -> String {
    std::env::current_exe().map_or_else(|_| "the program".to_owned(), |path| path.display().to_string())
}

/// Locks `mutex` even if a panic has poisoned it: that panic has been reported, and the program goes on.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
