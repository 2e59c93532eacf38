//! Why a call fails.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::device::{DeviceError, FaultKind};
use crate::process;
use crate::process::Unavailable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each API has its own code for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    InvalidValue,
    InvalidHandle,
    /// A free of something that the call cannot free. Under `check` it has a finding of its own.
    InvalidFree,
    IllegalState,
    NotPermitted,
    /// A query's answer, and no failure.
    NotReady,
    NotFound,
    FileNotFound,
    OperatingSystem,
    OutOfMemory,
    /// A card would refuse it too, or the reason has been reported.
    NotSupported,
    /// What softwarp lacks. The API reports it, with the name of its own code.
    Unsupported(String),
    /// A kernel failed. This and the next stay with their context until it is reset.
    Fault(FaultKind),
    Internal,
    /// A library's own status, for what no other API can meet.
    Library(u32),

    Unavailable(Unavailable),
    NotInitialised,
    NoDevice,
    InvalidDevice,
    InvalidContext,
    ContextDestroyed,
    UnsupportedLimit,
    PeerAccessAlreadyEnabled,
    PeerAccessNotEnabled,
    /// A device would be its own peer.
    OwnPeer,

    UnknownKernel,
    UnknownVariable,
    NoCodeForGpu,
    MalformedCode,
    InvalidLaunch,
    MissingConfiguration,
    PastLaunchBounds,
    TooManyResources,
    InvalidCluster,
    TooLargeToCooperate,

    InvalidDevicePointer,
    AlreadyRegistered,
    NotRegistered,
    InvalidPitch,
    InvalidDirection,
    InvalidTexelFormat,
    InvalidFilter,
    InvalidReadMode,

    /// A call that a capture cannot record.
    CaptureUnsupported,
    /// An earlier error has spoilt the capture.
    CaptureInvalidated,
    /// A wait would join two captures.
    CaptureMerge,
    /// The capture began in another stream.
    CaptureUnmatched,
    /// A stream that joined the capture has work that its first stream does not wait for.
    CaptureUnjoined,
    /// A captured stream would wait for work outside the capture.
    CaptureIsolation,
    /// The legacy stream would wait for a stream that is being captured.
    CaptureImplicit,
    CaptureWrongThread,
    CapturedEvent,
    /// The query has no room for the data on a graph's edges.
    LossyQuery,
    GraphUpdateFailed,
}

/// Set once a call has met a fault, until no context has one.
pub(super) static FAULT_SEEN: AtomicBool = AtomicBool::new(false);

/// Also reports what is not the program's own doing, so that no `?` can lose it.
impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        if let Err(reason) = process::available() {
            // An exit has stopped the device under this thread.
            return reason.into();
        }
        let cannot_run = |converted| {
            process::unsupported(error.to_string());
            converted
        };
        // The device reports its faults, and its own bugs, as they happen.
        let sticky = |converted| {
            FAULT_SEEN.store(true, Ordering::Relaxed);
            converted
        };
        match &error {
            DeviceError::InvalidValue(_) => Self::InvalidValue,
            DeviceError::InvalidLaunch(_) => Self::InvalidLaunch,
            DeviceError::TooManyResources(_) => Self::TooManyResources,
            DeviceError::InvalidCluster(_) => Self::InvalidCluster,
            DeviceError::TooLargeToCooperate(_) => Self::TooLargeToCooperate,
            DeviceError::OutOfMemory => Self::OutOfMemory,
            DeviceError::AlreadyRegistered => Self::AlreadyRegistered,
            DeviceError::NotFound(_) => cannot_run(Self::UnknownKernel),
            DeviceError::NoPtx(_) => cannot_run(Self::NoCodeForGpu),
            DeviceError::Malformed(_) => cannot_run(Self::MalformedCode),
            DeviceError::Unsupported(_) => cannot_run(Self::NotSupported),
            DeviceError::Fault(kind, _) => sticky(Self::Fault(*kind)),
            DeviceError::Internal(_) => sticky(Self::Internal),
        }
    }
}

impl From<Unavailable> for Error {
    fn from(reason: Unavailable) -> Self {
        Self::Unavailable(reason)
    }
}

impl From<std::io::Error> for Error {
    fn from(_: std::io::Error) -> Self {
        Self::OperatingSystem
    }
}

pub fn unsupported(what: impl Display) -> Error {
    process::available().map_or_else(Error::from, |()| Error::Unsupported(what.to_string()))
}

/// An invalid value, unless `condition` holds.
pub fn ensure(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::InvalidValue) }
}
