//! cuBLASLt.

mod algorithm;
mod descriptor;
mod epilogue;
mod handle;
mod matmul;
mod transform;

use std::ffi::c_char;

use softwarp_capi::abi::In;
use softwarp_capi::{Status, refuse};

use crate::blas::API;

#[unsafe(no_mangle)]
extern "C" fn softwarp_cublasLt_unsupported(symbol: In<c_char>) -> Status {
    refuse(symbol, &API)
}
