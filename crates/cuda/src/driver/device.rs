//! Starting the driver, and describing devices.

use std::ffi::c_int;

use softwarp_runtime::process::{program, unsupported};

use crate::abi::{Address, Out};
use crate::closed;
use crate::context::Context;
use crate::export::export_driver;
use crate::status::{Result, Status, ensure};
use crate::visible::uuid;

/// They ask only to share the driver's cache, and go on without it.
const COMPILERS: [&str; 4] = ["libnvrtc", "libnvJitLink", "libnvvm", "libnvptxcompiler"];

export_driver!(
    fn cuInit(flags: u32) -> Result<()> {
        ensure(flags == 0)?;
        Context::initialise();
        Context::of(0).map(drop)
    }

    /// NVIDIA's own runtime asks for the driver's private tables, which we do not imitate. The question gives a static
    /// runtime away, wherever it is linked and however it is stripped.
    fn cuGetExportTable(table: Out<Address>) -> Result<()> {
        table.set_if_wanted(0);
        let callers = closed::callers();
        if !callers.iter().any(|file| COMPILERS.iter().any(|compiler| file.contains(compiler))) {
            unsupported(closed::refusal(&callers).unwrap_or_else(|| {
                format!(
                    "{} has NVIDIA's static CUDA runtime linked into it or into one of its libraries, which is nvcc's \
                     default\n  build it again with `nvcc -cudart shared` or `softwarp nvcc`, or under `softwarp run make`",
                    program()
                )
            }));
        }
        Err(Status::NotSupported)
    }

    fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) -> Result<()> {
        device.set(Context::of(ordinal)?.ordinal())
    }

    fn cuDeviceGetName(name: Out<u8>, capacity: c_int, device: c_int) -> Result<()> {
        ensure(capacity > 0)?;
        name.set_all(Context::of(device)?.gpu().product.bytes().take(capacity as usize - 1).chain([0]))
    }

    #[driver(cuDeviceGetUuid_v2)]
    fn cuDeviceGetUuid(out: Out<u8>, device: c_int) -> Result<()> {
        out.set_all(uuid(&Context::of(device)?.device))
    }

    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: c_int) -> Result<()> {
        bytes.set(Context::of(device)?.device.total_memory())
    }

    fn cuDeviceComputeCapability(major: Out<u32>, minor: Out<u32>, device: c_int) -> Result<()> {
        let capability = Context::of(device)?.gpu().compute_capability;
        major.set(capability.0)?;
        minor.set(capability.1)
    }
);
