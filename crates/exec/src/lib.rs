//! What each instruction does to warps and to memory, and the fast scheduler that drives them.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! A [`Program`] is a kernel optimised and decoded into steps. A [`Grid`] is one launch of it, which
//! any number of host threads work on. Its blocks are made of gangs of up to 256 lanes, and one
//! step covers all the lanes of a gang that are at the same instruction. With [`stepping`], the caller
//! decides instead which warp executes its next instruction. Otherwise a segment that is hot becomes machine code.

// A lane's or a chunk's number usually indexes several arrays at once.
#![allow(clippy::needless_range_loop)]

mod access;
mod bad_accesses;
mod bulk;
mod compile;
mod engine;
mod environment;
mod fault;
mod grid;
mod lanes;
pub mod observe;
mod program;
mod registers;
mod service;
mod shader;
mod step;
pub mod stepping;
mod tensor_memory;
mod texture;
mod vector;

pub use access::{prefetch, preload};
pub use bad_accesses::LeftOut;
pub use compile::CompilePolicy;
pub use engine::{Counts, Stall, Wait, Waiter};
pub use environment::Environment;
pub use fault::{BadAccess, Fault, FaultKind, Problem};
pub use grid::{Census, Executed, GpuLimits, Grid, Shape, Stop};
pub use lanes::Bits;
pub use program::{Program, is_plain_barrier};
pub use service::{CallingThread, DeviceRuntime};
pub use shader::{FixedStages, Words};
pub use tensor_memory::Misuse;
pub use vector::unit::VectorUnit;
