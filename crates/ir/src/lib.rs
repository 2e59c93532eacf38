//! The warp-level intermediate representation that front ends write and `exec` runs.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! Every register holds one 32-bit word or one mask bit for each lane. A 64-bit value is a pair of
//! any two registers, and a narrower one sits in the low bits of a word whose other bits are
//! unspecified. Registers may be written many times, and inactive lanes keep their values.
//!
//! Each [`Op`] has [signatures](Op::signatures), which [`verify()`] holds instructions to, and [effects](Op::effects).
//! [`scalar`] defines the arithmetic, and a [`Function`] prints as text.

mod alu;
pub mod build;
pub mod debug_info;
mod effects;
mod inst;
mod kernel;
mod matrix;
mod memory;
pub mod multicast;
mod native;
mod op;
mod print;
mod runtime_call;
pub mod scalar;
mod shader;
mod signature;
pub mod source;
pub mod tensor_map;
pub mod tensor_memory;
#[cfg(test)]
mod tests;
mod texel;
mod texture;
mod transfer;
mod types;
mod verify;
pub mod wave_product;

pub use alu::*;
pub use effects::*;
pub use inst::*;
pub use kernel::*;
pub use matrix::*;
pub use memory::*;
pub use native::*;
pub use op::*;
pub use print::InFunction;
pub use runtime_call::RuntimeCall;
pub use shader::*;
pub use signature::*;
pub use texel::*;
pub use texture::*;
pub use transfer::*;
pub use types::*;
pub use verify::*;
