//! A decoded instruction, and what it runs against.

use softwarp_ir::{Action, Op, Origin};
use softwarp_memory::event::{AccessKind, RangeAccess};

use crate::access::{Addressing, AlignedBytes, Local, Windows};
use crate::engine::cluster::Membership;
use crate::fault::{Fault, FaultKind};
use crate::grid::Setup;
use crate::lanes::{Active, Lanes};
use crate::observe::BlockObserver;
use crate::registers::{Registers, Slot};
use crate::tensor_memory::Work;
use crate::vector::Gives;

pub type Outcome = Result<(), Box<Fault>>;

/// Executes a step for the context's active lanes.
pub type Handler = fn(&mut Context, &Step) -> Outcome;

#[derive(Clone)]
pub struct Step {
    pub handler: Handler,
    /// In observed code: the step's own handler, which the observer's calls.
    pub unobserved: Handler,
    /// The words of the results, and then those of the sources.
    pub slots: Box<[Slot]>,
    pub dest_count: usize,
    /// No inactive lane needs what the results' slots hold, so whole rows may be written.
    pub overwrites: bool,
    /// For a memory access: its entry in [`Windows`].
    pub site: u32,
    /// Present if it accesses memory.
    pub access_kind: Option<AccessKind>,
    pub addressing: Option<Box<Addressing>>,
    pub guarded: Option<Guarded>,
    pub gives: Gives,
    /// In stepped code: [`crate::program::DecodedKernel::poll`] has to follow it.
    pub polls: bool,
    pub op: Op,
    pub origin: Origin,
}

/// A guarded step's handler narrows the active lanes, and then calls this one.
#[derive(Clone, Copy)]
pub struct Guarded {
    pub handler: Handler,
    pub mask: Slot,
    pub negated: bool,
}

impl Step {
    /// One with no results, no guard and no access.
    pub fn new(handler: Handler, slots: Box<[Slot]>, op: Op, origin: Origin) -> Self {
        let (dest_count, overwrites, site, addressing, guarded, polls) = Default::default();
        let unobserved = handler;
        Self {
            handler,
            unobserved,
            slots,
            dest_count,
            overwrites,
            site,
            access_kind: AccessKind::of(&op),
            addressing,
            guarded,
            gives: Gives::Words,
            polls,
            op,
            origin,
        }
    }

    /// For a step that accesses memory.
    #[inline(always)]
    pub fn action(&self) -> Action {
        self.access_kind.map_or(Action::Read, |kind| kind.action)
    }

    #[inline(always)]
    pub fn dests(&self) -> &[Slot] {
        &self.slots[..self.dest_count]
    }

    #[inline(always)]
    pub fn sources(&self) -> &[Slot] {
        &self.slots[self.dest_count..]
    }

    #[inline(always)]
    pub fn addressing(&self) -> &Addressing {
        match &self.addressing {
            Some(addressing) => addressing,
            None => self.misshapen(),
        }
    }

    /// The slots of a step with exactly that many words of results and of sources.
    #[inline(always)]
    pub fn operands<const DESTS: usize, const SOURCES: usize>(&self) -> ([Slot; DESTS], [Slot; SOURCES]) {
        match (self.slots.first_chunk(), self.slots.last_chunk()) {
            (Some(dests), Some(sources)) if self.slots.len() == DESTS + SOURCES => (*dests, *sources),
            _ => self.misshapen(),
        }
    }

    /// Those of a step with exactly that many words of results.
    #[inline(always)]
    pub fn dest_words<const WORDS: usize>(&self) -> [Slot; WORDS] {
        match self.slots.first_chunk() {
            Some(dests) if self.dest_count == WORDS => *dests,
            _ => self.misshapen(),
        }
    }

    #[cold]
    pub fn misshapen(&self) -> ! {
        panic!("{:?} has the wrong operands", self.op)
    }
}

pub struct Context<'a> {
    pub active: Active,
    /// The gang's lanes that have not exited.
    pub live: Lanes,
    pub registers: &'a mut Registers,
    pub local: &'a mut Local,
    pub block: &'a mut BlockState,
    pub setup: &'a Setup,
    /// The number within the block of the gang's first lane.
    pub first_thread: u32,
    /// The gang's width.
    pub chunks: usize,
}

/// What all the gangs of a block share.
pub struct BlockState {
    /// The block's position in the grid, as one number and as three.
    pub number: u64,
    pub id: [u32; 3],
    /// Present if it has others in its cluster, or its kernel needs a cluster's state. It is dropped before `shared`.
    pub cluster: Option<Membership>,
    pub shared: AlignedBytes,
    pub windows: Windows,
    pub watch: Watch,
    /// By segment: how often its machine code has run here since it last missed.
    pub streaks: Box<[u64]>,
    /// Present if a caller steps the block.
    pub seat: Option<Seat>,
    /// In a kernel that counts the instructions of its threads itself.
    pub counted_threads: u64,
    /// Present while an event is being made for a step that accesses ranges.
    pub ranges: Option<RangeAccess>,
    /// Present while a step's work for a pair of blocks is being put off.
    pub pair_work: Option<Vec<Work>>,
    pub observer: Option<Box<dyn BlockObserver>>,
    /// The observer wants the steps that only compute, too.
    pub observes_pure_steps: bool,
    /// The lanes whose current access the observer has reported as bad.
    pub reported: Lanes,
    /// Of all the blocks that this storage has served.
    pub bulk_copy_bytes: u64,
}

/// The SM that a stepped block is on, and that SM's clock.
#[derive(Clone, Copy)]
pub struct Seat {
    pub sm: u32,
    pub clock: u64,
}

/// The evidence that tells a block that makes progress from one that spins.
#[derive(Default)]
pub struct Watch {
    /// Counts whatever another thread might notice, and readings of the clock.
    pub changes: u64,
    /// Sums a hash of each address and value that a loop polls.
    pub polls: u64,
    /// How many more polls go unhashed. Most blocks with volatile loads or atomics never wait.
    pub free_polls: u32,
    /// Until the next change, sends stores down the slow path, where they count only if they change memory.
    pub exact: bool,
    /// The block has come back to an earlier state without changing anything.
    pub stalled: bool,
    pub read_global_memory: bool,
}

impl Context<'_> {
    /// The active lanes that a step's guard lets through.
    #[inline]
    pub fn enabled_lanes(&self, step: &Step) -> Lanes {
        let Some(guard) = step.guarded else { return self.active.lanes };
        let mask = self.registers.mask(guard.mask);
        self.active.lanes & if guard.negated { !mask } else { mask }
    }

    #[cold]
    pub fn fault(&self, kind: FaultKind, lane: usize, origin: Origin) -> Box<Fault> {
        Box::new(Fault { kind, block: self.block.id, thread: self.first_thread + lane as u32, trace: vec![origin] })
    }
}

impl Watch {
    #[inline(always)]
    pub fn note_change(&mut self) {
        self.changes += 1;
        self.exact = false;
    }
}
