//! Appends IR to a function, for a front end.
//!
//! An expansion computes into temporaries for all lanes, with the methods that return a value.
//! Only `put`, `assign` and the `effect`s obey the guard of the instruction being lowered.

mod surface;

pub use surface::surface_access;

use crate::{
    Alu, Block, BlockId, Conversion, Dest, FloatMode, Function, Guard, Inst, IntOp, IntType, MaskOp, Op, Origin, Reg,
    RegClass, Relation, Source, Special, Terminator, Type, Word, scalar,
};

pub fn imm(value: u32) -> Source {
    Source::imm32(value)
}

/// A constant as one word, or as two if `bits` is over 32.
pub fn constant(value: u64, bits: u32) -> Source {
    if bits > 32 { Source::imm64(value) } else { imm(value as u32) }
}

pub fn low(value: Source) -> Source {
    value.lo.into()
}

/// The high word of a pair, or zero.
pub fn high(value: Source) -> Source {
    value.hi.unwrap_or(Word::Imm(0)).into()
}

pub fn pair(low: Source, high: Source) -> Source {
    Source::pair(low.lo, high.lo)
}

pub struct Builder {
    pub function: Function,
    pub guard: Option<Guard>,
    pub origin: Origin,
    /// The operands and targets so far.
    operands: usize,
    /// Whether the last block still lacks its end.
    open: bool,
    /// Whether an operation on constants gives a constant, and no code.
    folds: bool,
}

impl Builder {
    pub fn new(name: &str, origin: Origin) -> Self {
        let function = Function { name: name.into(), ..Function::default() };
        let mut builder = Self { function, guard: None, origin, operands: 0, open: false, folds: false };
        builder.block();
        builder
    }

    pub fn folding() -> Self {
        Self { folds: true, ..Self::new("", Origin(0)) }
    }

