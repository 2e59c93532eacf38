//! CDNA 3's conversions to and from its floats of eight bits. They have no infinity, and a NaN in place of -0.

use softwarp_ir::{FloatMode, FloatOp, FloatType, IntOp, Relation, Rounding, Source};

use super::emit::imm;
use super::function::Lowering;
use super::vector::Values;
use super::{Attempt, UNSUPPORTED};
use crate::isa::{Type, VectorOp};

const NAN: u32 = 0x80;
const LARGEST: u32 = 0x7f;
const SINGLE_INFINITY: u32 = 0x7f80_0000;

/// The fraction bits that a single has more, and how much greater its exponent's bias is.
fn format(ty: Type) -> (u32, u32) {
    if ty == Type::Fp8 { (20, 127 - 8) } else { (21, 127 - 16) }
}

impl Lowering<'_> {
    pub fn convert_float_bytes(&mut self, op: VectorOp, [a, b, _]: Values) -> Attempt<Source> {
        let (from, to, modifiers) = (self.instruction.sources[0].ty, self.instruction.results[0].ty, self.modifiers());
        Ok(match (op, to) {
            _ if modifiers.clamp || modifiers.scale != 0 => return Err(UNSUPPORTED),
            (VectorOp::Pack, _) => {
                let [low, high] = [a, b].map(|value| self.narrow_to_byte(value, to, None));
                self.insert(low, high, 8, 8)
            }
            (VectorOp::ConvertAtRandom, _) => self.narrow_to_byte(a, to, Some(b)),
            (_, Type::F32) => self.widen_byte(a, 0, from),
            _ => Source::pair(self.widen_byte(a, 0, from).lo, self.widen_byte(a, 8, from).lo),
        })
    }

    fn widen_byte(&mut self, word: Source, position: u32, ty: Type) -> Source {
        let ((dropped, rebias), byte) = (format(ty), self.field(word, position, 8, false));
        let (magnitude, sign) = (self.insert(imm(0), byte, dropped, 7), self.word(IntOp::Shr, byte, 7));
        let (signed, scale) = (self.insert(magnitude, sign, 31, 1), imm((127 + rebias) << 23));
        let value = self.float_in_mode(FloatOp::Mul, FloatType::F32, FloatMode::default(), &[signed, scale]);
        let is_nan = self.is(byte, Relation::EQ, NAN);
        self.select(is_nan, imm(f32::NAN.to_bits()), value)
    }

    fn narrow_to_byte(&mut self, single: Source, ty: Type, random: Option<Source>) -> Source {
        let ((dropped, rebias), magnitude) = (format(ty), self.field(single, 0, 31, false));
        let increment = match random {
            Some(random) => self.word(IntOp::Shr, random, 32 - dropped),
            None => {
                let odd = self.field(magnitude, dropped, 1, false);
                self.word(IntOp::Add, odd, (1 << (dropped - 1)) - 1)
            }
        };
        let raised = self.bits(IntOp::Add, magnitude, increment);
        let normal = self.word(IntOp::Shr, raised, dropped);
        let normal = self.word(IntOp::Sub, normal, rebias << (23 - dropped));
        // The last place of this single is that of a subnormal, so a sum with it does the rounding.
        let unit = (rebias + 1 + dropped) << 23;
        let (small, rounding) =
            if random.is_some() { (raised, Rounding::Zero) } else { (magnitude, Rounding::NearestEven) };
        let mode = FloatMode { rounding, ..FloatMode::default() };
        let subnormal = self.float_in_mode(FloatOp::Add, FloatType::F32, mode, &[small, imm(unit)]);
        let (subnormal, is_small) =
            (self.word(IntOp::Sub, subnormal, unit), self.is(magnitude, Relation::LT, (rebias + 1) << 23));
        let mut code = self.select(is_small, subnormal, normal);
        let mut is_nan = self.is(code, Relation::GT, LARGEST);
        if self.setting.kernel.descriptor.half_saturates {
            (code, is_nan) = (self.word(IntOp::Min, code, LARGEST), self.is(magnitude, Relation::GT, SINGLE_INFINITY));
        }
        let (sign, is_zero) = (self.word(IntOp::Shr, single, 31), self.is(code, Relation::EQ, 0));
        let signed = self.insert(code, sign, 7, 1);
        let byte = self.select(is_zero, imm(0), signed);
        self.select(is_nan, imm(NAN), byte)
    }
}
