//! The end of a segment: branches, divergence, barriers and exits.

use softwarp_exec::stepping::{Next, Position};
use softwarp_report::Stall;

use super::{ActiveSm, Warp, WarpSlot};
use crate::family::{BlockInGrid, Family};
use crate::kernel::{OpKind, TimedKernel};
use crate::tally::Tally;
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
            (self.sm.port.clock, self.sm.port.suspends) = (now, false);
            let in_grid = BlockInGrid { stepped: &mut block.stepped, grid: &launch.grid };
            let ended = match self.family.end_segment(warp, in_grid, &mut self.sm.port) {
                Ok(ended) => ended,
                Err(hold) => return self.hold(slot, now, hold),
            };
            let end = warp.op;
            tally.ops[end as usize].counts.arrived += u64::from(warp.lanes.count_ones());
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
                count_branch(tally, end, ended.diverged, (warp.lanes, lanes), taken);
            }
            if last == OpKind::Barrier && warp.lanes & lanes == 0 {
                warp.left_at_barrier = Some((end, warp.lanes));
            }
            if warp.left_at_barrier.is_some() {
                run_ahead(warp, &launch.kernel, Position { segment, lanes });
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
                    warp.left_at_barrier = None;
                    (warp.op, warp.lanes) = (launch.kernel.segments[segment as usize], lanes);
                    self.prepare(slot, false);
                }
                Ok(None) => {}
                Err(fault) => self.sm.fail(slot, now, Some(fault)),
            }
        }
    }
}

/// For the branch before the op `end`. Of the lanes `before` it, those in `after` go on, and have `taken` it or not.
#[inline(always)]
fn count_branch(tally: &mut Tally, end: u32, diverged: bool, (before, after): (u64, u64), taken: bool) {
    let counts = &mut tally.ops[end as usize].counts;
    let untaken = match (diverged, taken) {
        (true, true) => before & !after,
        (true, false) => before & after,
        (false, _) if taken => 0,
        (false, _) => before,
    };
    counts.switched_off += u64::from(untaken.count_ones());
    if diverged {
        // Each side issues the BSYNC at which they meet, or its own EXIT.
        counts.divergent += 1;
        counts.instructions += 1;
        counts.lanes += u64::from((before & !after).count_ones());
    }
}

/// A barrier waits for all of a warp's lanes, so those that a branch has sent past it run on alone. A card keeps them
/// until the others catch up, and issues what both have to pass only once. So such a segment takes no time here.
#[cold]
fn run_ahead(warp: &mut Warp, kernel: &TimedKernel, Position { segment, lanes }: Position) {
    warp.left_at_barrier = warp.left_at_barrier.filter(|(_, waiting)| waiting & lanes == 0);
    let is_common =
        warp.left_at_barrier.is_some_and(|(barrier, _)| kernel.unskipped[segment as usize].contains(&barrier));
    let ops = kernel.ops[warp.op as usize..].iter().take_while(|op| op.kind != OpKind::End);
    if is_common && ops.clone().all(|op| !matches!(op.kind, OpKind::Barrier | OpKind::Asynchronous(_))) {
        warp.op += ops.count() as u32;
    }
}
