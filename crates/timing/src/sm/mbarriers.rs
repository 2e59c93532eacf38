//! `mbarrier.try_wait`, which suspends a warp until the phase is complete or a time limit has passed.
//!
//! A suspended warp stays with its scheduler, which has the limit as its time. A change of the phase moves that forward.

use softwarp_report::Stall;

use super::{ActiveSm, WarpSlot};
use crate::family::Family;
use crate::time::{Clock, Cycle};

pub struct Suspended {
    slot: WarpSlot,
    /// The mbarrier's address, and the parity of the phase that is not complete.
    barrier: u32,
    phase: Option<u32>,
}

impl<F: Family> ActiveSm<'_, F> {
    pub(super) fn suspend(&mut self, slot: WarpSlot, now: Cycle, barrier: u32) {
        let (gpu, warp) = (self.window.gpu, self.sm.warps.at(slot));
        let limit = now + 1 + Clock::of(gpu).cycles(gpu.asynchronous.suspend_ns);
        let (limit, launch) = (*warp.suspended_until.get_or_insert(limit), self.window.launch(warp.launch));
        // Other blocks' arrivals come between windows.
        let next_try = if launch.grid.uses_clusters() { limit.min(self.window.end) } else { limit };
        let (block, claims) = (self.sm.blocks.at(warp.block), &launch.kernel.ops[warp.op as usize].claims);
        let phase = block.stepped().phase(barrier);
        block.suspended.push(Suspended { slot, barrier, phase });
        self.sm.sub_cores[usize::from(slot.sub_core)].enqueue(slot.index.into(), next_try, claims, true);
    }

    /// For when a warp's test is about to execute. Says whether it may be suspended.
    #[cold]
    pub(super) fn begin_test(&mut self, slot: WarpSlot, now: Cycle) -> bool {
        let warp = self.sm.warps.at(slot);
        let Some(limit) = warp.suspended_until else { return true };
        warp.delay(now, Stall::Barrier, warp.op, &mut self.tallies[warp.launch]);
        self.sm.blocks.at(warp.block).suspended.retain(|suspended| suspended.slot != slot);
        now < limit
    }

    /// Lets those of a block's suspended warps try again at `time` whose phases have changed.
    pub(super) fn wake(&mut self, number: usize, time: Cycle) {
        let block = self.sm.blocks.at(number);
        let ops = &self.window.launch(block.launch).kernel.ops;
        let Some(stepped) = &block.stepped else { return };
        let has_changed = |suspended: &mut Suspended| stepped.phase(suspended.barrier) != suspended.phase;
        for Suspended { slot, .. } in block.suspended.extract_if(.., has_changed) {
            let sub_core = &mut self.sm.sub_cores[usize::from(slot.sub_core)];
            sub_core.remove(slot.index.into());
            sub_core.enqueue(slot.index.into(), time, &ops[self.sm.warps.at(slot).op as usize].claims, false);
        }
    }
}
