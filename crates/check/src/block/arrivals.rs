//! Barrier divergence and wrong masks: whether the right threads come to each barrier and each operation across a warp.

use rustc_hash::FxHashMap;
use softwarp_exec::observe::Lanes;
use softwarp_ir::Action;
use softwarp_ir::{Op, Origin};
use softwarp_report::{FindingKind, Severity};

use super::StepCheck;
use crate::State;
use crate::findings::Draft;
use crate::order::WarpLanes;
use crate::sites::{AccessMode, SiteId};

pub const MASK_HELP: &str =
    "name exactly the lanes that execute it, such as those of a __ballot_sync taken before the branch";

#[derive(Default)]
pub struct Arrivals {
    /// Where the first thread waits for the whole block.
    pub first_at_barrier: Option<(Origin, BarrierWaiter)>,
    waits: Vec<WaitingLanes>,
    /// By warp and instruction. Lanes that exit early are no bug, but lanes that go around a wait and on to the stores
    /// and branches that follow it are.
    suspects: FxHashMap<(usize, Origin), WaitingLanes>,
}

#[derive(Clone, Copy)]
pub struct BarrierWaiter {
    site: SiteId,
    thread: u16,
}

/// Lanes that wait for others of their warp.
#[derive(Clone)]
struct WaitingLanes {
    subset: WarpLanes,
    absent: u64,
    site: SiteId,
    is_barrier: bool,
    /// What the absent lanes have done meanwhile.
    done: Vec<(Origin, u64)>,
}

impl Arrivals {
    pub fn release(&mut self, subset: WarpLanes) {
        self.waits.retain(|wait| wait.subset.warp != subset.warp || wait.subset.lanes & subset.lanes == 0);
    }
}

impl StepCheck<'_, '_> {
    fn own_site(&self) -> SiteId {
        self.site(&mut self.lock(), AccessMode::plain(Action::Read))
    }

    fn await_lanes(&mut self, subset: WarpLanes, named: u64) {
        let absent = named & self.order.live(subset.warp) & !subset.lanes;
        if absent != 0 && !self.is_amd() {
            let (site, is_barrier) = (self.own_site(), matches!(self.step.op, Op::Barrier(_)));
            self.arrivals.waits.push(WaitingLanes { subset, absent, site, is_barrier, done: Vec::new() });
        }
    }

    pub(super) fn come_to_warp_operation(&mut self) {
        for subset in self.subsets(self.context.enabled_lanes()) {
            for (part, members) in self.split(subset, 0) {
                self.await_lanes(WarpLanes { lanes: subset.lanes & members | part.lanes, ..subset }, members);
                if part.lanes & !members != 0 {
                    self.report_outsiders(WarpLanes { lanes: part.lanes & !members, ..subset }, members);
                }
            }
        }
    }

    fn report_outsiders(&self, outsiders: WarpLanes, members: u64) {
        let site = self.own_site();
        self.lock().find((FindingKind::InvalidSync, Severity::Error, [site, SiteId::default()]), |_| Draft {
            headline: format!("a mask in {} leaves out a lane that executes it", self.launch.checked.title()),
            places: vec![(
                site,
                format!(
                    "{} is lane {}, and the mask is {members:#010x}",
                    self.name(self.first_lane(outsiders)),
                    outsiders.lanes.trailing_zeros()
                ),
            )],
            notes: Vec::new(),
            help: MASK_HELP.to_owned(),
        });
    }

    /// Other barriers are made for warps in different roles, which meet from different places.
    pub(super) fn come_to_barrier(&mut self, subset: WarpLanes, is_syncthreads: bool) {
        self.await_lanes(subset, u64::MAX);
        if !is_syncthreads {
            return;
        }
        let (origin, written) = (self.step.origin, &self.launch.checked.kernel().written);
        let here = || BarrierWaiter { site: self.own_site(), thread: self.thread(self.first_lane(subset)) };
        let Some((first_origin, first)) = self.arrivals.first_at_barrier else {
            return self.arrivals.first_at_barrier = Some((origin, here()));
        };
        if origin == first_origin && self.storage.calls.is_empty() {
            return;
        }
        // A compiler may have copied one barrier.
        let [a, b] = [first_origin, origin].map(|origin| written[origin.0 as usize].location.as_ref());
        let here = here();
        if here.site == first.site || origin != first_origin && a.is_some() && a == b {
            return;
        }
        self.lock().find(
            (FindingKind::InvalidSync, Severity::Error, [first.site.min(here.site), first.site.max(here.site)]),
            |_| Draft {
                headline: format!("threads of one block of {} wait at different barriers", self.launch.checked.title()),
                places: [first, here]
                    .map(|place| {
                        (
                            place.site,
                            format!("{} waits here", self.order.actor.name(place.thread.into()).unwrap_or_default()),
                        )
                    })
                    .into(),
                notes: Vec::new(),
                help: "move the barrier out of the branch, so that all the block's threads reach the same one"
                    .to_owned(),
            },
        );
    }

    /// At a store or a branch.
    pub(super) fn note_progress(&mut self, lanes: Lanes) {
        if self.arrivals.waits.is_empty() && self.arrivals.suspects.is_empty() {
            return;
        }
        let origin = self.step.origin;
        for subset in self.subsets(lanes) {
            for wait in self
                .arrivals
                .waits
                .iter_mut()
                .filter(|wait| wait.subset.warp == subset.warp && wait.absent & subset.lanes != 0)
            {
                match wait.done.iter_mut().find(|(known, _)| *known == origin) {
                    Some((_, lanes)) => *lanes |= subset.lanes,
                    None => wait.done.push((origin, subset.lanes)),
                }
            }
            if self
                .arrivals
                .suspects
                .get(&(subset.warp, origin))
                .is_some_and(|wait| wait.subset.lanes & subset.lanes != 0)
            {
                let wait = self.arrivals.suspects.remove(&(subset.warp, origin));
                wait.into_iter().for_each(|wait| self.report_bypass(&mut self.lock(), &wait));
            }
        }
    }

    pub(super) fn exit(&mut self) {
        for subset in self.subsets(self.context.active_lanes()) {
            self.order.exit(subset);
            let Arrivals { waits, suspects, .. } = &mut *self.arrivals;
            for wait in waits.iter().filter(|wait| wait.subset.warp == subset.warp) {
                for &(origin, lanes) in wait.done.iter().filter(|(_, lanes)| lanes & wait.absent & subset.lanes != 0) {
                    suspects.insert(
                        (subset.warp, origin),
                        WaitingLanes { absent: lanes & wait.absent & subset.lanes, done: Vec::new(), ..*wait },
                    );
                }
            }
        }
    }

    fn report_bypass(&self, state: &mut State, &WaitingLanes { subset, absent, site, is_barrier, .. }: &WaitingLanes) {
        let (kernel, after) = (self.launch.checked.title(), self.site(state, AccessMode::plain(Action::Write)));
        state.find((FindingKind::InvalidSync, Severity::Error, [site, SiteId::default()]), |_| {
            let (headline, help) = match is_barrier {
                true => (
                    format!("threads of {kernel} go around a barrier that others wait at"),
                    "move the barrier out of the branch, so that all the block's threads reach it",
                ),
                false => (format!("a mask in {kernel} names lanes that never arrive"), MASK_HELP),
            };
            let waiter =
                format!("{} waits here for lanes {absent:#010x} of its warp", self.name(self.first_lane(subset)));
            let places = vec![(site, waiter), (after, "those lanes come here without it, and then exit".to_owned())];
            Draft { headline, places, notes: Vec::new(), help: help.to_owned() }
        });
    }
}
