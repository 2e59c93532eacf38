//! A stretch that takes one strip of lanes at a time.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use softwarp_codegen::{Area, Home, Mask, Routine, Vector};
use softwarp_ir::{Alu, FloatType, MaskOp, MathStep, Op, Scope, Type};

use super::address::{Address, Checks};
use super::memory::Accessed;
use super::{Part, Source, Written, constant_mask, home};
use crate::compile::ACTIVE;
use crate::registers::Slot;
use crate::step::Step;

/// A loop of this many steps about fits the host's cache of decoded instructions.
const MAX_STEPS: usize = 512;
/// A longer series of operations on masks is quicker in a stretch of its own.
const MAX_MASK_STEPS: usize = 3;

/// The low and the high word. A value of one word has 0 as its high one.
pub type Pair<'a> = [Vector<'a>; 2];
pub type Words<'a> = SmallVec<[Vector<'a>; 4]>;

pub struct Translator<'a> {
    pub routine: &'a Routine,
    pub source: &'a Source<'a>,
    /// Among those that the stretch takes at once.
    pub strip: usize,
    pub active: Mask<'a>,
    words: Written<Vector<'a>>,
    masks: Written<Mask<'a>>,
    /// The guards that have been checked to let every active lane through.
    pub open_guards: FxHashSet<Mask<'a>>,
    /// By a single whose NaNs have been made canonical: what it was before.
    pub raw: FxHashMap<Vector<'a>, Vector<'a>>,
    /// The singles that cannot be subnormal.
    pub flushed: FxHashSet<Vector<'a>>,
    /// How pairs were computed, in case they serve as addresses.
    pub addresses: FxHashMap<Pair<'a>, Address<'a>>,
    pub checks: Checks<'a>,
    pub accessed: Accessed,
}

/// Takes the steps from `start` on that it can, for so many strips. Gives the first step that it leaves, if it takes any.
pub fn stretch(routine: &Routine, source: &Source, start: usize, strips: usize) -> Option<usize> {
    let (mut end, mut checks) = (source.steps.len().min(start + MAX_STEPS), Checks::default());
    for strip in 0..strips {
        let (open_guards, raw, flushed, addresses, accessed) = Default::default();
        let (words, masks, active) = (Written::new(), Written::new(), routine.flag(true));
        let mut translator = Translator {
            routine,
            source,
            strip,
            active,
            words,
            masks,
            open_guards,
            raw,
            flushed,
            addresses,
            checks,
            accessed,
        };
        if !source.whole {
            translator.active = translator.stored_mask(ACTIVE);
        }
        match (start..end).find(|index| translator.take(*index).is_none()) {
            Some(first_left) if strip == 0 && first_left > start => end = first_left,
            Some(_) => return None,
            None => {}
        }
        checks = translator.finish(end);
    }
    checks.finish();
    Some(end)
}

