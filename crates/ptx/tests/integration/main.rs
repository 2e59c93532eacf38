//! The crate's tests, in one binary.

mod errors;
mod fatbin;
mod fusion;
mod lowering;
mod module;
mod mutation;
mod support;
