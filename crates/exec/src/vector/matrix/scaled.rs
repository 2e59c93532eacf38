//! `mma.block_scale`, whose fragments are those of `m16n8`.

use softwarp_ir::{BlockScale, Op, WarpOp};

use super::COLUMNS;
use super::Operands;
use super::dense::{Multiply, ROWS, Right, Scales, Strip, Values};
use crate::lanes::CHUNK;
use crate::registers::Row;
use crate::step::{Context, Outcome, Step};

pub fn run(context: &mut Context, step: &Step, multiply: Multiply) -> Outcome {
    let Op::Warp(WarpOp::ScaledMma(product, BlockScale { scale, count })) = step.op else { step.misshapen() };
    let Operands { factors: slots, metadata, addends, .. } = Operands::of(&product, step);
    let ((addends, selectors), values) = (addends.split_at(4), product.factors.map(Values::of));
    let per_word = product.factors[0].per_lane() as usize;
    for chunk in context.active.chunks() {
        let mut fetch = |slot| context.registers.fetch(slot, chunk).0;
        let (mut strip, mut right) = (Strip::new(8 * per_word, 0), vec![0.0; slots[1].len() * 4 * per_word * COLUMNS]);
        for (tile, slot) in slots[0].iter().enumerate() {
            for (lane, word) in fetch(*slot).into_iter().enumerate() {
                let (row, first) = (tile % 2 * 8 + lane / 4, (tile / 2 * 4 + lane % 4) * per_word);
                values[0].each(&word.to_le_bytes(), |k, value| strip.left[first + k][row] = value);
            }
        }
        for (tile, slot) in slots[1].iter().enumerate() {
            for (lane, word) in fetch(*slot).into_iter().enumerate() {
                let first = (tile * 4 + lane % 4) * per_word;
                values[1].each(&word.to_le_bytes(), |k, value| right[(first + k) * COLUMNS + lane / 4] = value);
            }
        }
        if let Some(words) = metadata.map(&mut fetch) {
            let word = |row: usize, half: usize| u64::from(words[row % 8 * 4 + 2 * half + row / 8]);
            strip.spread_out(product.factors[0].bits(), std::array::from_fn(|row| word(row, 0) | word(row, 1) << 32));
        }
        let [a, a_byte, a_lanes, b, b_byte, b_lanes] = std::array::from_fn(|index| fetch(selectors[index]));
        let of_row = |row: usize| a[row % 8 * 4 + a_lanes[0] as usize % 2 * 2 + row / 8] >> (a_byte[0] % 4 * 8);
        let of_column = |column: usize| b[column * 4 + b_lanes[0] as usize % 4] >> (b_byte[0] % 4 * 8);
        let left = Scales::unpack(scale, (0..ROWS).map(of_row));
        strip.scales =
            Some(Scales { count: count.into(), left, right: Scales::unpack(scale, (0..COLUMNS).map(of_column)) });

        let place = |word: usize, lane: usize| (lane % 4 * 2 + word % 2, word / 2 * 8 + lane / 4);
        let mut sums = [[0; ROWS]; COLUMNS];
        for (word, slot) in addends.iter().enumerate() {
            for (lane, value) in fetch(*slot).into_iter().enumerate() {
                let (column, row) = place(word, lane);
                sums[column][row] = value;
            }
        }
        let (factors, accumulator, summation) = (product.factors, product.result, product.summation);
        let sparse = metadata.is_some();
        let right = Right { values: right, columns: COLUMNS, factors, accumulator, summation, sparse, addend_shift: 0 };
        multiply(&right, &strip, &mut sums);
        for (word, slot) in step.dests().iter().enumerate() {
            let row = Row(std::array::from_fn::<_, CHUNK, _>(|lane| sums[place(word, lane).0][place(word, lane).1]));
            context.registers.put(*slot, chunk, context.active.in_chunk(chunk), &row);
        }
    }
    Ok(())
}
