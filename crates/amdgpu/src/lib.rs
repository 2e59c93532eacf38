//! The AMD front end: finds a code object in a bundle, reads it, decodes its machine code, and lowers that to the IR.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! [`bundle::extract`] picks the code for a [`Target`], [`CodeObject::parse`] reads everything but the instructions,
//! and [`CodeObject::lower`] reads those of one kernel, so an unsupported instruction fails only the kernels that use it.

pub mod bundle;
pub mod code_object;
mod dispatch;
mod error;
pub mod isa;
pub mod limits;
mod lower;
mod target;
pub mod texture_object;

pub use code_object::CodeObject;
pub use dispatch::Dispatch;
pub use error::Error;
pub use lower::Lowered;
pub use target::{Processor, Target, WaveSize};
