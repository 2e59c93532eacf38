//! The preload library. Every shim jumps into this one copy, so that all of them share the devices.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]

mod allocator;
mod examine;
mod loaded_files;
mod real_time;

use std::ffi::{CStr, CString, c_char, c_int};

use softwarp_runtime::process::{guard, settle};
pub use softwarp_vulkan::vk_icdGetInstanceProcAddr;

/// Runs the demo of that name, and gives an exit status.
///
/// # Safety
///
/// `name` must be a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn softwarp_demo(name: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    guard("the demo", || softwarp_demos::main(&name)).unwrap_or(softwarp_demos::Exit::CannotRun) as c_int
}

/// Runs `nvidia-smi`, and gives its exit status.
///
/// # Safety
///
/// `arguments` must be a C string: a JSON list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn softwarp_nvidia_smi(arguments: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let arguments: Vec<String> =
        serde_json::from_slice(unsafe { CStr::from_ptr(arguments) }.to_bytes()).unwrap_or_default();
    guard("nvidia-smi", || softwarp_libraries::nvidia_smi(&arguments)).unwrap_or(u8::MAX).into()
}

/// Answers a [`softwarp_report::examination::Request`]. Both are JSON, and the answer is never freed. Null is a
/// failure.
///
/// # Safety
///
/// `request` must be a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn softwarp_examine(request: *const c_char) -> *const c_char {
    // SAFETY: the caller's promise.
    let request = unsafe { CStr::from_ptr(request) }.to_bytes();
    let answer =
        || CString::new(serde_json::to_vec(&examine::examine(serde_json::from_slice(request).ok()?)).ok()?).ok();
    guard("the examination", answer).flatten().map_or(std::ptr::null(), |text| text.into_raw())
}

/// Waits for the work of the devices that there are, so that the command has heard all that it found.
#[unsafe(no_mangle)]
pub extern "C" fn softwarp_settle() {
    guard("waiting for the devices", settle);
}
