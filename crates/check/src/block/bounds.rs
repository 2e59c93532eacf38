//! Finds where each lane's access lies, and explains those that lie where they should not.

use std::ops::Range;

use softwarp_exec::observe::{CHUNK, Lanes, MAX_CHUNKS, narrow};
use softwarp_exec::{Action, Bits};
use softwarp_ir::{Op, Space, window};
use softwarp_memory::is_device_address;
use softwarp_report::{FindingKind, Severity};

use super::Check;
use crate::State;
use crate::anchors::Anchor;
use crate::findings::{Draft, bytes};
use crate::launch::Subject;
use crate::memory::{PAGE, RegionId, by_page};
use crate::races::{Conflict, Hit};
use crate::sites::SiteId;

/// A step's accesses, in the order of their lanes.
#[derive(Default)]
pub struct Batch {
    pub hits: Vec<Hit>,
    pub runs: Vec<Run>,
    /// Lanes, and their addresses in local memory.
    pub local: Vec<(usize, u32)>,
    pub bad: Vec<(usize, u64)>,
    pub conflicts: Vec<Conflict>,
}

/// Consecutive hits in one page.
#[derive(Clone)]
pub struct Run {
    pub region: RegionId,
    pub page: u32,
    pub bytes: u16,
    /// The bytes of the access that lie in the page before.
    pub skipped: u16,
    pub hits: Range<usize>,
}

/// Addresses, as the step gives them, that are all good.
#[derive(Clone, Default)]
pub struct Area {
    pub valid: Range<u64>,
    /// The address of its region's start, or its space's.
    base: u64,
    region: Option<RegionId>,
    is_local: bool,
}

impl Batch {
    pub fn clear(&mut self) {
        self.hits.clear();
        self.runs.clear();
        self.local.clear();
        self.bad.clear();
    }

    pub fn add_stretch(&mut self, region: RegionId, stretch: Range<u64>, thread: u16) {
        let mut skipped = 0u16;
        for (page, offset, bytes) in by_page(stretch) {
            self.runs.push(Run { region, page, bytes, skipped, hits: self.hits.len()..self.hits.len() + 1 });
            self.hits.push(Hit { offset, thread });
            skipped = skipped.wrapping_add(bytes);
        }
    }
}

impl Check<'_, '_> {
    fn anchor(&self) -> Option<&Anchor> {
        self.launch.anchors.get(&(self.step.origin, matches!(self.step.op, Op::Load { .. })))
    }

    fn meant_allocation(&self, state: &State) -> Option<RegionId> {
        let Anchor::Parameter(offset) = self.anchor()? else { return None };
        state.memory.starting_at(u64::from_le_bytes(
            *self.context.setup.params.as_slice().get(*offset as usize..)?.first_chunk()?,
        ))
    }

    fn space_bytes(&self, space: Space) -> u64 {
        let (kernel, setup) = (self.launch.subject.kernel(), self.context.setup);
        match space {
            Space::Shared => self.context.block.shared.len as u64,
            Space::Constant => kernel.constant_bank.end - kernel.constant_bank.start,
            Space::Local if !kernel.dynamic_stack => setup.local_limit().into(),
            // The engine's own limit is exact there.
            _ => u32::MAX.into(),
        }
    }

    /// The good addresses nearest to this one, which need not be among them.
    pub(super) fn area(&self, state: &State, space: Space, address: u64) -> Area {
        let (space, offset) = narrow(space, address);
        if space == Space::Global {
            let region = self.meant_allocation(state).or_else(|| state.memory.holding(address));
            let valid = region.map_or(0..0, |region| state.memory[region].extent.range.clone());
            return Area { base: valid.start, valid, region, is_local: false };
        }
        let (mut base, mut region, end) =
            (address - offset, (space == Space::Shared).then_some(self.storage.shared), self.space_bytes(space));
        let valid = match self.anchor() {
            Some(Anchor::Variable(variable)) if variable.space == space => Subject::range_of(variable, end),
            _ => 0..end,
        };
        if let Some(rank) = (offset >> window::RANK_SHIFT)
            .checked_sub(1)
            .filter(|_| space == Space::Shared && self.storage.shape.cluster_blocks() > 1)
        {
            base += (rank + 1) << window::RANK_SHIFT;
            region = state.clusters.shared_of(&self.order.actor, self.storage, rank);
        }
        Area { valid: base + valid.start..base + valid.end, base, region, is_local: space == Space::Local }
    }

    /// Compilers widen loads of variables, and AMD's widens any. A copy reads only as much as it is told to.
    fn may_reach_past(&self, address: u64) -> bool {
        let Op::Load { access, .. } = self.step.op else { return false };
        self.is_amd() || access.partial || access.bytes > 4 && narrow(access.space, address).0 != Space::Global
    }

