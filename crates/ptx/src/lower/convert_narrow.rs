//! The forms of `cvt` that round stochastically, and those of the fixed-point `s2f6`.

use softwarp_ir::{
    Alu, Clamp, Conversion, FloatClasses, FloatMode, FloatOp, FloatType, IntOp, IntType, Relation, Rounding, Source,
    Type,
};

use super::function::Lowering;
use super::operand::Fit;
use crate::error::Result;
use crate::syntax::Ty::*;
use softwarp_ir::build::imm;

const SINGLE: Type = Type::Float(FloatType::F32);
const DOUBLE: Type = Type::Float(FloatType::F64);

/// A type with its elements in a result, its fraction bits, and the exponent of its smallest normal number.
type Packed = (FloatType, u32, i32, i32);

const STOCHASTIC: [(&str, Packed); 7] = [
    (".f16x2", (FloatType::F16, 2, 10, -14)),
    (".bf16x2", (FloatType::Bf16, 2, 7, -126)),
    (".e4m3x4", (FloatType::E4m3, 4, 3, -6)),
    (".e5m2x4", (FloatType::E5m2, 4, 2, -14)),
    (".e2m3x4", (FloatType::E2m3, 4, 3, 0)),
    (".e3m2x4", (FloatType::E3m2, 4, 2, -2)),
    (".e2m1x4", (FloatType::E2m1, 4, 1, 0)),
];

fn power_of_two(exponent: i32) -> Source {
    imm(softwarp_ir::scalar::power_of_two(exponent).to_bits())
}

impl Lowering<'_, '_> {
    /// Adds the random bits below the result's last, and truncates.
    pub fn convert_stochastically(&mut self) -> Result<()> {
        let ((to, count, fraction_bits, min_exponent), _) = (self.must_choose(&STOCHASTIC)?, self.ty(&[F32])?);
        let clamp = self.finite_or_relu();
        self.allow(count == 2 || matches!(clamp, Clamp::Finite | Clamp::FiniteRelu))?;
        let [dest, values @ .., random] = self.counted_operands(if count == 2 { 4 } else { 3 })? else {
            unreachable!("counted")
        };
        let mut values = match values {
            [a, b] => vec![self.source(a, F32)?, self.source(b, F32)?],
            _ => self.values(&values[0], 4, F32)?,
        };
        let (ty, random) = (if to == FloatType::E2m1 { B16 } else { B32 }, self.source(random, B32)?);
        let (register, random_bits) = (self.dest_register(dest, ty, Fit::OrWider)?, (23 - fraction_bits).min(16));
        values.reverse();
        let toward_zero = FloatMode { rounding: Rounding::Zero, ..FloatMode::default() };
        for (index, value) in (0..).zip(&mut values) {
            let bits = self.random_share(random, (to, count), index, random_bits as u32);
            let code = &mut self.code;
            let binade = code.word(IntOp::And, &[*value, imm(0x7f80_0000)]);
            let binade = code.word(IntOp::Max, &[binade, power_of_two(min_exponent)]);
            let binade = code.word(IntOp::Min, &[binade, power_of_two(127)]);
            let unit = code.compute(Alu::Float(FloatOp::CopySign, FloatType::F32, toward_zero), 32, &[*value, binade]);
            let whole = code.convert(bits, Type::Int(IntType::U32), SINGLE);
            let scale = power_of_two(-fraction_bits - random_bits);
            let share = code.compute(Alu::Float(FloatOp::Mul, FloatType::F32, toward_zero), 32, &[whole, scale]);
            // A double has room for a sum past the largest single.
            let terms = [share, unit, *value].map(|term| code.convert(term, SINGLE, DOUBLE));
            let sum = code.compute(Alu::Float(FloatOp::Fma, FloatType::F64, toward_zero), 64, &terms);
            let mut convert = |rounding| {
                let mode = FloatMode { rounding, clamp, flush: false };
                code.compute(
                    Alu::Convert(Conversion { from: DOUBLE, to: Type::Float(to), mode, whole: false }),
                    32,
                    &[sum],
                )
            };
            *value = convert(Rounding::Zero);
            if count == 2 {
                let (infinite, limit) =
                    (convert(Rounding::NearestEven), Source::imm64(2f64.powi(2 - min_exponent).to_bits()));
                let magnitude = code.compute(Alu::Float(FloatOp::Abs, FloatType::F64, toward_zero), 64, &[sum]);
                let overflows = Alu::Compare { relation: Relation::GE, ty: DOUBLE, flush: false };
                let overflows = code.compute(overflows, 1, &[magnitude, limit]);
                *value = code.select(overflows, infinite, *value);
            }
        }
        let packed = self.code.pack(&values, to.bits());
        self.write_extended(register, ty, &[packed]);
        Ok(())
    }

