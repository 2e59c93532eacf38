//! Starting the driver.

use softwarp_capi::abi::Out;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Error, Result, ensure};
use softwarp_runtime::process;
use softwarp_runtime::process::program;

use crate::closed::{calling_files, refusal};

/// They ask only to share the driver's cache, and go on without it.
const COMPILERS: [&str; 4] = ["libnvrtc", "libnvJitLink", "libnvvm", "libnvptxcompiler"];

export!(
    fn cuInit(call: Call, flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        call.platform.initialise();
        call.primary(0).map(drop)
    }

    /// NVIDIA's own runtime asks for the driver's private tables, which we do not imitate. The question gives a static
    /// runtime away, wherever it is linked and however it is stripped.
    fn cuGetExportTable(_: Call, table: Out<Address>) -> Result<()> {
        table.set_if_wanted(0);
        let callers = calling_files();
        if !callers.iter().any(|file| COMPILERS.iter().any(|compiler| file.contains(compiler))) {
            process::unsupported(refusal(&callers).unwrap_or_else(|| {
                format!(
                    "{} has NVIDIA's static CUDA runtime linked into it or into one of its libraries, which is nvcc's \
                     default\n  build it again with `nvcc -cudart shared` or `softwarp nvcc`, or under `softwarp run make`",
                    program()
                )
            }));
        }
        Err(Error::NotSupported)
    }

    #[also(cuDeviceGetUuid_v2)]
    fn cuDeviceGetUuid(call: Call, out: Out<[u8; 16]>, device: u32) -> Result<()> {
        out.set(call.primary(device)?.uuid().to_be_bytes())
    }
);
