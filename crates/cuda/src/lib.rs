//! The CUDA runtime API, for versions 12 and 13.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]

use std::ffi::{CStr, c_char, c_int};

/// What the shims call for a symbol that has no definition here.
#[unsafe(no_mangle)]
unsafe extern "C" fn softwarp_cudart_unsupported(name: *const c_char) -> c_int {
    const NOT_SUPPORTED: c_int = 801;
    // SAFETY: the shims pass a string literal.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    softwarp_process::unsupported(format!("{name} is not supported yet"));
    NOT_SUPPORTED
}
