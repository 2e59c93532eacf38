//! The ways in which a thread can fail.

use softwarp_ir::{Action, Origin, Space};

use crate::Misuse;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub block: [u32; 3],
    /// The thread's number in its block.
    pub thread: u32,
    /// The instruction, and then the calls that led to it.
    pub trace: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Access(BadAccess),
    /// A failed assertion, with its text.
    Assert(String),
    Trap,
    /// A call to an address that no function has.
    BadCall(u64),
    /// An index past the end of a table of branch targets.
    BadBranch(u32),
    /// A barrier's number, or its count of threads, that no block can have.
    BadBarrier {
        id: u32,
        threads: u32,
    },
    StackOverflow {
        limit: u32,
    },
    InvalidFree(u64),
    /// A hostcall for a service of this number, which is unknown or was asked for wrongly.
    BadHostCall(u32),
    /// A texture, a surface or a tensor's map that the instruction cannot use, and what is wrong with it.
    BadDescriptor(&'static str),
    /// The rule that a bulk copy breaks.
    BadCopy(&'static str),
    /// With what the thread did.
    TensorMemory(Misuse, String),
    /// Something valid that softwarp cannot do, which only shows as the kernel runs.
    Unsupported(&'static str),
    /// A column in bytes, a row, a slice and a layer.
    OutsideSurface([i32; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAccess {
    pub action: Action,
    /// Never `Generic`.
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// With the size of the space, unless it is global memory.
    OutOfBounds(Option<u64>),
    Misaligned,
    /// A write to read-only memory, or an atomic on local memory.
    Forbidden,
    /// In the shared memory of a block of the cluster that is no longer there.
    ExitedBlock,
}
