//! The fast paths of stores.

use fearless_simd::prelude::*;

use super::{Parts, plan};
use crate::fault::Action;
use crate::lanes::{Bits, CHUNK};
use crate::registers::Slot;
use crate::step::{Context, Outcome, Step};
use crate::vector::{U, rows};

#[inline(always)]
pub fn run<S: Simd, const BYTES: usize, const WORDS: usize>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let parts = Parts::of(step);
    let Ok(data) = <[Slot; WORDS]>::try_from(parts.data) else { step.misshapen() };
    plan::for_each_chunk(
        simd,
        context,
        step,
        &parts,
        Action::Write,
        #[inline(always)]
        |context, plan, chunk| {
            let (registers, lanes) = (context.registers.rows(), context.active.in_chunk(chunk));
            let Some(positions) = plan.positions(simd, &registers, chunk, lanes) else { return false };
            if lanes == u32::MAX
                && let Some(start) = positions.contiguous()
            {
                for half in 0..2 {
                    let mut words = [U::splat(simd, 0); 4];
                    for index in 0..WORDS {
                        words[index] = rows::load(simd, registers.get(data[index], chunk))[half];
                    }
                    // SAFETY: the plan allows all 32 elements.
                    unsafe { consecutive::<S, BYTES, WORDS>(plan.host(start).add(16 * half * BYTES), words) };
                }
                return true;
            }
            let Some(positions) = positions.checked() else { return false };
            let scatter = |lane: usize| {
                for index in 0..WORDS {
                    let word = registers.get(data[index], chunk).0[lane % CHUNK];
                    // SAFETY: the plan allows each active lane's position.
                    unsafe { put_word::<BYTES>(plan.host(positions.0[lane % CHUNK]), index, word) };
                }
            };
            if lanes == u32::MAX {
                (0..CHUNK).for_each(scatter)
            } else {
                Bits(lanes.into()).for_each(scatter)
            }
            true
        },
    )
}

/// # Safety
///
/// The element must be writable.
#[inline(always)]
unsafe fn put_word<const BYTES: usize>(element: *mut u8, index: usize, word: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        match BYTES {
            1 => element.write(word as u8),
            2 => element.cast::<u16>().write_unaligned(word as u16),
            _ => element.cast::<u32>().add(index).write_unaligned(word),
        }
    }
}

/// # Safety
///
/// All 16 elements must be writable.
#[inline(always)]
unsafe fn consecutive<S: Simd, const BYTES: usize, const WORDS: usize>(start: *mut u8, mut words: [U<S>; 4]) {
    if WORDS == 4 {
        let (even, odd) = (words[0].interleave(words[2]), words[1].interleave(words[3]));
        (words[0], words[1]) = even.0.interleave(odd.0);
        (words[2], words[3]) = even.1.interleave(odd.1);
    } else if WORDS == 2 {
        (words[0], words[1]) = words[0].interleave(words[1]);
    }
    // SAFETY: these are the elements.
    unsafe {
        if BYTES < 4 {
            for lane in 0..16 {
                put_word::<BYTES>(start.add(lane * BYTES), 0, words[0][lane]);
            }
        } else {
            for index in 0..WORDS {
                start.cast::<[u32; 16]>().add(index).write_unaligned(words[index].to_array());
            }
        }
    }
}
