//! As a program exits, AMD's library waits for its kernels, so what they print is not lost.

use std::sync::Once;

use softwarp_cuda::context::refuse_callbacks;
use softwarp_runtime::process::{guard, settle};

/// Call it once a device exists. The handler then runs before the one that stops the devices.
pub fn wait_at_exit() {
    static INSTALLED: Once = Once::new();
    // SAFETY: the handler has the required type, and this library is never unloaded.
    INSTALLED.call_once(|| _ = unsafe { libc::atexit(wait) });
}

extern "C" fn wait() {
    // A callback that exits would wait for itself.
    if refuse_callbacks().is_ok() {
        guard("exit", settle);
    }
}
