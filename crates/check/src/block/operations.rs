//! What each operation means to the checks. A new operation, queue or memory unit needs a decision here and nowhere else.

use softwarp_exec::observe::{CHUNK, Lanes, Outcome, Slot, Step};
use softwarp_ir::tensor_memory::{TensorMemoryOp, Verb};
use softwarp_ir::{
    Action, AsyncGroup, AsyncOp, Continuation, GridDependency, Op, Order, ProxyFence, Route, Scope, Spaces, StageOp,
    TextureOp, WarpOp,
};
use softwarp_memory::event::{AccessEvent, AccessKind};

use super::{BlockStorage, StepCheck};
use crate::clock::{Clock, Component};
use crate::order::LEVELS;
use crate::sites::AccessMode;
use crate::taint;
use crate::undefined::{Read, UndefinedSource, Use};

fn is_seen_outside(op: &Op) -> bool {
    let effects = op.effects();
    effects.memory.is_some_and(|memory| memory.action != Action::Read || memory.writes != Spaces::NONE)
        || effects.then == Continuation::CallsService
}

/// The sources that are reported at once if they are undefined. Others only make the results undefined.
fn addresses(step: &Step) -> &[Slot] {
    match step.op {
        Op::TensorMemory(TensorMemoryOp { verb: Verb::Store(_), .. }) => &step.sources()[..1],
        Op::TensorMemory(_) | Op::Texture(TextureOp::SurfaceAddress { .. }) => step.sources(),
        ref op if is_seen_outside(op) => step.sources(),
        _ => &[],
    }
}

/// Whether it has an effect outside its block that a speculative block cannot postpone.
fn needs_its_turn(op: &Op) -> bool {
    match op {
        Op::BulkCopy(copy) => copy.route != Route::Load,
        Op::Service(_) | Op::GridDependency(_) | Op::ProxyFence(ProxyFence::ReleaseMaps | ProxyFence::AcquireMap) => {
            true
        }
        Op::ClusterArrive | Op::ClusterTest | Op::TensorMemory(_) | Op::Sleep => true,
        // Those of an access that cannot are found as it is journalled.
        Op::Load { .. } | Op::Store(_) | Op::Atomic(..) | Op::CheckAlignment(..) | Op::Texture(_) => false,
        // A block that runs again gives its outputs again.
        Op::Stage(_) => false,
        Op::Barrier(_) | Op::Call(_) | Op::CallIndirect | Op::Warp(_) | Op::Fence(..) | Op::Async(_) => false,
        Op::ProxyFence(ProxyFence::Async(_)) => false,
        Op::Alu(_) | Op::Special(_) | Op::Wave(_) | Op::ActiveMask | Op::CountThreads(_) | Op::Pseudo(_) => false,
    }
}

impl StepCheck<'_, '_> {
    pub(super) fn check(&mut self) -> Outcome {
        let (step, lanes) = (self.step, self.context.enabled_lanes());
        self.note_effects(lanes);
        if self.launch.is_speculative && needs_its_turn(&step.op) {
            return self.context.abandon();
        }
        if let Some(kind) = step.access_kind.filter(AccessKind::is_by_lane) {
            // A helper lane lies outside its primitive or is discarded, and nothing comes of what it reads.
            let lanes = self.context.without_helpers(lanes);
            return self.with_event(|check, event| check.access_by_lane(kind, lanes, event));
        }
        if let Op::CheckAlignment(access, action) = step.op {
            return self.check_alignment(AccessKind {
                action,
                order: access.order,
                scope: access.scope,
                ..AccessKind::default()
            });
        }
        self.require_defined(addresses(step), lanes, Use::Address);
        if let Op::Stage(StageOp::Output { .. }) = step.op {
            self.require_defined(step.sources(), lanes, Use::Output);
        }
        let BlockStorage { taints, results, .. } = &mut *self.storage;
        let taints = &taints[self.context.first_thread() / CHUNK];
        if !taints.is_clean() {
            taints.propagate(&mut self.context, step, lanes, results);
        }
        if step.op == Op::Warp(WarpOp::Permute) {
            self.spoil_absent_sources(lanes);
        }
        if matches!(step.op, Op::Texture(_)) {
            self.read_texture_object(lanes);
        }
        let outcome = match step.access_kind {
            Some(_) => self.with_event(Self::access_ranges),
            None => self.context.execute(),
        };
        self.write_results(lanes);
        self.synchronise(lanes);
        outcome
    }

    fn note_effects(&mut self, lanes: Lanes) {
        let (op, first, size) = (&self.step.op, self.context.first_thread(), self.order.warp_size);
        let Some(spare) = &mut self.spare else { return };
        if matches!(op, Op::Warp(_)) {
            lanes.iter().for_each(|lane| spare.note_exchange((first + lane) / size));
        }
        if is_seen_outside(op) {
            lanes.iter().for_each(|lane| spare.note_write(first + lane));
        }
    }

    fn with_event(&mut self, work: impl FnOnce(&mut Self, &mut AccessEvent) -> Outcome) -> Outcome {
        let mut event = self.storage.event.take().unwrap_or_default();
        let outcome = work(self, &mut event);
        self.storage.event = Some(event);
        outcome
    }

