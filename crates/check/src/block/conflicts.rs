//! Takes a step's accesses through race detection.

use softwarp_ir::{Action, Completion, Op, Scope};

use super::StepCheck;
use super::batch::{Batch, HitGroup};
use crate::State;
use crate::clock::Tick;
use crate::history::{History, Stamp};
use crate::order::Standpoint;
use crate::races::{Class, Conflict, Conflicts, Hit, Trace, Verdict, Visit, Witness};
use crate::shadow::{RegionId, RegionKind, Shadow};
use crate::sites::{AccessMode, Idiom, SiteId};

/// More hits in one page are likely to be neighbours, or to be kept as a run.
const FEW_HITS: usize = 4;

/// Knows none of what was done after a tick.
struct Before<'a>(Tick, &'a History);

impl Witness for Before<'_> {
    fn floor(&self) -> Tick {
        self.0
    }

    fn history(&self) -> &History {
        self.1
    }

    fn knows(&mut self, _: u16, _: Stamp) -> bool {
        false
    }
}

impl Batch {
    /// Adds a conflict with this verdict for each write that the witness does not know. It leaves no trace.
    pub fn compare_with_writes(
        &mut self,
        shadow: &mut Shadow,
        stamp: Stamp,
        witness: &mut impl Witness,
        verdict: Verdict,
    ) {
        let Self { hits, groups, conflicts, .. } = self;
        let (visit, known) =
            (Visit { stamp, class: Class::Read, is_contestable: false, trace: Trace::None }, conflicts.len());
        for group in groups {
            let (page, commons) = shadow.page(group.region, group.page);
            let found =
                &mut Conflicts { list: conflicts, region: group.region, page: group.page, skipped: group.skipped };
            page.visit(visit, (&hits[group.hits.clone()], group.bytes), witness, commons, found);
        }
        conflicts[known..].iter_mut().for_each(|conflict| conflict.verdict = verdict);
        conflicts.dedup_by_key(|conflict| (conflict.later, conflict.earlier.site(), conflict.verdict));
    }
}

impl StepCheck<'_, '_> {
    /// Whether no other block can reach a region.
    pub(super) fn is_private(&self, region: RegionId) -> bool {
        region == self.storage.shared && self.storage.shape.cluster_blocks() == 1
    }

