//! Checking a chunk's addresses all at once.

use std::ops::Range;

use fearless_simd::prelude::*;
use softwarp_ir::{Action, Space};

use super::{by_lane, local, spaces};
use crate::lanes::{Active, Bits, CHUNK};
use crate::registers::{Row, Rows, Slot};
use crate::step::{Context, Outcome, Step};
use crate::vector::U;
use crate::vector::rows::{self, Halves};

/// A plan covers at most this many bytes on each side of the access that it was made from.
const REACH: u64 = 1 << 30;
/// Looking for a pattern among this few costs more than it saves.
pub const FEW_LANES: u32 = 6;
const HOST_LINE_BYTES: usize = 64;

/// Two words that are read or written as one, at any address.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Pair(pub u64);

/// Describes the valid accesses near one lane's, by their keys. A key's *position* is its distance
/// from the lowest valid one.
#[derive(Clone, Copy)]
pub struct AccessPlan {
    pub key: Slot,
    lowest_key: u32,
    /// The highest valid position.
    last: u32,
    /// The bits that are clear in an aligned position.
    pub misalignment: u32,
    /// From positions to bytes.
    pub shift: u32,
    /// How far apart the keys of neighbouring elements are. 0 if they cannot be neighbours.
    pub step: u32,
    /// The element at position 0.
    pub host: *mut u8,
    pub space: Space,
}

impl AccessPlan {
    /// Gives `None` unless the lane makes a valid access.
    #[inline(always)]
    fn of_lane(context: &mut Context, step: &Step, action: Action, chunk: usize, lane: usize) -> Option<Self> {
        let (addressing, registers) = (step.addressing(), context.registers.rows());
        let (key, address) = (registers.get(addressing.key, chunk).0[lane], addressing.of(&registers, chunk, lane));
        Self::new(context, step, action, key, address)
    }

    /// Gives `None` unless the access with that key and address is valid.
    #[inline(always)]
    pub fn new(context: &mut Context, step: &Step, action: Action, own_key: u32, address: u64) -> Option<Self> {
        let addressing = step.addressing();
        let (key, shift, bytes) = (addressing.key, addressing.shift, u64::from(addressing.bytes));
        let (space, address) = spaces::narrow(addressing.space, address);
        let span = spaces::span(context, step.site, space, address);
        let limit = if action == Action::Read { span.readable } else { span.writable };
        let before = address.wrapping_sub(span.start);
        let after = limit.checked_sub(bytes)?.checked_sub(before)?;
        if address & addressing.misaligned != 0 {
            return None;
        }

        let (mut below, mut above) = ((before.min(REACH) >> shift) as u32, (after.min(REACH) >> shift) as u32);
        if addressing.width == u64::MAX {
            // A 64-bit address does not wrap where its key does.
            let rank = own_key ^ addressing.sign;
            (below, above) = (below.min(rank), above.min(!rank));
        }
        let step = addressing.bytes >> shift;
        let misalignment = (addressing.misaligned >> shift) as u32;
        let below = below & !misalignment;
        let host = span.host.wrapping_add((before - u64::from(below << shift)) as usize);
        Some(Self {
            key,
            lowest_key: own_key.wrapping_sub(below),
            last: below + above,
            misalignment,
            shift,
            step,
            host,
            space,
        })
    }

    /// The element of a key, if it and those of the next `reach` keys are valid.
    #[inline(always)]
    pub fn element(&self, key: u32, reach: u32) -> Option<*mut u8> {
        let position = key.wrapping_sub(self.lowest_key);
        let valid = u64::from(position) + u64::from(reach) <= self.last.into() && position & self.misalignment == 0;
        if valid { Some(self.host.wrapping_add((position as usize) << self.shift)) } else { None }
    }

