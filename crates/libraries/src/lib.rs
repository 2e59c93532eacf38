//! NVIDIA's libraries, written from their public references. Their work is done by host routines, whose arithmetic
//! comes from `gemm` and `rustfft`.
//!
//! `symbols/` lists what each library exports. A symbol that this crate does not define is refused by name.
//!
//! Internal to softwarp: nothing here is a stable interface.
#![allow(unsafe_code, reason = "this is the C boundary")]
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, reason = "the one contract is in `softwarp_capi`")]

mod blas;
mod blas_lt;
mod element;
mod fft;
mod frameworks;
mod library;
mod loadable;
mod matrix;
mod nvml;
mod rand;

pub use nvml::smi::main as nvidia_smi;
