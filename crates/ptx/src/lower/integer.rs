//! Integer arithmetic.

use softwarp_ir::{Alu, Dest, IntOp, IntType, Op, Relation, Source};

use super::function::Lowering;
use crate::error::Result;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::{constant, high, imm, low};

const INTEGERS: [Ty; 6] = [U16, U32, U64, S16, S32, S64];
const PLAIN_OR_PACKED: [Ty; 10] = [U16, U32, U64, S16, S32, S64, U16x2, S16x2, U8x4, S8x4];

/// The part of a product to keep.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Low,
    High,
    Wide,
}

const PARTS: [(&str, Part); 3] = [(".lo", Part::Low), (".hi", Part::High), (".wide", Part::Wide)];

impl Part {
    fn op(self) -> IntOp {
        match self {
            Self::Low => IntOp::MulLow,
            Self::High => IntOp::MulHigh,
            Self::Wide => IntOp::MulWide,
        }
    }
}

/// Whether an instruction reads and writes the carry flag.
#[derive(Clone, Copy)]
struct Carry {
    reads: bool,
    writes: bool,
}

impl Lowering<'_, '_> {
    pub fn add_or_subtract(&mut self, op: IntOp) -> Result<()> {
        let ty = self.ty(&PLAIN_OR_PACKED)?;
        let carry = self.carry_use(ty)?;
        let saturate = ty.bits() == 32 && carry.is_none() && self.has(".sat");
        let (dest, sources) = self.typed_operands(ty, [ty, ty])?;
        match carry {
            Some(carry) => self.with_carry(op, ty, carry, dest, sources),
            None => self.put_elementwise(dest, op, ty, saturate, sources),
        }
        Ok(())
    }

    /// An operation on a plain integer, or on each of those packed in a word. A sum or a difference
    /// may saturate.
    fn put_elementwise(&mut self, dest: Dest, op: IntOp, ty: Ty, saturate: bool, sources: [Source; 2]) {
        let Some(bits) = ty.packed_bits() else {
            let saturating = if op == IntOp::Add { IntOp::AddSaturate } else { IntOp::SubSaturate };
            return self.code.put(dest, Alu::Int(if saturate { saturating } else { op }, ty.int()), &sources);
        };
        let element = |position| {
            let elements = sources.map(|word| self.code.extract(word, position, bits, ty.signed()));
            let result = self.code.int(op, IntType::S32, &elements);
            if saturate { self.code.saturate(result, bits, ty.signed()) } else { result }
        };
        let results: Vec<_> = (0..32).step_by(bits as usize).map(element).collect();
        let packed = self.code.pack(&results, bits);
        self.code.assign(dest, packed);
    }

    fn carry_use(&mut self, ty: Ty) -> Result<Option<Carry>> {
        let carry = Carry { reads: self.opcode.text.ends_with('c'), writes: self.has(".cc") };
        let used = carry.reads || carry.writes;
        self.allow(!used || matches!(ty, U32 | S32 | U64 | S64))?;
        Ok(used.then_some(carry))
    }

    /// The flag is kept as a card keeps it: a subtraction sets it when it does not borrow. That
    /// shows only when one chain mixes additions and subtractions.
    fn with_carry(&mut self, op: IntOp, ty: Ty, carry: Carry, dest: Dest, [a, b]: [Source; 2]) {
        let flag = *self.carry.get_or_insert_with(|| self.code.temp(32).lo);
        let subtracts = op == IntOp::Sub;
        let incoming = match (carry.reads, subtracts) {
            (false, _) => imm(0),
            (true, false) => flag.into(),
            (true, true) => self.code.word(IntOp::Xor, &[flag.into(), imm(1)]),
        };
        let op = if subtracts { IntOp::SubBorrow } else { IntOp::AddCarry };
        let unsigned = if ty.bits() == 64 { IntType::U64 } else { IntType::U32 };
        let (sum, outgoing) = (self.code.temp(ty.bits()), self.code.temp(32));
        self.code.emit(Op::Alu(Alu::Int(op, unsigned)), &[sum, outgoing], &[a, b, incoming], None);
        self.code.assign(dest, sum.into());
        match (carry.writes, subtracts) {
            (false, _) => {}
            (true, false) => self.code.assign(flag.into(), outgoing.into()),
            (true, true) => self.code.put(flag.into(), Alu::Int(IntOp::Xor, IntType::U32), &[outgoing.into(), imm(1)]),
        }
    }

    /// Takes the part of the product and the type, and gives the type of the result too.
    fn product(&mut self) -> Result<(Part, Ty, Ty)> {
        let (part, ty) = (self.must_choose(&PARTS)?, self.ty(&INTEGERS)?);
        self.allow(part != Part::Wide || ty.bits() < 64)?;
        let doubled = if ty.bits() == 16 { B32 } else { B64 };
        Ok((part, ty, if part == Part::Wide { doubled } else { ty }))
    }

    pub fn multiply(&mut self) -> Result<()> {
        let (part, ty, result) = self.product()?;
        self.direct(Alu::Int(part.op(), ty.int()), result, [ty, ty])
    }

