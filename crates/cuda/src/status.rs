//! Which code each failure gets, and the errors that outlast a call.

use std::cell::Cell;
use std::fmt::Display;
use std::sync::atomic::{AtomicU32, Ordering};

use softwarp_runtime::device::{DeviceError, FaultKind};
use softwarp_runtime::process::{self, Unavailable};

pub use crate::codes::Status;
use crate::context::Context;
use crate::current::{self, Binding};
use crate::dialect::Dialect;

pub type Result<T> = std::result::Result<T, Status>;

thread_local! {
    static LAST: Cell<Status> = const { Cell::new(Status::Success) };
}

/// The last fault that a call has returned, until no context has one.
static STICKY: AtomicU32 = AtomicU32::new(Status::Success.0);

impl Status {
    pub fn remember(self) {
        if self != Self::NotReady {
            LAST.set(self);
        }
    }

    pub fn last_fault() -> Self {
        Self(STICKY.load(Ordering::Relaxed))
    }

    /// The current context's fault, once a call has returned one.
    pub fn sticky() -> Self {
        let fault = || Context::named(Binding::on(current::ordinal()).ok()?.handle)?.device.status().err();
        (Self::last_fault() != Self::Success).then(fault).flatten().map_or(Self::Success, Self::from)
    }

    pub fn peek_last() -> Self {
        match LAST.get() {
            Self::Success => Self::sticky(),
            last => last,
        }
    }

    pub fn take_last() -> Self {
        let last = Self::peek_last();
        LAST.set(Self::Success);
        last
    }

    pub fn forget_after_reset() {
        LAST.set(Self::Success);
        if Context::existing().iter().all(|context| context.device.status().is_ok()) {
            STICKY.store(Self::Success.0, Ordering::Relaxed);
        }
    }

    fn stick(self) -> Self {
        STICKY.store(self.0, Ordering::Relaxed);
        self
    }
}

/// What a function that returns a code gives after a panic.
impl Default for Status {
    fn default() -> Self {
        Self::Unknown
    }
}

/// Also reports what is not the program's own doing, so that no `?` can lose it.
impl From<DeviceError> for Status {
    fn from(error: DeviceError) -> Self {
        if let Err(reason) = process::available() {
            // An exit has stopped the device under this thread.
            return reason.into();
        }
        let cannot_run = |code| {
            process::unsupported(error.to_string());
            code
        };
        match &error {
            DeviceError::InvalidValue(_) => Self::InvalidValue,
            DeviceError::InvalidLaunch(_) => Self::InvalidConfiguration,
            DeviceError::TooManyResources(_) => Self::LaunchOutOfResources,
            DeviceError::InvalidCluster(_) => Self::InvalidClusterSize,
            DeviceError::TooLargeToCooperate(_) => Self::CooperativeLaunchTooLarge,
            DeviceError::OutOfMemory => Self::MemoryAllocation,
            DeviceError::AlreadyRegistered => Self::HostMemoryAlreadyRegistered,
            DeviceError::NotFound(_) => cannot_run(Self::InvalidDeviceFunction),
            DeviceError::NoPtx(_) => cannot_run(Self::NoKernelImageForDevice),
            DeviceError::Malformed(_) => cannot_run(Self::InvalidPtx),
            DeviceError::Unsupported(_) => cannot_run(Self::NotSupported),
            DeviceError::Fault(kind, _) => of_fault(*kind).stick(),
            // The device reports its faults, and its own bugs, as they happen.
            _ => Self::Unknown.stick(),
        }
    }
}

fn of_fault(kind: FaultKind) -> Status {
    match kind {
        FaultKind::IllegalAddress => Status::IllegalAddress,
        FaultKind::MisalignedAddress => Status::MisalignedAddress,
        FaultKind::InvalidAddressSpace => Status::InvalidAddressSpace,
        FaultKind::IllegalInstruction => Status::IllegalInstruction,
        FaultKind::InvalidPc => Status::InvalidPc,
        FaultKind::StackOverflow => Status::IllegalAddress,
        FaultKind::Assert => Status::Assert,
        FaultKind::Timeout => Status::LaunchTimeout,
        _ => Status::LaunchFailure,
    }
}

impl From<Unavailable> for Status {
    fn from(reason: Unavailable) -> Self {
        match reason {
            Unavailable::Forked | Unavailable::Failed => Self::InitializationError,
            Unavailable::Exiting => Self::CudartUnloading,
        }
    }
}

/// Tells the user that `what` is missing here, and gives the code that tells the program.
pub fn unsupported(what: impl Display) -> Status {
    if let Err(reason) = process::available() {
        return reason.into();
    }
    let Dialect { not_supported, manual, .. } = Dialect::current();
    process::unsupported(format!(
        "{what} is not supported yet, so the program got {not_supported}; see {manual} for what is"
    ));
    Status::NotSupported
}

/// An invalid value, unless `condition` holds.
pub fn ensure(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Status::InvalidValue) }
}
