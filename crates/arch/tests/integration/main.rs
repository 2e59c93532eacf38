//! The crate's tests, in one binary.

mod descriptions;
mod families;
mod support;
mod timing_fields;