    fn spoil_absent_sources(&mut self, lanes: Lanes) {
        let absent = taint::absent_sources(&mut self.context, self.step, lanes);
        let Some(&(reader, source)) = absent.first() else { return };
        let state = &mut *self.lock();
        let site = self.site(state, AccessMode::plain(Action::Read));
        let label = || {
            format!("{} reads lane {source}, which has exited, does not exist or is not in the mask", self.name(reader))
        };
        let cause =
            state.cause_at(site, |_| Read { site, label: label(), note: None, source: UndefinedSource::AbsentLane });
        self.storage.results.extend(absent.into_iter().map(|(lane, _)| (lane, 0, taint::Taint::whole(cause))));
    }

    /// Records the order that a step gives, once it has executed. Accesses give theirs through memory: see `signals`.
    fn synchronise(&mut self, lanes: Lanes) {
        let subsets = self.subsets(lanes);
        match self.step.op {
            Op::Warp(op) => {
                let now = if op == WarpOp::Sync || op.is_on_matrices() { Some(self.mark_time()) } else { None };
                for subset in subsets {
                    self.arrivals.release(subset);
                    match now {
                        Some(now) if op == WarpOp::Sync => {
                            self.split(subset, 0).into_iter().for_each(|(part, _)| self.order.meet(part, now))
                        }
                        // Which lane moves which element of a matrix is not the program's to know.
                        Some(now) => self.order.meet(subset, now),
                        None => {}
                    }
                }
            }
            Op::Fence(order, scope) => {
                let (now, levels) = (self.mark_time(), self.levels(scope));
                self.rare.has_system_fence |= scope == Scope::System;
                for subset in subsets {
                    if order != Order::Release {
                        self.order.fence_acquires(subset, levels);
                        self.fence_locks(subset, levels);
                    }
                    if order != Order::Acquire {
                        self.order.fence_releases(subset, levels, now);
                    }
                }
            }
            Op::Async(AsyncOp::Commit(queue @ (AsyncGroup::Copies | AsyncGroup::Bulk))) => {
                let now = self.mark_time();
                subsets.for_each(|subset| self.order.commit(subset, queue as usize, now));
            }
            Op::Async(AsyncOp::Wait(queue @ (AsyncGroup::Copies | AsyncGroup::Bulk), left)) => {
                subsets.for_each(|subset| self.order.wait(subset, queue as usize, left.into()));
            }
            Op::ClusterArrive => subsets.for_each(|subset| self.at_cluster_barrier(subset, true)),
            Op::ClusterTest => {
                let passed = lanes.filter(|lane| self.context.register(self.step.dests()[0], lane) == 1);
                self.subsets(passed).for_each(|subset| self.at_cluster_barrier(subset, false));
            }
            Op::Async(AsyncOp::Commit(AsyncGroup::Wgmma)) => {
                let now = self.mark_time();
                subsets.for_each(|subset| self.rare.products.commit(subset.warp, now));
            }
            Op::Async(AsyncOp::Wait(AsyncGroup::Wgmma, left)) => {
                subsets.for_each(|subset| self.rare.products.wait(subset, left.into(), self.order));
            }
            Op::Async(AsyncOp::Wait(kind @ (AsyncGroup::TensorLoads | AsyncGroup::TensorStores), _)) => {
                let now = self.mark_time();
                for subset in subsets {
                    let mut ended = Clock::default();
                    ended.raise(Component::Tensor(self.order.actor.start, subset.warp, kind), now);
                    self.order.acquire(subset, &ended);
                }
            }
            Op::Async(
                AsyncOp::Commit(AsyncGroup::TensorLoads | AsyncGroup::TensorStores | AsyncGroup::TensorCore)
                | AsyncOp::Wait(AsyncGroup::TensorCore, _),
            ) => unreachable!("no instruction does this"),
            Op::ProxyFence(fence) => {
                let now = self.mark_time();
                subsets.for_each(|subset| self.proxy_fence(fence, subset, now));
            }
            Op::GridDependency(GridDependency::Trigger) => {
                let (now, actor) = (self.mark_time(), &self.order.actor);
                subsets.for_each(|subset| {
                    actor.command.triggers.lock().trigger(actor, now, &self.order.fenced(subset, LEVELS - 1))
                });
            }
            Op::GridDependency(GridDependency::Wait) => {
                for subset in subsets {
                    self.order.actor.command.triggers.lock().wait(&self.order.actor);
                    self.order.await_primary(subset);
                }
            }
            // Barriers and calls end segments, so they come as moments and movements.
            Op::Barrier(_) | Op::Call(_) | Op::CallIndirect | Op::Sleep => {}
            Op::Load { .. } | Op::Store(_) | Op::Atomic(..) | Op::CheckAlignment(..) => {}
            Op::BulkCopy(_) | Op::TensorMemory(_) | Op::Texture(_) | Op::Stage(_) | Op::Service(_) => {}
            Op::Alu(_) | Op::Special(_) | Op::Wave(_) | Op::ActiveMask | Op::CountThreads(_) | Op::Pseudo(_) => {}
        }
    }
}
