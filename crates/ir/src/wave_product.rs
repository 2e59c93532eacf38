//! The products of AMD's matrix cores, MFMA and WMMA, and where a wave holds their elements.
//!
//! An *item* is one element of a lane's registers. Narrow items are packed from the low bits up.

use crate::Multiplicand;

/// The type of the elements of C and D. Each has a word of its own, or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Half,
    Bfloat,
    Single,
    Double,
    Integer,
    SaturatedInteger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The consecutive values of k that a lane has of a row of A or a column of B.
    pub depth_in_lane: u8,
    /// The consecutive rows of C or D that a lane has in consecutive items.
    pub rows_together: u8,
}

/// How products of floats are added, in the order of k. Every rounding is to nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Adding {
    /// So many products are added to the sum at a time, with one rounding.
    Fused(u8),
    /// Four products at a time are added as a tree of singles, and then to the sum. Subnormals count as zero.
    Pairwise,
}

/// D = A × B + C, for `blocks` square matrices at once. Sources: A, B, C, and for a sparse A its indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WaveProduct {
    pub side: u8,
    pub depth: u8,
    pub blocks: u8,
    pub factors: [Multiplicand; 2],
    pub sum: Element,
    pub layout: Layout,
    /// A holds two of every four values of k. Two bits of the lane's indices say which each item is.
    pub sparse: bool,
    pub adding: Adding,
}

/// Where an element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub lane: usize,
    pub item: usize,
}

impl WaveProduct {
    pub const fn new([side, depth, blocks]: [u8; 3], factors: [Multiplicand; 2], sum: Element, layout: Layout) -> Self {
        Self { side, depth, blocks, factors, sum, layout, sparse: false, adding: Adding::Fused(1) }
    }

    /// The words that a lane has of A, of B, and of C or D.
    pub fn words(&self, lanes: u32) -> [usize; 3] {
        let [left, right] = self.factors.map(|factor| factor.bits() * u32::from(self.layout.depth_in_lane) / 32);
        let sums = u32::from(self.side).pow(2) * u32::from(self.blocks) / lanes;
        [left >> u32::from(self.sparse), right, sums << u32::from(self.sum == Element::Double)].map(|it| it as usize)
    }

    /// Those of a dense product of its shape.
    pub fn multiply_adds(&self) -> u32 {
        u32::from(self.side).pow(2) * u32::from(self.depth) * u32::from(self.blocks)
    }

    /// The lanes that have a row of A or a column of B, each with its first k.
    #[inline]
    pub fn factor_lanes(&self, block: usize, line: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (side, in_lane) = (usize::from(self.side), usize::from(self.layout.depth_in_lane));
        let lanes = (block * side + line..).step_by(side * usize::from(self.blocks));
        lanes.zip((0..usize::from(self.depth)).step_by(in_lane))
    }

    /// Of the first column of a row of C or D. The other columns are in the lanes that follow.
    #[inline]
    pub fn row_place(&self, block: usize, row: usize, lanes: usize) -> Place {
        let [side, blocks, together] = [self.side, self.blocks, self.layout.rows_together].map(usize::from);
        let (group, groups, across) = (row / together, side / together, lanes / side);
        // Blocks that are too small to fill an item take turns in it.
        let number = if groups < across { group * blocks + block } else { block * groups + group };
        Place { lane: number % across * side, item: number / across * together + row % together }
    }
}
