//! How a Rust function becomes a symbol of `libcudart` or `libcuda`.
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
//! So writing a function is all that it takes to support a call. `#[driver(NAME, ...)]` also exports it under the
//! driver's names, and [`export_driver!`] only under its own, for calls in the driver's dialect.

use std::ffi::c_char;

use softwarp_runtime::process::{guard, in_call, in_simulated_time};

use crate::abi::In;
use crate::checking;
use crate::dialect::{DIALECT, DRIVER, Dialect};
use crate::status::{Result, Status, unsupported};
use crate::streams::NullStream;

/// The functions must have the parameters that the vendor's header gives them: the pointer types of
/// [`crate::abi`] rely on the caller keeping to that header's contract.
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "each API's crate has its own dialect")]
macro_rules! export_functions {
    ($(
        $(#[doc = $doc:literal])*
        $(#[driver($($alias:ident),* $(,)?)])?
        fn $name:ident $arguments:tt -> $reply:ty $body:block
    )*) => {$(
        $(#[doc = $doc])*
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the vendor chose the signature")]
        pub fn $name $arguments -> $reply $body

        $crate::entry_points!(crate::dialect::DIALECT, $name = $name $arguments -> $reply);
        $($($crate::entry_points!($crate::dialect::DRIVER, $alias = $name $arguments -> $reply);)*)?
    )*};
}
pub use export_functions as export;

macro_rules! export_driver {
    ($(
        $(#[doc = $doc:literal])*
        $(#[driver($($alias:ident),* $(,)?)])?
        fn $name:ident $arguments:tt -> $reply:ty $body:block
    )*) => {$(
        $(#[doc = $doc])*
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the vendor chose the signature")]
        pub fn $name $arguments -> $reply $body

        $crate::entry_points!($crate::dialect::DRIVER, $name = $name $arguments -> $reply);
        $($($crate::entry_points!($crate::dialect::DRIVER, $alias = $name $arguments -> $reply);)*)?
    )*};
}
pub(crate) use export_driver;

#[macro_export]
macro_rules! entry_points {
    ($dialect:expr, $symbol:ident = $name:ident($($argument:ident: $type:ty),* $(,)?) -> $reply:ty) => {
        const _: () = {
            use $crate::export::{Reply, enter};
            use $crate::streams::NullStream;

            #[unsafe(export_name = concat!("softwarp_", stringify!($symbol)))]
            extern "C" fn legacy($($argument: $type),*) -> <$reply as Reply>::C {
                enter(stringify!($symbol), &$dialect, NullStream::Legacy, &mut || $name($($argument),*))
            }

            #[unsafe(export_name = concat!("softwarp_", stringify!($symbol), "_per_thread"))]
            extern "C" fn per_thread($($argument: $type),*) -> <$reply as Reply>::C {
                enter(stringify!($symbol), &$dialect, NullStream::PerThread, &mut || $name($($argument),*))
            }
        };
    };
}

#[inline(never)]
pub fn enter<R: Reply>(
    name: &'static str,
    dialect: &'static Dialect,
    null_stream: NullStream,
    body: &mut dyn FnMut() -> R,
) -> R::C {
    dialect.choose();
    null_stream.choose();
    let checked = || {
        in_call(name, || {
            let reply = body();
            reply.failure().into_iter().for_each(|status| checking::failed(name, status));
            reply
        })
    };
    in_simulated_time(|| guard(name, checked)).unwrap_or_else(R::after_panic).into_c()
}

/// What an exported function may return.
pub trait Reply {
    type C;
    fn into_c(self) -> Self::C;
    fn after_panic() -> Self;

    fn failure(&self) -> Option<Status> {
        None
    }
}

/// An error code, which also becomes the thread's last error. It serves `void` functions too.
impl Reply for Result<()> {
    type C = Status;

    fn into_c(self) -> Status {
        (Dialect::current().conclude)(self)
    }

    fn after_panic() -> Self {
        Err(Status::Unknown)
    }

    fn failure(&self) -> Option<Status> {
        self.err()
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

/// What a symbol with no function behind it does.
pub fn refuse(symbol: In<c_char>, dialect: &'static Dialect) -> Status {
    enter("an unsupported call", dialect, NullStream::Legacy, &mut || -> Result<()> {
        Err(unsupported(symbol.text()?.to_string_lossy()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn softwarp_cudart_unsupported(symbol: In<c_char>) -> Status {
    refuse(symbol, &DIALECT)
}

#[unsafe(no_mangle)]
extern "C" fn softwarp_cuda_unsupported(symbol: In<c_char>) -> Status {
    refuse(symbol, &DRIVER)
}
