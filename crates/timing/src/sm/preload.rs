//! Brings what a window will use into the host's cache.
//!
//! A GPU's SMs together far outgrow that cache, so each starts every window cold. A miss takes the host as long as
//! several issues, but many that are asked for together take little longer than one.

use smallvec::SmallVec;
use softwarp_exec::{Bits, preload};

use super::{ActiveSm, Sm, WarpSlot};
use crate::family::Family;

/// A warp with no more records than this is likely to execute in the window.
const FEW_RECORDS: usize = 4;

impl Sm {
    #[inline(always)]
    pub(super) fn preload_parts(&self) {
        preload(std::slice::from_ref(self));
        self.sub_cores.iter().for_each(|sub_core| sub_core.preload(self.warps.per_sub_core));
        self.lsu.misses.preload();
        if !self.lsu.misses.departed.is_empty() {
            self.loads.preload();
        }
    }
}

impl<F: Family> ActiveSm<'_, F> {
    /// For those that can issue in the window. Each round asks for what the round before has the addresses of.
    #[inline(always)]
    pub(super) fn preload_warps(&mut self) {
        let (sm, mut slots) = (&mut *self.sm, SmallVec::<[WarpSlot; 64]>::new());
        for (sub_core, number) in sm.sub_cores.iter().zip(0..) {
            slots.extend(
                Bits(sub_core.ready_by(self.window.end)).map(|index| WarpSlot { sub_core: number, index: index as u8 }),
            );
        }
        slots.iter().for_each(|slot| sm.warps.at(*slot).preload());
        slots.retain(|slot| {
            let warp = sm.warps.at(*slot);
            preload(&warp.scoreboard);
            warp.log.preload();
            sm.instructions.preload(slot.sub_core.into(), warp.line);
            warp.frontier.is_running && warp.log.left() <= FEW_RECORDS
        });
        if !self.family.runs_ahead() {
            return;
        }
        for contents in [false, true] {
            for slot in &slots {
                let warp = sm.warps.at(*slot);
                sm.blocks.at(warp.block).stepped().preload(warp.index, contents);
            }
        }
    }
}
