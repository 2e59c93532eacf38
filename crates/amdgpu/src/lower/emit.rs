//! Writes IR instructions, each with fresh registers for its results.

use std::collections::HashMap;

use softwarp_ir::*;

use super::carry::Carry;
use super::registers::{self, EXEC};

pub const HALF: Type = Type::Float(FloatType::F16);
pub const SINGLE: Type = Type::Float(FloatType::F32);

/// A mask register, or a constant one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mask(pub Word);

impl From<Reg> for Mask {
    fn from(reg: Reg) -> Self {
        Self(Word::Reg(reg))
    }
}

impl From<bool> for Mask {
    fn from(set: bool) -> Self {
        Self(Word::Imm(set.into()))
    }
}

impl From<Mask> for Source {
    fn from(mask: Mask) -> Self {
        mask.0.into()
    }
}

pub fn imm(value: u32) -> Source {
    Source::imm32(value)
}

/// The unsigned type of a word or a pair.
pub fn bits_of(value: Source) -> IntType {
    if value.hi.is_some() { IntType::U64 } else { IntType::U32 }
}

pub struct Emitter {
    pub lanes: u32,
    pub regs: Vec<RegClass>,
    pub insts: Vec<Inst>,
    pub origin: Origin,
    /// The block's sums of low words, which a sum of high words may complete.
    pub carries: Vec<Carry>,
    /// The value last written to each vector register since EXEC changed. Later instructions read that value and not the
    /// register, so many guarded writes become dead code.
    pub latest: HashMap<Reg, Word>,
    /// A bit for each scalar register that was last written as a mask. It is a hint, and changes no result.
    pub holds_mask: u128,
}

impl Emitter {
    pub fn new(lanes: u32, regs: Vec<RegClass>) -> Self {
        Self {
            lanes,
            regs,
            insts: Vec::new(),
            origin: Origin(0),
            carries: Vec::new(),
            latest: HashMap::new(),
            holds_mask: 0,
        }
    }

    /// Drops what is known about registers, after a call or at the end of a block.
    pub fn forget(&mut self) {
        self.carries.clear();
        self.latest.clear();
    }

    pub fn end_block(&mut self) -> Vec<Inst> {
        self.forget();
        std::mem::take(&mut self.insts)
    }

    pub fn fresh(&mut self, class: RegClass) -> Reg {
        self.regs.push(class);
        Reg(self.regs.len() as u32 - 1)
    }

    pub fn push(&mut self, op: Op, dests: &[Dest], sources: &[Source]) -> &mut Inst {
        let (inst, at) = (Inst::new(op, dests, sources, self.origin), self.insts.len());
        for reg in inst.writes().filter(|reg| !registers::is_temporary(*reg)) {
            self.carries.retain_mut(|carry| carry.survives(reg));
            self.latest.remove(&reg);
            if reg == registers::mask(EXEC) {
                self.forget();
            }
        }
        self.insts.push(inst);
        &mut self.insts[at]
    }

    pub fn copy(&mut self, to: Reg, from: Word) -> &mut Inst {
        self.push(Op::Alu(Alu::Copy), &[to.into()], &[from.into()])
    }

    /// A word, or a pair if it is `wide`.
    pub fn fresh_words(&mut self, wide: bool) -> Dest {
        Dest { lo: self.fresh(RegClass::Vector), hi: wide.then(|| self.fresh(RegClass::Vector)) }
    }

    pub fn compute(&mut self, op: Op, wide: bool, sources: &[Source]) -> Source {
        let dest = self.fresh_words(wide);
        self.push(op, &[dest], sources);
        dest.into()
    }

    pub fn test(&mut self, op: Op, sources: &[Source]) -> Mask {
        let dest = self.fresh(RegClass::Mask);
        self.push(op, &[dest.into()], sources);
        dest.into()
    }

    /// A copy that later writes to the machine's registers leave alone.
    pub fn keep(&mut self, value: Source) -> Source {
        value.map(
            |word| if word.reg().is_some() { self.compute(Op::Alu(Alu::Copy), false, &[word.into()]).lo } else { word },
        )
    }

    pub fn special(&mut self, special: Special) -> Source {
        self.compute(Op::Special(special), special.is_wide(), &[])
    }

    pub fn int(&mut self, op: IntOp, ty: IntType, sources: &[Source]) -> Source {
        let wide = match op {
            IntOp::MulWide | IntOp::MadWide => true,
            IntOp::PopCount | IntOp::FindHighest { .. } => false,
            _ => ty.bits() == 64,
        };
        match (op, sources) {
            (IntOp::And, [Source { lo: Word::Imm(a), hi: None }, Source { lo: Word::Imm(b), .. }]) => imm(a & b),
            // The optimiser expects a constant as the second operand.
            (IntOp::Add, &[a, b]) if a.constant().is_some() => self.compute(Op::Alu(Alu::Int(op, ty)), wide, &[b, a]),
            _ => self.compute(Op::Alu(Alu::Int(op, ty)), wide, sources),
        }
    }