    /// Lane 0's element, if the keys of `lanes` are `stride` apart and all 32 such keys are valid.
    #[inline(always)]
    pub fn strided<S: Simd>(&self, simd: S, keys: &Row, lanes: u32, stride: u32) -> Option<*mut u8> {
        let (first, last) = (lanes.trailing_zeros() % 32, (31 - lanes.leading_zeros()) % 32);
        let start = keys.0[first as usize].wrapping_sub(first * stride);
        if keys.0[last as usize] != start.wrapping_add(last * stride) {
            return None;
        }
        let ([low, high], steps) = (rows::load(simd, keys), U::from_fn(simd, |lane| lane as u32) * stride);
        let regular = all_zero([(low - steps) ^ start, (high - (steps + 16 * stride)) ^ start], lanes);
        if regular { self.element(start, 31 * stride) } else { None }
    }

    /// Lane 0's element, if the lanes access consecutive ones.
    #[inline(always)]
    pub fn contiguous<S: Simd>(&self, simd: S, keys: &Row, lanes: u32) -> Option<*mut u8> {
        if self.step == 0 { None } else { self.strided(simd, keys, lanes, self.step) }
    }

    /// Whether each of `chunks` accesses 32 consecutive elements, all valid. One test for all is quicker than one each.
    #[inline(always)]
    pub fn all_contiguous<S: Simd>(&self, simd: S, registers: &Rows, chunks: Range<usize>) -> bool {
        let keys = registers.get(self.key, chunks.start);
        if self.step == 0 || keys.0[31].wrapping_sub(keys.0[0]) != 31 * self.step {
            return false;
        }
        let steps = U::from_fn(simd, |lane| lane as u32) * self.step;
        let (later_steps, mut wrong, mut highest, mut any) = (steps + 16 * self.step, U::splat(simd, 0), 0, 0);
        for chunk in chunks {
            let keys = registers.get(self.key, chunk);
            let ([low, high], position) = (rows::load(simd, keys), keys.0[0].wrapping_sub(self.lowest_key));
            wrong |= (low - steps) ^ keys.0[0] | (high - later_steps) ^ keys.0[0];
            (highest, any) = (position.max(highest), any | position);
        }
        u64::from(highest) + u64::from(31 * self.step) <= self.last.into()
            && any & self.misalignment == 0
            && wrong.simd_eq(0).all_true()
    }

    /// Only for a key that has been found valid.
    #[inline(always)]
    pub fn at(&self, key: u32) -> *mut u8 {
        self.host.wrapping_add((key.wrapping_sub(self.lowest_key) as usize) << self.shift)
    }

    /// For contiguous chunks of `bytes` each: how far on the next block's data most likely is, if that is worth fetching.
    #[inline(always)]
    pub fn lookahead(&self, registers: &Rows, chunks: &Range<usize>, bytes: usize) -> Option<usize> {
        let [first, last] = [chunks.start, chunks.end - 1].map(|chunk| self.at(registers.get(self.key, chunk).0[0]));
        let is_one_piece = last.addr().wrapping_sub(first.addr()) == (chunks.len() - 1) * bytes;
        (self.space == Space::Global).then_some(if is_one_piece { chunks.len() * bytes } else { bytes })
    }

    /// Gives each element's distance from `host`, and says whether those of `lanes` are valid.
    #[inline(always)]
    pub fn offsets<S: Simd>(&self, simd: S, keys: &Row, lanes: u32, offsets: &mut Row) -> bool {
        if lanes.count_ones() <= FEW_LANES {
            let mut valid = true;
            for lane in Bits(lanes.into()).map(|lane| lane % CHUNK) {
                let position = keys.0[lane].wrapping_sub(self.lowest_key);
                offsets.0[lane] = position << self.shift;
                valid &= position <= self.last && position & self.misalignment == 0;
            }
            return valid;
        }
        self.all_offsets(simd, keys, lanes, offsets)
    }

    /// The same, in a time that does not depend on the lanes.
    #[inline(always)]
    pub fn all_offsets<S: Simd>(&self, simd: S, keys: &Row, lanes: u32, offsets: &mut Row) -> bool {
        let [low, high] = rows::load(simd, keys);
        let [low, high] = [low - self.lowest_key, high - self.lowest_key];
        rows::store(offsets, [low << self.shift, high << self.shift]);
        // Reading them back from memory is faster than picking them out of vectors.
        std::hint::black_box(offsets);
        let aligned = !self.misalignment;
        all_zero([low.min(self.last) & aligned ^ low, high.min(self.last) & aligned ^ high], lanes)
    }
}

