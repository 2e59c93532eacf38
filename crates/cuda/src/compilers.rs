//! Stands in front of NVIDIA's run-time compilers, and adds the option that makes them keep the PTX in a cubin.

use std::ffi::{CStr, c_char, c_int, c_void};

use softwarp_capi::abi::In;
use softwarp_runtime::process::guard;

const LINE_INFO: &CStr = c"-lineinfo";
/// Each of these does as much.
const ENOUGH: [&CStr; 5] = [LINE_INFO, c"--generate-line-info", c"-G", c"--device-debug", c"-g"];

/// Both calls take a handle or a pointer to one, a count, and the options.
type Compile = unsafe extern "C" fn(*mut c_void, c_int, In<In<c_char>>) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn softwarp_nvrtcCompileProgram(
    program: *mut c_void,
    count: c_int,
    options: In<In<c_char>>,
) -> c_int {
    const INTERNAL_ERROR: c_int = 11;
    let real = || find(&[c"libnvrtc.so.13", c"libnvrtc.so.12", c"libnvrtc.so.11.2"], &[c"nvrtcCompileProgram"]);
    // Lines in LTO IR would keep it from linking with Numba's, and the linker adds what is needed.
    forward(real, program, count, options, &[c"-dlto", c"--dlink-time-opt"]).unwrap_or(INTERNAL_ERROR)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn softwarp_nvJitLinkCreate(link: *mut c_void, count: c_int, options: In<In<c_char>>) -> c_int {
    const INTERNAL_ERROR: c_int = 6;
    let real =
        || find(&[c"libnvJitLink.so.13", c"libnvJitLink.so.12"], &[c"nvJitLinkCreate", c"__nvJitLinkCreate_12_0"]);
    forward(real, link, count, options, &[]).unwrap_or(INTERNAL_ERROR)
}

/// In a library that the program has loaded, which it has if it calls one.
fn find(libraries: &[&CStr], symbols: &[&CStr]) -> Option<Compile> {
    // SAFETY: the names are C strings, and the symbols have that type.
    unsafe {
        let mut loaded = libraries.iter().map(|name| libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
        let library = loaded.find(|library| !library.is_null())?;
        symbols
            .iter()
            .find_map(|name| std::mem::transmute::<*mut c_void, Option<Compile>>(libc::dlsym(library, name.as_ptr())))
    }
}

/// `None` if the real function cannot be called.
unsafe fn forward(
    real: fn() -> Option<Compile>,
    handle: *mut c_void,
    count: c_int,
    options: In<In<c_char>>,
    unless: &[&CStr],
) -> Option<c_int> {
    let settles = |text: &CStr| ENOUGH.contains(&text) || unless.contains(&text);
    let is_wanting =
        |given: &Vec<In<c_char>>| given.iter().all(|option| option.text().is_ok_and(|text| !settles(text)));
    let call = || {
        let given = count.try_into().ok().and_then(|count| options.all(count).ok()).filter(is_wanting);
        let extended = given.map(|given| [given, vec![In::of_ours(LINE_INFO.to_bytes())]].concat());
        let (count, options) = extended.as_ref().map_or((count, options), |all| (count + 1, In::of_ours(all)));
        Some(real()?(handle, count, options))
    };
    guard("a run-time compiler's call", call)?
}
