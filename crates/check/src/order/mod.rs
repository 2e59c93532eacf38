//! The happens-before relation of the PTX memory model, as vector clocks for the threads of a block.
//!
//! The clocks are hierarchical: what all threads of a warp or of the block know is stored once, at that level. Release and
//! acquire fences are tracked for each scope. A thread "knows" an access if that happens before its next instruction.

mod snapshot;
mod witness;

use std::collections::VecDeque;
use std::mem::take;

use softwarp_exec::Bits;

pub use snapshot::{Snapshot, SnapshotWitness};
pub use witness::Standpoint;

use crate::clock::{Clock, Component, Tick};
use crate::history::Actor;
use crate::races::Distance;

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
    /// When all its threads last synchronised.
    met: Tick,
    /// What earlier release fences of its threads cover. Any member's strong write releases that.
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
    acquired: witness::Acquired,
    pub warp_size: usize,
    pub is_lockstep: bool,
    /// Some thread has acquired something since the launch began.
    has_learned: bool,
    /// Some warp has synchronised by itself since the block last did.
    has_warp_met: bool,
    pub has_fenced: bool,
    pub has_copies: bool,
    /// Everything up to this tick happened before what any of its threads does next.
    floor: Tick,
    /// The warps that have waited for the kernel before theirs.
    waited: u64,
    partial_order: Option<Distance>,
}

impl BlockClocks {
    pub fn new(
        actor: Actor,
        threads: usize,
        warp_size: usize,
        is_lockstep: bool,
        partial_order: Option<Distance>,
    ) -> Self {
        let warp = |first: usize| Warp { live: u64::MAX >> (64 - (threads - first).min(warp_size)), ..Warp::default() };
        let block = Group { known: actor.command.known.clone(), ..Group::default() };
        let (warps, (threads, has_learned, has_fenced, has_copies)) =
            ((0..threads).step_by(warp_size).map(warp).collect(), Default::default());
        let (floor, waited) = (actor.command.floor, 0);
        Self {
            actor,
            block,
            warps,
            threads,
            acquired: Default::default(),
            warp_size,
            is_lockstep,
            has_learned,
            has_warp_met: false,
            has_fenced,
            has_copies,
            floor,
            waited,
            partial_order,
        }
    }

    /// For `griddepcontrol.wait`.
    pub fn await_primary(&mut self, subset: WarpLanes) {
        let Some((known, floor)) = self.actor.command.after_wait.clone() else { return };
        self.acquire(subset, &known);
        self.waited |= u64::from(self.is_whole(subset)) << subset.warp;
        if self.waited.count_ones() as usize == self.warps.len() {
            self.floor = floor;
        }
    }

    pub fn live(&self, warp: usize) -> u64 {
        self.warps[warp].live
    }

    pub fn exit(&mut self, subset: WarpLanes) {
        self.warps[subset.warp].live &= !subset.lanes;
    }

    pub fn subset_of(&self, thread: u16) -> WarpLanes {
        WarpLanes { warp: usize::from(thread) / self.warp_size, lanes: 1 << (usize::from(thread) % self.warp_size) }
    }

    fn is_whole(&self, subset: WarpLanes) -> bool {
        self.is_lockstep || self.live(subset.warp) & !subset.lanes == 0
    }

    fn numbers(&self, WarpLanes { warp, lanes }: WarpLanes) -> impl Iterator<Item = usize> + use<> {
        let first = warp * self.warp_size;
        Bits(lanes).map(move |lane| first + lane)
    }

    fn each_thread(&mut self, subset: WarpLanes, mut change: impl FnMut(&mut Thread)) {
        self.threads.resize_with(self.warps.len() * self.warp_size, Thread::default);
        self.numbers(subset).for_each(|number| change(&mut self.threads[number]));
    }

    /// Adds what the subset's threads know beyond their warp.
    fn gather(&self, subset: WarpLanes, clock: &mut Clock) {
        let Some(first) = self.numbers(subset).next().and_then(|first| self.threads.get(first)) else { return };
        let mut last = &Clock::default();
        for known in self.numbers(subset).map(|number| &self.threads[number].known) {
            if !std::mem::replace(&mut last, known).is_same(known) {
                clock.join(known);
            }
        }
        for queue in (0..2).filter(|_| self.has_copies) {
            let awaited = |number: usize| self.threads[number].awaited[queue];
            let start = self.actor.start;
            if self.is_whole(subset) && self.numbers(subset).all(|number| awaited(number) == first.awaited[queue]) {
                clock.raise(Component::WarpCopies(start, subset.warp, queue), first.awaited[queue]);
            } else {
                self.numbers(subset)
                    .for_each(|number| clock.raise(Component::ThreadCopies(start, number, queue), awaited(number)));
            }
        }
    }

