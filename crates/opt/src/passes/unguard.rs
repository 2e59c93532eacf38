//! Drops the guards of machine code where no lane that they leave out needs its old value, and removes dead code.
//!
//! A backward analysis finds, for each register, masks that together cover the lanes whose values will be read.
//! Going back past the definition of a mask replaces it by the masks that cover it: `a | b` lies within `a` and `b`
//! together, and `a & b` within `a`. So a front end names the wider mask first.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use softwarp_ir::*;

use super::dead_code::drop_high_word;
use crate::analysis::Graph;
use crate::analysis::dataflow::{self, Lattice};

/// A longer list counts as all lanes.
const MAX_MASKS: usize = 12;

#[derive(Clone, PartialEq)]
enum Lanes {
    /// Sorted.
    Within(SmallVec<[Reg; 4]>),
    All,
}

impl Lanes {
    const NONE: Self = Self::Within(SmallVec::new_const());

    fn of(mask: Word) -> Self {
        match mask {
            Word::Reg(mask) => Self::Within(smallvec![mask]),
            Word::Imm(0) => Self::NONE,
            Word::Imm(_) => Self::All,
        }
    }

    /// Says whether that added any.
    fn add(&mut self, other: &Self) -> bool {
        let Self::Within(masks) = self else { return false };
        let before = masks.len();
        if let Self::Within(more) = other {
            more.iter()
                .for_each(|mask| masks.binary_search(mask).err().into_iter().for_each(|at| masks.insert(at, *mask)));
            if masks.len() <= MAX_MASKS {
                return masks.len() > before;
            }
        }
        *self = Self::All;
        true
    }

    /// Says whether it named the mask.
    fn remove(&mut self, mask: Reg) -> bool {
        let Self::Within(masks) = self else { return false };
        masks.binary_search(&mask).map(|at| masks.remove(at)).is_ok()
    }
}

#[derive(Clone, Default)]
struct Needs {
    /// Only registers that some lane needs.
    lanes: FxHashMap<Reg, Lanes>,
    /// A superset of the masks that `lanes` names.
    named: FxHashSet<Reg>,
}

impl Lattice for Needs {
    fn join(&mut self, other: &Self) -> bool {
        other.lanes.iter().fold(false, |added, (reg, lanes)| added | self.add(*reg, lanes))
    }
}

impl Needs {
    fn add(&mut self, reg: Reg, lanes: &Lanes) -> bool {
        if let Lanes::Within(masks) = lanes {
            self.named.extend(masks);
        }
        *lanes != Lanes::NONE && self.lanes.entry(reg).or_insert(Lanes::NONE).add(lanes)
    }

    fn add_source(&mut self, source: Source, lanes: &Lanes) {
        source.words().filter_map(Word::reg).for_each(|reg| _ = self.add(reg, lanes));
    }

    /// Rewrites the needs in terms of the masks as they were before an instruction.
    fn restate(&mut self, inst: &Inst) {
        for mask in inst.writes() {
            if !self.named.remove(&mask) {
                continue;
            }
            let cover = cover(inst);
            self.lanes.retain(|_, lanes| {
                if lanes.remove(mask) {
                    lanes.add(&cover);
                }
                *lanes != Lanes::NONE
            });
            if let Lanes::Within(masks) = cover {
                self.named.extend(masks);
            }
        }
    }

    /// Moves from after an instruction to before it. Gives what is left of it.
    fn step_back(&mut self, inst: &Inst) -> Option<Inst> {
        self.restate(inst);
        if inst.op.is_pure() && inst.writes().all(|reg| !self.lanes.contains_key(&reg)) {
            return None;
        }
        let mut inst = inst.clone();
        if matches!(inst.dests[..], [Dest { hi: Some(hi), .. }] if !self.lanes.contains_key(&hi)) {
            drop_high_word(&mut inst);
        }
        let mut read = Lanes::NONE;
        match inst.guard {
            Some(guard) => read = self.step_back_guarded(&mut inst, guard),
            None => inst.writes().filter_map(|reg| self.lanes.remove(&reg)).for_each(|lanes| _ = read.add(&lanes)),
        }
        match (inst.op, &inst.sources[..]) {
            (Op::Alu(Alu::Mask(MaskOp::And)), &[wider, other])
                if read == Lanes::of(wider.lo) && inst.guard.is_none() =>
            {
                (inst.op, inst.sources) = (Op::Alu(Alu::Copy), smallvec![other]);
                self.add_source(other, &read);
            }
            (Op::Alu(Alu::Mask(MaskOp::And)), &[wider, other]) => {
                self.add_source(wider, &read);
                self.add_source(other, &Lanes::of(wider.lo));
            }
            (Op::Alu(Alu::Select), &[chosen, other, mask]) if read == Lanes::All => {
                self.add_source(chosen, &Lanes::of(mask.lo));
                [other, mask].into_iter().for_each(|source| self.add_source(source, &read));
            }
            (Op::Wave(WaveOp::Pull), &[value, lane]) => {
                self.add_source(value, &Lanes::All);
                self.add_source(lane, &read);
            }
            (Op::Wave(WaveOp::First | WaveOp::Push), [words @ .., mask]) => {
                words.iter().for_each(|word| self.add_source(*word, &Lanes::of(mask.lo)));
                self.add_source(*mask, &Lanes::All);
            }
            (op, sources) => {
                let read = if matches!(op, Op::Alu(_)) || inst.guard.is_some() { read } else { Lanes::All };
                sources.iter().for_each(|source| self.add_source(*source, &read));
            }
        }
        Some(inst)
    }

