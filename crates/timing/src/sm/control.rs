//! The end of a segment: branches, divergence, barriers and exits.

use softwarp_exec::stepping::{Next, Position};
use softwarp_report::Stall;

use super::{ActiveSm, WarpSlot};
use crate::family::{BlockInGrid, Family};
use crate::kernel::OpKind;
use crate::time::{Clock, Cycle};

impl<F: Family> ActiveSm<'_, F> {
    /// Takes a warp to its next machine instruction. `last` is what it has just issued.
    #[inline(never)]
    pub(super) fn end_segment(&mut self, slot: WarpSlot, now: Cycle, last: OpKind) {
        self.window.vector_unit.vectorize(
            #[inline(always)]
            || self.end_segment_inlined(slot, now, last),
        );
        // A part of the warp that has stopped may have completed a barrier.
        if self.family.take_partial_stop(self.sm.warps.at(slot)) {
            self.release_barriers(slot, now, true);
        }
    }

    #[inline(always)]
    fn end_segment_inlined(&mut self, slot: WarpSlot, now: Cycle, mut last: OpKind) {
        let (control, mut jumped) = (&self.window.gpu.control, false);
        loop {
            let warp = self.sm.warps.at(slot);
            let (launch, tally) = (self.window.launch(warp.launch), &mut self.tallies[warp.launch]);
            let (block, ops) = (self.sm.blocks.at(warp.block), &launch.kernel.ops);
            self.sm.port.clock = now;
            let in_grid = BlockInGrid { stepped: &mut block.stepped, grid: &launch.grid };
            let ended = match self.family.end_segment(warp, in_grid, &mut self.sm.port) {
                Ok(ended) => ended,
                Err(hold) => return self.hold(slot, now, hold),
            };
            let end = warp.op;
            if last == OpKind::Barrier {
                block.barrier_free = block.barrier_free.max(now) + Cycle::from(control.barrier_warp_cycles);
                warp.delay(block.barrier_release(control), Stall::Barrier, end, tally);
            }
            if ended.sleep_nanoseconds > 0 {
                let sleep = Clock::of(self.window.gpu).cycles(ended.sleep_nanoseconds);
                warp.delay(now + sleep, Stall::Sleeping, end, tally);
            }
            let Position { segment, lanes } = match ended.next {
                Next::At(position) => position,
                Next::Blocked => return self.release_barriers(slot, now, last == OpKind::Barrier),
                Next::Exited => return self.exit(slot, now),
            };
            warp.op = launch.kernel.segments[segment as usize];
            let taken = ops[warp.op as usize].address != ops[end as usize].address;
            // Where the machine code has predicates in place of a branch, its warp never diverges.
            if last == OpKind::Branch {
                let switches = ended.diverged || warp.lanes & lanes == 0;
                let jump = if taken { control.taken_branch_cycles } else { control.untaken_branch_cycles };
                let cycles = jump + if switches { control.divergence_cycles } else { 0 };
                warp.delay(now + Cycle::from(cycles), Stall::BranchResolving, end, tally);
                tally.ops[end as usize].counts.divergent += u64::from(ended.diverged);
            }
            (warp.lanes, jumped, last) = (lanes, jumped || taken, OpKind::End);
            // Even a loop of no instructions takes time.
            if ops[warp.op as usize].kind != OpKind::End || warp.op <= end {
                warp.delay(now + 1, Stall::BranchResolving, end, tally);
                return self.prepare(slot, jumped);
            }
        }
    }

    fn exit(&mut self, slot: WarpSlot, now: Cycle) {
        let warp = self.sm.warps.at(slot);
        self.tallies[warp.launch].sm.warp_cycles += now + 1 - warp.started;
        let number = warp.block;
        self.sm.blocks.at(number).live -= 1;
        if self.sm.blocks.at(number).live == 0 {
            self.retire(number, now + 1)
        } else {
            self.release_barriers(slot, now, true)
        }
    }

    /// For when the warp in `slot` has stopped running. A warpgroup meets with no instruction, and so with no latency.
    fn release_barriers(&mut self, slot: WarpSlot, now: Cycle, has_latency: bool) {
        let number = self.sm.warps.at(slot).block;
        let block = self.sm.blocks.at(number);
        if block.stepped.release_barriers(&self.window.launch(block.launch).grid) {
            let control = &self.window.gpu.control;
            let time = block.barrier_release(control).max(now + Cycle::from(control.barrier_cycles));
            self.resume_warps(number, now, if has_latency { time } else { now + 1 });
        }
        if !self.sm.blocks.at(number).stepped.is_running() {
            self.sm.fail(slot, now, None);
        }
    }

    /// Lets those of a block's warps go on that can. Until `time`, they count as waiting at a barrier.
    pub(super) fn resume_warps(&mut self, number: usize, now: Cycle, time: Cycle) {
        for index in 0..self.sm.blocks.at(number).slots.len() {
            let block = self.sm.blocks.at(number);
            let (launch, slot) = (self.window.launch(block.launch), block.slots[index]);
            let warp = self.sm.warps.at(slot);
            match self.family.resume(warp, BlockInGrid { stepped: &mut block.stepped, grid: &launch.grid }) {
                Ok(Some(Position { segment, lanes })) => {
                    warp.delay(time, Stall::Barrier, warp.op, &mut self.tallies[launch.slot]);
                    (warp.op, warp.lanes) = (launch.kernel.segments[segment as usize], lanes);
                    self.prepare(slot, false);
                }
                Ok(None) => {}
                Err(fault) => self.sm.fail(slot, now, Some(fault)),
            }
        }
    }
}
