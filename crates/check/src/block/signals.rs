//! Release and acquire through memory: each flag that strong accesses use, and each mbarrier, has a vector clock.

use softwarp_exec::observe::Lanes;
use softwarp_ir::{Access, AtomicOp, Op, Order, Role, Scope, Space, Type, mbarrier};
use softwarp_report::{FindingKind, Severity};

use super::StepCheck;
use super::batch::Batch;
use crate::State;
use crate::clock::{Clock, Component};
use crate::findings::Draft;
use crate::order::{LEVELS, WarpLanes};
use crate::races::{Class, Conflict};
use crate::shadow::{COMMON_FLAG, Mbarrier, PAGE, RegionId, RegionKind};
use crate::sites::{Idiom, SiteId};

/// A lane that uses an mbarrier, with its address, and its offset in its region.
pub struct BarrierUse {
    pub lane: usize,
    pub address: (Space, u64),
    pub place: (RegionId, u64),
}

fn is_on_barrier(access: &Access) -> bool {
    matches!(access.role, Role::Mbarrier | Role::MbarrierAfterCopies)
}

impl StepCheck<'_, '_> {
    /// The levels that a scope reaches.
    pub(super) fn levels(&self, scope: Scope) -> &'static [usize] {
        match (scope, self.storage.shape.cluster_blocks() > 1) {
            (Scope::Block, _) | (Scope::Cluster, false) => &[0],
            (Scope::Cluster, true) => &[0, 1],
            (_, false) => &[0, 2],
            (_, true) => &[0, 1, 2],
        }
    }

    /// What names this block's group at each level.
    fn groups(&self) -> [u64; LEVELS] {
        let actor = &self.order.actor;
        [actor.start, (actor.command.start << 24) ^ (actor.block / u64::from(self.storage.shape.cluster_blocks())), 0]
    }

    /// Lanes of one warp that are next to each other and have one address.
    pub(super) fn by_address<'c>(
        &self,
        batch: &'c Batch,
    ) -> impl Iterator<Item = (WarpLanes, (RegionId, u64))> + use<'c> {
        let size = self.order.warp_size as u16;
        batch.groups.iter().flat_map(move |group| {
            batch.hits[group.hits.clone()]
                .chunk_by(move |a, b| a.offset() == b.offset() && a.thread() / size == b.thread() / size)
                .map(move |hits| {
                    let lanes = hits.iter().fold(0, |lanes, hit| lanes | 1 << (hit.thread() % size));
                    (
                        WarpLanes { warp: (hits[0].thread() / size).into(), lanes },
                        (group.region, u64::from(group.page) * PAGE + u64::from(hits[0].offset())),
                    )
                })
        })
    }

    /// Whether a plain store after a fence may be a flag: on AMD, whose code marks none, or for the host.
    pub(super) fn may_be_flag(&self, state: &State, batch: &Batch) -> bool {
        const MOST_FLAGS: usize = 4;
        let is_mapped =
            || batch.groups.iter().all(|group| state.shadow[group.region].extent.kind == RegionKind::Mapped);
        batch.hits.len() <= MOST_FLAGS
            && (self.order.has_fenced && self.is_amd() || self.rare.has_system_fence && is_mapped())
    }

    /// For a strong write, before it executes.
    pub(super) fn publish(&mut self, state: &mut State, access: &Access, batch: &Batch) {
        let (now, groups) = (state.history.now, self.groups());
        if self.is_amd() {
            // A fence within a work-group is only a wait in its code, so any atomic may have one.
            self.subsets(self.context.active_lanes())
                .for_each(|subset| self.barriers.atomics.join(&self.order.release(subset, now)));
        }
        let releases = matches!(access.order, Order::Release | Order::AcquireRelease | Order::Sequential)
            || self.is_amd() && self.launch.checked.has_fences;
        if !(releases || is_on_barrier(access) || self.order.has_fenced) {
            return;
        }
        let mut last_in_common = None;
        for (subset, (id, mut offset)) in self.by_address(batch) {
            let region = &mut state.shadow[id];
            state.journal.iter_mut().for_each(|journal| journal.has_failed |= region.is_mirrored);
            if is_on_barrier(access) {
                let arriving = &mut region.barriers.entry(offset).or_default().arriving;
                arriving.join(&self.order.release(subset, now));
                if access.role == Role::MbarrierAfterCopies {
                    self.order.release_copies(subset, now, arriving);
                }
                continue;
            }
            let own = if region.has_room_for_flag(offset, self.order.actor.command.floor) {
                releases.then(|| self.order.release(subset, now))
            } else if last_in_common.replace((id, subset.warp)) == Some((id, subset.warp)) {
                continue;
            } else {
                // A whole warp takes one entry of the clock.
                offset = COMMON_FLAG;
                Some(self.order.release(WarpLanes { lanes: self.order.live(subset.warp), ..subset }, now))
            };
            for &level in self.levels(access.scope) {
                let clock = own.clone().unwrap_or_else(|| self.order.fenced(subset, level));
                if clock.is_empty() {
                    continue;
                }
                let (is_mapped, start) = (region.extent.kind == RegionKind::Mapped, region.extent.range.start);
                let flag = region.flag(offset, self.order.actor.command.floor, now);
                if flag.released[level].0 != groups[level] {
                    flag.released[level] = (groups[level], Clock::default());
                }
                flag.released[level].1.join(&clock);
                if level == LEVELS - 1 && (self.rare.has_system_fence || access.scope == Scope::System) {
                    flag.is_signal = true;
                    if is_mapped {
                        state.watch.offer(start.wrapping_add(offset), &clock, &mut state.streams.host);
                    }
                }
            }
        }
        state.history.advance();
    }

    /// Whether the step is an atomic that changes a count, or that `polls` for one and resets it, as CUTLASS's barrier does.
    pub(super) fn counts(&mut self, lanes: Lanes, polls: bool) -> bool {
        let (op, data) = (self.step.op, &self.step.addressing().data);
        let mut is_zero = |word: usize| lanes.iter().take(1).all(|lane| self.context.register(data[word], lane) == 0);
        match op {
            Op::Atomic(_, AtomicOp::Add(Type::Int(_)) | AtomicOp::Increment | AtomicOp::Decrement) => !is_zero(0),
            Op::Atomic(_, AtomicOp::CompareSwap) => polls && !is_zero(0) && (data.len() / 2..data.len()).all(is_zero),
            _ => false,
        }
    }

    /// For a strong read, after it has executed. One that `draws_ticket` acquires with no fence, since the Programming
    /// Guide's own last block has none before it reads what the others have fenced.
    pub(super) fn subscribe(&mut self, access: &Access, batch: &Batch, draws_ticket: bool) {
        if self.is_amd() {
            self.subsets(self.context.active_lanes())
                .for_each(|subset| self.order.acquire(subset, &self.barriers.atomics));
        }
        let (state, groups) = (self.lock(), self.groups());
        let is_silent =
            |region: &crate::shadow::ShadowRegion| region.flags.is_empty() && region.extent.kind != RegionKind::Mapped;
        if !is_on_barrier(access) && batch.groups.iter().all(|group| is_silent(&state.shadow[group.region])) {
            return;
        }
        let acquires =
            draws_ticket || matches!(access.order, Order::Acquire | Order::AcquireRelease | Order::Sequential);
        // ROCm's barrier of a grid empties the caches before it polls its workspace, and so has no fence after.
        let workspace = self.context.setup().workspace.as_ref().filter(|_| self.is_amd()).map(|it| it.address);
        for (subset, (region, offset)) in self.by_address(batch) {
            let region = &state.shadow[region];
            let acquires = acquires || workspace == Some(region.extent.range.start);
            if is_on_barrier(access) {
                let barrier = region.barriers.get(&(offset & !7)).filter(|_| matches!(self.step.op, Op::Load { .. }));
                barrier.into_iter().for_each(|barrier| self.order.acquire(subset, &barrier.completed));
                continue;
            }
            let flags = [offset, COMMON_FLAG].map(|offset| region.flags.get(&offset));
            let floor = self.order.actor.command.floor;
            let flags = flags.iter().flatten().filter(|flag| flag.tick > floor);
            for &level in self.levels(access.scope) {
                let released =
                    flags.clone().map(|flag| &flag.released[level]).filter(|(group, _)| *group == groups[level]);
                let from_host =
                    (level == LEVELS - 1 && region.extent.kind == RegionKind::Mapped).then_some(&state.streams.host);
                for clock in released.map(|(_, clock)| clock).chain(from_host) {
                    if acquires { self.order.acquire(subset, clock) } else { self.order.see(subset.warp, level, clock) }
                }
            }
        }
    }

    pub(super) fn check_mbarriers(&mut self, state: &mut State, site: SiteId, access: &Access, batch: &Batch) {
        for (subset, (region, offset)) in
            self.by_address(batch).filter(|_| is_on_barrier(access) || access.role == Role::MbarrierInit)
        {
            if access.role == Role::MbarrierInit {
                state.shadow[region].barriers.insert(offset, Mbarrier { is_initialised: true, ..Mbarrier::default() });
            } else {
                self.require_mbarrier(state, site, self.first_lane(subset), (region, offset & !7));
            }
        }
    }

    pub(super) fn require_mbarrier(
        &self,
        state: &mut State,
        site: SiteId,
        lane: usize,
        (region, offset): (RegionId, u64),
    ) {
        if state.shadow[region].barriers.get(&offset).is_some_and(|barrier| barrier.is_initialised) {
            return;
        }
        let (checked, end) = (&self.launch.checked, state.shadow[region].bytes());
        state.find((FindingKind::UninitializedRead, Severity::Error, [site, SiteId::default()]), |_| Draft {
            headline: format!("kernel `{}` uses an mbarrier that nothing has initialised", checked.name),
            places: vec![(site, format!("used by {}", self.name(lane)))],
            notes: vec![format!("it is at {}", checked.name_shared(offset, end))],
            help: "let one thread execute mbarrier.init, and synchronise with all that use the barrier".to_owned(),
        });
    }

    pub(super) fn barrier_addresses(&mut self, access: &Access, batch: &Batch) -> Vec<BarrierUse> {
        if !is_on_barrier(access) || matches!(self.step.op, Op::Load { .. }) {
            return Vec::new();
        }
        let groups = self.by_address(batch);
        let address = |(subset, place)| {
            let lane = self.first_lane(subset);
            BarrierUse { lane, address: self.context.address(lane), place }
        };
        groups.map(address).collect()
    }

    /// A wait acquires the clocks of a phase's arrivals only once that phase is complete.
    pub(super) fn complete_phases(&mut self, uses: &[BarrierUse]) {
        for &BarrierUse { lane, address: (space, address), place: (region, offset) } in uses {
            let word = u64::from_le_bytes(std::array::from_fn(|index| {
                self.context.peek(lane, (space, address + index as u64)).unwrap_or(0)
            }));
            let field = |position: u32| word >> position & ((1 << mbarrier::COUNT_BITS) - 1);
            let is_fresh = field(mbarrier::PENDING) == field(mbarrier::EXPECTED) && field(mbarrier::BYTES) == 0;
            let (mut state, phase) = (self.lock(), word >> mbarrier::PHASE == 1);
            let barrier = state.shadow[region].barriers.entry(offset).or_default();
            if std::mem::replace(&mut barrier.phase, phase) != phase || is_fresh {
                barrier.completed = barrier.arriving.clone();
            }
        }
    }

    /// AMD's code has no mark on an atomic or volatile store. One that meets a strong access is taken to be such, and
    /// to release what its block had done.
    pub(super) fn is_unmarked_signal(&mut self, state: &State, Conflict { earlier, later, .. }: Conflict) -> bool {
        if !self.is_amd() {
            return false;
        }
        let modes = [earlier, later].map(|stamp| state.sites.mode(stamp.site()));
        // A copy is no such store, and a loop's seed is no such read.
        if modes.iter().any(|mode| !matches!(mode.idiom, Idiom::None)) {
            return false;
        }
        let classes = modes.map(Class::of);
        let is_signal = match classes {
            [Class::Write, other] | [other, Class::Write] => {
                other == Class::StrongRead || other == Class::StrongWrite && self.launch.checked.has_fences
            }
            _ => false,
        };
        if let Some((writer, _)) =
            state.history.turn_at(earlier.tick()).filter(|_| is_signal && classes[0] == Class::Write)
        {
            let mut released = writer.command.known.clone();
            released.raise(Component::Block(writer.start), earlier.tick());
            match self.order.subset_of(later.thread() as u16) {
                reader if writer.start == self.order.actor.start => self.order.acquire(reader, &released),
                reader => self.order.see(reader.warp, LEVELS - 1, &released),
            }
        }
        is_signal
    }
}
