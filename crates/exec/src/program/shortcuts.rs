//! Decodes the steps that work on forms, and those that write forms out for all the others.

use rustc_hash::FxHashSet;
use softwarp_ir::{Inst, Op, Origin, Pseudo, Reg, Source, Word};

use super::decode::Decoder;
use crate::access;
use crate::affine::{self, Shortcut};
use crate::registers::Slot;
use crate::step::Step;
use crate::vector::unit::SimdUnit;

/// The registers that a segment has written out since it last changed them.
pub type Current = FxHashSet<Reg>;

impl<S: SimdUnit> Decoder<'_, S> {
    /// Gives a step its shortcut if it has one, and a step that has to come before it.
    pub fn with_shortcut(
        &mut self,
        inst: &Inst,
        step: Step,
        allowed: bool,
        current: &mut Current,
    ) -> (Option<Step>, Step) {
        let formed = &self.assignment().formed;
        let Some(sources) = formed.used_by(inst).filter(|_| allowed) else {
            return (self.write_out(inst.reads(), current), step);
        };
        let words = || sources.iter().copied().flat_map(Source::words);
        for word in words().chain([Word::Imm(0)]) {
            if let Some(varies_by_block) = self.unadopted.remove(&word) {
                let slot = self.word(word);
                self.code.hoisted(varies_by_block).formed.push(slot);
            }
        }
        let (handler, data) = match &inst.op {
            Op::Alu(alu) => (affine::select::<S>(*alu), &[][..]),
            op => (access::shortcut::<S>(op), &inst.sources[1..inst.sources.len() + 1 - sources.len()]),
        };
        let before = self.write_out(data.iter().flat_map(|source| source.words()).filter_map(Word::reg), current);
        inst.writes().for_each(|reg| _ = current.remove(&reg));

        let needed = words().filter_map(Word::reg).chain(inst.writes().filter(|_| !step.overwrites));
        let shortcut = Shortcut {
            general: step.guarded.map_or(step.handler, |guarded| guarded.handler),
            write_out: writing_out::<S>(
                needed.filter(|reg| formed.includes(*reg)).map(|reg| self.register(reg)).collect(),
            ),
            holds_for_all: step.overwrites || inst.writes().all(|reg| formed.is_settled(reg)),
            memo: self.code.shortcuts,
        };
        self.code.shortcuts += 1;
        (before, self.with_handler(handler, inst, Step { shortcut: Some(Box::new(shortcut)), ..step }))
    }

    /// A step that brings the rows of some registers up to date, if any may not be.
    pub fn write_out(&self, regs: impl Iterator<Item = Reg>, current: &mut Current) -> Option<Step> {
        let stale = regs.filter(|reg| self.assignment().formed.includes(*reg) && current.insert(*reg));
        Some(writing_out::<S>(stale.map(|reg| self.register(reg)).collect())).filter(|step| !step.slots.is_empty())
    }
}

fn writing_out<S: SimdUnit>(slots: Box<[Slot]>) -> Step {
    Step::new(affine::write_out::<S>(), slots, Op::Pseudo(Pseudo::Use), Origin(0))
}
