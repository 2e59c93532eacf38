//! Loads, stores, shuffles and fences, from their sub-core's queue into the memory pipeline.

use softwarp_memory::event::AccessEvent;

use super::{ActiveSm, WarpSlot};
use crate::family::Family;
use crate::kernel::{OPERAND_ENTRY, OpKind, TimedOp};
use crate::launch::TimedLaunch;
use crate::lsu::{Awaited, Lsu, LsuPath, LsuRequest};
use crate::time::Cycle;
use crate::trace::Detail;

const WORD_BYTES: u32 = 4;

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
            let number = u64::from(sm.index) * sm.warps.all.len() as u64 + sm.warps.number(slot) as u64;
            let mut request = LsuRequest::new(self.window.gpu, launch, path, number, op, now, tally);
            let (lanes, held) = (sm.warps.at(slot).lanes, sm.warps.at(slot).held_access.take());
            if let OpKind::Spill { word, action } = op.kind {
                let offset = u64::from(launch.spills + WORD_BYTES * word);
                sm.lsu.local(&mut request, (action, WORD_BYTES), lanes, |_| offset);
            } else {
                let event = held.as_deref().unwrap_or(&sm.port.event);
                traced_access(&mut sm.lsu, self.family, &mut request, event, op, sm.index);
            }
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

/// Makes an access, and gives its addresses to the trace if the launch has one.
#[inline(always)]
fn traced_access(
    lsu: &mut Lsu,
    family: &impl Family,
    request: &mut LsuRequest,
    event: &AccessEvent,
    op: &TimedOp,
    sm: u32,
) {
    let transactions =
        |request: &LsuRequest| request.accesses.iter().map(|access| access.counts.transactions).sum::<u64>();
    let before = (request.launch.detail == Detail::Whole).then(|| transactions(request));
    lsu.access(request, event, family);
    if let Some(before) = before {
        let (op, made) = (request.launch.kernel.accesses[op.access as usize], transactions(request) - before);
        request.recording.request(op, made, (request.now, sm), event);
    }
}
