//! Asynchronous work. It all takes effect when it issues, and only a timing model sees it complete later.

use crate::AtomicOp;

/// The kinds of async-group. A thread commits and waits for each kind apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsyncGroup {
    Copies,
    Bulk,
    Wgmma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsyncOp {
    /// Closes a group.
    Commit(AsyncGroup),
    /// Until at most this many groups are unfinished.
    Wait(AsyncGroup, u8),
}

/// A copy that one thread starts, of consecutive bytes or of a box in a tensor.
///
/// Sources: the address in shared memory that is written, or read by a `Store`; the other address, which for a tensor
/// is that of its map; the size, without a tensor; the `mbarrier`; the blocks of a multicast, one bit for each; a tensor's
/// coordinates; and the offsets of `im2col`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BulkCopy {
    pub route: Route,
    /// 0 without a tensor.
    pub dimensions: u8,
    pub im2col: bool,
    pub multicast: bool,
    /// With the bytes of an element. A tensor's map gives the type instead.
    pub reduction: Option<(AtomicOp, u8)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// From global to shared memory. The barrier counts the bytes.
    Load,
    Store,
    /// From the block's shared memory to any in its cluster. The barrier counts the bytes.
    Peer,
}

/// The fields of the 64 bits that [`AtomicOp::Arrive`] works on: the lowest bit of each.
pub mod mbarrier {
    pub const PENDING: u32 = 0;
    pub const EXPECTED: u32 = 20;
    pub const COUNT_BITS: u32 = 20;
    pub const BYTES: u32 = 40;
    pub const PHASE: u32 = 63;
}
