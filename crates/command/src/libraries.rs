//! The libraries that the command carries, and how they get under a program.
//!
//! ```text
//! CACHE/lib/HASH/libsoftwarp_preload.so
//!                libsoftwarp_clock.so         the program's clocks under `profile`
//!                libsoftwarp_syscalls.so      its system calls under `check`
//!                cuda13/libcudart.so.13       the shim; likewise in cuda12, and for cuBLAS and the others
//!                cuda13/libcudart.so          a link to it, for -lcudart
//!                cuda13/libcudart_static.a    a linker script that names it
//!                cuda13/libcublas_static.so   a link to that library's shim, for -lcublas_static
//!                cuda/libcurand.so.10         a shim for both versions of CUDA, linked into their folders
//!                hip6/libamdhip64.so.6        the shim, and a link for -lamdhip64; likewise in hip5
//!                driver/libcuda.so.1          the shim, and a link for -lcuda; likewise for NVML
//!                vulkan.json                  tells Vulkan's loader that the preload library is a driver
//!                calls/libcuda.so.1.txt       which calls that shim supports; likewise for the others
//! ```

use std::collections::HashSet;
use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, io};

use softwarp_files::folder_of;

use crate::cache::tree::{self, Content, Tree};
use crate::error::{CANNOT_RUN, IoContext, Result};

const PRELOAD: &str = "libsoftwarp_preload.so";
const CLOCK: &str = "libsoftwarp_clock.so";
const SYSCALLS: &str = "libsoftwarp_syscalls.so";
const VULKAN_MANIFEST: &str = "vulkan.json";
const DRIVER_FOLDER: &str = "driver";
const COMMON_CUDA_FOLDER: &str = "cuda";
const CALLS_FOLDER: &str = "calls";
const CUDA_MAJORS: [u32; 2] = [13, 12];

/// The files in the executable, from `softwarp_embed::libraries!`.
pub struct Embedded {
    /// Each one's path and content.
    pub files: &'static [(&'static str, &'static [u8])],
    pub hash: u64,
}

pub static EMBEDDED: OnceLock<Embedded> = OnceLock::new();

fn embedded() -> &'static Embedded {
    EMBEDDED.get().expect("`main` has set it")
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
        self.folder.join(cuda_folder(cuda_major))
    }

    pub fn driver_dir(&self) -> PathBuf {
        self.folder.join(DRIVER_FOLDER)
    }

    pub fn preload(&self) -> PathBuf {
        self.folder.join(PRELOAD)
    }

    /// Whether a file of NVIDIA's or AMD's is one that a shim stands in for, in any version, shared or static.
    pub fn replace(file: &str) -> bool {
        Self::sonames().any(|soname| soname.split('.').next() == file.split(['.', '_']).next())
    }

    pub fn sonames() -> impl Iterator<Item = &'static str> {
        shims().filter_map(|shim| shim.file_name()?.to_str())
    }

    /// Each call of each shim: the shim's soname, the call's name, and whether it is supported.
    pub fn calls() -> impl Iterator<Item = (&'static str, &'static str, bool)> {
        let lists = embedded().files.iter().filter_map(|(name, bytes)| {
            let soname = name.strip_prefix(CALLS_FOLDER)?.strip_prefix('/')?.strip_suffix(".txt")?;
            Some((soname, str::from_utf8(bytes).ok()?))
        });
        lists.flat_map(|(soname, list)| {
            list.lines()
                .filter_map(|line| line.split_once(' '))
                .map(move |(call, works)| (soname, call, works == "true"))
        })
    }

    /// Into this process, for good: its threads may outlive any call.
    #[allow(unsafe_code)]
    pub fn load_preload(&self) -> Result<&'static libloading::Library> {
        // SAFETY: this is our own library, whose initialisers ask nothing of the caller.
        let library = unsafe { libloading::Library::new(self.preload()) };
        Ok(Box::leak(Box::new(library.cannot(format_args!("load {}", self.preload().display()))?)))
    }

    /// Calls a function of the preload library that takes a text and gives an exit status.
    #[allow(unsafe_code)]
    pub fn call(&self, function: &CStr, argument: &str) -> Result<u8> {
        let argument = CString::new(argument).cannot("pass the argument on")?;
        // SAFETY: the library was built with this command, and defines the function with this type.
        let function =
            unsafe { self.load_preload()?.get::<unsafe extern "C" fn(*const c_char) -> c_int>(function.to_bytes()) };
        let function = function.cannot("find a function of softwarp's library")?;
        // SAFETY: the argument is a C string that outlives the call.
        Ok(u8::try_from(unsafe { function(argument.as_ptr()) }).unwrap_or(CANNOT_RUN))
    }

    /// Makes `command` and its children load these libraries in place of NVIDIA's and AMD's.
    ///
    /// All are preloaded, as a child may want any.
    pub fn inject(&self, command: &mut Command) {
        let mut seen = HashSet::from([Path::new(COMMON_CUDA_FOLDER)]);
        let folders =
            shims().map(folder_of).filter(|folder| seen.insert(folder)).map(|folder| self.loader_folder.join(folder));
        let shims = shims().map(|shim| self.loader_folder.join(shim));

        // The user's own preloads come first, so that they can wrap CUDA's functions.
        let preload = join(current(command, "LD_PRELOAD").into_iter().chain(shims.map(Into::into)));
        let path = join(folders.map(Into::into).chain(current(command, "LD_LIBRARY_PATH")));
        // AddressSanitizer refuses to start behind a preloaded library, unless told otherwise.
        let asan = join(["verify_asan_link_order=0".into()].into_iter().chain(current(command, "ASAN_OPTIONS")));
        command.env("LD_PRELOAD", preload).env("LD_LIBRARY_PATH", path).env("ASAN_OPTIONS", asan);
        // Loaders before 1.3.207 know only the second variable. The filters could hide our driver.
        let manifest = self.loader_folder.join(VULKAN_MANIFEST);
        command.env("VK_DRIVER_FILES", &manifest).env("VK_ICD_FILENAMES", &manifest);
        command.env_remove("VK_LOADER_DRIVERS_SELECT").env_remove("VK_LOADER_DRIVERS_DISABLE");
    }

    /// Makes the clocks of `command` and its children show simulated time for their waits for the device.
    pub fn inject_clock(&self, command: &mut Command) {
        self.add_preload(command, CLOCK);
    }

    /// Lets their system calls use the pages that `check` closes.
    pub fn inject_syscalls(&self, command: &mut Command) {
        self.add_preload(command, SYSCALLS);
    }

    fn add_preload(&self, command: &mut Command, name: &str) {
        let library = self.loader_folder.join(name);
        command.env("LD_PRELOAD", join(current(command, "LD_PRELOAD").into_iter().chain([library.into()])));
    }
}