    /// An unsigned operation, as wide as `a`.
    pub fn bits(&mut self, op: IntOp, a: Source, b: Source) -> Source {
        self.int(op, bits_of(a), &[a, b])
    }

    pub fn word(&mut self, op: IntOp, a: Source, constant: u32) -> Source {
        self.bits(op, a, imm(constant))
    }

    pub fn not(&mut self, a: Source) -> Source {
        self.int(IntOp::Not, bits_of(a), &[a])
    }

    pub fn field(&mut self, a: Source, position: u32, length: u32, signed: bool) -> Source {
        let ty = if signed { IntType::S32 } else { IntType::U32 };
        match (position + length, position, signed) {
            (32, 0, _) => a,
            (32, ..) => self.int(IntOp::Shr, ty, &[a, imm(position)]),
            (_, 0, false) => self.word(IntOp::And, a, (1 << length) - 1),
            _ => self.int(IntOp::Extract, ty, &[a, imm(position), imm(length)]),
        }
    }

    /// Puts the low bits of `field` into `word`.
    pub fn insert(&mut self, word: Source, field: Source, position: u32, length: u32) -> Source {
        self.int(IntOp::Insert, IntType::U32, &[field, word, imm(position), imm(length)])
    }

    pub fn compare(&mut self, relation: Relation, ty: IntType, a: Source, b: Source) -> Mask {
        match Relation(relation.0 & Relation::ORDERED.0) {
            Relation(0) => false.into(),
            Relation::ORDERED => true.into(),
            relation => self.test(Op::Alu(Alu::Compare { relation, ty: Type::Int(ty), flush: false }), &[a, b]),
        }
    }

    /// Compares an unsigned value with a constant.
    pub fn is(&mut self, a: Source, relation: Relation, constant: u32) -> Mask {
        let b = if a.hi.is_some() { Source::imm64(constant.into()) } else { imm(constant) };
        self.compare(relation, bits_of(a), a, b)
    }

    pub fn select(&mut self, mask: Mask, set: Source, clear: Source) -> Source {
        let mut word = |set: Word, clear: Word| {
            self.compute(Op::Alu(Alu::Select), false, &[set.into(), clear.into(), mask.into()]).lo
        };
        Source { lo: word(set.lo, clear.lo), hi: set.hi.zip(clear.hi).map(|(set, clear)| word(set, clear)) }
    }

    pub fn as_bit(&mut self, mask: Mask) -> Source {
        self.select(mask, imm(1), imm(0))
    }

    /// For `And`, the optimiser wants the mask that derives from EXEC first.
    pub fn masks(&mut self, op: MaskOp, a: Mask, b: Mask) -> Mask {
        match (op, a.0, b.0) {
            (_, Word::Imm(_), Word::Reg(_)) => self.masks(op, b, a),
            (MaskOp::And, _, Word::Imm(0)) | (MaskOp::Or, _, Word::Imm(1)) => b,
            (MaskOp::Xor, _, Word::Imm(1)) => self.invert(a),
            (_, _, Word::Imm(_)) => a,
            _ => self.test(Op::Alu(Alu::Mask(op)), &[a.into(), b.into()]),
        }
    }

    pub fn invert(&mut self, mask: Mask) -> Mask {
        match mask.0 {
            Word::Imm(set) => (set == 0).into(),
            Word::Reg(_) => self.test(Op::Alu(Alu::Mask(MaskOp::Not)), &[mask.into()]),
        }
    }

    pub fn any(&mut self, mask: Mask) -> Mask {
        if mask.0.reg().is_some() { self.test(Op::Wave(WaveOp::Any), &[mask.into()]) } else { mask }
    }

    /// A guard needs a register, even for a constant mask.
    pub fn condition(&mut self, Mask(word): Mask) -> Guard {
        let mask = word.reg().unwrap_or_else(|| {
            let reg = self.fresh(RegClass::Mask);
            self.copy(reg, word);
            reg
        });
        Guard { mask, negated: false }
    }

    /// An instruction that only `lanes` execute.
    pub fn push_where(&mut self, lanes: Mask, op: Op, dests: &[Dest], sources: &[Source]) {
        let guard = self.condition(lanes);
        self.push(op, dests, sources).guard = Some(guard);
    }

    /// A fresh word that holds 0, for a guarded instruction to write.
    pub fn zeroed(&mut self) -> Dest {
        let reg = self.fresh(RegClass::Vector);
        self.copy(reg, Word::Imm(0));
        reg.into()
    }
}
