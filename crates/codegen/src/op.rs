//! The operations that each target implements. Sources are named `a`, `b`, `c` in order.

use softwarp_ir::{Relation, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// 64 bits.
    Scalar,
    /// A word for each lane of a strip, or half as many doubles.
    Vector,
    /// A bit for each lane of a strip.
    Mask,
}

/// What a [`Home`]'s offset counts from. The first three are the arguments of [`crate::Entry::call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Area {
    Rows,
    Masks,
    Frame,
    /// The current strip's first word in `Rows`.
    StripRows,
    /// The current strip's first bit in `Masks`.
    StripMasks,
    Stack,
    Pool,
}

/// Memory at a fixed place, which nothing but the routine changes while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Home {
    pub area: Area,
    pub offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Number(u64),
    Flag(bool),
    /// In bytes, from `Rows` to `StripRows`.
    StripOffset,
    Read(Home),
    Write(Home),
    /// A mask from one bit for each lane, and back.
    ReadBits(Home),
    WriteBits(Home),
    Copy,

    Scalar(ScalarOp),
    Integer(IntegerOp),
    /// By the amounts in `b`. All bits are shifted out from 32 on.
    Shift(Shift),
    ShiftBy(Shift, u8),
    Float(FloatOp, Precision, Rounding),
    Convert(Convert),
    Compare(Relation, Lanes),
    /// Gives a vector, with all ones in each double for which it holds.
    CompareDoubles(Relation),
    Logic(Logic),
    /// `b` where the mask `a` is set, else `c`.
    Select,
    /// All ones where a mask is set.
    Ones,
    /// A mask as a scalar.
    Bits,
    /// Each lane's word from `a` and then `b`, by the indices in the pool at this home.
    Shuffle(Home),
    /// A scalar's low word in every lane.
    Splat,
    FirstLane,
    /// The lane that the scalar `b` names.
    Lane,
    /// The two lanes from twice this number on, as one scalar.
    Pair(u8),

    /// These access the scalar `a` plus an offset.
    Load(Load, i32),
    Store(Store, i32),
    Prefetch(i32),

    /// Leaves the routine.
    Exit(Condition),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// A mask has any lane.
    AnyLane,
    /// A scalar has any of these bits.
    AnyBit(u8),
    /// As unsigned scalars, `a` is at least `b`.
    NotBelow,
    /// A scalar's low word is not among the `count` from `first` on, which may wrap round.
    Outside { first: u32, count: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    /// The greater of `a` and 0, as signed scalars.
    Positive,
    Shl(u8),
    Shr(u8),
    /// Of the low word.
    ZeroExtend,
    SignExtend,
    /// Positions, which are unspecified for 0.
    LowestBit,
    HighestBit,
    PopCount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntegerOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// `!a & b`.
    AndNot,
    MulHigh {
        signed: bool,
    },
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Left,
    Right,
    RightSigned,
}

/// As IEEE 754 defines them. [`crate::Target`] says which roundings and NaNs a host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Sqrt,
    /// To a whole number, in any rounding but `NearestAway`.
    Round,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    Single,
    Double,
}

/// Floats are rounded to nearest. Integers are signed words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convert {
    IntToSingle,
    /// Towards zero, and no lower than the least. It is unspecified for NaN and from 2^31 on.
    SingleToInt,
    /// From and to the low half of each word.
    HalfToSingle,
    SingleToHalf,
    /// Of the lower or the upper lanes.
    SingleToDouble {
        upper: bool,
    },
    IntToDouble {
        upper: bool,
    },
    /// Of `a` and then `b`.
    DoublesToSingle,
}

/// What a comparison reads words as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    Signed,
    Unsigned,
    Singles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Logic {
    And,
    Or,
    Xor,
    /// `!a & b`.
    AndNot,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Load {
    /// Consecutive elements of 1, 2 or 4 bytes, with zeros above.
    Elements(u8),
    /// One word, in every lane.
    Splat,
    /// Of 1, 2, 4 or 8 bytes, with zeros above.
    Scalar(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Store {
    /// The low 1, 2 or 4 bytes of each lane of `b`, one after another. With a mask `c`, other elements are not touched.
    Elements(u8),
    /// The bits of `b` that are set in the vector `c`. It reads and writes the whole vector.
    Bits,
    Scalar(u8),
}

impl Op {
    pub(crate) fn commutes(self) -> bool {
        match self {
            Self::Scalar(op) => matches!(op, ScalarOp::Add | ScalarOp::Mul | ScalarOp::And | ScalarOp::Or),
            Self::Integer(op) => !matches!(op, IntegerOp::Sub | IntegerOp::AndNot),
            // The order decides which NaN a double keeps.
            Self::Float(op, Precision::Single, _) => matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma),
            Self::Logic(op) => matches!(op, Logic::And | Logic::Or | Logic::Xor),
            _ => false,
        }
    }
}