    /// Adds to the batch the conflicts that are races.
    pub(super) fn find_races(&mut self, state: &mut State, site: SiteId, batch: &mut Batch, leaves_no_trace: bool) {
        let Batch { hits, groups, conflicts, .. } = batch;
        if groups.is_empty() {
            return;
        }
        let (since, mode, judged) =
            (state.history.switch_to(&self.order.actor), state.sites.mode(site), conflicts.len());
        let is_asynchronous = mode.completion != Completion::ProgramOrder;
        if mode.action != Action::Read && mode.completion != Completion::Mbarrier {
            state.history.advance();
        }
        self.order.has_copies |= is_asynchronous;
        let (stamp, class) = (Stamp::new(state.history.now, site, is_asynchronous), Class::of(mode));
        for groups in groups.chunk_by(|a, b| a.region == b.region) {
            let (region, kind) = (groups[0].region, state.shadow[groups[0].region].extent.kind);
            let has_narrow_scope =
                kind != RegionKind::Shared && matches!(mode.scope, Some(Scope::Block | Scope::Cluster));
            let trace = if leaves_no_trace { Trace::None } else { Trace::Recorded };
            let mut visit =
                Visit { stamp, class, is_contestable: has_narrow_scope || mode.idiom == Idiom::Volatile, trace };
            let is_mirrored = state.shadow[region].is_mirrored;
            if is_mirrored && !self.journal_accesses(state, visit, (groups, hits), since)
                || matches!(kind, RegionKind::HostCall | RegionKind::Slab)
            {
                continue;
            }
            for group in groups.iter().filter(|_| kind == RegionKind::Mapped) {
                state.touch_hits(
                    self.launch.stream,
                    (region, group.page),
                    (&hits[group.hits.clone()], group.bytes),
                    mode.action,
                );
            }
            let (State { history, sites, shadow, journal, .. }, is_private) = (&mut *state, self.is_private(region));
            let standpoint = Standpoint { history, sites, since, born: shadow[region].born, is_private };
            let (deferred, known) = (&mut self.storage.deferred, conflicts.len());
            let is_usual = !(leaves_no_trace || is_asynchronous || self.order.has_partial_order());
            if is_private && is_usual && deferred.admits(visit) {
                visit.trace = Trace::Deferred;
            } else if is_private {
                deferred.record(shadow, region, self.order, standpoint);
            }
            // Scattered accesses miss the host's cache, and these misses can overlap.
            for group in groups.iter().skip(1).filter(|group| group.hits.len() < FEW_HITS) {
                shadow.page(region, group.page).0.preload(class, hits[group.hits.start]);
            }
            for group in groups {
                let ((page, commons), hits) = (shadow.page(region, group.page), &hits[group.hits.clone()]);
                let found = &mut Conflicts { list: conflicts, region, page: group.page, skipped: group.skipped };
                for hits in self.order.by_witness(hits) {
                    page.visit(
                        visit,
                        (hits, group.bytes),
                        &mut self.order.witness(standpoint, hits[0].thread()),
                        commons,
                        found,
                    );
                }
                if visit.trace == Trace::Deferred {
                    deferred.add(visit, group.page, (hits, group.bytes));
                }
            }
            // A verdict depends on the other accesses to the word.
            if visit.trace == Trace::Deferred && conflicts.len() > judged {
                deferred.record(shadow, region, self.order, standpoint);
            }
            journal.iter_mut().for_each(|journal| journal.has_failed |= is_mirrored && conflicts.len() > known);
        }
        state.shadow.count_accesses(hits.len());
        if self.order.is_lockstep {
            state.history.advance();
        }
        if conflicts.len() > judged {
            let new = conflicts.split_off(judged);
            conflicts.extend(self.weigh(state, new, since));
        }
    }

    /// For a speculative block's accesses to an allocation. Says whether they have to be compared with its own.
    fn journal_accesses(
        &self,
        State { history, sites, shadow, journal, .. }: &mut State,
        visit: Visit,
        (groups, hits): (&[HitGroup], &[Hit]),
        since: Tick,
    ) -> bool {
        let (Some(journal), region) = (journal, groups[0].region) else { return false };
        let is_tracked = journal.admit(visit, region, &mut shadow[region]);
        let standpoint = Standpoint { history, sites, since, born: 0, is_private: false };
        for group in groups {
            let (place, hits) = ((region, group.page), &hits[group.hits.clone()]);
            // The block's writes have been postponed, so it would not read them.
            if is_tracked && visit.class == Class::Read {
                let ((page, commons), witness) =
                    (shadow.page(region, group.page), &mut Before(self.order.actor.start, history));
                journal.has_failed |= !page.surely_precedes(visit, (hits, group.bytes), witness, commons);
            }
            for hits in self.order.by_witness(hits) {
                let snapshot = self.order.witness(standpoint, hits[0].thread()).snapshot();
                journal.add((visit, snapshot), sites, place, (hits, group.bytes));
            }
        }
        is_tracked
    }

    fn weigh(&mut self, state: &State, mut conflicts: Vec<Conflict>, since: Tick) -> Vec<Conflict> {
        let reserved = self.launch.checked.reserved_shared();
        conflicts.retain_mut(|conflict| {
            if conflict.region == self.storage.shared && reserved.contains(&conflict.offset) {
                return false;
            }
            let (born, is_private) = (state.shadow[conflict.region].born, self.is_private(conflict.region));
            let (State { history, sites, .. }, thread) = (state, conflict.later.thread() as u16);
            let witness = || self.order.witness(Standpoint { history, sites, since, born, is_private }, thread);
            let verdict = state.weigh(
                *conflict,
                &self.order.actor,
                |it| witness().knows(thread, it),
                |it| witness().has_seen(thread, it),
            );
            conflict.verdict = verdict.unwrap_or(conflict.verdict);
            verdict.is_some() && (verdict == Some(Verdict::LostUpdate) || !self.is_unmarked_signal(state, *conflict))
        });
        conflicts
    }

