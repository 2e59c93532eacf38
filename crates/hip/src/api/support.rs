//! What AMD's library exports beside the device's calls.

use std::ffi::{CString, c_char, c_int};

use half::f16;
use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, Value, export};
use softwarp_runtime::platform::{Address, Error, Result, ensure, unsupported};

use crate::version::Version;

const FIRST_OF_VERSION_6: c_int = 600;
const FOUND: u32 = 0;
const NOT_FOUND: u32 = 1;

export!(
    /// Host code that uses `_Float16` calls these two.
    fn __gnu_h2f_ieee(_: Call, bits: u16) -> Value<f32> {
        Value(f16::from_bits(bits).to_f32())
    }

    fn __gnu_f2h_ieee(_: Call, value: f32) -> Value<u16> {
        Value(f16::from_f32(value).to_bits())
    }

    fn hipGetProcAddress(
        _: Call,
        name: In<c_char>,
        out: Out<Address>,
        version: c_int,
        flags: u64,
        found: Out<u32>,
    ) -> Result<()> {
        ensure(flags == 0)?;
        let mut name = name.text()?.to_string_lossy().into_owned();
        if version >= FIRST_OF_VERSION_6 && matches!(&*name, "hipGetDeviceProperties" | "hipChooseDevice") {
            name += "R0600";
        }
        let address = look_up(&CString::new(name).map_err(|_| Error::InvalidValue)?);
        out.set(address)?;
        found.set_if_wanted(if address == 0 { NOT_FOUND } else { FOUND });
        ensure(address != 0)
    }

    /// Every call that could give a result to ask about is refused, and named.
    fn hiprtcGetErrorString(_: Call) -> Value<*const c_char> {
        Value(c"not supported".as_ptr())
    }
);

/// These return a text, so a code would be taken for its address.
macro_rules! unsupported_texts {
    ($($name:ident)*) => {
        export!($(
            fn $name(call: Call) -> Value<*const c_char> {
                call.api.report(stringify!($name), &unsupported(stringify!($name)));
                Value(c"not supported".as_ptr())
            }
        )*);
    };
}

unsupported_texts!(amd_dbgapi_get_build_name amd_dbgapi_get_git_hash hipApiName hipGetCmdName);

fn look_up(name: &CString) -> Address {
    // SAFETY: both names are C strings. The library is loaded already, and stays so after this handle is closed.
    unsafe {
        let library = libc::dlopen(Version::Six.soname().as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return 0;
        }
        let address = libc::dlsym(library, name.as_ptr());
        libc::dlclose(library);
        address as Address
    }
}
