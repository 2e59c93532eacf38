//! The exported functions, grouped much as CUDA's reference groups them.

mod allocation;
mod array;
mod batch;
mod copy;
mod device;
mod error;
mod event;
mod function;
mod host_memory;
mod launch;
mod limits;
mod managed;
mod memset;
mod peer;
mod registration;
mod stream;
mod symbol;

pub use device::VERSION_13;
