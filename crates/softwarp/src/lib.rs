//! A GPU in software: load PTX or AMD code, allocate memory and launch kernels, with no card.
//!
//! ```
//! use softwarp::{Config, Device, Launch, MemoryKind, Region};
//!
//! const PTX: &str = "
//!     .version 8.0
//!     .target sm_90
//!     .address_size 64
//!     .entry squares(.param .u64 out) {
//!         .reg .b32 %i, %square;
//!         .reg .b64 %at;
//!         ld.param.u64 %at, [out];
//!         mov.u32 %i, %tid.x;
//!         mul.lo.u32 %square, %i, %i;
//!         mad.wide.u32 %at, %i, 1, %at;
//!         st.global.u8 [%at], %square;
//!         ret;
//!     }";
//!
//! let device = Device::new(Config::new());
//! let kernel = device.load_ptx(PTX)?.kernel("squares")?;
//! let out = device.allocate(4, MemoryKind::Device)?;
//! let stream = device.default_stream();
//! stream.launch(&kernel, Launch::new([1, 1, 1], [4, 1, 1]), &[&out.to_le_bytes()])?;
//!
//! let mut squares = [0; 4];
//! stream.read(Region::linear(out, 4), &mut squares)?;
//! assert_eq!(squares, [0, 1, 4, 9]);
//! # Ok::<(), softwarp::Error>(())
//! ```
//!
//! A [`Device`] only computes results, unless it is [timed](Config::timed). Streams, events and errors behave as
//! CUDA's do: launches are asynchronous, and a fault stops the device. The crate's `examples` time a launch, and plug in
//! a [`WarpScheduler`].
//!
//! Items hidden from this documentation serve softwarp's own libraries, and may change.

mod checking;
mod config;
mod device;
mod diagnose;
mod error;
mod host_threads;
mod job;
mod kernel;
mod launch;
mod memory;
mod module;
mod queue;
mod registers;
mod scheduler;
mod selection;
mod stream;
mod timeline;
mod transfer;
mod untimed;

pub use config::Config;
pub use device::{Device, Limit, Output};
pub use error::{Error, FaultKind, Result};
pub use kernel::{Kernel, KernelAttributes};
pub use launch::Launch;
pub use memory::{Allocation, MemoryKind};
pub use module::Module;
#[doc(hidden)]
pub use module::{Instances, fatbin_length};
#[doc(hidden)]
pub use selection::Selection;
#[doc(hidden)]
pub use softwarp_memory::{self as address_space, AddressSpace, is_device_address, is_reserved_address};
pub use softwarp_timing::{WarpScheduler, Warps};
pub use stream::{Event, Stream, StreamKind};
#[doc(hidden)]
pub use timeline::host::Wait;
pub use transfer::Region;
