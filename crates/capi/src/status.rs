//! Error codes. The libraries number them alike, and each replaces those that it lacks.

use std::ffi::CStr;

use softwarp_runtime::device::FaultKind;
use softwarp_runtime::platform::Error;
use softwarp_runtime::process::Unavailable;

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);

    pub fn of(error: &Error) -> Self {
        use FaultKind::*;

        Self(match error {
            Error::InvalidValue | Error::InvalidFree => 1,
            Error::OutOfMemory => 2,
            Error::NotInitialised | Error::Unavailable(Unavailable::Forked | Unavailable::Failed) => 3,
            Error::Unavailable(Unavailable::Exiting) => 4,
            Error::InvalidLaunch => 9,
            Error::InvalidPitch => 12,
            Error::UnknownVariable => 13,
            Error::InvalidDevicePointer => 17,
            Error::InvalidTexelFormat => 20,
            Error::InvalidDirection => 21,
            Error::InvalidFilter => 26,
            Error::InvalidReadMode => 27,
            Error::MissingConfiguration => 52,
            Error::UnknownKernel => 98,
            Error::NoDevice => 100,
            Error::InvalidDevice => 101,
            Error::InvalidContext => 201,
            Error::NoCodeForGpu => 209,
            Error::UnsupportedLimit => 215,
            Error::MalformedCode => 218,
            Error::FileNotFound => 301,
            Error::OperatingSystem => 304,
            Error::InvalidHandle => 400,
            Error::OwnPeer => 217,
            Error::IllegalState => 401,
            Error::LossyQuery => 402,
            Error::NotFound => 500,
            Error::NotReady => 600,
            Error::Fault(IllegalAddress | StackOverflow) => 700,
            Error::TooManyResources => 701,
            Error::Fault(Timeout) => 702,
            Error::PeerAccessAlreadyEnabled => 704,
            Error::PeerAccessNotEnabled => 705,
            Error::ContextDestroyed => 709,
            Error::Fault(Assert) => 710,
            Error::AlreadyRegistered => 712,
            Error::NotRegistered => 713,
            Error::Fault(IllegalInstruction) => 715,
            Error::Fault(TensorMemoryLeak) => 721,
            Error::Fault(MisalignedAddress) => 716,
            Error::Fault(InvalidAddressSpace) => 717,
            Error::Fault(InvalidPc) => 718,
            Error::Fault(_) | Error::PastLaunchBounds => 719,
            Error::TooLargeToCooperate => 720,
            Error::NotPermitted => 800,
            Error::NotSupported | Error::Unsupported(_) => 801,
            Error::CaptureUnsupported => 900,
            Error::CaptureInvalidated => 901,
            Error::CaptureMerge => 902,
            Error::CaptureUnmatched => 903,
            Error::CaptureUnjoined => 904,
            Error::CaptureIsolation => 905,
            Error::CaptureImplicit => 906,
            Error::CapturedEvent => 907,
            Error::CaptureWrongThread => 908,
            Error::GraphUpdateFailed => 910,
            Error::InvalidCluster => 912,
            Error::Internal => 999,
            Error::Library(status) => *status,
        })
    }
}

/// What a function that returns a code gives after a panic.
impl Default for Status {
    fn default() -> Self {
        Self::of(&Error::Internal)
    }
}

/// Defines `description`, from the prefix of the names, and the number, the name and the text of each code.
#[macro_export]
macro_rules! codes {
    ($prefix:literal; $($code:literal $name:ident $text:literal)*) => {
        /// The name and the text.
        pub fn description(status: Status) -> Option<(&'static CStr, &'static CStr)> {
            match status.0 {
                0 => Some((const { $crate::c_string(concat!($prefix, "Success\0")) }, c"no error")),
                $($code => {
                    Some((const { $crate::c_string(concat!($prefix, "Error", stringify!($name), "\0")) }, $text))
                })*
                _ => None,
            }
        }
    };
}

pub const fn c_string(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("not a C string"),
    }
}
