//! The libraries that the command carries, and how they get under a program.
//!
//! ```text
//! CACHE/lib/HASH/libsoftwarp_preload.so
//!                libsoftwarp_clock.so         the program's clocks under `profile`
//!                cuda13/libcudart.so.13       the shim; likewise in cuda12
//!                cuda13/libcudart.so          a link to it, for -lcudart
//!                cuda13/libcudart_static.a    a linker script that names it
//!                hip6/libamdhip64.so.6        the shim, and a link for -lamdhip64; likewise in hip5
//!                driver/libcuda.so.1          the shim, and a link for -lcuda
//!                calls/libcuda.so.1.txt       which calls that shim supports; likewise for the others
//! ```

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, io};

use crate::cache::tree::{self, Content, Tree};
use crate::error::{IoContext, Result};

const PRELOAD: &str = "libsoftwarp_preload.so";
const CLOCK: &str = "libsoftwarp_clock.so";
const DRIVER_FOLDER: &str = "driver";
/// Newest first: a lookup that names no version gets the first.
const CUDA_MAJORS: [u32; 2] = [13, 12];
/// Newest first too, which `crates/hip/src/version.rs` counts on.
const HIP_MAJORS: [u32; 2] = [6, 5];

/// The files in the executable, from `softwarp_embed::libraries!`.
pub struct Embedded {
    /// Each one's name and content.
    pub files: &'static [(&'static str, &'static [u8])],
    pub hash: u64,
}

pub static EMBEDDED: OnceLock<Embedded> = OnceLock::new();

fn embedded() -> &'static Embedded {
    EMBEDDED.get().expect("`main` has set it")
}

struct Shim {
    folder: PathBuf,
    soname: String,
    /// What `-l` finds.
    link: &'static str,
}

#[derive(Clone, Debug)]
pub struct Libraries {
    folder: PathBuf,
    /// The same folder, by a path that the loader's variables can hold.
    loader_folder: PathBuf,
}

impl Libraries {
    /// Finds the libraries in the cache, or puts them there. Several processes may do so at once.
    pub fn unpack(cache_dir: &Path) -> io::Result<Self> {
        let mut hasher = DefaultHasher::new();
        // This file lays the folder out, so a change to it needs a new folder too.
        (embedded().hash, include_str!("libraries.rs")).hash(&mut hasher);
        let folder = std::path::absolute(cache_dir)?.join(format!("lib/{:016x}", hasher.finish()));
        tree::ensure(&folder, || Ok(files()))?;
        Ok(Self { loader_folder: loader_path(&folder)?, folder })
    }

    /// The folder for `-L` and the run path, when linking with that major version of CUDA.
    pub fn link_dir(&self, cuda_major: u32) -> PathBuf {
        cuda_folder(&self.folder, cuda_major)
    }

    pub fn driver_dir(&self) -> PathBuf {
        self.folder.join(DRIVER_FOLDER)
    }

    pub fn preload(&self) -> PathBuf {
        self.folder.join(PRELOAD)
    }

    /// A line for each call of the shim: its name, and whether it is supported.
    pub fn calls(&self, soname: &str) -> Result<String> {
        let path = self.folder.join(format!("calls/{soname}.txt"));
        fs::read_to_string(&path).cannot(format_args!("read {}", path.display()))
    }

    /// Into this process, for good: its threads may outlive any call.
    #[allow(unsafe_code)]
    pub fn load_preload(&self) -> Result<&'static libloading::Library> {
        // SAFETY: this is our own library, whose initialisers ask nothing of the caller.
        let library = unsafe { libloading::Library::new(self.preload()) };
        Ok(Box::leak(Box::new(library.cannot(format_args!("load {}", self.preload().display()))?)))
    }

    /// Makes `command` and its children load these libraries in place of NVIDIA's and AMD's.
    ///
    /// All are preloaded, as a child may want any.
    pub fn inject(&self, command: &mut Command) {
        let folders = shims().map(|shim| self.loader_folder.join(shim.folder));
        let shims = shims().map(|shim| self.loader_folder.join(shim.folder).join(shim.soname));

        // The user's own preloads come first, so that they can wrap CUDA's functions.
        let preload = join(current(command, "LD_PRELOAD").into_iter().chain(shims.map(Into::into)));
        let path = join(folders.map(Into::into).chain(current(command, "LD_LIBRARY_PATH")));
        // AddressSanitizer refuses to start behind a preloaded library, unless told otherwise.
        let asan = join(["verify_asan_link_order=0".into()].into_iter().chain(current(command, "ASAN_OPTIONS")));
        command.env("LD_PRELOAD", preload).env("LD_LIBRARY_PATH", path).env("ASAN_OPTIONS", asan);
    }

    /// Makes the clocks of `command` and its children show simulated time for their waits for the device.
    pub fn inject_clock(&self, command: &mut Command) {
        let clock = self.loader_folder.join(CLOCK);
        command.env("LD_PRELOAD", join(current(command, "LD_PRELOAD").into_iter().chain([clock.into()])));
    }
}

fn cuda_folder(folder: &Path, major: u32) -> PathBuf {
    folder.join(format!("cuda{major}"))
}

/// Their folders are relative.
fn shims() -> impl Iterator<Item = Shim> {
    let shim = |api, link| {
        move |major| Shim { folder: format!("{api}{major}").into(), soname: format!("{link}.{major}"), link }
    };
    let driver = Shim { folder: DRIVER_FOLDER.into(), soname: "libcuda.so.1".into(), link: "libcuda.so" };
    [driver]
        .into_iter()
        .chain(HIP_MAJORS.map(shim("hip", "libamdhip64.so")))
        .chain(CUDA_MAJORS.map(shim("cuda", "libcudart.so")))
}

fn files() -> Tree {
    let mut files = Tree::new();
    for &(name, bytes) in embedded().files {
        let folder = shims().find(|shim| shim.soname == name).map(|shim| shim.folder).unwrap_or_default();
        files.insert(folder.join(name), Content::Bytes(bytes.into()));
    }
    for Shim { folder, soname, link } in shims() {
        files.insert(folder.join(link), Content::Link(soname.into()));
    }
    for major in CUDA_MAJORS {
        let script = format!("INPUT(libcudart.so.{major})\n").into_bytes();
        files.insert(cuda_folder(Path::new(""), major).join("libcudart_static.a"), Content::Bytes(script.into()));
    }
    files
}

/// The loader splits its variables at spaces, colons and semicolons, expands `$`, and has no quoting.
/// A folder with one of those is named through a descriptor, which this process then keeps open.
fn loader_path(folder: &Path) -> io::Result<PathBuf> {
    if !folder.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;$".contains(byte)) {
        return Ok(folder.to_owned());
    }
    let descriptor = fs::File::open(folder)?.into_raw_fd();
    Ok(fs::canonicalize("/proc/self")?.join(format!("fd/{descriptor}")))
}

/// The value that `command` would see, unless that is empty.
pub fn current(command: &Command, name: &str) -> Option<OsString> {
    let value = match command.get_envs().find(|(key, _)| *key == name) {
        Some((_, value)) => value.map(OsStr::to_owned),
        None => env::var_os(name),
    };
    value.filter(|value| !value.is_empty())
}

pub fn join(parts: impl Iterator<Item = OsString>) -> OsString {
    parts.collect::<Vec<_>>().join(OsStr::new(":"))
}
