//! Pointer provenance: a flow-insensitive analysis that finds the variable or the kernel argument from which each address
//! is derived. With it, an access that lands in a neighbouring object is still out of bounds.

use rustc_hash::FxHashMap;
use softwarp_ir::{Alu, Divergence, Function, Inst, IntOp, Kernel, Op, Origin, Source, Space, Variable};
use softwarp_opt::analysis::dataflow::{self, Lattice};

#[derive(Clone, PartialEq, Eq)]
pub enum Anchor {
    Variable(Variable),
    /// The pointer at this offset among the parameters.
    Parameter(u32),
}

/// By the instruction, and whether the access is its load.
pub type Anchors = FxHashMap<(Origin, bool), Anchor>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum PointerBase {
    Unseen,
    Number,
    /// An offset from one of the anchors.
    From(usize),
    Unclear,
}

impl PointerBase {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, only) | (only, Self::Unseen) => only,
            _ if self == other => self,
            _ => Self::Unclear,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, _) | (_, Self::Unseen) => Self::Unseen,
            (Self::Number, sum) | (sum, Self::Number) => sum,
            _ => Self::Unclear,
        }
    }

    /// After anything but an addition.
    fn scrambled(self) -> Self {
        if matches!(self, Self::From(_)) { Self::Unclear } else { self }
    }
}

impl Lattice for PointerBase {
    fn join(&mut self, other: &Self) -> bool {
        dataflow::raise(self, self.or(*other))
    }
}

/// `pointers` are the offsets of the parameters that hold the start of an allocation.
pub fn find(kernel: &Kernel, pointers: &[u32]) -> Anchors {
    let mut anchors = Anchors::default();
    // Machine code reuses its registers, and names no variables.
    for function in kernel.functions.iter().filter(|_| kernel.divergence != Divergence::Explicit) {
        let mut roots: Vec<_> = pointers.iter().copied().map(Anchor::Parameter).collect();
        let mut values = vec![PointerBase::Unseen; function.regs.len()];
        for (reg, variable) in &function.variables {
            let anchor = Anchor::Variable(variable.clone());
            values[reg.index()] =
                PointerBase::From(roots.iter().position(|known| *known == anchor).unwrap_or(roots.len()));
            roots.push(anchor);
        }
        let values = trace(kernel, function, pointers, values);
        for inst in function.insts().filter(|inst| inst.op.access().is_some()) {
            if let PointerBase::From(root) = value_of(&values, &inst.sources[0]) {
                anchors.insert((inst.origin, matches!(inst.op, Op::Load { .. })), roots[root].clone());
            }
        }
    }
    anchors
}

/// The low word stands for a pair.
fn value_of(values: &[PointerBase], source: &Source) -> PointerBase {
    source.lo.reg().map_or(PointerBase::Number, |reg| values[reg.index()])
}

fn trace(kernel: &Kernel, function: &Function, pointers: &[u32], mut values: Vec<PointerBase>) -> Vec<PointerBase> {
    let is_root: Vec<bool> = values.iter().map(|value| *value != PointerBase::Unseen).collect();
    function.params.iter().for_each(|reg| values[reg.index()] = PointerBase::Number);
    dataflow::solve(values, function.insts(), dataflow::sources, |inst, values| {
        for (word, reg) in inst.writes().enumerate().filter(|(_, reg)| !is_root[reg.index()]) {
            values.join(reg.index(), &result(kernel, inst, word, pointers, values));
        }
    })
}

fn result(kernel: &Kernel, inst: &Inst, word: usize, pointers: &[u32], values: &[PointerBase]) -> PointerBase {
    let source = |index: usize| value_of(values, &inst.sources[index]);
    match inst.op {
        Op::Load { access, .. } if access.space == Space::Param => {
            let offset = kernel.fixed_offset(inst).map(|offset| offset + 4 * word as u32);
            pointers.iter().position(|pointer| Some(*pointer) == offset).map_or(PointerBase::Number, PointerBase::From)
        }
        Op::Alu(Alu::Copy) => source(0),
        Op::Alu(Alu::Select) => source(0).or(source(1)),
        Op::Alu(Alu::Int(IntOp::Add, _)) if word == 0 => source(0).plus(source(1)),
        Op::Alu(Alu::Int(IntOp::Sub, _)) if word == 0 => source(0).plus(source(1).scrambled()),
        Op::Alu(Alu::Int(IntOp::MadLow | IntOp::MadWide, _)) if word == 0 => {
            source(0).plus(source(1)).scrambled().plus(source(2))
        }
        Op::Alu(_) | Op::Warp(_) | Op::Call(_) | Op::CallIndirect => {
            (0..inst.sources.len()).map(source).fold(PointerBase::Number, PointerBase::plus).scrambled()
        }
        _ => PointerBase::Number,
    }
}