/// Each one's path within the folder, in the order in which to load them.
fn shims() -> impl Iterator<Item = &'static Path> {
    let names = embedded().files.iter().map(|(name, _)| *name);
    names.filter(|name| name.contains('/') && !name.starts_with(CALLS_FOLDER)).map(Path::new)
}

fn files() -> Tree {
    let contents = embedded().files.iter().map(|&(name, bytes)| (name.into(), Content::Bytes(bytes.into())));
    let mut files = Tree::from_iter(contents);
    let driver = serde_json::json!({ "library_path": format!("./{PRELOAD}"), "api_version": "1.1.0" });
    let manifest = serde_json::json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string();
    files.insert(VULKAN_MANIFEST.into(), Content::Bytes(manifest.into_bytes().into()));
    for shim in shims() {
        let (folder, soname) = (folder_of(shim), shim.file_name().unwrap_or_default());
        let (link, toolkits) = (Path::new(soname).with_extension(""), CUDA_MAJORS.map(cuda_folder));
        let name = link.with_extension("");
        let folders = if folder == Path::new(COMMON_CUDA_FOLDER) { toolkits.to_vec() } else { vec![folder.into()] };
        for folder in folders {
            files.entry(folder.join(soname)).or_insert(Content::Link(Path::new("..").join(shim)));
            files.insert(folder.join(&link), Content::Link(soname.into()));
            // The device linker would refuse a script with the name of an archive.
            if toolkits.contains(&folder) && name != Path::new("libcudart") {
                files.insert(folder.join(format!("{}_static.so", name.display())), Content::Link(soname.into()));
            }
        }
    }
    for major in CUDA_MAJORS {
        let script = format!("INPUT(libcudart.so.{major})\n").into_bytes();
        files.insert(cuda_folder(major).join("libcudart_static.a"), Content::Bytes(script.into()));
        // NVIDIA's static libraries need this one, and ours do not.
        files.insert(cuda_folder(major).join("libculibos.a"), Content::Bytes(b"!<arch>\n".into()));
    }
    files
}

fn cuda_folder(major: u32) -> PathBuf {
    format!("cuda{major}").into()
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
