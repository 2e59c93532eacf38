//! The runtime API, grouped much as CUDA's reference groups it.

pub mod array;
pub mod batch;
pub mod device;
pub mod error;
pub mod function;
pub mod graph;
pub mod launch;
pub mod library;
pub mod limits;
pub mod memory;
pub mod node;
pub mod occupancy;
pub mod registration;
pub mod shared;
pub mod stream;
pub mod texture;

use std::ffi::c_char;

use softwarp_capi::abi::In;
use softwarp_capi::{Api, Status, refuse};
use softwarp_runtime::platform::ContextRule;

use crate::platform::{PLATFORM, STREAM_PRIORITIES};

pub static API: Api = Api {
    platform: &PLATFORM,
    rule: ContextRule::Implicit,
    prefix: "cuda",
    code: Status::of,
    name: error::error_name,
    remember: |status| {
        if status != Status::SUCCESS {
            error::LAST_ERROR.set(status)
        }
    },
    stream_priorities: STREAM_PRIORITIES,
    copy_kinds: &[],
};

#[unsafe(no_mangle)]
extern "C" fn softwarp_cudart_unsupported(symbol: In<c_char>) -> Status {
    refuse(symbol, &API)
}
