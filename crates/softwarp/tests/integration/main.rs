//! The crate's tests, in one binary.

mod device;
mod ptx_forms;
