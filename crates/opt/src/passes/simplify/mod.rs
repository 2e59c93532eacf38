//! Propagates copies, folds constants and reduces strength, in one walk through the blocks.

mod address;
mod division;

use smallvec::SmallVec;
use softwarp_ir::*;

use super::edit::constant_like;
use super::hoist::{self, Hoister, Prologue, Results};
use crate::analysis::{Definitions, Varies};

/// With a policy it also hoists, and gives accesses an index. Without one every instruction stays in its block.
pub fn simplify(kernel: &Kernel, function: &mut Function, policy: Option<&mut dyn hoist::Policy>) -> Prologue {
    let definitions = Definitions::new(function);
    let hoister = policy.map(|policy| Hoister::new(kernel, function, |reg| definitions.is_single(reg), policy));
    let mut pass = Simplifier { kernel, function, definitions, hoister, block: 0 };
    for block in 0..pass.function.blocks.len() {
        pass.block = block;
        pass.definitions.enter(block);
        std::mem::take(&mut pass.function.blocks[block].insts).into_iter().for_each(|inst| pass.visit(inst));
        let end = std::mem::replace(&mut pass.function.blocks[block].end, Terminator::Trap);
        pass.function.blocks[block].end = pass.simplify_end(end);
    }
    pass.hoister.map(|hoister| hoister.prologue).unwrap_or_default()
}

struct Simplifier<'a> {
    kernel: &'a Kernel,
    function: &'a mut Function,
    definitions: Definitions,
    hoister: Option<Hoister<'a>>,
    block: usize,
}

impl Simplifier<'_> {
    /// What a word is a copy of.
    fn original(&self, word: Word) -> Word {
        match self.definitions.of(word.into()) {
            Some(Inst { op: Op::Alu(Alu::Copy), sources, .. }) => sources[0].lo,
            _ => word,
        }
    }

    /// Gives `Err` with the condition's value if that is constant.
    fn condition(&self, Guard { mask, negated }: Guard) -> Result<Guard, bool> {
        let word = self.original(Word::Reg(mask));
        let (word, negated) = match self.definitions.of(word.into()) {
            Some(Inst { op: Op::Alu(Alu::Mask(MaskOp::Not)), sources, .. }) => (sources[0].lo, !negated),
            _ => (word, negated),
        };
        match word {
            Word::Reg(mask) => Ok(Guard { mask, negated }),
            Word::Imm(value) => Err((value != 0) != negated),
        }
    }

    fn simplify_end(&self, end: Terminator) -> Terminator {
        match end {
            Terminator::Branch { condition, taken, otherwise } => match self.condition(condition) {
                Ok(condition) => Terminator::Branch { condition, taken, otherwise },
                Err(value) => Terminator::Jump(if value { taken } else { otherwise }),
            },
            Terminator::Switch { index, targets } => Terminator::Switch { index: self.original(index), targets },
            _ => end,
        }
    }

    fn visit(&mut self, mut inst: Inst) {
        inst.guard = match inst.guard.map(|guard| self.condition(guard)) {
            Some(Err(false)) => return,
            Some(Ok(guard)) => Some(guard),
            Some(Err(true)) | None => None,
        };
        for word in inst.sources.iter_mut().flat_map(Source::words_mut) {
            *word = self.original(*word);
        }
        read_instead_of_adding_zero(&mut inst);
        self.fold_address(&mut inst);
        self.sort_halves(&mut inst);
        self.reduce_strength(&mut inst);
        division::fuse(&self.definitions, &mut inst);
        let results = match inst.op {
            Op::Alu(Alu::Copy) => None,
            _ => constant_results(&inst).or_else(|| copied_result(&inst)).or_else(|| self.hoist(&inst)),
        };
        let Some(results) = results else { return self.emit(inst) };
        let copies: SmallVec<[Inst; 2]> = hoist::copies(&inst, &results).collect();
        // One after another, the copies must still act as one instruction.
        let clobbers =
            |at: usize| copies[at + 1..].iter().flat_map(Inst::reads).any(|reg| reg == copies[at].dests[0].lo);
        match (0..copies.len()).any(clobbers) {
            true => self.emit(inst),
            false => copies.into_iter().for_each(|copy| self.emit(copy)),
        }
    }

    fn emit(&mut self, inst: Inst) {
        self.definitions.record(&inst);
        self.function.blocks[self.block].insts.push(inst);
    }

    fn hoist(&mut self, inst: &Inst) -> Option<Results> {
        let hoister = self.hoister.as_mut()?;
        let known = hoister.prologue.len();
        let results = hoister.hoist(self.function, self.block, inst);
        hoister.prologue[known..].iter().for_each(|(inst, _)| self.definitions.add(inst));
        results
    }

    /// As far as hoisting has shown.
    fn varies(&self, source: Source) -> Varies {
        match &self.hoister {
            Some(hoister) => hoister.varies(source),
            None if source.constant().is_some() => Varies::NEVER,
            None => Varies::FREELY,
        }
    }

    /// Machine code adds low and high words apart, in any order. This puts a pointer's two together again.
    fn sort_halves(&self, inst: &mut Inst) {
        let (Op::Alu(Alu::Int(IntOp::Add, IntType::U64)), [a, b]) = (inst.op, &mut inst.sources[..]) else { return };
        let rank = |word: Word| (self.varies(word.into()).by_thread(), word.reg().is_some());
        if let (Some(first), Some(second)) = (&mut a.hi, &mut b.hi)
            && self.kernel.divergence == Divergence::Explicit
        {
            let order = |a: Word, b: Word| rank(a).cmp(&rank(b));
            if order(a.lo, b.lo).is_ne() && order(a.lo, b.lo) == order(*second, *first) {
                std::mem::swap(first, second);
            }
        }
    }

    fn reduce_strength(&self, inst: &mut Inst) {
        let (Op::Alu(Alu::Int(op, ty)), &[a, b]) = (inst.op, &inst.sources[..]) else { return };
        let Some(constant) = b.constant().map(|constant| constant & scalar::low_bits(ty.bits())) else { return };
        let indexes = self.hoister.is_some();
        let factor = if op == IntOp::Shl { 1 << constant.min(31) } else { constant };
        let (op, ty, sources) = match op {
            IntOp::Div if !ty.signed() && constant.is_power_of_two() => {
                (IntOp::Shr, ty, [a, Source::imm32(constant.ilog2())])
            }
            IntOp::Rem if !ty.signed() && constant.is_power_of_two() => {
                (IntOp::And, ty, [a, constant_like(a, constant - 1)])
            }
            // A byte that indexes a table. As a shift, this can become part of the access.
            IntOp::MulWide
                if ty == IntType::U16 && constant.is_power_of_two() && indexes && self.definitions.is_narrow(a.lo) =>
            {
                (IntOp::Shl, IntType::U32, [a, Source::imm32(constant.ilog2())])
            }
            IntOp::Sub => (IntOp::Add, ty, [a, constant_like(a, constant.wrapping_neg())]),
            IntOp::Shl | IntOp::MulLow if ty.bits() == 64 && factor < 1 << 31 => match self.extended_word(a) {
                Some((word, signed)) => (
                    IntOp::MulWide,
                    if signed { IntType::S32 } else { IntType::U32 },
                    [word.into(), Source::imm32(factor as u32)],
                ),
                None => return,
            },
            _ => return,
        };
        (inst.op, inst.sources) = (Op::Alu(Alu::Int(op, ty)), sources[..].into());
    }

    /// The word that a pair extends, and whether it does so by its sign.
    fn extended_word(&self, pair: Source) -> Option<(Word, bool)> {
        match self.definitions.of(pair) {
            _ if pair.hi == Some(Word::Imm(0)) => Some((pair.lo, false)),
            Some(Inst {
                op: Op::Alu(Alu::Convert(Conversion { from: Type::Int(IntType::S32), to: Type::Int(_), mode, .. })),
                sources,
                ..
            }) if mode.clamp == Clamp::None && pair.hi.is_some() => Some((sources[0].lo, true)),
            _ => {
                let Inst { op, sources, .. } = self.definitions.of(pair.hi?.into())?;
                let signs = [pair.lo.into(), Source::imm32(31)];
                (*op == Op::Alu(Alu::Int(IntOp::Shr, IntType::S32)) && sources[..] == signs).then_some((pair.lo, true))
            }
        }
    }
}

