//! Atomic sums whose results are not used, a whole chunk at a time.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use portable_atomic::AtomicU128;
use softwarp_ir::{AtomicOp, FloatType, Space, Type};

use super::atomic::{ADD, ADD_FLOAT, combine, load};
use super::plan::{self, AccessPlan};
use crate::lanes::{Active, Bits, CHUNK, MAX_CHUNKS};
use crate::registers::{Row, Rows, Slot};
use crate::vector::rows;
use crate::vector::unit::SimdUnit;

const ADD_DOUBLE: AtomicOp = AtomicOp::Add(Type::Float(FloatType::F64));

/// Takes the first chunks out of `pending` for which it has a quick way, and says whether memory changed.
#[inline(always)]
pub fn take<S: SimdUnit>(
    simd: S,
    (op, data): (AtomicOp, &[Slot]),
    plan: &AccessPlan,
    (registers, active): (&Rows, &Active),
    pending: &mut Bits,
) -> bool {
    let (mut changed, is_integer) = (false, matches!(op, AtomicOp::Add(Type::Int(_))));
    let next_whole = |pending: &Bits| Some(pending.first()? % MAX_CHUNKS).filter(|chunk| active.full >> chunk & 1 == 1);
    if plan.space == Space::Shared && is_integer && data.len() == 1 {
        // The host is twice as quick if it has all the offsets before the first update.
        let (mut offsets, offered) = ([Row::ZERO; MAX_CHUNKS], *pending);
        while let Some(chunk) = next_whole(pending)
            && plan.all_offsets(simd, registers.get(plan.key, chunk), u32::MAX, &mut offsets[chunk])
        {
            pending.next();
        }
        for chunk in Bits(offered.0 ^ pending.0) {
            let (offsets, values) = (&offsets[chunk % MAX_CHUNKS], registers.get(data[0], chunk));
            // SAFETY: the plan vouches for the elements, and only this thread has the block's shared memory.
            unsafe {
                match data[0].is_uniform() {
                    true => add_each(plan.host, offsets, std::iter::repeat(values.0[0])),
                    false => add_each(plan.host, offsets, values.0.iter().copied()),
                }
            }
            changed = changed || !plan::all_zero(rows::load(simd, values), u32::MAX);
        }
    } else if plan.space == Space::Global && (is_integer || op == ADD_FLOAT || op == ADD_DOUBLE) {
        let (mut offsets, bytes) = (Row::ZERO, 4 * data.len() as u32);
        while let Some(chunk) = next_whole(pending)
            && plan.all_offsets(simd, registers.get(plan.key, chunk), u32::MAX, &mut offsets)
            && are_consecutive(&offsets, bytes)
            && let first = plan.host.wrapping_add(offsets.0[0] as usize)
            && first.addr().is_multiple_of(16)
            && AtomicU128::is_lock_free()
        {
            let values = [registers.get(data[0], chunk), registers.get(data[data.len() - 1], chunk)];
            // SAFETY: the plan vouches for the elements.
            changed |= unsafe {
                match (bytes, is_integer) {
                    (4, true) => add_row::<1, false>(first, values),
                    (4, false) => add_row::<1, true>(first, values),
                    (_, true) => add_row::<2, false>(first, values),
                    (_, false) => add_row::<2, true>(first, values),
                }
            };
            pending.next();
        }
    }
    changed
}

#[inline(always)]
fn are_consecutive(offsets: &Row, bytes: u32) -> bool {
    let mut misfits = 0;
    for (lane, offset) in offsets.0.iter().enumerate() {
        misfits |= offset.wrapping_sub(bytes * lane as u32) ^ offsets.0[0];
    }
    misfits == 0
}

/// # Safety
///
/// The elements must be writable and aligned, and no other thread may use them.
#[inline(always)]
unsafe fn add_each(host: *mut u8, offsets: &Row, mut values: impl Iterator<Item = u32>) {
    for offset in &offsets.0 {
        // SAFETY: the caller's promise.
        let element = unsafe { &mut *host.add(*offset as usize).cast::<u32>() };
        *element = element.wrapping_add(values.next().unwrap_or(0));
    }
}

/// Adds a chunk's low and high words to consecutive elements of global memory, 16 bytes to a host atomic, and says whether
/// any changed. A host atomic holds up the loads after it, so all the sums are worked out first.
///
/// # Safety
///
/// The elements must be writable, and the first aligned to 16 bytes.
#[inline(never)]
unsafe fn add_row<const WORDS: usize, const IS_FLOAT: bool>(first: *mut u8, values: [&Row; 2]) -> bool {
    let (mut updates, mut changed) = ([(0, 0); CHUNK / 2], false);
    let updates = &mut updates[..CHUNK * WORDS / 4];
    // SAFETY: the caller's promise.
    unsafe {
        for (at, update) in updates.iter_mut().enumerate() {
            let old = u128::from(load::<2>(first.add(16 * at))) | u128::from(load::<2>(first.add(16 * at + 8))) << 64;
            *update = (old, sums::<WORDS, IS_FLOAT>(old, values, at));
        }
        for (at, &(mut old, mut new)) in updates.iter().enumerate() {
            let elements = AtomicU128::from_ptr(first.add(16 * at).cast());
            while new != old
                && let Err(found) = elements.compare_exchange(old, new, AcqRel, Acquire)
            {
                (old, new) = (found, sums::<WORDS, IS_FLOAT>(found, values, at));
            }
            changed |= new != old;
        }
    }
    changed
}

/// For the 16 bytes that have this number in a row.
#[inline(always)]
fn sums<const WORDS: usize, const IS_FLOAT: bool>(old: u128, [low, high]: [&Row; 2], number: usize) -> u128 {
    let op = if IS_FLOAT { [ADD_FLOAT, ADD_DOUBLE][WORDS - 1] } else { ADD };
    let (count, mask, mut new) = (4 / WORDS, u64::MAX >> (64 - 32 * WORDS), 0);
    for at in 0..count {
        let (lane, shift) = ((number * count + at) % CHUNK, 32 * WORDS * at);
        let value = (u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32) & mask;
        new |= u128::from(combine(op, Space::Global, (old >> shift) as u64 & mask, value, 0) & mask) << shift;
    }
    new
}