    /// All that the subset knows, but for its own accesses since its warp last met.
    fn known_to(&self, subset: WarpLanes) -> Clock {
        let (mut clock, warp) = (self.block.known.clone(), &self.warps[subset.warp].group);
        clock.join(&warp.known);
        self.gather(subset, &mut clock);
        clock.raise(Component::Block(self.actor.start), self.block.met);
        clock.raise(
            Component::Warp(self.actor.start, subset.warp),
            if warp.met > self.block.met { warp.met } else { 0 },
        );
        clock
    }

    /// All that the subset knows and has done. Time must advance before it does more.
    pub fn release(&self, subset: WarpLanes, now: Tick) -> Clock {
        let mut clock = self.known_to(subset);
        if self.is_whole(subset) {
            clock.raise(Component::Warp(self.actor.start, subset.warp), now);
        } else {
            self.numbers(subset).for_each(|number| clock.raise(Component::Thread(self.actor.start, number), now));
        }
        clock
    }

    /// The subset's copies so far, for a barrier that waits for them.
    pub fn release_copies(&self, subset: WarpLanes, now: Tick, clock: &mut Clock) {
        if self.is_whole(subset) {
            clock.raise(Component::WarpCopies(self.actor.start, subset.warp, 0), now);
        } else {
            self.numbers(subset)
                .for_each(|number| clock.raise(Component::ThreadCopies(self.actor.start, number, 0), now));
        }
    }

    pub fn acquire(&mut self, subset: WarpLanes, clock: &Clock) {
        if clock.is_empty() {
            return;
        }
        self.has_learned = true;
        if self.is_whole(subset) {
            return self.warps[subset.warp].group.known.join(clock);
        }
        let (mut before, mut after) = (Clock::default(), clock.clone());
        self.each_thread(subset, |thread| {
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

    pub fn fence_acquires(&mut self, subset: WarpLanes, levels: &[usize]) {
        for &level in levels {
            let mut seen = self.warps[subset.warp].group.seen[level].clone();
            seen.join(&self.block.seen[level]);
            self.acquire(subset, &seen);
        }
    }

    pub fn fence_releases(&mut self, subset: WarpLanes, levels: &[usize], now: Tick) {
        let (known, done) = (self.known_to(subset), self.release(subset, now));
        self.has_fenced = true;
        for &level in levels {
            self.warps[subset.warp].known_at_fences[level].join(&known);
            self.warps[subset.warp].done_at_fences[level].join(&done);
            self.each_thread(subset, |thread| thread.fenced_at[level] = now);
        }
    }

    /// What the subset's strong writes release because of earlier fences.
    pub fn fenced(&self, subset: WarpLanes, level: usize) -> Clock {
        let (mut clock, warp) = (self.block.fenced[level].clone(), &self.warps[subset.warp]);
        clock.join(&warp.group.fenced[level]);
        for number in self.numbers(subset) {
            if let Some(tick @ 1..) = self.threads.get(number).map(|thread| thread.fenced_at[level]) {
                clock.join(&warp.known_at_fences[level]);
                clock.raise(Component::Thread(self.actor.start, number), tick);
            }
        }
        clock
    }

    pub fn commit(&mut self, subset: WarpLanes, queue: usize, now: Tick) {
        // A wait can leave no more than this unfinished.
        const MOST_GROUPS: usize = 256;
        self.each_thread(subset, |thread| {
            thread.committed[queue].truncate(MOST_GROUPS);
            thread.committed[queue].push_front(now);
        });
    }

    pub fn wait(&mut self, subset: WarpLanes, queue: usize, left: usize) {
        self.has_learned = true;
        self.each_thread(subset, |thread| {
            thread.awaited[queue] = thread.committed[queue].get(left).copied().unwrap_or(thread.awaited[queue]);
            thread.committed[queue].truncate(left);
        });
    }

    /// Lanes have synchronised with each other.
    pub fn meet(&mut self, subset: WarpLanes, now: Tick) {
        self.share_fences(subset.warp);
        if !self.is_whole(subset) {
            return self.acquire(subset, &self.release(subset, now));
        }
        let mut known = take(&mut self.warps[subset.warp].group.known);
        self.gather(subset, &mut known);
        let group = &mut self.warps[subset.warp].group;
        (group.known, group.met, self.has_warp_met) = (known, now, true);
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
        (self.block.met, self.has_warp_met) = (now, false);
        for warp in 0..self.warps.len() {
            self.pool_fences(warp);
            if self.has_learned {
                let (mut known, subset) =
                    (take(&mut self.warps[warp].group.known), WarpLanes { warp, lanes: self.live(warp) });
                self.gather(subset, &mut known);
                self.block.known.join(&known);
            }
        }
        self.threads.iter_mut().for_each(|thread| thread.known = Clock::default());
    }
}
