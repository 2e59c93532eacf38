//! Which version of HIP a call is of.
//!
//! The two libraries give their symbols the same versions, so with both preloaded the loader binds every import to
//! the first, which is 6. What the program was linked with is then found from the libraries that its files ask for.

use std::ffi::{CStr, OsStr};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use object::{Object, ObjectSection};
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
            visit_loaded_files(&mut |file| match linked_version(&file) {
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

fn linked_version(file: &LoadedFile) -> Option<Version> {
    file.needed()?.find_map(|name| [Version::Five, Version::Six].into_iter().find(|version| version.soname() == name))
}

/// Whether a program that links library 5 was built with the headers of 5.3 or later. They changed some numbers and kept
/// the library's name, so only the compiler that a file names can tell.
pub fn is_built_after_5_2() -> bool {
    static IS_LATER: LazyLock<bool> = LazyLock::new(|| {
        let mut paths = Vec::new();
        visit_loaded_files(&mut |file| {
            let name = if file.name().is_empty() { c"/proc/self/exe" } else { file.name() };
            paths.extend(linked_version(&file).map(|_| PathBuf::from(OsStr::from_bytes(name.to_bytes()))));
            ControlFlow::Continue(())
        });
        paths.into_iter().filter_map(compilers).any(|compilers| names_later_compiler(&compilers))
    });
    *IS_LATER
}

fn compilers(path: PathBuf) -> Option<String> {
    let file = object::ReadCache::new(std::fs::File::open(path).ok()?);
    let comment = object::File::parse(&file).ok()?.section_by_name(".comment")?.data().ok()?;
    Some(String::from_utf8_lossy(comment).into_owned())
}

/// ROCm 5.3 brought AMD's clang 15. Debian's clang 15 came with HIP 5.2.
fn names_later_compiler(comment: &str) -> bool {
    comment.split('\0').filter_map(|name| name.split_once("clang version ")).any(|(vendor, version)| {
        let major: Option<u32> = version.split('.').next().and_then(|major| major.parse().ok());
        major >= Some(if vendor == "AMD " { 15 } else { 16 })
    })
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
