//! The addresses of the driver's calls.

use std::ffi::{CString, c_char, c_int};
use std::path::Path;
use std::sync::LazyLock;

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, DefaultStream, Error, Result, ensure};
use softwarp_runtime::process::file_at;

use crate::api::device::VERSION_13;

const SYMBOLS: &str = include_str!("../../driver_symbols.txt");

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

const FOUND: u32 = 0;
const NOT_FOUND: u32 = 1;
const TOO_NEW: u32 = 2;

export!(
    #[also(api::cudaGetDriverEntryPointByVersion)]
    fn cuGetProcAddress_v2(
        call: Call,
        name: In<c_char>,
        out: Out<Address>,
        version: c_int,
        flags: u64,
        found: Out<u32>,
    ) -> Result<()> {
        ensure(flags <= PER_THREAD_STREAM && version <= VERSION_13)?;
        let per_thread =
            flags == PER_THREAD_STREAM || flags != LEGACY_STREAM && call.default_stream == DefaultStream::PerThread;
        let address = symbol(&name.text()?.to_string_lossy(), version, per_thread).and_then(look_up);
        found.set_if_wanted(address.err().unwrap_or(FOUND));
        out.set(address.unwrap_or(0))
    }

    fn cuGetProcAddress(call: Call, name: In<c_char>, out: Out<Address>, version: c_int, flags: u64) -> Result<()> {
        cuGetProcAddress_v2(call, name, out, version, flags, Out::null())?;
        if out.given().get()? == 0 { Err(Error::NotFound) } else { Ok(()) }
    }
);

fn symbol(name: &str, version: c_int, per_thread: bool) -> std::result::Result<String, u32> {
    let line = SYMBOLS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).ok_or(NOT_FOUND)?;
    let versions = line.split(' ').filter_map(|word| word.parse::<c_int>().ok());
    let suffix = line.rsplit(' ').next().filter(|word| per_thread && word.starts_with('_')).unwrap_or("");
    match versions.filter(|first| *first <= version).count() {
        0 => Err(TOO_NEW),
        1 => Ok(format!("{name}{suffix}")),
        form => Ok(format!("{name}_v{form}{suffix}")),
    }
}

/// In our `libcuda`, which is in a folder beside this library.
fn look_up(symbol: String) -> std::result::Result<Address, u32> {
    static LIBRARY: LazyLock<Option<usize>> = LazyLock::new(|| {
        let own = Path::new(&file_at(SYMBOLS.as_ptr().addr())?).canonicalize().ok()?;
        let path =
            CString::new(own.with_file_name("driver/libcuda.so.1").into_os_string().into_encoded_bytes()).ok()?;
        // SAFETY: the path is a C string, and the library has no constructors.
        Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) }.expose_provenance()).filter(|handle| *handle != 0)
    });
    let (library, symbol) = LIBRARY.zip(CString::new(symbol).ok()).ok_or(NOT_FOUND)?;
    // SAFETY: the handle is never closed, and the name is a C string.
    Some(unsafe { libc::dlsym(library as *mut _, symbol.as_ptr()) } as Address)
        .filter(|found| *found != 0)
        .ok_or(NOT_FOUND)
}
