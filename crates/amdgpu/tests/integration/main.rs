//! The crate's tests, in one binary.

mod bundle;
mod code_object;
mod compiled;
mod mutation;
mod running;
mod support;
mod sweep;
mod typed;
