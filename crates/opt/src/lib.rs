//! The optimiser: analyses of the IR, the passes over it, and the pipeline of passes for each use of a kernel.
//!
//! Internal to softwarp: nothing here is a stable interface.

pub mod analysis;
pub mod passes;
pub mod pipeline;
