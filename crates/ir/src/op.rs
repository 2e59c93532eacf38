//! What an instruction does.

use crate::tensor_memory::TensorMemoryOp;
use crate::{
    Access, Action, Alu, AsyncOp, AtomicOp, BlockScale, BulkCopy, FunctionId, IntOp, IntType, Mma, Order, QuadMma,
    Scope, Space, TextureOp, TileShuffle,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Alu(Alu),
    /// Gives a word, or a pair if it [`Special::is_wide`].
    Special(Special),
    /// Gives one word for every four bytes. One or two bytes are extended as `signed` says.
    Load {
        access: Access,
        signed: bool,
    },
    /// Sources after the address: one word for every four bytes, or the low bits of one word.
    Store(Access),
    Atomic(Access, AtomicOp),
    /// Faults as an access at its source would if that is misaligned, and touches nothing. It goes before an instruction
    /// that was lowered to narrower accesses.
    CheckAlignment(Access, Action),
    Fence(Order, Scope),
    ProxyFence(ProxyFence),
    GridDependency(GridDependency),
    /// The first source names the member lanes: a word, or a pair in a warp of 64. A lane waits
    /// until every member that has not exited is at the same operation with the same members.
    Warp(WarpOp),
    Wave(WaveOp),
    /// Counts so many instructions as written for each lane in the source, a mask.
    CountThreads(u32),
    /// Gives the lanes of the warp that execute it together.
    ActiveMask,
    /// Sources: the barrier's number, the count of threads (0 for the whole block), and for a
    /// reduction a mask.
    Barrier(BarrierOp),
    /// Sources are the callee's parameters and results are its results, each one word or one mask.
    Call(FunctionId),
    /// As `Call`, after a first source that is the [`crate::Function::address`] to call.
    CallIndirect,
    Service(Service),
    /// Lets other threads run for about the source's number of nanoseconds.
    Sleep,
    Async(AsyncOp),
    BulkCopy(BulkCopy),
    TensorMemory(TensorMemoryOp),
    Texture(TextureOp),
    Stage(crate::StageOp),
    /// Counts the thread in at its cluster's barrier.
    ClusterArrive,
    /// Gives a word: 1 if all the cluster's live threads have arrived as often as this one.
    ClusterTest,
    Pseudo(Pseudo),
}

/// Orders ordinary accesses, which are in the generic proxy, with those of another proxy. It changes no result here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProxyFence {
    /// With bulk copies and `wgmma`, in one space, or in all if that is `Generic`.
    Async(Space),
    /// After writes to tensor maps.
    ReleaseMaps,
    /// Before copies through one. Source: its generic address.
    AcquireMap,
}

/// `griddepcontrol`. It changes no result here, since a kernel starts only once the one before it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GridDependency {
    /// Lets a programmatic dependent launch start.
    Trigger,
    /// Waits for the end of the kernels that this one depends on.
    Wait,
}

/// What a compiler adds for its own use, and removes or replaces before the code runs. No front end gives one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pseudo {
    /// Its lanes count the instructions as written from `start` up to `end`. Unlike [`crate::Block::written`], it
    /// follows the code wherever that is merged, guarded or copied.
    Tally { start: u32, end: u32 },
    /// Defines its results with no value, so that they are not live before a guarded instruction writes them.
    Undefined,
    /// Reads its sources, and does nothing with them.
    Use,
    /// [`WarpOp::Permute`], followed by the operands of the shuffle as written, which a card's instruction reads.
    Shuffle,
    /// [`WarpOp::VoteAll`] that only keeps lanes together, and that a card does not issue.
    FreeVote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadId(Axis),
    BlockSize(Axis),
    BlockId(Axis),
    GridSize(Axis),
    LaneId,
    /// The warp's number within its block.
    WarpId,
    WarpsPerSm,
    SmId,
    SmCount,
    GridId,
    DynamicSharedBytes,
    /// SM cycles.
    Clock,
    /// Nanoseconds.
    Timer,
    /// In blocks.
    ClusterSize(Axis),
    ClusterId(Axis),
    ClusterCount(Axis),
    BlockInCluster(Axis),
    ClusterBlocks,
    ClusterRank,
    /// 1 if the launch asked for clusters.
    ExplicitCluster,
    /// The address of the words through which a cooperative launch's blocks synchronise, or 0.
    GridWorkspace,
}

impl Special {
    pub fn is_wide(self) -> bool {
        matches!(self, Self::GridId | Self::Clock | Self::Timer | Self::GridWorkspace)
    }
}

/// Sources are listed after the members. A set of lanes has the members' width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    Sync,
    /// Sources: a word, and the lane to read it from, modulo the warp's size. A lane that takes no
    /// part reads as 0.
    Permute,
    /// Source: a mask. Gives a mask.
    VoteAll,
    VoteAny,
    VoteUniform,
    /// Source: a mask. Gives the members in which it is set.
    Ballot,
    /// Source: a word or pair. Gives the members that hold the same value.
    MatchAny,
    /// Source: a word or pair. Gives the members if all agree and 0 if not, then that as a mask.
    MatchAll,
    /// Source: a word. The operation is `Add`, `Min`, `Max`, `And`, `Or` or `Xor`, on 32 bits.
    Reduce(IntOp, IntType),
    Mma(Mma),
    ScaledMma(Mma, BlockScale),
    QuadMma(QuadMma),
    TileShuffle(TileShuffle),
}

impl WarpOp {
    /// Whether it belongs to the tensor cores, whose instructions a whole warp executes.
    pub fn is_on_matrices(&self) -> bool {
        matches!(self, Self::Mma(_) | Self::ScaledMma(..) | Self::QuadMma(_) | Self::TileShuffle(_))
    }
}

/// Operations across all the lanes of a warp that never splits, which therefore wait for nothing. A set of lanes is
/// a word, or a pair in a warp of 64. A lane's number is taken modulo the warp's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveOp {
    /// Source: a mask. Gives a mask: whether it is set in any lane.
    Any,
    /// Source: a mask. Gives the lanes in which it is set.
    Ballot,
    /// The inverse of `Ballot`. All lanes have the same source.
    Spread,
    /// Sources: a word, and a mask. Gives the word of the first lane in the mask, or of lane 0.
    First,
    /// Sources: a word, and the lane to read it from.
    Pull,
    /// Sources: a word, the lane to send it to, and a mask of the lanes that send. A lane gets what the last
    /// one sent it, or 0.
    Push,
    Product(crate::wave_product::WaveProduct),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BarrierOp {
    Sync,
    Arrive,
    /// For the four warps that make one `wgmma`, whatever the number. It orders no memory.
    Warpgroup,
    /// Gives a word.
    Count,
    /// Gives a mask.
    All,
    Any,
}

/// Work that the device's runtime does for a thread. Pointers are generic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// Sources: the format, and the packed arguments. Gives a word.
    Printf,
    /// Sources: the message, the file, the line (a word) and the function.
    AssertFail,
    /// Sources: the size and the alignment, both pairs. Gives a pointer.
    Malloc,
    /// Source: a pointer.
    Free,
    /// Serves the packets that waves have put in the hostcall buffer of ROCm's device library.
    HostCall,
    Runtime(crate::RuntimeCall),
}

impl Op {
    /// Present if each lane accesses memory at one address of its own.
    #[inline]
    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load { access, .. } | Self::Store(access) | Self::Atomic(access, _) => Some(access),
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Self::Load { access, .. } | Self::Store(access) | Self::Atomic(access, _) => Some(access),
            _ => None,
        }
    }
}
