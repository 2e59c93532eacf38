//! PTX's types and state spaces.

use softwarp_ir::{FloatType, IntType, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Pred,
    B8,
    B16,
    B32,
    B64,
    B128,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    U16x2,
    S16x2,
    U8x4,
    S8x4,
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
    F16x2,
    Bf16x2,
    F32x2,
    E4m3x2,
    E5m2x2,
    E2m1x2,
    E2m3x2,
    E3m2x2,
    Ue8m0x2,
}

use Ty::*;

impl Ty {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            ".pred" => Pred,
            ".b8" => B8,
            ".b16" => B16,
            ".b32" => B32,
            ".b64" => B64,
            ".b128" => B128,
            ".u8" => U8,
            ".u16" => U16,
            ".u32" => U32,
            ".u64" => U64,
            ".s8" => S8,
            ".s16" => S16,
            ".s32" => S32,
            ".s64" => S64,
            ".u16x2" => U16x2,
            ".s16x2" => S16x2,
            ".u8x4" => U8x4,
            ".s8x4" => S8x4,
            ".f16" => F16,
            ".bf16" => Bf16,
            ".tf32" => Tf32,
            ".f32" => F32,
            ".f64" => F64,
            ".f16x2" => F16x2,
            ".bf16x2" => Bf16x2,
            ".f32x2" => F32x2,
            ".e4m3x2" => E4m3x2,
            ".e5m2x2" => E5m2x2,
            ".e2m1x2" => E2m1x2,
            ".e2m3x2" => E2m3x2,
            ".e3m2x2" => E3m2x2,
            ".ue8m0x2" => Ue8m0x2,
            _ => return None,
        })
    }

    /// The untyped bits of a width.
    pub fn untyped(bits: u32) -> Option<Self> {
        [B8, B16, B32, B64, B128].into_iter().find(|ty| ty.bits() == bits)
    }

    pub fn bits(self) -> u32 {
        match self {
            Pred => 1,
            B8 | U8 | S8 | E2m1x2 => 8,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 | E2m3x2 | E3m2x2 | Ue8m0x2 => 16,
            B32 | U32 | S32 | U16x2 | S16x2 | U8x4 | S8x4 | Tf32 | F32 | F16x2 | Bf16x2 => 32,
            B64 | U64 | S64 | F64 | F32x2 => 64,
            B128 => 128,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The IR registers that hold a value.
    pub fn words(self) -> u32 {
        self.bits().div_ceil(32)
    }

    pub fn signed(self) -> bool {
        matches!(self, S8 | S16 | S32 | S64 | S16x2 | S8x4)
    }

    /// The width of each of the integers that are packed in a word.
    pub fn packed_bits(self) -> Option<u32> {
        match self {
            U16x2 | S16x2 => Some(16),
            U8x4 | S8x4 => Some(8),
            _ => None,
        }
    }

    /// The type of each half of a packed pair of floats.
    pub fn half(self) -> Option<Type> {
        Some(match self {
            F16x2 => Type::Float(FloatType::F16),
            Bf16x2 => Type::Float(FloatType::Bf16),
            F32x2 | E4m3x2 | E5m2x2 | E2m1x2 | E2m3x2 | E3m2x2 | Ue8m0x2 => Type::Float(self.float()?),
            _ => return None,
        })
    }

    /// The format that the IR computes in, if this is a floating-point type.
    pub fn float(self) -> Option<FloatType> {
        Some(match self {
            F16 => FloatType::F16,
            Bf16 => FloatType::Bf16,
            Tf32 => FloatType::Tf32,
            F32 | F32x2 => FloatType::F32,
            F64 => FloatType::F64,
            F16x2 => FloatType::F16x2,
            Bf16x2 => FloatType::Bf16x2,
            E4m3x2 => FloatType::E4m3,
            E5m2x2 => FloatType::E5m2,
            E2m1x2 => FloatType::E2m1,
            E2m3x2 => FloatType::E2m3,
            E3m2x2 => FloatType::E3m2,
            Ue8m0x2 => FloatType::Ue8m0,
            _ => return None,
        })
    }

    /// The integer of this width; unsigned unless the type is signed.
    pub fn int(self) -> IntType {
        match (self.bits(), self.signed()) {
            (..=8, false) => IntType::U8,
            (..=8, true) => IntType::S8,
            (16, false) => IntType::U16,
            (16, true) => IntType::S16,
            (32, false) => IntType::U32,
            (32, true) => IntType::S32,
            (_, false) => IntType::U64,
            (_, true) => IntType::S64,
        }
    }

    pub fn ir(self) -> Type {
        self.float().map_or(Type::Int(self.int()), Type::Float)
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, ".{}", format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateSpace {
    Reg,
    Global,
    Const,
    Shared,
    Local,
    Param,
    Texture,
}

impl StateSpace {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            ".reg" => Self::Reg,
            ".global" => Self::Global,
            ".const" => Self::Const,
            ".shared" => Self::Shared,
            ".local" => Self::Local,
            ".param" => Self::Param,
            ".tex" => Self::Texture,
            _ => return None,
        })
    }
}
