//! Address spaces, and the operations on them.

use crate::Type;

/// `Global` and `Generic` addresses are pairs. The others are words: offsets into their space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    /// The module's constant bank, which lies in global memory at [`crate::Kernel::constant_bank`].
    Constant,
    /// The kernel's parameters.
    Param,
}

/// High words of the generic addresses that stand for other spaces; the low word is the offset.
/// No host pointer has them. AMD code takes the first two from fields of 16 bits.
pub mod window {
    pub const SHARED: u32 = 0x7e01_0000;
    pub const LOCAL: u32 = 0x7e02_0000;
    pub const PARAM: u32 = 0x7e03_0000;
    /// Addresses of functions, which can be called and not read.
    pub const CODE: u32 = 0x7e04_0000;
    /// A shared address in another block of the cluster has that block's rank, plus one, from this bit on.
    pub const RANK_SHIFT: u32 = 24;

    pub fn address(window: u32, offset: u32) -> u64 {
        u64::from(window) << 32 | u64::from(offset)
    }
}

/// The instruction that an access is part of, where that changes its timing or its checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Plain,
    /// The load or the store of an asynchronous copy.
    AsyncCopy,
    /// The rows of `ldmatrix` or `stmatrix`, beside a [`crate::TileShuffle`].
    TileRows,
    /// The plain store that makes an `mbarrier`.
    MbarrierInit,
    /// It tests or changes an `mbarrier`.
    Mbarrier,
    /// It changes one once the thread's copies are done.
    MbarrierAfterCopies,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    #[default]
    Weak,
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scope {
    Block,
    Cluster,
    #[default]
    Device,
    System,
}

/// Which caches an access asks for. It never changes a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Caching {
    #[default]
    Default,
    /// `.nc`, `ldu`: the data does not change while the kernel runs.
    ReadOnly,
    /// `.L1::no_allocate`, and `.cg` on a copy.
    SkipL1,
    /// `.cg` on a load or a store, which `ptxas` makes coherent for the device.
    Global,
    /// `.cs`, `.lu`, `.L1::evict_first`.
    Streaming,
    /// `.cv`, `.wt`.
    Uncached,
}

/// One access by each lane, at the first source plus `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// A power of two up to 32.
    pub bytes: u8,
    pub offset: i64,
    /// If present, the instruction's last source is a word that is scaled and added to the address.
    pub index: Option<Index>,
    pub order: Order,
    pub scope: Scope,
    pub caching: Caching,
    /// Any address will do. Otherwise one that is no multiple of `bytes` is a fault.
    pub unaligned: bool,
    /// A load of which only some first bytes are used, so the rest may lie past the end of the memory.
    pub partial: bool,
    /// A guarded load that may overwrite, in the lanes that it leaves out, what the results' registers held.
    pub spoils: bool,
    /// The load of `mbarrier.try_wait`, which has the awaited phase in the top bit of its second source. A scheduler may
    /// suspend the warp while the loaded word has the same top bit.
    pub suspends: bool,
    pub role: Role,
    /// Present if it must lie in a range of global memory: the offset of two parameters of eight bytes, which are that
    /// range's address and size.
    pub binding: Option<u16>,
}

impl Access {
    /// A weak access with no offset or index.
    pub fn plain(space: Space, bytes: u8) -> Self {
        let (offset, index, order, scope, caching, unaligned, partial, spoils, suspends, role) = Default::default();
        Self {
            space,
            bytes,
            offset,
            index,
            order,
            scope,
            caching,
            unaligned,
            partial,
            spoils,
            suspends,
            role,
            binding: None,
        }
    }

    /// What the addresses that take no slow path are multiples of.
    pub fn alignment(&self) -> u32 {
        if self.unaligned { self.bytes.min(4) } else { self.bytes }.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    pub scale: u32,
    pub signed: bool,
}

/// Sources after the address: the value; for `CompareSwap`, the expected value and then the new one.
/// The result, which may be left out, is the old value. A 16-byte value is two pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    CompareSwap,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    /// As on NVIDIA cards, adding `F32` flushes subnormals in global memory only.
    Add(Type),
    Min(Type),
    Max(Type),
    /// On an [`crate::mbarrier`]. The value's low word counts arrivals, and its high word is added to the bytes that
    /// are awaited. If it `drops`, later phases expect that many fewer.
    Arrive {
        drops: bool,
    },
}
