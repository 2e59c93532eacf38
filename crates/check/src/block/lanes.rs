//! A load, a store or an atomic, through all the checks.

use softwarp_exec::BadAccess;
use softwarp_exec::observe::{Lanes, Outcome};
use softwarp_ir::{Action, Completion, Order, Scope};
use softwarp_memory::event::{AccessEvent, AccessKind};

use super::StepCheck;
use super::batch::{BadLane, Batch};
use crate::State;
use crate::history::Stamp;
use crate::races::{Class, Conflict, Visit};
use crate::shadow::RegionKind;
use crate::sites::{AccessMode, SiteId};
use crate::undefined::Use;

fn mode_of(AccessKind { action, order, scope, completion, .. }: AccessKind) -> AccessMode {
    AccessMode { action, scope: (action == Action::Atomic || order != Order::Weak).then_some(scope), completion }
}

impl StepCheck<'_, '_> {
    /// For an instruction that has been lowered to narrower accesses.
    pub(super) fn check_alignment(&mut self, kind: AccessKind) -> Outcome {
        let mut reported = Lanes::NONE;
        for (lane, BadAccess { space, address, bytes, .. }) in self.context.misaligned_lanes() {
            let state = &mut *self.lock();
            let site = self.site(state, mode_of(kind));
            self.report_bad(state, site, BadLane { lane, space, address, bytes: bytes.into() });
            reported.set(lane, true);
        }
        self.context.execute_reported(reported)
    }

    pub(super) fn access_by_lane(&mut self, kind: AccessKind, lanes: Lanes, event: &mut AccessEvent) -> Outcome {
        let (step, addressing) = (self.step, self.step.addressing());
        let access = step.op.access().expect("the step is an access");
        if !self.taints().is_clean() {
            step.guarded
                .iter()
                .for_each(|guard| self.require_defined(&[guard.mask], self.context.active_lanes(), Use::Branch));
            self.require_defined(&[addressing.low, addressing.high, addressing.index], lanes, Use::Address);
        }
        let (mode, mut batch) = (mode_of(kind), std::mem::take(&mut self.storage.batch));
        let mut state = self.lock();
        let site = self.site(&mut state, mode);
        self.locate_lanes(&mut state, lanes, event, &mut batch);
        let mut reported = Lanes::NONE;
        for &bad in &batch.bad {
            self.report_bad(&mut state, site, bad);
            reported.set(bad.lane, true);
        }
        self.find_races(&mut state, site, &mut batch, false);
        self.carry_values(&mut state, site, &batch);
        if mode.action != Action::Read && mode.scope.is_some() {
            self.publish(&mut state, access, &batch);
        }
        drop(state);
        if mode.action != Action::Read {
            self.note_progress(lanes);
        }
        self.judge(&mut batch.conflicts, true);
        let barriers = self.barrier_addresses(access, &batch);
        self.context.execute_reported(reported)?;
        self.write_results(lanes);
        if mode.action == Action::Atomic {
            self.complete_phases(&barriers);
        }
        if mode.scope.is_some() && step.dest_count > 0 {
            self.subscribe(access, &batch);
        }
        self.storage.batch = batch;
        Ok(())
    }

