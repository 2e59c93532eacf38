//! What the C interfaces share: how a function becomes a symbol, pointer arguments, the structures that have one
//! layout, and the [`calls`] that have one signature. It names no vendor's symbol.
//!
//! # Safety
//!
//! Every `unsafe` function here, and in an interface's crate, has one contract: its arguments are a program's, and the
//! program has kept to its API's header. So each array has the length that another argument gives, and a host address
//! is valid for the bytes that the call moves. The functions in [`export!`] are `unsafe` in this way.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, reason = "the one contract is above")]

pub mod abi;
mod api;
pub mod calls;
mod device;
mod export;
mod status;

pub use self::api::{Api, Call};
pub use self::device::{Fields, saturate};
pub use self::export::{Reply, Value, enter, refuse};
pub use self::status::{Status, c_string};
