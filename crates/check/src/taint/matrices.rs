//! Undefined bits in the tensor cores' operations, element by element. The layouts are those of [`softwarp_ir::Mma`].
//!
//! An element of a product is undefined if one of its terms is. Zero does not cancel an undefined float, which may be a
//! NaN. So a tile may have unwritten rows or columns whose results are dropped, but not along its depth.

use softwarp_exec::observe::{CHUNK, Slot, StepContext};
use softwarp_ir::{Accumulator, MatrixStorage, Mma, QuadMma, TileShuffle};

use super::{Cause, Results, Taint, Taints};

const TILE_ROWS: usize = 8;
const TILE_WORDS: usize = 4;

/// Sixteen bytes of a factor in shared memory: a bit for each undefined one.
#[derive(Clone, Copy, Default)]
pub struct SharedLine {
    pub undefined: u16,
    pub cause: Cause,
}

/// A row of A or a column of B, with a bit for each word along its depth.
#[derive(Clone, Copy, Default)]
struct FactorLine {
    undefined: u32,
    /// Integers that are surely zero.
    zero: u32,
    cause: Option<Cause>,
}

impl FactorLine {
    fn spoil(&mut self, word: usize, cause: Cause) {
        self.undefined |= 1 << word;
        self.cause.get_or_insert(cause);
    }
}

/// One warp's registers.
pub struct WarpRegisters<'a> {
    pub taints: &'a Taints,
    /// Its first lane in the gang.
    pub first: usize,
}

