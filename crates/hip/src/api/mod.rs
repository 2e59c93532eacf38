//! The exported functions.

mod allocation;
mod array;
mod context;
mod cooperative;
mod copy;
mod described_copy;
mod device;
mod error;
mod function;
mod graph;
mod launch;
mod managed;
mod module;
mod node;
mod occupancy;
mod pointer;
mod registration;
mod shared;
mod stream;
mod support;
mod texture;
mod virtual_memory;

use std::ffi::c_char;

use softwarp_capi::abi::In;
use softwarp_capi::{Api, Status, refuse};
use softwarp_runtime::platform::ContextRule;
use softwarp_runtime::platform::transfer::Direction;

use crate::platform::PLATFORM;

const DEVICE_TO_DEVICE_WITHOUT_COMPUTE_UNITS: u32 = 1024;

static API: Api = Api {
    platform: &PLATFORM,
    rule: ContextRule::Implicit,
    prefix: "hip",
    code: crate::codes::code,
    name: error::name,
    remember: |status| error::LAST_ERROR.set(status),
    stream_priorities: -1..=1,
    copy_kinds: &[(DEVICE_TO_DEVICE_WITHOUT_COMPUTE_UNITS, Direction::DeviceToDevice)],
};

#[unsafe(no_mangle)]
extern "C" fn softwarp_amdhip64_unsupported(symbol: In<c_char>) -> Status {
    refuse(symbol, &API)
}
