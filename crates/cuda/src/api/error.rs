//! Error handling.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use softwarp_capi::{Call, Status, Value, export};

use crate::codes::description;

const UNRECOGNIZED: &CStr = c"unrecognized error code";

thread_local! {
    pub static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };
}

export!(
    /// This clears a fault too, though the next call that uses the context returns it again.
    fn cudaGetLastError(_: Call) -> Value<Status> {
        Value(LAST_ERROR.replace(Status::SUCCESS))
    }

    fn cudaPeekAtLastError(_: Call) -> Value<Status> {
        Value(LAST_ERROR.get())
    }

    fn cudaGetErrorName(_: Call, error: Status) -> Value<*const c_char> {
        Value(error_name(error).as_ptr())
    }

    fn cudaGetErrorString(_: Call, error: Status) -> Value<*const c_char> {
        Value(texts(error)[1].as_ptr())
    }
);

/// Its name and its description.
pub fn texts(error: Status) -> [&'static CStr; 2] {
    [error_name(error), description(error).map_or(UNRECOGNIZED, |(_, text)| text)]
}

pub fn error_name(error: Status) -> &'static CStr {
    description(error).map_or(UNRECOGNIZED, |(name, _)| name)
}
