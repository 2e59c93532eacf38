//! The addresses that an access is meant for, and the finding for one that lies outside them.

use std::ops::Range;

use softwarp_ir::{Action, Op, Space, window};
use softwarp_memory::is_device_address;
use softwarp_report::{FindingKind, Severity};

use super::StepCheck;
use super::batch::BadLane;
use crate::State;
use crate::code::CheckedKernel;
use crate::code::anchors::Anchor;
use crate::findings::{Draft, bytes};
use crate::shadow::RegionId;
use crate::shadow::parts::Part;
use crate::sites::SiteId;

/// A range of valid addresses in one space.
#[derive(Clone, Default)]
pub struct Area {
    pub valid: Range<u64>,
    /// The address of its region's start, or its space's.
    pub base: u64,
    pub region: Option<RegionId>,
    pub is_local: bool,
}

impl StepCheck<'_, '_> {
    fn anchor(&self) -> Option<&Anchor> {
        let is_load = matches!(self.step.op, Op::Load { .. } | Op::CheckAlignment(_, Action::Read));
        self.launch.anchors.get(&(self.step.origin, is_load))
    }

    fn binding(&self) -> Option<Range<u64>> {
        Some(self.context.setup().binding(self.step.op.access()?.binding?))
    }

    /// The start of the global memory that the step's addresses are derived from, with its allocation.
    fn pointer(&self, state: &State) -> Option<(u64, RegionId)> {
        let pointer = match self.anchor()? {
            Anchor::Parameter(offset) => {
                u64::from_le_bytes(*self.context.setup().params.as_slice().get(*offset as usize..)?.first_chunk()?)
            }
            Anchor::Symbol((_, range)) => range.start,
            Anchor::Variable(_) => return None,
        };
        Some((pointer, state.shadow.holding(pointer)?))
    }

    /// The part of a pool that an access to global memory is meant for.
    fn part<'s>(&self, state: &'s State, region: RegionId, address: u64) -> Option<&'s Part> {
        let parts = &state.shadow[region].parts;
        self.pointer(state).and_then(|(pointer, _)| parts.get(&pointer)).or(parts.get(&address))
    }

    fn space_bytes(&self, space: Space) -> u64 {
        let (kernel, setup) = (self.launch.checked.kernel(), self.context.setup());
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
        if let Some(valid) = self.binding() {
            let Some(id) = state.shadow.holding(valid.start) else { return Area::default() };
            return Area { base: state.shadow[id].extent.range.start, valid, region: Some(id), is_local: false };
        }
        if space == Space::Global {
            let Some((pointer, id)) = self.pointer(state).or_else(|| Some((address, state.shadow.holding(address)?)))
            else {
                return Area::default();
            };
            let (region, whole) = (&state.shadow[id], &state.shadow[id].extent.range);
            let valid = match self.anchor() {
                Some(Anchor::Symbol((_, range))) => range.clone(),
                // The host changes a pool's parts without waiting, so work that has been held up may have older ones.
                _ if region.parts.is_empty() || state.watch.is_unattended => whole.clone(),
                // The pointer to a pool's start may be the pool's own, and not that of its first piece.
                _ if pointer == whole.start
                    && whole.contains(&address)
                    && !matches!(region.parts.get(&pointer), Some(Part::Piece(_))) =>
                {
                    region.valid_from(address)
                }
                _ => region.valid_from(pointer),
            };
            return Area { base: whole.start, valid, region: Some(id), is_local: false };
        }
        let mut region = match space {
            Space::Shared => Some(self.storage.shared),
            Space::Constant => state.shadow.starting_at(self.launch.checked.kernel().constant_bank.start),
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

    pub(super) fn report_bad(&self, state: &mut State, site: SiteId, bad: BadLane) {
        let BadLane { lane, space, address, bytes: size } = bad;
        let (area, binding) = (self.area(state, space, address), self.binding());
        let needs_alignment = self.step.op.access().map_or(self.step.access_kind.is_none(), |access| !access.unaligned);
        let is_lost = space == Space::Global && area.region.is_none();
        let part = area
            .region
            .filter(|_| space == Space::Global)
            .and_then(|region| self.part(state, region, address))
            .cloned();
        let kind = match () {
            () if area.valid.contains(&address) && !address.is_multiple_of(size) && needs_alignment => {
                FindingKind::Misaligned
            }
            () if is_lost && state.shadow.freed_at(binding.as_ref().map_or(address, |it| it.start)).is_some() => {
                FindingKind::UseAfterFree
            }
            () if matches!(part, Some(Part::Freed(..))) => FindingKind::UseAfterFree,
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
                _ if binding.as_ref().is_some_and(Range::is_empty) => {
                    help = "bind a buffer to it".to_owned();
                    "no buffer is bound there".to_owned()
                }
                (_, Some(_)) if binding.is_some() => place(&area.valid, format!("a binding of {}", bytes(area.valid.end - area.valid.start))),
                (Some(Anchor::Symbol((symbol, range))), _) if space == Space::Global => place(range, self.launch.checked.name_symbol(symbol, range)),
                (_, Some(region)) if space == Space::Global => match part.map(|part| part.describe(&state.shadow[region].extent, &state.sites)) {
                    Some((range, what)) => place(&range, what),
                    None => allocation(&state.shadow[region].extent),
                },
                _ if is_lost => match (state.shadow.freed_at(address), state.shadow.nearest(address)) {
                    (Some((extent, by)), _) => format!("{}, which {} freed", allocation(extent), state.sites.mention(*by)),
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
                    place(&area.valid, self.launch.checked.name_variable(variable, self.space_bytes(space)))
                }
                _ => format!("it is at byte {} of {name} memory, which has {}", address as i32, bytes(self.space_bytes(space))),
            }];
            if let Some(other) = state.shadow.holding(address).filter(|other| space == Space::Global && binding.is_none() && Some(*other) != area.region) {
                notes.push(format!("it lands in another allocation, of {}", state.shadow[other].extent.describe(&state.sites)));
            }
            if binding.is_some() && self.launch.checked.kernel().shader.is_some_and(|shader| shader.is_robust) {
                notes.push("robust buffer access keeps it from other memory, but cards differ in what it does instead".to_owned());
            }
            let (mode, kernel) = (state.sites.mode(site), self.launch.checked.title());
            let verb = if mode.action == Action::Read { "reads" } else { "writes" };
            let headline = match kind {
                FindingKind::Misaligned => {
                    help = format!("make the address a multiple of {size}, or access it with a narrower type");
                    format!("{kernel} {verb} {name} memory at a misaligned address")
                }
                FindingKind::UseAfterFree => {
                    help = "free it only after the last work that uses it".to_owned();
                    format!("{kernel} {verb} memory that has been freed")
                }
                _ => format!("{kernel} {verb} {name} memory out of bounds"),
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
