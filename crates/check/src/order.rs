//! The happens-before relation of the PTX memory model, as vector clocks for the threads of a block.
//!
//! The clocks are hierarchical: what all threads of a warp or of the block know is stored once, at that level. Release and
//! acquire fences are tracked for each scope. A thread "knows" an access if that happens before its next instruction.

use std::collections::VecDeque;
use std::mem::take;

use softwarp_exec::Bits;
use softwarp_ir::Completion;

use crate::clock::{Clock, Component, Tick};
use crate::history::{Actor, History, Stamp};
use crate::races::Witness;
use crate::sites::Sites;

/// How far a fence or an atomic reaches: its block, its cluster, or everywhere.
pub const LEVELS: usize = 3;

/// Some lanes of one warp.
#[derive(Clone, Copy)]
pub struct WarpLanes {
    pub warp: usize,
    pub lanes: u64,
}

#[derive(Default)]
struct Group {
    known: Clock,
    /// When all its threads last met.
    met: Tick,
    /// What fences before that have readied for any member's strong writes to release.
    fenced: [Clock; LEVELS],
    /// What strong reads have seen, for a fence to acquire.
    seen: [Clock; LEVELS],
}

#[derive(Default)]
struct Warp {
    group: Group,
    live: u64,
    /// What the lanes that have fenced knew, without and with their own accesses.
    known_at_fences: [Clock; LEVELS],
    done_at_fences: [Clock; LEVELS],
}

#[derive(Default)]
struct Thread {
    known: Clock,
    fenced_at: [Tick; LEVELS],
    /// For each queue of copies: the ends of its unfinished groups, and of the last that was awaited.
    committed: [VecDeque<Tick>; 2],
    awaited: [Tick; 2],
}

pub struct BlockClocks {
    pub actor: Actor,
    block: Group,
    warps: Vec<Warp>,
    /// Empty until any differs from its warp.
    threads: Vec<Thread>,
    pub warp_size: usize,
    pub is_lockstep: bool,
    /// Some clock has more than the command began with.
    has_learned: bool,
    pub has_fenced: bool,
    pub has_copies: bool,
}

impl BlockClocks {
    pub fn new(actor: Actor, threads: usize, warp_size: usize, is_lockstep: bool) -> Self {
        let warp = |first: usize| Warp { live: u64::MAX >> (64 - (threads - first).min(warp_size)), ..Warp::default() };
        let block = Group { known: actor.command.known.clone(), ..Group::default() };
        let (warps, (threads, has_learned, has_fenced, has_copies)) =
            ((0..threads).step_by(warp_size).map(warp).collect(), Default::default());
        Self { actor, block, warps, threads, warp_size, is_lockstep, has_learned, has_fenced, has_copies }
    }

    pub fn live(&self, warp: usize) -> u64 {
        self.warps[warp].live
    }

    pub fn exit(&mut self, party: WarpLanes) {
        self.warps[party.warp].live &= !party.lanes;
    }

    pub fn party_of(&self, thread: u16) -> WarpLanes {
        WarpLanes { warp: usize::from(thread) / self.warp_size, lanes: 1 << (usize::from(thread) % self.warp_size) }
    }

    fn is_whole(&self, party: WarpLanes) -> bool {
        self.is_lockstep || self.live(party.warp) & !party.lanes == 0
    }

    fn numbers(&self, WarpLanes { warp, lanes }: WarpLanes) -> impl Iterator<Item = usize> + use<> {
        let first = warp * self.warp_size;
        Bits(lanes).map(move |lane| first + lane)
    }

    fn each_thread(&mut self, party: WarpLanes, mut change: impl FnMut(&mut Thread)) {
        self.threads.resize_with(self.warps.len() * self.warp_size, Thread::default);
        self.numbers(party).for_each(|number| change(&mut self.threads[number]));
    }

    /// Adds what the party's threads know beyond their warp.
    fn gather(&self, party: WarpLanes, clock: &mut Clock) {
        let Some(first) = self.numbers(party).next().and_then(|first| self.threads.get(first)) else { return };
        let mut last = &Clock::default();
        for known in self.numbers(party).map(|number| &self.threads[number].known) {
            if !std::mem::replace(&mut last, known).is_same(known) {
                clock.join(known);
            }
        }
        for queue in (0..2).filter(|_| self.has_copies) {
            let awaited = |number: usize| self.threads[number].awaited[queue];
            let start = self.actor.start;
            if self.is_whole(party) && self.numbers(party).all(|number| awaited(number) == first.awaited[queue]) {
                clock.raise(Component::WarpCopies(start, party.warp, queue), first.awaited[queue]);
            } else {
                self.numbers(party)
                    .for_each(|number| clock.raise(Component::ThreadCopies(start, number, queue), awaited(number)));
            }
        }
    }

    /// All that the party knows, but for its own accesses since its warp last met.
    fn known_to(&self, party: WarpLanes) -> Clock {
        let (mut clock, warp) = (self.block.known.clone(), &self.warps[party.warp].group);
        clock.join(&warp.known);
        self.gather(party, &mut clock);
        clock.raise(Component::Block(self.actor.start), self.block.met);
        clock
            .raise(Component::Warp(self.actor.start, party.warp), if warp.met > self.block.met { warp.met } else { 0 });
        clock
    }