    pub fn size(&self) -> usize {
        self.operands + self.function.regs.len()
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    /// The block being written, which starts here if the last one has ended.
    pub fn block(&mut self) -> &mut Block {
        let blocks = &mut self.function.blocks;
        if !self.open {
            let next = blocks.last().map_or(self.origin.0, |block| block.written.end);
            blocks.push(Block { insts: Vec::new(), end: Terminator::Trap, written: next..next });
            self.open = true;
        }
        blocks.last_mut().expect("a block is open")
    }

    /// The id of the block that comes `distance` after the one being written.
    pub fn ahead(&mut self, distance: u32) -> BlockId {
        self.block();
        BlockId(self.function.blocks.len() as u32 - 1 + distance)
    }

    pub fn end_block(&mut self, end: Terminator) {
        self.operands += end.successors().count();
        self.block().end = end;
        self.open = false;
    }

    /// A new word, or a pair if `bits` is over 32.
    pub fn temp(&mut self, bits: u32) -> Dest {
        let lo = self.function.new_reg(RegClass::Vector);
        Dest { lo, hi: (bits > 32).then(|| self.function.new_reg(RegClass::Vector)) }
    }

    pub fn mask(&mut self) -> Dest {
        self.function.new_reg(RegClass::Mask).into()
    }

    /// The first of `count` new registers in a row.
    pub fn registers(&mut self, class: RegClass, count: u32) -> Reg {
        let regs = &mut self.function.regs;
        let first = Reg(regs.len() as u32);
        regs.resize(regs.len() + count as usize, class);
        first
    }

    pub fn emit(&mut self, op: Op, dests: &[Dest], sources: &[Source], guard: Option<Guard>) {
        self.operands += 1 + dests.len() + sources.len();
        let inst = Inst { guard, ..Inst::new(op, dests, sources, self.origin) };
        self.block().insts.push(inst);
    }

    pub fn effect(&mut self, op: Op, dests: &[Dest], sources: &[Source]) {
        self.emit(op, dests, sources, self.guard);
    }

    /// An effect whose results are new words.
    pub fn effect_into_words(&mut self, op: Op, count: u32, sources: &[Source]) -> Vec<Source> {
        let dests: Vec<_> = (0..count).map(|_| self.temp(32)).collect();
        if self.guard.is_some() {
            // A register that only some lanes write would be live from the function's start.
            dests.iter().for_each(|&dest| self.emit(Op::Alu(Alu::Copy), &[dest], &[imm(0)], None));
        }
        self.effect(op, &dests, sources);
        dests.into_iter().map(Source::from).collect()
    }

    /// An effect in just those of the guard's lanes where a mask is set. Its results are zero in the rest.
    pub fn effect_where(&mut self, mask: Source, op: Op, count: u32, sources: &[Source]) -> Vec<Source> {
        let outer = self.guard;
        let both = outer.map_or(mask, |Guard { mask: own, negated }| {
            let own = if negated { self.logic(MaskOp::Not, &[own.into()]) } else { own.into() };
            self.logic(MaskOp::And, &[own, mask])
        });
        let both = both.lo.reg().unwrap_or_else(|| {
            let constant = self.mask();
            self.compute_into(constant, Alu::Copy, &[both]);
            constant.lo
        });
        self.guard = Some(Guard { mask: both, negated: false });
        let words = self.effect_into_words(op, count, sources);
        self.guard = outer;
        words
    }

    pub fn put(&mut self, dest: Dest, alu: Alu, sources: &[Source]) {
        self.effect(Op::Alu(alu), &[dest], sources);
    }

    pub fn assign(&mut self, dest: Dest, value: Source) {
        for (reg, word) in dest.words().zip([low(value), high(value)]) {
            self.put(reg.into(), Alu::Copy, &[word]);
        }
    }

    pub fn compute_into(&mut self, dest: Dest, alu: Alu, sources: &[Source]) -> Source {
        self.emit(Op::Alu(alu), &[dest], sources, None);
        dest.into()
    }

    /// An operation whose result has `bits` bits; 1 for a mask.
    pub fn compute(&mut self, alu: Alu, bits: u32, sources: &[Source]) -> Source {
        if self.folds && sources.iter().all(|source| source.constant().is_some()) {
            let values = std::array::from_fn(|at| sources.get(at).and_then(|source| source.constant()).unwrap_or(0));
            let _floats = scalar::DefaultFloats::enter();
            return constant(scalar::evaluate(alu, values)[0] & scalar::low_bits(if bits == 1 { 1 } else { 64 }), bits);
        }
        let dest = if bits == 1 { self.mask() } else { self.temp(bits) };
        self.compute_into(dest, alu, sources)
    }

    pub fn int(&mut self, op: IntOp, ty: IntType, sources: &[Source]) -> Source {
        let widens = matches!(op, IntOp::MulWide | IntOp::MadWide);
        self.compute(Alu::Int(op, ty), ty.bits() << u32::from(widens), sources)
    }

    pub fn word(&mut self, op: IntOp, sources: &[Source]) -> Source {
        self.int(op, IntType::U32, sources)
    }

    /// Adds a constant to a word or a pair.
    pub fn offset(&mut self, value: Source, offset: i64) -> Source {
        let ty = if value.hi.is_some() { IntType::U64 } else { IntType::U32 };
        match value.constant() {
            _ if offset == 0 => value,
            Some(base) => constant(base.wrapping_add_signed(offset), ty.bits()),
            None => self.int(IntOp::Add, ty, &[value, constant(offset as u64, ty.bits())]),
        }
    }

    /// The next multiple of a power of two.
    pub fn round_up(&mut self, word: Source, align: u32) -> Source {
        let past = self.offset(word, (align - 1).into());
        self.word(IntOp::And, &[past, imm(!(align - 1))])
    }

    /// A field of a word, extended to a word.
    pub fn extract(&mut self, word: Source, position: u32, bits: u32, signed: bool) -> Source {
        let ty = if signed { IntType::S32 } else { IntType::U32 };
        match (position, position + bits) {
            (0, 32) => word,
            (_, 32) => self.int(IntOp::Shr, ty, &[word, imm(position)]),
            (0, _) if !signed => self.word(IntOp::And, &[word, imm((1 << bits) - 1)]),
            _ => self.int(IntOp::Extract, ty, &[word, imm(position), imm(bits)]),
        }
    }

    /// Clamps a signed word to the range of a narrower integer.
    pub fn saturate(&mut self, word: Source, bits: u32, signed: bool) -> Source {
        let most = (1 << (bits - u32::from(signed))) - 1;
        let raised = self.int(IntOp::Max, IntType::S32, &[word, imm(if signed { !most } else { 0 })]);
        self.int(IntOp::Min, IntType::S32, &[raised, imm(most)])
    }

    /// The two narrow values in a word, low first. The bits above each are unspecified.
    pub fn halves(&mut self, word: Source, bits: u32) -> [Source; 2] {
        [word, self.word(IntOp::Shr, &[word, imm(bits)])]
    }

    /// Values of `bits` bits each, side by side in a word, low first.
    pub fn pack(&mut self, parts: &[Source], bits: u32) -> Source {
        let mut word = parts[0];
        for (index, &part) in (1..).zip(&parts[1..]) {
            word = self.word(IntOp::Insert, &[part, word, imm(index * bits), imm(bits)]);
        }
        word
    }

    pub fn compare(&mut self, relation: Relation, ty: IntType, a: Source, b: Source) -> Source {
        self.compute(Alu::Compare { relation, ty: Type::Int(ty), flush: false }, 1, &[a, b])
    }

    pub fn logic(&mut self, op: MaskOp, masks: &[Source]) -> Source {
        self.compute(Alu::Mask(op), 1, masks)
    }

    pub fn select(&mut self, mask: Source, yes: Source, no: Source) -> Source {
        let lo = self.compute(Alu::Select, 32, &[low(yes), low(no), mask]);
        if yes.hi.is_none() { lo } else { pair(lo, self.compute(Alu::Select, 32, &[high(yes), high(no), mask])) }
    }

    /// A conversion that rounds to nearest, if it rounds at all.
    pub fn convert(&mut self, value: Source, from: Type, to: Type) -> Source {
        let conversion = Conversion { from, to, mode: FloatMode::default(), whole: false };
        self.compute(Alu::Convert(conversion), to.bits(), &[value])
    }

    pub fn special(&mut self, special: Special) -> Source {
        let dest = self.temp(if special.is_wide() { 64 } else { 32 });
        self.emit(Op::Special(special), &[dest], &[], None);
        dest.into()
    }
}
