//! Value numbering: computes each value once. It also moves the constant parts of addresses into their offsets.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_ir::*;

use super::edit::{constant_like, copy};
use crate::analysis::{Definitions, Dominators, Graph, KnownBits, use_counts};

const MAX_DEPTH: u32 = 5;

type Expression = (Op, SmallVec<[Source; 3]>);

struct Numbering<'a> {
    function: &'a mut Function,
    definitions: Definitions,
    dominators: Dominators,
    bits: KnownBits,
    uses: Vec<u32>,
    /// For each register, the last block seen to write it.
    written_in: FxHashMap<Reg, usize>,
    known: FxHashMap<Expression, (Dest, usize)>,
    block: usize,
}

pub fn number_values(function: &mut Function) {
    let mut pass = Numbering {
        definitions: Definitions::new(function),
        dominators: Dominators::of(&Graph::of(function)),
        bits: KnownBits::of(function),
        uses: use_counts(function),
        function,
        written_in: FxHashMap::default(),
        known: FxHashMap::default(),
        block: 0,
    };
    for block in 0..pass.function.blocks.len() {
        pass.block = block;
        pass.definitions.enter(block);
        std::mem::take(&mut pass.function.blocks[block].insts).into_iter().for_each(|inst| pass.visit(inst));
    }
}

impl Numbering<'_> {
    fn visit(&mut self, mut inst: Inst) {
        inst.rename_reads(|reg| match self.definitions.of(reg.into()) {
            Some(Inst { op: Op::Alu(Alu::Copy), sources, .. }) => sources[0].lo.reg().unwrap_or(reg),
            _ => reg,
        });
        self.gather_constants(&mut inst);
        if inst.op.access().is_some() {
            let (base, constant) = self.strip(inst.sources[0], MAX_DEPTH, inst.origin);
            let constant = if base.hi.is_some() { constant as i64 } else { (constant as i32).into() };
            inst.sources[0] = base;
            inst.op.access_mut().into_iter().for_each(|access| access.offset = access.offset.wrapping_add(constant));
        }
        let shareable = inst.op.is_movable() && inst.op != Op::Alu(Alu::Copy) && inst.guard.is_none();
        if let (true, &[dest]) = (shareable, &inst.dests[..]) {
            match self.earlier(inst.op, &inst.sources) {
                Some(value) if value.words().all(|reg| inst.writes().all(|own| own != reg)) => {
                    let copies = dest.words().zip(value.words());
                    return copies.for_each(|(dest, value)| self.emit(copy(dest, Word::Reg(value), inst.origin)));
                }
                _ if dest.words().all(|reg| self.definitions.is_single(reg)) => self.remember(&inst),
                _ => {}
            }
        }
        self.emit(inst);
    }

    fn emit(&mut self, inst: Inst) {
        self.definitions.record(&inst);
        self.written_in.extend(inst.writes().map(|reg| (reg, self.block)));
        self.function.blocks[self.block].insts.push(inst);
    }

    fn remember(&mut self, inst: &Inst) {
        self.known.insert((inst.op, inst.sources.clone()), (inst.dests[0], self.block));
    }

    fn earlier(&self, op: Op, sources: &[Source]) -> Option<Dest> {
        let &(dest, block) = self.known.get(&(op, sources.into()))?;
        (self.dominators.dominates(block, self.block) && self.definitions.of(dest.into()).is_some()).then_some(dest)
    }

    /// Puts a constant last, and adds it to the constant of the sum before.
    fn gather_constants(&self, inst: &mut Inst) {
        use IntOp::*;
        let Op::Alu(Alu::Int(op @ (Add | MulLow | MulWide | MadLow | MadWide | And | Or | Xor), ty)) = inst.op else {
            return;
        };
        if inst.sources[0].constant().is_some() {
            inst.sources.swap(0, 1);
        }
        if let (Add, Some(outer)) = (op, inst.sources[1].constant())
            && let Some(Inst { op: Op::Alu(Alu::Int(Add, inner_ty)), sources, .. }) =
                self.definitions.of(inst.sources[0])
            && let (true, Some(inner)) = (inner_ty.bits() == ty.bits(), sources[1].constant())
        {
            inst.sources = [sources[0], constant_like(sources[0], inner.wrapping_add(outer))][..].into();
        }
    }

    /// Splits part of an address into a value and a constant. It recomputes only values that have no other use.
    fn strip(&mut self, value: Source, depth: u32, origin: Origin) -> (Source, u64) {
        let Some(Inst { op: Op::Alu(Alu::Int(op, ty)), sources, .. }) = self.definitions.of(value).cloned() else {
            return (value, 0);
        };
        let (Some(reg), true) = (value.lo.reg(), ty.bits() == if value.hi.is_some() { 64 } else { 32 }) else {
            return (value, 0);
        };
        let constant = sources.get(1).and_then(|source| source.constant());
        match (op, constant) {
            _ if depth == 0 => return (value, 0),
            (IntOp::Add | IntOp::Or, Some(constant))
                if op == IntOp::Add || constant & !u64::from(self.bits.word(sources[0].lo).zeros()) == 0 =>
            {
                let (rest, inner) = self.strip(sources[0], depth - 1, origin);
                return (rest, inner.wrapping_add(constant));
            }
            _ if self.written_in.get(&reg) != Some(&self.block) => return (value, 0),
            _ if depth < MAX_DEPTH && self.uses.get(reg.index()) != Some(&1) => return (value, 0),
            _ => {}
        }
        let factors: &[(usize, u64)] = match (op, constant) {
            (IntOp::Add, _) => &[(0, 1), (1, 1)],
            (IntOp::Sub, _) => &[(0, 1), (1, u64::MAX)],
            (IntOp::Shl, Some(by @ ..32)) => &[(0, 1 << by)],
            (IntOp::MulLow, Some(factor)) => &[(0, factor)],
            (IntOp::MadLow, Some(factor)) => &[(0, factor), (2, 1)],
            _ => &[],
        };
        let (mut stripped, mut sum) = (sources.clone(), 0u64);
        for &(index, factor) in factors {
            let (rest, constant) = self.strip(sources[index], depth - 1, origin);
            (stripped[index], sum) = (rest, sum.wrapping_add(constant.wrapping_mul(factor)));
        }
        if stripped == sources {
            return (value, 0);
        }
        (self.compute(Op::Alu(Alu::Int(op, ty)), &stripped, value, origin), sum)
    }

    fn compute(&mut self, op: Op, sources: &[Source], like: Source, origin: Origin) -> Source {
        if let Some(dest) = self.earlier(op, sources) {
            return dest.into();
        }
        let dest = like.map(|_| self.function.new_reg(RegClass::Vector));
        let inst = Inst::new(op, &[dest], sources, origin);
        self.definitions.add(&inst);
        self.remember(&inst);
        self.function.blocks[self.block].insts.push(inst);
        dest.into()
    }
}