    /// For a read through a cache that the launch's own writes do not update.
    pub(super) fn find_stale_reads(&mut self, state: &mut State, site: SiteId, batch: &mut Batch) {
        if batch.conflicts.is_empty() {
            let (stamp, witness) = (
                Stamp::new(state.history.now, site, false),
                &mut Before(self.order.actor.command.start, &state.history),
            );
            batch.compare_with_writes(&mut state.shadow, stamp, witness, Verdict::ReadOnlyLoad);
        }
    }

    /// Reports the conflicts. If it `has_values`, the step has yet to execute and has its data in registers, so that two
    /// stores of the same value can be told.
    pub(super) fn judge(&mut self, conflicts: &mut Vec<Conflict>, has_values: bool) {
        if conflicts.is_empty() {
            return;
        }
        let has_data = has_values && matches!(self.step.op, Op::Store(_));
        for conflict in conflicts.iter_mut().filter(|_| has_data) {
            let modes = [conflict.earlier, conflict.later].map(|stamp| self.lock().sites.mode(stamp.site()));
            conflict.verdict = match conflict.verdict {
                Verdict::Race if modes.iter().all(|mode| mode.is_plain_store()) && self.stores_the_same(*conflict) => {
                    Verdict::SameValue
                }
                Verdict::MaybeLostUpdate if modes[0].action == Action::Write && self.stores_the_same(*conflict) => {
                    Verdict::Volatile
                }
                verdict => verdict,
            };
        }
        // A spare thread's read must not hide another's.
        let reader = |conflict: &Conflict| self.spare.is_some().then(|| conflict.earlier.thread());
        conflicts
            .dedup_by_key(|conflict| (conflict.later, conflict.earlier.site(), conflict.verdict, reader(conflict)));
        for conflict in conflicts.drain(..) {
            // A compiler that fixes the block's size, as Triton does, gives one element to several threads on purpose.
            if self.spare.is_none() || !(conflict.verdict == Verdict::SameValue || self.hold_if_spare(conflict)) {
                self.lock().report_race(conflict, &self.order.actor);
            }
        }
    }

    fn hold_if_spare(&mut self, conflict: Conflict) -> bool {
        let state = self.lock();
        let earlier_actor = state.history.turn_at(conflict.earlier.tick());
        let is_own = earlier_actor.is_some_and(|(actor, _)| actor.start == self.order.actor.start);
        let is_load = |stamp: &Stamp| {
            AccessMode { idiom: Idiom::None, ..state.sites.mode(stamp.site()) } == AccessMode::plain(Action::Read)
        };
        let reader = [conflict.earlier, conflict.later].into_iter().find(is_load).filter(|_| is_own);
        self.spare.as_mut().zip(reader).is_some_and(|(spare, reader)| spare.hold(reader.thread(), conflict))
    }

    /// In the bytes that both write.
    fn stores_the_same(&mut self, Conflict { earlier, later, skipped, bytes, .. }: Conflict) -> bool {
        let (addressing, lane) = (self.step.addressing(), self.lane(later.thread() as u16));
        let other = (earlier.tick() == later.tick()).then(|| self.lane(earlier.thread() as u16));
        let (space, address) = self.context.address(lane);
        (usize::from(skipped)..usize::from(skipped + bytes)).all(|index| {
            let mut byte = |lane| self.context.register(addressing.data[index / 4], lane).to_le_bytes()[index % 4];
            let (own, others) = (byte(lane), other.map(byte));
            others.or_else(|| self.context.peek(lane, (space, address + index as u64))) == Some(own)
        })
    }
}
