//! What a call returns when it fails, and what the user is told.

use ash::vk;
use softwarp_graphics::ShaderError;
use softwarp_report::channel::Record;
use softwarp_report::{Finding, FindingKind, Severity};
use softwarp_runtime::device::DeviceError;
use softwarp_runtime::process::{self, HostCall, Unavailable};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    /// The program hears of it, and the user need not.
    Status(vk::Result),
    /// The program has broken one of Vulkan's rules.
    Invalid(String),
    /// Something that cannot run here.
    Unsupported(String),
}

pub fn invalid<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(why.into()))
}

pub fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error::Unsupported(format!("softwarp does not support {what}; see docs/vulkan.md")))
}

/// Leaves a call that was given a null handle. That is no panic, which would be a bug of ours.
pub fn null(type_name: &str) -> ! {
    let kind = type_name.rsplit("::").next().unwrap_or_default();
    std::panic::resume_unwind(Box::new(Error::Invalid(format!("its Vk{kind} is VK_NULL_HANDLE"))))
}

impl From<vk::Result> for Error {
    fn from(status: vk::Result) -> Self {
        Self::Status(status)
    }
}

impl From<Unavailable> for Error {
    fn from(_: Unavailable) -> Self {
        Self::Status(vk::Result::ERROR_INITIALIZATION_FAILED)
    }
}

impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::OutOfMemory => Self::Status(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
            // The device has reported these.
            DeviceError::Fault(..) | DeviceError::Internal(_) => Self::Status(vk::Result::ERROR_DEVICE_LOST),
            DeviceError::Unsupported(why) | DeviceError::Malformed(why) => Self::Unsupported(why),
            other => Self::Invalid(other.to_string()),
        }
    }
}

impl From<ShaderError> for Error {
    fn from(error: ShaderError) -> Self {
        match error {
            ShaderError::Spirv(error) => Self::Unsupported(error.to_string()),
            ShaderError::Device(error) => error.into(),
        }
    }
}

impl Error {
    /// `recorded` is the call that recorded the failing command, where that is known.
    pub fn report(self, call: &str, recorded: Option<HostCall>) -> vk::Result {
        match self {
            Self::Status(status) => return status,
            Self::Unsupported(why) => process::unsupported(format!("{call} failed: {why}")),
            Self::Invalid(why) => {
                let location = process::locate(&recorded.unwrap_or_else(|| process::current_call(call.into())));
                let place = location.as_ref().map(|at| format!(" at {at}")).unwrap_or_default();
                process::send(Record::Finding(Finding {
                    kind: FindingKind::ApiError,
                    severity: Severity::Error,
                    kernel: None,
                    message: format!("{call} is invalid{place}: {why}"),
                    locations: Vec::from_iter(location),
                    left_out: false,
                    detail: None,
                }));
            }
        }
        vk::Result::ERROR_UNKNOWN
    }
}
