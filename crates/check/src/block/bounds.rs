//! Finds where each lane's access lies, and explains those that lie where they should not.

use std::ops::Range;

use softwarp_exec::Bits;
use softwarp_exec::observe::{CHUNK, Lanes, MAX_CHUNKS};
use softwarp_ir::{Action, Op, Space, window};
use softwarp_memory::event::{AccessEvent, LaneAccess, MAX_LANES};
use softwarp_memory::is_device_address;
use softwarp_report::{FindingKind, Severity};

use super::StepCheck;
use crate::State;
use crate::anchors::Anchor;
use crate::findings::{Draft, bytes};
use crate::launch::CheckedKernel;
use crate::races::{Conflict, Hit};
use crate::shadow::{PAGE, RegionId, Shadow, by_page};
use crate::sites::SiteId;

/// A step's accesses, in the order of their lanes.
#[derive(Default)]
pub struct Batch {
    pub hits: Vec<Hit>,
    pub groups: Vec<HitGroup>,
    /// Lanes, and their addresses in local memory.
    pub local: Vec<(usize, u32)>,
    pub bad: Vec<BadLane>,
    pub conflicts: Vec<Conflict>,
}

/// A lane's access that is out of bounds or misaligned.
#[derive(Clone, Copy)]
pub struct BadLane {
    pub lane: usize,
    pub space: Space,
    pub address: u64,
    pub bytes: u64,
}

/// Consecutive hits in one page.
#[derive(Clone)]
pub struct HitGroup {
    pub region: RegionId,
    pub page: u32,
    pub bytes: u16,
    /// The bytes of the access that lie in the page before.
    pub skipped: u16,
    pub hits: Range<usize>,
}

/// A range of valid addresses in one space.
#[derive(Clone, Default)]
pub struct Area {
    pub valid: Range<u64>,
    /// The address of its region's start, or its space's.
    base: u64,
    region: Option<RegionId>,
    is_local: bool,
}

/// Where the last lane's access lay, since the next lane's usually lies there too.
#[derive(Default)]
struct Cursor {
    space: Option<Space>,
    area: Area,
    /// The addresses that can join the batch's last hits: the first, and how many. They are all in one page.
    first: u64,
    count: u64,
    page_start: u64,
}

impl Batch {
    /// Whether none of its pages has an undefined byte.
    pub fn is_in_defined_pages(&self, shadow: &mut Shadow) -> bool {
        self.groups.iter().all(|group| shadow.page(group.region, group.page).0.definedness.undefined == 0)
    }

    pub fn clear(&mut self) {
        self.hits.clear();
        self.groups.clear();
        self.local.clear();
        self.bad.clear();
    }

    /// Adds a small range to the last page's hits if it can, so that they are all compared in one visit.
    pub fn add_element(&mut self, region: RegionId, range: Range<u64>, thread: u16) {
        let (page, offset, bytes) = (range.start / PAGE, range.start % PAGE, range.end - range.start);
        let is_alike =
            |last: &&mut HitGroup| (last.region, last.page.into(), last.bytes.into()) == (region, page, bytes);
        match self.groups.last_mut().filter(is_alike).filter(|_| offset + bytes <= PAGE) {
            Some(last) => {
                last.hits.end += 1;
                self.hits.push(Hit { offset: offset as u16, thread });
            }
            None => self.add_range(region, range, thread),
        }
    }

    pub fn add_range(&mut self, region: RegionId, range: Range<u64>, thread: u16) {
        let mut skipped = 0u16;
        for (page, offset, bytes) in by_page(range) {
            self.groups.push(HitGroup { region, page, bytes, skipped, hits: self.hits.len()..self.hits.len() + 1 });
            self.hits.push(Hit { offset, thread });
            skipped = skipped.wrapping_add(bytes);
        }
    }
}

impl StepCheck<'_, '_> {
    fn anchor(&self) -> Option<&Anchor> {
        let is_load = matches!(self.step.op, Op::Load { .. } | Op::CheckAlignment(_, Action::Read));
        self.launch.anchors.get(&(self.step.origin, is_load))
    }

    fn meant_allocation(&self, state: &State) -> Option<RegionId> {
        let Anchor::Parameter(offset) = self.anchor()? else { return None };
        state.shadow.starting_at(u64::from_le_bytes(
            *self.context.setup().params.as_slice().get(*offset as usize..)?.first_chunk()?,
        ))
    }

    fn space_bytes(&self, space: Space) -> u64 {
        let (kernel, setup) = (self.launch.subject.kernel(), self.context.setup());
        match space {
            Space::Shared => self.context.shared_bytes(),
            Space::Constant => kernel.constant_bank.end - kernel.constant_bank.start,
            Space::Local if !kernel.dynamic_stack => setup.local_limit().into(),
            // The engine's own limit is exact there.
            _ => u32::MAX.into(),
        }
    }

