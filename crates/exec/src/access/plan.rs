//! Checking a chunk's addresses all at once.

use fearless_simd::prelude::*;
use softwarp_ir::Space;

use super::{Parts, by_lane, local, spaces};
use crate::fault::Action;
use crate::lanes::CHUNK;
use crate::registers::{Row, Rows, Slot};
use crate::step::{Context, Outcome, Step};
use crate::vector::U;
use crate::vector::rows::{self, Halves};

/// A plan covers at most this many keys on each side of the one that it was made from.
const REACH: u64 = 1 << 29;

/// Describes the valid accesses near one lane's. The *key* is the word of the address that differs
/// between lanes, and a lane's *position* is its key less the lowest valid one.
pub struct Plan {
    key: Slot,
    /// The high word that every lane must have, if lanes could differ in it.
    high: Option<(Slot, u32)>,
    lowest_key: u32,
    /// The highest valid position.
    pub last: u32,
    /// The bits that are clear in an aligned position.
    pub misalignment: u32,
    /// From positions to bytes.
    pub shift: u32,
    /// How far apart the positions of neighbouring elements are. 0 if they cannot be neighbours.
    pub step: u32,
    host: *mut u8,
    pub space: Space,
}

impl Plan {
    /// Gives `None` unless the chunk's first active lane makes a valid access.
    #[inline(always)]
    fn new(context: &mut Context, step: &Step, parts: &Parts, action: Action, chunk: usize) -> Option<Self> {
        let lane = context.active.in_chunk(chunk).trailing_zeros() as usize % CHUNK;
        let registers = context.registers.rows();
        let (key, bytes) = (parts.index.unwrap_or(parts.low), u64::from(parts.access.bytes));
        let first_key = registers.get(key, chunk).0[lane];
        let high = parts.high.filter(|high| !high.is_uniform()).map(|high| (high, registers.get(high, chunk).0[lane]));
        let (space, address) = spaces::narrow(parts.access.space, parts.address(&registers, chunk, lane));

        let span = spaces::span(context, step.site, space, address);
        let limit = if action == Action::Read { span.readable } else { span.writable };
        let before = address.wrapping_sub(span.start);
        let after = limit.checked_sub(bytes)?.checked_sub(before)?;
        if address & (bytes - 1) != 0 {
            return None;
        }

        let (shift, signed) =
            parts.access.index.map_or((0, false), |index| (index.scale.trailing_zeros(), index.signed));
        let (mut below, mut above) = ((before >> shift).min(REACH) as u32, (after >> shift).min(REACH) as u32);
        if parts.high.is_some() {
            // A 64-bit address does not wrap where its key does.
            let rank = first_key ^ u32::from(signed) << 31;
            (below, above) = (below.min(rank), above.min(!rank));
        }
        let step = (bytes >> shift) as u32;
        let misalignment = step.saturating_sub(1);
        let below = below & !misalignment;
        let host = span.host.wrapping_add((before - (u64::from(below) << shift)) as usize);
        Some(Self {
            key,
            high,
            lowest_key: first_key.wrapping_sub(below),
            last: below + above,
            misalignment,
            shift,
            step,
            host,
            space,
        })
    }

    /// Valid for an access if the position is.
    #[inline(always)]
    pub fn host(&self, position: u32) -> *mut u8 {
        self.host.wrapping_add((position as usize) << self.shift)
    }

    #[inline(always)]
    pub fn allows(&self, position: u32) -> bool {
        position <= self.last && position & self.misalignment == 0
    }

    /// Gives `None` if an active lane has another high word.
    #[inline(always)]
    pub fn positions<'a, S: Simd>(
        &'a self,
        simd: S,
        rows: &'a Rows,
        chunk: usize,
        lanes: u32,
    ) -> Option<Positions<'a, S>> {
        if let Some((slot, word)) = self.high {
            let [low, high] = rows::load(simd, rows.get(slot, chunk));
            if !all_zero([low ^ word, high ^ word], lanes) {
                return None;
            }
        }
        Some(Positions { simd, plan: self, keys: rows.get(self.key, chunk), lanes })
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

/// One chunk's positions.
pub struct Positions<'a, S> {
    simd: S,
    plan: &'a Plan,
    pub keys: &'a Row,
    lanes: u32,
}

impl<S: Simd> Positions<'_, S> {
    #[inline(always)]
    pub fn of(&self, lane: usize) -> u32 {
        self.keys.0[lane % CHUNK].wrapping_sub(self.plan.lowest_key)
    }

    /// Lane 0's position, if the active lanes are `stride` apart and all 32 such positions are valid.
    #[inline(always)]
    pub fn strided(&self, stride: u32) -> Option<u32> {
        let (first, last) = (self.lanes.trailing_zeros(), 31 - self.lanes.leading_zeros());
        let start = self.of(first as usize).wrapping_sub(first * stride);
        if self.of(last as usize) != start.wrapping_add(last * stride)
            || !self.plan.allows(start)
            || start + 31 * stride > self.plan.last
        {
            return None;
        }
        let expected = U::from_fn(self.simd, |lane| lane as u32) * stride + start.wrapping_add(self.plan.lowest_key);
        let [low, high] = rows::load(self.simd, self.keys);
        all_zero([low ^ expected, high ^ (expected + 16 * stride)], self.lanes).then_some(start)
    }

    /// Lane 0's position, if the lanes access consecutive elements.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<u32> {
        if self.plan.step == 0 { None } else { self.strided(self.plan.step) }
    }

    /// Every lane's position, if those of the active lanes are valid.
    #[inline(always)]
    pub fn checked(&self) -> Option<Row> {
        let [low, high] = rows::load(self.simd, self.keys);
        let [low, high] = [low - self.plan.lowest_key, high - self.plan.lowest_key];
        let mut positions = Row::ZERO;
        rows::store(&mut positions, [low, high]);
        let aligned = !self.plan.misalignment;
        all_zero([low.min(self.plan.last) & aligned ^ low, high.min(self.plan.last) & aligned ^ high], self.lanes)
            .then_some(positions)
    }
}

/// Offers each active chunk to `fast`, which does the access and says so, or else does nothing.
#[inline(always)]
pub fn for_each_chunk<S: Simd>(
    simd: S,
    context: &mut Context,
    step: &Step,
    parts: &Parts,
    action: Action,
    mut fast: impl FnMut(&mut Context, &Plan, usize) -> bool,
) -> Outcome {
    let mut pending = context.active.chunks();
    while let Some(first) = pending.first() {
        let untouched = pending.0;
        if !(action == Action::Write && context.block.watch.exact)
            && let Some(plan) = Plan::new(context, step, parts, action, first)
        {
            while let Some(chunk) = pending.first()
                && fast(context, &plan, chunk)
            {
                pending.next();
            }
            if action == Action::Write {
                context.block.watch.note_change();
            }
        }
        if pending.0 == untouched {
            unplanned(simd, context, step, first)?;
            pending.next();
        }
    }
    Ok(())
}

#[inline(never)]
fn unplanned<S: Simd>(simd: S, context: &mut Context, step: &Step, chunk: usize) -> Outcome {
    let done = simd.vectorize(
        #[inline(always)]
        || local::try_chunk(simd, context, step, &Parts::of(step), chunk),
    );
    if done { Ok(()) } else { by_lane::run_chunk(context, step, chunk) }
}
