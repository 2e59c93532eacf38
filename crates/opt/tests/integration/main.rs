//! The optimiser's tests. `UPDATE_EXPECT=1` rewrites the snapshots of printed IR.

mod analyses;
mod dataflow;
mod loops;
mod machine_code;
mod passes;
mod pipelines;
mod support;
