//! Turns the dozen instructions with which AMD's compiler divides back into one. They give the correctly rounded
//! quotient, and are matched whole.

use softwarp_ir::*;

use crate::analysis::Definitions;

/// The scaled operands of a division.
struct Division<'a> {
    definitions: &'a Definitions,
    ty: FloatType,
    denominator: Source,
    numerator: Source,
}

pub fn fuse(definitions: &Definitions, inst: &mut Inst) {
    let (Op::Alu(Alu::Math(MathStep::DivFixup, ty, mode)), &[quotient, denominator, numerator]) =
        (inst.op, &inst.sources[..])
    else {
        return;
    };
    if mode == FloatMode::default() && (Division { definitions, ty, denominator, numerator }).gives(quotient).is_some()
    {
        inst.op = Op::Alu(Alu::Float(FloatOp::Div, ty, mode));
        inst.sources = [numerator, denominator][..].into();
    }
}

fn holds(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl Division<'_> {
    fn sources<const N: usize>(&self, value: Source, alu: Alu) -> Option<[Source; N]> {
        self.definitions.of(value).filter(|inst| inst.op == Op::Alu(alu))?.sources[..].try_into().ok()
    }

    fn float<const N: usize>(&self, value: Source, op: FloatOp) -> Option<[Source; N]> {
        self.sources(value, Alu::Float(op, self.ty, FloatMode::default()))
    }

    fn math<const N: usize>(&self, value: Source, step: MathStep) -> Option<[Source; N]> {
        self.sources(value, Alu::Math(step, self.ty, FloatMode::default()))
    }

    fn is_scaled(&self, value: Source, operand: Source) -> bool {
        self.math(value, MathStep::DivScale) == Some([operand, self.denominator, self.numerator])
    }

    fn one(&self) -> Source {
        if self.ty == FloatType::F64 { Source::imm64(1f64.to_bits()) } else { Source::imm32(1f32.to_bits()) }
    }

    /// For `x - denominator * factor`, gives `x`.
    fn minuend(&self, value: Source, factor: Source) -> Option<Source> {
        let [mut negated, other, minuend] = self.float(value, FloatOp::Fma)?;
        let top = negated.hi.as_mut().unwrap_or(&mut negated.lo);
        let [word, sign] = self.sources((*top).into(), Alu::Int(IntOp::Xor, IntType::U32))?;
        *top = word.lo;
        (sign == Source::imm32(1 << 31) && other == factor && self.is_scaled(negated, self.denominator))
            .then_some(minuend)
    }

    /// With so many steps of Newton's method.
    fn is_reciprocal(&self, value: Source, steps: u32) -> Option<()> {
        if steps > 0 {
            let [a, b, rougher] = self.float(value, FloatOp::Fma)?;
            let error = if a == rougher { b } else { holds(b == rougher).map(|()| a)? };
            holds(self.minuend(error, rougher)? == self.one())?;
            return self.is_reciprocal(rougher, steps - 1);
        }
        let flushing = FloatMode { flush: true, ..FloatMode::default() };
        let [of] = match self.ty {
            FloatType::F64 => self.float(value, FloatOp::Div).filter(|[one, _]| *one == self.one()).map(|[_, of]| [of]),
            _ => self.sources(value, Alu::Float(FloatOp::Approx(Approx::Rcp), self.ty, flushing)),
        }?;
        holds(self.is_scaled(of, self.denominator))
    }

    /// Whether these are the remainder that a quotient leaves, and that quotient after so many corrections.
    fn is_correction(&self, [remainder, reciprocal, quotient]: [Source; 3], steps: u32) -> Option<()> {
        holds(self.is_scaled(self.minuend(remainder, quotient)?, self.numerator))?;
        if steps == 0 {
            let [scaled, factor] = self.float(quotient, FloatOp::Mul)?;
            return holds(factor == reciprocal && self.is_scaled(scaled, self.numerator));
        }
        let earlier = self.float(quotient, FloatOp::Fma).filter(|[_, factor, _]| *factor == reciprocal)?;
        self.is_correction(earlier, steps - 1)
    }

    fn is_flag(&self, value: Source) -> Option<()> {
        let [one, zero, mask] = self.sources(value, Alu::Select)?;
        let nonzero = Alu::Compare { relation: Relation::NE, ty: Type::Int(IntType::U32), flush: false };
        let [flag, nothing] = self.sources(mask, nonzero)?;
        holds([one, zero, nothing] == [1, 0, 0].map(Source::imm32))?;
        holds(self.math(flag, MathStep::DivRescales)? == [self.denominator, self.numerator])
    }

    fn gives(&self, quotient: Source) -> Option<()> {
        let [remainder, reciprocal, rougher, flag] = self.math(quotient, MathStep::DivFma)?;
        let double = u32::from(self.ty == FloatType::F64);
        self.is_flag(flag)?;
        self.is_reciprocal(reciprocal, 1 + double)?;
        self.is_correction([remainder, reciprocal, rougher], 1 - double)
    }
}
