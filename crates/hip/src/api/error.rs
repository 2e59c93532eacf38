//! Error handling.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use softwarp_capi::abi::Out;
use softwarp_capi::{Call, Status, Value, export};
use softwarp_runtime::platform::{Result, ensure};

use crate::codes::{code, description};
use crate::version::{Version, export_by_version};

thread_local! {
    /// In HIP 5 and 6 it is the code of the last call, even if that succeeded.
    pub static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };
}

export!(
    #[also(hipExtGetLastError)]
    fn hipGetLastError(call: Call) -> Value<Status> {
        let last = hipPeekAtLastError(call);
        LAST_ERROR.set(Status::SUCCESS);
        last
    }

    fn hipPeekAtLastError(call: Call) -> Value<Status> {
        Value(match LAST_ERROR.get() {
            Status::SUCCESS => call.sticky_error().as_ref().map_or(Status::SUCCESS, code),
            last => last,
        })
    }

    fn hipGetErrorName(_: Call, error: Status) -> Value<*const c_char> {
        Value(name(error).as_ptr())
    }

    fn hipDrvGetErrorName(_: Call, error: Status, out: Out<*const c_char>) -> Result<()> {
        out.set(name(error).as_ptr())?;
        ensure(description(error).is_some())
    }

    fn hipDrvGetErrorString(_: Call, error: Status, out: Out<*const c_char>) -> Result<()> {
        out.set(text(error).as_ptr())?;
        ensure(description(error).is_some())
    }
);

export_by_version! {
    // HIP 5.2 has no texts, and gives the name.
    fn hipGetErrorString | hipGetErrorString_in5(error: Status) -> Value<*const c_char> =
        |_, version| Value(if version == Version::Five { name(error) } else { text(error) }.as_ptr());
}

pub fn name(error: Status) -> &'static CStr {
    description(error).map_or(c"hipErrorUnknown", |(name, _)| name)
}

fn text(error: Status) -> &'static CStr {
    description(error).map_or(c"unknown error", |(_, text)| text)
}
