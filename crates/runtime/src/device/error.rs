//! The errors of a device.

pub type Result<T> = std::result::Result<T, DeviceError>;

/// Why a call on a device failed.
///
/// After a `Fault` or an `Internal` error, the device runs nothing more and keeps returning it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    #[error("{0}")]
    InvalidValue(String),
    /// A grid or block that the GPU cannot launch.
    #[error("{0}")]
    InvalidLaunch(String),
    /// A kernel that needs more than an SM has.
    #[error("{0}")]
    TooManyResources(String),
    /// A cluster size that the kernel, the grid or the GPU does not allow.
    #[error("{0}")]
    InvalidCluster(String),
    /// A cooperative launch whose blocks cannot all be resident at once.
    #[error("{0}")]
    TooLargeToCooperate(String),
    #[error("out of memory")]
    OutOfMemory,
    #[error("that host memory is registered already")]
    AlreadyRegistered,
    /// A kernel that the module does not have.
    #[error("{0}")]
    NotFound(String),
    /// An image with no code that the GPU can run.
    #[error("{0}")]
    NoPtx(String),
    /// Damaged device code.
    #[error("{0}")]
    Malformed(String),
    /// Something that softwarp lacks, which the message names.
    #[error("{0}")]
    Unsupported(String),
    /// A kernel failed.
    #[error("{1}")]
    Fault(FaultKind, String),
    /// A bug in softwarp.
    #[error("{0}")]
    Internal(String),
}

/// Why a kernel failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    IllegalAddress,
    MisalignedAddress,
    /// An operation that the address's space does not allow, such as an atomic on local memory.
    InvalidAddressSpace,
    IllegalInstruction,
    TensorMemoryLeak,
    /// A call or jump to no valid target.
    InvalidPc,
    StackOverflow,
    Assert,
    Trap,
    /// The kernel deadlocked, or ran past the timeout.
    Timeout,
}
