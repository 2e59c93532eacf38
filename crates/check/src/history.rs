//! Epochs. A log of which block or copy was running at each tick lets an access's epoch fit in one word.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use softwarp_exec::Shape;
use softwarp_ir::{AsyncGroup, Completion};

use crate::clock::{Clock, Component, Tick};
use crate::dependent::Triggers;
use crate::sites::{Idiom, SiteId, Sites};

pub const WARPS_IN_GROUP: usize = 4;
const THREAD_BITS: u32 = 10;
pub const SITE_BITS: u32 = 17;
const ASYNCHRONOUS: u64 = 1 << (THREAD_BITS + SITE_BITS);
const TICK_SHIFT: u32 = THREAD_BITS + SITE_BITS + 1;
pub const LAST_TICK: Tick = u64::MAX >> TICK_SHIFT;
/// What was done in older turns is taken to have happened before everything.
const MOST_TURNS: usize = 1 << 20;

/// The epoch of an access: its tick, its site and its thread. 0 is no access, and happens before everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(pub u64);

impl Stamp {
    pub fn new(tick: Tick, site: SiteId, is_asynchronous: bool) -> Self {
        Self(tick << TICK_SHIFT | u64::from(site.0) << THREAD_BITS | if is_asynchronous { ASYNCHRONOUS } else { 0 })
    }

    #[inline(always)]
    pub fn by(self, thread: u16) -> Self {
        Self(self.0 | u64::from(thread))
    }

    #[inline(always)]
    pub fn tick(self) -> Tick {
        self.0 >> TICK_SHIFT
    }

    #[inline(always)]
    pub fn site(self) -> SiteId {
        SiteId((self.0 >> THREAD_BITS) as u32 % (1 << SITE_BITS))
    }

    #[inline(always)]
    pub fn thread(self) -> usize {
        self.0 as usize % (1 << THREAD_BITS)
    }

    #[inline(always)]
    pub fn is_asynchronous(self) -> bool {
        self.0 & ASYNCHRONOUS != 0
    }
}

/// A stream's command that has started.
pub struct StartedCommand {
    pub stream: crate::StreamId,
    pub start: Tick,
    /// What happened before it.
    pub known: Clock,
    /// Everything up to this tick happened before it.
    pub floor: Tick,
    /// Present for a kernel.
    pub shape: OnceLock<Shape>,
    pub is_shader: AtomicBool,
    /// For a vertex or a fragment shader, as long as its draw lasts.
    pub fixed_stages: OnceLock<std::sync::Weak<dyn softwarp_exec::FixedStages>>,
    /// For a programmatic dependent launch: what its threads know once they have waited, and the floor of that.
    pub after_wait: Option<(Clock, Tick)>,
    pub triggers: Mutex<Triggers>,
    /// It is a copy whose call has returned as if it were done.
    pub is_pageable_upload: AtomicBool,
}

impl StartedCommand {
    pub fn new(stream: crate::StreamId, start: Tick, known: Clock, floor: Tick) -> Self {
        let (shape, is_shader, fixed_stages, after_wait, triggers, is_pageable_upload) = Default::default();
        Self { stream, start, known, floor, shape, is_shader, fixed_stages, after_wait, triggers, is_pageable_upload }
    }

    /// What has happened before its end.
    pub fn known_at_end(&self) -> &Clock {
        self.after_wait.as_ref().map_or(&self.known, |(known, _)| known)
    }
}

/// A block, or a copy.
#[derive(Clone)]
pub struct Actor {
    pub command: Arc<StartedCommand>,
    pub start: Tick,
    pub block: u64,
}

impl Actor {
    /// The tick up to which the clock covers all its threads, their asynchronous copies apart.
    pub fn known_to(&self, clock: &Clock) -> Tick {
        clock.get(Component::Block(self.start)).max(self.finished_for(clock))
    }

    pub fn finished_for(&self, clock: &Clock) -> Tick {
        clock.get(Component::Everyone).max(clock.get(self.command.stream.component()))
    }

    /// Whether the clock covers one of its accesses.
    pub fn is_covered(&self, clock: &Clock, stamp: Stamp, sites: &Sites) -> bool {
        self.is_covered_as(false, clock, stamp, sites)
    }

