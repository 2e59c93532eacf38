//! Moving rows between the register file and vectors, under the active lanes.

use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use super::{M, U};
use crate::lanes::{Lanes, MAX_CHUNKS};
use crate::registers::{Row, Rows, Slot};
use crate::step::{Context, Handler, Outcome, Step};

/// A row as two vectors.
pub type Halves<S> = [U<S>; 2];

#[inline(always)]
pub fn load<S: Simd>(simd: S, row: &Row) -> Halves<S> {
    [U::from_slice(simd, &row.0[..16]), U::from_slice(simd, &row.0[16..])]
}

#[inline(always)]
pub fn store<S: Simd>(row: &mut Row, [low, high]: Halves<S>) {
    low.store_slice(&mut row.0[..16]);
    high.store_slice(&mut row.0[16..]);
}

#[inline(always)]
pub fn blend<S: Simd>(lanes: u32, new: Halves<S>, old: Halves<S>) -> Halves<S> {
    let simd = new[0].simd;
    [
        M::from_bitmask(simd, lanes.into()).select(new[0], old[0]),
        M::from_bitmask(simd, (lanes >> 16).into()).select(new[1], old[1]),
    ]
}

/// Writes `lanes` of a row.
#[inline(always)]
pub fn write<S: Simd>(row: &mut Row, lanes: u32, new: Halves<S>) {
    if lanes == u32::MAX { store(row, new) } else { store(row, blend(lanes, new, load(new[0].simd, row))) }
}

#[inline(always)]
pub fn bits<S: Simd>(low: M<S>, high: M<S>) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(avx2) = low.to_vector().simd.level() {
        return super::unit::bits_by_packing(avx2, [low.to_vector().to_array(), high.to_vector().to_array()]);
    }
    (low.to_bitmask() | high.to_bitmask() << 16) as u32
}

/// Added to the active lanes, it gives those that a step may write.
#[inline(always)]
pub fn spare_lanes(step: &Step) -> u32 {
    if step.overwrites { u32::MAX } else { 0 }
}

#[inline(always)]
fn half_of<S: Simd, const N: usize>(simd: S, rows: &Rows, slots: &[Slot; N], chunk: usize, half: usize) -> [U<S>; N] {
    let mut vectors = [U::splat(simd, 0); N];
    for index in 0..N {
        vectors[index] = U::from_slice(simd, &rows.get(slots[index], chunk).0[16 * half..][..16]);
    }
    vectors
}

/// `function` of each half of a chunk. Two calls would be inlined twice, and double the time that this crate takes to
/// compile. LLVM unrolls the loop where that pays.
#[inline(always)]
fn of_halves<S: Simd, T: Copy, const N: usize>(
    simd: S,
    (rows, slots, chunk): (&Rows, &[Slot; N], usize),
    blank: T,
    function: &impl Fn([U<S>; N]) -> T,
) -> [T; 2] {
    let mut results = [blank; 2];
    for half in 0..2 {
        results[half] = (*function)(half_of(simd, rows, slots, chunk, half));
    }
    results
}

/// Runs a step whose operands are all words.
#[inline(always)]
pub fn compute<S: Simd, const SOURCES: usize, const DESTS: usize>(
    simd: S,
    context: &mut Context,
    step: &Step,
    function: impl Fn([U<S>; SOURCES]) -> [U<S>; DESTS],
) -> Outcome {
    let (dests, sources) = step.operands::<DESTS, SOURCES>();
    let mut rows = context.registers.rows();
    let whole = u32::from(context.active.full) | spare_lanes(step);
    for chunk in context.active.chunks() {
        let [low, high] = of_halves(simd, (&rows, &sources, chunk), [U::splat(simd, 0); DESTS], &function);
        for index in 0..DESTS {
            let (row, new) = (rows.get_mut(dests[index], chunk), [low[index], high[index]]);
            store(
                row,
                if whole >> chunk & 1 == 1 { new } else { blend(context.active.in_chunk(chunk), new, load(simd, row)) },
            );
        }
    }
    Ok(())
}

/// As [`compute`], for a function so short that finding its rows would take as long as it does.
#[inline(always)]
pub fn compute_short<S: Simd, const SOURCES: usize>(
    simd: S,
    context: &mut Context,
    step: &Step,
    general: Handler,
    function: impl Fn([U<S>; SOURCES]) -> [U<S>; 1],
) -> Outcome {
    // Inlined, it would make the short way save and restore registers too.
    let Some(chunks) = context.active.span(step.overwrites) else {
        return std::hint::black_box(general)(context, step);
    };
    let ([dest], sources) = step.operands::<1, SOURCES>();
    context.registers.rows().sweep(
        chunks,
        dest,
        sources,
        #[inline(always)]
        |rows| {
            let (mut halves, mut result) = ([[U::splat(simd, 0); SOURCES]; 2], Row::ZERO);
            for index in 0..SOURCES {
                [halves[0][index], halves[1][index]] = load(simd, rows[index]);
            }
            store(&mut result, [function(halves[0])[0], function(halves[1])[0]]);
            result
        },
    );
    Ok(())
}

/// Runs a step that gives a mask from words. `function` gives one bit for each lane.
#[inline(always)]
pub fn test<S: Simd, const SOURCES: usize>(
    simd: S,
    context: &mut Context,
    step: &Step,
    inverted: bool,
    function: impl Fn([U<S>; SOURCES]) -> M<S>,
) -> Outcome {
    let ([dest], sources) = step.operands::<1, SOURCES>();
    let (rows, mask) = context.registers.rows_and_mask(dest);
    let flip = if inverted { u32::MAX } else { 0 };
    // The mask is next read whole, which stalls the host if it has just been written in pieces.
    if context.active.occupied == u8::MAX {
        let mut results = Lanes::NONE;
        for chunk in 0..MAX_CHUNKS {
            let [low, high] = of_halves(simd, (&rows, &sources, chunk), M::splat(simd, false), &function);
            results.0[chunk] = bits(low, high);
        }
        let [old, new, lanes] = [*mask, results, context.active.lanes].map(|lanes| u32x8::simd_from(simd, lanes.0));
        (old ^ (old ^ new ^ flip) & lanes).store_slice(&mut mask.0);
        return Ok(());
    }
    for chunk in context.active.chunks() {
        let [low, high] = of_halves(simd, (&rows, &sources, chunk), M::splat(simd, false), &function);
        let (old, lanes) = (&mut mask.0[chunk % 8], context.active.in_chunk(chunk));
        *old ^= (*old ^ bits(low, high) ^ flip) & lanes;
    }
    Ok(())
}

/// Runs a `Select`.
#[inline(always)]
pub fn choose<S: Simd>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    let ([dest], [a, b, condition]) = step.operands();
    let (mut rows, condition) = context.registers.rows_and_mask(condition);
    for chunk in context.active.chunks() {
        let chosen = blend(condition.0[chunk % 8], load(simd, rows.get(a, chunk)), load(simd, rows.get(b, chunk)));
        write(rows.get_mut(dest, chunk), context.active.in_chunk(chunk) | spare_lanes(step), chosen);
    }
    Ok(())
}