    /// Leaves in the batch the conflicts that are races.
    pub(super) fn find_races(&mut self, state: &mut State, site: SiteId, batch: &mut Batch, leaves_no_trace: bool) {
        let Batch { hits, groups, conflicts, .. } = batch;
        if groups.is_empty() {
            return;
        }
        let (since, mode) = (state.history.switch_to(&self.order.actor), state.sites.mode(site));
        let is_asynchronous = mode.completion != Completion::ProgramOrder;
        if mode.action != Action::Read && mode.completion != Completion::Mbarrier {
            state.history.advance();
        }
        self.order.has_copies |= is_asynchronous;
        let State { history, sites, shadow, .. } = state;
        let (stamp, class) = (Stamp::new(history.now, site, is_asynchronous), Class::of(mode));
        for groups in groups.chunk_by(|a, b| a.region == b.region) {
            let (region, kind) = (groups[0].region, shadow[groups[0].region].extent.kind);
            if matches!(kind, RegionKind::HostCall | RegionKind::Slab) {
                continue;
            }
            let is_private = kind == RegionKind::Shared && self.storage.shape.cluster_blocks() == 1;
            let has_narrow_scope =
                kind != RegionKind::Shared && matches!(mode.scope, Some(Scope::Block | Scope::Cluster));
            let visit = Visit { stamp, class, has_narrow_scope, leaves_no_trace };
            let witness = &mut self.order.witness(history, sites, since, shadow[region].born, is_private);
            for group in groups {
                let (page, grown) = shadow.page(region, group.page);
                page.visit(visit, (&hits[group.hits.clone()], group.bytes), witness, grown, |hit, earlier| {
                    conflicts.push(Conflict::new(region, group.page, hit, earlier, visit));
                });
            }
        }
        shadow.count_accesses(hits.len());
        if self.order.is_lockstep {
            history.advance();
        }
        let reserved = self.launch.checked.reserved_shared();
        conflicts.retain(|conflict| conflict.region != self.storage.shared || !reserved.contains(&conflict.offset));
        // A spare thread's read must not hide another's.
        let reader = |conflict: &Conflict| self.spare.is_some().then(|| conflict.earlier.thread());
        conflicts.dedup_by_key(|conflict| (conflict.later, conflict.earlier.site(), reader(conflict)));
        conflicts.retain(|conflict| {
            !state.are_morally_strong(*conflict, &self.order.actor) && !self.is_unmarked_signal(state, *conflict)
        });
    }

    /// Reports the conflicts. If it `has_values`, the step has yet to execute and has its data in registers, so that two
    /// stores of the same value can be told.
    pub(super) fn judge(&mut self, conflicts: &mut Vec<Conflict>, has_values: bool) {
        for conflict in conflicts.drain(..) {
            let is_plain_store = |stamp: Stamp| self.lock().sites.mode(stamp.site()).is_plain_store();
            let is_same = has_values
                && is_plain_store(conflict.earlier)
                && is_plain_store(conflict.later)
                && self.stores_the_same(conflict);
            // A compiler that fixes the block's size, as Triton does, gives one element to several threads on purpose.
            if self.spare.is_none() || !(is_same || self.hold_if_spare(conflict)) {
                self.lock().report_race(conflict, &self.order.actor, is_same);
            }
        }
    }

    fn hold_if_spare(&mut self, conflict: Conflict) -> bool {
        let state = self.lock();
        let earlier_actor = state.history.turn_at(conflict.earlier.tick());
        let is_own = earlier_actor.is_some_and(|(actor, _)| actor.start == self.order.actor.start);
        let is_load = |stamp: &Stamp| state.sites.mode(stamp.site()) == AccessMode::plain(Action::Read);
        let reader = [conflict.earlier, conflict.later].into_iter().find(is_load).filter(|_| is_own);
        self.spare.as_mut().zip(reader).is_some_and(|(spare, reader)| spare.hold(reader.thread(), conflict))
    }

    fn stores_the_same(&mut self, Conflict { earlier, later, .. }: Conflict) -> bool {
        let (addressing, lane) = (self.step.addressing(), self.lane(later.thread() as u16));
        let other = (earlier.tick() == later.tick()).then(|| self.lane(earlier.thread() as u16));
        let (space, address) = self.context.address(lane);
        (0..addressing.bytes as usize).all(|index| {
            let mut byte = |lane| self.context.register(addressing.data[index / 4], lane).to_le_bytes()[index % 4];
            let (own, others) = (byte(lane), other.map(byte));
            others.or_else(|| self.context.peek(lane, (space, address + index as u64))) == Some(own)
        })
    }
}
