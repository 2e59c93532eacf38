//! The platform that the runtime and the driver share.

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use softwarp_arch::{Family, Gpu};
use softwarp_runtime::device::{ApiNames, Kernel};
use softwarp_runtime::platform::{Error, Interface, Platform, Result, installed, select_visible};
use softwarp_runtime::process;
use softwarp_runtime::process::{AtExit, note, program};

pub const STREAM_PRIORITIES: RangeInclusive<c_int> = -5..=0;

pub static PLATFORM: LazyLock<Platform> = LazyLock::new(|| {
    Platform::new(Interface {
        names: ApiNames {
            stack_limit: "cudaLimitStackSize",
            set_access: "cudaMemPoolSetAccess or cuMemSetAccess",
            copy: "cudaMemcpy",
            allocate_managed: "cudaMallocManaged",
        },
        visible_devices: || select_visible(installed(), &["CUDA_VISIBLE_DEVICES"]),
        gpu,
        launch_blocking_variable: "CUDA_LAUNCH_BLOCKING",
        exit: AtExit::Abandons,
        stages_uploads: true,
        on_first_use: note_newer_target,
    })
});

fn gpu(_: &Platform) -> Result<&'static Gpu> {
    let gpu = process::gpu(|| None)?;
    let Some(target) = gpu.design().amd_target.and_then(|id| id.split(':').next()) else { return Ok(gpu) };
    process::unsupported(format!(
        "{} is a CUDA program, and {} runs only AMD code for {target}\n  \
         choose an NVIDIA GPU with --gpu, or rebuild it with `hipcc --offload-arch={target}`",
        program(),
        gpu.name
    ));
    Err(Error::NoDevice)
}

fn note_newer_target(kernel: &Kernel) {
    let (gpu, target) = (kernel.device().description(), kernel.attributes().target);
    let (major, minor) = gpu.compute_capability;
    if let Family::Historical(_) = gpu.family() {
        note(format!(
            "running today's PTX on a model of the {}, which could never run it; what that chip lacked is emulated",
            gpu.product
        ));
    } else if target > 10 * major + minor {
        note(format!(
            "running PTX for sm_{target} on a GPU of sm_{major}{minor}, since CUDA 13 cannot build for it; \
             a card would refuse the code"
        ));
    }
}
