//! Which version of HIP a call is of.
//!
//! The two libraries give their symbols the same versions, so with both preloaded the loader binds every import to
//! the first, which is 6. What the program was linked with is then found from the libraries that its files ask for.

use std::ffi::CStr;
use std::ops::ControlFlow;
use std::sync::OnceLock;

use softwarp_runtime::process::{LoadedFile, visit_loaded_files};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Five,
    Six,
}

impl Version {
    /// For a call that came through the library of version 6.
    pub fn of_program() -> Self {
        static LINKED: OnceLock<Version> = OnceLock::new();
        if LINKED.get().is_none() {
            visit_loaded_files(&mut |file| match linked_version(file) {
                Some(version) => ControlFlow::Break(_ = LINKED.set(version)),
                None => ControlFlow::Continue(()),
            });
        }
        LINKED.get().copied().unwrap_or(Self::Six)
    }

    pub fn soname(self) -> &'static CStr {
        match self {
            Self::Five => c"libamdhip64.so.5",
            Self::Six => c"libamdhip64.so.6",
        }
    }
}

fn linked_version(file: LoadedFile) -> Option<Version> {
    file.needed()?.find_map(|name| [Version::Five, Version::Six].into_iter().find(|version| version.soname() == name))
}

/// Exports `NAME` and `NAME_in5`, whose body is given the caller's version.
macro_rules! export_by_version {
    ($(
        fn $name:ident | $in5:ident($($argument:ident: $type:ty),* $(,)?) -> $reply:ty =
            |$call:tt, $version:ident| $body:expr;
    )*) => {
        softwarp_capi::export!($(
            fn $name($call: Call, $($argument: $type),*) -> $reply {
                let $version = $crate::version::Version::of_program();
                $body
            }

            fn $in5($call: Call, $($argument: $type),*) -> $reply {
                let $version = $crate::version::Version::Five;
                $body
            }
        )*);
    };
}
pub(crate) use export_by_version;
