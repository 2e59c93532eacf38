//! What each library has: statuses with names, and a version.

use std::ffi::{c_char, c_int};

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Api, Status, Value, enter};
use softwarp_runtime::platform::{Error, Result};
use softwarp_runtime::process::{available, call_name, note};

/// A library's statuses for the runtime's errors.
pub struct Statuses {
    pub invalid_value: u32,
    pub invalid_handle: u32,
    pub not_supported: u32,
    pub out_of_memory: u32,
    /// A kernel has failed, or the stream cannot take the work.
    pub execution_failed: u32,
    pub internal: u32,
}

impl Statuses {
    pub fn of(&self, error: &Error) -> Status {
        Status(match error {
            Error::Library(status) => *status,
            Error::InvalidValue | Error::InvalidPitch | Error::InvalidDirection => self.invalid_value,
            Error::InvalidHandle | Error::Unavailable(_) | Error::NoDevice | Error::ContextDestroyed => {
                self.invalid_handle
            }
            Error::NotSupported | Error::Unsupported(_) => self.not_supported,
            Error::OutOfMemory => self.out_of_memory,
            Error::Internal => self.internal,
            _ => self.execution_failed,
        })
    }
}

/// Defines `API`, which shares the CUDA runtime's devices, and `status_name`. `$refuse` is what its shim calls for a
/// symbol that has no function.
macro_rules! library {
    ($refuse:ident, $statuses:expr, $prefix:literal: $($code:literal $name:ident)*) => {
        library!($statuses, $prefix: $($code $name)*);

        #[unsafe(no_mangle)]
        extern "C" fn $refuse(symbol: softwarp_capi::abi::In<std::ffi::c_char>) -> softwarp_capi::Status {
            softwarp_capi::refuse(symbol, &API)
        }
    };
    ($statuses:expr, $prefix:literal: $($code:literal $name:ident)*) => {
        pub static API: softwarp_capi::Api = softwarp_capi::Api {
            platform: softwarp_cuda::RUNTIME.platform,
            rule: softwarp_runtime::platform::ContextRule::Implicit,
            prefix: $prefix,
            code: |error| $statuses.of(error),
            name: status_name,
            remember: drop,
            stream_priorities: 0..=0,
            copy_kinds: &[],
        };

        pub fn status_name(status: softwarp_capi::Status) -> &'static std::ffi::CStr {
            match status.0 {
                $($code => const { softwarp_capi::c_string(concat!($prefix, stringify!($name), "\0")) },)*
                _ => c"<unknown>",
            }
        }
    };
}
pub(crate) use library;

/// The major and minor version, and the patch level.
#[derive(Clone, Copy)]
pub struct Version(pub [c_int; 3]);

impl Version {
    /// As one number, in which the major version counts `major`, and the minor one 100.
    pub fn number(self, major: c_int) -> c_int {
        self.0[0] * major + self.0[1] * 100 + self.0[2]
    }

    /// For `libraryPropertyType`.
    pub fn property(self, part: usize, out: Out<c_int>) -> Result<()> {
        out.set(*self.0.get(part).ok_or(Error::InvalidValue)?)
    }
}

/// Exports the calls that give a library's version through a pointer.
macro_rules! versions {
    ($($number:ident $property:ident = $version:expr, $major:literal;)*) => {$(
        softwarp_capi::export!(
            fn $number(_: softwarp_capi::Call, out: softwarp_capi::abi::Out<i32>) -> softwarp_runtime::platform::Result<()> {
                out.set($crate::library::Version($version).number($major))
            }

            fn $property(_: softwarp_capi::Call, part: u32, out: softwarp_capi::abi::Out<i32>) -> softwarp_runtime::platform::Result<()> {
                $crate::library::Version($version).property(part as usize, out)
            }
        );
    )*};
}
pub(crate) use versions;

/// Answers "not supported" with a note, for a library whose refusals change no result. `words` has the call and the status.
pub fn decline(symbol: In<c_char>, api: &'static Api, words: fn(&str, &str) -> String) -> Status {
    enter("an unsupported call", api, false, &mut |_| {
        let (call, status) = (symbol.text().unwrap_or_default().to_string_lossy(), (api.code)(&Error::NotSupported));
        if available().is_ok() {
            note(words(&call, &(api.name)(status).to_string_lossy()));
        }
        Value(status)
    })
}

/// For a call that softwarp runs although a card's library would not.
pub fn note_leniency(rule: &str) {
    note(format!("{} ran, but on a card {rule}", call_name()));
}
