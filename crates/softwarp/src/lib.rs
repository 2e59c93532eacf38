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
//! CUDA's do: launches are asynchronous, and a fault stops the device. The crate's `examples` time a launch, and plug
//! in a [`WarpScheduler`].

mod config;
mod device;
mod module;
mod stream;

pub use config::Config;
pub use device::{Allocation, Device};
pub use module::{Kernel, Module};
#[doc(inline)]
pub use softwarp_runtime::device::{
    DeviceError as Error, FaultKind, KernelAttributes, Launch, Limit, MemoryKind, Output, Region, StreamKind,
};
#[doc(inline)]
pub use softwarp_timing::{WarpScheduler, Warps};
pub use stream::{Event, Stream};

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;