    /// All that the party knows and has done. Time must advance before it does more.
    pub fn release(&self, party: WarpLanes, now: Tick) -> Clock {
        let mut clock = self.known_to(party);
        if self.is_whole(party) {
            clock.raise(Component::Warp(self.actor.start, party.warp), now);
        } else {
            self.numbers(party).for_each(|number| clock.raise(Component::Thread(self.actor.start, number), now));
        }
        clock
    }

    /// The party's copies so far, for a barrier that waits for them.
    pub fn release_copies(&self, party: WarpLanes, now: Tick, clock: &mut Clock) {
        if self.is_whole(party) {
            clock.raise(Component::WarpCopies(self.actor.start, party.warp, 0), now);
        } else {
            self.numbers(party)
                .for_each(|number| clock.raise(Component::ThreadCopies(self.actor.start, number, 0), now));
        }
    }

    pub fn acquire(&mut self, party: WarpLanes, clock: &Clock) {
        if clock.is_empty() {
            return;
        }
        self.has_learned = true;
        if self.is_whole(party) {
            return self.warps[party.warp].group.known.join(clock);
        }
        let (mut before, mut after) = (Clock::default(), clock.clone());
        self.each_thread(party, |thread| {
            if !thread.known.is_same(&before) {
                (before, after) = (thread.known.clone(), thread.known.clone());
                after.join(clock);
            }
            thread.known = after.clone();
        });
    }

    pub fn see(&mut self, warp: usize, level: usize, clock: &Clock) {
        self.has_fenced |= !clock.is_empty();
        self.warps[warp].group.seen[level].join(clock);
    }

    pub fn fence_acquires(&mut self, party: WarpLanes, levels: &[usize]) {
        for &level in levels {
            let mut seen = self.warps[party.warp].group.seen[level].clone();
            seen.join(&self.block.seen[level]);
            self.acquire(party, &seen);
        }
    }

    pub fn fence_releases(&mut self, party: WarpLanes, levels: &[usize], now: Tick) {
        let (known, done) = (self.known_to(party), self.release(party, now));
        self.has_fenced = true;
        for &level in levels {
            self.warps[party.warp].known_at_fences[level].join(&known);
            self.warps[party.warp].done_at_fences[level].join(&done);
            self.each_thread(party, |thread| thread.fenced_at[level] = now);
        }
    }

    /// What the party's strong writes release because of earlier fences.
    pub fn fenced(&self, party: WarpLanes, level: usize) -> Clock {
        let (mut clock, warp) = (self.block.fenced[level].clone(), &self.warps[party.warp]);
        clock.join(&warp.group.fenced[level]);
        for number in self.numbers(party) {
            if let Some(tick @ 1..) = self.threads.get(number).map(|thread| thread.fenced_at[level]) {
                clock.join(&warp.known_at_fences[level]);
                clock.raise(Component::Thread(self.actor.start, number), tick);
            }
        }
        clock
    }

    pub fn commit(&mut self, party: WarpLanes, queue: usize, now: Tick) {
        // A wait can leave no more than this unfinished.
        const MOST_GROUPS: usize = 256;
        self.each_thread(party, |thread| {
            thread.committed[queue].truncate(MOST_GROUPS);
            thread.committed[queue].push_front(now);
        });
    }

    pub fn wait(&mut self, party: WarpLanes, queue: usize, left: usize) {
        self.has_learned = true;
        self.each_thread(party, |thread| {
            thread.awaited[queue] = thread.committed[queue].get(left).copied().unwrap_or(thread.awaited[queue]);
            thread.committed[queue].truncate(left);
        });
    }

    /// Lanes have synchronised with each other.
    pub fn meet(&mut self, party: WarpLanes, now: Tick) {
        self.share_fences(party.warp);
        if !self.is_whole(party) {
            return self.acquire(party, &self.release(party, now));
        }
        let mut known = take(&mut self.warps[party.warp].group.known);
        self.gather(party, &mut known);
        let group = &mut self.warps[party.warp].group;
        (group.known, group.met) = (known, now);
    }

    pub fn share_fences(&mut self, warp: usize) {
        let Warp { group, done_at_fences, .. } = &mut self.warps[warp];
        group.fenced.iter_mut().zip(done_at_fences).for_each(|(fenced, done)| fenced.join(&take(done)));
    }

    /// Lets the whole block's strong writes release what a warp has fenced, and its fences acquire what the warp has seen.
    pub fn pool_fences(&mut self, warp: usize) {
        if self.has_fenced {
            self.share_fences(warp);
            for level in 0..LEVELS {
                self.block.fenced[level].join(&take(&mut self.warps[warp].group.fenced[level]));
                self.block.seen[level].join(&take(&mut self.warps[warp].group.seen[level]));
            }
        }
    }

    /// All the block's live threads have synchronised.
    pub fn meet_all(&mut self, now: Tick) {
        self.block.met = now;
        for warp in 0..self.warps.len() {
            self.pool_fences(warp);
            if self.has_learned {
                let (mut known, party) =
                    (take(&mut self.warps[warp].group.known), WarpLanes { warp, lanes: self.live(warp) });
                self.gather(party, &mut known);
                self.block.known.join(&known);
            }
        }
        self.threads.iter_mut().for_each(|thread| thread.known = Clock::default());
    }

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
            self.sites.subject(stamp.site()).map_or(order.warp_size, |subject| subject.kernel().warp_size as usize);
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
