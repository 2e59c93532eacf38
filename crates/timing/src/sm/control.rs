//! The end of a segment: branches, divergence, barriers and exits.

use softwarp_exec::stepping::Position;
use softwarp_report::Stall;

use super::{ActiveSm, Warp, WarpSlot};
use crate::family::Family;
use crate::kernel::{OpKind, TimedKernel};
use crate::log::Record;
use crate::tally::Tally;
use crate::time::{Clock, Cycle};

impl<F: Family> ActiveSm<'_, F> {
    /// Takes a warp to its next machine instruction. `last` is what it has just issued.
    #[inline(always)]
    pub(super) fn end_segment(&mut self, slot: WarpSlot, now: Cycle, last: OpKind) {
        self.end_segment_inlined(slot, now, last);
        // A part of the warp that has stopped may have completed a barrier.
        if self.family.take_partial_stop(self.sm.warps.at(slot)) {
            self.release_barriers(slot, now, true);
        }
    }

    #[inline(always)]
    fn end_segment_inlined(&mut self, slot: WarpSlot, now: Cycle, mut last: OpKind) {
        let (control, mut jumped) = (&self.window.gpu.control, false);
        loop {
            if self.sm.warps.at(slot).is_at_frontier() {
                self.sm.port.suspends = false;
                if let Err(hold) = self.catch_up(slot, now) {
                    return self.hold(slot, now, hold);
                }
            }
            let warp = self.sm.warps.at(slot);
            let (launch, tally) = (self.window.launch(warp.launch), &mut self.tallies[warp.launch]);
            let ops = &launch.kernel.ops;
            if F::HAS_EXEC && ops[warp.op as usize].sets_exec {
                warp.take_exec();
            }
            let end = warp.op;
            tally.ops[end as usize].counts.arrived += u64::from(warp.lanes.count_ones());
            if last == OpKind::Barrier {
                let block = self.sm.blocks.at(warp.block);
                block.barrier_free = block.barrier_free.max(now) + Cycle::from(control.barrier_warp_cycles);
                warp.delay(block.barrier_release(control), Stall::Barrier, end, tally);
            }
            let mut ended = warp.log.take();
            if let Record::Sleep { nanoseconds } = ended {
                warp.delay(now + Clock::of(self.window.gpu).cycles(nanoseconds), Stall::Sleeping, end, tally);
                ended = warp.log.take();
            }
            let Record::At { segment, lanes, diverged } = ended else {
                let block = self.sm.blocks.at(warp.block);
                (block.early_stops, block.running) = (block.early_stops - 1, block.running - 1);
                return match ended {
                    Record::Exited => self.exit(slot, now),
                    Record::Blocked => self.release_barriers(slot, now, last == OpKind::Barrier),
                    _ => unreachable!("the end of a segment has logged itself"),
                };
            };
            warp.op = launch.kernel.segments[segment as usize];
            let taken = ops[warp.op as usize].address != ops[end as usize].address;
            // Where the machine code has predicates in place of a branch, its warp never diverges.
            if last == OpKind::Branch {
                let switches = diverged || warp.lanes & lanes == 0;
                let jump = if taken { control.taken_branch_cycles } else { control.untaken_branch_cycles };
                let cycles = jump + if switches { control.divergence_cycles } else { 0 };
                warp.delay(now + Cycle::from(cycles), Stall::BranchResolving, end, tally);
                count_branch(tally, end, diverged, (warp.lanes, lanes), taken);
            }
            if last == OpKind::Barrier && warp.lanes & lanes == 0 {
                warp.left_at_barrier = Some((end, warp.lanes));
            }
            if warp.left_at_barrier.is_some() {
                skip_common_segment(warp, &launch.kernel, Position { segment, lanes });
            }
            (warp.lanes, jumped, last) = (lanes, jumped || taken, OpKind::End);
            // Even a loop of no instructions takes time.
            if ops[warp.op as usize].kind != OpKind::End || warp.op <= end {
                warp.delay(now + 1, Stall::BranchResolving, end, tally);
                return self.seated(slot).prepare(jumped);
            }
        }
    }

    #[inline(never)]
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
    #[inline(never)]
    fn release_barriers(&mut self, slot: WarpSlot, now: Cycle, has_latency: bool) {
        let number = self.sm.warps.at(slot).block;
        let block = self.sm.blocks.at(number);
        let (grid, control) = (&self.window.launch(block.launch).grid, &self.window.gpu.control);
        let time = block.barrier_release(control).max(now + Cycle::from(control.barrier_cycles));
        let time = if has_latency { time } else { now + 1 };
        if block.early_barriers > 0 {
            if block.running == 0 {
                block.early_barriers -= 1;
                self.resume_warps(number, time);
            }
        } else if block.early_stops == 0 {
            if block.running == 0 {
                block.stepped().preload_all();
            }
            if block.stepped().release_barriers(grid) {
                self.run_block_ahead(number, now);
                self.resume_warps(number, time);
            }
            let block = self.sm.blocks.at(number);
            if block.early_stops == 0 && !block.stepped().is_running() {
                self.sm.fail(slot, now, None);
            }
        }
    }

    /// Lets those of a block's warps go on that can. Until `time`, they count as waiting at a barrier.
    pub(super) fn resume_warps(&mut self, number: usize, time: Cycle) {
        let launch = self.window.launch(self.sm.blocks.at(number).launch);
        for index in 0..self.sm.blocks.at(number).slots.len() {
            let block = self.sm.blocks.at(number);
            let slot = block.slots[index];
            let warp = self.sm.warps.at(slot);
            if let Some(Position { segment, lanes }) = warp.log.take_resumption() {
                block.running += 1;
                warp.delay(time, Stall::Barrier, warp.op, &mut self.tallies[launch.slot]);
                (warp.op, warp.lanes, warp.left_at_barrier) = (launch.kernel.segments[segment as usize], lanes, None);
                self.prepare(slot, false);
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
fn skip_common_segment(warp: &mut Warp, kernel: &TimedKernel, Position { segment, lanes }: Position) {
    warp.left_at_barrier = warp.left_at_barrier.filter(|(_, waiting)| waiting & lanes == 0);
    let is_common =
        warp.left_at_barrier.is_some_and(|(barrier, _)| kernel.unskipped[segment as usize].contains(&barrier));
    let ops = kernel.ops[warp.op as usize..].iter().take_while(|op| op.kind != OpKind::End);
    if is_common && ops.clone().all(|op| !matches!(op.kind, OpKind::Barrier | OpKind::Asynchronous(_))) {
        warp.op += ops.count() as u32;
    }
}
