//! Vector arithmetic on floats.

use softwarp_ir::{
    Alu, Approx, Clamp, FloatMode, FloatOp, FloatType, IntOp, MaskOp, MathStep, Op, Relation, Rounding, Source,
};

use super::emit::imm;
use super::function::Lowering;
use super::registers::{self, VCC};
use super::vector::Values;
use super::{Attempt, UNSUPPORTED};
use crate::code_object;
use crate::isa::{Encoding, Operand, Type, VectorOp};

const MIN: FloatOp = FloatOp::Min { keep_nan: false, xor_sign: false };
const MAX: FloatOp = FloatOp::Max { keep_nan: false, xor_sign: false };

// Bits of the MODE register.
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;

/// A power of two, minus a number of ulps.
fn power_of_two(ty: Type, power: i32, less: u64) -> Source {
    match ty {
        Type::F16 => imm((((15 + power) as u32) << 10) - less as u32),
        Type::F32 => imm((((127 + power) as u32) << 23) - less as u32),
        _ => Source::imm64((((1023 + power) as u64) << 52) - less),
    }
}

pub fn zero(ty: Type) -> Source {
    if ty == Type::F64 { Source::imm64(0) } else { imm(0) }
}

impl Lowering<'_> {
    /// The IR's type, with the wave's rounding and flushing for it at this instruction.
    pub fn float_type(&self, ty: Type) -> Attempt<(FloatType, FloatMode)> {
        let (ty, fields) = match (ty, self.known.mode()?) {
            (Type::F32, mode) => (FloatType::F32, mode),
            (Type::F64, mode) => (FloatType::F64, mode >> 2),
            (Type::F16, mode) if !self.setting.kernel.descriptor.half_saturates => (FloatType::F16, mode >> 2),
            _ => return Err("runs in a mode that is not supported"),
        };
        match code_object::FloatMode::from_fields(fields, fields >> 4) {
            mode if mode.flush_sources != mode.flush_results => Err("flushes only its sources or only its results"),
            mode => Ok((ty, FloatMode { rounding: mode.rounding, flush: mode.flush_results, clamp: Clamp::None })),
        }
    }

    pub fn float_in_mode(&mut self, op: FloatOp, ty: FloatType, mode: FloatMode, sources: &[Source]) -> Source {
        self.compute(Op::Alu(Alu::Float(op, ty, mode)), ty == FloatType::F64, sources)
    }

    pub fn float(&mut self, op: FloatOp, ty: Type, sources: &[Source]) -> Attempt<Source> {
        let (ty, mut mode) = self.float_type(ty)?;
        if matches!(op, MIN | MAX) {
            mode.rounding = Rounding::NearestEven;
        }
        Ok(self.float_in_mode(op, ty, mode, sources))
    }

    pub fn math(&mut self, step: MathStep, ty: Type, sources: &[Source]) -> Attempt<Source> {
        let (ty, mode) = self.float_type(ty)?;
        let gives_word = matches!(step, MathStep::Exponent | MathStep::Class | MathStep::DivRescales);
        Ok(self.compute(Op::Alu(Alu::Math(step, ty, mode)), ty == FloatType::F64 && !gives_word, sources))
    }

    pub fn scale_and_clamp(&mut self, ty: Type, mut value: Source) -> Attempt<Source> {
        let (modifiers, mode) = (self.modifiers(), self.known.mode()?);
        if ty == Type::F16x2 && (modifiers.clamp || modifiers.scale != 0) || modifiers.clamp && mode & DX10_CLAMP == 0 {
            return Err(UNSUPPORTED);
        }
        // The hardware ignores a scale in IEEE mode, and where it keeps subnormals.
        if modifiers.scale != 0 && mode & IEEE == 0 && self.float_type(ty)?.1.flush {
            value = self.float(FloatOp::Mul, ty, &[value, power_of_two(ty, modifiers.scale.into(), 0)])?;
        }
        if modifiers.clamp { self.clamp_to_unit(ty, value) } else { Ok(value) }
    }

    pub fn mixed_fma(&mut self, values: Values, types: [Type; 3]) -> Attempt<Source> {
        let singles = self.as_singles(values, types)?;
        self.float(FloatOp::Fma, Type::F32, &singles)
    }

    fn as_singles(&mut self, mut values: Values, types: [Type; 3]) -> Attempt<Values> {
        for (value, ty) in values.iter_mut().zip(types) {
            match ty {
                Type::F16 => *value = self.convert(*value, Type::F16, Type::F32, None)?,
                Type::Bf16 => *value = self.word(IntOp::Shl, *value, 16),
                _ => {}
            }
        }
        Ok(values)
    }

    pub fn float_arithmetic(
        &mut self,
        op: VectorOp,
        ty: Type,
        operands: &[Operand],
        values: Values,
    ) -> Attempt<Source> {
        use VectorOp::*;
        let [a, b, c] = values;
        let mixes = self.instruction.encoding == Encoding::Vop3p && self.instruction.sources[0].upper.is_none();
        Ok(match op {
            Mad | Fma if mixes => {
                let singles = self.as_singles(values, [0, 1, 2].map(|index| operands[index].ty))?;
                let value = self.multiply_add(op, Type::F32, singles)?;
                if ty == Type::F32 { value } else { self.convert(value, Type::F32, ty, None)? }
            }
            Add => self.float(FloatOp::Add, ty, &[a, b])?,
            Sub => self.float(FloatOp::Sub, ty, &[a, b])?,
            SubReversed => self.float(FloatOp::Sub, ty, &[b, a])?,
            Mul => self.float(FloatOp::Mul, ty, &[a, b])?,
            Mad | Fma => self.multiply_add(op, ty, values)?,
            MulLegacy | MadLegacy | FmaLegacy => {
                let zeros = (
                    self.compare_floats(Relation::EQ, ty, a, zero(ty))?,
                    self.compare_floats(Relation::EQ, ty, b, zero(ty))?,
                );
                let either = self.masks(MaskOp::Or, zeros.0, zeros.1);
                let [a, b] = [a, b].map(|factor| self.select(either, zero(ty), factor));
                let plain = [(MulLegacy, Mul), (MadLegacy, Mad)].into_iter().find(|(legacy, _)| *legacy == op);
                self.float_arithmetic(plain.map_or(Fma, |(_, plain)| plain), ty, operands, [a, b, c])?
            }
            Min => self.float(MIN, ty, &[a, b])?,
            // This is how compilers quieten a NaN.
            Max if a == b => self.float(FloatOp::Mul, ty, &[a, power_of_two(ty, 0, 0)])?,
            Max => self.float(MAX, ty, &[a, b])?,
            Min3 => self.extremes([MIN; 2], ty, values)?,
            Max3 => self.extremes([MAX; 2], ty, values)?,
            MinMax => self.extremes([MIN, MAX], ty, values)?,
            MaxMin => self.extremes([MAX, MIN], ty, values)?,
            Median => self.median(ty, values)?,
            Floor => self.round(ty, a, Rounding::Down)?,
            Ceil => self.round(ty, a, Rounding::Up)?,
            Trunc => self.round(ty, a, Rounding::Zero)?,
            RoundEven => self.round(ty, a, Rounding::NearestEven)?,
            Fract => {
                let floor = self.round(ty, a, Rounding::Down)?;
                let fraction = self.float(FloatOp::Sub, ty, &[a, floor])?;
                let rounded_up = self.compare_floats(Relation::GE, ty, fraction, power_of_two(ty, 0, 0))?;
                self.select(rounded_up, power_of_two(ty, 0, 1), fraction)
            }
            Ldexp => self.math(MathStep::Ldexp, ty, &[a, b])?,
            FrexpMantissa => self.math(MathStep::Mantissa, ty, &[a])?,
            TrigPreop => self.math(MathStep::TrigPreop, ty, &[a, b])?,
            DivScale => self.math(MathStep::DivScale, ty, &values)?,
            DivFixup => self.math(MathStep::DivFixup, ty, &values)?,
            DivFmas => {
                let rescales = self.as_bit(registers::mask(VCC).into());
                self.math(MathStep::DivFma, ty, &[a, b, c, rescales])?
            }
            Rcp | RcpForIntegers => self.transcendental(Approx::Rcp, ty, a)?,
            Rsqrt => self.transcendental(Approx::Rsqrt, ty, a)?,
            Sqrt => self.transcendental(Approx::Sqrt, ty, a)?,
            Exp2 | Exp2Coarse => self.transcendental(Approx::Exp2, ty, a)?,
            Log2 | Log2Coarse => self.transcendental(Approx::Log2, ty, a)?,
            Sin => self.of_turns(Approx::Sin, ty, a)?,
            Cos => self.of_turns(Approx::Cos, ty, a)?,
            _ => return Err(UNSUPPORTED),
        })
    }

    /// `Mad` rounds twice, and flushes subnormals in any mode.
    fn multiply_add(&mut self, op: VectorOp, ty: Type, [a, b, c]: Values) -> Attempt<Source> {
        if op == VectorOp::Fma {
            return self.float(FloatOp::Fma, ty, &[a, b, c]);
        }
        let (ty, mode) = self.float_type(ty)?;
        let product = self.float_in_mode(FloatOp::Mul, ty, FloatMode { flush: true, ..mode }, &[a, b]);
        Ok(self.float_in_mode(FloatOp::Add, ty, FloatMode { flush: true, ..mode }, &[product, c]))
    }

    fn extremes(&mut self, [first, second]: [FloatOp; 2], ty: Type, [a, b, c]: Values) -> Attempt<Source> {
        let partial = self.float(first, ty, &[a, b])?;
        self.float(second, ty, &[partial, c])
    }

    /// With a NaN among them, it is the least of the others.
    fn median(&mut self, ty: Type, values @ [a, b, c]: Values) -> Attempt<Source> {
        let (lesser, other) = (self.float(MIN, ty, &[a, b])?, self.extremes([MAX, MIN], ty, values)?);
        let (median, least) = (self.float(MAX, ty, &[lesser, other])?, self.float(MIN, ty, &[lesser, c])?);
        let nans =
            (self.compare_floats(Relation::UNORDERED, ty, a, b)?, self.compare_floats(Relation::UNORDERED, ty, c, c)?);
        let any_nan = self.masks(MaskOp::Or, nans.0, nans.1);
        Ok(self.select(any_nan, least, median))
    }

    /// Single precision flushes subnormals in any mode.
    fn transcendental(&mut self, function: Approx, ty: Type, value: Source) -> Attempt<Source> {
        let (own, mode) = self.float_type(ty)?;
        let mode =
            FloatMode { flush: own == FloatType::F32 || own == FloatType::F16 && mode.flush, ..FloatMode::default() };
        Ok(match (own, function) {
            (FloatType::F64, Approx::Rcp) => {
                self.float_in_mode(FloatOp::Div, own, mode, &[power_of_two(ty, 0, 0), value])
            }
            (FloatType::F64, Approx::Sqrt) => self.float_in_mode(FloatOp::Sqrt, own, mode, &[value]),
            _ => self.float_in_mode(FloatOp::Approx(function), own, mode, &[value]),
        })
    }

    fn of_turns(&mut self, function: Approx, ty: Type, turns: Source) -> Attempt<Source> {
        let [turns, ..] = self.as_singles([turns; 3], [ty, Type::F32, Type::F32])?;
        let whole = self.round(Type::F32, turns, Rounding::NearestEven)?;
        let fraction = self.float(FloatOp::Sub, Type::F32, &[turns, whole])?;
        let radians = self.float(FloatOp::Mul, Type::F32, &[fraction, imm(std::f32::consts::TAU.to_bits())])?;
        let value = self.float(FloatOp::Approx(function), Type::F32, &[radians])?;
        if ty == Type::F32 { Ok(value) } else { self.convert(value, Type::F32, ty, None) }
    }

    /// Clamps to [-1, 1], or to [0, 1] if unsigned. NaN gives 0.
    pub fn within_unit(&mut self, value: Source, signed: bool) -> Attempt<Source> {
        let (low, high) = (imm(if signed { (-1f32).to_bits() } else { 0 }), imm(1f32.to_bits()));
        let (clamped, nan) = (
            self.extremes([MAX, MIN], Type::F32, [value, low, high])?,
            self.compare_floats(Relation::UNORDERED, Type::F32, value, value)?,
        );
        Ok(self.select(nan, imm(0), clamped))
    }
}
