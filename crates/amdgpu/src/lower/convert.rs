//! Conversions, and packing.

use softwarp_ir::{
    Alu, Clamp, Conversion, FloatMode, FloatOp, IntOp, IntType, MathStep, Op, Relation, Rounding, Source,
    Type as IrType,
};

use super::Attempt;
use super::emit::imm;
use super::function::Lowering;
use super::operands::{int_type, is_signed, narrow_bits};
use super::vector::Values;
use crate::isa::{Type, VectorOp};

/// Of each element, for a packed type.
fn exact_type(ty: Type) -> IntType {
    match (narrow_bits(ty), is_signed(ty)) {
        (Some(8), false) => IntType::U8,
        (Some(16), false) => IntType::U16,
        (Some(16), true) => IntType::S16,
        _ => int_type(ty),
    }
}

impl Lowering<'_> {
    pub fn change_type(&mut self, value: Source, from: IrType, to: IrType, mode: FloatMode) -> Source {
        self.compute(Op::Alu(Alu::Convert(Conversion { from, to, mode, whole: false })), to.bits() == 64, &[value])
    }

    pub fn saturate(&mut self, value: Source, from: IntType, to: Type) -> Source {
        let mode = FloatMode { clamp: Clamp::Saturate, ..FloatMode::default() };
        self.change_type(value, IrType::Int(from), IrType::Int(exact_type(to)), mode)
    }

    pub fn clamp_to_unit(&mut self, ty: Type, value: Source) -> Attempt<Source> {
        let (ty, mode) =
            (IrType::Float(self.float_type(ty)?.0), FloatMode { clamp: Clamp::Saturate, ..FloatMode::default() });
        Ok(self.change_type(value, ty, ty, mode))
    }

    pub fn round(&mut self, ty: Type, value: Source, rounding: Rounding) -> Attempt<Source> {
        let (own, mode) = self.float_type(ty)?;
        let (own, mode) = (IrType::Float(own), FloatMode { rounding, ..mode });
        Ok(self.compute(
            Op::Alu(Alu::Convert(Conversion { from: own, to: own, mode, whole: true })),
            ty == Type::F64,
            &[value],
        ))
    }

    /// With no `rounding`, a float is rounded as the wave's mode says, and an integer towards zero.
    pub fn convert(&mut self, value: Source, from: Type, to: Type, rounding: Option<Rounding>) -> Attempt<Source> {
        let ir_type = |ty: Type| {
            Ok(if ty.is_float() { IrType::Float(self.float_type(ty)?.0) } else { IrType::Int(exact_type(ty)) })
        };
        let (source, result): (Attempt<_>, Attempt<_>) = (ir_type(from), ir_type(to));
        let usual = if to.is_float() { self.float_type(to)?.1.rounding } else { Rounding::Zero };
        // No single-precision subnormal is a half, or comes from one.
        let flush = self.float_type(Type::F32)?.1.flush && from != Type::F16 && to != Type::F16;
        let mode = FloatMode { rounding: rounding.unwrap_or(usual), flush, clamp: Clamp::None };
        let converted = self.change_type(value, source?, result?, mode);
        if from != Type::F64 || to.is_float() {
            return Ok(converted);
        }
        let nan = self.compare_floats(Relation::UNORDERED, from, value, value)?;
        Ok(self.select(nan, imm(0), converted))
    }

    fn normalize(&mut self, value: Source, from: Type, to: Type) -> Attempt<Source> {
        let single = if from == Type::F32 { value } else { self.convert(value, from, Type::F32, None)? };
        let (unit, largest) =
            (self.within_unit(single, is_signed(to))?, if is_signed(to) { 32767f32 } else { 65535f32 });
        let scaled = self.float(FloatOp::Mul, Type::F32, &[unit, imm(largest.to_bits())])?;
        self.convert(scaled, Type::F32, to, Some(Rounding::NearestEven))
    }

    fn pack(
        &mut self,
        values: [Source; 2],
        bits: u32,
        mut each: impl FnMut(&mut Self, Source) -> Attempt<Source>,
    ) -> Attempt<Source> {
        let (low, high) = (each(self, values[0])?, each(self, values[1])?);
        Ok(self.insert(low, high, bits, bits))
    }

    /// `None` for an operation of another kind.
    pub fn conversion(&mut self, op: VectorOp, from: Type, to: Type, [a, b, c]: Values) -> Attempt<Option<Source>> {
        use VectorOp::*;
        let value = match op {
            Convert => self.convert(a, from, to, None),
            ConvertFloor => self.convert(a, from, to, Some(Rounding::Down)),
            ConvertNearestUp => {
                let above = self.float(FloatOp::Add, from, &[a, imm(0.5f32.to_bits())])?;
                self.convert(above, from, to, Some(Rounding::Down))
            }
            ConvertByte(byte) => {
                let byte = self.field(a, 8 * u32::from(byte), 8, false);
                self.convert(byte, Type::I32, to, None)
            }
            ConvertSixteenths => {
                let count = self.field(a, 0, 4, true);
                let count = self.convert(count, Type::I32, to, None)?;
                self.float(FloatOp::Mul, to, &[count, imm(0.0625f32.to_bits())])
            }
            FrexpExponent => self.math(MathStep::Exponent, from, &[a]),
            Normalize => self.normalize(a, from, to),
            Pack => self.pack([a, b], 16, |_, half| Ok(half)),
            PackTowardZero => {
                let to = if to.is_float() { Type::F16 } else { to };
                self.pack([a, b], 16, |this, value| this.convert(value, from, to, Some(Rounding::Zero)))
            }
            PackNormalized => self.pack([a, b], 16, |this, value| this.normalize(value, from, to)),
            PackSaturated => self.pack([a, b], 16, |this, value| Ok(this.saturate(value, int_type(from), to))),
            PackBytes => {
                let halves = [0, 16].map(|position| self.field(a, position, 16, true));
                self.pack(halves, 8, |this, value| Ok(this.saturate(value, IntType::S32, Type::U8)))
            }
            InsertByte => {
                let (byte, position) =
                    (self.convert(a, from, Type::U8, Some(Rounding::NearestEven))?, self.insert(imm(0), b, 3, 2));
                Ok(self.int(IntOp::Insert, IntType::U32, &[byte, c, position, imm(8)]))
            }
            _ => return Ok(None),
        };
        value.map(Some)
    }
}
