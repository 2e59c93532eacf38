//! The limits on a module. They bound the time and the memory that any input takes.

use crate::error::{Result, unsupported};

pub const MODULE_BYTES: usize = 64 << 20;
/// Of types within types, and of calls within calls.
pub const NESTING: usize = 64;
/// The scalars in one value, or in one variable that is not in memory.
pub const SCALARS: u64 = 1 << 16;
/// The instructions, scalars and operands of an entry point, with all its calls inlined.
pub const SHADER_SIZE: usize = 1 << 22;
/// Of an invocation's own arrays.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// Of inputs, and of outputs.
pub const LOCATIONS: u32 = 32;
pub const PUSH_CONSTANT_BYTES: u32 = 256;
/// For push constants, descriptors and the uniforms that are copied there.
pub const PARAMETER_BYTES: u32 = 60 << 10;

pub(crate) fn check(size: u64, limit: u64, what: &str) -> Result<()> {
    if size <= limit { Ok(()) } else { unsupported(format_args!("more than {limit} {what}")) }
}
