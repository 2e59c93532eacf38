//! The types that operations read words as.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntType {
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    U64,
    S64,
}

impl IntType {
    pub const fn bits(self) -> u32 {
        match self {
            Self::U8 | Self::S8 => 8,
            Self::U16 | Self::S16 => 16,
            Self::U32 | Self::S32 => 32,
            Self::U64 | Self::S64 => 64,
        }
    }

    pub const fn signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatType {
    F16,
    Bf16,
    F32,
    F64,
    /// Two values in a word, for arithmetic and atomics only.
    F16x2,
    Bf16x2,
    /// For conversions only. `Tf32` has the layout of `F32`, with its low 13 bits zero.
    Tf32,
    E4m3,
    E5m2,
    /// The [microscaling formats](crate::scalar::micro), for conversions only.
    E2m1,
    E2m3,
    E3m2,
    Ue8m0,
}

impl FloatType {
    pub const fn bits(self) -> u32 {
        match self {
            Self::E2m1 => 4,
            Self::E4m3 | Self::E5m2 | Self::E2m3 | Self::E3m2 | Self::Ue8m0 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 | Self::Tf32 | Self::F16x2 | Self::Bf16x2 => 32,
            Self::F64 => 64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int(IntType),
    Float(FloatType),
}

impl Type {
    pub const fn bits(self) -> u32 {
        match self {
            Self::Int(ty) => ty.bits(),
            Self::Float(ty) => ty.bits(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    #[default]
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

/// How a floating-point result is finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub rounding: Rounding,
    /// Subnormal inputs and results become zero of the same sign. In a conversion, `F32` ones only.
    pub flush: bool,
    pub clamp: Clamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Clamp {
    #[default]
    None,
    /// A float to [0, 1] with NaN as 0; an integer to its type's range.
    Saturate,
    /// Negative results become 0.
    Relu,
    /// Overflow and infinity become the largest finite value.
    Finite,
    FiniteRelu,
}