    /// Gives the lanes in which a guarded instruction's sources are read.
    fn step_back_guarded(&mut self, inst: &mut Inst, guard: Guard) -> Lanes {
        if guard.negated || !matches!(inst.op, Op::Alu(_)) && inst.op.access().is_none() {
            self.add(guard.mask, &Lanes::All);
            return Lanes::All;
        }
        for reg in inst.writes() {
            if self.lanes.get_mut(&reg).is_some_and(|lanes| lanes.remove(guard.mask) && *lanes == Lanes::NONE) {
                self.lanes.remove(&reg);
            }
        }
        let keeps = inst.writes().any(|reg| self.lanes.contains_key(&reg));
        match inst.op.access_mut() {
            Some(access) => access.spoils = !keeps,
            None if keeps => {}
            None => inst.guard = None,
        }
        inst.guard.into_iter().for_each(|guard| _ = self.add(guard.mask, &Lanes::All));
        Lanes::of(Word::Reg(guard.mask))
    }
}

/// The registers that are written under one guard before anything reads them.
#[derive(Default)]
struct Overwritten {
    guard: Option<Guard>,
    regs: FxHashSet<Reg>,
}

impl Overwritten {
    fn covers(&self, inst: &Inst) -> bool {
        inst.guard.is_some()
            && inst.guard == self.guard
            && inst.op.is_pure()
            && inst.writes().all(|reg| self.regs.contains(&reg))
    }

    fn forget_guard(&mut self, inst: &Inst) {
        if self.guard.is_some_and(|guard| inst.writes().any(|reg| reg == guard.mask)) {
            *self = Self::default();
        }
    }

    fn step_back(&mut self, inst: &Inst) {
        if inst.is_partial() {
            if inst.guard != self.guard {
                *self = Self { guard: inst.guard, ..Self::default() };
            }
            self.regs.extend(inst.writes());
        }
        self.forget_guard(inst);
        inst.reads().for_each(|reg| _ = self.regs.remove(&reg));
    }
}

/// The lanes in which the mask that an instruction gives can be set.
fn cover(inst: &Inst) -> Lanes {
    match (inst.op, &inst.sources[..]) {
        _ if inst.guard.is_some() => Lanes::All,
        (Op::Alu(Alu::Copy | Alu::Mask(MaskOp::And)), [first, ..]) => Lanes::of(first.lo),
        (Op::Alu(Alu::Mask(MaskOp::Or | MaskOp::Xor)), [a, b]) => {
            let mut lanes = Lanes::of(a.lo);
            lanes.add(&Lanes::of(b.lo));
            lanes
        }
        _ => Lanes::All,
    }
}

/// Walks a block backwards from what is needed after it, and gives what is needed before it.
fn walk(function: &Function, block: &Block, mut needs: Needs, mut keep: impl FnMut(Inst)) -> Needs {
    function.end_reads(block).for_each(|reg| _ = needs.add(reg, &Lanes::All));
    let mut overwritten = Overwritten::default();
    for inst in block.insts.iter().rev() {
        if !overwritten.covers(inst)
            && let Some(kept) = needs.step_back(inst)
        {
            overwritten.step_back(inst);
            keep(kept);
        } else if inst.guard.is_none() {
            overwritten.forget_guard(inst);
        }
    }
    needs
}

pub fn unguard(function: &mut Function) {
    let graph = Graph::of(function);
    let nothing = vec![Needs::default(); function.blocks.len()];
    let leaving = dataflow::solve(nothing, graph.nodes().rev(), Some, |index, leaving| {
        let entering = walk(function, &function.blocks[index], leaving[index].clone(), drop);
        graph.predecessors(index).iter().for_each(|before| leaving.join(*before, &entering));
    });
    for (index, needs) in leaving.into_iter().enumerate() {
        let mut kept = Vec::new();
        walk(function, &function.blocks[index], needs, |inst| kept.push(inst));
        kept.reverse();
        function.blocks[index].insts = kept;
    }
}