/// `atomicAdd(p, 0)` is a common way to write an atomic load.
fn read_instead_of_adding_zero(inst: &mut Inst) {
    if let Op::Atomic(access @ Access { space: Space::Global | Space::Shared, bytes: 4, .. }, op) = inst.op
        && matches!(op, AtomicOp::Add(Type::Int(_)) | AtomicOp::Or | AtomicOp::Xor)
        && inst.sources[1].constant() == Some(0)
        && inst.dests.len() == 1
    {
        let order = if access.order == Order::Weak { Order::Relaxed } else { access.order };
        inst.op = Op::Load { access: Access { order, ..access }, signed: false };
        inst.sources.remove(1);
    }
}

fn constant_results(inst: &Inst) -> Option<Results> {
    let Op::Alu(alu) = inst.op else { return None };
    let mut values = [0; 4];
    for (value, source) in values.iter_mut().zip(&inst.sources) {
        *value = source.constant()?;
    }
    let results = inst.dests.iter().zip(scalar::evaluate(alu, values));
    Some(results.map(|(dest, value)| constant_like(*dest, value)).collect())
}

/// The result of an instruction that only moves words about.
fn copied_result(inst: &Inst) -> Option<Results> {
    let Op::Alu(alu) = inst.op else { return None };
    let result = match (alu, &inst.sources[..]) {
        (Alu::Int(IntOp::Add | IntOp::Or | IntOp::Xor | IntOp::Shl | IntOp::Shr, _), &[a, b])
            if b.constant() == Some(0) =>
        {
            a
        }
        (Alu::Int(IntOp::Add | IntOp::Or | IntOp::Xor, _), &[a, b]) if a.constant() == Some(0) => b,
        (Alu::Int(IntOp::MulLow, _), &[a, b]) if b.constant() == Some(1) => a,
        (Alu::Select, &[a, b, condition]) => [b, a][usize::from(condition.constant()? != 0)],
        (Alu::Convert(Conversion { from: Type::Int(from), to: Type::Int(to), mode, .. }), &[a])
            if mode.clamp == Clamp::None =>
        {
            match (from.bits(), to.bits()) {
                (32 | 64, 32) => a.lo.into(),
                (64, 64) => a,
                (32, 64) if !from.signed() => Source::pair(a.lo, Word::Imm(0)),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some([result].into_iter().collect())
}
