//! The hooks through which a tool watches a kernel run.
//!
//! They are steps of their own, in code that is decoded for the purpose, so other code pays nothing for them.

use std::sync::Arc;

use softwarp_ir::{Origin, Space, window};
use softwarp_memory::event::{AccessEvent, MAX_LANES};

pub use crate::access::{Addressing, Distances, PostponedWrites, Reach};
use crate::access::{FindReach, PartialWord, misaligned_lanes, narrow, read_generic};
use crate::fault::{BadAccess, FaultKind};
pub use crate::grid::{Setup, SpeculativeBlock};
pub use crate::lanes::{CHUNK, Lanes, MAX_CHUNKS};
use crate::registers::Registers;
pub use crate::registers::{Row, Slot, positions};
use crate::step::{Context, Handler};
pub use crate::step::{Outcome, Step};

/// Watches one launch.
pub trait Observer: Send + Sync {
    fn new_block(self: Arc<Self>, setup: &Setup) -> Box<dyn BlockObserver>;
}

/// Watches blocks one after another, as they take turns in one block's storage.
pub trait BlockObserver: Send {
    /// Says whether it wants the block's pure steps. Otherwise it gets those only [once it asks](StepContext::observe_pure_steps).
    fn start(&mut self, number: u64) -> bool;
    fn finish(&mut self);
    /// It must execute the step.
    fn step(&mut self, context: StepContext) -> Outcome;
    fn moment(&mut self, context: StepContext, moment: Moment);
    fn moved(&mut self, first_thread: u32, lanes: Lanes, movement: Movement);
}

/// What the active lanes do between segments. Its step has no effect, and only names registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// They branch on the sources.
    Decide,
    /// They come to an operation across the warp, which becomes a step once all its members have come.
    Meet,
    /// They arrive at a barrier, whose operands the step has.
    Arrive,
    /// They are just past a barrier, or have branched around it.
    Pass,
    Exit,
}

/// Registers that are copied outside any step.
#[derive(Clone, Copy)]
pub struct Movement<'a> {
    pub from: &'a [Slot],
    pub to: &'a [Slot],
    pub frame: FrameChange<'a>,
}

