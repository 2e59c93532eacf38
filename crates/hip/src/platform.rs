//! HIP's platform.

use std::sync::LazyLock;

use softwarp_runtime::device::ApiNames;
use softwarp_runtime::platform::{Interface, Platform, installed, select_visible};
use softwarp_runtime::process::AtExit;

pub static PLATFORM: LazyLock<Platform> = LazyLock::new(|| {
    Platform::new(Interface {
        names: ApiNames {
            stack_limit: "hipLimitStackSize",
            set_access: "hipMemPoolSetAccess",
            copy: "hipMemcpy",
            allocate_managed: "hipMallocManaged",
        },
        // HIP chooses among the devices that the ROCr runtime below it shows.
        visible_devices: || {
            let shown = select_visible(installed(), &["ROCR_VISIBLE_DEVICES"]);
            select_visible(shown, &["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"])
        },
        gpu: crate::gpus::choose_gpu,
        launch_blocking_variable: "HIP_LAUNCH_BLOCKING",
        // As a program exits, AMD's library waits for its kernels, so what they print is not lost.
        exit: AtExit::Finishes,
        stages_uploads: false,
        on_first_use: |_| (),
    })
});