    pub fn multiply_add(&mut self) -> Result<()> {
        let (part, ty, result) = self.product()?;
        let carry = self.carry_use(result)?;
        let saturate = ty == S32 && part == Part::High && carry.is_none() && self.has(".sat");
        let (dest, [a, b, c]) = self.typed_operands(result, [ty, ty, result])?;
        if carry.is_none() && part != Part::High {
            let op = if part == Part::Low { IntOp::MadLow } else { IntOp::MadWide };
            self.code.put(dest, Alu::Int(op, ty.int()), &[a, b, c]);
            return Ok(());
        }
        let product = self.code.int(part.op(), ty.int(), &[a, b]);
        let add = if saturate { IntOp::AddSaturate } else { IntOp::Add };
        match carry {
            Some(carry) => self.with_carry(add, ty, carry, dest, [product, c]),
            None => self.code.put(dest, Alu::Int(add, ty.int()), &[product, c]),
        }
        Ok(())
    }

    pub fn multiply_24(&mut self) -> Result<()> {
        let (part, ty) = (self.must_choose(&PARTS[..2])?, self.ty(&[U32, S32])?);
        let adds = self.opcode.text == "mad24";
        let saturate = adds && ty == S32 && part == Part::High && self.has(".sat");
        let (dest, [a, b, c]) = if adds {
            self.typed_operands(ty, [ty; 3])?
        } else {
            self.typed_operands(ty, [ty; 2]).map(|(dest, [a, b])| (dest, [a, b, imm(0)]))?
        };
        let factors = [a, b].map(|factor| self.code.extract(factor, 0, 24, ty.signed()));
        let mut product =
            self.code.int(if part == Part::Low { IntOp::MulLow } else { IntOp::MulWide }, ty.int(), &factors);
        if part == Part::High {
            product =
                self.code.word(IntOp::Funnel { left: false, clamp: false }, &[low(product), high(product), imm(16)]);
        }
        self.code.put(dest, Alu::Int(if saturate { IntOp::AddSaturate } else { IntOp::Add }, ty.int()), &[product, c]);
        Ok(())
    }

    pub fn sum_of_differences(&mut self) -> Result<()> {
        let ty = self.ty(&INTEGERS)?;
        let (dest, [a, b, c]) = self.typed_operands(ty, [ty; 3])?;
        let [larger, smaller] = [IntOp::Max, IntOp::Min].map(|op| self.code.int(op, ty.int(), &[a, b]));
        let difference = self.code.int(IntOp::Sub, ty.int(), &[larger, smaller]);
        self.code.put(dest, Alu::Int(IntOp::Add, ty.int()), &[difference, c]);
        Ok(())
    }

    pub fn divide(&mut self, op: IntOp) -> Result<()> {
        let ty = self.ty(&INTEGERS)?;
        if ty.bits() != 32 {
            self.ends_machine_block();
        }
        self.direct(Alu::Int(op, ty.int()), ty, [ty, ty])
    }

    pub fn integer_sign(&mut self, op: IntOp) -> Result<()> {
        let ty = self.ty(if op == IntOp::Neg { &[S16, S32, S64, S8x4] } else { &[S16, S32, S64] })?;
        if ty != S8x4 {
            return self.direct(Alu::Int(op, ty.int()), ty, [ty]);
        }
        let (dest, [value]) = self.typed_operands(ty, [ty])?;
        self.put_elementwise(dest, IntOp::Sub, ty, false, [imm(0), value]);
        Ok(())
    }

    pub fn integer_extreme(&mut self, op: IntOp) -> Result<()> {
        let ty = self.ty(&PLAIN_OR_PACKED)?;
        let relu = matches!(ty, S32 | S16x2 | S8x4) && self.has(".relu");
        let (dest, sources) = self.typed_operands(ty, [ty, ty])?;
        self.put_elementwise(dest, op, ty, false, sources);
        if relu {
            self.put_elementwise(dest, IntOp::Max, ty, false, [dest.into(), imm(0)]);
        }
        Ok(())
    }

    pub fn dot_product(&mut self) -> Result<()> {
        let (a, b) = (self.ty(&[U32, S32])?, self.ty(&[U32, S32])?);
        let op = match self.opcode.text {
            "dp4a" => IntOp::Dot4 { b_signed: b.signed() },
            _ => IntOp::Dot2 { b_signed: b.signed(), high: self.must_choose(&PARTS[..2])? == Part::High },
        };
        self.direct(Alu::Int(op, a.int()), B32, [a, b, B32])
    }

    pub fn c_not(&mut self) -> Result<()> {
        let ty = self.ty(&[B16, B32, B64])?;
        let (dest, [a]) = self.typed_operands(ty, [ty])?;
        let zero = self.code.compare(Relation::EQ, ty.int(), a, constant(0, ty.bits()));
        let result = self.code.select(zero, imm(1), imm(0));
        self.code.assign(dest, result);
        Ok(())
    }
}
