//! One instruction's issue.

use softwarp_exec::stepping::Hold;
use softwarp_report::Stall;

use super::{ActiveSm, WarpSlot};
use crate::family::Family;
use crate::kernel::{Execution, OpKind, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::LsuPath;
use crate::time::Cycle;

impl<'a, F: Family> ActiveSm<'a, F> {
    /// Takes the warp that a sub-core's scheduler chooses in this cycle.
    #[inline(always)]
    pub fn pick(&mut self, sub_core: usize, now: Cycle) -> Option<WarpSlot> {
        self.sm.sub_cores[sub_core].pick(now).map(|index| WarpSlot { sub_core: sub_core as u8, index: index as u8 })
    }

    /// Gives the op that has issued. `None` if it has to be tried again, or was only the end of a segment.
    #[inline(always)]
    pub fn issue(&mut self, slot: WarpSlot, now: Cycle) -> Option<&'a TimedOp> {
        self.sm.issued += 1;
        let mut seated = self.seated(slot);
        let (launch, ops) = (seated.launch, seated.ops);
        let op = &ops[seated.warp.op as usize];
        if op.is_plain && seated.warp.watched.is_none() {
            seated.count_issue(op, now);
            seated.warp.write(&op.first_writes, now + Cycle::from(op.cost.latency));
        } else {
            if op.kind == OpKind::End {
                seated.warp.delay(now, Stall::NotSelected, seated.warp.op, seated.tally);
                self.end_segment(slot, now, OpKind::End);
                return None;
            }
            if !self.begin_issue(slot, now, launch, op) {
                return None;
            }
            self.count_issue(slot, now, op);
            let result = F::dispatch(self, slot, now, launch, op);
            seated = self.seated(slot);
            seated.warp.write(launch.kernel.writes(op), result);
        }
        seated.warp.op += 1;
        if ops[seated.warp.op as usize].kind == OpKind::End {
            self.end_segment(slot, now, op.kind);
        } else {
            seated.prepare(false);
        }
        Some(op)
    }

    /// Sees that an op has its constant and has executed, and says whether it issues.
    #[inline(always)]
    fn begin_issue(&mut self, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, op: &TimedOp) -> bool {
        let (warp, tally) = (self.sm.warps.at(slot), &mut self.tallies[launch.slot]);
        if let Some((space, offset)) = op.constant {
            let arrival =
                self.sm.lsu.constants.read(launch.constant_base(space) + u64::from(offset), now, &mut tally.sm);
            if arrival > now {
                warp.delay(now, Stall::NotSelected, warp.op, tally);
                warp.delay(arrival, Stall::ImcMiss, warp.op, tally);
                self.prepare(slot, false);
                return false;
            }
        }
        if op.execution != Execution::Lazy && warp.is_at_frontier() {
            self.sm.port.suspends = matches!(op.kind, OpKind::TEST) && self.begin_test(slot, now);
            return self.catch_up(slot, now).map_err(|hold| self.hold(slot, now, hold)).is_ok();
        }
        true
    }

    /// Counts an op, and the stalls from when its warp was ready until the warp's next op may issue.
    #[inline(always)]
    fn count_issue(&mut self, slot: WarpSlot, now: Cycle, op: &TimedOp) {
        let mut seated = self.seated(slot);
        if F::HAS_EXEC && op.sets_exec {
            seated.warp.take_exec();
        }
        let (ready, throttled) = (seated.warp.ready, seated.count_issue(op, now));
        if seated.warp.watched.is_some() {
            self.trace_issue(slot, [ready, ready + throttled, now], op);
            seated = self.seated(slot);
        }
        if op.cost.pause > 1 {
            seated.warp.delay(now + Cycle::from(op.cost.pause), op.cost.awaited_as, seated.warp.op, seated.tally);
        }
    }

    #[cold]
    fn trace_issue(&mut self, slot: WarpSlot, [ready, unthrottled, now]: [Cycle; 3], op: &TimedOp) {
        let warp = self.sm.warps.at(slot);
        let Some(&watched) = warp.watched.as_deref() else { return };
        let (recording, lanes) =
            (&mut self.tallies[warp.launch].recording, if F::HAS_EXEC { warp.exec } else { warp.lanes });
        recording.phase(watched, ready..unthrottled, Some(op.cost.throttled_as), warp.op, lanes);
        recording.phase(watched, unthrottled..now, Some(Stall::NotSelected), warp.op, lanes);
        recording.phase(watched, now..now + 1, None, warp.op, lanes);
        let left = &mut self.sm.blocks.watched_issues[warp.launch].1;
        *left = left.saturating_sub(1);
        if *left == 0 {
            (warp.watched, recording.is_cut) = (None, true);
        }
    }

    /// [`Family::dispatch`] where the scoreboard holds all results.
    #[inline(always)]
    pub fn dispatch(&mut self, slot: WarpSlot, now: Cycle, launch: &TimedLaunch, op: &TimedOp, path: LsuPath) -> Cycle {
        match op.kind {
            OpKind::Access | OpKind::Spill { .. } | OpKind::Shuffle => {
                let (ready, awaited) = self.access(slot, now, launch, op, path);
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
