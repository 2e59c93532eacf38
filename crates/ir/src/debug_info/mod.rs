//! What a front end tells the debugger of the source: a [`SourceInfo`], or DWARF with every symbol resolved.
//!
//! An instruction's address is its [`crate::Origin`] in the [`crate::window::CODE`] window. A variable's is generic, or
//! lies in the [`FRAME`] window. A symbol that the kernel does not have is 0.

mod scopes;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use scopes::*;
pub use types::*;

/// Its offsets count from the value of [`FRAME_REGISTER`], in local memory.
pub const FRAME: u32 = 0x7e05_0000;
/// Among a function's names, where it has DWARF.
pub const FRAME_REGISTER: &str = ".frame";
/// The same for the first two words that it returns.
pub const RESULT_REGISTER: &str = ".result";

/// Of one compiled file.
#[derive(Debug, Default)]
pub struct DebugUnit {
    pub sections: BTreeMap<String, Vec<u8>>,
    /// By their numbers in the DWARF, from 1.
    pub files: Vec<Arc<str>>,
}
