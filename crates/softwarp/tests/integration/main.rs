//! The crate's tests, in one binary.

mod device;
mod ptx_forms;

// The examples have tests of their own.
#[path = "../../examples/launch_ptx.rs"]
#[expect(dead_code, reason = "its `main`")]
mod launch_ptx;
#[path = "../../examples/warp_scheduler.rs"]
#[expect(dead_code, reason = "its `main`")]
mod warp_scheduler;
