//! Floating-point arithmetic, and conversions.

use softwarp_ir::FloatOp::*;
use softwarp_ir::FloatType::{F32, F64};
use softwarp_ir::*;

use super::{Selector, recipes};
use crate::Class::{Fp16, Fp32, Fp64, Fp64Conversion, Integer, Special};

impl Selector<'_> {
    /// An operand's sign can be changed at no cost.
    pub(super) fn magnitude(&self, mut value: Source) -> Source {
        // Twice, for the negative of an absolute value.
        for _ in 0..2 {
            if let Some((Alu::Float(Neg | Abs, ..), sources)) = self.definition(value) {
                value = sources[0];
            }
        }
        value
    }

    pub(super) fn float(&mut self, op: FloatOp, ty: FloatType, mode: FloatMode, inst: &Inst) {
        use softwarp_ir::Approx::{Cos, Exp2, Log2, Rcp, Rsqrt, Sin, Sqrt as Root, Tanh};
        let sources: Vec<Source> = inst.sources.iter().map(|source| self.magnitude(*source)).collect();
        let inverts = sources[0].constant() == Some(if ty == F64 { 1f64.to_bits() } else { 1f32.to_bits().into() });
        let recipe: recipes::Recipe = match (op, ty) {
            // Vulkan allows the approximations, so a driver uses them. The results here are exact all the same.
            (Div, F32) if self.target.kernel.shader.is_some() && !inverts => recipes::QUICK_QUOTIENT,
            (Div | Sqrt, F32) if self.target.kernel.shader.is_some() => &[(Special, "abc")],
            (Div, F32) if inverts => recipes::FLOAT_RECIPROCAL,
            (Div, F32) => recipes::FLOAT_QUOTIENT,
            (Sqrt, F32) => recipes::FLOAT_ROOT,
            (Div, _) if inverts => recipes::DOUBLE_RECIPROCAL,
            (Div, _) => recipes::DOUBLE_QUOTIENT,
            (Sqrt, _) => recipes::DOUBLE_ROOT,
            (Approx(_), F64) if !mode.flush => recipes::DOUBLE_RECIPROCAL_ROOT,
            (Approx(Sin | Cos), _) => recipes::SINE,
            (Approx(Rcp | Rsqrt | Root | Exp2 | Log2), F32) if !mode.flush => recipes::SCALED_FUNCTION,
            (Approx(Exp2 | Tanh), FloatType::F16x2 | FloatType::Bf16x2) => recipes::PAIRED_FUNCTION,
            (Approx(_), _) => &[(Special, "abc")],
            (DivApprox, _) if mode.flush => recipes::QUICK_QUOTIENT,
            (DivApprox, _) => recipes::SCALED_QUOTIENT,
            (Min { .. } | Max { .. }, F64) => recipes::DOUBLE_CHOICE,
            (Min { .. } | Max { .. } | CopySign, _) => &[(Integer, "abc")],
            (_, F32) => &[(Fp32, "abc")],
            (_, F64) => &[(Fp64, "abc")],
            _ => &[(Fp16, "abc")],
        };
        let first = self.code.blocks[self.block].len();
        self.expand(recipe, inst, &sources);
        let slow_path = match (op, ty) {
            (Div, F32) if inverts => recipes::SLOW_FLOAT_RECIPROCAL,
            (Div, F32) => recipes::SLOW_FLOAT_QUOTIENT,
            (Sqrt, F32) => recipes::SLOW_FLOAT_ROOT,
            (Div, _) if !inverts => recipes::SLOW_DOUBLE_QUOTIENT,
            _ => recipes::SLOW_DOUBLE_FUNCTION,
        };
        self.add_slow_path(first, slow_path, ty, inst);
    }

    pub(super) fn convert(&mut self, Conversion { from, to, mode, whole }: Conversion, inst: &Inst) {
        let (dest, value) = (inst.dests[0], inst.sources[0]);
        let class = match (from, to) {
            (Type::Int(from), Type::Int(to)) => {
                let narrower = if from.bits() < to.bits() { from } else { to };
                let loaded = value.lo.reg().and_then(|reg| self.values[reg.index()].loaded_as);
                let fits = loaded.is_some_and(|ty| ty == narrower || !ty.signed() && ty.bits() < narrower.bits());
                // A 16-bit register's other bits do not matter.
                let cuts = to.bits() == 16 && from.bits() >= 16;
                let one_word = dest.hi.is_none() || !from.signed();
                if mode.clamp == Clamp::None && (fits || cuts) && one_word && self.alias(dest, &[value.lo.into()]) {
                    self.values[dest.lo.index()].loaded_as = loaded.filter(|_| fits);
                    return;
                }
                Integer
            }
            (Type::Float(F32), Type::Float(F32)) if !whole => {
                if let Some((Alu::Float(Add | Sub | Mul | Fma, F32, _), parts)) = self.absorbable(value) {
                    let parts: Vec<Source> = parts.iter().map(|part| self.magnitude(*part)).collect();
                    self.op(Fp32, dest, &parts);
                    return;
                }
                Fp32
            }
            _ if from.bits() == 64 || to.bits() == 64 => Fp64Conversion,
            (Type::Float(FloatType::F16), Type::Float(F32)) => Fp16,
            (Type::Float(FloatType::Bf16), Type::Float(F32)) => Integer,
            (Type::Float(F32), Type::Float(_)) if !whole && self.target.packs_halves() => Integer,
            (Type::Int(from), Type::Float(F32)) if from.bits() == 32 && self.target.converts_integers_quickly() => {
                Integer
            }
            _ => Special,
        };
        let value = if matches!(from, Type::Float(_)) { self.magnitude(value) } else { value };
        self.op(class, dest, &[value]);
    }
}
