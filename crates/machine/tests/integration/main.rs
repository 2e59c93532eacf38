//! The crate's tests, in one binary.

mod passes;
mod programs;
mod random;
mod support;