#[derive(Clone, Copy)]
pub enum FrameChange<'a> {
    None,
    /// With the registers that it saves.
    Call(Origin, &'a [Slot]),
    Return(&'a [Slot]),
}

/// A step, and the gang that is about to execute it. Steps index registers without bounds checks, so an observer can
/// execute no other.
pub struct StepContext<'a, 'b> {
    context: &'a mut Context<'b>,
    step: &'a Step,
}

impl<'a> StepContext<'a, '_> {
    #[inline]
    pub fn step(&self) -> &'a Step {
        self.step
    }

    #[inline]
    pub fn setup(&self) -> &Setup {
        self.context.setup
    }

    /// The number within the block of the gang's first lane.
    #[inline]
    pub fn first_thread(&self) -> usize {
        self.context.first_thread as usize
    }

    pub fn is_helper(&self, lane: usize) -> bool {
        self.context.is_helper(lane)
    }

    #[inline]
    pub fn without_helpers(&self, mut lanes: Lanes) -> Lanes {
        if self.setup().fixed_stages.is_some() {
            lanes.iter().for_each(|lane| lanes.set(lane, !self.is_helper(lane)));
        }
        lanes
    }

    pub fn shared_bytes(&self) -> u64 {
        self.context.block.shared.size() as u64
    }

    /// The lanes that are at the step.
    #[inline]
    pub fn active_lanes(&self) -> Lanes {
        self.context.active.lanes
    }

    /// Those of them that the step's guard lets through.
    #[inline]
    pub fn enabled_lanes(&self) -> Lanes {
        self.context.enabled_lanes(self.step)
    }

    /// For the rest of the block.
    pub fn observe_pure_steps(&mut self) {
        self.context.block.observes_pure_steps = true;
    }

    #[inline]
    fn registers_with(&mut self, slots: &[Slot]) -> &mut Registers {
        assert!(slots.iter().all(|slot| self.context.registers.has(*slot)), "the slot is another kernel's");
        self.context.registers
    }

    #[inline]
    pub fn mask(&self, slot: Slot) -> Lanes {
        self.context.registers.mask(slot)
    }

    /// One lane's word or mask bit.
    #[inline]
    pub fn register(&mut self, slot: Slot, lane: usize) -> u32 {
        self.registers_with(&[slot]).get(slot, lane)
    }

    pub fn row(&mut self, slot: Slot, chunk: usize) -> Row {
        self.registers_with(&[slot]).fetch(slot, chunk)
    }

    /// One lane's operands, with pairs joined.
    pub fn values<const N: usize>(&mut self, slots: &[Slot], lane: usize) -> [u64; N] {
        self.registers_with(slots).values(slots, lane)
    }

    #[inline]
    pub fn execute(&mut self) -> Outcome {
        (self.step.unobserved)(self.context, self.step)
    }

    /// Executes an access by lane, or a check of its alignment. A lane that faults is left out, as by [`crate::Grid::keep_going`], if the
    /// observer has reported its access as bad. Any other fault stops the kernel.
    #[inline]
    pub fn execute_reported(&mut self, reported: Lanes) -> Outcome {
        self.context.block.reported = reported;
        self.execute()
    }

    /// In place of executing a store, or an atomic with no result, all of whose lanes are in global memory. It abandons
    /// the block if the write may fault.
    pub fn postpone(&mut self, writes: &mut PostponedWrites) -> Outcome {
        if writes.add(self.context, self.step) { Ok(()) } else { self.abandon() }
    }

    /// Ends a [`SpeculativeBlock`], in place of executing the step.
    pub fn abandon(&self) -> Outcome {
        Err(self.context.fault(FaultKind::Trap, 0, self.step.origin))
    }

    /// Executes any other step that accesses memory, and describes the ranges that it used.
    pub fn execute_with_event(&mut self, event: &mut AccessEvent) -> Outcome {
        self.context.describe_ranges(self.step, event, self.step.unobserved)
    }

    /// For a load, a store or an atomic: describes the access that `lanes` are about to make. They count from
    /// `first_lane`, which is a multiple of [`MAX_LANES`].
    #[inline(always)]
    pub fn describe(&mut self, first_lane: usize, lanes: u64, event: &mut AccessEvent) {
        debug_assert!(first_lane.is_multiple_of(MAX_LANES));
        self.context.describe_lanes(self.step, (first_lane / CHUNK, lanes), event);
    }

    /// For the same, and quicker, if the lanes' addresses are aligned and near each other.
    pub fn reach(&mut self, lanes: Lanes, distances: &mut Distances) -> Option<Reach> {
        let (unit, addressing) = (self.setup().program.vector_unit(), self.step.addressing());
        unit.with(FindReach { addressing, rows: &self.context.registers.rows(), lanes, distances })
    }

    /// For the same: one lane's address, which is never generic.
    pub fn address(&mut self, lane: usize) -> (Space, u64) {
        let addressing = self.step.addressing();
        narrow(addressing.space, addressing.of(&self.context.registers.rows(), lane / CHUNK, lane))
    }

    /// For a load or an atomic on a word that may be partly out of bounds: the bits that a lane would change. `None` if
    /// it may use none of the word.
    pub fn changed_bits(&mut self, lane: usize) -> Option<u32> {
        let address = self.address(lane);
        Some(PartialWord::find(self.context, self.step, lane, address)?.changes(self.context, self.step, lane))
    }

    /// For a check of alignment: the lanes that fail it, with their accesses.
    pub fn misaligned_lanes(&mut self) -> Vec<(usize, BadAccess)> {
        let lanes = self.enabled_lanes();
        misaligned_lanes(self.context, self.step, lanes)
    }

    /// A byte of shared or global memory, for a step that accesses it.
    pub fn peek(&mut self, lane: usize, (space, address): (Space, u64)) -> Option<u8> {
        let generic = if space == Space::Shared { u64::from(window::SHARED) << 32 | address } else { address };
        read_generic(self.context, self.step, lane, generic, 1).ok().map(|byte| byte as u8)
    }
}

impl Context<'_> {
    pub fn note_movement(&mut self, lanes: Lanes, from: &[Slot], to: &[Slot], frame: FrameChange) {
        if let Some(observer) = &mut self.block.observer {
            observer.moved(self.first_thread, lanes, Movement { from, to, frame });
        }
    }

    fn with_observer(
        &mut self,
        step: &Step,
        call: impl FnOnce(&mut dyn BlockObserver, StepContext) -> Outcome,
    ) -> Outcome {
        let mut observer = self.block.observer.take().expect("observed code has an observer");
        let outcome = call(&mut *observer, StepContext { context: self, step });
        self.block.observer = Some(observer);
        outcome
    }
}

impl Step {
    pub(crate) fn observed(self) -> Self {
        fn always(context: &mut Context, step: &Step) -> Outcome {
            context.with_observer(step, |tool, context| tool.step(context))
        }
        let if_wanted: Handler = |context, step| {
            if context.block.observes_pure_steps { always(context, step) } else { (step.unobserved)(context, step) }
        };
        Self { handler: if self.op.is_pure() { if_wanted } else { always }, unobserved: self.handler, ..self }
    }

    pub(crate) fn announcing(self, moment: Moment) -> Self {
        macro_rules! handlers {
            ($($moment:ident)*) => {
                match moment {$(
                    Moment::$moment => |context: &mut Context, step: &Step| {
                        context.with_observer(step, |tool, context| {
                            tool.moment(context, Moment::$moment);
                            Ok(())
                        })
                    },
                )*}
            };
        }
        Self { handler: handlers!(Decide Meet Arrive Pass Exit), ..self }
    }
}
