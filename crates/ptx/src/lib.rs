//! The PTX front end: finds PTX in a fatbin, parses it, and lowers its kernels to the IR.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! [`Module::parse`] checks the grammar of the whole text, but keeps only its symbols and data.
//! [`Module::lower`] reads again the functions that one kernel can reach, so an instruction that
//! is not supported fails those kernels alone, and the others cost no memory.

mod cubin;
mod device_runtime;
mod error;
pub mod fatbin;
pub mod image;
pub mod limits;
mod link;
mod lower;
mod module;
mod syntax;
mod target;

pub use device_runtime::with_device_runtime;
pub use error::{Error, ErrorKind};
pub use link::link;
pub use lower::INSTRUCTIONS;
pub use module::{Module, Placement, Variable};
pub use target::{Reach, Target};
