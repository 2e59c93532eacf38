//! Decodes how a segment ends, and the steps that tell an observer of that.

use softwarp_ir::debug_info::{FRAME_REGISTER, RESULT_REGISTER};
use softwarp_ir::*;

use super::allocate::{RegisterPool, callees};
use super::code::*;
use super::decode::Decoder;
use crate::engine;
use crate::observe::Moment;
use crate::registers::{RegisterLayout, Slot};
use crate::step::Step;
use crate::vector::unit::SimdUnit;

impl<S: SimdUnit> Decoder<'_, S> {
    fn announcement(&self, moment: Moment, inst: &Inst) -> Step {
        let slots = self.slots(inst.dests.iter().map(|dest| Source::from(*dest)).chain(inst.sources.iter().copied()));
        Step { dest_count: inst.writes().count(), ..Step::new(|_, _| Ok(()), slots, inst.op, inst.origin) }
            .announcing(moment)
    }

    /// Tells an observer of the lanes that come from a barrier.
    pub fn passing(&self, before: Option<&Block>) -> Option<Step> {
        let barrier = before?.insts.last().filter(|inst| self.program.observed && matches!(inst.op, Op::Barrier(_)));
        Some(self.announcement(Moment::Pass, barrier?))
    }

    /// Tells an observer how a segment ends.
    pub fn leaving(&self, block: &Block, origin: Origin) -> Option<Step> {
        let using = |sources: &[Source]| Inst::new(Op::Pseudo(Pseudo::Use), &[], sources, origin);
        let last = block.insts.last().filter(|inst| inst.op.ends_segment());
        let (moment, inst) = match (last.map(|inst| (inst.op.effects().then, inst)), &block.end) {
            _ if !self.program.observed => return None,
            (Some((Continuation::WaitsForWarp, inst)), _) => (Moment::Meet, inst.clone()),
            (Some((Continuation::WaitsForBlock, inst)), _) => (Moment::Arrive, inst.clone()),
            (Some((_, inst)), _) if inst.op == Op::CallIndirect => (Moment::Decide, using(&inst.sources[..1])),
            (Some(_), _) => return None,
            (None, Terminator::Return) if self.function != 0 => return None,
            (None, Terminator::Return | Terminator::Exit) => (Moment::Exit, using(&[])),
            (None, end) => (Moment::Decide, using(&[end.read()?.into()])),
        };
        Some(self.announcement(moment, &inst))
    }

    pub fn end(&self, end: &Terminator, entry: Pc) -> Control {
        match *end {
            Terminator::Jump(target) => Control::Jump(entry + target.0),
            Terminator::Branch { condition, taken, otherwise } => {
                let (if_set, if_clear) = if condition.negated { (otherwise, taken) } else { (taken, otherwise) };
                Control::Branch {
                    mask: self.register(condition.mask),
                    if_set: entry + if_set.0,
                    if_clear: entry + if_clear.0,
                }
            }
            Terminator::Switch { index, ref targets } => Control::Switch {
                index: self.word(index),
                targets: targets.iter().map(|target| entry + target.0).collect(),
            },
            Terminator::Return if self.function != 0 => Control::Return(self.function),
            Terminator::Return | Terminator::Exit => Control::Exit,
            Terminator::Trap => Control::Trap,
        }
    }

    pub fn control(&mut self, inst: &Inst, block: usize) -> Control {
        let source = |index: usize| self.word(inst.sources[index].lo);
        match inst.op.effects().then {
            Continuation::Continues | Continuation::CallsService => unreachable!("it ends no segment"),
            Continuation::Sleeps => Control::Sleep(source(0)),
            Continuation::WaitsForBlock => {
                let Op::Barrier(op) = inst.op else { unreachable!("only a barrier waits for the block") };
                let reduction = inst.dests.first().map(|dest| (source(2), self.register(dest.lo)));
                let plain = is_plain_barrier(inst);
                Control::Barrier(Box::new(Barrier { op, id: source(0), threads: source(1), reduction, plain }))
            }
            Continuation::Calls => Control::Call(Box::new(self.call(inst, block))),
            Continuation::WaitsForWarp => {
                let (step, layout) = (self.step(inst), &self.code.layout);
                let step = if self.program.observed { step.observed() } else { step };
                let scratch = |(slot, back): (&Slot, u32)| {
                    let (row, mask) = (layout.vector(layout.vectors - back), RegisterLayout::mask(layout.masks - back));
                    row.with_mask_of(if slot.is_mask() { mask } else { row }).marked_high(slot.high)
                };
                let gathered = Step { slots: step.slots.iter().zip(1..).map(scratch).collect(), ..step.clone() };
                Control::Warp(Box::new(Collective { step, gathered }))
            }
        }
    }

    fn call(&self, inst: &Inst, block: usize) -> Call {
        let (target, arguments) = match inst.op {
            Op::Call(callee) => (CallTarget::Function(callee.0 as usize), &inst.sources[..]),
            _ => {
                let address = inst.sources[0];
                (
                    CallTarget::Address([address.lo, address.hi.unwrap_or(Word::Imm(0))].map(|word| self.word(word))),
                    &inst.sources[1..],
                )
            }
        };
        let (own, all) = (self.assignment(), &self.program.allocation.functions);
        let recursive = callees(inst, &self.program.functions).into_iter().any(|callee| all[callee].cycle == own.cycle);
        let at_risk = |reg: &&Reg| {
            matches!(self.location(**reg).0, RegisterPool::Vector | RegisterPool::Mask)
                && inst.writes().all(|result| result != **reg)
        };
        let mut live = if recursive { own.live.live_out[block].to_vec() } else { Vec::new() };
        // A variable can be shown after its last use.
        let names = &self.program.functions[self.function].function.names;
        if recursive && names.iter().any(|named| *named.name == *FRAME_REGISTER) {
            let kept =
                names.iter().filter(|named| *named.name != *RESULT_REGISTER).flat_map(|named| named.value.words());
            live.extend(kept.filter(|reg| own.places[reg.index()].is_some()));
            live.sort_unstable();
            live.dedup();
        }
        let saved = live.iter().filter(at_risk).map(|reg| self.register(*reg)).collect();
        Call {
            target,
            arguments: self.slots(arguments.iter().copied()),
            results: self.slots(inst.dests.iter().map(|dest| Source::from(*dest))),
            saved,
        }
    }
}

/// Whether it only waits for the whole block, at a constant barrier.
pub fn is_plain_barrier(inst: &Inst) -> bool {
    inst.op == Op::Barrier(BarrierOp::Sync)
        && inst.sources[0].constant().is_some_and(|id| id < engine::BARRIERS as u64)
        && inst.sources[1].constant() == Some(0)
}
