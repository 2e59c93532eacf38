//! Loads, stores, shuffles and fences, from their sub-core's queue into the memory pipeline.

use super::{ActiveSm, WarpSlot};
use crate::family::Family;
use crate::kernel::{OPERAND_ENTRY, OpKind, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::{Awaited, LsuPath, LsuRequest};
use crate::time::Cycle;

impl<F: Family> ActiveSm<'_, F> {
    /// Sends an instruction down the memory pipeline. Its result is ready at the time given, once the requests to L2
    /// that are given have been answered too.
    #[inline(always)]
    pub fn access(
        &mut self,
        slot: WarpSlot,
        now: Cycle,
        launch: &TimedLaunch,
        op: &TimedOp,
        path: LsuPath,
    ) -> (Cycle, Awaited) {
        let (sm, tally) = (&mut *self.sm, &mut self.tallies[launch.slot]);
        // It reserves the pipeline from now, so as to leave no gap there. The rest of its wait in the queue is `late`.
        let dequeued = sm.sub_cores[usize::from(slot.sub_core)].queue(path.to_lds, &op.cost, now);
        let late = dequeued.saturating_sub(sm.lsu.drained(path).max(now));
        let result = if op.kind == OpKind::Shuffle {
            let last = sm.lsu.use_shared_banks(path.compute_unit, now, 1, &mut tally.sm);
            (last + late + Cycle::from(op.cost.latency), Awaited::new())
        } else {
            let mut request = LsuRequest::new(self.window.gpu, launch, path, op, now, tally);
            sm.lsu.access(&mut request, &mut sm.warps.at(slot).log, &sm.port.event);
            let paced = Cycle::from(request.wavefronts * self.window.gpu.shared.wavefront_cycles);
            sm.sub_cores[usize::from(slot.sub_core)].keep_queue(path.to_lds, dequeued + paced);
            let last = dequeued + paced.saturating_sub(self.window.gpu.shared.wavefront_cycles.into());
            ((request.ready + late).max(last + request.latency), request.awaited)
        };
        if op.holds_operands {
            sm.warps.at(slot).write(&[OPERAND_ENTRY], dequeued + Cycle::from(self.window.gpu.l1.operand_cycles));
        }
        sm.sub_cores[usize::from(slot.sub_core)].queue_until(path.to_lds, sm.lsu.drained(path).max(dequeued + 1));
        sm.lsu.misses.depart(self.window.end);
        result
    }

    #[inline(never)]
    pub(super) fn fence(&mut self, slot: WarpSlot, now: Cycle, is_device_wide: bool) -> Cycle {
        let (sm, path) = (&mut *self.sm, LsuPath::default());
        let drained = sm.lsu.drained(path).max(now) + Cycle::from(self.window.gpu.shared.latency_cycles);
        let request = is_device_wide.then(|| sm.lsu.fence(path.compute_unit, now, sm.warps.at(slot).launch));
        let op = sm.warps.at(slot).op;
        sm.stall_until(slot, drained, request.as_slice(), op);
        sm.lsu.misses.depart(self.window.end);
        now + 1
    }
}