    pub(super) fn locate(&mut self, state: &State, lanes: Lanes, batch: &mut Batch) {
        let (addressing, mut addresses) = (self.step.addressing(), [0; CHUNK]);
        let is_unaligned = self.step.op.access().is_some_and(|access| access.unaligned);
        let (size, misaligned) =
            (u64::from(addressing.bytes), if is_unaligned { 0 } else { u64::from(addressing.bytes) - 1 });
        // The addresses that extend the last run: the first, how many, and the page's.
        let (mut area, mut first, mut count, mut page_start) = (Area::default(), 0, 0, 0);
        for chunk in (0..MAX_CHUNKS).filter(|chunk| lanes.0[*chunk] != 0) {
            addressing.of_chunk(&self.context.registers.rows(), chunk, &mut addresses);
            let first_thread = self.thread(chunk * CHUNK);
            let extends = |address: u64, first: u64, count: u64| {
                (address.wrapping_sub(first) < count) & (address & misaligned == 0)
            };
            let hit = |lane: usize, page_start: u64| Hit {
                offset: addresses[lane % CHUNK].wrapping_sub(page_start) as u16,
                thread: first_thread + lane as u16,
            };
            for lane in Bits(lanes.0[chunk].into()) {
                let address = addresses[lane % CHUNK];
                if !extends(address, first, count) {
                    if !area.valid.contains(&address) {
                        area = self.area(state, addressing.space, address);
                    }
                    let end = address.saturating_add(size);
                    count = 0;
                    if !area.valid.contains(&address)
                        || address & misaligned != 0
                        || end > area.valid.end && !self.may_reach_past(address)
                    {
                        match self.subword_part(state, chunk * CHUNK + lane, address) {
                            Some((region, part)) => batch.add_stretch(region, part, first_thread + lane as u16),
                            None => batch.bad.push((chunk * CHUNK + lane, address)),
                        }
                        continue;
                    }
                    let Some(region) = area.region else {
                        batch.local.extend(area.is_local.then_some((chunk * CHUNK + lane, address as u32)));
                        continue;
                    };
                    let page = (address - area.base) / PAGE;
                    page_start = area.base + page * PAGE;
                    let limit = area.valid.end.min(page_start + PAGE);
                    if end > limit {
                        batch.add_stretch(
                            region,
                            address - area.base..end.min(area.valid.end) - area.base,
                            first_thread + lane as u16,
                        );
                        continue;
                    }
                    first = area.valid.start.max(page_start);
                    count = limit - size - first + 1;
                    batch.runs.push(Run {
                        region,
                        page: page as u32,
                        bytes: size as u16,
                        skipped: 0,
                        hits: batch.hits.len()..0,
                    });
                }
                if lane == 0
                    && lanes.0[chunk] == u32::MAX
                    && addresses.iter().fold(true, |all, address| all & extends(*address, first, count))
                {
                    batch.hits.extend((0..CHUNK).map(|lane| hit(lane, page_start)));
                    break;
                }
                batch.hits.push(hit(lane, page_start));
            }
        }
        let mut end = batch.hits.len();
        for run in batch.runs.iter_mut().rev() {
            (run.hits.end, end) = (end, run.hits.start);
        }
    }

    pub(super) fn report_bad(&self, state: &mut State, site: SiteId, lane: usize, address: u64) {
        let addressing = self.step.addressing();
        let (size, area, (space, offset)) = (
            u64::from(addressing.bytes),
            self.area(state, addressing.space, address),
            narrow(addressing.space, address),
        );
        let is_lost = space == Space::Global && area.region.is_none();
        let kind = match () {
            () if area.valid.contains(&address)
                && !address.is_multiple_of(size)
                && !self.step.op.access().is_some_and(|access| access.unaligned) =>
            {
                FindingKind::Misaligned
            }
            () if is_lost && state.memory.freed_at(address).is_some() => FindingKind::UseAfterFree,
            () => FindingKind::OutOfBounds,
        };
        state.find((kind, Severity::Error, [site, SiteId::default()]), |state| {
            let name = format!("{space:?}").to_lowercase();
            let place = |valid: &Range<u64>, what: String| match address.checked_sub(valid.start) {
                Some(within) => format!("it is at byte {within} of {what}"),
                None => format!("it is {} before {what}", bytes(valid.start - address)),
            };
            let allocation = |extent: &crate::memory::Extent| place(&extent.range, format!("an allocation of {}", extent.describe(&state.sites)));
            let mut help = "compare the index with the size before the access".to_owned();
            let mut notes = vec![match (self.anchor(), area.region) {
                (_, Some(region)) if space == Space::Global => allocation(&state.memory[region].extent),
                _ if is_lost => match (state.memory.freed_at(address), state.memory.nearest(address)) {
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
                _ => format!("it is at byte {} of {name} memory, which has {}", offset as i32, bytes(self.space_bytes(space))),
            }];
            if let Some(other) = state.memory.holding(address).filter(|other| space == Space::Global && Some(*other) != area.region) {
                notes.push(format!("it lands in another allocation, of {}", state.memory[other].extent.describe(&state.sites)));
            }
            let (manner, kernel) = (state.sites.manner(site), &self.launch.subject.name);
            let verb = if manner.action == Action::Read { "reads" } else { "writes" };
            let headline = match kind {
                FindingKind::Misaligned => {
                    help = format!("make the address a multiple of {size}, or access it with a narrower type");
                    format!("kernel `{kernel}` {verb} {name} memory at a misaligned address")
                }
                FindingKind::UseAfterFree => format!("kernel `{kernel}` {verb} memory that has been freed"),
                _ => format!("kernel `{kernel}` {verb} {name} memory out of bounds"),
            };
            Draft { headline, places: vec![(site, format!("{} of {} by {}", manner.noun(), bytes(size), self.name(lane)))], notes, help }
        });
    }
}

impl Area {
    /// For a stretch that the engine has found good.
    pub fn within_region(&self, address: u64, bytes: u64) -> Option<(RegionId, Range<u64>)> {
        let end = (address + bytes).min(self.valid.end);
        self.region
            .filter(|_| self.valid.contains(&address))
            .map(|region| (region, address - self.base..end - self.base))
    }
}
