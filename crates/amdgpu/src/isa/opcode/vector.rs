//! The vector unit's operations.

use softwarp_ir::Relation;

use super::{Logic, Relative};

/// `Reversed` swaps `a` and `b`. `Legacy` makes zero times anything zero. A form that adds into its result, such as
/// `v_fmac_f32`, has that register as `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    Nop,
    ClearExceptions,
    FlushPipeline,
    Move,
    MoveRelative(Relative),
    /// Exchanges the source and the result.
    Swap,
    SwapRelative,
    /// `b` where the mask `c` is set, else `a`.
    Select,

    ReadFirstLane,
    /// Lane `b` of `a`. Like `WriteLane`, it ignores EXEC.
    ReadLane,
    WriteLane,
    /// `b` and `c` hold four bits for each lane of a row: the lane to read, in the same row or in its neighbour.
    PermuteRow,
    PermuteAcrossRows,
    /// Exchanges the halves of a wave of 64.
    PermuteHalves,
    /// `b` plus the bits of `a` that stand for lower lanes, among lanes 0 to 31.
    CountLowerLanesLow,
    /// The same among lanes 32 to 63.
    CountLowerLanesHigh,

    /// Gives a mask.
    Compare(Relation),
    /// Writes EXEC, and on GCN its result too.
    CompareToExec(Relation),
    /// Whether `a` is in one of the classes that `b` has bits for.
    Classify,
    ClassifyToExec,

    Add,
    Sub,
    SubReversed,
    /// The second result is the mask of carries out, and `c`, if there is one, of carries in.
    AddCarry,
    SubBorrow,
    SubBorrowReversed,
    Add3,
    Mul,
    MulHigh,
    MulLegacy,
    /// Floats are rounded twice. A 64-bit one has the mask of carries as a second result.
    Mad,
    MadLegacy,
    Fma,
    FmaLegacy,
    /// `c` plus the products of the elements of `a` and `b`.
    Dot,
    Min,
    Max,
    Min3,
    Max3,
    Median,
    /// The first of `a` and `b`, and then the second of that and `c`.
    MinMax,
    MaxMin,

    Logic(Logic),
    Not,
    Or3,
    Xor3,
    /// These five are `(a op b) op c`.
    AndOr,
    XorAdd,
    AddShl,
    ShlAdd,
    ShlOr,
    ShlReversed,
    ShrReversed,
    /// `c` bits of `a`, from bit `b`.
    Extract,
    /// `b` where `a` has ones, else `c`.
    Insert,
    /// `a` ones, shifted left by `b`.
    BitMask,
    /// `a` above `b`, shifted right by `c` bits or bytes.
    AlignBits,
    AlignBytes,
    PermuteBytes,
    Reverse,
    /// Adds `b`.
    PopCount,
    /// As in [`super::ScalarOp`].
    CountLeading,
    FindLowest,

    Floor,
    Ceil,
    Trunc,
    RoundEven,
    Fract,
    Ldexp,
    FrexpMantissa,
    FrexpExponent,
    Rcp,
    /// `v_rcp_iflag_f32`, which differs only in the exceptions that it raises.
    RcpForIntegers,
    Rsqrt,
    Sqrt,
    Exp2,
    Log2,
    /// With the precision of older chips.
    Exp2Coarse,
    Log2Coarse,
    /// The angle `a` is in whole turns.
    Sin,
    Cos,
    /// A segment of 2/π, for reducing arguments.
    TrigPreop,
    /// The steps of a division. `DivFmas` reads VCC.
    DivScale,
    DivFmas,
    DivFixup,

    /// A float becomes an integer towards zero, saturating.
    Convert,
    /// Adds the high bits of `b` below the result's last place, and then rounds towards zero.
    ConvertAtRandom,
    ConvertFloor,
    /// The floor of `a + 0.5`.
    ConvertNearestUp,
    ConvertByte(u8),
    /// A signed four-bit number of sixteenths.
    ConvertSixteenths,
    /// To a normalised integer.
    Normalize,
    /// These four put `a` in the low half and `b` in the high half.
    Pack,
    PackTowardZero,
    PackNormalized,
    PackSaturated,
    /// Both halves of `a`, saturated to bytes.
    PackBytes,
    /// `a` as an unsigned byte, into byte `b` of `c`.
    InsertByte,

    AverageBytes,
    /// `c` plus the absolute differences between the elements of `a` and `b`.
    SumDifferences,
    /// With the sum shifted left by 16.
    SumDifferencesHigh,
    /// Without the bytes where `b` is zero.
    SumDifferencesMasked,
    /// At each of four byte offsets into `a`.
    SumDifferencesQuad,
    SumDifferencesQuadMasked,

    CubeFace,
    CubeS,
    CubeT,
    CubeMajorAxis,
    MulLighting,
    ScreenPartition,
}
