//! Operations on memory. The instruction's fields say which memory, and how it is addressed.

use super::Half;
use crate::isa::Type;

/// The data's type is the type in memory: a load of `I8` extends it by its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOp {
    Load,
    Store,
    /// Into one half of a register, keeping the other.
    LoadHalf(Half),
    /// From the high half of a register.
    StoreHigh,
    /// Two results or two sources, each at its own offset.
    LoadPair,
    StorePair,
    ExchangePair,
    /// Four times the lane's number is added to the address.
    LoadByLane,
    StoreByLane,
    /// Scalar accesses to the wave's scratch.
    LoadScratch,
    StoreScratch,
    /// So many components, converted from or to the format in the buffer's descriptor.
    LoadFormatted(u8),
    StoreFormatted(u8),
    /// One component, in the high half of a register.
    LoadFormattedHigh,
    StoreFormattedHigh,
    StoreFromLds,
    /// The result, if there is one, is the old value.
    Atomic(AtomicOp),
    /// The `src2` forms, whose operand is in LDS too.
    AtomicFromLds(AtomicOp, Type),

    /// Lanes exchange values through the LDS unit, with no storage. The address is four times a lane's number.
    PushToLane,
    PullFromLane,
    Swizzle,
    /// Add or subtract the count of active lanes.
    Append,
    Consume,
    OrderedCount,
    WaveSync(WaveSyncOp),

    Invalidate(Cache),
    WriteBack(Cache),
    DiscardLines(u8),
    ProbeTranslation,
    ReadClock,
    ReadRealTime,
    ReadWaveId,
    Nop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    /// `a` is the new value, and `b` the expected one.
    CompareSwap,
    /// LDS has them the other way round.
    CompareStore,
    ConditionalExchange,
    Add,
    Sub,
    SubReversed,
    /// Stops at zero.
    SubSaturate,
    /// Wraps to zero past `a`.
    Increment,
    Decrement,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// `old & !a | b`.
    MaskOr,
    /// `old - a` unless that is negative, else `old + b`.
    Wrap,
}

/// Global wave sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSyncOp {
    Init,
    Barrier,
    Acquire,
    Release,
    ReleaseMany,
    ReleaseAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cache {
    Scalar,
    ScalarVolatile,
    /// The compute unit's own: GCN's L1, or RDNA's L0.
    Vector,
    VectorVolatile,
    /// RDNA's L1.
    ShaderArray,
    L2,
    /// Those within the scope that the instruction's cache bits give.
    ByScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    Read {
        mip: bool,
        texel: Texel,
    },
    Write {
        mip: bool,
        texel: Texel,
    },
    ReadSamples,
    /// An atomic.
    Update(AtomicOp),
    QuerySize,
    QueryLevel,
    Sample(Sampling),
    Gather(Sampling),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Texel {
    Converted,
    Raw,
    RawSigned,
}

/// What a sample's address holds besides coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    pub level: Level,
    pub offset: bool,
    pub compare: bool,
    pub clamp: bool,
}

/// Where the level of detail comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    Automatic,
    Biased,
    Given,
    Zero,
    Gradients { coarse: bool, half: bool },
}
