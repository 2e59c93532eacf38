//! Accesses whose ranges are known only once the step has executed: bulk copies, `wgmma`, textures and `printf`.

use softwarp_exec::observe::{CHUNK, Lanes, Outcome};
use softwarp_ir::{Action, AsyncGroup, Completion, MemoryUnit, Op, Scope, Space, WarpOp, tensor_map};
use softwarp_memory::event::{AccessEvent, AccessRange, Agent};

use super::batch::{BadLane, Batch};
use super::bounds::Area;
use super::bulk::Copied;
use super::signals::BarrierUse;
use super::{BlockStorage, StepCheck};
use crate::State;
use crate::clock::{Component, Tick};
use crate::history::Stamp;
use crate::shadow::PAGE;
use crate::sites::{AccessMode, Idiom, SiteId};
use crate::taint::matrices::{SharedLine, WarpRegisters};
use crate::taint::{Cause, Taint};
use crate::undefined::Use;

impl StepCheck<'_, '_> {
    pub(super) fn access_ranges(&mut self, event: &mut AccessEvent) -> Outcome {
        let outcome = self.context.execute_with_event(event);
        let (mut batch, mut state) = (std::mem::take(&mut self.storage.batch), self.lock());
        state.history.switch_to(&self.order.actor);
        let (now, mut barriers) = (state.history.advance(), Vec::new());
        let mode = |action| AccessMode {
            scope: (action == Action::Atomic).then_some(Scope::Device),
            completion: event.kind.completion,
            ..AccessMode::plain(action)
        };
        let ranges = &mut event.ranges.list;
        match event.kind.agent {
            Agent::Unit(MemoryUnit::TensorMemory) if outcome.is_err() => {}
            Agent::Unit(MemoryUnit::TensorMemory) => {
                barriers = self.access_tensor_memory(&mut state, mode(event.kind.action), &mut event.ranges, &mut batch)
            }
            Agent::Unit(MemoryUnit::BulkCopy) => barriers = self.copy_in_bulk(&mut state, mode, ranges, &mut batch),
            Agent::Unit(MemoryUnit::TensorCore) => {
                self.read_factors(&mut state, mode(Action::Read), ranges, &mut batch)
            }
            Agent::Unit(unit @ (MemoryUnit::Texture | MemoryUnit::Service)) => {
                let (site, is_texture) = (self.site(&mut state, mode(Action::Read)), unit == MemoryUnit::Texture);
                ranges.retain(|range| !self.context.is_helper(range.lane.into()));
                self.locate_ranges(&mut state, site, ranges, is_texture, &mut batch);
                self.find_races(&mut state, site, &mut batch, false);
                if is_texture {
                    self.find_stale_reads(&mut state, site, &mut batch);
                }
                self.read_undefined(&mut state, site, &batch, is_texture);
            }
            Agent::Unit(MemoryUnit::LoadStore) | Agent::CopyEngine | Agent::HostRoutine => {
                unreachable!("no step's ranges are theirs")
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

    /// A texture or surface object is read with each use, so that it cannot be destroyed meanwhile.
    pub(super) fn read_texture_object(&mut self, lanes: Lanes) {
        let (mut batch, state, mut last) = (std::mem::take(&mut self.storage.batch), &mut *self.lock(), None);
        let (site, handle) = (self.site(state, AccessMode::plain(Action::Read)), &self.step.sources()[..2]);
        batch.clear();
        for lane in lanes.iter().take(if handle.iter().all(|slot| slot.is_uniform()) { 1 } else { usize::MAX }) {
            let [address] = self.context.values(handle, lane);
            if last.replace(address) != Some(address)
                && let Some((region, range)) = self.area(state, Space::Global, address).within_region(address, 4)
            {
                batch.add_range(region, range, self.thread(lane));
            }
        }
        self.find_races(state, site, &mut batch, false);
        batch.conflicts.drain(..).for_each(|conflict| state.report_race(conflict, &self.order.actor));
        self.storage.batch = batch;
    }

    fn copy_in_bulk(
        &mut self,
        state: &mut State,
        mode: impl Fn(Action) -> AccessMode,
        ranges: &mut Vec<AccessRange>,
        batch: &mut Batch,
    ) -> Vec<BarrierUse> {
        let (now, mut barriers) = (state.history.now, Vec::new());
        join_adjacent(ranges);
        for of_lane in ranges.chunk_by(|a, b| a.lane == b.lane) {
            self.read_tensor_map(state, of_lane[0].lane.into(), batch);
            let mut copied = Copied::new();
            for ranges in of_lane.chunk_by(|a, b| a.action == b.action) {
                let (action, site) = (ranges[0].action, self.site(state, mode(ranges[0].action)));
                self.locate_ranges(state, site, ranges, false, batch);
                barriers.extend(ranges.iter().filter_map(|range| self.arrive_with_copy(state, site, range, now)));
                // Before the copy's own writes take the place of the earlier ones.
                let known = batch.conflicts.len();
                if action != Action::Atomic {
                    self.find_unfenced_writes(state, site, batch, None);
                }
                let unfenced = batch.conflicts.split_off(known);
                self.find_races(state, site, batch, false);
                if batch.conflicts.is_empty() {
                    batch.conflicts = unfenced;
                }
                match action {
                    Action::Write if copied.is_empty() => batch.define(&mut state.shadow),
                    _ if copied.is_empty() && batch.is_in_defined_pages(&mut state.shadow) => {}
                    Action::Read => copied = self.read_for_copy(state, site, ranges),
                    Action::Write | Action::Atomic => self.write_copied(state, site, ranges, &copied),
                }
            }
        }
        barriers
    }

    fn read_tensor_map(&mut self, state: &mut State, lane: usize, batch: &mut Batch) {
        let Op::BulkCopy(softwarp_ir::BulkCopy { dimensions: 1.., .. }) = self.step.op else { return };
        let [_, map] = self.context.values(&self.step.sources()[..3], lane);
        // A map among the parameters is in no allocation.
        let Some((region, range)) = self.area(state, Space::Global, map).within_region(map, tensor_map::BYTES as u64)
        else {
            return;
        };
        let mode = AccessMode {
            completion: Completion::Group(AsyncGroup::Bulk),
            idiom: Idiom::TensorMap,
            ..AccessMode::plain(Action::Read)
        };
        let site = self.site(state, mode);
        batch.clear();
        batch.add_range(region, range, self.thread(lane));
        self.find_races(state, site, batch, false);
        self.find_unfenced_writes(state, site, batch, Some(map));
    }

    /// For `wgmma`, whose ranges are lines of 16 bytes.
    fn read_factors(&mut self, state: &mut State, mode: AccessMode, ranges: &mut [AccessRange], batch: &mut Batch) {
        let Op::Warp(WarpOp::Mma(product)) = self.step.op else { return };
        let (site, size) = (self.site(state, mode), self.order.warp_size);
        let warp = |check: &Self, ranges: &[AccessRange]| usize::from(check.thread(ranges[0].lane.into())) / size;
        let late = Vec::from_iter(ranges.chunk_by(|a, b| a.lane == b.lane).map(|ranges| {
            let warp = warp(self, ranges);
            self.rare.products.is_late(warp)
        }));
        for (lines, is_late) in ranges.chunk_by(|a, b| a.lane == b.lane).zip(late) {
            let number = warp(self, lines);
            self.rare.products.issue(number);
            let is_defined = self.access_lines(state, site, lines, batch, is_late);
            let first = usize::from(lines[0].lane) / CHUNK * CHUNK;
            let lines = lines.iter().take_while(|_| !is_defined).map(|line| self.shared_line(state, site, line));
            let (lines, BlockStorage { taints, results, .. }) = (Vec::from_iter(lines), &mut *self.storage);
            let (taints, data) = (&taints[self.context.first_thread() / CHUNK], &self.step.sources()[1..]);
            if !is_defined || !taints.lanes(data).is_empty() {
                WarpRegisters { taints, first }.product(&mut self.context, &product, data, &lines, results);
            }
        }
    }

    /// For the tensor cores' accesses to shared memory. Says whether all that they reach is defined.
    pub(super) fn access_lines(
        &mut self,
        state: &mut State,
        site: SiteId,
        lines: &[AccessRange],
        batch: &mut Batch,
        leaves_no_trace: bool,
    ) -> bool {
        let mut joined = lines.to_vec();
        joined.sort_unstable_by_key(|range| range.address);
        joined.dedup_by(|next, last| {
            let continues = next.address <= last.address + last.bytes;
            last.bytes = if continues { next.address + next.bytes - last.address } else { last.bytes };
            continues
        });
        self.locate_ranges(state, site, &joined, false, batch);
        self.find_races(state, site, batch, leaves_no_trace);
        if lines[0].action == Action::Read {
            self.find_unfenced_writes(state, site, batch, None);
        }
        batch.is_defined(&mut state.shadow)
    }

    fn shared_line(&self, state: &mut State, site: SiteId, line: &AccessRange) -> SharedLine {
        let (region, mut bytes) = (self.storage.shared, [Taint::default(); 16]);
        let offsets = line.address..(line.address + line.bytes).min(state.shadow[region].bytes());
        if offsets.is_empty() || state.shadow.is_defined(region, offsets.clone()) {
            return SharedLine::default();
        }
        bytes.iter_mut().zip(offsets).for_each(|(taint, offset)| *taint = state.shadow.byte(region, offset));
        state.blame_unwritten(&mut bytes, site, || self.name(line.lane.into()), (region, line.address));
        let undefined = bytes.iter().rev().fold(0, |bits, taint| bits << 1 | u16::from(taint.bits != 0));
        SharedLine { undefined, cause: bytes[undefined.trailing_zeros() as usize].cause }
    }

    /// An element must lie wholly in its allocation. The engine alone checks the bounds of other ranges.
    fn locate_ranges(
        &self,
        state: &mut State,
        site: SiteId,
        ranges: &[AccessRange],
        are_elements: bool,
        batch: &mut Batch,
    ) {
        batch.clear();
        let (mut area, mut area_space) = (Area::default(), None);
        for &AccessRange { lane, space, address, bytes, .. } in ranges {
            if area_space.replace(space) != Some(space) || !area.valid.contains(&address) {
                area = self.area(state, space, address);
            }
            let lane = usize::from(lane);
            // The engine lets a read pass the end of an allocation, and knows nothing of a pool's pieces.
            let is_exact = are_elements
                || space == Space::Global && area.region.is_some() && matches!(self.step.op, Op::BulkCopy(_));
            match area.within_region(address, bytes) {
                Some((_, range)) if is_exact && range.end - range.start != bytes => {
                    self.report_bad(state, site, BadLane { lane, space, address, bytes })
                }
                Some((region, range)) if are_elements => batch.add_element(region, range, self.thread(lane)),
                Some((region, range)) => batch.add_range(region, range, self.thread(lane)),
                None if is_exact => self.report_bad(state, site, BadLane { lane, space, address, bytes }),
                None if space == Space::Local => {
                    let mut taints =
                        (address as u32..).take(bytes as usize).map(|at| self.taints().local.get(lane, at));
                    taints
                        .find(|taint| taint.bits != 0)
                        .into_iter()
                        .for_each(|taint| state.report_use(taint.cause, Use::Host, site));
                }
                None => {}
            }
        }
    }

    /// If an mbarrier counts the range's bytes, releases the copy, or the work that a commit tracks, to those who wait for that barrier's phase.
    pub(super) fn arrive_with_copy(
        &self,
        state: &mut State,
        site: SiteId,
        range: &AccessRange,
        now: Tick,
    ) -> Option<BarrierUse> {
        let (barrier, lane) = (u64::from(range.barrier?), usize::from(range.lane));
        let (region, offsets) = self.area(state, Space::Shared, barrier).within_region(barrier, 8)?;
        self.require_mbarrier(state, site, lane, (region, offsets.start));
        let mut released = self.order.release(self.order.subset_of(self.thread(lane)), now);
        let warp = usize::from(self.thread(lane)) / self.order.warp_size;
        let work = match self.step.op {
            Op::TensorMemory(_) => Component::Tensor(self.order.actor.start, warp, AsyncGroup::TensorCore),
            _ => Component::Bulk(now),
        };
        released.raise(work, now);
        state.shadow[region].barriers.entry(offsets.start).or_default().arriving.join(&released);
        Some(BarrierUse { lane, address: (Space::Shared, barrier), place: (region, offsets.start) })
    }

    fn have_same_operands(&mut self, stamps: [Stamp; 2]) -> bool {
        let [a, b] = stamps.map(|stamp| self.lane(stamp.thread() as u16));
        self.step.sources().iter().all(|slot| self.context.register(*slot, a) == self.context.register(*slot, b))
    }

    /// What `printf` reads reaches the host. A texture's result is undefined if all its texels are, since a filter may
    /// give one no weight.
    fn read_undefined(&mut self, state: &mut State, site: SiteId, batch: &Batch, is_texture: bool) {
        if batch.is_in_defined_pages(&mut state.shadow) {
            return;
        }
        let all =
            batch.groups.iter().flat_map(|group| batch.hits[group.hits.clone()].iter().map(move |hit| (group, *hit)));
        for of_thread in Vec::from_iter(all).chunk_by(|(_, a), (_, b)| a.thread() == b.thread()) {
            let (lane, mut first) = (self.lane(of_thread[0].1.thread()), None);
            for &(group, hit) in of_thread {
                let known = &state.shadow.page(group.region, group.page).0.definedness;
                let mut bytes =
                    (hit.offset()..hit.offset() + group.bytes).map(|offset| (offset, known.byte(offset.into())));
                if is_texture && bytes.clone().any(|(_, taint)| taint.bits == 0) {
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
            if is_texture {
                self.storage.results.extend((0..self.step.dest_count).map(|word| (lane, word, Taint::whole(cause))));
            } else {
                state.report_use(cause, Use::Host, site);
            }
        }
    }
}

/// Joins the rows of a box that follow each other, both in memory and in the copy.
fn join_adjacent(ranges: &mut Vec<AccessRange>) {
    ranges.dedup_by(|next, last| {
        let continues = (next.lane, next.action, next.space, next.address, u64::from(next.within_copy))
            == (
                last.lane,
                last.action,
                last.space,
                last.address + last.bytes,
                u64::from(last.within_copy) + last.bytes,
            );
        last.bytes += if continues { next.bytes } else { 0 };
        continues
    });
}