    /// The valid addresses that an access at this one is meant for. It need not be among them.
    pub(super) fn area(&self, state: &State, space: Space, address: u64) -> Area {
        if space == Space::Global {
            let region = self.meant_allocation(state).or_else(|| state.shadow.holding(address));
            let valid = region.map_or(0..0, |region| state.shadow[region].extent.range.clone());
            return Area { base: valid.start, valid, region, is_local: false };
        }
        let mut region = match space {
            Space::Shared => Some(self.storage.shared),
            Space::Constant => state.shadow.starting_at(self.launch.subject.kernel().constant_bank.start),
            Space::Global | Space::Generic | Space::Local | Space::Param => None,
        };
        let (mut base, end) = (0, self.space_bytes(space));
        let valid = match self.anchor() {
            Some(Anchor::Variable(variable)) if variable.space == space => CheckedKernel::range_of(variable, end),
            _ => 0..end,
        };
        if let Some(rank) = (address >> window::RANK_SHIFT)
            .checked_sub(1)
            .filter(|_| space == Space::Shared && self.storage.shape.cluster_blocks() > 1)
        {
            base = (rank + 1) << window::RANK_SHIFT;
            region = state.clusters.shared_of(&self.order.actor, self.storage, rank);
        }
        Area { valid: base + valid.start..base + valid.end, base, region, is_local: space == Space::Local }
    }

    /// Compilers widen loads of variables, and AMD's widens any. A copy reads only as much as it is told to.
    fn may_reach_past(&self, space: Space) -> bool {
        let Op::Load { access, .. } = self.step.op else { return false };
        self.is_amd() || access.partial || access.bytes > 4 && space != Space::Global
    }

    /// Fills the batch with the accesses of a load, a store or an atomic.
    pub(super) fn locate_lanes(&mut self, state: &mut State, lanes: Lanes, event: &mut AccessEvent, batch: &mut Batch) {
        // All lanes usually read the same constant. One then stands for all, unless there is something to report.
        let addressing = self.step.addressing();
        if addressing.space == Space::Constant && addressing.low.is_uniform() && addressing.index.is_uniform() {
            let mut first = Lanes::NONE;
            lanes.iter().take(1).for_each(|lane| first.set(lane, true));
            self.locate_all(state, first, event, batch);
            if batch.bad.is_empty() && batch.is_in_defined_pages(&mut state.shadow) {
                return;
            }
        }
        self.locate_all(state, lanes, event, batch);
    }

    fn locate_all(&mut self, state: &State, lanes: Lanes, event: &mut AccessEvent, batch: &mut Batch) {
        batch.clear();
        let mut cursor = Cursor::default();
        for first_lane in (0..MAX_CHUNKS * CHUNK).step_by(MAX_LANES) {
            let described = lanes.of_warp(first_lane / MAX_LANES, MAX_LANES);
            if described == 0 {
                continue;
            }
            self.context.describe(first_lane, described, event);
            for (space, lanes) in event.lanes.by_space() {
                if cursor.space != Some(space) {
                    cursor = Cursor { space: Some(space), ..Cursor::default() };
                }
                self.locate(state, (&event.lanes, first_lane), (space, lanes), &mut cursor, batch);
            }
        }
        let mut end = batch.hits.len();
        for group in batch.groups.iter_mut().rev() {
            (group.hits.end, end) = (end, group.hits.start);
        }
    }

    /// For those of an event's lanes that are in one space.
    #[inline]
    fn locate(
        &mut self,
        state: &State,
        (LaneAccess { access, addresses, .. }, first_lane): (&LaneAccess, usize),
        (space, lanes): (Space, u64),
        Cursor { area, first, count, page_start, .. }: &mut Cursor,
        batch: &mut Batch,
    ) {
        let (size, first_thread) = (u64::from(access.bytes), self.thread(first_lane));
        let misaligned = if access.unaligned { 0 } else { size - 1 };
        let extends =
            |address: u64, first: u64, count: u64| (address.wrapping_sub(first) < count) & (address & misaligned == 0);
        let hit = |lane: usize, address: u64, page_start: u64| Hit {
            offset: address.wrapping_sub(page_start) as u16,
            thread: first_thread + lane as u16,
        };
        let mut left = Bits(lanes);
        while let Some(lane) = left.next() {
            let address = addresses[lane % MAX_LANES];
            if !extends(address, *first, *count) {
                if !area.valid.contains(&address) {
                    *area = self.area(state, space, address);
                }
                let (end, lane) = (address.saturating_add(size), first_lane + lane);
                *count = 0;
                if !area.valid.contains(&address)
                    || address & misaligned != 0
                    || end > area.valid.end && !self.may_reach_past(space)
                {
                    match self.subword_part(state, lane, (space, address)) {
                        Some((region, part)) => batch.add_range(region, part, self.thread(lane)),
                        None => batch.bad.push(BadLane { lane, space, address, bytes: size }),
                    }
                    continue;
                }
                let Some(region) = area.region else {
                    batch.local.extend(area.is_local.then_some((lane, address as u32)));
                    continue;
                };
                let page = (address - area.base) / PAGE;
                *page_start = area.base + page * PAGE;
                let limit = area.valid.end.min(*page_start + PAGE);
                if end > limit {
                    let range = address - area.base..end.min(area.valid.end) - area.base;
                    batch.add_range(region, range, self.thread(lane));
                    continue;
                }
                *first = area.valid.start.max(*page_start);
                *count = limit - size - *first + 1;
                let hits = batch.hits.len()..0;
                batch.groups.push(HitGroup { region, page: page as u32, bytes: size as u16, skipped: 0, hits });
            }
            let (first, count, page_start) = (*first, *count, *page_start);
            if lane.is_multiple_of(CHUNK)
                && (lanes >> lane) as u32 == u32::MAX
                && let Some(chunk) = addresses[lane..].first_chunk::<CHUNK>()
                && chunk.iter().fold(true, |all, address| all & extends(*address, first, count))
            {
                batch.hits.extend((0..CHUNK).map(|next| hit(lane + next, chunk[next], page_start)));
                left.0 &= !(u64::from(u32::MAX) << lane);
            } else {
                batch.hits.push(hit(lane, address, page_start));
            }
        }
    }

