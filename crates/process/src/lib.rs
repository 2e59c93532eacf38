//! What softwarp's C libraries share within a program's process.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]

mod channel;

pub use channel::{send, unsupported};
