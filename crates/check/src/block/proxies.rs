//! Proxy fences. Bulk copies, `wgmma` and the reads of tensor maps see an ordinary write of their launch only if such a
//! fence has come after it: in the writer, or in a thread that is ordered after the writer.

use rustc_hash::FxHashMap;
use softwarp_ir::{ProxyFence, Space};

use super::StepCheck;
use super::batch::Batch;
use crate::State;
use crate::clock::{Clock, Component, Tick};
use crate::history::{Actor, History, Stamp};
use crate::order::WarpLanes;
use crate::races::{Verdict, Witness};
use crate::sites::{Idiom, SiteId, Sites};

/// The writes that a launch's fences have covered.
#[derive(Default)]
pub struct ProxyFences {
    global: Clock,
    /// Only in clusters.
    shared: Clock,
    maps: Clock,
}

#[derive(Default)]
pub struct BlockProxies {
    shared: Clock,
    /// By each map's address: the writes that had been released when the block last acquired it.
    maps: FxHashMap<u64, Clock>,
}

/// Knows the writes that a clock covers, and those that need no fence.
struct Fenced<'a> {
    clock: Clock,
    floor: Tick,
    actor: &'a Actor,
    history: &'a History,
    sites: &'a Sites,
    /// Present if all writes are the block's own: the last warp that was asked about, and how far it is covered.
    last_warp: Option<(usize, Tick)>,
    warp_size: usize,
}

impl Witness for Fenced<'_> {
    fn floor(&self) -> Tick {
        self.floor
    }

    fn history(&self) -> &History {
        self.history
    }

    fn knows(&mut self, _: u16, stamp: Stamp) -> bool {
        // Compilers and libraries put no fence between `cp.async` and `wgmma`.
        if stamp.is_asynchronous() {
            return true;
        }
        if let Some(last) = &mut self.last_warp {
            let warp = stamp.thread() / self.warp_size;
            if last.0 != warp {
                *last = (
                    warp,
                    self.actor.known_to(&self.clock).max(self.clock.get(Component::Warp(self.actor.start, warp))),
                );
            }
            if stamp.tick() <= last.1 {
                return true;
            }
        }
        self.history.turn_at(stamp.tick()).is_none_or(|(writer, _)| {
            writer.command.start != self.actor.command.start || writer.is_covered(&self.clock, stamp, self.sites)
        }) || self.sites.mode(stamp.site()).idiom == Idiom::ColumnAddress
    }
}

impl StepCheck<'_, '_> {
    pub(super) fn proxy_fence(&mut self, fence: ProxyFence, subset: WarpLanes, now: Tick) {
        let (launch, done) = (&mut *self.launch.proxy_fences.lock(), self.order.release(subset, now));
        match fence {
            ProxyFence::Async(space) => {
                if space != Space::Global {
                    if self.is_private(self.storage.shared) {
                        &mut self.rare.proxies.shared
                    } else {
                        &mut launch.shared
                    }
                    .join(&done);
                }
                if space != Space::Shared {
                    launch.global.join(&done);
                }
            }
            ProxyFence::ReleaseMaps => launch.maps.join(&done),
            ProxyFence::AcquireMap => {
                for lane in softwarp_exec::Bits(subset.lanes) {
                    let lane = self.first_lane(WarpLanes { lanes: 1 << lane, ..subset });
                    let [map] = self.context.values(self.step.sources(), lane);
                    self.rare.proxies.maps.insert(map, launch.maps.clone());
                }
            }
        }
    }

    /// For an access of the async proxy to one space, or else for the read of a `map`.
    pub(super) fn find_unfenced_writes(
        &mut self,
        state: &mut State,
        site: SiteId,
        batch: &mut Batch,
        map: Option<u64>,
    ) {
        let Some(region) = batch.groups.first().map(|group| group.region).filter(|_| batch.conflicts.is_empty()) else {
            return;
        };
        let (launch, is_private) = (self.launch.proxy_fences.lock(), self.is_private(region));
        let (clock, verdict) = match map {
            Some(map) => (self.rare.proxies.maps.get(&map).cloned().unwrap_or_default(), Verdict::TensorMapProxy),
            None if is_private => (self.rare.proxies.shared.clone(), Verdict::AsyncProxy),
            None if state.shadow[region].extent.kind == crate::shadow::RegionKind::Shared => {
                (launch.shared.clone(), Verdict::AsyncProxy)
            }
            None => (launch.global.clone(), Verdict::AsyncProxy),
        };
        let (State { history, sites, shadow, .. }, actor) = (state, &self.order.actor);
        let (floor, last_warp) = (actor.command.start.max(shadow[region].born), is_private.then_some((usize::MAX, 0)));
        let witness = &mut Fenced { clock, floor, actor, history, sites, last_warp, warp_size: self.order.warp_size };
        batch.compare_with_writes(shadow, Stamp::new(history.now, site, true), witness, verdict);
    }
}