/// The host then waits for memory while the interpreter has other work.
#[inline(always)]
pub fn prefetch_ahead(start: *const u8, ahead: Option<usize>, bytes: usize) {
    let Some(ahead) = ahead else { return };
    (0..bytes).step_by(HOST_LINE_BYTES).for_each(|offset| prefetch(start.wrapping_add(ahead + offset)));
}

/// The chunks, if they are several, follow each other and are all full.
#[inline(always)]
pub fn full_span(active: &Active, chunks: Bits) -> Option<Range<usize>> {
    let span = chunks.0.trailing_zeros() as usize..(64 - chunks.0.leading_zeros()) as usize;
    (span.len() > 1 && (chunks.0 & u64::from(active.full)).count_ones() as usize == span.len()).then_some(span)
}

/// Asks for all of these in the host's cache, and does not wait.
#[inline(always)]
pub fn preload<T>(items: &[T]) {
    let bytes = items.as_ptr_range();
    let (mut at, end) = (bytes.start.cast::<u8>().map_addr(|start| start & !(HOST_LINE_BYTES - 1)), bytes.end.cast());
    while at < end {
        prefetch(at);
        at = at.wrapping_add(HOST_LINE_BYTES);
    }
}

/// Asks for an address in the host's cache, and does not wait.
#[inline(always)]
pub fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, and every such host has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

#[inline(always)]
pub fn all_zero<S: Simd>([low, high]: Halves<S>, lanes: u32) -> bool {
    if lanes == u32::MAX {
        (low | high).simd_eq(0).all_true()
    } else {
        !rows::bits(low.simd_eq(0), high.simd_eq(0)) & lanes == 0
    }
}

/// Offers the active chunks to `fast`, which does the accesses of the first few and takes those
/// chunks out. What it leaves gets another plan, or goes lane by lane.
#[inline(always)]
pub fn for_each_chunk<S: Simd>(
    simd: S,
    context: &mut Context,
    step: &Step,
    action: Action,
    fast: impl Fn(&mut Context, AccessPlan, &mut Bits),
) -> Outcome {
    let mut pending = context.active.chunks();
    while let Some(first) = pending.first() {
        let lane = context.active.in_chunk(first).trailing_zeros() as usize % CHUNK;
        if !(action == Action::Write && context.block.watch.exact)
            && let Some(plan) = AccessPlan::of_lane(context, step, action, first, lane)
        {
            let offered = with_same_high_word(simd, context, step.addressing().high, pending, first, lane);
            let mut left = offered;
            fast(context, plan, &mut left);
            pending.0 ^= offered.0 ^ left.0;
            if action == Action::Write {
                context.block.watch.note_change();
            }
        }
        if pending.first() == Some(first) {
            unplanned(simd, context, step, first)?;
            pending.next();
        }
    }
    Ok(())
}

/// The first few of `chunks`, in which all active lanes have one lane's high word.
#[inline(always)]
fn with_same_high_word<S: Simd>(
    simd: S,
    context: &mut Context,
    slot: Slot,
    chunks: Bits,
    chunk: usize,
    lane: usize,
) -> Bits {
    if slot.is_uniform() {
        return chunks;
    }
    let registers = context.registers.rows();
    let word = registers.get(slot, chunk).0[lane];
    for chunk in chunks {
        let [low, high] = rows::load(simd, registers.get(slot, chunk));
        if !all_zero([low ^ word, high ^ word], context.active.in_chunk(chunk)) {
            return Bits(chunks.0 & ((1 << chunk) - 1));
        }
    }
    chunks
}

#[inline(never)]
fn unplanned<S: Simd>(simd: S, context: &mut Context, step: &Step, chunk: usize) -> Outcome {
    let addressing = step.addressing();
    let done = simd.vectorize(
        #[inline(always)]
        || local::try_chunk(simd, context, step, addressing, chunk),
    );
    if done { Ok(()) } else { by_lane::run_chunk(context, step, chunk) }
}
