//! Error handling.

use std::ffi::c_char;

use crate::export::{Value, export};
use crate::status::Status;

export!(
    fn cudaGetLastError() -> Value<Status> {
        Value(Status::take_last())
    }

    fn cudaPeekAtLastError() -> Value<Status> {
        Value(Status::peek_last())
    }

    fn cudaGetErrorName(error: Status) -> Value<*const c_char> {
        Value(error.description().0.as_ptr())
    }

    fn cudaGetErrorString(error: Status) -> Value<*const c_char> {
        Value(error.description().1.as_ptr())
    }
);
