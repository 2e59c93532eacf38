//! What `ldmatrix`, `stmatrix` and `movmatrix` do between lanes.

use softwarp_ir::{Op, TileShuffle, WarpOp};

use crate::registers::Row;
use crate::step::{Context, Outcome, Step};

/// Of a tile of halves.
#[inline(always)]
pub fn transpose(tile: &Row) -> Row {
    let mut result = Row::ZERO;
    for t in 0..4 {
        for pair in 0..4 {
            let (upper, lower) = (tile.0[8 * t + pair], tile.0[8 * t + 4 + pair]);
            result.0[8 * pair + t] = upper & 0xffff | lower << 16;
            result.0[8 * pair + 4 + t] = upper >> 16 | lower & 0xffff_0000;
        }
    }
    result
}

#[inline(always)]
pub fn run(context: &mut Context, step: &Step) -> Outcome {
    let Op::Warp(WarpOp::TileShuffle(regroup)) = step.op else { step.misshapen() };
    let mut registers = context.registers.rows();
    for chunk in context.active.chunks() {
        let (mut from, mut to) = ([Row::ZERO; 4], [Row::ZERO; 4]);
        from.iter_mut().zip(&step.sources()[1..]).for_each(|(row, slot)| *row = *registers.get(*slot, chunk));
        match regroup {
            TileShuffle::Transpose => to[0] = transpose(&from[0]),
            TileShuffle::RowsToTiles { transposed } => {
                for (index, tile) in to[..step.dest_count].iter_mut().enumerate() {
                    let lines = Row(std::array::from_fn(|lane| from[lane % 4].0[8 * index + lane / 4]));
                    *tile = if transposed { transpose(&lines) } else { lines };
                }
            }
            TileShuffle::TilesToRows { transposed } => {
                let tiles = if transposed { from.map(|tile| transpose(&tile)) } else { from };
                to =
                    std::array::from_fn(|word| Row(std::array::from_fn(|lane| tiles[lane / 8].0[lane % 8 * 4 + word])));
            }
        }
        for (slot, row) in step.dests().iter().zip(&to) {
            registers.get_mut(*slot, chunk).take(context.active.in_chunk(chunk), row);
        }
    }
    Ok(())
}
