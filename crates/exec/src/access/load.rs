//! The fast paths of loads.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u16x16, u32x8};
use softwarp_ir::{Action, Op};

use super::plan::{self, AccessPlan, FEW_LANES, Pair};
use super::scattered::Scattered;
use crate::lanes::{Bits, CHUNK, for_each_lane};
use crate::registers::{Row, Rows, Slot};
use crate::step::{Context, Outcome, Step};
use crate::vector::U;
use crate::vector::rows::{self, Halves};
use crate::vector::unit::SimdUnit;

/// With at most this many active lanes to a chunk, one loop over the gang's beats looking for patterns.
const SPARSE_LANES: u32 = 20;

#[inline(always)]
pub fn run<S: SimdUnit, const BYTES: usize, const WORDS: usize>(
    simd: S,
    context: &mut Context,
    step: &Step,
) -> Outcome {
    plan::for_each_chunk(
        simd,
        context,
        step,
        Action::Read,
        #[inline(always)]
        |context, plan, pending| planned::<S, BYTES, WORDS>(simd, context, step, plan, pending),
    )
}

#[inline(always)]
fn planned<S: SimdUnit, const BYTES: usize, const WORDS: usize>(
    simd: S,
    context: &mut Context,
    step: &Step,
    plan: AccessPlan,
    pending: &mut Bits,
) {
    let (dests, signed) = (step.dest_words::<WORDS>(), matches!(step.op, Op::Load { signed: true, .. }));
    let (mut registers, active) = (context.registers.rows(), &context.active);
    macro_rules! write {
        ($chunk:expr, $lanes:expr, $words:expr) => {{
            let words: [Halves<S>; WORDS] = $words;
            for index in 0..WORDS {
                rows::write(registers.get_mut(dests[index], $chunk), $lanes, words[index]);
            }
            pending.next();
        }};
    }
    // Neighbouring chunks mostly share a pattern, so each pattern has a loop to itself.
    macro_rules! while_full {
        (|$keys:ident| $find:expr, |$found:ident| $words:expr) => {
            while let Some(chunk) = pending.first()
                && active.full >> chunk & 1 == 1
                && let $keys = registers.get(plan.key, chunk)
                && let Some($found) = $find
            {
                write!(chunk, u32::MAX, $words);
            }
        };
    }
    // SAFETY: the plan vouches for every element that is read.
    unsafe {
        let chunks = active.occupied.count_ones();
        if WORDS == 1 && active.full == 0 && chunks > 2 && active.lanes.count() <= SPARSE_LANES * chunks {
            let mut scattered = Scattered::new(&plan);
            scattered.take(simd, &registers, active, pending);
            for &lane in scattered.lanes() {
                registers.set_word(dests[0], lane, word::<BYTES>(scattered.element(lane), 0, signed));
            }
            return;
        }
        if let Some(chunks) = plan::full_span(active, *pending)
            && plan.all_contiguous(simd, &registers, chunks.clone())
        {
            let ahead = plan.lookahead(&registers, &chunks, CHUNK * BYTES);
            for chunk in chunks {
                let start = plan.at(registers.get(plan.key, chunk).0[0]);
                plan::prefetch_ahead(start, ahead, CHUNK * BYTES);
                write!(chunk, u32::MAX, consecutive::<S, BYTES, WORDS>(simd, start, signed));
            }
        }
        let mut offsets = Row::ZERO;
        while let Some(chunk) = pending.first() {
            let (lanes, keys) = (active.in_chunk(chunk), registers.get(plan.key, chunk));
            if lanes == u32::MAX {
                match keys.0[31].wrapping_sub(keys.0[0]) {
                    0 => while_full!(
                        |keys| plan.strided(simd, keys, u32::MAX, 0),
                        |element| repeated::<S, BYTES, WORDS>(simd, element, signed)
                    ),
                    span if span == 31 * plan.step => {
                        while_full!(|keys| plan.strided(simd, keys, u32::MAX, plan.step), |start| consecutive::<
                            S,
                            BYTES,
                            WORDS,
                        >(
                            simd, start, signed
                        ));
                    }
                    _ if BYTES == 4 && keys.0[7].wrapping_sub(keys.0[0]) <= 28 >> plan.shift => {
                        while_full!(|keys| neighbours(simd, &plan, keys), |row| [row; WORDS]);
                    }
                    _ => {}
                }
            } else if lanes.count_ones() > FEW_LANES {
                if let Some(start) = plan.contiguous(simd, keys, lanes) {
                    write!(chunk, lanes | rows::spare_lanes(step), consecutive::<S, BYTES, WORDS>(simd, start, signed));
                } else if let Some(element) = plan.strided(simd, keys, lanes, 0) {
                    write!(chunk, lanes | rows::spare_lanes(step), repeated::<S, BYTES, WORDS>(simd, element, signed));
                }
            }
            if pending.first() != Some(chunk) {
                continue;
            }
            if !plan.offsets(simd, registers.get(plan.key, chunk), lanes, &mut offsets) {
                return;
            }
            gather::<BYTES, WORDS>(&mut registers, dests, (chunk, lanes), (plan.host, &offsets), signed);
            pending.next();
        }
    }
}

