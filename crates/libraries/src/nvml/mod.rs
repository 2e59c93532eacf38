//! NVML and `nvidia-smi`, as far as build scripts and frameworks ask.
//!
//! Like NVIDIA's, they see every GPU whatever `CUDA_VISIBLE_DEVICES` says, and start no context.

mod calls;
pub mod smi;

use std::ffi::c_char;

use softwarp_arch::Gpu;
use softwarp_capi::Status;
use softwarp_capi::abi::In;
use softwarp_runtime::platform::{pci_bus_of, uuid_of};
use softwarp_runtime::process;

use crate::library::{Statuses, decline, library};

/// One that has CUDA 13.5.
const DRIVER_VERSION: &str = "620.00";

const STATUSES: Statuses = Statuses {
    invalid_handle: 1,
    invalid_value: 2,
    not_supported: 3,
    out_of_memory: 20,
    execution_failed: 999,
    internal: 999,
};

library!(STATUSES, "NVML_":
    0 SUCCESS 1 ERROR_UNINITIALIZED 2 ERROR_INVALID_ARGUMENT 3 ERROR_NOT_SUPPORTED 6 ERROR_NOT_FOUND
    7 ERROR_INSUFFICIENT_SIZE 9 ERROR_DRIVER_NOT_LOADED 20 ERROR_MEMORY 999 ERROR_UNKNOWN);

/// Cards lack many queries too, so programs expect this answer.
#[unsafe(no_mangle)]
extern "C" fn softwarp_nvidia_ml_unsupported(symbol: In<c_char>) -> Status {
    decline(symbol, &API, |call, status| format!("{call} is not supported, so the program got {status}"))
}

#[derive(Clone, Copy)]
struct Card {
    index: u32,
    gpu: &'static Gpu,
}

impl Card {
    /// None, if the simulated GPU is AMD's.
    fn all() -> Vec<Self> {
        let gpu = process::gpu(|| None).ok().filter(|gpu| gpu.design().amd_target.is_none());
        gpu.iter().flat_map(|gpu| (0..process::device_count()).map(|index| Self { index, gpu })).collect()
    }

    fn uuid(self) -> String {
        let digits = format!("{:032x}", uuid_of(self.index));
        format!("GPU-{}", [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-"))
    }

    fn bus_id(self) -> String {
        format!("00000000:{:02X}:00.0", pci_bus_of(self.index))
    }

    /// Only this process's, since each process has GPUs of its own.
    fn used_bytes(self) -> u64 {
        let context = softwarp_cuda::RUNTIME
            .platform
            .contexts()
            .into_iter()
            .find(|context| context.pci_bus() == pci_bus_of(self.index));
        context.map_or(0, |context| context.device.total_memory() - context.free_memory())
    }
}
