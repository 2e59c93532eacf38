//! Finds the registers that are worth [a form](crate::affine), and the instructions that can work on those.

use softwarp_ir::flow::{Liveness, single_definitions};
use softwarp_ir::*;
use softwarp_opt::Optimized;

use crate::access;

/// One that outlasts a run has rows to itself, so that writing it out disturbs no waiting lane.
const MAX_LASTING: usize = 128;

/// What a register holds, as long as no path has divided and nothing has wrapped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    Uniform,
    Affine,
    Any,
}

#[derive(Default)]
pub struct Formed {
    shapes: Vec<Shape>,
    is_hoisted: Vec<bool>,
    /// Each thread of a block has one value for it, whenever that is computed.
    is_settled: Vec<bool>,
    classes: Vec<RegClass>,
}

impl Formed {
    pub fn find(Optimized { function, hoisted }: &Optimized, live: &Liveness) -> Self {
        let shape = |class: &RegClass| if *class == RegClass::Mask { Shape::Any } else { Shape::Uniform };
        let (shapes, none) = (function.regs.iter().map(shape).collect(), vec![false; function.regs.len()]);
        let mut found = Self { shapes, is_hoisted: none.clone(), is_settled: none, classes: function.regs.clone() };
        for reg in hoisted.iter().flat_map(|(inst, _)| inst.writes()).map(Reg::index) {
            (found.is_hoisted[reg], found.is_settled[reg]) = (true, true);
            if function.regs[reg] == RegClass::Vector {
                found.shapes[reg] = Shape::Affine;
            }
        }
        found.propagate(function);
        let mut lasting: Vec<Reg> = live.live_in.iter().flatten().copied().filter(|reg| found.includes(*reg)).collect();
        lasting.sort();
        lasting.dedup();
        if let Some(excess) = lasting.get(MAX_LASTING..) {
            excess.iter().for_each(|reg| found.shapes[reg.index()] = Shape::Any);
            found.propagate(function);
        }
        let single = single_definitions(function, live);
        for inst in function.insts() {
            let is_settled = matches!(inst.op, Op::Alu(_)) && inst.reads().all(|reg| found.is_settled[reg.index()]);
            inst.writes().for_each(|reg| found.is_settled[reg.index()] = is_settled && single[reg.index()]);
        }
        found
    }

    /// Whether its rows may be out of date.
    pub fn includes(&self, reg: Reg) -> bool {
        self.shapes.get(reg.index()).is_some_and(|shape| *shape != Shape::Any && !self.is_hoisted[reg.index()])
    }

    pub fn is_settled(&self, reg: Reg) -> bool {
        self.is_settled[reg.index()]
    }

    /// The sources whose forms an instruction uses, if it has a shortcut. Any others are a store's data.
    pub fn used_by(&self, inst: &Inst) -> Option<Vec<Source>> {
        let is_shared = |word: Word| word.reg().is_none_or(|reg| self.classes[reg.index()] == RegClass::Scalar);
        let sources = match inst.op {
            _ if self.shapes.is_empty() => return None,
            Op::Alu(Alu::Compare { ty: Type::Int(ty), .. }) if ty.bits() >= 32 => inst.sources.to_vec(),
            Op::Load { access, .. } | Op::Store(access) if access::has_shortcut(&access) => match access.index {
                None => vec![inst.sources[0]],
                Some(index) if index.scale.is_power_of_two() && inst.sources[0].words().all(is_shared) => {
                    vec![inst.sources[0], *inst.sources.last()?]
                }
                Some(_) => return None,
            },
            _ if inst.writes().any(|reg| self.includes(reg)) => inst.sources.to_vec(),
            _ => return None,
        };
        sources.iter().all(|source| self.shape(*source) != Shape::Any).then_some(sources)
    }

    fn shape(&self, source: Source) -> Shape {
        source.words().filter_map(Word::reg).map(|reg| self.shapes[reg.index()]).max().unwrap_or(Shape::Uniform)
    }

    /// Leaves the registers whose every definition has a form, and that lead to an address or a comparison.
    fn propagate(&mut self, function: &Function) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for inst in function.insts() {
                let spoilt = inst.writes().any(|reg| self.shapes[reg.index()] == Shape::Any);
                let result = if spoilt { Shape::Any } else { self.result(inst) };
                for reg in inst.writes() {
                    changed |= self.shapes[reg.index()] < result;
                    self.shapes[reg.index()] = self.shapes[reg.index()].max(result);
                }
            }
        }
        let mut is_needed = self.is_hoisted.clone();
        changed = true;
        while std::mem::take(&mut changed) {
            for inst in function.blocks.iter().rev().flat_map(|block| block.insts.iter().rev()) {
                let results: Vec<Reg> = inst.writes().filter(|reg| self.includes(*reg)).collect();
                if results.is_empty() || results.iter().any(|reg| is_needed[reg.index()]) {
                    let sources = self.used_by(inst).into_iter().flatten().flat_map(Source::words);
                    for reg in sources.filter_map(Word::reg).chain(results) {
                        changed |= !std::mem::replace(&mut is_needed[reg.index()], true);
                    }
                }
            }
        }
        self.shapes.iter_mut().zip(is_needed).filter(|(_, needed)| !needed).for_each(|(shape, _)| *shape = Shape::Any);
    }

    fn result(&self, inst: &Inst) -> Shape {
        use IntOp::*;
        let (Op::Alu(alu), [dest]) = (inst.op, &inst.dests[..]) else { return Shape::Any };
        let widest = inst.sources.iter().map(|source| self.shape(*source)).max().unwrap_or(Shape::Any);
        let is_uniform = |index: usize| self.shape(inst.sources[index]) == Shape::Uniform;
        let keeps_form = match alu {
            Alu::Copy => true,
            Alu::Convert(Conversion { from: Type::Int(IntType::S32), to: Type::Int(_), mode, .. }) => {
                mode.clamp == Clamp::None && dest.hi.is_some()
            }
            Alu::Int(op, ty) => match (op, ty.bits()) {
                (Add | Sub, 32 | 64) => true,
                (MulLow, 32 | 64) | (MadLow | MulWide | MadWide | Or, 32) => is_uniform(0) || is_uniform(1),
                (Shl, 32 | 64) | (Shr, 32) => is_uniform(1),
                (And, 32) if inst.sources[1].constant().is_some_and(|mask| (mask + 1).is_power_of_two()) => true,
                (_, bits) => bits >= 32 && widest == Shape::Uniform,
            },
            _ => false,
        };
        if keeps_form { widest } else { Shape::Any }
    }
}
