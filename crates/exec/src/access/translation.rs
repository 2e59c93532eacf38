//! Checks the global addresses of a stepped warp's access, and translates them to physical and host addresses.

use std::ops::Range;

use softwarp_ir::{Action, Space};
use softwarp_memory::event::{AccessEvent, MAX_LANES};

use super::{PartialWord, by_lane, prefetch, spaces};
use crate::lanes::{Bits, CHUNK};
use crate::step::{Context, Outcome, Step};

const WARPS_AHEAD: usize = 2;

/// An empty range, which `widen` turns into the first range that is added.
pub(super) const NOWHERE: Range<u64> = Range { start: u64::MAX, end: 0 };

pub(super) fn widen(range: &mut Range<u64>, more: &Range<u64>) {
    *range = range.start.min(more.start)..range.end.max(more.end);
}

pub struct Translation {
    /// Some lane's word lies partly outside its allocation. The contents of memory then decide whether that is valid.
    pub overhangs: bool,
    /// For each global lane, its host address minus its physical one.
    to_host: [usize; MAX_LANES],
    /// Covers the physical addresses of the global lanes' allocations.
    pub(super) reach: Range<u64>,
}

impl Default for Translation {
    fn default() -> Self {
        Self { overhangs: false, to_host: [0; _], reach: NOWHERE }
    }
}

impl Translation {
    /// Fills in the event's physical addresses, for the lanes of one allocation at a time.
    #[inline(always)]
    pub(super) fn translate(&mut self, context: &mut Context, step: &Step, event: &mut AccessEvent) -> Outcome {
        let (action, lanes) = (event.kind.action, &mut event.lanes);
        let (physical, addresses) = (lanes.physical.as_chunks_mut::<CHUNK>().0, lanes.addresses.as_chunks().0);
        physical.iter_mut().zip(addresses).take(context.chunks).for_each(|(to, from)| *to = *from);
        let (physical, bytes, mut left) = (&mut lanes.physical, u64::from(lanes.access.bytes), lanes.global);
        (self.overhangs, self.reach) = (false, NOWHERE);
        let misaligned = if lanes.access.unaligned { 0 } else { bytes - 1 };
        while let Some(first) = Bits(left).first() {
            let span = spaces::span(context, step.site, Space::Global, physical[first]);
            let limit = if action == Action::Read { span.readable } else { span.writable };
            let offsets = (limit + 1).saturating_sub(if lanes.access.partial { 1 } else { bytes });
            let outside = |address: u64| address.wrapping_sub(span.start) >= offsets || address & misaligned != 0;
            let shift = span.physical.wrapping_sub(span.start);
            let to_host = span.host.expose_provenance().wrapping_sub(span.physical as usize);
            widen(&mut self.reach, &(span.physical..span.physical + span.readable));
            let count = if left == u64::MAX { MAX_LANES } else { CHUNK };
            let whole = &mut physical[..count];
            if left == u64::MAX >> (MAX_LANES - count)
                && !whole.iter().fold(false, |any, address| any | outside(*address))
            {
                whole.iter_mut().for_each(|address| *address = address.wrapping_add(shift));
                self.to_host[..count].fill(to_host);
                // The block's next warps most likely take what follows.
                let ahead =
                    (whole[0] as usize).wrapping_add(to_host).wrapping_add(WARPS_AHEAD * count * bytes as usize);
                [0, 64]
                    .into_iter()
                    .for_each(|offset| prefetch(std::ptr::without_provenance(ahead.wrapping_add(offset))));
                break;
            }
            if outside(physical[first])
                && let Some(word) = PartialWord::find(context, step, first, (Space::Global, physical[first]))
            {
                (physical[first], self.overhangs, left) = (word.physical, true, left ^ 1 << first);
                continue;
            }
            if outside(physical[first]) {
                if context.setup.bad_accesses.is_none() && !context.is_forgiven(step, first) {
                    by_lane::check(context, step, first, (Space::Global, physical[first]))?;
                    unreachable!("an access outside its allocation is a fault");
                }
                // The step's handler leaves it out.
                (lanes.global, left) = (lanes.global ^ 1 << first, left ^ 1 << first);
            }
            for lane in Bits(left) {
                if !outside(physical[lane]) {
                    (physical[lane], self.to_host[lane]) = (physical[lane].wrapping_add(shift), to_host);
                    left ^= 1 << lane;
                }
            }
        }
        Ok(())
    }

    /// The host's address for a physical one in a global lane's allocation.
    #[inline(always)]
    pub(super) fn host(&self, lane: usize, physical: u64) -> usize {
        (physical as usize).wrapping_add(self.to_host[lane])
    }
}
