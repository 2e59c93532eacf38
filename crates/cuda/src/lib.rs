//! The CUDA runtime API, for versions 12 and 13, the driver API, and NVTX. It only translates: C's arguments into calls
//! on `softwarp-runtime`, and that crate's errors into CUDA's codes.
//!
//! The runtime's functions are in `api`, with the driver's that differ only in name. The driver's others are in
//! `driver`.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, reason = "the one contract is in `softwarp_capi`")]

mod api;
mod array_limits;
mod attributes;
mod closed;
mod codes;
mod compilers;
mod driver;
mod image;
mod launch_attributes;
mod nvtx;
mod nvtx_memory;
mod platform;
mod properties;

pub use api::API as RUNTIME;
pub use api::device::{VERSION_12, VERSION_13};
pub use closed::refusal;