/// # Safety
///
/// The elements of `lanes` must be readable.
#[inline(always)]
pub unsafe fn gather<const BYTES: usize, const WORDS: usize>(
    registers: &mut Rows,
    dests: [Slot; WORDS],
    (chunk, lanes): (usize, u32),
    (host, offsets): (*const u8, &Row),
    signed: bool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if WORDS == 1 {
            let row = registers.get_mut(dests[0], chunk);
            for_each_lane!(lane in lanes => row.0[lane] = word::<BYTES>(host.add(offsets.0[lane] as usize), 0, signed));
        }
        // Eight bytes go as one, since programs that race rely on that.
        for pair in 0..WORDS / 2 {
            for_each_lane!(lane in lanes => {
                let value = host.add(offsets.0[lane] as usize).cast::<Pair>().add(pair).read_volatile().0;
                registers.get_mut(dests[2 * pair], chunk).0[lane] = value as u32;
                registers.get_mut(dests[2 * pair + 1], chunk).0[lane] = (value >> 32) as u32;
            });
        }
    }
}

/// # Safety
///
/// The element must be readable.
#[inline(always)]
unsafe fn repeated<S: Simd, const BYTES: usize, const WORDS: usize>(
    simd: S,
    element: *const u8,
    signed: bool,
) -> [Halves<S>; WORDS] {
    let mut words = [[U::splat(simd, 0); 2]; WORDS];
    for index in 0..WORDS {
        // SAFETY: the caller's promise.
        words[index] = [U::splat(simd, unsafe { word::<BYTES>(element, index, signed) }); 2];
    }
    words
}

/// One word of an element.
///
/// # Safety
///
/// The element must be readable.
#[inline(always)]
pub unsafe fn word<const BYTES: usize>(element: *const u8, index: usize, signed: bool) -> u32 {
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
        // SAFETY: these are among the elements.
        let vectors = unsafe { sixteen::<S, BYTES, WORDS>(simd, start.add(16 * half * BYTES), signed) };
        for index in 0..WORDS {
            words[index][half] = vectors[index];
        }
    }
    words
}

/// # Safety
///
/// All 16 consecutive elements must be readable.
#[inline(always)]
pub unsafe fn sixteen<S: Simd, const BYTES: usize, const WORDS: usize>(
    simd: S,
    start: *const u8,
    signed: bool,
) -> [U<S>; WORDS] {
    let mut vectors = [U::splat(simd, 0); 4];
    for index in 0..WORDS {
        // SAFETY: these are the elements.
        vectors[index] = unsafe {
            match BYTES {
                1 => widen(u8x16::simd_from(simd, start.cast::<[u8; 16]>().read()).widen(), 8, signed),
                2 => widen(u16x16::simd_from(simd, start.cast::<[u16; 16]>().read_unaligned()).split(), 16, signed),
                _ => U::simd_from(simd, start.cast::<[u32; 16]>().add(index).read_unaligned()),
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
    *vectors.first_chunk().expect("an element has at most four words")
}

#[inline(always)]
fn widen<S: Simd>((low, high): (u16x8<S>, u16x8<S>), bits: u32, signed: bool) -> U<S> {
    let ((low, high), sign) = (low.combine(high).widen(), u32::from(signed) << (bits - 1));
    (low.combine(high) ^ sign) - sign
}

/// Reads a row in which each eight lanes stay within the eight words from the first one's, as the
/// rows and columns of a tile do.
#[inline(always)]
fn neighbours<S: SimdUnit>(simd: S, plan: &AccessPlan, keys: &Row) -> Option<Halves<S>> {
    let (mut row, mut distances) = (Row::ZERO, u32x8::splat(simd, 0));
    for group in 0..4 {
        let keys = &keys.0[8 * group..][..8];
        let first = plan.element(keys[0], (27 >> plan.shift) + 1)?;
        let distance = u32x8::from_slice(simd, keys) - keys[0];
        distances |= distance;
        // SAFETY: the plan vouches for the first word, and for one that is at least 28 bytes on.
        let words = u32x8::simd_from(simd, unsafe { first.cast::<[u32; 8]>().read_unaligned() });
        S::permute(words, distance << plan.shift >> 2).store_slice(&mut row.0[8 * group..][..8]);
    }
    if (distances & !(28 >> plan.shift)).simd_eq(0).all_true() { Some(rows::load(simd, &row)) } else { None }
}
