//! Carries undefined bits through a bulk copy, byte by byte.

use softwarp_ir::Action;
use softwarp_memory::event::AccessRange;

use super::StepCheck;
use crate::State;
use crate::shadow::{PAGE, RegionId, RegionKind};
use crate::sites::SiteId;
use crate::taint::{Cause, Taint};
use crate::undefined::Use;

/// A swizzle moves this many bytes together.
const GRANULE: u64 = 16;

/// What one lane's copy moves, by [`AccessRange::within_copy`]. Bytes past its end are defined.
pub type Copied = Vec<Taint>;

/// Some bytes of a copy: where they are in it, and in their region.
struct Granule {
    within_copy: usize,
    region: RegionId,
    offsets: std::ops::Range<u64>,
}

impl StepCheck<'_, '_> {
    fn granules(&self, state: &State, range: &AccessRange) -> impl Iterator<Item = Granule> + use<> {
        let AccessRange { space, address, bytes, within_copy, swizzle, .. } = *range;
        let area = self.area(state, space, address);
        (0..bytes).step_by(GRANULE as usize).filter_map(move |plain| {
            let at = address + plain;
            let at = at & !u64::from(u32::MAX) | u64::from(swizzle.apply(at as u32));
            let (region, offsets) = area.within_region(at, GRANULE.min(bytes - plain))?;
            Some(Granule { within_copy: within_copy as usize + plain as usize, region, offsets })
        })
    }

    pub(super) fn read_for_copy(&self, state: &mut State, site: SiteId, ranges: &[AccessRange]) -> Copied {
        let mut copied = Copied::new();
        for range in ranges {
            for Granule { within_copy, region, offsets } in self.granules(state, range) {
                let (first, bytes) = (offsets.start, (offsets.end - offsets.start) as usize);
                if state.shadow.is_defined(region, offsets.clone()) {
                    continue;
                }
                copied.resize(copied.len().max(within_copy + bytes), Taint::default());
                let own = &mut copied[within_copy..within_copy + bytes];
                own.iter_mut().zip(offsets).for_each(|(taint, offset)| *taint = state.shadow.byte(region, offset));
                state.blame_unwritten(own, site, || self.name(range.lane.into()), (region, first));
            }
        }
        copied
    }

    /// For a copy's writes, or its reductions.
    pub(super) fn write_copied(&self, state: &mut State, site: SiteId, ranges: &[AccessRange], copied: &Copied) {
        for range in ranges {
            for Granule { within_copy, region, offsets } in self.granules(state, range) {
                for (offset, index) in offsets.zip(within_copy..) {
                    let mut taint = copied.get(index).copied().unwrap_or_default();
                    if range.action == Action::Atomic {
                        let mut old = [state.shadow.byte(region, offset)];
                        state.blame_unwritten(&mut old, site, || self.name(range.lane.into()), (region, offset));
                        let cause = [old[0], taint].iter().find(|taint| taint.bits != 0).map(|taint| taint.cause);
                        taint = cause.map(Cause::computed).map(Taint::whole).unwrap_or_default();
                    }
                    if state.shadow[region].extent.kind == RegionKind::Mapped && taint.bits != 0 {
                        if taint.cause.matters_to_host() {
                            state.report_use(taint.cause, Use::Host, site);
                        }
                        taint = Taint::default();
                    }
                    state
                        .shadow
                        .page(region, (offset / PAGE) as u32)
                        .0
                        .definedness
                        .set_byte((offset % PAGE) as usize, taint);
                }
            }
        }
    }
}
