//! How a Rust function becomes a symbol of `libcudart`.
//!
//! [`export!`] gives `fn NAME` two C entry points: `softwarp_NAME`, and `softwarp_NAME_per_thread`, in
//! which the null stream is the calling thread's own. The command's build script generates a shim for
//! each major version from `symbols.txt`, whose symbols jump to:
//!
//! | Symbol | Target, the first that exists |
//! |---|---|
//! | `NAME` | `NAME_in12` or `NAME_in13`; `NAME`; [`softwarp_cudart_unsupported`] |
//! | `NAME_ptsz`, `NAME_ptds` | the per-thread entry point of the same |
//!
//! So writing a function is all that it takes to support a call.

use std::ffi::{CStr, c_char};

use softwarp_process::guard;

use crate::status::{Result, Status, unsupported};
use crate::streams::NullStream;

/// The functions must have the parameters that CUDA's header gives them: the pointer types of
/// [`crate::abi`] rely on the caller keeping to that header's contract.
macro_rules! export {
    ($($(#[$meta:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $reply:ty $body:block)*) => {$(
        $(#[$meta])*
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "CUDA chose the signature")]
        fn $name($($argument: $type),*) -> $reply $body

        const _: () = {
            use $crate::export::{Reply, enter};
            use $crate::streams::NullStream;

            #[unsafe(export_name = concat!("softwarp_", stringify!($name)))]
            extern "C" fn legacy($($argument: $type),*) -> <$reply as Reply>::C {
                enter(stringify!($name), NullStream::Legacy, || $name($($argument),*))
            }

            #[unsafe(export_name = concat!("softwarp_", stringify!($name), "_per_thread"))]
            extern "C" fn per_thread($($argument: $type),*) -> <$reply as Reply>::C {
                enter(stringify!($name), NullStream::PerThread, || $name($($argument),*))
            }
        };
    )*};
}
pub(crate) use export;

pub fn enter<R: Reply>(name: &str, null_stream: NullStream, body: impl FnOnce() -> R) -> R::C {
    null_stream.choose();
    guard(name, body).unwrap_or_else(R::after_panic).into_c()
}

/// What an exported function may return.
pub trait Reply {
    type C;
    fn into_c(self) -> Self::C;
    fn after_panic() -> Self;
}

/// An error code, which also becomes the thread's last error. It serves `void` functions too.
impl Reply for Result<()> {
    type C = Status;

    fn into_c(self) -> Status {
        self.inspect_err(|error| error.remember()).err().unwrap_or(Status::Success)
    }

    fn after_panic() -> Self {
        Err(Status::Unknown)
    }
}

/// Anything else, returned as it is.
pub struct Value<T>(pub T);

impl<T: Default> Reply for Value<T> {
    type C = T;

    fn into_c(self) -> T {
        self.0
    }

    fn after_panic() -> Self {
        Self(T::default())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn softwarp_cudart_unsupported(symbol: *const c_char) -> Status {
    // SAFETY: the shims pass a string literal.
    let symbol = unsafe { CStr::from_ptr(symbol) }.to_string_lossy();
    let name = symbol.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    enter(name, NullStream::Legacy, || -> Result<()> { Err(unsupported(name)) })
}
