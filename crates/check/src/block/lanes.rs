//! A load, a store or an atomic, through all the checks.

use softwarp_exec::BadAccess;
use softwarp_exec::observe::{Lanes, Outcome};
use softwarp_ir::{Action, Order, Role};
use softwarp_memory::event::{AccessEvent, AccessKind};

use super::StepCheck;
use super::batch::{BadLane, Batch, HitGroup};
use crate::State;
use crate::code::ValueUse;
use crate::sites::{AccessMode, Idiom};
use crate::undefined::Use;

fn mode_of(AccessKind { action, order, scope, completion, .. }: AccessKind) -> AccessMode {
    let scope = (action == Action::Atomic || order != Order::Weak).then_some(scope);
    AccessMode { scope, completion, ..AccessMode::plain(action) }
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
        if self.launch.is_speculative && !reported.is_empty() {
            return self.context.abandon();
        }
        self.context.execute_reported(reported)
    }

    /// Executes a speculative block's access, unless that would change an allocation.
    fn execute_speculatively(&mut self, action: Action, batch: &Batch) -> Outcome {
        let State { journal: Some(journal), shadow, .. } = &mut *self.lock() else { return self.context.abandon() };
        let is_global = |group: &HitGroup| shadow[group.region].is_mirrored;
        if journal.has_failed {
            self.context.abandon()
        } else if action == Action::Read || !batch.groups.iter().any(is_global) {
            self.context.execute()
        } else if self.step.dest_count == 0 && batch.local.is_empty() && batch.groups.iter().all(is_global) {
            self.context.postpone(&mut journal.writes)
        } else {
            self.context.abandon()
        }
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
        let (mut batch, mut state) = (std::mem::take(&mut self.storage.batch), self.lock());
        let site = self.site(&mut state, mode_of(kind));
        // AMD's instructions become several, of which only some may have a result.
        let value_use = if step.dest_count > 0 { state.sites.value_use(site) } else { ValueUse::default() };
        let mode = state.sites.mode(site);
        self.locate_lanes(&mut state, lanes, event, &mut batch);
        let mut reported = Lanes::NONE;
        for &bad in &batch.bad {
            self.report_bad(&mut state, site, bad);
            reported.set(bad.lane, true);
        }
        match self.changed_bytes(mode, &batch) {
            Some(mut changed) => {
                self.find_races(&mut state, site, &mut changed, false);
                batch.conflicts = changed.conflicts;
            }
            None => self.find_races(&mut state, site, &mut batch, false),
        }
        if mode.idiom == Idiom::ReadOnly {
            self.find_stale_reads(&mut state, site, &mut batch);
        }
        if access.role != Role::Plain {
            self.check_mbarriers(&mut state, site, access, &batch);
        }
        self.carry_values(&mut state, site, &batch);
        if mode.action != Action::Read {
            self.write_under_locks(&mut state, site, &batch);
            if mode.scope.is_some() || self.may_be_flag(&state, &batch) {
                self.publish(&mut state, access, &batch);
            }
        }
        drop(state);
        if mode.action != Action::Read {
            self.note_progress(lanes);
        }
        self.judge(&mut batch.conflicts, true);
        let barriers = self.barrier_addresses(access, &batch);
        let draws_ticket = value_use.observes && self.counts(lanes, value_use.polls);
        let polled = value_use.polls.then(|| self.polled_address(lanes)).flatten();
        match self.launch.is_speculative {
            true => self.execute_speculatively(mode.action, &batch)?,
            false => self.context.execute_reported(reported)?,
        }
        polled.into_iter().for_each(|polled| self.note_poll(polled));
        self.write_results(lanes);
        if mode.action == Action::Atomic {
            self.complete_phases(&barriers);
        }
        if mode.scope.is_some() && mode.idiom != Idiom::Seed && step.dest_count > 0 {
            self.subscribe(access, &batch, draws_ticket);
        }
        if value_use.takes_lock && !draws_ticket {
            self.take_locks(site, access, &batch);
        }
        self.storage.batch = batch;
        Ok(())
    }
}
