//! The debugger's side in the program's process: it steps a launch's warps, and answers the command's questions.
//!
//! Internal to softwarp: nothing here is a stable interface.

mod breakpoints;
mod dwarf;
mod frames;
mod goal;
mod kernel;
mod launch;
mod link;
mod stepper;
#[cfg(test)]
mod tests;
mod value;
mod variables;
mod view;
mod watchpoints;

pub use kernel::DebuggedKernel;
pub use launch::{DebuggedLaunch, Runtime};
pub use link::CommandLink;
