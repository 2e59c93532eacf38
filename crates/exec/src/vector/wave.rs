//! Operations across a warp that never splits, of one chunk or two.

use fearless_simd::prelude::*;
use softwarp_ir::{Op, WaveOp};

use super::matrix::wave::{Wave, multiply};
use super::unit::SimdUnit;
use super::warp::pick;
use super::{handler, rows};
use crate::lanes::{Bits, CHUNK, Lanes};
use crate::registers::{Row, Rows, Slot};
use crate::step::{Context, Handler, Outcome, Step};

pub fn select<S: SimdUnit>(op: WaveOp) -> Handler {
    match op {
        WaveOp::Any => handler!(any, |_simd, context, step| {
            let ([dest], [mask]) = step.operands();
            any(context, dest, mask);
            Ok(())
        }),
        WaveOp::Ballot => handler!(ballot, |_simd, context, step| ballot(context, step)),
        WaveOp::Spread => handler!(spread, |_simd, context, step| spread(context, step)),
        WaveOp::First => handler!(first, |_simd, context, step| first(context, step)),
        WaveOp::Pull => handler!(pull, |simd, context, step| pull(simd, context, step)),
        WaveOp::Push => push,
        WaveOp::Product(_) => handler!(product, |_simd, context, step| product(context, step)),
    }
}

#[inline(always)]
fn size(context: &Context) -> usize {
    context.setup.program.kernel().warp_size as usize
}

/// The numbers of the active warps.
#[inline(always)]
fn warps(context: &Context) -> impl Iterator<Item = usize> + use<> {
    let shift = usize::from(size(context) > CHUNK);
    context.active.chunks().filter(move |chunk| chunk & shift == 0).map(move |chunk| chunk >> shift)
}

#[inline(always)]
fn lane_of(registers: &Rows, slot: Slot, lane: usize) -> u32 {
    registers.get(slot, lane / CHUNK).0[lane % CHUNK]
}

#[inline(always)]
fn fill(registers: &mut Rows, slot: Slot, warp: usize, size: usize, word: u32) {
    for chunk in warp * size / CHUNK..(warp + 1) * size / CHUNK {
        *registers.get_mut(slot, chunk) = Row([word; CHUNK]);
    }
}

#[inline(always)]
fn any(context: &mut Context, dest: Slot, mask: Slot) {
    let mask = context.registers.mask(mask);
    // Each size has vector code of its own.
    let set = if size(context) == CHUNK { mask.whole_warps(CHUNK) } else { mask.whole_warps(2 * CHUNK) };
    context.registers.set_mask(dest, context.active.lanes, set);
}

#[inline(always)]
fn ballot(context: &mut Context, step: &Step) -> Outcome {
    let (size, mask) = (size(context), context.registers.mask(step.sources()[0]));
    for warp in warps(context) {
        for (dest, word) in step.dests().iter().zip(&mask.0[warp * size / CHUNK..]) {
            fill(&mut context.registers.rows(), *dest, warp, size, *word);
        }
    }
    Ok(())
}

#[inline(always)]
fn spread(context: &mut Context, step: &Step) -> Outcome {
    let (registers, words, mut set) = (context.registers.rows(), step.sources(), Lanes::NONE);
    for chunk in context.active.chunks() {
        set.0[chunk] = registers.get(words[chunk & (words.len() - 1)], chunk).0[0];
    }
    context.registers.set_mask(step.dests()[0], context.active.lanes, set);
    Ok(())
}

#[inline(always)]
fn first(context: &mut Context, step: &Step) -> Outcome {
    let (([dest], [value, mask]), size) = (step.operands(), size(context));
    let mask = context.registers.mask(mask);
    for warp in warps(context) {
        let mut registers = context.registers.rows();
        let word = lane_of(&registers, value, warp * size + Bits(mask.of_warp(warp, size)).first().unwrap_or(0));
        fill(&mut registers, dest, warp, size, word);
    }
    Ok(())
}

#[inline(always)]
fn pull<S: SimdUnit>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let (([dest], [value, index]), size) = (step.operands(), size(context));
    for warp in warps(context) {
        let mut registers = context.registers.rows();
        if index.is_uniform() {
            let word = lane_of(&registers, value, warp * size + lane_of(&registers, index, 0) as usize % size);
            fill(&mut registers, dest, warp, size, word);
        } else if size == CHUNK {
            *registers.get_mut(dest, warp) = pick(simd, registers.get(value, warp), registers.get(index, warp));
        } else {
            let (lower, upper) = (*registers.get(value, 2 * warp), *registers.get(value, 2 * warp + 1));
            for chunk in 2 * warp..2 * warp + 2 {
                let indices = registers.get(index, chunk);
                let [low, high] = rows::load(simd, indices);
                let in_lower = rows::bits((low & 32).simd_eq(0), (high & 32).simd_eq(0));
                let (lower, upper) = (pick(simd, &lower, indices), pick(simd, &upper, indices));
                let picked = rows::blend(in_lower, rows::load(simd, &lower), rows::load(simd, &upper));
                rows::store(registers.get_mut(dest, chunk), picked);
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn product(context: &mut Context, step: &Step) -> Outcome {
    let (Op::Wave(WaveOp::Product(product)), lanes) = (step.op, size(context)) else { unreachable!("it was selected") };
    for warp in warps(context) {
        let wave = Wave { registers: &mut context.registers.rows(), first_lane: warp * lanes, lanes };
        multiply(wave, &product, step.dests(), step.sources());
    }
    Ok(())
}

fn push(context: &mut Context, step: &Step) -> Outcome {
    let (([dest], [value, index, mask]), size) = (step.operands(), size(context));
    let mask = context.registers.mask(mask);
    for warp in warps(context) {
        let (mut registers, mut received) = (context.registers.rows(), [Row::ZERO; 2]);
        for lane in Bits(mask.of_warp(warp, size)).map(|lane| warp * size + lane) {
            let to = lane_of(&registers, index, lane) as usize % size;
            received[to / CHUNK].0[to % CHUNK] = lane_of(&registers, value, lane);
        }
        for (chunk, row) in (warp * size / CHUNK..(warp + 1) * size / CHUNK).zip(received) {
            *registers.get_mut(dest, chunk) = row;
        }
    }
    Ok(())
}
