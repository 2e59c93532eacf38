//! The HIP runtime API, for versions 5 and 6. It only translates: C's arguments into calls on `softwarp-runtime`, and
//! that crate's errors into HIP's codes. It also chooses an AMD GPU for the program's code.
//!
//! The functions are in `api`. `NAME_spt` is the per-thread form of each.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, reason = "the one contract is in `softwarp_capi`")]

mod api;
mod attributes;
mod codes;
mod gpus;
mod image;
mod managed;
mod platform;
mod properties;
mod version;

pub use gpus::{default_preset, preset_for};
