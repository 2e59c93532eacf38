//! The fast paths of stores.

use fearless_simd::prelude::*;
use softwarp_ir::Action;

use super::plan::{self, AccessPlan, Pair};
use crate::lanes::{Bits, CHUNK, for_each_lane};
use crate::registers::{Row, Rows, Slot};
use crate::step::{Context, Outcome, Step};
use crate::vector::{U, rows};

#[inline(always)]
pub fn run<S: Simd, const BYTES: usize, const WORDS: usize>(simd: S, context: &mut Context, step: &Step) -> Outcome {
    plan::for_each_chunk(
        simd,
        context,
        step,
        Action::Write,
        #[inline(always)]
        |context, plan, pending| planned::<S, BYTES, WORDS>(simd, context, step, plan, pending),
    )
}

#[inline(always)]
fn planned<S: Simd, const BYTES: usize, const WORDS: usize>(
    simd: S,
    context: &mut Context,
    step: &Step,
    plan: AccessPlan,
    pending: &mut Bits,
) {
    let Ok(data) = <[Slot; WORDS]>::try_from(&*step.addressing().data) else { step.misshapen() };
    let (registers, active) = (context.registers.rows(), &context.active);
    macro_rules! write_consecutive {
        ($chunk:expr, $start:expr) => {{
            // SAFETY: the plan vouches for all 32 elements.
            unsafe { halves::<S, BYTES, WORDS>(simd, &registers, data, $chunk, [$start, $start.add(16 * BYTES)]) };
            pending.next();
        }};
    }
    if let Some(chunks) = plan::full_span(active, *pending)
        && plan.all_contiguous(simd, &registers, chunks.clone())
    {
        let ahead = plan.lookahead(&registers, &chunks, CHUNK * BYTES);
        for chunk in chunks {
            let start = plan.at(registers.get(plan.key, chunk).0[0]);
            plan::prefetch_ahead(start, ahead, CHUNK * BYTES);
            write_consecutive!(chunk, start);
        }
    }
    while let Some(chunk) = pending.first() {
        while let Some(chunk) = pending.first()
            && active.full >> chunk & 1 == 1
            && let Some(start) = plan.contiguous(simd, registers.get(plan.key, chunk), u32::MAX)
        {
            write_consecutive!(chunk, start);
        }
        if pending.first() != Some(chunk) {
            continue;
        }
        let (lanes, mut offsets) = (active.in_chunk(chunk), Row::ZERO);
        if !plan.offsets(simd, registers.get(plan.key, chunk), lanes, &mut offsets) {
            return;
        }
        // SAFETY: the plan vouches for each active lane's element.
        unsafe { scatter::<BYTES, WORDS>(&registers, data, (chunk, lanes), (plan.host, &offsets)) };
        pending.next();
    }
}

/// Stores a whole chunk.
///
/// # Safety
///
/// 16 consecutive elements from each start must be writable.
#[inline(always)]
pub unsafe fn halves<S: Simd, const BYTES: usize, const WORDS: usize>(
    simd: S,
    registers: &Rows,
    data: [Slot; WORDS],
    chunk: usize,
    starts: [*mut u8; 2],
) {
    for half in 0..2 {
        let mut words = [U::splat(simd, 0); 4];
        for index in 0..WORDS {
            words[index] = rows::load(simd, registers.get(data[index], chunk))[half];
        }
        // SAFETY: the caller's promise.
        unsafe { consecutive::<S, BYTES, WORDS>(starts[half], words) };
    }
}

/// # Safety
///
/// The elements of `lanes` must be writable.
#[inline(always)]
pub unsafe fn scatter<const BYTES: usize, const WORDS: usize>(
    registers: &Rows,
    data: [Slot; WORDS],
    (chunk, lanes): (usize, u32),
    (host, offsets): (*mut u8, &Row),
) {
    let row = |index: usize| registers.get(data[index], chunk);
    // SAFETY: the caller's promise.
    unsafe {
        if WORDS == 1 {
            for_each_lane!(lane in lanes => put_word::<BYTES>(host.add(offsets.0[lane] as usize), row(0).0[lane]));
        }
        // Eight bytes go as one, since programs that race rely on that.
        for pair in 0..WORDS / 2 {
            for_each_lane!(lane in lanes => {
                let value = u64::from(row(2 * pair + 1).0[lane]) << 32 | u64::from(row(2 * pair).0[lane]);
                host.add(offsets.0[lane] as usize).cast::<Pair>().add(pair).write_volatile(Pair(value));
            });
        }
    }
}

/// # Safety
///
/// The element must be writable.
#[inline(always)]
unsafe fn put_word<const BYTES: usize>(element: *mut u8, word: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        match BYTES {
            1 => element.write(word as u8),
            2 => element.cast::<u16>().write_unaligned(word as u16),
            _ => element.cast::<u32>().write_unaligned(word),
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
                put_word::<BYTES>(start.add(lane * BYTES), words[0][lane]);
            }
        } else {
            for index in 0..WORDS {
                start.cast::<[u32; 16]>().add(index).write_unaligned(words[index].to_array());
            }
        }
    }
}
