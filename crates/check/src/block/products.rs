//! When `wgmma` has read its factors. The four warps of a warpgroup make one product, so the wait of any ends it for all.

use std::collections::VecDeque;

use crate::clock::{Clock, Component, Tick};
use crate::history::WARPS_IN_GROUP;
use crate::order::{BlockClocks, WarpLanes};

/// A wait can leave no more than this unfinished.
const MOST_GROUPS: usize = 256;

#[derive(Default)]
pub struct Products(Vec<WarpProducts>);

#[derive(Default)]
struct WarpProducts {
    issued: u64,
    /// The ends of its unfinished groups, the latest first.
    committed: VecDeque<Tick>,
}

impl Products {
    fn of(&mut self, warp: usize) -> &mut WarpProducts {
        self.0.resize_with(self.0.len().max((warp + 1).next_multiple_of(WARPS_IN_GROUP)), WarpProducts::default);
        &mut self.0[warp]
    }

    /// Says whether another warp of the group has issued the same product already, and so stands for this one.
    pub fn is_late(&mut self, warp: usize) -> bool {
        let own = self.of(warp).issued;
        self.0
            .chunks(WARPS_IN_GROUP)
            .nth(warp / WARPS_IN_GROUP)
            .is_some_and(|group| group.iter().any(|other| other.issued > own))
    }

    pub fn issue(&mut self, warp: usize) {
        self.of(warp).issued += 1;
    }

    pub fn commit(&mut self, warp: usize, now: Tick) {
        let committed = &mut self.of(warp).committed;
        committed.truncate(MOST_GROUPS);
        committed.push_front(now);
    }

    pub fn wait(&mut self, subset: WarpLanes, left: usize, order: &mut BlockClocks) {
        let (committed, mut ended) = (&mut self.of(subset.warp).committed, Clock::default());
        let Some(&tick) = committed.get(left) else { return };
        committed.truncate(left);
        ended.raise(Component::Warpgroup(order.actor.start, subset.warp / WARPS_IN_GROUP), tick);
        order.acquire(subset, &ended);
    }
}
