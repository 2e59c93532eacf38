//! A headless Vulkan 1.1 driver, for the system's loader. It keeps the program's objects, and `softwarp-graphics` does
//! their work.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! `entry_points` lists the functions, and `ffi` follows their pointers. As any driver does, it trusts the program's
//! handles and pointers. It trusts no size or offset that could lead a command outside its resources.

mod commands;
mod descriptors;
mod device;
mod entry_points;
mod error;
mod ffi;
mod formats;
mod image;
mod memory;
mod physical;
mod pipeline;
mod pool;
mod query;
mod queue;
mod render_pass;
mod sampler;
mod sync;

pub use entry_points::vk_icdGetInstanceProcAddr;
