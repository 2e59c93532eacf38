//! Whether an earlier access happens before a thread's next one: its epoch against the thread's vector clock.

use softwarp_ir::Completion;

use super::BlockClocks;
use crate::clock::{Component, Tick};
use crate::history::{History, Stamp};
use crate::races::Witness;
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
        let (floor, own_since) = (self.actor.command.floor.max(born).max(met), if is_private { 0 } else { since });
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
        let (start, own, other) = (actor.start, order.threads.get(thread), stamp.thread());
        let warp_size =
            self.sites.kernel(stamp.site()).map_or(order.warp_size, |checked| checked.kernel().warp_size as usize);
        let components = match self.sites.mode(stamp.site()).completion {
            Completion::ProgramOrder => [Component::Warp(start, other / warp_size), Component::Thread(start, other)],
            Completion::Group(queue)
                if (start, other) == (order.actor.start, thread)
                    && own.is_some_and(|own| tick <= own.awaited[queue as usize]) =>
            {
                return true;
            }
            Completion::Group(queue) => {
                let queue = queue as usize;
                [Component::WarpCopies(start, other / warp_size, queue), Component::ThreadCopies(start, other, queue)]
            }
            Completion::Mbarrier => [Component::Bulk(tick); 2],
        };
        let clocks = [&order.block.known, &order.warps[thread >> self.warp_shift].group.known];
        clocks.into_iter().chain(own.map(|own| &own.known)).filter(|clock| !clock.is_empty()).any(|clock| {
            components.iter().any(|component| tick <= clock.get(*component))
                || tick <= if stamp.is_asynchronous() { actor.finished_for(clock) } else { actor.known_to(clock) }
        })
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
}
