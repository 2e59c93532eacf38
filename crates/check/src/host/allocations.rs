//! The host's allocations, frees and failed calls.

use softwarp_ir::Action;
use softwarp_memory::{Allocation, Owner, Storage, Watcher};
use softwarp_report::{FindingKind, Severity};

use crate::findings::Draft;
use crate::shadow::{Extent, RegionId, RegionKind, ShadowRegion};
use crate::sites::{AccessMode, SiteId};
use crate::undefined::{UndefinedSource, Use};
use crate::{Checker, State};

impl Watcher for Checker {
    fn allocated(&self, allocation: &Allocation) {
        let kind = match (allocation.owner, allocation.storage) {
            (Owner::HostCall, _) => RegionKind::HostCall,
            (Owner::Slab, _) => RegionKind::Slab,
            (Owner::Constants, _) => RegionKind::Constant,
            (_, Storage::Device) => RegionKind::Device,
            _ => RegionKind::Mapped,
        };
        // Other calls allocate for the runtime itself.
        let is_asked_for = |name: &str| {
            allocation.owner == Owner::Program && !allocation.is_lent() && name.to_lowercase().contains("alloc")
        };
        let (call, mut state) = (self.host.call().filter(|call| is_asked_for(&call.name)), self.state.lock());
        let may_stay = allocation.policy.is_block || call.as_ref().is_some_and(|call| call.is_allocators);
        let allocated_by = (call.is_some() || allocation.owner == Owner::Heap)
            .then(|| state.sites.of_call(call, AccessMode::plain(Action::Write)));
        let (context, outlives_reset) = (allocation.context, allocation.policy.outlives_reset);
        let extent = Extent {
            range: allocation.address..allocation.end(),
            kind,
            is_managed: allocation.storage == Storage::Managed,
            context,
            outlives_reset,
            allocated_by,
            may_stay,
        };
        // Managed memory can start uninitialised only where the host's writes to it are seen.
        let is_unwritten = allocated_by.is_some()
            && (allocation.policy.is_block || matches!(allocation.storage, Storage::Device | Storage::Managed));
        let is_seen =
            kind == RegionKind::Device || kind == RegionKind::Mapped && state.watch.add(allocation, is_unwritten);
        state.shadow.add(ShadowRegion::new(extent, !(is_unwritten && is_seen)));
    }

    fn freed(&self, address: u64) {
        let (call, mut state) = (self.host.call(), self.state.lock());
        let Some(region) = state.shadow.starting_at(address) else { return };
        let site = state.sites.of_call(call, AccessMode::plain(Action::Write));
        state.report_leftovers(region, site);
        let range = state.shadow[region].extent.range.clone();
        state.watch.remove(range);
        state.shadow.remove(region, site);
    }
}

impl State {
    /// Reports each read-modify-write of uninitialised memory whose result is still there, even if the host never reads it.
    fn report_leftovers(&mut self, region: RegionId, site: SiteId) {
        let (source, pages) = (
            UndefinedSource::Global(self.shadow[region].extent.range.start),
            self.shadow[region].pages.iter().flatten(),
        );
        let mut causes: Vec<_> =
            pages.flat_map(|page| page.definedness.causes()).filter(|cause| cause.is_computed()).collect();
        causes.sort_unstable();
        causes.dedup();
        causes.retain(|cause| self.source_of(*cause) == source);
        causes.into_iter().for_each(|cause| self.report_use(cause, Use::Left, site));
    }
}

impl Checker {
    /// For a context whose program is ending.
    pub fn close(&self, context: u32) {
        self.report_leaks(|extent| extent.context == context);
    }

    /// For a context that is being reset or destroyed.
    pub fn reset(&self, context: u32) {
        self.report_leaks(|extent| extent.context == context && !extent.outlives_reset);
    }

    fn report_leaks(&self, is_lost: impl Fn(&Extent) -> bool) {
        let mut state = self.state.lock();
        for region in Vec::from_iter(state.shadow.allocations()) {
            let extent = &mut state.shadow[region].extent;
            let is_lost = is_lost(extent);
            let Some(site) = extent.allocated_by.take_if(|_| is_lost) else { continue };
            let extent = extent.clone();
            state.report_leftovers(region, SiteId::default());
            state.shadow.clear(region);
            if extent.may_stay {
                continue;
            }
            self.host.send(softwarp_report::channel::Record::Leaked(extent.range.end - extent.range.start));
            state.find((FindingKind::Leak, Severity::Warning, [site, SiteId::default()]), |state| Draft {
                headline: if site.0 == 0 {
                    "memory that a kernel allocated is never freed"
                } else {
                    "an allocation is never freed"
                }
                .to_owned(),
                places: Vec::from_iter((site.0 != 0).then(|| (site, "allocated here".to_owned()))),
                notes: vec![format!("it has {}", extent.describe(&state.sites))],
                help: "free it once it is no longer needed".to_owned(),
            });
        }
        drop(state);
        self.flush();
    }

    /// The call that this thread is in was given an address that it cannot free.
    pub fn invalid_free(&self, address: u64) {
        self.about_call(FindingKind::InvalidFree, Severity::Error, |state, site| {
            let live = state.shadow.holding(address).map(|region| &state.shadow[region].extent);
            let (headline, note, help) = match (live, state.shadow.freed_at(address)) {
                (Some(live), _) if live.range.start != address => (
                    "an address inside an allocation is freed",
                    format!("it is byte {} of {}", address - live.range.start, live.describe(&state.sites)),
                    "free the pointer that the allocation gave",
                ),
                (Some(live), _) => (
                    "memory is freed by a call that cannot free it",
                    format!("it has {}", live.describe(&state.sites)),
                    "free it once, with the call that goes with the one that allocated it",
                ),
                (None, Some((extent, freed_by))) => (
                    "an allocation is freed twice",
                    format!(
                        "it had {}, and {} freed it",
                        extent.describe(&state.sites),
                        state.sites.mention(*freed_by)
                    ),
                    "free it once, and clear the pointer",
                ),
                (None, None) => (
                    "an address that was never allocated is freed",
                    format!("no allocation holds {address:#x}"),
                    "free only what the runtime has allocated, and the host's own memory with free or delete",
                ),
            };
            Draft {
                headline: headline.to_owned(),
                places: vec![(site, "freed here".to_owned())],
                notes: vec![note],
                help: help.to_owned(),
            }
        });
    }

    pub fn failed_call(&self, name: &str, error: &str) {
        self.about_call(FindingKind::ApiError, Severity::Warning, |_, site| Draft {
            headline: format!("{} failed with {error}", name.trim_start_matches('_')),
            places: vec![(site, "called here".to_owned())],
            notes: Vec::new(),
            help: "check what every call returns, and the last error after every launch".to_owned(),
        });
    }

    pub(super) fn about_call(
        &self,
        kind: FindingKind,
        severity: Severity,
        draft: impl FnOnce(&State, SiteId) -> Draft,
    ) {
        let (call, mut state) = (self.host.call(), self.state.lock());
        let site = state.sites.of_call(call, AccessMode::plain(Action::Write));
        state.find((kind, severity, [site, SiteId::default()]), |state| draft(state, site));
        drop(state);
        self.flush();
    }
}
