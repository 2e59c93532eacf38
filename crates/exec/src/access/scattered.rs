//! The accesses of several chunks as one list. The host mispredicts the end of each loop over some lanes, so one loop
//! for a gang costs much less than one for each chunk.

use fearless_simd::prelude::*;

use super::plan::AccessPlan;
use crate::lanes::{Active, Bits, CHUNK, MAX_CHUNKS};
use crate::registers::{Row, Rows};

/// For each byte, the positions of its set bits, a byte each.
static POSITIONS: [u64; 256] = {
    let (mut table, mut byte) = ([0; 256], 1);
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        byte += 1;
    }
    table
};

/// Every element that it lists is one that its plan has found valid.
pub struct Scattered<'a> {
    plan: &'a AccessPlan,
    offsets: [Row; MAX_CHUNKS],
    lanes: [u8; MAX_CHUNKS * CHUNK + 8],
    count: usize,
}

impl<'a> Scattered<'a> {
    #[inline(always)]
    pub fn new(plan: &'a AccessPlan) -> Self {
        Self { plan, offsets: [Row::ZERO; _], lanes: [0; _], count: 0 }
    }

    /// Takes chunks out of `pending` up to the first with an access that the plan does not vouch for.
    #[inline(always)]
    pub fn take<S: Simd>(&mut self, simd: S, registers: &Rows, active: &Active, pending: &mut Bits) {
        let plan = self.plan;
        while let Some(chunk) = pending.first().map(|chunk| chunk % MAX_CHUNKS)
            && plan.all_offsets(simd, registers.get(plan.key, chunk), active.in_chunk(chunk), &mut self.offsets[chunk])
        {
            for (byte, first) in active.in_chunk(chunk).to_le_bytes().into_iter().zip((chunk * CHUNK..).step_by(8)) {
                let lanes = POSITIONS[usize::from(byte)] + u64::from_le_bytes([first as u8; 8]);
                self.lanes[self.count..][..8].copy_from_slice(&lanes.to_le_bytes());
                self.count += byte.count_ones() as usize;
            }
            pending.next();
        }
    }

    /// In order.
    #[inline(always)]
    pub fn lanes(&self) -> &[u8] {
        &self.lanes[..self.count]
    }

    /// Whether the last lane's element is no farther from the first's than in an array of pairs.
    #[inline(always)]
    pub fn are_near(&self) -> bool {
        let [first, .., last] = *self.lanes() else { return true };
        self.element(last).addr().wrapping_sub(self.element(first).addr()) <= 8 * usize::from(last - first)
    }

    #[inline(always)]
    pub fn element(&self, lane: u8) -> *mut u8 {
        // SAFETY: the rows are 256 words with no gaps, so any byte indexes them.
        self.plan.host.wrapping_add(unsafe { *self.offsets.as_ptr().cast::<u32>().add(lane.into()) } as usize)
    }
}
