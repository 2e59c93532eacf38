//! The hooks through which a tool watches a kernel run.
//!
//! They are steps of their own, in code that is decoded for the purpose, so other code pays nothing for them.

use std::sync::Arc;

use softwarp_ir::{Origin, Space, window};

pub use crate::access::Addressing;
use crate::access::{self, read_generic};
pub use crate::access::{Word, narrow};
use crate::fault::Action;
pub use crate::grid::Setup;
pub use crate::lanes::{Active, CHUNK, Lanes, MAX_CHUNKS};
pub use crate::registers::{Registers, Row, Slot, positions};
pub use crate::step::{Context, Outcome, Step};

/// Watches one launch.
pub trait Observer: Send + Sync {
    fn new_block(self: Arc<Self>, setup: &Setup) -> Box<dyn BlockObserver>;
}

/// Watches the blocks that one storage serves, one after another.
pub trait BlockObserver: Send {
    fn start(&mut self, number: u64);
    fn finish(&mut self);
    /// It has to call [`Context::execute`].
    fn step(&mut self, context: &mut Context, step: &Step) -> Outcome;
    fn moment(&mut self, context: &mut Context, moment: Moment, step: &Step);
    fn moved(&mut self, first_thread: u32, lanes: Lanes, movement: Movement);
}

/// What the active lanes do between runs. Its step has no effect, and only names registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// They go where the sources say.
    Decide,
    /// They come to an operation across the warp, which is a step once all its members have come.
    Meet,
    /// At a barrier, with its operands.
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

/// Memory that a step used without having an address for each lane.
#[derive(Clone, Copy)]
pub struct Touched {
    pub lane: usize,
    pub action: Action,
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
    /// For a bulk copy's write: the barrier that counts it.
    pub signal: Option<u32>,
}

impl Touched {
    pub(crate) fn new(lane: usize, action: Action, (space, address): (Space, u64), bytes: u64) -> Self {
        let (space, address) = narrow(space, address);
        Self { lane, action, space, address, bytes: bytes as u32, signal: None }
    }
}

impl Context<'_> {
    /// Does an observed step, for some of the active lanes.
    #[inline]
    pub fn execute(&mut self, step: &Step, lanes: Lanes) -> Outcome {
        if lanes == self.active.lanes {
            return (step.unobserved)(self, step);
        }
        let all = std::mem::replace(&mut self.active, Active::new(lanes));
        let outcome = if lanes.is_empty() { Ok(()) } else { (step.unobserved)(self, step) };
        self.active = all;
        outcome
    }

    /// The active lanes that the step's guard lets through.
    #[inline]
    pub fn lanes_of(&self, step: &Step) -> Lanes {
        let Some(guard) = step.guarded else { return self.active.lanes };
        let mask = self.registers.mask(guard.mask);
        self.active.lanes & if guard.negated { !mask } else { mask }
    }

    /// A byte of shared or global memory, for a step that accesses it.
    pub fn peek(&mut self, step: &Step, lane: usize, (space, address): (Space, u64)) -> Option<u8> {
        let generic = if space == Space::Shared { u64::from(window::SHARED) << 32 | address } else { address };
        read_generic(self, step, lane, generic, 1).ok().map(|byte| byte as u8)
    }

    /// Gives the fault that a lane's access would be.
    pub fn try_access(&mut self, step: &Step, lane: usize, address: (Space, u64)) -> Outcome {
        access::check(self, step, lane, address)
    }

    pub(crate) fn note_touched(&mut self, touched: impl FnOnce() -> Touched) {
        if let Some(list) = &mut self.block.touched {
            list.push(touched());
        }
    }

    pub(crate) fn note_movement(&mut self, lanes: Lanes, from: &[Slot], to: &[Slot], frame: FrameChange) {
        if let Some(observer) = &mut self.block.observer {
            observer.moved(self.first_thread, lanes, Movement { from, to, frame });
        }
    }

    fn with_observer(&mut self, call: impl FnOnce(&mut dyn BlockObserver, &mut Self) -> Outcome) -> Outcome {
        let mut observer = self.block.observer.take().expect("observed code has an observer");
        let outcome = call(&mut *observer, self);
        self.block.observer = Some(observer);
        outcome
    }
}

impl Step {
    pub(crate) fn observed(self) -> Self {
        let handler =
            |context: &mut Context, step: &Step| context.with_observer(|tool, context| tool.step(context, step));
        Self { handler, unobserved: self.handler, ..self }
    }

    pub(crate) fn announcing(self, moment: Moment) -> Self {
        macro_rules! handlers {
            ($($moment:ident)*) => {
                match moment {$(
                    Moment::$moment => |context: &mut Context, step: &Step| {
                        context.with_observer(|tool, context| {
                            tool.moment(context, Moment::$moment, step);
                            Ok(())
                        })
                    },
                )*}
            };
        }
        Self { handler: handlers!(Decide Meet Arrive Pass Exit), ..self }
    }
}
