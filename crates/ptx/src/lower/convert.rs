//! `cvt`.

use softwarp_ir::{Alu, Clamp, Conversion, FloatMode, FloatType, IntOp, IntType, Rounding, Type};

use super::float::ROUNDINGS;
use super::function::Lowering;
use super::operand::{Fit, Words};
use crate::error::Result;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::{imm, low};

const CONVERTIBLE: [Ty; 21] = [
    U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, Tf32, F32, F64, F16x2, Bf16x2, E4m3x2, E5m2x2, E2m1x2, E2m3x2,
    E3m2x2, Ue8m0x2,
];
const WHOLE_ROUNDINGS: [(&str, Rounding); 4] =
    [(".rni", Rounding::NearestEven), (".rzi", Rounding::Zero), (".rmi", Rounding::Down), (".rpi", Rounding::Up)];

impl Lowering<'_, '_> {
    pub fn convert(&mut self) -> Result<()> {
        if self.has(".rs") {
            return self.convert_stochastically();
        } else if self.has(".s2f6x2") {
            return self.convert_fixed_point(!self.spelling().ends_with(".s2f6x2"));
        }
        let (to, from) = (self.ty(&CONVERTIBLE)?, self.ty(&CONVERTIBLE)?);
        let conversion = self.conversion(to, from)?;
        if to.half().is_some() {
            return self.convert_pair(conversion, to, from);
        }
        let [dest, source] = self.operands()?;
        let register = self.dest_register(dest, to, Fit::OrWider)?;
        let value = self.source_fitted(source, from, Fit::OrWider)?;
        let plain_integers = to.float().is_none() && from.float().is_none() && conversion.mode.clamp == Clamp::None;
        let only_cuts =
            plain_integers && to.bits() <= from.bits() && (to.bits() >= 32 || to.bits() == register.ty.bits());
        if !only_cuts && register.ty.words() == to.words() {
            self.code.put(register.value(), Alu::Convert(conversion), &[value]);
            return Ok(());
        }
        let result = match to.bits() {
            64 if only_cuts => value,
            _ if only_cuts => low(value),
            bits => self.code.compute(Alu::Convert(conversion), bits, &[value]),
        };
        self.write_extended(register, to, &result.words().map(Into::into).collect::<Words>());
        Ok(())
    }

    /// Takes the modifiers, and gives the conversion of one element.
    fn conversion(&mut self, to: Ty, from: Ty) -> Result<Conversion> {
        let to_8_bits = matches!(to, E4m3x2 | E5m2x2 | E2m1x2 | E2m3x2 | E3m2x2);
        self.allow(match to {
            Tf32 => from == F32,
            F16x2 | Bf16x2 => from == F32 || from.half().is_some() && from.bits() <= 16,
            _ if to.half().is_some() => matches!(from, F32 | F16x2 | Bf16x2),
            _ => from != Tf32 && from.half().is_none(),
        })?;
        let (mut mode, mut whole) = (FloatMode::default(), false);
        mode.rounding = match (to.float().is_some(), from.float().is_some()) {
            (false, false) => Rounding::NearestEven,
            (false, true) => self.must_choose(&WHOLE_ROUNDINGS)?,
            _ if to == Tf32 && self.has(".rna") => Rounding::NearestAway,
            _ if to == Ue8m0x2 => self.must_choose(&[ROUNDINGS[1], ROUNDINGS[3]])?,
            _ if to_8_bits || from.half().is_some() => self.must_choose(&ROUNDINGS[..1])?,
            _ if to == Tf32 || to.half().is_some() => self.must_choose(&ROUNDINGS[..2])?,
            (true, true) if to == from => self.choose(&WHOLE_ROUNDINGS).inspect(|_| whole = true).unwrap_or_default(),
            (true, true) if to.bits() > from.bits() && from != Bf16 => Rounding::NearestEven,
            (true, true) if to.bits() >= from.bits() => self.choose(&ROUNDINGS).unwrap_or_default(),
            (true, _) => self.must_choose(&ROUNDINGS)?,
        };
        // `ptxas` drops it on the way to a half, which shows when a subnormal is rounded away from zero.
        mode.flush = (to == F32 || from == F32) && self.has(".ftz") && to != F16;

        let narrows = to.half().is_some() || (from == F32 && matches!(to, F16 | Bf16 | Tf32));
        let always_fits = to.float().is_none()
            && from.float().is_none()
            && if to.signed() == from.signed() {
                to.bits() >= from.bits()
            } else {
                to.signed() && to.bits() > from.bits()
            };
        let saturates = !always_fits && !matches!(to, Bf16 | Tf32) && to.half().is_none();
        mode.clamp = if narrows { self.finite_or_relu() } else { Clamp::None };
        if mode.clamp == Clamp::None && saturates && self.has(".sat") {
            mode.clamp = Clamp::Saturate;
        }
        self.allow(!to_8_bits || matches!(mode.clamp, Clamp::Finite | Clamp::FiniteRelu))?;
        Ok(Conversion { from: from.half().unwrap_or(from.ir()), to: to.half().unwrap_or(to.ir()), mode, whole })
    }

    pub fn finite_or_relu(&mut self) -> Clamp {
        match (self.has(".satfinite"), self.has(".relu")) {
            (true, true) => Clamp::FiniteRelu,
            (true, false) => Clamp::Finite,
            (false, true) => Clamp::Relu,
            (false, false) => Clamp::None,
        }
    }

    fn convert_pair(&mut self, conversion: Conversion, to: Ty, from: Ty) -> Result<()> {
        let two_sources = conversion.from == Type::Float(FloatType::F32);
        let operands = self.counted_operands(if two_sources { 3 } else { 2 })?;
        let register = self.dest_register(&operands[0], to, Fit::OrWider)?;
        let first = self.source_fitted(&operands[1], from, Fit::OrWider)?;
        let halves = match operands.get(2) {
            Some(second) => [self.source_fitted(second, from, Fit::OrWider)?, first],
            None => self.code.halves(first, conversion.from.bits()),
        };
        let results = halves.map(|half| self.code.compute(Alu::Convert(conversion), 32, &[half]));
        let packed = self.code.pack(&results, conversion.to.bits());
        self.write_extended(register, to, &[packed]);
        Ok(())
    }

    pub fn convert_and_pack(&mut self) -> Result<()> {
        self.must_have(".sat")?;
        let (bits, signed) = self.must_choose(&[
            (".u16", (16, false)),
            (".s16", (16, true)),
            (".u8", (8, false)),
            (".s8", (8, true)),
            (".u4", (4, false)),
            (".s4", (4, true)),
            (".u2", (2, false)),
            (".s2", (2, true)),
        ])?;
        self.ty(&[S32])?;
        let (dest, [a, b, rest]) = if bits == 16 {
            self.typed_operands(U32, [S32, S32]).map(|(dest, [a, b])| (dest, [a, b, imm(0)]))?
        } else {
            self.ty(&[B32])?;
            self.typed_operands(U32, [S32, S32, B32])?
        };
        let clamped = [b, a].map(|value| self.code.saturate(value, bits, signed));
        let packed = self.code.pack(&clamped, bits);
        self.code.put(dest, Alu::Int(IntOp::Insert, IntType::U32), &[rest, packed, imm(2 * bits), imm(32 - 2 * bits)]);
        Ok(())
    }
}
