//! The optimiser: analyses of the IR, the passes over it, and the pipeline of passes for each use of a kernel.
//!
//! Internal to softwarp: nothing here is a stable interface.

pub mod analysis;
pub mod passes;
pub mod pipeline;

// Until exec and debug have moved to the names above.
pub use passes::{lay_out as arrange, split_segments as split};
pub use pipeline::interpreter::{Optimized, optimize};
pub fn ends_run(op: &softwarp_ir::Op) -> bool {
    op.ends_segment()
}
