//! Tensor-core operations, in the fragment layouts of the PTX ISA.
//!
//! A *tile* is eight rows of 16 bytes, held in one register: lane `4g + t` has word `t` of row `g`. B is held transposed,
//! so a tile's rows are its columns. An accumulator's tile is 8x8, and that lane has columns `2t` and `2t + 1` of row
//! `g`. Doubles take the place of words, in pairs.

use crate::Rounding;
use crate::tensor_memory::{Packing, Scale};

/// The type of the elements of A or B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Multiplicand {
    F16,
    Bf16,
    /// The low 13 bits are ignored.
    Tf32,
    E4m3,
    E5m2,
    /// In the low six bits of a byte.
    E2m3,
    E3m2,
    /// In the middle four bits of a byte.
    PaddedE2m1,
    E2m1,
    /// CDNA 3's. Their bias is one more, and they have no infinity, and a NaN in place of -0.
    E4m3Fnuz,
    E5m2Fnuz,
    F32,
    F64,
    U8,
    S8,
    U4,
    S4,
    /// Single bits, whose product is their `and`, or their `xor`.
    Bit,
    XorBit,
}

impl Multiplicand {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::F64 => 64,
            Self::Tf32 | Self::F32 => 32,
            Self::E4m3Fnuz | Self::E5m2Fnuz => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::E4m3 | Self::E5m2 | Self::E2m3 | Self::E3m2 | Self::PaddedE2m1 | Self::U8 | Self::S8 => 8,
            Self::E2m1 | Self::U4 | Self::S4 => 4,
            Self::Bit | Self::XorBit => 1,
        }
    }

    /// How those that take a byte lie in shared memory, for `tcgen05`.
    pub const fn packing(self) -> Packing {
        match self {
            Self::E2m3 | Self::E3m2 => Packing(6),
            Self::PaddedE2m1 => Packing(4),
            _ => Packing::BYTES,
        }
    }

    /// How many of them a lane has in a tile.
    #[inline]
    pub const fn per_lane(self) -> u32 {
        32u32.div_ceil(self.bits())
    }
}

/// The type of the elements of C or D.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Accumulator {
    /// Two to a word.
    F16,
    F32,
    F64(Rounding),
    S32 {
        saturate: bool,
    },
}

impl Accumulator {
    /// The operands that a lane has for a tile.
    #[inline]
    pub const fn per_tile(self) -> usize {
        if matches!(self, Self::F16) { 1 } else { 2 }
    }

    #[inline]
    fn wider(self, other: Self) -> Self {
        if self == Self::F16 { other } else { self }
    }
}

/// How a tensor core adds products of narrow floats. They are exact, and are taken in groups, in the order of k. A group
/// and the sum so far are aligned to their largest exponent, truncated, and added exactly. That sum is truncated to a
/// single, or rounded to the nearest half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Summation {
    /// The products in a group, of those that A holds: a power of two, from 2 to 32.
    pub group: u8,
    /// The fraction bits that an aligned term keeps, up to 25. A sum keeps no more.
    pub kept_bits: u8,
    /// Terms are aligned to at least this exponent.
    pub min_exponent: i16,
    /// A and B become halves. The even pairs of k are summed from zero, and then the odd pairs. C is added last,
    /// with rounding to nearest.
    pub as_halves: bool,
}

impl Summation {
    /// What a front end gives, until a GPU's own takes its place.
    pub const ONE_GROUP: Self = Self { group: 32, kept_bits: 25, min_exponent: -252, as_halves: false };
}

/// Where A or B is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixStorage {
    Registers,
    /// In shared memory, as the pair that is its source describes in the format of `wgmma`. The warp takes the rows
    /// of A that go with its place among four.
    Shared {
        transposed: bool,
    },
}

/// `D = A * B + C`. Sources: the tiles of A, by depth and then by row; those of B, by depth; for a sparse A, its
/// metadata; if B is in shared memory, a mask that says whether to add C; and the tiles of C, by column and then by
/// row. Gives D, like C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mma {
    pub factors: [Multiplicand; 2],
    pub held: [MatrixStorage; 2],
    pub addend: Accumulator,
    pub result: Accumulator,
    /// In tiles. A sparse A holds half of its elements, so B is then twice as deep.
    pub rows: u8,
    pub columns: u8,
    pub depth: u8,
    /// The selector of the lanes that have the metadata.
    pub sparse: Option<u8>,
    pub negated: bool,
    pub summation: Summation,
}

impl Mma {
    /// The type that carries the sum from one group to the next.
    #[inline]
    pub fn accumulator(&self) -> Accumulator {
        self.addend.wider(self.result)
    }

    /// A warp's part of a `wgmma`, which nothing waits for but [`crate::AsyncOp::Wait`].
    #[inline]
    pub fn is_asynchronous(&self) -> bool {
        self.held[1] != MatrixStorage::Registers
    }
}

/// The scale factors of `mma.block_scale`. After the sources of its [`Mma`] come three words for A, and three for B: the
/// factors, the first of their bytes, and the selector of the lanes that have them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockScale {
    pub scale: Scale,
    /// For each row of A and each column of B.
    pub count: u8,
}

impl BlockScale {
    pub const SOURCES: usize = 6;
}

/// `mma.m8n8k4` on `F16`, in which each pair of quads multiplies matrices of its own. Sources: two words of A, two
/// of B, and C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QuadMma {
    pub row_major: [bool; 2],
    pub addend: Accumulator,
    pub result: Accumulator,
    /// `None` if the GPU does it without its tensor cores.
    pub summation: Option<Summation>,
}

impl QuadMma {
    pub fn accumulator(&self) -> Accumulator {
        self.addend.wider(self.result)
    }

    /// For one of a lane's four halves of A (side 0) or B: its row of A or its column of B, and its k.
    pub fn factor_place(&self, side: usize, lane: usize, index: usize) -> (usize, usize) {
        let (line, k) = if self.row_major[side] == (side == 0) { (lane % 4, index) } else { (index, lane % 4) };
        (line + lane / 16 * 4, k)
    }

    /// The row and the column of one of a lane's eight sums.
    pub fn sum_place(sum: Accumulator, lane: usize, index: usize) -> (usize, usize) {
        match sum {
            Accumulator::F16 => (lane % 4 + lane / 16 * 4, index),
            _ => ((lane & 1) + (index & 2) + lane / 16 * 4, (index & 5) + (lane & 2)),
        }
    }
}

/// Moves 16-bit elements between lanes, for `ldmatrix`, `stmatrix` and `movmatrix`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileShuffle {
    /// Sources: four words, which in lane `8i + g` are row `g` of tile `i`. Gives up to four tiles.
    RowsToTiles { transposed: bool },
    /// The inverse.
    TilesToRows { transposed: bool },
    /// Of one tile.
    Transpose,
}
