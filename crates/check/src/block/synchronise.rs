//! The order that barriers, fences and waits give.

use rustc_hash::FxHashMap;
use softwarp_exec::Bits;
use softwarp_exec::observe::{CHUNK, Lanes};
use softwarp_ir::{AsyncOp, BarrierOp, Op, Order, Queue, WarpOp};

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
    fn mark_time(&self) -> Tick {
        let history = &mut self.lock().history;
        history.advance() - 1
    }

    /// Splits a party by the value of an operand.
    pub(super) fn split(&mut self, party: WarpLanes, operand: usize) -> Vec<(WarpLanes, u64)> {
        let slot = self.step.sources()[operand];
        let first = party.warp * self.order.warp_size - self.context.first_thread();
        let mut parts: Vec<(WarpLanes, u64)> = Vec::new();
        for lane in Bits(party.lanes).take(if slot.is_uniform() { 1 } else { 2 * CHUNK }) {
            let (value, lanes) = (
                self.context.register(slot, first + lane).into(),
                if slot.is_uniform() { party.lanes } else { 1 << lane },
            );
            match parts.iter_mut().find(|(_, known)| *known == value) {
                Some((part, _)) => part.lanes |= lanes,
                None => parts.push((WarpLanes { lanes, ..party }, value)),
            }
        }
        parts
    }

    /// After a step that is no access.
    pub(super) fn synchronise(&mut self, lanes: Lanes) {
        let parties = self.parties(lanes);
        match self.step.op {
            Op::Warp(op) => {
                let now = if op == WarpOp::Sync || op.is_on_matrices() { Some(self.mark_time()) } else { None };
                for party in parties {
                    self.arrivals.release(party);
                    match now {
                        Some(now) if op == WarpOp::Sync => {
                            self.split(party, 0).into_iter().for_each(|(part, _)| self.order.meet(part, now))
                        }
                        // Which lane moves which element of a matrix is not the program's to know.
                        Some(now) => self.order.meet(party, now),
                        None => {}
                    }
                }
            }
            Op::Fence(order, scope) => {
                let (now, levels) = (self.mark_time(), self.levels(scope));
                for party in parties {
                    if order != Order::Release {
                        self.order.fence_acquires(party, levels);
                    }
                    if order != Order::Acquire {
                        self.order.fence_releases(party, levels, now);
                    }
                }
            }
            Op::Async(AsyncOp::Commit(queue @ (Queue::Copies | Queue::Bulk))) => {
                let now = self.mark_time();
                parties.for_each(|party| self.order.commit(party, queue as usize, now));
            }
            Op::Async(AsyncOp::Wait(queue @ (Queue::Copies | Queue::Bulk), left)) => {
                parties.for_each(|party| self.order.wait(party, queue as usize, left.into()));
            }
            Op::ClusterArrive => parties.for_each(|party| self.at_cluster_barrier(party, true)),
            Op::ClusterTest => {
                let passed = lanes.filter(|lane| self.context.register(self.step.dests()[0], lane) == 1);
                self.parties(passed).for_each(|party| self.at_cluster_barrier(party, false));
            }
            _ => {}
        }
    }

    fn at_cluster_barrier(&mut self, party: WarpLanes, arrives: bool) {
        let (now, mut state) = (self.mark_time(), self.lock());
        let odd = self.barriers.odd_rounds.entry(party.warp).or_default();
        *odd ^= if arrives { party.lanes } else { 0 };
        let rounds = state.clusters.of(&self.order.actor, self.storage).arrived.iter_mut().zip([!*odd, *odd]);
        for (arrived, lanes) in rounds.filter(|(_, lanes)| party.lanes & lanes != 0) {
            let part = WarpLanes { lanes: party.lanes & lanes, ..party };
            if arrives { arrived.join(&self.order.release(part, now)) } else { self.order.acquire(part, arrived) }
        }
    }

    pub(super) fn arrive(&mut self) {
        for party in self.parties(self.context.enabled_lanes()) {
            let threads = self.context.register(self.step.sources()[1], self.first_lane(party));
            // The engine refuses any other number.
            for (party, number) in self.split(party, 0).into_iter().filter(|(_, number)| *number < 16) {
                self.come_to_barrier(party, number == 0 && threads == 0);
                let released = (self.step.op == Op::Barrier(BarrierOp::Arrive))
                    .then(|| self.order.release(party, self.mark_time()));
                let barriers = &mut self.barriers.by_number;
                barriers.resize_with(barriers.len().max(number as usize + 1), Barrier::default);
                match released {
                    Some(released) => barriers[number as usize].passed.join(&released),
                    None => barriers[number as usize].waiting.push(party),
                }
            }
        }
    }

    /// The first lanes that pass a barrier complete it for all that wait there.
    pub(super) fn pass(&mut self) {
        for party in self.parties(self.context.active_lanes()) {
            self.arrivals.release(party);
            let holds_it = |barrier: &Barrier| {
                barrier.waiting.iter().any(|other| other.warp == party.warp && other.lanes & party.lanes != 0)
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
        if waiting.iter().map(|party| party.lanes.count_ones()).sum::<u32>() == live {
            self.order.meet_all(now);
            waiting.drain(..).filter(|_| !passed.is_empty()).for_each(|party| self.order.acquire(party, passed));
            return;
        }
        let mut known = passed.clone();
        for party in &*waiting {
            self.order.pool_fences(party.warp);
            known.join(&self.order.release(*party, now));
        }
        waiting.drain(..).for_each(|party| self.order.acquire(party, &known));
    }
}
