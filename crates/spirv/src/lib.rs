//! The front end for Vulkan's shaders: from SPIR-V to the IR.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! A [`Module`] is only parsed. Its types depend on specialisation constants, so all else is done for each pipeline, by
//! [`Module::lower`]. That inlines every call, and splits every composite into scalars. Pointers are logical, so they exist
//! only while the code is being lowered.

mod error;
mod interface;
pub mod limits;
mod lower;
mod module;
mod types;

pub use error::Error;
pub use interface::*;
pub use module::Module;
