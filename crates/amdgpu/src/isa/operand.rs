//! Registers, constants and immediates, with the type that an instruction reads them as.

pub const FIRST_AGPR: u16 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub value: Value,
    pub ty: Type,
    /// How many consecutive registers, if it is in registers. A matrix has its elements' type, and many words.
    pub words: u8,
    /// The part that is read or written. A type narrower than the part takes its low bits.
    pub part: Part,
    /// The part is extended by its sign, not with zeros.
    pub sign_extend: bool,
    pub absolute: bool,
    /// After `absolute`.
    pub negate: bool,
    /// For a pair of halves or of singles in VOP3P, what feeds the upper one. `part` and `negate` then describe the lower.
    pub upper: Option<Upper>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upper {
    pub part: Part,
    pub negate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Whole,
    Low,
    High,
    Byte(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// From [`FIRST_AGPR`] on, it is an accumulation register.
    Vgpr(u16),
    Sgpr(u8),
    /// The trap handler's registers.
    Ttmp(u8),
    Special(Special),
    /// An inline constant, or an immediate field that is already extended as the instruction says.
    Integer(i32),
    Float(InlineFloat),
    /// The word after the instruction.
    Literal(u32),
    /// The address that a branch goes to.
    Target(u64),
    Counters(Counters),
    Field(HardwareField),
}

/// As the first of two words, a `Low` register stands for its pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    VccLow,
    VccHigh,
    ExecLow,
    ExecHigh,
    FlatScratchLow,
    FlatScratchHigh,
    XnackMaskLow,
    XnackMaskHigh,
    M0,
    /// Reads as zero, and drops what is written.
    Null,
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    ExitingWaveId,
    VccIsZero,
    ExecIsZero,
    Scc,
}

/// A constant whose bits depend on the width that it is read at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineFloat {
    pub half: u16,
    pub single: u32,
    pub double: u64,
}

impl InlineFloat {
    /// In the order of their codes. The last is 1/(2π).
    pub(super) const ALL: [Self; 9] = [
        Self::exact(0x3800, 0.5),
        Self::exact(0xb800, -0.5),
        Self::exact(0x3c00, 1.0),
        Self::exact(0xbc00, -1.0),
        Self::exact(0x4000, 2.0),
        Self::exact(0xc000, -2.0),
        Self::exact(0x4400, 4.0),
        Self::exact(0xc400, -4.0),
        Self { half: 0x3118, single: 0x3e22_f983, double: 0x3fc4_5f30_6dc9_c882 },
    ];

    const fn exact(half: u16, value: f32) -> Self {
        Self { half, single: value.to_bits(), double: (value as f64).to_bits() }
    }
}

/// `s_waitcnt` waits until no more than this many operations are outstanding. `None` does not wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    pub vector_memory: Option<u8>,
    pub export: Option<u8>,
    /// LDS, GDS, scalar memory and messages: `lgkmcnt`.
    pub lds_and_scalar: Option<u8>,
}

/// Some bits of a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareField {
    pub register: u8,
    pub offset: u8,
    pub bits: u8,
}

impl HardwareField {
    pub const MODE: u8 = 1;
    pub const STATUS: u8 = 2;
    /// The apertures of LDS and scratch.
    pub const MEMORY_BASES: u8 = 15;
    pub const FLAT_SCRATCH_LOW: u8 = 20;
    pub const FLAT_SCRATCH_HIGH: u8 = 21;
    pub const SHADER_CYCLES: u8 = 29;
}

/// `B` is plain bits, `I` signed and `U` unsigned. With an `x`, several are packed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    B8,
    B16,
    B32,
    B64,
    B96,
    B128,
    B256,
    B512,
    I8,
    U8,
    I16,
    U16,
    I24,
    U24,
    I32,
    U32,
    I64,
    U64,
    /// CDNA 3's E4M3 and E5M2. An operand has as many as the other side of its conversion.
    Fp8,
    Bf8,
    F16,
    Bf16,
    F32,
    F64,
    I4x8,
    U4x8,
    I8x4,
    U8x4,
    I16x2,
    U16x2,
    F16x2,
    Bf16x2,
    F32x2,
    U16x4,
    U32x4,
    /// A bit for each lane, in scalar registers: one in a wave of 32, two in a wave of 64.
    Mask,
    /// An image's data or coordinates, as many words as the instruction's fields call for.
    Texels,
    /// This and the next two go with the [`Value`]s of the same name.
    Target,
    Counters,
    Field,
}

impl Type {
    /// Where the type alone decides it.
    pub(super) const fn words(self) -> u8 {
        match self {
            Self::B64 | Self::I64 | Self::U64 | Self::F64 | Self::U16x4 | Self::F32x2 => 2,
            Self::B96 => 3,
            Self::B128 | Self::U32x4 => 4,
            Self::B256 => 8,
            Self::B512 => 16,
            _ => 1,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::F16x2 | Self::Bf16 | Self::Bf16x2 | Self::F32x2)
    }

    /// One value of 16 bits.
    pub const fn is_half(self) -> bool {
        matches!(self, Self::B16 | Self::I16 | Self::U16 | Self::F16 | Self::Bf16)
    }

    pub const fn is_pair_of_halves(self) -> bool {
        matches!(self, Self::I16x2 | Self::U16x2 | Self::F16x2 | Self::Bf16x2)
    }

    pub const fn is_float_byte(self) -> bool {
        matches!(self, Self::Fp8 | Self::Bf8)
    }
}

impl Operand {
    pub(super) const fn new(value: Value, ty: Type, words: u8) -> Self {
        Self { value, ty, words, part: Part::Whole, sign_extend: false, absolute: false, negate: false, upper: None }
    }

    /// Whether a constant in its place has 64 bits. One for a matrix or for a pair of singles has an element's.
    pub(super) fn is_wide(&self) -> bool {
        self.words > 1 && !matches!(self.ty, Type::F32x2 | Type::F32 | Type::I32 | Type::F16 | Type::Bf16)
    }

    /// A constant as the bits that registers would hold in its place, before `part` and the other modifiers.
    pub fn constant(&self) -> Option<u64> {
        let wide = self.is_wide();
        Some(match self.value {
            Value::Integer(value) if wide => i64::from(value) as u64,
            Value::Integer(value) => u64::from(value as u32),
            Value::Float(value) if wide => value.double,
            Value::Float(value) if matches!(self.ty, Type::F16 | Type::F16x2) => value.half.into(),
            Value::Float(value) if matches!(self.ty, Type::Bf16 | Type::Bf16x2) => (value.single >> 16).into(),
            Value::Float(value) => value.single.into(),
            Value::Literal(bits) if self.ty == Type::F64 => u64::from(bits) << 32,
            Value::Literal(bits) if self.ty == Type::I64 => i64::from(bits as i32) as u64,
            Value::Literal(bits) => bits.into(),
            _ => return None,
        })
    }
}