impl<'a> Translator<'a> {
    fn stored_word(&self, slot: Slot) -> Vector<'a> {
        match self.source.code.constants.get(slot.row()) {
            Some(constant) => self.routine.splat(*constant),
            None if slot.is_uniform() => self.routine.read_vector(home(Area::Rows, slot.offsets()[0])),
            None => self.routine.read_vector(self.home_of_word(slot)),
        }
    }

    fn stored_mask(&self, slot: Slot) -> Mask<'a> {
        match constant_mask(slot) {
            Some(flag) => self.routine.flag(flag),
            None => self.routine.read_mask(self.home_of_mask(slot)),
        }
    }

    fn home_of_word(&self, slot: Slot) -> Home {
        home(Area::StripRows, slot.offsets()[0] + self.strip * self.routine.width() * size_of::<u32>())
    }

    fn home_of_mask(&self, slot: Slot) -> Home {
        home(Area::StripMasks, slot.offsets()[1] + self.strip * self.routine.width() / 8)
    }

    pub fn word(&self, slot: Slot) -> Vector<'a> {
        self.words.get(slot).unwrap_or_else(|| self.stored_word(slot))
    }

    fn mask(&self, slot: Slot) -> Mask<'a> {
        self.masks.get(slot).unwrap_or_else(|| self.stored_mask(slot))
    }

    /// The lanes that a step's guard lets through, if they are active.
    pub fn guard(&self, step: &Step) -> Mask<'a> {
        let guard = step.guarded.map(|guard| self.mask(guard.mask) ^ self.routine.flag(guard.negated));
        guard.filter(|guard| !self.open_guards.contains(guard)).unwrap_or_else(|| self.routine.flag(true))
    }

    /// Gives `None`, and has no effect, if the step has to be outside this stretch.
    fn take(&mut self, index: usize) -> Option<()> {
        let step = &self.source.steps[index];
        self.routine.set_stage(index);
        let on_masks = self.source.steps[index..].iter().map(Part::of).take_while(|part| *part != Part::Lanes);
        if on_masks.enumerate().any(|(count, part)| count == MAX_MASK_STEPS || part == Part::WholeMasks) {
            return None;
        }
        let words = match step.op {
            Op::Alu(alu) if step.slots[0].is_mask() => {
                let (value, guard) = (self.test(alu, step)?, self.guard(step));
                self.masks.set(step.slots[0], value & guard | self.mask(step.slots[0]) & !guard, index);
                return Some(());
            }
            Op::Alu(alu) => self.compute(alu, step)?,
            _ if self.source.code.is_observed => return None,
            Op::Load { .. } | Op::Store(_) => self.access(index)?,
            // These do nothing here, as in the interpreter.
            Op::Fence(_, Scope::Block | Scope::Cluster) | Op::Async(_) | Op::ProxyFence(_) | Op::GridDependency(_) => {
                Words::new()
            }
            _ => return None,
        };
        let spoils = step.op.access().is_some_and(|access| access.spoils);
        let guard = if spoils { self.routine.flag(true) } else { self.guard(step) };
        for (dest, word) in step.dests().iter().zip(words) {
            self.words.set(*dest, guard.select(word, self.word(*dest)), index);
        }
        Some(())
    }

    /// A step's sources, for those that are words or pairs. The rest are 0.
    fn operands(&self, step: &Step) -> [Pair<'a>; 4] {
        let mut operands = [[self.routine.splat(0); 2]; 4];
        for (operand, slots) in operands.iter_mut().zip(step.sources().chunk_by(|_, next| next.high)) {
            operand.iter_mut().zip(slots).for_each(|(word, slot)| *word = self.word(*slot));
        }
        operands
    }

    fn compute(&mut self, alu: Alu, step: &Step) -> Option<Words<'a>> {
        let operands @ [[a, _], [b, _], ..] = self.operands(step);
        match alu {
            Alu::Copy => Some(smallvec![a]),
            Alu::Select => Some(smallvec![self.mask(step.sources()[2]).select(a, b)]),
            Alu::Int(op, ty) => self.integer(op, ty, operands),
            Alu::Float(op, ty, mode) => self.float(op, ty, mode, step, operands),
            Alu::Convert(conversion) => self.convert(conversion, operands[0]),
            Alu::Math(MathStep::Ldexp, FloatType::F32, mode) => Some(smallvec![self.scale(a, b, mode)?]),
            Alu::Math(..) | Alu::Mask(_) | Alu::Compare { .. } | Alu::Classify(..) => None,
        }
    }

    fn test(&mut self, alu: Alu, step: &Step) -> Option<Mask<'a>> {
        let mask = |at: usize| self.mask(step.sources()[at]);
        match alu {
            Alu::Copy => Some(mask(0)),
            Alu::Mask(MaskOp::And) => Some(mask(0) & mask(1)),
            Alu::Mask(MaskOp::Or) => Some(mask(0) | mask(1)),
            Alu::Mask(MaskOp::Xor) => Some(mask(0) ^ mask(1)),
            Alu::Mask(MaskOp::Not) => Some(!mask(0)),
            Alu::Compare { relation, ty, flush } => {
                let [a, b, ..] = self.operands(step);
                match ty {
                    Type::Int(ty) => self.compare_integers(relation, ty, a, b),
                    Type::Float(ty) => self.compare_floats(relation, ty, flush, [a, b]),
                }
            }
            Alu::Select | Alu::Int(..) | Alu::Float(..) | Alu::Convert(_) | Alu::Math(..) | Alu::Classify(..) => None,
        }
    }

    fn finish(self, end: usize) -> Checks<'a> {
        self.routine.set_stage(0);
        for it in self.words.needed(self.source, end) {
            let lanes = if self.source.steps[it.step].overwrites { self.routine.flag(true) } else { self.active };
            lanes.select(it.value, self.stored_word(it.slot)).write(self.home_of_word(it.slot));
        }
        for it in self.masks.needed(self.source, end) {
            let merged = it.value & self.active | self.stored_mask(it.slot) & !self.active;
            merged.write(self.home_of_mask(it.slot));
        }
        self.checks
    }
}