    pub(super) fn report_bad(&self, state: &mut State, site: SiteId, bad: BadLane) {
        let BadLane { lane, space, address, bytes: size } = bad;
        let area = self.area(state, space, address);
        let needs_alignment = self.step.op.access().map_or(self.step.access_kind.is_none(), |access| !access.unaligned);
        let is_lost = space == Space::Global && area.region.is_none();
        let kind = match () {
            () if area.valid.contains(&address) && !address.is_multiple_of(size) && needs_alignment => {
                FindingKind::Misaligned
            }
            () if is_lost && state.shadow.freed_at(address).is_some() => FindingKind::UseAfterFree,
            () => FindingKind::OutOfBounds,
        };
        state.find((kind, Severity::Error, [site, SiteId::default()]), |state| {
            let name = format!("{space:?}").to_lowercase();
            let place = |valid: &Range<u64>, what: String| match address.checked_sub(valid.start) {
                Some(within) => format!("it is at byte {within} of {what}"),
                None => format!("it is {} before {what}", bytes(valid.start - address)),
            };
            let allocation = |extent: &crate::shadow::Extent| place(&extent.range, format!("an allocation of {}", extent.describe(&state.sites)));
            let mut help = "compare the index with the size before the access".to_owned();
            let mut notes = vec![match (self.anchor(), area.region) {
                (_, Some(region)) if space == Space::Global => allocation(&state.shadow[region].extent),
                _ if is_lost => match (state.shadow.freed_at(address), state.shadow.nearest(address)) {
                    (Some((extent, by)), _) => {
                        help = "free it only after the last work that uses it".to_owned();
                        format!("{}, which {} freed", allocation(extent), state.sites.mention(*by))
                    }
                    (_, Some(near)) if is_device_address(near.range.start) == is_device_address(address) => allocation(near),
                    _ => {
                        help = "pass a pointer that the runtime has allocated; host memory must be pinned, registered or managed".to_owned();
                        if address < 1 << 20 { format!("the pointer, {address:#x}, is null or near it") } else { format!("no allocation is near {address:#x}") }
                    }
                },
                (Some(Anchor::Variable(variable)), _) if variable.space == space => {
                    if variable.bytes.is_none() {
                        help += ", or give the launch more dynamic shared memory";
                    }
                    place(&area.valid, self.launch.subject.name_variable(variable, self.space_bytes(space)))
                }
                _ => format!("it is at byte {} of {name} memory, which has {}", address as i32, bytes(self.space_bytes(space))),
            }];
            if let Some(other) = state.shadow.holding(address).filter(|other| space == Space::Global && Some(*other) != area.region) {
                notes.push(format!("it lands in another allocation, of {}", state.shadow[other].extent.describe(&state.sites)));
            }
            let (mode, kernel) = (state.sites.mode(site), &self.launch.subject.name);
            let verb = if mode.action == Action::Read { "reads" } else { "writes" };
            let headline = match kind {
                FindingKind::Misaligned => {
                    help = format!("make the address a multiple of {size}, or access it with a narrower type");
                    format!("kernel `{kernel}` {verb} {name} memory at a misaligned address")
                }
                FindingKind::UseAfterFree => format!("kernel `{kernel}` {verb} memory that has been freed"),
                _ => format!("kernel `{kernel}` {verb} {name} memory out of bounds"),
            };
            Draft { headline, places: vec![(site, format!("{} of {} by {}", mode.noun(), bytes(size), self.name(lane)))], notes, help }
        });
    }
}

impl Area {
    /// The part of a range that is in the area, as offsets in its region.
    pub fn within_region(&self, address: u64, bytes: u64) -> Option<(RegionId, Range<u64>)> {
        let end = (address + bytes).min(self.valid.end);
        self.region
            .filter(|_| self.valid.contains(&address))
            .map(|region| (region, address - self.base..end - self.base))
    }
}