    /// The random bits of one element, counting from the lowest. Two that share 16 take them in opposite orders.
    fn random_share(&mut self, random: Source, (to, count): (FloatType, u32), index: u32, bits: u32) -> Source {
        if count == 2 {
            return self.code.extract(random, 16 * index, bits, false);
        }
        let by_pair = if to == FloatType::E2m1 { 0x3120 } else { 0x3210 };
        let random = self.code.word(IntOp::PermuteBytes, &[random, random, imm(by_pair)]);
        if index.is_multiple_of(2) {
            return self.code.extract(random, 8 * index, bits, false);
        }
        let reversed = self.code.word(IntOp::Reverse, &[random]);
        self.code.extract(reversed, 24 - 8 * index, bits, false)
    }

    /// An `s2f6` is a signed byte that counts 64ths.
    pub fn convert_fixed_point(&mut self, narrows: bool) -> Result<()> {
        self.must_have(".rn")?;
        let (clamp, is_scaled) = (self.finite_or_relu(), self.has(".scaled::n2::ue8m0"));
        let other = self.ty(if narrows { &[F32, Bf16x2] } else { &[Bf16x2] })?;
        self.allow(!narrows || matches!(clamp, Clamp::Finite | Clamp::FiniteRelu))?;
        let operands = self.counted_operands(2 + usize::from(other == F32) + usize::from(is_scaled))?;
        let (to, from) = if narrows { (B16, other) } else { (other, B16) };
        let (register, first) = (self.dest_register(&operands[0], to, Fit::OrWider)?, self.source(&operands[1], from)?);
        let values = if other == F32 {
            [self.source(&operands[2], F32)?, first]
        } else {
            self.code.halves(first, from.bits() / 2)
        };
        let scales = if is_scaled { self.source(&operands[operands.len() - 1], B16)? } else { imm(0x7f7f) };
        let (scales, code, plain) = (self.code.halves(scales, 8), &mut self.code, FloatMode::default());
        let results = [0, 1].map(|half| {
            let float = |op| Alu::Float(op, FloatType::F64, plain);
            let scale = code.convert(scales[half], Type::Float(FloatType::Ue8m0), DOUBLE);
            let unit = code.compute(float(FloatOp::Mul), 64, &[scale, Source::imm64((1f64 / 64.0).to_bits())]);
            if !narrows {
                let count = code.convert(values[half], Type::Int(IntType::S8), DOUBLE);
                let value = code.compute(float(FloatOp::Mul), 64, &[count, unit]);
                let (to, mode) = (Type::Float(FloatType::Bf16), FloatMode { clamp, ..plain });
                return code.compute(Alu::Convert(Conversion { from: DOUBLE, to, mode, whole: false }), 32, &[value]);
            }
            let value = code.convert(values[half], other.half().unwrap_or(SINGLE), DOUBLE);
            let count = code.compute(float(FloatOp::Div), 64, &[value, unit]);
            let is_nan = code.compute(Alu::Classify(FloatClasses::NAN, FloatType::F64), 1, &[count]);
            let byte = code.convert(count, DOUBLE, Type::Int(IntType::S8));
            let least = if clamp == Clamp::FiniteRelu { 0 } else { i32::from(i8::MIN) as u32 };
            let byte = code.int(IntOp::Max, IntType::S32, &[byte, imm(least)]);
            code.select(is_nan, imm(i8::MAX as u32), byte)
        });
        let packed = self.code.pack(&results, to.bits() / 2);
        self.write_extended(register, to, &[packed]);
        Ok(())
    }
}
