//! The accesses of several chunks as one list. The host mispredicts the end of each loop over some lanes, so one loop
//! for a gang costs much less than one for each chunk.

use super::plan::AccessPlan;
use crate::lanes::{Active, Bits, CHUNK, MAX_CHUNKS};
use crate::registers::{Row, Rows};
use crate::vector::unit::{SimdUnit, positions_of_bits};

/// Every element that it lists is one that its plan has found valid.
pub struct Scattered<'a> {
    plan: &'a AccessPlan,
    offsets: [Row; MAX_CHUNKS],
    lanes: [u8; MAX_CHUNKS * CHUNK],
    count: usize,
}

impl<'a> Scattered<'a> {
    #[inline(always)]
    pub fn new(plan: &'a AccessPlan) -> Self {
        Self { plan, offsets: [Row::ZERO; _], lanes: [0; _], count: 0 }
    }

    /// Takes chunks out of `pending` up to the first with an access that the plan does not vouch for.
    #[inline(always)]
    pub(crate) fn take<S: SimdUnit>(&mut self, simd: S, registers: &Rows, active: &Active, pending: &mut Bits) {
        let plan = self.plan;
        while let Some(chunk) = pending.first().map(|chunk| chunk % MAX_CHUNKS)
            && plan.all_offsets(simd, registers.get(plan.key, chunk), active.in_chunk(chunk), &mut self.offsets[chunk])
        {
            let room = self.lanes[self.count..].first_chunk_mut().expect("each chunk is taken once");
            positions_of_bits::<S>(active.in_chunk(chunk), (chunk * CHUNK) as u8, room);
            self.count += active.in_chunk(chunk).count_ones() as usize;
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
