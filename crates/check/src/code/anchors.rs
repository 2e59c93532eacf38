//! Pointer provenance: a flow-insensitive analysis that finds the variable or the kernel argument from which each address
//! is derived. With it, an access that lands in a neighbouring object is still out of bounds.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use softwarp_exec::Program;
use softwarp_ir::{Alu, Divergence, Function, Inst, IntOp, Kernel, Op, Origin, Source, Space, Variable, Word};
use softwarp_opt::analysis::dataflow::{self, Lattice};

/// A compiler may fold a negative index into an address, which can then be the start of a small neighbour.
const LEAST_SYMBOL_BYTES: u64 = 16;

/// A variable in global memory: its mangled name, and its addresses.
pub type Symbol = (Arc<str>, Range<u64>);

#[derive(Clone, PartialEq, Eq)]
pub enum Anchor {
    Variable(Variable),
    Symbol(Symbol),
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

/// Where one function's addresses can start.
struct Roots<'a> {
    kernel: &'a Kernel,
    /// The parameters come first.
    anchors: Vec<Anchor>,
    /// The index of each symbol's anchor, by the low word of its address.
    symbols: FxHashMap<u32, usize>,
}

/// `pointers` are the offsets of the parameters that hold the start of an allocation.
pub fn find(program: &Program, pointers: &[u32], symbols: &[Symbol]) -> Anchors {
    let (mut anchors, kernel) = (Anchors::default(), program.kernel());
    for (as_given, optimized) in kernel.functions.iter().zip(program.functions()) {
        // Machine code reuses its registers until the optimiser has renamed them. Its functions share them too.
        let (function, hoisted) = match kernel.divergence {
            Divergence::Explicit if kernel.functions.len() > 1 => break,
            Divergence::Explicit => (&optimized.function, &optimized.hoisted[..]),
            _ => (as_given, &[][..]),
        };
        let parameters = pointers.iter().copied().map(Anchor::Parameter).collect();
        let mut roots = Roots { kernel, anchors: parameters, symbols: FxHashMap::default() };
        for symbol in symbols.iter().filter(|(_, range)| range.end - range.start >= LEAST_SYMBOL_BYTES) {
            roots.symbols.insert(symbol.1.start as u32, roots.anchors.len());
            roots.anchors.push(Anchor::Symbol(symbol.clone()));
        }
        let mut values = vec![PointerBase::Unseen; function.regs.len()];
        for (reg, variable) in &function.variables {
            let anchor = Anchor::Variable(variable.clone());
            let known = roots.anchors.iter().position(|known| *known == anchor);
            values[reg.index()] = PointerBase::From(known.unwrap_or(roots.anchors.len()));
            roots.anchors.push(anchor);
        }
        let values = roots.trace(function, hoisted.iter().map(|(inst, _)| inst), values);
        // One instruction as written may access several variables. It then has no anchor.
        let mut bases = FxHashMap::default();
        for inst in function.insts() {
            let Some(access) = inst.op.access() else { continue };
            // An index may be the pointer, and the base a number.
            let index = access.index.and(inst.sources.last()).map(|index| roots.value_of(&values, index).scrambled());
            // The optimiser moves a constant address into the offset.
            let base = roots.value_of(&values, &inst.sources[0]).plus(roots.constant(access.offset as u32));
            let base = base.plus(index.unwrap_or(PointerBase::Number));
            let key = ((inst.origin, matches!(inst.op, Op::Load { .. })), access.space);
            bases.entry(key).or_insert(base).join(&base);
        }
        for ((instruction, _), base) in bases {
            if let PointerBase::From(root) = base {
                anchors.insert(instruction, roots.anchors[root].clone());
            }
        }
    }
    anchors
}

impl Roots<'_> {
    /// The low word stands for a pair.
    fn value_of(&self, values: &[PointerBase], source: &Source) -> PointerBase {
        match source.lo {
            Word::Reg(reg) => values[reg.index()],
            Word::Imm(word) => self.constant(word),
        }
    }

    fn constant(&self, word: u32) -> PointerBase {
        self.symbols.get(&word).map_or(PointerBase::Number, |root| PointerBase::From(*root))
    }

    fn trace<'a>(
        &self,
        function: &'a Function,
        hoisted: impl Iterator<Item = &'a Inst>,
        mut values: Vec<PointerBase>,
    ) -> Vec<PointerBase> {
        let is_root: Vec<bool> = values.iter().map(|value| *value != PointerBase::Unseen).collect();
        function.params.iter().for_each(|reg| values[reg.index()] = PointerBase::Number);
        dataflow::solve(values, hoisted.chain(function.insts()), dataflow::sources, |inst, values| {
            for (word, reg) in inst.writes().enumerate().filter(|(_, reg)| !is_root[reg.index()]) {
                values.join(reg.index(), &self.result(inst, word, values));
            }
        })
    }

    fn result(&self, inst: &Inst, word: usize, values: &[PointerBase]) -> PointerBase {
        let source = |index: usize| self.value_of(values, &inst.sources[index]);
        match inst.op {
            Op::Load { access, .. } if access.space == Space::Param => {
                let parameter =
                    self.kernel.fixed_offset(inst).map(|offset| Anchor::Parameter(offset + 4 * word as u32));
                let root = parameter.and_then(|parameter| self.anchors.iter().position(|known| *known == parameter));
                root.map_or(PointerBase::Number, PointerBase::From)
            }
            Op::Alu(Alu::Copy) => source(0),
            Op::Alu(Alu::Select) => source(0).or(source(1)),
            Op::Alu(Alu::Int(IntOp::Add | IntOp::AddCarry, _)) if word == 0 => source(0).plus(source(1)),
            Op::Alu(Alu::Int(IntOp::Sub, _)) if word == 0 => source(0).plus(source(1).scrambled()),
            Op::Alu(Alu::Int(IntOp::MadLow | IntOp::MadWide, _)) if word == 0 => {
                source(0).plus(source(1)).scrambled().plus(source(2))
            }
            Op::Alu(_) | Op::Warp(_) | Op::Wave(_) | Op::Call(_) | Op::CallIndirect => {
                (0..inst.sources.len()).map(source).fold(PointerBase::Number, PointerBase::plus).scrambled()
            }
            _ => PointerBase::Number,
        }
    }
}
