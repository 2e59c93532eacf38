//! Asynchronous work. It all takes effect when it issues, and only a timing model sees it complete later.

use crate::AtomicOp;

/// The kinds of async-group. A thread commits and waits for each kind apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsyncGroup {
    Copies,
    Bulk,
    Wgmma,
    /// These two need no commit: a wait ends all of them.
    TensorLoads,
    TensorStores,
    /// The copies, shifts and products of `tcgen05`, which end at its own commit.
    TensorCore,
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
/// is that of its map; the size, without a tensor; the `mbarrier`; the blocks of a multicast, one bit for each, or the
/// bytes that a masked store writes of every 16; and a tensor's [coordinates](BulkCopy::coordinates).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BulkCopy {
    pub route: Route,
    /// 0 without a tensor.
    pub dimensions: u8,
    pub mode: TensorMode,
    pub multicast: bool,
    /// A multicast signals, for each block that it writes, the one of that block's pair that is odd or even as the
    /// barrier's own is.
    pub pair: bool,
    pub masked: bool,
    /// With the bytes of an element. A tensor's map gives the type instead.
    pub reduction: Option<(AtomicOp, u8)>,
}

impl BulkCopy {
    /// Of consecutive bytes.
    pub fn plain(route: Route) -> Self {
        let (dimensions, multicast, pair, masked, reduction) = Default::default();
        Self { route, dimensions, mode: TensorMode::Tile, multicast, pair, masked, reduction }
    }

    /// How many words say where a box is: one for each dimension, and then the further rows or the offsets of its mode.
    pub fn coordinates(&self) -> u8 {
        self.dimensions
            + match self.mode {
                TensorMode::Tile => 0,
                TensorMode::FourRows => 3,
                TensorMode::Im2col if self.route == Route::Store => 0,
                TensorMode::Im2col => self.dimensions.saturating_sub(2),
                TensorMode::Im2colWide { .. } => 2,
            }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TensorMode {
    Tile,
    /// `gather4` and `scatter4`.
    FourRows,
    Im2col,
    /// Along W alone, with a halo and an offset. If `fixed`, it takes 128 pixels whatever the map says.
    Im2colWide {
        fixed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// From global to shared memory. The barrier counts the bytes.
    Load,
    Store,
    /// From the block's shared memory to any in its cluster. The barrier counts the bytes.
    Peer,
    /// Cancels a cluster that has not started, and writes four words: its first block's position, and 1. With none
    /// left, all are 0. The barrier counts the bytes.
    Cancel,
}

/// The fields of the 64 bits that [`AtomicOp::Arrive`] works on: the lowest bit of each.
pub mod mbarrier {
    pub const PENDING: u32 = 0;
    pub const EXPECTED: u32 = 20;
    pub const COUNT_BITS: u32 = 20;
    pub const BYTES: u32 = 40;
    pub const PHASE: u32 = 63;
}