    /// The same, or whether it covers that step of the access's whole warp.
    pub fn is_covered_as(&self, whole_warp: bool, clock: &Clock, stamp: Stamp, sites: &Sites) -> bool {
        let (start, tick, thread) = (self.start, stamp.tick(), stamp.thread());
        let warp = thread / sites.kernel(stamp.site()).map_or(1, |checked| checked.kernel().warp_size as usize);
        let mode = sites.mode(stamp.site());
        let components = match mode.completion {
            Completion::ProgramOrder => [Component::Warp(start, warp), Component::Thread(start, thread)],
            Completion::Group(AsyncGroup::Wgmma) => [Component::Warpgroup(start, warp / WARPS_IN_GROUP); 2],
            Completion::Group(kind @ (AsyncGroup::TensorLoads | AsyncGroup::TensorStores | AsyncGroup::TensorCore)) => {
                [Component::Tensor(start, warp, kind); 2]
            }
            Completion::Group(queue @ (AsyncGroup::Copies | AsyncGroup::Bulk)) => [
                Component::WarpCopies(start, warp, queue as usize),
                Component::ThreadCopies(start, thread, queue as usize),
            ],
            Completion::Mbarrier => [Component::Bulk(tick); 2],
        };
        // A load has read its map by the end of its group, and also by the phase of its mbarrier.
        let by_barrier = (mode.idiom == Idiom::TensorMap).then_some(Component::Bulk(tick));
        components[..if whole_warp { 1 } else { 2 }]
            .iter()
            .chain(&by_barrier)
            .any(|component| tick <= clock.get(*component))
            || tick <= if stamp.is_asynchronous() { self.finished_for(clock) } else { self.known_to(clock) }
    }

    pub fn name(&self, thread: usize) -> Option<String> {
        let (shape, triple) = (self.command.shape.get()?, |[x, y, z]: [u32; 3]| format!("({x},{y},{z})"));
        if let Some(stages) = self.command.fixed_stages.get().and_then(std::sync::Weak::upgrade) {
            return Some(stages.name(self.block as u32 * shape.block[0] + thread as u32));
        }
        let (block, member) = if self.command.is_shader.load(std::sync::atomic::Ordering::Relaxed) {
            ("workgroup", "invocation")
        } else {
            ("block", "thread")
        };
        Some(format!(
            "{block} {} {member} {}",
            triple(shape.block_id(self.block)),
            triple(shape.thread_id(thread as u32))
        ))
    }
}

#[derive(Default)]
pub struct History {
    pub now: Tick,
    /// All that is still to come is ordered after this tick.
    pub forgotten: Tick,
    turns: VecDeque<(Tick, Actor)>,
}

impl History {
    pub fn advance(&mut self) -> Tick {
        self.advance_by(1)
    }

    pub fn advance_by(&mut self, ticks: Tick) -> Tick {
        assert!(self.now + ticks <= LAST_TICK, "the program has made more stores than `check` can count");
        self.now += ticks;
        self.now
    }

    /// Makes it the actor's turn, and gives the tick at which that began.
    #[inline]
    pub fn switch_to(&mut self, actor: &Actor) -> Tick {
        match self.turns.back() {
            Some((since, last)) if last.start == actor.start => *since,
            _ => {
                if self.turns.len() == MOST_TURNS {
                    self.turns.pop_front();
                }
                let since = self.advance();
                self.turns.push_back((since, actor.clone()));
                since
            }
        }
    }

    /// Who had the turn at a tick, and its ticks.
    pub fn turn_at(&self, tick: Tick) -> Option<(&Actor, std::ops::Range<Tick>)> {
        let next = self.turns.partition_point(|(since, _)| *since <= tick);
        let (since, actor) = self.turns.get(next.checked_sub(1)?)?;
        Some((actor, *since..self.turns.get(next).map_or(self.now + 1, |(since, _)| *since)))
    }

    pub fn forget_until(&mut self, floor: Tick) {
        self.forgotten = floor;
        self.turns.drain(..self.turns.partition_point(|(since, _)| *since <= floor).saturating_sub(1));
    }
}
