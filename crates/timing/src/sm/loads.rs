//! Instructions whose results wait for answers from L2, which come between windows.

use smallvec::SmallVec;

use super::warp::{PENDING, ScoreboardEntry};
use super::{ActiveSm, Sm, WarpSlot};
use crate::family::Family;
use crate::kernel::{EntryId, FENCE_ENTRY};
use crate::time::Cycle;

#[derive(Default)]
pub struct PendingLoads {
    all: Vec<Load>,
    unused: Vec<usize>,
    /// Pairs of a request's number and a load's.
    awaited: Vec<(u64, usize)>,
}

struct Load {
    slot: WarpSlot,
    entries: SmallVec<[EntryId; 4]>,
    ready: Cycle,
    unanswered: usize,
}

impl PendingLoads {
    #[inline(always)]
    pub fn preload(&self) {
        softwarp_exec::preload(&self.awaited);
        softwarp_exec::preload(&self.unused);
        softwarp_exec::preload(&self.all);
    }

    /// Gives the time for the scoreboard: `ready`, or a [`PENDING`] mark if there are `requests` to wait for.
    #[inline(always)]
    pub fn add(&mut self, slot: WarpSlot, entries: &[EntryId], ready: Cycle, requests: &[u64]) -> Cycle {
        if requests.is_empty() || entries.is_empty() {
            return ready;
        }
        let load = Load { slot, entries: entries.into(), ready, unanswered: requests.len() };
        let number = self.unused.pop().unwrap_or(self.all.len());
        if number == self.all.len() {
            self.all.push(load)
        } else {
            self.all[number] = load
        }
        self.awaited.extend(requests.iter().map(|request| (*request, number)));
        PENDING | number as Cycle
    }
}

impl Sm {
    /// Keeps a warp from its next instruction until then, and until some requests have been answered. The stall is
    /// attributed to `op`.
    pub(super) fn stall_until(&mut self, slot: WarpSlot, ready: Cycle, requests: &[u64], op: u32) {
        let time = self.loads.add(slot, &[FENCE_ENTRY], ready, requests);
        let warp = self.warps.at(slot);
        warp.scoreboard[FENCE_ENTRY as usize] = ScoreboardEntry { time, op };
        warp.fenced = true;
    }
}

impl<F: Family> ActiveSm<'_, F> {
    pub(super) fn take_answers(&mut self) {
        if !self.sm.lsu.misses.take_answers(self.window.start) {
            return;
        }
        let PendingLoads { all, unused, awaited } = &mut self.sm.loads;
        let before = unused.len();
        awaited.retain(|&(request, number)| {
            let Some(answer) = self.sm.lsu.misses.answer(request) else { return true };
            let load = &mut all[number];
            (load.ready, load.unanswered) = (load.ready.max(answer), load.unanswered - 1);
            if load.unanswered == 0 {
                unused.push(number);
                self.sm.warps.at(load.slot).preload();
            }
            false
        });
        unused[before..]
            .iter()
            .for_each(|number| softwarp_exec::preload(&self.sm.warps.at(all[*number].slot).scoreboard));
        for at in before..unused.len() {
            self.complete(self.sm.loads.unused[at]);
        }
    }

    /// The warp may have exited, or overwritten the registers. Their entries then lack this load's mark, and stay.
    fn complete(&mut self, number: usize) {
        let Load { slot, ready, ref entries, .. } = self.sm.loads.all[number];
        let warp = self.sm.warps.at(slot);
        for id in entries {
            let entry = warp.scoreboard.get_mut(*id as usize).filter(|entry| entry.time == PENDING | number as Cycle);
            entry.into_iter().for_each(|entry| entry.time = ready);
        }
        self.family.complete_load(warp, PENDING | number as Cycle, ready);
        if warp.awaiting {
            self.prepare(slot, false);
        }
    }
}
