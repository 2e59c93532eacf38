//! Blackwell's tensor memory, and the operations of `tcgen05` on it.
//!
//! A block has up to [`COLUMNS`] columns of [`LANES`] words. An address has the lane in its high half and the column in its
//! low half. A *pair* is two blocks of a cluster whose ranks differ in the lowest bit. The layouts that the PTX ISA gives only
//! as figures are those of CUTLASS's `cute/atom`.

use crate::{Accumulator, Multiplicand, Summation};

pub const LANES: u32 = 128;
pub const COLUMNS: u32 = 512;
/// The lanes that one warp of four can reach.
pub const QUARTER: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorMemoryOp {
    pub verb: Verb,
    /// It acts for both blocks of a pair.
    pub pair: bool,
}

/// A warp acts once for the first five, and each lane for itself for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// Sources: where in shared memory the address goes, and the columns. Gives 1 once it is done, and 0 to be tried again.
    Allocate,
    /// Sources: the address, and the columns.
    Free,
    /// The block will allocate no more.
    Relinquish,
    /// Source: the address. Gives [`Fragment::words`].
    Load(Fragment),
    /// Sources: the address, and those words.
    Store(Fragment),
    /// From shared memory. Sources: the address, and a matrix's descriptor.
    Copy(CopyShape, Packing),
    /// Moves eight columns by one lane, within each quarter. Source: the address.
    Shift,
    /// Its sources are [`ProductOperands`].
    Mma(Product),
    /// Arrives at an `mbarrier` once the thread's copies, shifts and products are done. Sources: its address, and for a
    /// multicast the blocks, one bit for each.
    Commit { multicast: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FragmentShape {
    /// `.32x32b`
    Words,
    /// `.16x64b`
    Doubles,
    /// `.16x128b`
    Quads,
    /// `.16x256b`
    Octets,
    /// `.16x32bx2`, with the columns from the first access to the second.
    Split(u16),
}

/// How a warp's registers lie in tensor memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub shape: FragmentShape,
    /// Of each thread.
    pub words: u8,
    /// A register has the low halves of two neighbouring columns.
    pub packed: bool,
}

impl Fragment {
    pub fn lanes(self) -> u32 {
        if self.shape == FragmentShape::Words { QUARTER } else { QUARTER / 2 }
    }

    /// The lane and the column of one of a thread's words, from the address. A packed word has the next column too.
    #[inline(always)]
    pub fn place(self, thread: u32, word: u32) -> (u32, u32) {
        let (lane, column, skipped) = match self.shape {
            FragmentShape::Words => (thread, word, 0),
            FragmentShape::Doubles => (thread % 2 * 8 + thread / 4, 2 * word + thread / 2 % 2, 0),
            FragmentShape::Quads => (word % 2 * 8 + thread / 4, word / 2 * 4 + thread % 4, 0),
            FragmentShape::Octets => (word / 2 % 2 * 8 + thread / 4, word / 4 * 8 + thread % 4 * 2 + word % 2, 0),
            FragmentShape::Split(columns) => (thread % 16, word, thread / 16 * u32::from(columns)),
        };
        (lane, (column << u32::from(self.packed)) + skipped)
    }

