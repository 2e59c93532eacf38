//! Programmatic dependent launch: a kernel may start once every block of the one before it has triggered that or exited.
//! It sees that kernel's writes only after `griddepcontrol.wait`.

use rustc_hash::FxHashMap;

use crate::clock::{Clock, Tick};
use crate::history::{Actor, Stamp, StartedCommand};

/// What a kernel's blocks have done about the launch that depends on it.
#[derive(Default)]
pub struct Triggers {
    /// When each block triggered, by its start.
    by_block: FxHashMap<Tick, Tick>,
    /// What they had fenced by then.
    released: Clock,
    /// Some block waited before it triggered, so the kernel before this one had ended.
    has_waited_first: bool,
}

impl Triggers {
    pub fn trigger(&mut self, block: &Actor, now: Tick, fenced: &Clock) {
        self.by_block.entry(block.start).or_insert(now);
        self.released.join(fenced);
    }

    pub fn wait(&mut self, block: &Actor) {
        self.has_waited_first |= !self.by_block.contains_key(&block.start);
    }
}

impl StartedCommand {
    /// For a kernel that has ended: what a dependent launch knows of it before its wait. `None` if that is everything,
    /// since PTX asks for the wait only after a trigger.
    pub fn known_to_dependent(&self, dependent_waits: bool) -> Option<Clock> {
        let triggers = self.triggers.lock();
        let is_early = !triggers.by_block.is_empty();
        let mut known = if is_early && !triggers.has_waited_first { &self.known } else { self.known_at_end() }.clone();
        known.join(&triggers.released);
        (is_early || dependent_waits).then_some(known)
    }
}

impl Actor {
    /// Whether it made a read before it let `later` start. Unlike a write, a read leaves nothing to be made visible.
    pub fn read_before_trigger(&self, read: Stamp, later: &StartedCommand) -> bool {
        later.after_wait.is_some()
            && later.stream == self.command.stream
            && later.start != self.command.start
            && self.command.triggers.lock().by_block.get(&self.start).is_none_or(|trigger| read.tick() <= *trigger)
    }
}
