//! The host's own loads and stores in pinned and managed memory, which come as faults on closed pages.

use std::ops::Range;

use softwarp_ir::Action;

use crate::shadow::RegionKind;
use crate::sites::{AccessMode, Idiom};
use crate::{Checker, HostCall};

impl Checker {
    /// For bytes that a masked store of the host may have written.
    pub fn host_may_have_written(&self, range: Range<u64>) {
        self.state.lock().define_managed(range);
    }

    /// `locate` is called with no lock held, and only if the access has to be named. Says whether the next access to these
    /// pages is to be seen too.
    pub fn host_access(&self, range: Range<u64>, action: Action, locate: impl FnOnce() -> HostCall) -> bool {
        let mode = AccessMode { idiom: Idiom::HostCode, ..AccessMode::plain(action) };
        let mut state = self.state.lock();
        let find = |state: &crate::State| {
            let (region, start) = state
                .shadow
                .locate(range.start)
                .filter(|(region, _)| state.shadow[*region].extent.kind == RegionKind::Mapped)?;
            Some((region, start..state.shadow[region].bytes().min(start + (range.end - range.start))))
        };
        let Some((region, offsets)) = find(&state) else { return true };
        if action != Action::Write
            && let Some(released) = state.shadow[region].signal_at(offsets.start).cloned()
        {
            state.host_learns(&released);
        }
        let (allocation, is_recorded) = (state.shadow[region].extent.range.start, state.watch.is_unattended);
        let goes_on = state.watch.take_step(allocation, range.start);
        let (actor, unnamed) = (state.host_actor(false), state.sites.of_call(Some(HostCall::unnamed()), mode));
        let conflicts = state.conflicts_in(&actor, unnamed, (region, offsets), true);
        if is_recorded || !state.races_among(conflicts, &actor).is_empty() {
            drop(state);
            let call = locate();
            state = self.state.lock();
            let Some(place) = find(&state) else { return true };
            let (actor, site) = (state.host_actor(is_recorded), state.sites.of_call(Some(call), mode));
            let conflicts = state.conflicts_in(&actor, site, place, !is_recorded);
            state.races_among(conflicts, &actor).into_iter().for_each(|race| state.report_race(race, &actor));
            state.history.advance();
        }
        if action != Action::Read {
            state.define_managed(range);
        }
        goes_on
    }

    /// A page stays open, so the host may read a flag in it unseen.
    pub fn stop_stepping(&self) {
        self.state.lock().accept_offers();
    }
}
