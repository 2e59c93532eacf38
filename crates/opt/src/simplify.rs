//! Propagates copies, folds constants, and hoists what is the same in every block or every thread.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use softwarp_ir::scalar;
use softwarp_ir::*;

use crate::facts::{Facts, Varies};

/// Gives the hoisted instructions. Without `spare_rows` it hoists nothing, and gives no access an index.
pub fn simplify(kernel: &Kernel, function: &mut Function, spare_rows: Option<&mut usize>) -> Vec<(Inst, Varies)> {
    let (facts, mut blocks) = (Facts::new(function), std::mem::take(&mut function.blocks));
    let mut pass = Simplifier {
        kernel,
        function,
        facts,
        hoisted: Vec::new(),
        known: FxHashMap::default(),
        spare_rows,
        emitted: Vec::new(),
    };
    for (index, block) in blocks.iter_mut().enumerate() {
        pass.facts.enter(index);
        std::mem::take(&mut block.insts).into_iter().for_each(|inst| pass.visit(inst));
        block.insts = std::mem::take(&mut pass.emitted);
        pass.visit_end(&mut block.end);
    }
    let hoisted = pass.hoisted;
    function.blocks = blocks;
    hoisted
}

type Results = SmallVec<[Source; 2]>;

pub struct Simplifier<'a> {
    kernel: &'a Kernel,
    function: &'a mut Function,
    pub facts: Facts,
    hoisted: Vec<(Inst, Varies)>,
    known: FxHashMap<(Op, SmallVec<[Source; 3]>), Results>,
    pub spare_rows: Option<&'a mut usize>,
    emitted: Vec<Inst>,
}

