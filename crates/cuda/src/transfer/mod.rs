//! The one copy and the one fill behind all their forms, and when each makes the host wait.

mod area;
mod copy;
mod fill;
mod ordering;

pub use self::area::Mapping;
pub use self::copy::{copy, copy_in_order, mappings};
pub use self::fill::{Fill, fill};
use crate::abi::Address;
use crate::context::after_waiting;
use crate::current::Binding;
use crate::handles::Handle;
use crate::status::{Result, Status};
use crate::streams;

pub const MAX_PITCH: u64 = i32::MAX as u64;

/// A `cudaMemcpyKind`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Direction(pub u32);

impl Direction {
    pub const HOST_TO_HOST: Self = Self(0);
    pub const HOST_TO_DEVICE: Self = Self(1);
    pub const DEVICE_TO_HOST: Self = Self(2);
    pub const DEVICE_TO_DEVICE: Self = Self(3);
    pub const INFERRED: Self = Self(4);

    /// Whether it says that the destination, and the source, are the device's.
    fn device_ends(self) -> Result<(bool, bool)> {
        match self {
            Self::HOST_TO_HOST | Self::INFERRED => Ok((false, false)),
            Self::HOST_TO_DEVICE => Ok((true, false)),
            Self::DEVICE_TO_HOST => Ok((false, true)),
            Self::DEVICE_TO_DEVICE => Ok((true, true)),
            _ => Err(Status::InvalidMemcpyDirection),
        }
    }
}

/// Which form of a call the program made. Each may wait or not, depending on the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    Async(Handle),
    /// As `Async`, but even a pageable source is not read before its turn in the stream.
    InStreamOrder(Handle),
    /// The source may be gone as soon as the call returns.
    Finished(Handle),
    /// As `Plain`, between the contexts that the call names.
    Peer([Binding; 2]),
    /// As `Async`, and never ordered with other devices.
    PeerAsync(Handle),
}

impl Form {
    fn stream(self) -> Handle {
        match self {
            Self::Plain | Self::Peer(_) => streams::NULL,
            Self::Async(stream) | Self::InStreamOrder(stream) | Self::Finished(stream) | Self::PeerAsync(stream) => {
                stream
            }
        }
    }

    fn is_synchronous(self) -> bool {
        matches!(self, Self::Plain | Self::Peer(_))
    }

    fn can_be_captured(self) -> bool {
        matches!(self, Self::Async(_) | Self::InStreamOrder(_) | Self::PeerAsync(_))
    }
}

/// One end of a transfer.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: Address,
    pub row_pitch: u64,
    pub rows_per_slice: u64,
}

impl Place {
    pub fn linear(address: Address) -> Self {
        Self::flat(address, 0)
    }

    pub fn flat(address: Address, row_pitch: u64) -> Self {
        Self { address, row_pitch, rows_per_slice: 0 }
    }
}

fn wait(stream: &softwarp_runtime::device::Queue) -> Result<()> {
    after_waiting(stream.device(), stream.synchronize())
}