    /// The first column of each run that it touches, from the address, and the columns in a run.
    pub fn runs(self) -> (impl Iterator<Item = u32>, u32) {
        let words = u32::from(self.words) << u32::from(self.packed);
        let (second, columns) = match self.shape {
            FragmentShape::Words => (None, words),
            FragmentShape::Split(columns) => (Some(columns.into()), words),
            FragmentShape::Doubles | FragmentShape::Quads | FragmentShape::Octets => (None, 2 * words),
        };
        (std::iter::once(0).chain(second), columns)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CopyShape {
    /// `.128x256b` and `.128x128b`, by the 16-byte lines in a row.
    AllLanes(u8),
    /// `.4x256b`: one lane of each quarter.
    OnePerQuarter,
    /// `.64x128b`: each row goes to two quarters, which are neighbours or not.
    Twice { neighbours: bool },
    /// `.32x128b`: each row goes to every quarter.
    FourTimes,
}

impl CopyShape {
    /// The row of shared memory that a lane gets, counting from the address's lane.
    pub fn row(self, lane: u32) -> Option<u32> {
        match self {
            Self::AllLanes(_) => Some(lane),
            Self::OnePerQuarter => lane.is_multiple_of(QUARTER).then_some(lane / QUARTER),
            Self::Twice { neighbours: false } => Some(lane % 64),
            Self::Twice { neighbours: true } => Some(lane / 64 * QUARTER + lane % QUARTER),
            Self::FourTimes => Some(lane % QUARTER),
        }
    }

    /// Those of shared memory that it reads.
    pub fn rows(self) -> u32 {
        (0..LANES).filter_map(|lane| self.row(lane)).max().map_or(0, |last| last + 1)
    }

    pub fn lines(self) -> u32 {
        match self {
            Self::AllLanes(lines) => lines.into(),
            Self::OnePerQuarter => 2,
            Self::Twice { .. } | Self::FourTimes => 1,
        }
    }
}

/// How 16 elements lie in a line of 16 bytes: side by side from its start, with this many bits each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing(pub u8);

impl Packing {
    pub const BYTES: Self = Self(8);

    /// Gives each element a byte, as tensor cores take them: four bits lie in the byte's middle.
    pub fn unpack(self, line: [u8; 16]) -> [u8; 16] {
        let (bits, all) = (u32::from(self.0), u128::from_le_bytes(line));
        std::array::from_fn(|index| {
            let element = (all >> (bits * index as u32)) as u8 & (u8::MAX >> (8 - bits));
            if bits == 4 { element << 2 } else { element }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    F16,
    Tf32,
    F8f6f4,
    I8,
    Mxf8f6f4,
    Mxf4,
    Mxf4nvf4,
}

/// What `tcgen05.mma` says in its text. The rest is in its instruction descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub kind: Kind,
    /// `.ws`
    pub weight_stationary: bool,
    pub sparse: bool,
    pub a_in_tensor_memory: bool,
    /// `.ashift`
    pub shifts_a: bool,
    /// The scale factors for each row of A and each column of B, or 0.
    pub scales: u8,
    /// D is first divided by 2 to this power.
    pub addend_shift: u8,
    pub summation: Summation,
    /// In place of the summation's own, where factors and sums are all `f16`.
    pub f16_min_exponent: i16,
}

/// The sources of [`Verb::Mma`], in order. One that an instruction lacks is 0.
#[derive(Clone, Copy, Debug)]
pub struct ProductOperands {
    pub d: u32,
    /// Each a descriptor, as a pair. A may be an address instead.
    pub factors: [u64; 2],
    pub instruction: u32,
    /// A mask.
    pub adds: bool,
    pub metadata: u32,
    pub scales: [u32; 2],
    /// A pair.
    pub zero_columns: u64,
    /// Four words for each block of a pair.
    pub disabled_lanes: [u128; 2],
}

impl ProductOperands {
    pub const COUNT: usize = 17;

    pub fn new(values: [u64; Self::COUNT]) -> Self {
        let [d, a, b, instruction, adds, metadata, scale_a, scale_b, zero_columns, lanes @ ..] = values;
        let joined = |words: &[u64]| words.iter().rev().fold(0, |all, word| all << 32 | u128::from(*word));
        Self {
            d: d as u32,
            factors: [a, b],
            instruction: instruction as u32,
            adds: adds != 0,
            metadata: metadata as u32,
            scales: [scale_a as u32, scale_b as u32],
            zero_columns,
            disabled_lanes: [joined(&lanes[..4]), joined(&lanes[4..])],
        }
    }
}

/// The type of a scale factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scale {
    Ue8m0,
    Ue4m3,
}

/// An instruction descriptor, decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// M of one block, and N.
    pub rows: u32,
    pub columns: u32,
    /// K, with the elements that a sparse A leaves out.
    pub depth: u32,
    pub factors: [Multiplicand; 2],
    pub accumulator: Accumulator,
    pub transposed: [bool; 2],
    pub negated: bool,
    /// The column of the metadata, from its address.
    pub selector: u32,
    pub scale: Scale,
    /// The byte of each side's first scale factor.
    pub scale_bytes: [u32; 2],
    /// D has 64 rows, in half of each quarter's lanes.
    half_lanes: bool,
}

impl Shape {
    /// Gives the rule that it breaks, if it is invalid.
    pub fn decode(product: Product, pair: bool, descriptor: u32) -> Result<Self, &'static str> {
        use Multiplicand::*;
        let (kind, field) = (product.kind, |position: u32, bits: u32| descriptor >> position & ((1 << bits) - 1));
        let factor = |code| match (kind, code) {
            (Kind::F16, 0) => Ok(F16),
            (Kind::F16, 1) => Ok(Bf16),
            (Kind::Tf32, 2) => Ok(Tf32),
            (Kind::I8, 0) => Ok(U8),
            (Kind::I8, 1) => Ok(S8),
            (Kind::F8f6f4 | Kind::Mxf8f6f4, 0) => Ok(E4m3),
            (Kind::F8f6f4 | Kind::Mxf8f6f4, 1) => Ok(E5m2),
            (Kind::F8f6f4 | Kind::Mxf8f6f4, 3) => Ok(E2m3),
            (Kind::F8f6f4 | Kind::Mxf8f6f4, 4) => Ok(E3m2),
            (Kind::F8f6f4 | Kind::Mxf8f6f4, 5) => Ok(PaddedE2m1),
            (Kind::Mxf4 | Kind::Mxf4nvf4, 1) => Ok(E2m1),
            _ => Err("its instruction descriptor has a type of A or B that its kind lacks"),
        };
        let (factors, is_scaled) = ([factor(field(7, 3))?, factor(field(10, 3))?], product.scales > 0);
        let accumulator = match (kind, field(4, 2)) {
            _ if is_scaled => Accumulator::F32,
            (Kind::I8, 2) => Accumulator::S32 { saturate: field(3, 1) == 1 },
            (Kind::F16 | Kind::F8f6f4, 0) if !factors.contains(&Bf16) => Accumulator::F16,
            (Kind::F16 | Kind::Tf32 | Kind::F8f6f4, 1) => Accumulator::F32,
            _ => return Err("its instruction descriptor has a type of D that its kind lacks"),
        };
        let (rows, columns) = ((field(24, 5) << 4) >> u32::from(pair), field(17, 6) << 3);
        let has_shape = match product.weight_stationary {
            true => matches!(rows, 32 | 64 | 128) && matches!(columns, 64 | 128 | 256),
            false => {
                (rows == 128 || rows == 64 && (pair || !is_scaled))
                    && (8..=256).contains(&columns)
                    && columns.is_multiple_of(8 << u32::from(pair))
            }
        };
        let (transposed, scale_bytes) = ([field(15, 1) == 1, field(16, 1) == 1], [field(29, 2), field(4, 2)]);
        if !has_shape || is_scaled && field(31, 1) == 1 {
            return Err("its instruction descriptor has a shape that the instruction lacks");
        } else if (field(2, 1) == 1) != product.sparse {
            return Err("its instruction descriptor and its text disagree about sparsity");
        } else if transposed[0] && product.a_in_tensor_memory
            || (0..2).any(|side| transposed[side] && factors[side].packing() != Packing::BYTES)
            || transposed.contains(&true) && factors[0] == E2m1
        {
            return Err("its instruction descriptor transposes a matrix that cannot be");
        } else if is_scaled && scale_bytes.iter().any(|byte| byte % u32::from(product.scales) != 0) {
            return Err("its instruction descriptor has a scale factor's ID that its scale vector's size lacks");
        }
        Ok(Self {
            rows,
            columns,
            depth: (256 / factors[0].bits()) << u32::from(product.sparse),
            factors,
            accumulator,
            transposed,
            negated: field(13, 1) != field(14, 1),
            selector: if factors[0].bits() >= 16 { field(0, 2) } else { 0 },
            scale: if kind == Kind::Mxf4nvf4 && field(23, 1) == 0 { Scale::Ue4m3 } else { Scale::Ue8m0 },
            scale_bytes,
            half_lanes: rows == 64 && !product.weight_stationary && (!pair || product.sparse),
        })
    }

    /// The columns of tensor memory that D takes. Where it has fewer rows than there are lanes, N is folded.
    pub fn stored_columns(&self) -> u32 {
        if self.half_lanes { self.columns } else { self.columns * self.rows / LANES }
    }

    /// Each group of 16 lanes that has part of D, counting from the address's lane.
    pub fn groups(&self) -> impl Iterator<Item = LaneGroup> + use<> {
        let (shape, stored) = (*self, self.stored_columns());
        (0..LANES).step_by(if self.half_lanes { 32 } else { 16 }).map(move |lane| match shape.half_lanes {
            true => LaneGroup { lane, row: lane / 2, column: 0 },
            false => LaneGroup { lane, row: lane % shape.rows, column: lane / shape.rows * stored },
        })
    }

    /// Of one block. It keeps the tensor cores as long as this many FP16 multiply-adds, whatever the type.
    pub fn pipe_products(&self) -> u32 {
        self.stored_columns() * LANES * 16
    }
}

/// Sixteen lanes, with the first row and the first column of D that they have.
#[derive(Clone, Copy, Debug)]
pub struct LaneGroup {
    pub lane: u32,
    pub row: u32,
    pub column: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fragment_covers_its_runs_once() {
        use FragmentShape::*;
        for shape in [Words, Doubles, Quads, Octets, Split(40)] {
            let fragment = Fragment { shape, words: 8, packed: false };
            let places = (0..32).flat_map(|thread| (0..8).map(move |word| fragment.place(thread, word)));
            let (mut places, (starts, columns)) = (Vec::from_iter(places), fragment.runs());
            places.sort_unstable();
            let columns = Vec::from_iter(starts.flat_map(|start| start..start + columns));
            let expected = (0..fragment.lanes()).flat_map(|lane| columns.iter().map(move |column| (lane, *column)));
            assert_eq!(places, Vec::from_iter(expected), "{shape:?}");
        }
    }
}