impl Simplifier<'_> {
    /// What a word is a copy of.
    fn original(&self, word: Word) -> Word {
        match self.facts.definition(word.into()) {
            Some(Inst { op: Op::Alu(Alu::Copy), sources, .. }) => sources[0].lo,
            _ => word,
        }
    }

    /// Gives `Err` with the condition's value if that is constant.
    fn condition(&self, Guard { mask, negated }: Guard) -> Result<Guard, bool> {
        let word = self.original(Word::Reg(mask));
        let (word, negated) = match self.facts.definition(word.into()) {
            Some(Inst { op: Op::Alu(Alu::Mask(MaskOp::Not)), sources, .. }) => (sources[0].lo, !negated),
            _ => (word, negated),
        };
        match word {
            Word::Reg(mask) => Ok(Guard { mask, negated }),
            Word::Imm(value) => Err((value != 0) != negated),
        }
    }

    fn visit_end(&self, end: &mut End) {
        match end {
            End::Branch { condition, taken, otherwise } => match self.condition(*condition) {
                Ok(simpler) => *condition = simpler,
                Err(value) => *end = End::Jump(if value { *taken } else { *otherwise }),
            },
            End::Switch { index, .. } => *index = self.original(*index),
            _ => {}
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
        super::division::fuse(&self.facts, &mut inst);
        let results = match inst.op {
            Op::Alu(Alu::Copy) => None,
            _ => constant_results(&inst).or_else(|| copied_result(&inst)).or_else(|| self.hoist(&inst)),
        };
        let Some(results) = results else { return self.emit(inst) };
        let copies: Vec<(Reg, Word)> = inst.writes().zip(results.iter().flat_map(|result| result.words())).collect();
        // One after another, the copies must still act as one instruction.
        let clobbers = |at: usize| {
            let dest = copies[at].0;
            at + 1 < copies.len()
                && (inst.guard.is_some_and(|guard| guard.mask == dest)
                    || copies[at + 1..].iter().any(|(_, word)| *word == Word::Reg(dest)))
        };
        if (0..copies.len()).any(clobbers) {
            return self.emit(inst);
        }
        for (dest, word) in copies {
            self.emit(Inst {
                guard: inst.guard.filter(|_| inst.is_partial()),
                ..Inst::new(Op::Alu(Alu::Copy), &[dest.into()], &[word.into()], inst.origin)
            });
        }
    }

    fn emit(&mut self, inst: Inst) {
        self.facts.pass(&inst);
        self.emitted.push(inst);
    }

    /// Machine code adds low and high words apart, in any order. This puts a pointer's two together again.
    fn sort_halves(&self, inst: &mut Inst) {
        let (Op::Alu(Alu::Int(IntOp::Add, IntType::U64)), [a, b]) = (inst.op, &mut inst.sources[..]) else { return };
        let rank = |word: Word| (self.facts.varies(word.into()).by_thread, word.reg().is_some());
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
        let like = |value: u64| if ty.bits() == 64 { Source::imm64(value) } else { Source::imm32(value as u32) };
        let folds = self.spare_rows.is_some();
        let factor = if op == IntOp::Shl { 1 << constant.min(31) } else { constant };
        let (op, ty, sources) = match op {
            IntOp::Div if !ty.signed() && constant.is_power_of_two() => {
                (IntOp::Shr, ty, [a, Source::imm32(constant.ilog2())])
            }
            IntOp::Rem if !ty.signed() && constant.is_power_of_two() => (IntOp::And, ty, [a, like(constant - 1)]),
            // A byte that indexes a table. As a shift, this can become part of the access.
            IntOp::MulWide
                if ty == IntType::U16 && constant.is_power_of_two() && folds && self.facts.is_narrow(a.lo) =>
            {
                (IntOp::Shl, IntType::U32, [a, Source::imm32(constant.ilog2())])
            }
            IntOp::Sub => (IntOp::Add, ty, [a, like(constant.wrapping_neg())]),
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
    pub fn extended_word(&self, pair: Source) -> Option<(Word, bool)> {
        match self.facts.definition(pair) {
            _ if pair.hi == Some(Word::Imm(0)) => Some((pair.lo, false)),
            Some(Inst {
                op: Op::Alu(Alu::Convert(Conversion { from: Type::Int(IntType::S32), to: Type::Int(_), mode, .. })),
                sources,
                ..
            }) if mode.clamp == Clamp::None && pair.hi.is_some() => Some((sources[0].lo, true)),
            _ => {
                let Inst { op, sources, .. } = self.facts.definition(pair.hi?.into())?;
                let signs = [pair.lo.into(), Source::imm32(31)];
                (*op == Op::Alu(Alu::Int(IntOp::Shr, IntType::S32)) && sources[..] == signs).then_some((pair.lo, true))
            }
        }
    }

    /// How an instruction's results vary, beyond how its sources do.
    fn inherent_variation(&self, inst: &Inst) -> Varies {
        match inst.op {
            Op::Special(Special::ThreadId(_) | Special::LaneId | Special::WarpId)
            | Op::Wave(WaveOp::Spread | WaveOp::Push) => Varies { by_block: false, by_thread: true },
            Op::Special(
                Special::BlockId(_)
                | Special::SmId
                | Special::ClusterId(_)
                | Special::BlockInCluster(_)
                | Special::ClusterRank,
            ) => Varies { by_block: true, by_thread: false },
            Op::Special(Special::Clock | Special::Timer) => Varies::FREELY,
            Op::Alu(_) | Op::Special(_) | Op::Wave(_) => Varies::default(),
            Op::Load { .. } if self.kernel.fixed_offset(inst).is_some() => Varies::default(),
            _ => Varies::FREELY,
        }
    }

    /// Gives the registers that hold an instruction's results for the whole of a block's life.
    pub fn hoist(&mut self, inst: &Inst) -> Option<Results> {
        self.spare_rows.as_ref()?;
        let varies = inst
            .sources
            .iter()
            .map(|source| self.facts.varies(*source))
            .fold(self.inherent_variation(inst), Varies::or);
        if varies == Varies::FREELY {
            return None;
        }
        let key = (inst.op, inst.sources.clone());
        if let Some(results) = self.known.get(&key) {
            return Some(results.clone());
        }
        let is_mask = |reg: Reg, function: &Function| function.regs[reg.index()] == RegClass::Mask;
        if varies.by_thread && !matches!(inst.op, Op::Special(_)) {
            let spare_rows = self.spare_rows.as_deref_mut()?;
            *spare_rows = spare_rows.checked_sub(inst.writes().filter(|reg| !is_mask(*reg, self.function)).count())?;
        }
        let word_class = if varies.by_thread { RegClass::Vector } else { RegClass::Scalar };
        let mut fresh =
            |reg: Reg| self.function.new_reg(if is_mask(reg, self.function) { RegClass::Mask } else { word_class });
        let inst =
            Inst { dests: inst.dests.iter().map(|dest| dest.map(&mut fresh)).collect(), guard: None, ..inst.clone() };
        let results: Results = inst.dests.iter().map(|dest| Source::from(*dest)).collect();
        self.facts.hoist(&inst, varies);
        self.hoisted.push((inst, varies));
        self.known.insert(key, results.clone());
        Some(results)
    }
}

/// `atomicAdd(p, 0)` is how much code spells an atomic load.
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
    let like = |(dest, value): (&Dest, u64)| {
        if dest.hi.is_some() { Source::imm64(value) } else { Source::imm32(value as u32) }
    };
    Some(inst.dests.iter().zip(scalar::evaluate(alu, values)).map(like).collect())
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
