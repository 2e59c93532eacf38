//! One instruction's issue.

use softwarp_exec::stepping::Hold;
use softwarp_report::Stall;

use super::{ActiveSm, WarpSlot};
use crate::family::{BlockInGrid, Family};
use crate::kernel::{OpKind, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::LsuPath;
use crate::time::{Cycle, TICKS};

impl<'a, F: Family> ActiveSm<'a, F> {
    /// Takes the warp that a sub-core's scheduler chooses in this cycle.
    #[inline(always)]
    pub fn pick(&mut self, sub_core: usize, now: Cycle) -> Option<WarpSlot> {
        self.sm.sub_cores[sub_core].pick(now).map(|index| WarpSlot { sub_core: sub_core as u8, index: index as u8 })
    }

    /// Gives the op that has issued. `None` if it has to be tried again, or was only the end of a segment.
    #[inline(always)]
    pub fn issue(&mut self, slot: WarpSlot, now: Cycle) -> Option<&'a TimedOp> {
        let warp = self.sm.warps.at(slot);
        let (launch, tally) = (self.window.launch(warp.launch), &mut self.tallies[warp.launch]);
        let (number, op) = (warp.op, &launch.kernel.ops[warp.op as usize]);
        if op.kind == OpKind::End {
            warp.delay(now, Stall::NotSelected, number, tally);
            self.end_segment(slot, now, OpKind::End);
            return None;
        }
        if let Some((space, offset)) = op.constant {
            let arrival =
                self.sm.lsu.constants.read(launch.constant_base(space) + u64::from(offset), now, &mut tally.sm);
            if arrival > now {
                warp.delay(now, Stall::NotSelected, number, tally);
                warp.delay(arrival, Stall::ImcMiss, number, tally);
                self.prepare(slot, false);
                return None;
            }
        }
        if op.executes {
            (self.sm.port.clock, self.sm.port.suspends) =
                (now, matches!(op.kind, OpKind::TEST) && self.begin_test(slot, now));
            let warp = self.sm.warps.at(slot);
            let block = BlockInGrid { stepped: &mut self.sm.blocks.at(warp.block).stepped, grid: &launch.grid };
            if let Err(hold) = self.family.execute(warp, op, block, &mut self.sm.port) {
                self.hold(slot, now, hold);
                return None;
            }
        }
        let pipes_free = self.sm.sub_cores[usize::from(slot.sub_core)].occupy(&op.cost, now);
        self.count_issue(slot, now, launch, op, pipes_free);

        let result = F::dispatch(self, slot, now, launch, op);
        let warp = self.sm.warps.at(slot);
        warp.write(launch.kernel.writes(op), result);
        warp.op += 1;
        if launch.kernel.ops[warp.op as usize].kind == OpKind::End {
            self.end_segment(slot, now, op.kind);
        } else {
            self.prepare(slot, false);
        }
        Some(op)
    }

    /// Counts an op, and the stalls from when its warp was ready until the warp's next op may issue.
    #[inline(always)]
    fn count_issue(&mut self, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, op: &TimedOp, pipes_free: Cycle) {
        let lanes = F::active_lanes(self.sm, slot);
        let (warp, tally) = (self.sm.warps.at(slot), &mut self.tallies[launch.slot]);
        let (number, mut unthrottled) = (warp.op, warp.ready);
        if now > warp.ready {
            // Another warp's turn in the pipe begins with its issue cycle, which counts as not selected.
            let (waited, busy) =
                (pipes_free.min(now).saturating_sub(warp.ready), u64::from(op.cost.busy[0].1.max(op.cost.reading)));
            let throttled = match op.cost.throttled_as {
                Stall::MathPipeThrottle if busy <= TICKS => 0,
                Stall::MathPipeThrottle => (waited * (busy - TICKS)).div_ceil(busy),
                _ => waited,
            };
            unthrottled += throttled;
            tally.stall(number, op.cost.throttled_as, throttled);
            tally.stall(number, Stall::NotSelected, now - warp.ready - throttled);
        }
        let counts = &mut tally.ops[number as usize].counts;
        counts.instructions += 1;
        counts.lanes += u64::from(lanes.count_ones());
        if op.guard.is_some() && op.executes && op.kind != OpKind::Branch {
            let block = BlockInGrid { stepped: &mut self.sm.blocks.at(warp.block).stepped, grid: &launch.grid };
            counts.switched_off += u64::from((lanes & !self.family.enabled_lanes(warp, block)).count_ones());
        }
        self.sm.issued += 1;
        if let Some(watched) = warp.watched {
            tally.recording.phase(watched, warp.ready..unthrottled, Some(op.cost.throttled_as), number, lanes);
            tally.recording.phase(watched, unthrottled..now, Some(Stall::NotSelected), number, lanes);
            tally.recording.phase(watched, now..now + 1, None, number, lanes);
            let left = &mut self.sm.blocks.watched_issues[launch.slot].1;
            *left = left.saturating_sub(1);
            if *left == 0 {
                (warp.watched, tally.recording.is_cut) = (None, true);
            }
        }
        (warp.issued, warp.ready) = (now, now + 1);
        warp.delay(now + Cycle::from(op.cost.pause), op.cost.awaited_as, number, tally);
    }

    /// [`Family::dispatch`] where the scoreboard holds all results.
    #[inline(always)]
    pub fn dispatch(&mut self, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, op: &TimedOp) -> Cycle {
        match op.kind {
            OpKind::Access | OpKind::Spill { .. } | OpKind::Shuffle => {
                let (ready, awaited) = self.access(slot, now, launch, op, LsuPath::default());
                self.sm.loads.add(slot, launch.kernel.writes(op), ready, &awaited)
            }
            OpKind::Asynchronous(work) => self.asynchronous(slot, now, launch, op, work),
            OpKind::Fence { is_device_wide } => self.fence(slot, now, is_device_wide),
            OpKind::FixedLatency | OpKind::Branch | OpKind::Barrier | OpKind::End => now + Cycle::from(op.cost.latency),
        }
    }

    /// For a warp that cannot execute its op now. Unless it has failed, the op takes effect after the window.
    #[cold]
    pub(super) fn hold(&mut self, slot: WarpSlot, now: Cycle, hold: Hold) {
        let reason = match hold {
            Hold::Commit => Stall::LongScoreboard,
            Hold::Exclusive => Stall::Misc,
            Hold::Phase(barrier) => return self.suspend(slot, now, barrier),
            Hold::Fault(fault) => return self.sm.fail(slot, now, Some(fault)),
        };
        self.sm.held.push(slot);
        let warp = self.sm.warps.at(slot);
        warp.delay(self.window.end, reason, warp.op, &mut self.tallies[warp.launch]);
        self.prepare(slot, false);
    }
}
