//! Bounds on the input, which keep time and memory in proportion to it.

/// The text of a module, after decompression.
pub const TEXT_BYTES: usize = 1 << 30;
/// A whole fatbin.
pub const FATBIN_BYTES: u64 = 1 << 32;
/// Scopes, brackets and expressions within one another, and the dimensions of an array.
pub const NESTING: usize = 128;
/// The modifiers of one instruction.
pub const MODIFIERS: usize = 64;
/// One `.global` variable.
pub const VARIABLE_BYTES: u64 = 1 << 40;
/// The initialised parts of all a module's variables.
pub const INITIAL_BYTES: u64 = 1 << 29;
/// All a module's `.const` variables.
pub const CONSTANT_BYTES: u64 = 1 << 20;
/// A kernel's static shared memory, and a thread's local memory.
pub const ON_CHIP_BYTES: u64 = 1 << 24;
/// The parameters of a kernel, or one parameter of a function.
pub const PARAM_BYTES: u64 = 1 << 16;
/// The largest `.align`.
pub const ALIGNMENT: u64 = 1 << 23;
/// Registers, operands and branch targets in a lowered kernel.
pub const KERNEL_SIZE: usize = 1 << 25;
/// Levels of `inlined_at` that a source location keeps.
pub const INLINING: u32 = 256;
