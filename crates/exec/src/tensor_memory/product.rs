//! `tcgen05.mma`: gathers its matrices from shared memory and tensor memory.

use softwarp_ir::tensor_memory::{LaneGroup, Packing, Product, ProductOperands, QUARTER, Shape};
use softwarp_ir::{Accumulator, Action, Multiplicand, Summation};
use softwarp_memory::event::AccessRange;

use super::TensorMemory;
use super::copy::{SHIFTED, shift};
use super::storage::Column;
use super::work::{Running, descriptor, illegal};
use crate::fault::FaultKind;
use crate::vector::matrix::dense::{ROWS, Right, Scales, Strip, Values};
use crate::vector::matrix::shared::LINE_BYTES;

/// Of an address of scale factors. CUTLASS keeps their ID in the others.
const ADDRESS_BITS: u32 = u32::MAX >> 2;

/// One block's part of a product.
struct Part<'a> {
    rank: u32,
    memory: &'a mut TensorMemory,
    product: Product,
    shape: Shape,
    operands: ProductOperands,
    /// Those that have part of D, from its address's lane.
    lanes: u128,
}

impl Running<'_> {
    pub(super) fn multiply(&mut self, product: Product, operands: ProductOperands) -> Result<(), FaultKind> {
        let shape = Shape::decode(product, self.is_pair(), operands.instruction).map_err(illegal)?;
        let (members, blocks, right) = (self.members(), self.blocks()?, self.right(product, shape, &operands)?);
        let lanes = shape.groups().fold(0, |lanes, group| lanes | 0xffff << group.lane);
        for (rank, disabled) in blocks.zip(operands.disabled_lanes) {
            let part = &mut Part { rank, memory: &mut members.tensor_memory(rank), product, shape, operands, lanes };
            let strips = self.strips(part)?;
            let action = if operands.adds { Action::Atomic } else { Action::Write };
            let extent = (lanes, shape.stored_columns());
            let (first, columns) = self.access((rank, part.memory), (action, Some(shape)), operands.d, extent)?;
            if !first.is_multiple_of(ROWS) {
                return Err(illegal("the lane of D is neither 0 nor 16"));
            }
            for (group, strip) in shape.groups().zip(strips) {
                let lane = first + group.lane as usize;
                let rows = |column: &Column| std::array::from_fn(|row| column[lane..][..ROWS][row]);
                let mut sums =
                    Vec::from_iter(columns.iter().map(|column| if operands.adds { rows(column) } else { [0; _] }));
                (self.multiplier())(&right, &strip, &mut sums);
                let kept = (disabled >> lane) as u16;
                for (column, sums) in columns.iter_mut().zip(sums) {
                    let (old, cells) = (rows(column), &mut column[lane..][..ROWS]);
                    cells.copy_from_slice(&sums);
                    (0..ROWS).filter(|row| kept != 0 && kept >> row & 1 == 1).for_each(|row| cells[row] = old[row]);
                }
            }
            if product.shifts_a {
                let (address, extent) = (operands.factors[0] as u32, (u128::MAX, SHIFTED));
                let (first, columns) = self.access((rank, part.memory), (Action::Write, None), address, extent)?;
                shift(columns, first);
            }
        }
        Ok(())
    }

    /// Each block of a pair has half of B's columns.
    fn right(&mut self, product: Product, shape: Shape, operands: &ProductOperands) -> Result<Right, FaultKind> {
        let (blocks, stride) = (self.blocks()?, shape.columns as usize);
        let (each, skipped) = (shape.columns / blocks.len() as u32, (operands.zero_columns >> 56) as u32 & 63);
        let mut values = vec![0.0; (shape.depth * shape.columns) as usize];
        for (first, rank) in (0..).step_by(each as usize).zip(blocks) {
            let label = (AccessRange::LINE_OF_B + first).wrapping_sub(skipped);
            let matrix = Matrix { side: 1, lines: skipped..skipped + each, depth: shape.depth, label };
            self.read_matrix(rank, shape, operands.factors[1], matrix, |column, k, value| {
                values[k * stride + first as usize + column] = value
            })?;
        }
        for column in (0..shape.columns).filter(|column| is_zeroed(operands.zero_columns, shape, *column)) {
            values.iter_mut().skip(column as usize).step_by(stride).for_each(|value| *value = 0.0);
        }
        if shape.negated {
            values.iter_mut().for_each(|value| *value = -*value);
        }
        let Shape { factors, accumulator, .. } = shape;
        let all_halves = (factors[0], accumulator) == (Multiplicand::F16, Accumulator::F16);
        let min_exponent = if all_halves { product.f16_min_exponent } else { product.summation.min_exponent };
        let (summation, addend_shift) = (Summation { min_exponent, ..product.summation }, product.addend_shift);
        Ok(Right { values, columns: stride, factors, accumulator, summation, sparse: product.sparse, addend_shift })
    }

    /// Gives `put` each element with its row of A or column of B, counted from the first, and its k.
    fn read_matrix(
        &mut self,
        rank: u32,
        shape: Shape,
        bits: u64,
        Matrix { side, lines, depth, label }: Matrix,
        mut put: impl FnMut(usize, usize, f32),
    ) -> Result<(), FaultKind> {
        let (factor, from) = (shape.factors[side], descriptor(bits)?);
        let (values, packing, per_line) = (Values::of(factor), factor.packing(), 8 * LINE_BYTES / factor.bits());
        let used = 2 * u32::from(packing.0);
        if !shape.transposed[side] {
            let count = depth / per_line;
            let places = lines.clone().flat_map(|line| (0..count).map(move |along| (line, along)));
            let places =
                places.map(|(line, along)| (from.k_major(line, along), label.wrapping_add(line), (line, along)));
            return self.read_lines(rank, used, places, |(line, along), bytes| {
                let bytes = if packing == Packing::BYTES { bytes } else { packing.unpack(bytes) };
                let (line, first) = ((line - lines.start) as usize, (along * per_line) as usize);
                values.each(&bytes, |index, value| put(line, first + index, value));
            });
        }
        let across = lines.start / per_line..lines.end.div_ceil(per_line);
        let places = across.flat_map(|across| (0..depth).map(move |k| (across, k)));
        let places = places.map(|(it, k)| (from.mn_major(it, k), label.wrapping_add(it * per_line), (it, k)));
        self.read_lines(rank, used, places, |(across, k), bytes| {
            values.each(&bytes, |index, value| {
                let line = across * per_line + index as u32;
                if lines.contains(&line) {
                    put((line - lines.start) as usize, k as usize, value);
                }
            });
        })
    }

    /// A, and the scale factors, for each group of lanes.
    fn strips(&mut self, part: &mut Part) -> Result<Vec<Strip>, FaultKind> {
        let Part { rank, product, shape, operands, lanes, .. } = *part;
        let held = (shape.depth >> u32::from(product.sparse)) as usize;
        let new = |group: LaneGroup| Strip::new(held, group.column as usize);
        let mut strips = Vec::from_iter(shape.groups().map(new));
        if product.a_in_tensor_memory {
            let (address, values) = (operands.factors[0] as u32, Values::of(shape.factors[0]));
            let (first, columns) = self.access((rank, part.memory), (Action::Read, None), address, (lanes, 8))?;
            for (group, strip) in shape.groups().zip(&mut strips) {
                for row in 0..ROWS {
                    let words: [_; 8] =
                        std::array::from_fn(|at| columns[at][first + group.lane as usize + row].to_le_bytes());
                    values.each(words.as_flattened(), |k, value| strip.left[k][row] = value);
                }
            }
        } else {
            let mut left = vec![[0.0; ROWS]; shape.rows as usize / ROWS * held];
            let matrix = Matrix { side: 0, lines: 0..shape.rows, depth: held as u32, label: 0 };
            self.read_matrix(rank, shape, operands.factors[0], matrix, |row, k, value| {
                left[row / ROWS * held + k][row % ROWS] = value
            })?;
            for (group, strip) in shape.groups().zip(&mut strips) {
                strip.left.copy_from_slice(&left[group.row as usize / ROWS * held..][..held]);
            }
        }
        if product.sparse {
            self.spread_out(part, &mut strips)?;
        }
        if product.scales > 0 {
            self.scale(part, &mut strips)?;
        }
        Ok(strips)
    }

    fn spread_out(&mut self, part: &mut Part, strips: &mut [Strip]) -> Result<(), FaultKind> {
        let (shape, bits) = (part.shape, part.shape.factors[0].bits());
        let (address, extent) =
            (part.operands.metadata.wrapping_add(shape.selector), (part.lanes, if bits >= 16 { 1 } else { 2 }));
        let (first, columns) = self.access((part.rank, part.memory), (Action::Read, None), address, extent)?;
        for (group, strip) in shape.groups().zip(strips) {
            let word = |column: usize, row: usize| u64::from(columns[column][first + group.lane as usize + row]);
            // With 16 bits or more, rows eight apart share the words of two lanes.
            let half = |row: usize, part: usize| word(0, row % 8 + 8 * part) >> (row / 8 * 16) & 0xffff;
            let metadata =
                |row| if bits >= 16 { half(row, 0) | half(row, 1) << 16 } else { word(0, row) | word(1, row) << 32 };
            strip.spread_out(bits, std::array::from_fn(metadata));
        }
        Ok(())
    }

    /// Each quarter has all the factors: those of row or column `i` in its lane `i % 32`, and column `i / 32`.
    fn scale(&mut self, part: &mut Part, strips: &mut [Strip]) -> Result<(), FaultKind> {
        let (shape, count) = (part.shape, usize::from(part.product.scales));
        let mut sides = [Vec::new(), Vec::new()];
        for (side, lines) in [shape.rows, shape.stored_columns()].into_iter().enumerate() {
            let (address, extent) = (part.operands.scales[side] & ADDRESS_BITS, (u128::MAX, lines.div_ceil(QUARTER)));
            let (_, columns) = self.access((part.rank, part.memory), (Action::Read, None), address, extent)?;
            for group in shape.groups() {
                let lines = if side == 0 { group.row..group.row + ROWS as u32 } else { 0..lines };
                let quarter = group.lane / QUARTER * QUARTER;
                let words = lines.map(|line| columns[(line / QUARTER) as usize][(quarter + line % QUARTER) as usize]);
                let factors = Scales::unpack(shape.scale, words.map(|word| word >> (8 * shape.scale_bytes[side])));
                sides[side].push(factors);
            }
        }
        let [lefts, rights] = sides;
        for (strip, (left, right)) in strips.iter_mut().zip(lefts.into_iter().zip(rights)) {
            strip.scales = Some(Scales { count, left, right });
        }
        Ok(())
    }
}

/// Part of A or B in shared memory.
struct Matrix {
    side: usize,
    /// Rows of A, or columns of B.
    lines: std::ops::Range<u32>,
    depth: u32,
    /// For events: see [`AccessRange::LINE_OF_B`].
    label: u32,
}

/// Whether a zero-column mask descriptor has this column of B count as zero.
fn is_zeroed(descriptor: u64, shape: Shape, column: u32) -> bool {
    let field = |position: u32, bits: u32| (descriptor >> position) as u32 & ((1 << bits) - 1);
    let (part, within) = (column / shape.stored_columns(), column % shape.stored_columns());
    let (zeroed, used) = (field(40, 8) + 1, field(48, 8) + 1);
    let place = (within + field(8 * part, 8)) % (zeroed + used);
    field(39, 1) == 1 && if field(32 + part, 1) == 1 { place < zeroed } else { place >= used }
}
