//! Libraries whose work softwarp does not do. They load, and answer for their versions and handles, so that a program
//! which only links them runs. Every other call is refused by name.

use std::ffi::{c_char, c_int};
use std::sync::LazyLock;

use parking_lot::Mutex;
use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, Status, Value, export};
use softwarp_runtime::platform::{Handle, Result, Table};

use crate::library::{Statuses, Version, decline, library, versions};

/// Declares a library's module, with `API` one level above its calls as `export!` needs it.
macro_rules! loadable {
    ($name:ident { $($library:tt)* } { $($calls:tt)* }) => {
        mod $name {
            use super::*;

            library!($($library)*);

            mod calls {
                use super::*;

                $($calls)*
            }
        }
    };
}

/// Exports the calls that create and destroy a handle, and set and get its stream.
macro_rules! handles {
    ($($create:ident $destroy:ident $set_stream:ident $($get_stream:ident)?;)*) => {$(
        export!(
            fn $create(call: Call, out: Out<Handle>) -> Result<()> {
                call.context().and(out.require())?;
                out.set(HANDLES.insert(Mutex::default()))
            }

            fn $destroy(_: Call, handle: Handle) -> Result<()> {
                HANDLES.remove(handle).map(drop)
            }

            fn $set_stream(_: Call, handle: Handle, stream: Handle) -> Result<()> {
                HANDLES.get(handle).map(|own| *own.lock() = stream)
            }

            $(fn $get_stream(_: Call, handle: Handle, out: Out<Handle>) -> Result<()> {
                out.set(*HANDLES.get(handle)?.lock())
            })?
        );
    )*};
}

/// Each has its stream.
static HANDLES: LazyLock<Table<Mutex<Handle>>> = LazyLock::new(Table::default);

const CUDNN: Version = Version([9, 29, 0]);

loadable!(dnn {
    softwarp_cudnn_unsupported,
    Statuses { invalid_handle: 2000, invalid_value: 2000, not_supported: 3000, out_of_memory: 4000, internal: 4000, execution_failed: 5000 },
    "CUDNN_STATUS_": 0 SUCCESS 2000 BAD_PARAM 3000 NOT_SUPPORTED 4000 INTERNAL_ERROR 5000 EXECUTION_FAILED
} {
    handles!(cudnnCreate cudnnDestroy cudnnSetStream cudnnGetStream;);

    export!(
        fn cudnnGetVersion(_: Call) -> Value<usize> {
            Value(CUDNN.number(10_000) as usize)
        }

        fn cudnnGetProperty(_: Call, part: u32, out: Out<c_int>) -> Result<()> {
            CUDNN.property(part as usize, out)
        }

        fn cudnnGetErrorString(_: Call, status: Status) -> Value<*const c_char> {
            Value(status_name(status).as_ptr())
        }

        fn cudnnGetLastErrorString(_: Call, out: Out<u8>, room: usize) -> Result<()> {
            if room == 0 { Ok(()) } else { out.set(0) }
        }
    );
});

loadable!(solver {
    softwarp_cusolver_unsupported,
    Statuses { invalid_handle: 1, out_of_memory: 2, invalid_value: 3, execution_failed: 6, internal: 7, not_supported: 9 },
    "CUSOLVER_STATUS_": 0 SUCCESS 1 NOT_INITIALIZED 2 ALLOC_FAILED 3 INVALID_VALUE 6 EXECUTION_FAILED 7 INTERNAL_ERROR 9 NOT_SUPPORTED
} {
    handles!(
        cusolverDnCreate cusolverDnDestroy cusolverDnSetStream cusolverDnGetStream;
        cusolverSpCreate cusolverSpDestroy cusolverSpSetStream cusolverSpGetStream;
    );
    versions!(
        cusolverGetVersion cusolverGetProperty = [12, 4, 2], 1000;
        cusolverGetVersion_in11 cusolverGetProperty_in11 = [11, 7, 5], 1000;
    );
});

const CUSPARSE: Version = Version([12, 9, 8]);

loadable!(sparse {
    softwarp_cusparse_unsupported,
    Statuses { invalid_handle: 1, out_of_memory: 2, invalid_value: 3, execution_failed: 6, internal: 7, not_supported: 10 },
    "CUSPARSE_STATUS_": 0 SUCCESS 1 NOT_INITIALIZED 2 ALLOC_FAILED 3 INVALID_VALUE 6 EXECUTION_FAILED 7 INTERNAL_ERROR 10 NOT_SUPPORTED
} {
    handles!(cusparseCreate cusparseDestroy cusparseSetStream cusparseGetStream;);

    export!(
        fn cusparseGetVersion(_: Call, _handle: Handle, out: Out<c_int>) -> Result<()> {
            out.set(CUSPARSE.number(1000))
        }

        fn cusparseGetProperty(_: Call, part: u32, out: Out<c_int>) -> Result<()> {
            CUSPARSE.property(part as usize, out)
        }

        #[also(cusparseGetErrorString)]
        fn cusparseGetErrorName(_: Call, status: Status) -> Value<*const c_char> {
            Value(status_name(status).as_ptr())
        }
    );
});

loadable!(nccl {
    softwarp_nccl_unsupported,
    Statuses { execution_failed: 1, out_of_memory: 2, internal: 3, invalid_handle: 4, invalid_value: 4, not_supported: 5 },
    "nccl": 0 Success 1 UnhandledCudaError 2 SystemError 3 InternalError 4 InvalidArgument 5 InvalidUsage
} {
    export!(
        fn ncclGetVersion(_: Call, out: Out<c_int>) -> Result<()> {
            out.set(Version([2, 32, 7]).number(10_000))
        }

        fn ncclGetErrorString(_: Call, status: Status) -> Value<*const c_char> {
            Value(status_name(status).as_ptr())
        }

        fn ncclGetLastError(_: Call) -> Value<*const c_char> {
            Value(c"softwarp does not support NCCL's communicators".as_ptr())
        }
    );
});

loadable!(cupti {
    Statuses { invalid_handle: 1, invalid_value: 1, out_of_memory: 8, not_supported: 27, execution_failed: 999, internal: 999 },
    "CUPTI_": 0 SUCCESS 1 ERROR_INVALID_PARAMETER 8 ERROR_OUT_OF_MEMORY 27 ERROR_NOT_SUPPORTED 999 ERROR_UNKNOWN
} {
    /// Profilers go on without it.
    #[unsafe(no_mangle)]
    extern "C" fn softwarp_cupti_unsupported(symbol: In<c_char>) -> Status {
        decline(symbol, &API, |call, _| format!("CUPTI's {call} is not supported; `softwarp profile` gives the device's times"))
    }

    export!(
        fn cuptiGetVersion(_: Call, out: Out<u32>) -> Result<()> {
            out.set(130_501)
        }

        fn cuptiGetVersion_in12(_: Call, out: Out<u32>) -> Result<()> {
            out.set(28)
        }

        #[also(cuptiGetErrorMessage)]
        fn cuptiGetResultString(_: Call, status: Status, out: Out<*const c_char>) -> Result<()> {
            out.set(status_name(status).as_ptr())
        }
    );
});
