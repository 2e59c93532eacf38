//! Integer arithmetic.

use softwarp_ir::{Alu, Dest, IntOp, IntType, Op, Relation, Source};

use super::builder::{constant, high, imm, low};
use super::function::Lowering;
use crate::error::Result;
use crate::syntax::Ty::{self, *};

const INTEGERS: [Ty; 6] = [U16, U32, U64, S16, S32, S64];
const INTEGERS_OR_PAIRS: [Ty; 8] = [U16, U32, U64, S16, S32, S64, U16x2, S16x2];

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
        let ty = self.ty(&INTEGERS_OR_PAIRS)?;
        let carry = self.carry_use(ty)?;
        let saturate = ty == S32 && carry.is_none() && self.has(".sat");
        let (dest, [a, b]) = self.typed_operands(ty, [ty, ty])?;
        match (carry, op) {
            (Some(carry), _) => self.with_carry(op, ty, carry, dest, [a, b]),
            (None, IntOp::Add) if saturate => self.code.put(dest, Alu::Int(IntOp::AddSaturate, ty.int()), &[a, b]),
            (None, _) if saturate => self.code.put(dest, Alu::Int(IntOp::SubSaturate, ty.int()), &[a, b]),
            (None, _) => self.put_each_half(dest, op, ty, [a, b]),
        }
        Ok(())
    }

    /// An operation on a plain integer, or on both halves of a packed pair.
    fn put_each_half(&mut self, dest: Dest, op: IntOp, ty: Ty, [a, b]: [Source; 2]) {
        if ty.half().is_none() {
            return self.code.put(dest, Alu::Int(op, ty.int()), &[a, b]);
        }
        let half = if ty.signed() { IntType::S16 } else { IntType::U16 };
        let (a, b) = (self.code.halves(a, 16), self.code.halves(b, 16));
        let results = [0, 1].map(|index| self.code.int(op, half, &[a[index], b[index]]));
        let packed = self.code.pack(&results, 16);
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
        let ty = self.ty(&[S16, S32, S64])?;
        self.direct(Alu::Int(op, ty.int()), ty, [ty])
    }

    pub fn integer_extreme(&mut self, op: IntOp) -> Result<()> {
        let ty = self.ty(&INTEGERS_OR_PAIRS)?;
        let relu = matches!(ty, S32 | S16x2) && self.has(".relu");
        let (dest, sources) = self.typed_operands(ty, [ty, ty])?;
        self.put_each_half(dest, op, ty, sources);
        if relu {
            self.put_each_half(dest, IntOp::Max, ty, [dest.into(), imm(0)]);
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
