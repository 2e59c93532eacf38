//! The order that barriers, fences and waits give.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_exec::Bits;
use softwarp_exec::observe::CHUNK;
use softwarp_ir::{BarrierOp, Op};

use super::StepCheck;
use crate::clock::{Clock, Tick};
use crate::order::WarpLanes;

#[derive(Default)]
pub struct Barriers {
    by_number: Vec<Barrier>,
    /// For each warp, the lanes that have arrived at the cluster's barrier an odd number of times.
    odd_rounds: FxHashMap<usize, u64>,
    /// On AMD: what the waves knew at their atomics.
    pub atomics: Clock,
}

#[derive(Default)]
struct Barrier {
    waiting: Vec<WarpLanes>,
    /// What all that ever arrived without waiting knew.
    passed: Clock,
}

impl StepCheck<'_, '_> {
    /// Gives the tick that covers what the block has done so far, and no more.
    pub(super) fn mark_time(&self) -> Tick {
        let history = &mut self.lock().history;
        history.advance() - 1
    }

    /// Splits a subset by the value of an operand.
    pub(super) fn split(&mut self, subset: WarpLanes, operand: usize) -> SmallVec<[(WarpLanes, u64); 2]> {
        let slot = self.step.sources()[operand];
        let first = subset.warp * self.order.warp_size - self.context.first_thread();
        let mut parts = SmallVec::<[(WarpLanes, u64); 2]>::new();
        for lane in Bits(subset.lanes).take(if slot.is_uniform() { 1 } else { 2 * CHUNK }) {
            let (value, lanes) = (
                self.context.register(slot, first + lane).into(),
                if slot.is_uniform() { subset.lanes } else { 1 << lane },
            );
            match parts.iter_mut().find(|(_, known)| *known == value) {
                Some((part, _)) => part.lanes |= lanes,
                None => parts.push((WarpLanes { lanes, ..subset }, value)),
            }
        }
        parts
    }

    pub(super) fn at_cluster_barrier(&mut self, subset: WarpLanes, arrives: bool) {
        let (now, mut state) = (self.mark_time(), self.lock());
        let odd = self.barriers.odd_rounds.entry(subset.warp).or_default();
        *odd ^= if arrives { subset.lanes } else { 0 };
        let rounds = state.clusters.of(&self.order.actor, self.storage).arrived.iter_mut().zip([!*odd, *odd]);
        for (arrived, lanes) in rounds.filter(|(_, lanes)| subset.lanes & lanes != 0) {
            let part = WarpLanes { lanes: subset.lanes & lanes, ..subset };
            if arrives { arrived.join(&self.order.release(part, now)) } else { self.order.acquire(part, arrived) }
        }
    }

    pub(super) fn arrive(&mut self) {
        if self.step.op == Op::Barrier(BarrierOp::Warpgroup) {
            return;
        }
        for subset in self.subsets(self.context.enabled_lanes()) {
            let threads = self.context.register(self.step.sources()[1], self.first_lane(subset));
            // The engine refuses any other number.
            for (subset, number) in self.split(subset, 0).into_iter().filter(|(_, number)| *number < 16) {
                self.come_to_barrier(subset, number == 0 && threads == 0);
                let released = (self.step.op == Op::Barrier(BarrierOp::Arrive))
                    .then(|| self.order.release(subset, self.mark_time()));
                let barriers = &mut self.barriers.by_number;
                barriers.resize_with(barriers.len().max(number as usize + 1), Barrier::default);
                match released {
                    Some(released) => barriers[number as usize].passed.join(&released),
                    None => barriers[number as usize].waiting.push(subset),
                }
            }
        }
    }

    /// The first lanes that pass a barrier complete it for all that wait there.
    pub(super) fn pass(&mut self) {
        for subset in self.subsets(self.context.active_lanes()) {
            self.arrivals.release(subset);
            let holds_it = |barrier: &Barrier| {
                barrier.waiting.iter().any(|other| other.warp == subset.warp && other.lanes & subset.lanes != 0)
            };
            if let Some(number) = self.barriers.by_number.iter().position(holds_it) {
                self.complete(number);
            }
        }
    }

    fn complete(&mut self, number: usize) {
        let now = self.mark_time();
        let Barrier { waiting, passed } = &mut self.barriers.by_number[number];
        let live: u32 =
            (0..self.storage.lanes.div_ceil(self.order.warp_size)).map(|warp| self.order.live(warp).count_ones()).sum();
        if number == 0 {
            self.arrivals.first_at_barrier = None;
        }
        if waiting.iter().map(|subset| subset.lanes.count_ones()).sum::<u32>() == live {
            self.order.meet_all(now);
            self.storage.deferred.forget();
            waiting.drain(..).filter(|_| !passed.is_empty()).for_each(|subset| self.order.acquire(subset, passed));
            return;
        }
        let mut known = passed.clone();
        for subset in &*waiting {
            self.order.pool_fences(subset.warp);
            known.join(&self.order.release(*subset, now));
        }
        waiting.drain(..).for_each(|subset| self.order.acquire(subset, &known));
    }
}
