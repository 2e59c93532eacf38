//! Whether an earlier access happens before a thread's next one: its epoch against the thread's vector clock.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use softwarp_ir::{AsyncGroup, Completion};

use super::{BlockClocks, Snapshot, SnapshotWitness};
use crate::clock::Tick;
use crate::history::{History, Stamp};
use crate::races::{Distance, Hit, Witness};
use crate::sites::Sites;

/// Some steps of warps that the block's warps have been found to know, which stays so. Their lanes meet the same few in
/// thousands of cells, and clocks are slow to search.
#[derive(Default)]
pub struct Acquired(OnceCell<Box<[Cell<u64>; 1024]>>);

/// What a block's witnesses for one region at one step have in common.
#[derive(Clone, Copy)]
pub struct Standpoint<'a> {
    pub history: &'a History,
    pub sites: &'a Sites,
    /// When the block's turn began.
    pub since: Tick,
    /// The region's.
    pub born: Tick,
    /// No other block can reach the region.
    pub is_private: bool,
}

impl BlockClocks {
    fn warp_met(&self, thread: u16) -> Tick {
        self.warps[usize::from(thread) >> self.warp_size.ilog2()].group.met.max(self.block.met)
    }

    /// Splits hits into parts that one witness serves.
    #[inline(always)]
    pub fn by_witness<'h>(&self, mut hits: &'h [Hit]) -> impl Iterator<Item = &'h [Hit]> {
        std::iter::from_fn(move || {
            let (first, last) = (hits.first()?.thread(), hits.last()?.thread());
            if !self.has_warp_met {
                return Some(std::mem::take(&mut hits));
            }
            let warps = (first & !(self.warp_size as u16 - 1)..=last).step_by(self.warp_size);
            let other = warps.skip(1).find(|thread| self.warp_met(*thread) != self.warp_met(first));
            hits.split_off(..other.map_or(hits.len(), |other| hits.partition_point(|hit| hit.thread() < other).max(1)))
        })
    }

    /// For an access at the present tick, by the thread and by any whose warp last synchronised when its own did.
    #[inline(always)]
    pub fn witness<'a>(&'a self, standpoint: Standpoint<'a>, thread: u16) -> BlockWitness<'a> {
        let Standpoint { history, sites, since, born, is_private } = standpoint;
        let met = [self.block.met, if self.is_lockstep { history.now - 1 } else { self.warp_met(thread) }];
        let snapshot = Snapshot {
            ages: met.map(|met| (history.now - met).try_into().unwrap_or(u32::MAX)),
            warp_shift: self.warp_size.ilog2() as u8,
            partial_order: self.partial_order,
        };
        let floor = self.floor.max(born).max(if is_private && !self.has_copies { self.block.met } else { 0 });
        let mut quick =
            snapshot.witness((history, &self.actor), history.now, (floor, if is_private { 0 } else { since }));
        (quick.known, quick.has_learned) = (&self.block.known, self.has_learned);
        BlockWitness { order: self, sites, quick }
    }

    pub fn has_partial_order(&self) -> bool {
        self.partial_order.is_some()
    }
}

pub struct BlockWitness<'a> {
    order: &'a BlockClocks,
    sites: &'a Sites,
    quick: SnapshotWitness<'a>,
}

impl BlockWitness<'_> {
    #[inline(never)]
    fn has_acquired(&self, thread: usize, stamp: Stamp) -> bool {
        let (order, tick, warp) = (self.order, stamp.tick(), thread >> self.order.warp_size.ilog2());
        let all = order.acquired.0.get_or_init(|| Box::new(std::array::from_fn(|_| Cell::default())));
        // The warp that knows takes the place of the stamp's lane.
        let key = stamp.0 & !(order.warp_size as u64 - 1) | warp as u64;
        let entry = &all[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - all.len().ilog2())) as usize];
        if entry.get() == key {
            return true;
        }
        let actor = if tick >= self.quick.own_since {
            Some(&order.actor)
        } else {
            self.history().turn_at(tick).map(|(actor, _)| actor)
        };
        let Some(actor) = actor else { return true };
        let clocks = [&order.warps[warp].group.known, &order.block.known];
        if clocks.iter().any(|clock| !clock.is_empty() && actor.is_covered_as(true, clock, stamp, self.sites)) {
            entry.set(key);
            return true;
        }
        let own = order.threads.get(thread);
        if let Completion::Group(queue @ (AsyncGroup::Copies | AsyncGroup::Bulk)) =
            self.sites.mode(stamp.site()).completion
            && (actor.start, stamp.thread()) == (order.actor.start, thread)
            && own.is_some_and(|own| tick <= own.awaited[queue as usize])
        {
            return true;
        }
        let mut clocks = clocks.into_iter().chain(own.map(|own| &own.known)).filter(|clock| !clock.is_empty());
        clocks.any(|clock| actor.is_covered(clock, stamp, self.sites))
    }

    /// Whether the thread would know it after a fence.
    pub fn has_seen(&self, thread: u16, stamp: Stamp) -> bool {
        let Some((actor, _)) = self.history().turn_at(stamp.tick()) else { return true };
        let warp = &self.order.warps[usize::from(thread) / self.order.warp_size].group;
        warp.seen.iter().chain(&self.order.block.seen).any(|clock| actor.is_covered(clock, stamp, self.sites))
    }
}

impl Witness for BlockWitness<'_> {
    #[inline(always)]
    fn floor(&self) -> Tick {
        self.quick.floor()
    }

    fn history(&self) -> &History {
        self.quick.history
    }

    #[inline(always)]
    fn snapshot(&self) -> Snapshot {
        self.quick.snapshot()
    }

    #[inline(always)]
    fn knows(&mut self, thread: u16, stamp: Stamp) -> bool {
        self.surely_knows(thread, stamp) || self.has_acquired(thread.into(), stamp)
    }

    #[inline(always)]
    fn surely_knows(&mut self, thread: u16, stamp: Stamp) -> bool {
        self.quick.surely_knows(thread, stamp)
    }

    #[inline(always)]
    fn knows_step(&mut self, stamp: Stamp, as_same_thread: bool) -> bool {
        self.quick.knows_step(stamp, as_same_thread)
    }

    #[inline(always)]
    fn distance(&self, thread: u16, stamp: Stamp) -> Distance {
        self.quick.distance(thread, stamp)
    }

    #[inline(always)]
    fn strangers(&self) -> Range<Tick> {
        self.quick.strangers()
    }

    #[inline(always)]
    fn partial_order(&self) -> Option<Distance> {
        self.order.partial_order
    }
}
