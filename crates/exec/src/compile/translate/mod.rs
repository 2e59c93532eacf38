//! From steps to a routine's stretches. Each operation must give the bits that its handler does.

mod address;
mod convert;
mod float;
mod int;
pub mod lanes;
pub mod logic;
mod memory;

use rustc_hash::FxHashMap;
use softwarp_codegen::{Area, Home};
use softwarp_ir::{Alu, Op, WaveOp};

use super::profile::Site;
use crate::program::DecodedKernel;
use crate::registers::Slot;
use crate::step::Step;

/// A segment, and what is known of it.
pub struct Source<'a> {
    pub code: &'a DecodedKernel,
    pub steps: &'a [Step],
    pub sites: &'a [Site],
    pub last_reads: &'a FxHashMap<(usize, usize), usize>,
    /// Each strip that has an active lane has no other.
    pub whole: bool,
    pub warp_size: usize,
}

/// What a step works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Lanes,
    /// Masks alone. One host instruction takes a whole gang's.
    Masks,
    /// The same, and a strip would not do.
    WholeMasks,
}

impl Part {
    pub fn of(step: &Step) -> Self {
        match step.op {
            Op::Wave(WaveOp::Any) | Op::CountThreads(_) => Self::WholeMasks,
            Op::Alu(Alu::Copy | Alu::Mask(_)) if step.slots[0].is_mask() => Self::Masks,
            _ => Self::Lanes,
        }
    }
}

/// The values that a stretch has given to slots.
struct Written<T>(FxHashMap<usize, Assigned<T>>);

#[derive(Clone, Copy)]
struct Assigned<T> {
    slot: Slot,
    value: T,
    step: usize,
}

impl<T: Copy> Written<T> {
    fn new() -> Self {
        Self(FxHashMap::default())
    }

    fn get(&self, slot: Slot) -> Option<T> {
        self.0.get(&slot.number()).map(|assigned| assigned.value)
    }

    fn set(&mut self, slot: Slot, value: T, step: usize) {
        self.0.insert(slot.number(), Assigned { slot, value, step });
    }

    /// Those that a step from `end` on reads.
    fn needed(&self, source: &Source, end: usize) -> Vec<Assigned<T>> {
        let is_needed = |it: &Assigned<T>| source.last_reads.get(&(it.step, it.slot.number())) >= Some(&end);
        self.0.values().copied().filter(is_needed).collect()
    }
}

fn home(area: Area, offset: usize) -> Home {
    Home { area, offset: offset.try_into().expect("a register file is under 2 GiB") }
}

/// Present if the slot is one of the two constant masks.
fn constant_mask(slot: Slot) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|flag| slot.number() == crate::registers::RegisterLayout::mask((*flag).into()).number())
}