impl WarpRegisters<'_> {
    /// The low or the high half of a word.
    fn half(&self, slot: Slot, lane: usize, half: usize) -> Option<Taint> {
        let taint = self.taints.get(slot, self.first + lane);
        Some(Taint { bits: taint.bits >> (16 * half) & 0xffff, ..taint }).filter(|taint| taint.bits != 0)
    }

    fn give_halves(&self, results: &mut Results, lane: usize, word: usize, halves: [Option<Taint>; 2]) {
        let bits = halves
            .iter()
            .zip([0, 16])
            .fold(0, |bits, (half, shift)| bits | half.map_or(0, |half| (half.bits & 0xffff) << shift));
        results.extend(halves[0].or(halves[1]).map(|taint| (self.first + lane, word, Taint { bits, ..taint })));
    }

    pub fn shuffle(&self, shuffle: TileShuffle, data: &[Slot], result_words: usize, results: &mut Results) {
        let turned = |row, column, transposed| if transposed { (column, row) } else { (row, column) };
        let in_tile =
            |tile: usize, (row, column): (usize, usize)| self.half(*data.get(tile)?, 4 * row + column / 2, column % 2);
        for (word, lane) in (0..result_words).flat_map(|word| (0..CHUNK).map(move |lane| (word, lane))) {
            let source = |half: usize| match shuffle {
                TileShuffle::Transpose => in_tile(0, (2 * (lane % 4) + half, lane / 4)),
                TileShuffle::RowsToTiles { transposed } => {
                    let (row, column) = turned(lane / 4, 2 * (lane % 4) + half, transposed);
                    self.half(data[column / 2], TILE_ROWS * word + row, column % 2)
                }
                TileShuffle::TilesToRows { transposed } => {
                    in_tile(lane / TILE_ROWS, turned(lane % TILE_ROWS, 2 * word + half, transposed))
                }
            };
            self.give_halves(results, lane, word, [source(0), source(1)]);
        }
    }

    /// Element `index` of a lane's sums.
    fn sum(&self, slots: &[Slot], kind: Accumulator, lane: usize, index: usize) -> Option<Cause> {
        match kind {
            Accumulator::F16 => self.half(slots[index / 2], lane, index % 2).map(|taint| taint.cause),
            Accumulator::F64(_) => self.taints.cause(&slots[2 * index..][..2], self.first + lane),
            _ => self.taints.cause(&slots[index..][..1], self.first + lane),
        }
    }

    /// Of elements `2 * pair` and the next.
    fn give_sums(
        &self,
        results: &mut Results,
        kind: Accumulator,
        lane: usize,
        pair: usize,
        causes: [Option<Cause>; 2],
    ) {
        let taints = causes.map(|cause| cause.map(|cause| Taint::whole(cause.computed())));
        let words = match kind {
            Accumulator::F16 => return self.give_halves(results, lane, pair, taints),
            Accumulator::F64(_) => 2,
            _ => 1,
        };
        let word = |within: usize| Some((self.first + lane, 2 * words * pair + within, taints[within / words]?));
        results.extend((0..2 * words).filter_map(word));
    }

    /// `shared` has the lines that the warp has read, in their order, or is empty if all are defined.
    pub fn product(
        &self,
        context: &mut StepContext,
        product: &Mma,
        mut data: &[Slot],
        mut shared: &[SharedLine],
        results: &mut Results,
    ) {
        let (rows, columns, depth) =
            (usize::from(product.rows), usize::from(product.columns), usize::from(product.depth));
        let right_depth = depth << usize::from(product.sparse.is_some());
        let words = product.factors[0].bits().div_ceil(32) as usize;
        let cancels = matches!(product.result, Accumulator::S32 { .. })
            && product.factors[0].bits() > 1
            && !product.is_asynchronous()
            && product.sparse.is_none();
        let mut lines = [rows, columns].map(|tiles| vec![FactorLine::default(); tiles * TILE_ROWS]);
        for (side, count) in [rows * depth, columns * right_depth].into_iter().enumerate() {
            // Each tile's place across, and along the depth.
            let place = |tile: usize| {
                if side == 0 { (tile % rows, tile / rows) } else { (tile / right_depth, tile % right_depth) }
            };
            let slots = data
                .split_off(..if product.held[side] == MatrixStorage::Registers { words * count } else { 2 })
                .unwrap_or_default();
            let MatrixStorage::Shared { transposed } = product.held[side] else {
                for (tile, slots) in slots.chunks(words).enumerate() {
                    let (across, along) = place(tile);
                    for lane in 0..CHUNK {
                        let (line, word) =
                            (&mut lines[side][across * TILE_ROWS + lane / 4], along * TILE_WORDS + lane % 4);
                        match self.taints.cause(slots, self.first + lane) {
                            Some(cause) => line.spoil(word, cause),
                            None => {
                                line.zero |=
                                    u32::from(cancels && context.register(slots[0], self.first + lane) == 0) << word
                            }
                        }
                    }
                }
                continue;
            };
            for (number, line) in shared.split_off(..count * TILE_ROWS).unwrap_or_default().iter().enumerate() {
                let ((across, along), row) = (place(number / TILE_ROWS), number % TILE_ROWS);
                for byte in softwarp_exec::Bits(line.undefined.into()) {
                    let (row, word) = if transposed { (byte / 2, row / 2) } else { (row, byte / 4) };
                    lines[side][across * TILE_ROWS + row].spoil(along * TILE_WORDS + word, line.cause);
                }
            }
        }
        let extra = data
            .split_off(..usize::from(product.sparse.is_some()) + usize::from(product.is_asynchronous()))
            .unwrap_or_default();
        let adds =
            !product.is_asynchronous() || extra.last().is_some_and(|mask| context.register(*mask, self.first) == 1);
        // A sparse A leaves out some of B, so only a column with nothing defined is sure to count.
        let is_taken = |right: &FactorLine| {
            product.sparse.is_none() || right.undefined.count_ones() as usize == right_depth * TILE_WORDS
        };
        for (tile, lane) in (0..rows * columns).flat_map(|tile| (0..CHUNK).map(move |lane| (tile, lane))) {
            let left = lines[0][tile % rows * TILE_ROWS + lane / 4];
            let element = |index: usize| {
                let right = lines[1][tile / rows * TILE_ROWS + 2 * (lane % 4) + index];
                let from_left = left.cause.filter(|_| left.undefined & !right.zero != 0);
                let from_right = right.cause.filter(|_| right.undefined & !left.zero != 0 && is_taken(&right));
                from_left
                    .or(from_right)
                    .or_else(|| self.sum(data, product.addend, lane, 2 * tile + index).filter(|_| adds))
            };
            self.give_sums(results, product.result, lane, tile, [element(0), element(1)]);
        }
    }

    pub fn quad_product(&self, product: &QuadMma, data: &[Slot], results: &mut Results) {
        // By the factor, the pair of quads, and the row of A or the column of B. Then by the pair, the row and the column.
        let (mut lines, mut addends) = ([[[None; 8]; 4]; 2], [[[None; 8]; 8]; 4]);
        for lane in 0..CHUNK {
            for (side, index) in (0..2).flat_map(|side| (0..4).map(move |index| (side, index))) {
                let (line, _) = product.factor_place(side, lane, index);
                let cause: &mut Option<Cause> = &mut lines[side][lane % 16 / 4][line];
                *cause = cause.or(self.half(data[2 * side + index / 2], lane, index % 2).map(|taint| taint.cause));
            }
            for index in 0..8 {
                let (row, column) = QuadMma::sum_place(product.addend, lane, index);
                addends[lane % 16 / 4][row][column] = self.sum(&data[4..], product.addend, lane, index);
            }
        }
        for (lane, pair) in (0..CHUNK).flat_map(|lane| (0..4).map(move |pair| (lane, pair))) {
            let element = |index: usize| {
                let (quads, (row, column)) =
                    (lane % 16 / 4, QuadMma::sum_place(product.result, lane, 2 * pair + index));
                lines[0][quads][row].or(lines[1][quads][column]).or(addends[quads][row][column])
            };
            self.give_sums(results, product.result, lane, pair, [element(0), element(1)]);
        }
    }
}
