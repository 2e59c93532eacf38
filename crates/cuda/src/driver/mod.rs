//! The driver's calls that are no runtime call under another name.

pub mod array;
pub mod context;
pub mod copy;
pub mod device;
pub mod entry_point;
pub mod error;
pub mod function;
pub mod graph;
pub mod launch;
pub mod logs;
pub mod memory;
pub mod module;
pub mod multicast;
pub mod occupancy;
pub mod pointer;
pub mod stream;
pub mod tensor_map;
pub mod texture;
pub mod texture_reference;

use std::ffi::c_char;

use softwarp_capi::abi::In;
use softwarp_capi::{Api, Status, refuse};
use softwarp_runtime::platform::ContextRule;

use crate::platform::{PLATFORM, STREAM_PRIORITIES};

pub static API: Api = Api {
    platform: &PLATFORM,
    rule: ContextRule::Explicit,
    prefix: "cu",
    code: error::driver_code,
    name: |status| error::known_name(status).unwrap_or(c"CUDA_ERROR_UNKNOWN"),
    remember: drop,
    stream_priorities: STREAM_PRIORITIES,
    copy_kinds: &[],
};

#[unsafe(no_mangle)]
extern "C" fn softwarp_cuda_unsupported(symbol: In<c_char>) -> Status {
    refuse(symbol, &API)
}
