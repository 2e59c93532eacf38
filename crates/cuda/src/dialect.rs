//! The API that a call came through. The driver's calls and HIP's are translated onto the runtime's, and differ in
//! what is listed here.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::LazyLock;

use softwarp_runtime::device::Device;
use softwarp_runtime::process::{self, program};

use crate::status::{Result, Status};
use crate::visible;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Runtime,
    Driver,
    Hip,
}

pub struct Dialect {
    pub kind: Kind,
    /// What the names of its calls start with.
    pub prefix: &'static str,
    /// The name of its code for that.
    pub not_supported: &'static str,
    /// The page that lists what is supported.
    pub manual: &'static str,
    /// The process's device of an ordinal, if that runs this API's code.
    pub device: fn(u32) -> Result<Device>,
    /// Gives a call's code, and keeps the thread's last error.
    pub conclude: fn(Result<()>) -> Status,
    /// Of the code that a status gives.
    pub name: fn(Status) -> &'static CStr,
    pub launches_block: LazyLock<bool>,
    /// The physical device of each ordinal.
    pub visible: &'static LazyLock<Vec<u32>>,
}

pub static DIALECT: Dialect = Dialect {
    kind: Kind::Runtime,
    prefix: "cuda",
    not_supported: "cudaErrorNotSupported",
    manual: "docs/supported.md",
    device,
    conclude: |result| result.inspect_err(|error| error.remember()).err().unwrap_or(Status::Success),
    name: |status| status.description().0,
    launches_block: LazyLock::new(|| is_on("CUDA_LAUNCH_BLOCKING")),
    visible: &visible::TO_CUDA,
};

pub static DRIVER: Dialect = Dialect {
    kind: Kind::Driver,
    prefix: "cu",
    not_supported: "CUDA_ERROR_NOT_SUPPORTED",
    manual: "docs/supported.md",
    device,
    conclude: |result| result.err().map_or(Status::Success, crate::driver::translate),
    name: |status| crate::driver::error_name(crate::driver::translate(status)).unwrap_or(c"CUDA_ERROR_UNKNOWN"),
    launches_block: LazyLock::new(|| is_on("CUDA_LAUNCH_BLOCKING")),
    visible: &visible::TO_CUDA,
};

thread_local! {
    static CURRENT: Cell<&'static Dialect> = const { Cell::new(&DIALECT) };
}

impl Dialect {
    /// Holds for the call that this thread is making.
    pub fn choose(&'static self) {
        CURRENT.set(self);
    }

    pub fn current() -> &'static Self {
        CURRENT.get()
    }
}

pub fn is_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| value == "1")
}

const NAMES: softwarp_runtime::device::ApiNames = softwarp_runtime::device::ApiNames {
    stack_limit: "cudaLimitStackSize",
    set_access: "cudaMemPoolSetAccess or cuMemSetAccess",
    copy: "cudaMemcpy",
    allocate_managed: "cudaMallocManaged",
};

fn device(ordinal: u32) -> Result<Device> {
    let device = process::device(ordinal, NAMES)?;
    let gpu = device.description();
    let Some(target) = gpu.design().amd_target.and_then(|id| id.split(':').next()) else { return Ok(device) };
    process::unsupported(format!(
        "{} is a CUDA program, and {} runs only AMD code for {target}\n  \
         choose an NVIDIA GPU with --gpu, or rebuild it with `hipcc --offload-arch={target}`",
        program(),
        gpu.name
    ));
    Err(Status::NoDevice)
}
