//! Decoded code: what the engine executes.

use softwarp_codegen::Target;
use softwarp_ir::{Axis, BarrierOp, Origin};

use crate::compile::Tier;
use crate::engine::Runner;
use crate::registers::{RegisterLayout, Slot};
use crate::step::{Handler, Step};

/// An index into [`DecodedKernel::segments`]. The entry's is 0.
pub type Pc = u32;

pub const FIXED_MASKS: u32 = 3;

pub struct DecodedKernel {
    pub segments: Vec<Segment>,
    pub functions: Vec<Callee>,
    pub layout: RegisterLayout,
    /// The value of each of the first scalar registers. Masks 0 and 1 are constants too, and mask 2 is [`crate::compile::ACTIVE`].
    pub constants: Vec<u32>,
    /// Hoisted steps: those that run when a gang is made, and those that run at the start of each block.
    pub per_launch: Vec<Step>,
    pub per_block: PerBlock,
    /// How many there are of memory steps and of loops.
    pub sites: usize,
    /// The sites of the accesses that have a binding, with that binding.
    pub bindings: Vec<(u32, u16)>,
    pub loops: usize,
    pub runner: Runner,
    /// Hashes the operands of a step that may be polling.
    pub poll: Handler,
    /// Present if its segments may be compiled.
    pub target: Option<Target>,
    /// Its accesses have to go through the observer, so only its pure steps are compiled.
    pub is_observed: bool,
}

#[derive(Default)]
pub struct PerBlock {
    pub ids: Vec<(Slot, Axis)>,
    /// A segment that nothing jumps to, with the steps up to the first that gives a mask.
    pub scalars: Option<Pc>,
    pub rest: Vec<Step>,
}

/// Straight-line steps that lanes execute without waiting, and the control transfer that ends them.
pub struct Segment {
    pub steps: Box<[Step]>,
    /// What the steps write that is read after them.
    pub outputs: Box<[Slot]>,
    pub tier: Tier,
    pub control: Control,
    /// How many instructions as written it stands for.
    pub written: u32,
    /// The fuel that it takes of a block's turn.
    pub cost: u32,
    /// Its loop's number, if a jump back leads here.
    pub loop_number: u32,
    /// Of `control`.
    pub origin: Origin,
}

/// Those that name no target go on to the next segment.
pub enum Control {
    Jump(Pc),
    Branch {
        mask: Slot,
        if_set: Pc,
        if_clear: Pc,
    },
    Switch {
        index: Slot,
        targets: Box<[Pc]>,
    },
    Warp(Box<Collective>),
    Barrier(Box<Barrier>),
    Call(Box<Call>),
    /// From the function of this number.
    Return(usize),
    Sleep(Slot),
    Exit,
    Trap,
}

pub struct Collective {
    pub step: Step,
    /// The same over scratch registers, where lanes from several places can meet.
    pub gathered: Step,
}

pub struct Barrier {
    pub op: BarrierOp,
    pub id: Slot,
    pub threads: Slot,
    /// The source and the result of a reduction.
    pub reduction: Option<(Slot, Slot)>,
    /// A plain wait for the whole block, at a constant barrier.
    pub plain: bool,
}

pub struct Call {
    pub target: CallTarget,
    pub arguments: Box<[Slot]>,
    pub results: Box<[Slot]>,
    /// What the caller still needs, if the call may come back into it.
    pub saved: Box<[Slot]>,
}

pub enum CallTarget {
    Function(usize),
    Address([Slot; 2]),
}

pub struct Callee {
    pub entry: Pc,
    pub address: Option<u64>,
    pub params: Box<[Slot]>,
    pub results: Box<[Slot]>,
    /// For a debugger, by its names.
    pub named: Vec<Option<Box<[Slot]>>>,
}
