//! The fast paths of loads.

use fearless_simd::prelude::*;
use fearless_simd::u32x8;
use softwarp_ir::Op;

use super::Parts;
use super::plan::{self, Plan, Positions};
use crate::fault::Action;
use crate::lanes::{Bits, CHUNK};
use crate::registers::{Row, Slot};
use crate::step::{Context, Outcome, Step};
use crate::vector::U;
use crate::vector::rows::{self, Halves};
use crate::vector::unit::Unit;

#[inline(always)]
pub fn run<S: Unit, const BYTES: usize, const WORDS: usize>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let (Ok(dests), Op::Load { signed, .. }) = (<[Slot; WORDS]>::try_from(step.dests()), step.op) else {
        step.misshapen()
    };
    let spare = rows::spare_lanes(step);
    plan::for_each_chunk(
        simd,
        context,
        step,
        &Parts::of(step),
        Action::Read,
        #[inline(always)]
        |context, plan, chunk| {
            let (mut registers, lanes) = (context.registers.rows(), context.active.in_chunk(chunk));
            let Some(positions) = plan.positions(simd, &registers, chunk, lanes) else { return false };
            let mut words = [[U::splat(simd, 0); 2]; WORDS];
            if let Some(start) = positions.contiguous() {
                // SAFETY: the plan allows all 32 elements.
                words = unsafe { consecutive::<S, BYTES, WORDS>(simd, plan.host(start), signed) };
            } else if let Some(position) = positions.strided(0) {
                for index in 0..WORDS {
                    // SAFETY: the plan allows the position.
                    words[index] = [U::splat(simd, unsafe { word::<BYTES>(plan.host(position), index, signed) }); 2];
                }
            } else if BYTES == 4
                && lanes == u32::MAX
                && let Some(row) = neighbours(simd, plan, &positions)
            {
                words[0] = row;
            } else {
                let Some(positions) = positions.checked() else { return false };
                let mut gather = |lane: usize| {
                    for index in 0..WORDS {
                        // SAFETY: the plan allows each active lane's position.
                        let word = unsafe { word::<BYTES>(plan.host(positions.0[lane % CHUNK]), index, signed) };
                        registers.get_mut(dests[index], chunk).0[lane % CHUNK] = word;
                    }
                };
                if lanes == u32::MAX {
                    (0..CHUNK).for_each(&mut gather)
                } else {
                    Bits(lanes.into()).for_each(gather)
                }
                return true;
            }
            for index in 0..WORDS {
                rows::write(registers.get_mut(dests[index], chunk), lanes | spare, words[index]);
            }
            true
        },
    )
}

/// One word of an element.
///
/// # Safety
///
/// The element must be readable.
#[inline(always)]
unsafe fn word<const BYTES: usize>(element: *const u8, index: usize, signed: bool) -> u32 {
    // SAFETY: the caller's promise.
    let bits = unsafe {
        match BYTES {
            1 => element.read().into(),
            2 => element.cast::<u16>().read_unaligned().into(),
            _ => element.cast::<u32>().add(index).read_unaligned(),
        }
    };
    let sign = if BYTES < 4 { u32::from(signed) << (8 * BYTES - 1) } else { 0 };
    (bits ^ sign).wrapping_sub(sign)
}

/// # Safety
///
/// All 32 elements must be readable.
#[inline(always)]
unsafe fn consecutive<S: Simd, const BYTES: usize, const WORDS: usize>(
    simd: S,
    start: *const u8,
    signed: bool,
) -> [Halves<S>; WORDS] {
    let mut words = [[U::splat(simd, 0); 2]; WORDS];
    for half in 0..2 {
        let start = start.wrapping_add(16 * half * BYTES);
        let mut vectors = [U::splat(simd, 0); 4];
        for index in 0..WORDS {
            // SAFETY: these are among the elements.
            vectors[index] = unsafe {
                if BYTES < 4 {
                    U::from_fn(
                        simd,
                        #[inline(always)]
                        |lane| word::<BYTES>(start.add(lane * BYTES), 0, signed),
                    )
                } else {
                    U::simd_from(simd, start.cast::<[u32; 16]>().add(index).read_unaligned())
                }
            };
        }
        if WORDS >= 2 {
            (vectors[0], vectors[1]) = vectors[0].deinterleave(vectors[1]);
        }
        if WORDS == 4 {
            let (even, odd) = vectors[2].deinterleave(vectors[3]);
            (vectors[0], vectors[2]) = vectors[0].deinterleave(even);
            (vectors[1], vectors[3]) = vectors[1].deinterleave(odd);
        }
        for index in 0..WORDS {
            words[index][half] = vectors[index];
        }
    }
    words
}

/// Reads a row in which each eight lanes stay within the eight words from the first one's, as the
/// rows and columns of a tile do.
#[inline(always)]
fn neighbours<S: Unit>(simd: S, plan: &Plan, positions: &Positions<S>) -> Option<Halves<S>> {
    let reach = 7 * plan.step;
    if plan.step == 0 || positions.of(7).wrapping_sub(positions.of(0)) > reach {
        return None;
    }
    let last_start = plan.last.checked_sub(reach)?;
    let (mut row, mut distances) = (Row::ZERO, u32x8::splat(simd, 0));
    for group in 0..4 {
        let start = positions.of(8 * group);
        if start > last_start || start & plan.misalignment != 0 {
            return None;
        }
        let keys = &positions.keys.0[8 * group..][..8];
        let distance = u32x8::from_slice(simd, keys) - keys[0];
        distances |= distance;
        // SAFETY: the plan allows the first of the words and the last.
        let words = u32x8::simd_from(simd, unsafe { plan.host(start).cast::<[u32; 8]>().read_unaligned() });
        S::permute(words, distance >> (2 - plan.shift)).store_slice(&mut row.0[8 * group..][..8]);
    }
    if (distances & !reach).simd_eq(0).all_true() { Some(rows::load(simd, &row)) } else { None }
}
