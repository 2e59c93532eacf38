//! The one copy and the one fill behind all their forms, and when each makes the host wait.

mod area;
mod copy;
mod fill;
mod ordering;
mod value;

pub use self::area::Residency;
pub use self::copy::{CopyNode, Memcpy};
pub use self::fill::{Fill, fill_bytes};
pub use self::value::Comparison;
use crate::platform::{Address, Binding, Handle};

/// Bytes in a row, rows in a slice, and slices, unless it says otherwise.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

impl Extent {
    pub fn linear(bytes: u64) -> Self {
        Self::flat(bytes, 1)
    }

    pub fn flat(width: u64, height: u64) -> Self {
        Self { width, height, depth: 1 }
    }

    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

/// Which ends of a copy the program says are in device memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    Inferred,
}

/// Which variant of a call the program made. Each may wait or not, depending on the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TransferMode {
    /// In the default stream.
    Synchronous,
    Async(Handle),
    /// As `Async`, but even a pageable source is not read before its turn in the stream.
    InStreamOrder(Handle),
    /// The source may be gone as soon as the call returns.
    Finished(Handle),
    /// As `Synchronous`, between the contexts that the call names.
    Peer([Binding; 2]),
    /// As `Async`, and never ordered with other devices.
    PeerAsync(Handle),
}

impl TransferMode {
    fn stream(self) -> Handle {
        match self {
            Self::Synchronous | Self::Peer(_) => Handle::NULL,
            Self::Async(stream) | Self::InStreamOrder(stream) | Self::Finished(stream) | Self::PeerAsync(stream) => {
                stream
            }
        }
    }

    fn is_synchronous(self) -> bool {
        matches!(self, Self::Synchronous | Self::Peer(_))
    }

    fn can_be_captured(self) -> bool {
        matches!(self, Self::Async(_) | Self::InStreamOrder(_) | Self::PeerAsync(_))
    }
}

/// One end of a transfer.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: Address,
    pub row_pitch: u64,
    pub rows_per_slice: u64,
}

impl Pitched {
    pub fn linear(address: Address) -> Self {
        Self::flat(address, 0)
    }

    pub fn flat(address: Address, row_pitch: u64) -> Self {
        Self { address, row_pitch, rows_per_slice: 0 }
    }
}
