//! Accesses whose ranges are known only once the step has executed: bulk copies, `wgmma`, textures and `printf`.

use softwarp_exec::observe::Outcome;
use softwarp_ir::{Action, Completion, Scope, Space};
use softwarp_memory::event::{AccessEvent, AccessRange};

use super::StepCheck;
use super::batch::{BadLane, Batch};
use super::bounds::Area;
use super::operations::{RangeRules, Undefined};
use super::signals::BarrierUse;
use crate::State;
use crate::clock::{Component, Tick};
use crate::history::Stamp;
use crate::shadow::{PAGE, RegionKind};
use crate::sites::{AccessMode, SiteId};
use crate::taint::{Cause, Taint};
use crate::undefined::Use;

impl StepCheck<'_, '_> {
    pub(super) fn access_ranges(&mut self, event: &mut AccessEvent) -> Outcome {
        let outcome = self.context.execute_with_event(event);
        let (rules, ranges) = (RangeRules::of(event.kind.agent), &mut event.ranges.list);
        if !rules.has_elements {
            join_adjacent(ranges);
        }
        let completion = if rules.is_remembered { event.kind.completion } else { Completion::ProgramOrder };
        let (mut batch, mut state, mut barriers) = (std::mem::take(&mut self.storage.batch), self.lock(), Vec::new());
        state.history.switch_to(&self.order.actor);
        let (now, mut copied) = (state.history.advance(), None);
        for ranges in ranges.chunk_by(|a, b| a.action == b.action && (rules.has_elements || a.lane == b.lane)) {
            let action = ranges[0].action;
            let scope = (action == Action::Atomic).then_some(Scope::Device);
            let site = self.site(&mut state, AccessMode { action, scope, completion });
            self.locate_ranges(&mut state, site, ranges, rules, &mut batch);
            barriers.extend(ranges.iter().filter_map(|range| self.arrive_with_copy(&mut state, range, now)));
            self.find_races(&mut state, site, &mut batch, !rules.is_remembered);
            match action {
                Action::Read => copied = self.read_undefined(&mut state, site, &batch, rules.undefined),
                Action::Write => write(&mut state, &batch, copied),
                Action::Atomic => {}
            }
        }
        state.history.advance();
        drop(state);
        // Libraries let a whole warp issue one bulk store.
        batch.conflicts.retain(|conflict| {
            conflict.earlier.tick() < now || !self.have_same_operands([conflict.earlier, conflict.later])
        });
        self.judge(&mut batch.conflicts, false);
        self.complete_phases(&barriers);
        self.storage.batch = batch;
        outcome
    }

    fn locate_ranges(
        &self,
        state: &mut State,
        site: SiteId,
        ranges: &[AccessRange],
        rules: RangeRules,
        batch: &mut Batch,
    ) {
        batch.clear();
        let (mut area, mut area_space) = (Area::default(), None);
        for &AccessRange { lane, space, address, bytes, .. } in ranges {
            if area_space.replace(space) != Some(space) || !area.valid.contains(&address) {
                area = self.area(state, space, address);
            }
            let lane = usize::from(lane);
            match (area.within_region(address, bytes), rules.has_elements) {
                (Some((region, range)), false) => batch.add_range(region, range, self.thread(lane)),
                (Some((region, range)), true) if range.end - range.start == bytes => {
                    batch.add_element(region, range, self.thread(lane))
                }
                (_, true) => self.report_bad(state, site, BadLane { lane, space, address, bytes }),
                (None, false) if space == Space::Local => {
                    let taints =
                        (address as u32..).take(bytes as usize).filter_map(|at| self.taints().local.get(&(lane, at)));
                    taints.take(1).for_each(|taint| state.report_use(taint.cause, Use::Host, site));
                }
                (None, false) => {}
            }
        }
    }

    /// If an mbarrier counts the range's bytes, releases the copy to those who wait for that barrier's phase.
    fn arrive_with_copy(&self, state: &mut State, range: &AccessRange, now: Tick) -> Option<BarrierUse> {
        let (barrier, lane) = (u64::from(range.barrier?), usize::from(range.lane));
        let (region, offsets) = self.area(state, Space::Shared, barrier).within_region(barrier, 8)?;
        let mut released = self.order.release(self.order.subset_of(self.thread(lane)), now);
        released.raise(Component::Bulk(now), now);
        state.shadow[region].barriers.entry(offsets.start).or_default().arriving.join(&released);
        Some(BarrierUse { lane, address: (Space::Shared, barrier), place: (region, offsets.start) })
    }

    fn have_same_operands(&mut self, stamps: [Stamp; 2]) -> bool {
        let [a, b] = stamps.map(|stamp| self.lane(stamp.thread() as u16));
        self.step.sources().iter().all(|slot| self.context.register(*slot, a) == self.context.register(*slot, b))
    }

    /// Gives the cause of what is to be copied as undefined.
    fn read_undefined(&mut self, state: &mut State, site: SiteId, batch: &Batch, rule: Undefined) -> Option<Cause> {
        if rule == Undefined::Ignored || batch.is_in_defined_pages(&mut state.shadow) {
            return None;
        }
        let all =
            batch.groups.iter().flat_map(|group| batch.hits[group.hits.clone()].iter().map(move |hit| (group, *hit)));
        let mut copied = None;
        for of_thread in Vec::from_iter(all).chunk_by(|(_, a), (_, b)| a.thread == b.thread) {
            let (lane, mut first) = (self.lane(of_thread[0].1.thread), None);
            for &(group, hit) in of_thread {
                let known = &state.shadow.page(group.region, group.page).0.definedness;
                let mut bytes =
                    (hit.offset..hit.offset + group.bytes).map(|offset| (offset, known.byte(offset.into())));
                if rule != Undefined::ReachHost && bytes.clone().any(|(_, taint)| taint.bits == 0) {
                    first = None;
                    break;
                }
                first = first.or_else(|| Some((group, bytes.find(|(_, taint)| taint.bits != 0)?)));
            }
            let Some((group, (offset, Taint { mut cause, .. }))) = first else { continue };
            if cause == Cause::NEVER_WRITTEN {
                let offset = u64::from(group.page) * PAGE + u64::from(offset);
                cause = state.cause_of_read(site, || self.name(lane), group.region, offset);
            }
            match rule {
                Undefined::Ignored => {}
                Undefined::ReachHost => state.report_use(cause, Use::Host, site),
                Undefined::Copied => copied = Some(cause),
                Undefined::Returned => {
                    self.storage.results.extend((0..self.step.dest_count).map(|word| (lane, word, Taint::whole(cause))))
                }
            }
        }
        copied
    }
}

fn join_adjacent(ranges: &mut Vec<AccessRange>) {
    ranges.dedup_by(|next, last| {
        let continues = (next.lane, next.action, next.space, next.address)
            == (last.lane, last.action, last.space, last.address + last.bytes);
        last.bytes += if continues { next.bytes } else { 0 };
        continues
    });
}

fn write(state: &mut State, batch: &Batch, undefined: Option<Cause>) {
    for group in &batch.groups {
        let is_tracked = state.shadow[group.region].extent.kind != RegionKind::Mapped;
        let known = &mut state.shadow.page(group.region, group.page).0.definedness;
        for hit in &batch.hits[group.hits.clone()] {
            let range = usize::from(hit.offset)..usize::from(hit.offset + group.bytes);
            match undefined.filter(|_| is_tracked) {
                None => known.define(range),
                Some(cause) => range.for_each(|offset| known.set_byte(offset, Taint::whole(cause))),
            }
        }
    }
}
