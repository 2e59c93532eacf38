//! Machine code for the host's vector unit: AVX-512, AVX2 or NEON.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! A [`Routine`] is a series of *stretches*. A stretch is straight-line code, which runs once or for each *strip*: as many
//! lanes as one vector holds. Its only branches leave the routine. So one pass orders it, one gives it registers, and one
//! encodes it, which takes microseconds.

mod allocate;
mod code;
mod fold;
#[cfg(target_arch = "aarch64")]
mod neon;
mod op;
mod pool;
mod routine;
mod schedule;
#[cfg(test)]
mod tests;
mod values;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use code::{Code, Entry, Exit, Target};
pub use op::{Area, Convert, FloatOp, Home, IntegerOp, Lanes, Op, Precision, Shift};
pub use routine::{Repeat, Routine};
pub use values::{Mask, Pointer, ReservedExit, Scalar, Vector};

/// The most words in a vector.
pub const MAX_WIDTH: usize = 16;
