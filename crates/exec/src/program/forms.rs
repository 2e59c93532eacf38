//! Finds the registers that are worth [a form](crate::affine), and the instructions that can work on those.

use softwarp_ir::*;
use softwarp_opt::analysis::Liveness;
use softwarp_opt::analysis::dataflow::{self, Lattice};
use softwarp_opt::pipeline::interpreter::Optimized;

use crate::access;

/// The most that are live between segments. Each has rows to itself, so that writing it out disturbs no waiting lane.
const MAX_LASTING: usize = 128;

/// How a value depends on the lane, if no branch diverges and no sum wraps. The engine checks both as it runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ValueKind {
    Uniform,
    Affine,
    Any,
}

impl Lattice for ValueKind {
    fn join(&mut self, other: &Self) -> bool {
        dataflow::raise(self, (*self).max(*other))
    }
}

#[derive(Default)]
pub struct Formed {
    kinds: Vec<ValueKind>,
    is_hoisted: Vec<bool>,
    /// Each thread of a block has one value for it, whenever that is computed.
    is_settled: Vec<bool>,
    classes: Vec<RegClass>,
}

impl Formed {
    pub fn find(Optimized { function, hoisted }: &Optimized, live: &Liveness) -> Self {
        let initial = |class: &RegClass| if *class == RegClass::Mask { ValueKind::Any } else { ValueKind::Uniform };
        let (kinds, none) = (function.regs.iter().map(initial).collect(), vec![false; function.regs.len()]);
        let mut found = Self { kinds, is_hoisted: none.clone(), is_settled: none, classes: function.regs.clone() };
        for reg in hoisted.iter().flat_map(|(inst, _)| inst.writes()).map(Reg::index) {
            (found.is_hoisted[reg], found.is_settled[reg]) = (true, true);
            if function.regs[reg] == RegClass::Vector {
                found.kinds[reg] = ValueKind::Affine;
            }
        }
        found.propagate(function);
        let mut lasting: Vec<Reg> = live.live_in.iter().flatten().copied().filter(|reg| found.includes(*reg)).collect();
        lasting.sort();
        lasting.dedup();
        if let Some(excess) = lasting.get(MAX_LASTING..) {
            excess.iter().for_each(|reg| found.kinds[reg.index()] = ValueKind::Any);
            found.propagate(function);
        }
        let single = live.single_definitions(function);
        for inst in function.insts() {
            let is_settled = matches!(inst.op, Op::Alu(_)) && inst.reads().all(|reg| found.is_settled[reg.index()]);
            inst.writes().for_each(|reg| found.is_settled[reg.index()] = is_settled && single[reg.index()]);
        }
        found
    }

    /// Whether its rows may be out of date.
    pub fn includes(&self, reg: Reg) -> bool {
        self.kinds.get(reg.index()).is_some_and(|kind| *kind != ValueKind::Any && !self.is_hoisted[reg.index()])
    }

    pub fn is_settled(&self, reg: Reg) -> bool {
        self.is_settled[reg.index()]
    }

    /// The sources whose forms an instruction uses, if it has a shortcut. Any others are a store's data.
    pub fn used_by(&self, inst: &Inst) -> Option<Vec<Source>> {
        let is_shared = |word: Word| word.reg().is_none_or(|reg| self.classes[reg.index()] == RegClass::Scalar);
        let sources = match inst.op {
            _ if self.kinds.is_empty() => return None,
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
        sources.iter().all(|source| kind_of(&self.kinds, *source) != ValueKind::Any).then_some(sources)
    }

    /// Leaves the registers whose every definition has a form, and that lead to an address or a comparison.
    fn propagate<'a>(&mut self, function: &'a Function) {
        // The words of a pair have a form together, or not at all.
        let partners = |inst: &'a Inst| inst.writes().filter(|_| inst.writes().count() > 1).map(Reg::index);
        let reads = |inst| dataflow::sources(inst).chain(partners(inst));
        self.kinds = dataflow::solve(std::mem::take(&mut self.kinds), function.insts(), reads, |inst, kinds| {
            let spoilt = inst.writes().any(|reg| kinds[reg.index()] == ValueKind::Any);
            let result = if spoilt { ValueKind::Any } else { result_kind(kinds, inst) };
            inst.writes().for_each(|reg| kinds.join(reg.index(), &result));
        });
        let backwards = function.blocks.iter().rev().flat_map(|block| block.insts.iter().rev());
        let is_needed = dataflow::solve(self.is_hoisted.clone(), backwards, dataflow::results, |inst, is_needed| {
            let results = || inst.writes().filter(|reg| self.includes(*reg));
            if results().next().is_none() || results().any(|reg| is_needed[reg.index()]) {
                let sources = self.used_by(inst).into_iter().flatten().flat_map(Source::words);
                sources.filter_map(Word::reg).chain(results()).for_each(|reg| is_needed.join(reg.index(), &true));
            }
        });
        self.kinds.iter_mut().zip(is_needed).filter(|(_, needed)| !needed).for_each(|(kind, _)| *kind = ValueKind::Any);
    }
}

fn kind_of(kinds: &[ValueKind], source: Source) -> ValueKind {
    source.words().filter_map(Word::reg).map(|reg| kinds[reg.index()]).max().unwrap_or(ValueKind::Uniform)
}

fn result_kind(kinds: &[ValueKind], inst: &Inst) -> ValueKind {
    use IntOp::*;
    let (Op::Alu(alu), [dest]) = (inst.op, &inst.dests[..]) else { return ValueKind::Any };
    let widest = inst.sources.iter().map(|source| kind_of(kinds, *source)).max().unwrap_or(ValueKind::Any);
    let is_uniform = |index: usize| kind_of(kinds, inst.sources[index]) == ValueKind::Uniform;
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
            (_, bits) => bits >= 32 && widest == ValueKind::Uniform,
        },
        _ => false,
    };
    if keeps_form { widest } else { ValueKind::Any }
}
