//! How a Rust function becomes a symbol of a vendor's library.
//!
//! Each name gets two C entry points: `softwarp_NAME`, and `softwarp_NAME_per_thread`, in which the null stream is the
//! calling thread's own. `softwarp-embed` generates a shim for each major version of a library from its list of
//! symbols, which jump to:
//!
//! | Symbol | Target, the first that exists |
//! |---|---|
//! | `NAME` | `NAME_inMAJOR`; `NAME`; the library's function that calls [`refuse`] |
//! | `NAME` with the library's per-thread suffix | the per-thread entry point of the same |
//!
//! So writing a function is all that it takes to support a call. It belongs to the [`Api`] called `API` in the `mod.rs`
//! of its folder. A name written `folder::NAME` belongs to that other folder's.

use std::ffi::c_char;

use softwarp_runtime::platform::{DefaultStream, Error, Result, unsupported};
use softwarp_runtime::process::{guard, in_call, in_simulated_time};

use crate::abi::In;
use crate::{Api, Call, Status};

/// Exports functions under their own names, and under those in `#[also(...)]`. After its [`Call`], each must have the
/// parameters that the vendor's header gives it.
#[macro_export]
macro_rules! export {
    ($(
        $(#[doc = $doc:literal])*
        $(#[also($($alias:ident $(:: $there:ident)?),* $(,)?)])?
        fn $name:ident $parameters:tt -> $reply:ty $body:block
    )*) => {$(
        $(#[doc = $doc])*
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the vendor chose the signature")]
        #[inline(never)]
        pub unsafe fn $name $parameters -> $reply $body

        $crate::entry_points!([$name] $name, $parameters -> $reply);
        $($($crate::entry_points!([$alias $($there)?] $name, $parameters -> $reply);)*)?
    )*};
}

/// Exports functions of [`crate::calls`]: `NAME, ... = function;`.
#[macro_export]
macro_rules! export_shared {
    ($($($name:ident $(:: $there:ident)?),+ = $function:ident;)*) => {
        $($($crate::$function!([$name $($there)?]);)+)*
    };
}

/// Defines the shared calls. Each gets a macro of its own name that knows its signature, for [`export_shared!`].
macro_rules! share {
    ($($(#[doc = $doc:literal])* fn $name:ident $parameters:tt -> $reply:ty $body:block)*) => {$(
        $(#[doc = $doc])*
        #[allow(clippy::too_many_arguments, reason = "the vendors chose the signature")]
        #[inline(never)]
        pub unsafe fn $name $parameters -> $reply $body

        #[doc(hidden)]
        #[macro_export]
        macro_rules! $name {
            ($symbol:tt) => {
                const _: () = {
                    use $crate::abi::*;
                    $crate::entry_points!($symbol $crate::calls::$name, $parameters -> $reply);
                };
            };
        }
    )*};
}
pub(crate) use share;

#[doc(hidden)]
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the folder is one of the exporting crate's")]
macro_rules! entry_points {
    ([$symbol:ident] $($rest:tt)*) => { $crate::entry_points!(super::API, $symbol, $($rest)*); };
    ([$folder:ident $symbol:ident] $($rest:tt)*) => { $crate::entry_points!(crate::$folder::API, $symbol, $($rest)*); };
    (
        $api:path, $symbol:ident, $function:path, ($_:tt: $call:ty $(, $name:ident: $type:ty)* $(,)?) -> $reply:ty
    ) => {
        const _: () = {
            #[unsafe(export_name = concat!("softwarp_", stringify!($symbol)))]
            unsafe extern "C" fn legacy($($name: $type),*) -> <$reply as $crate::Reply>::C {
                $crate::enter(stringify!($symbol), &$api, false, &mut |call| $function(call $(, $name)*))
            }

            #[unsafe(export_name = concat!("softwarp_", stringify!($symbol), "_per_thread"))]
            unsafe extern "C" fn per_thread($($name: $type),*) -> <$reply as $crate::Reply>::C {
                $crate::enter(stringify!($symbol), &$api, true, &mut |call| $function(call $(, $name)*))
            }
        };
    };
}

/// Runs a call behind the panic guard.
#[inline(never)]
pub fn enter<R: Reply>(
    name: &'static str,
    api: &'static Api,
    is_per_thread: bool,
    body: &mut dyn FnMut(Call) -> R,
) -> R::C {
    let default_stream = if is_per_thread { DefaultStream::PerThread } else { DefaultStream::Legacy };
    let call = || in_call(name, || body(Call::new(api, default_stream)).into_c(name, api));
    guard(name, || in_simulated_time(call)).unwrap_or_else(|| R::after_panic().into_c(name, api))
}

/// What a symbol with no function behind it does.
pub fn refuse(symbol: In<c_char>, api: &'static Api) -> Status {
    enter("an unsupported call", api, false, &mut |_| -> Result<()> {
        Err(unsupported(symbol.text()?.to_string_lossy()))
    })
}

/// What an exported function may return.
pub trait Reply {
    type C;
    fn into_c(self, call: &str, api: &Api) -> Self::C;
    fn after_panic() -> Self;
}

/// An error code, which also becomes the thread's last error. It serves `void` functions too.
impl Reply for Result<()> {
    type C = Status;

    fn into_c(self, call: &str, api: &Api) -> Status {
        let status = api.status(&self.inspect_err(|error| api.report(call, error)));
        if status != Status::of(&Error::NotReady) {
            (api.remember)(status);
        }
        status
    }

    fn after_panic() -> Self {
        Err(Error::Internal)
    }
}

/// Anything else, returned as it is.
pub struct Value<T>(pub T);

impl<T: Default> Reply for Value<T> {
    type C = T;

    fn into_c(self, _: &str, _: &Api) -> T {
        self.0
    }

    fn after_panic() -> Self {
        Self(T::default())
    }
}
