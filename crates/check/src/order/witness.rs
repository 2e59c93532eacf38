//! Whether an earlier access happens before a thread's next one: its epoch against the thread's vector clock.

use softwarp_ir::{AsyncGroup, Completion};

use super::BlockClocks;
use crate::clock::Tick;
use crate::history::{History, Stamp};
use crate::races::{Distance, Witness};
use crate::sites::Sites;

impl BlockClocks {
    /// `since` is when the block's turn began, and `born` is the region's. No other block can reach a private one.
    pub fn witness<'a>(
        &'a self,
        history: &'a History,
        sites: &'a Sites,
        since: Tick,
        born: Tick,
        is_private: bool,
    ) -> BlockWitness<'a> {
        let met = if is_private && !self.has_copies { self.block.met } else { 0 };
        let (floor, own_since) = (self.floor.max(born).max(met), if is_private { 0 } else { since });
        BlockWitness {
            order: self,
            history,
            sites,
            floor,
            own_since,
            warp_shift: self.warp_size.ilog2(),
            last_turn: (0..0, 0),
        }
    }
}

pub struct BlockWitness<'a> {
    order: &'a BlockClocks,
    history: &'a History,
    sites: &'a Sites,
    floor: Tick,
    /// Every access from then on is the block's own.
    own_since: Tick,
    warp_shift: u32,
    /// Another block's turn, and how much of that block is known.
    last_turn: (std::ops::Range<Tick>, Tick),
}

impl BlockWitness<'_> {
    #[inline(always)]
    fn is_before_in_block(&self, thread: usize, stamp: Stamp) -> bool {
        let (order, tick, warp) = (self.order, stamp.tick(), thread >> self.warp_shift);
        let met = if order.is_lockstep { self.history.now - 1 } else { order.warps[warp].group.met };
        let is_in_warp = (stamp.thread() >> self.warp_shift == warp) & (tick <= met);
        !stamp.is_asynchronous() & ((stamp.thread() == thread) | (tick <= order.block.met) | is_in_warp)
    }

    /// The block can only know of its own launch's other blocks what it has acquired.
    #[inline(always)]
    fn is_stranger(&self, stamp: Stamp) -> bool {
        let BlockClocks { actor, has_learned, .. } = self.order;
        !has_learned && (actor.command.start..actor.start).contains(&stamp.tick())
    }

    #[inline(never)]
    fn block_knows(&mut self, thread: usize, stamp: Stamp) -> bool {
        if !self.last_turn.0.contains(&stamp.tick()) {
            let Some((actor, ticks)) = self.history.turn_at(stamp.tick()) else { return true };
            let is_own = actor.start == self.order.actor.start;
            self.last_turn = (ticks, if is_own { Tick::MAX } else { actor.known_to(&self.order.block.known) });
        }
        match self.last_turn.1 {
            Tick::MAX => self.is_before_in_block(thread, stamp),
            known => !stamp.is_asynchronous() && stamp.tick() <= known,
        }
    }

    #[inline(never)]
    fn has_acquired(&self, thread: usize, stamp: Stamp) -> bool {
        let (order, tick) = (self.order, stamp.tick());
        let actor = if tick >= self.own_since {
            Some(&order.actor)
        } else {
            self.history.turn_at(tick).map(|(actor, _)| actor)
        };
        let Some(actor) = actor else { return true };
        let own = order.threads.get(thread);
        if let Completion::Group(queue @ (AsyncGroup::Copies | AsyncGroup::Bulk)) =
            self.sites.mode(stamp.site()).completion
            && (actor.start, stamp.thread()) == (order.actor.start, thread)
            && own.is_some_and(|own| tick <= own.awaited[queue as usize])
        {
            return true;
        }
        let clocks = [&order.block.known, &order.warps[thread >> self.warp_shift].group.known];
        let mut clocks = clocks.into_iter().chain(own.map(|own| &own.known)).filter(|clock| !clock.is_empty());
        clocks.any(|clock| actor.is_covered(clock, stamp, self.sites))
    }

    /// Whether the thread would know it after a fence.
    pub fn has_seen(&self, thread: u16, stamp: Stamp) -> bool {
        let Some((actor, _)) = self.history.turn_at(stamp.tick()) else { return true };
        let warp = &self.order.warps[usize::from(thread) >> self.warp_shift].group;
        warp.seen.iter().chain(&self.order.block.seen).any(|clock| actor.is_covered(clock, stamp, self.sites))
    }

    #[inline(never)]
    fn is_own(&self, stamp: Stamp) -> bool {
        self.history.turn_at(stamp.tick()).is_some_and(|(actor, _)| actor.start == self.order.actor.start)
    }
}

impl Witness for BlockWitness<'_> {
    #[inline(always)]
    fn floor(&self) -> Tick {
        self.floor
    }

    #[inline(always)]
    fn surely_knows(&mut self, thread: u16, stamp: Stamp) -> bool {
        if stamp.tick() >= self.own_since {
            self.is_before_in_block(thread.into(), stamp)
        } else {
            !self.is_stranger(stamp) && self.block_knows(thread.into(), stamp)
        }
    }

    #[inline(always)]
    fn knows(&mut self, thread: u16, stamp: Stamp) -> bool {
        self.surely_knows(thread, stamp) || self.has_acquired(thread.into(), stamp)
    }

    #[inline(always)]
    fn distance(&self, thread: u16, stamp: Stamp) -> Distance {
        let (tick, actor) = (stamp.tick(), &self.order.actor);
        if tick >= self.own_since || tick >= actor.start && self.is_own(stamp) {
            let is_in_warp = (stamp.thread() ^ usize::from(thread)) >> self.warp_shift == 0;
            if is_in_warp { Distance::Lanes } else { Distance::Warps }
        } else if tick >= actor.command.start {
            Distance::Blocks
        } else {
            Distance::Commands
        }
    }

    #[inline(always)]
    fn partial_order(&self) -> Option<Distance> {
        self.order.partial_order
    }
}
