//! Floating-point arithmetic.

use smallvec::SmallVec;
use softwarp_ir::{
    Alu, Approx, Clamp, FloatClasses, FloatMode, FloatOp, FloatType, IntType, MaskOp, Relation, Rounding, Source,
    tensor_map,
};

use super::function::Lowering;
use crate::error::Result;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::{high, imm, low};

pub(super) const ROUNDINGS: [(&str, Rounding); 4] =
    [(".rn", Rounding::NearestEven), (".rz", Rounding::Zero), (".rm", Rounding::Down), (".rp", Rounding::Up)];

const FLOATS: [Ty; 6] = [F32, F64, F16, F16x2, Bf16, Bf16x2];

fn format(ty: Ty) -> FloatType {
    ty.float().expect("the handlers allow floating-point types alone")
}

impl Lowering<'_, '_> {
    /// Takes `.ftz`, for the types that can have it.
    pub fn flushes(&mut self, ty: Ty) -> bool {
        matches!(ty, F32 | F32x2 | F16 | F16x2) && self.has(".ftz")
    }

    fn mode(&mut self, ty: Ty, rounding: Option<Rounding>) -> FloatMode {
        FloatMode { rounding: rounding.unwrap_or_default(), flush: self.flushes(ty), clamp: Clamp::None }
    }

    /// `add`, `sub`, `mul` and `fma`.
    pub fn float_arithmetic(&mut self, op: FloatOp) -> Result<()> {
        let ty = self.ty(&[F32, F64, F16, F16x2, Bf16, Bf16x2, F32x2])?;
        let half = matches!(ty, F16 | F16x2 | Bf16 | Bf16x2);
        let roundings = if half { &ROUNDINGS[..1] } else { &ROUNDINGS };
        let rounding = if op == FloatOp::Fma { Some(self.must_choose(roundings)?) } else { self.choose(roundings) };
        let narrow =
            if ty == F32 && op != FloatOp::Mul { self.choose(&[(".f16", F16), (".bf16", Bf16)]) } else { None };
        let mut mode = self.mode(ty, rounding);
        if matches!(ty, F32 | F16 | F16x2) && self.has(".sat") {
            mode.clamp = Clamp::Saturate;
        } else if half && op == FloatOp::Fma && self.has(".relu") {
            mode.clamp = Clamp::Relu;
        }

        let zeroes_fill = half && op == FloatOp::Fma && self.has(".oob");
        let operands = self.counted_operands(if op == FloatOp::Fma { 4 } else { 3 })?;
        let dest = self.dest(&operands[0], ty)?;
        let mut sources = SmallVec::<[Source; 3]>::new();
        for (index, operand) in operands.iter().enumerate().skip(1) {
            // In mixed precision, all but the last source are narrow.
            let narrow = narrow.filter(|_| index + 1 < operands.len());
            let value = self.source(operand, narrow.unwrap_or(ty))?;
            sources.push(narrow.map_or(value, |narrow| self.code.convert(value, narrow.ir(), ty.ir())));
        }
        if rounding.is_none() && narrow.is_none() {
            self.fusion.contractible.insert(self.code.origin);
        }
        let alu = Alu::Float(op, format(ty), mode);
        if zeroes_fill {
            let result = self.code.compute(alu, 32, &sources);
            let halves = [0, 16].map(|position| {
                let [a, b] = [sources[0], sources[1]].map(|factor| {
                    let half = self.code.extract(factor, position, 16, false);
                    self.code.compare(Relation::EQ, IntType::U32, half, imm(tensor_map::NAN_FILLER.into()))
                });
                let (is_fill, half) =
                    (self.code.logic(MaskOp::Or, &[a, b]), self.code.extract(result, position, 16, false));
                self.code.select(is_fill, imm(0), half)
            });
            let packed = self.code.pack(&halves, 16);
            self.code.assign(dest, packed);
            return Ok(());
        } else if ty != F32x2 {
            self.code.put(dest, alu, &sources);
            return Ok(());
        }
        for (word, half) in dest.words().zip([low, high]) {
            self.code.put(word.into(), alu, &sources.iter().copied().map(half).collect::<Vec<_>>());
        }
        Ok(())
    }

    pub fn float_divide(&mut self) -> Result<()> {
        let ty = self.ty(&[F32, F64])?;
        // The exact quotient is within the error that `.full` allows.
        let (op, rounding) = match self.choose(&[(".approx", FloatOp::DivApprox), (".full", FloatOp::Div)]) {
            Some(op) => self.allow(ty == F32).map(|()| (op, None))?,
            None => (FloatOp::Div, Some(self.must_choose(&ROUNDINGS)?)),
        };
        if rounding.is_some() {
            self.ends_machine_block();
        }
        let mode = self.mode(ty, rounding);
        self.direct(Alu::Float(op, format(ty), mode), ty, [ty, ty])
    }

    pub fn float_sign(&mut self, op: FloatOp) -> Result<()> {
        let ty = self.ty(&FLOATS)?;
        let mode = self.mode(ty, None);
        self.direct(Alu::Float(op, format(ty), mode), ty, [ty])
    }

    pub fn float_extreme(&mut self) -> Result<()> {
        let ty = self.ty(&FLOATS)?;
        let three = ty == F32 && self.operand_list.len() == 4;
        let mode = self.mode(ty, None);
        let [keep_nan, xor_sign, absolute] = [".NaN", ".xorsign", ".abs"].map(|name| ty != F64 && self.has(name));
        self.allow(if three { !xor_sign } else { xor_sign == absolute })?;
        let op = match self.opcode.text {
            "min" => FloatOp::Min { keep_nan, xor_sign },
            _ => FloatOp::Max { keep_nan, xor_sign },
        };
        let alu = Alu::Float(op, format(ty), mode);
        if !three {
            return self.direct(alu, ty, [ty, ty]);
        }
        let (dest, mut sources) = self.typed_operands(ty, [ty; 3])?;
        if absolute {
            sources = sources.map(|value| self.code.compute(Alu::Float(FloatOp::Abs, format(ty), mode), 32, &[value]));
        }
        let first = self.code.compute(alu, 32, &sources[..2]);
        self.code.put(dest, alu, &[first, sources[2]]);
        Ok(())
    }

    pub fn copy_sign(&mut self) -> Result<()> {
        let ty = self.ty(&[F32, F64])?;
        self.direct(Alu::Float(FloatOp::CopySign, format(ty), FloatMode::default()), ty, [ty, ty])
    }

    pub fn test_class(&mut self) -> Result<()> {
        let normal = FloatClasses::NORMAL.or(FloatClasses::ZERO);
        let finite = normal.or(FloatClasses::SUBNORMAL);
        let classes = self.must_choose(&[
            (".finite", finite),
            (".infinite", FloatClasses::INFINITE),
            (".number", finite.or(FloatClasses::INFINITE)),
            (".notanumber", FloatClasses::NAN),
            (".normal", normal),
            (".subnormal", FloatClasses::SUBNORMAL),
        ])?;
        let ty = self.ty(&[F32, F64])?;
        self.direct(Alu::Classify(classes, format(ty)), Pred, [ty])
    }

    /// The functions of one value, of which `rcp` and `sqrt` have exact forms too.
    pub fn float_function(&mut self, function: Approx) -> Result<()> {
        let ty = self.ty(match function {
            Approx::Rcp | Approx::Sqrt | Approx::Rsqrt => &[F32, F64],
            Approx::Sin | Approx::Cos | Approx::Log2 => &[F32],
            Approx::Exp2 | Approx::Tanh => &[F32, F16, F16x2, Bf16, Bf16x2],
        })?;
        if self.has(".approx") {
            let flush = self.has(".ftz");
            self.allow(match (function, ty) {
                (Approx::Sqrt, F64) => false,
                (Approx::Rcp, F64) | (Approx::Exp2, Bf16 | Bf16x2) => flush,
                (Approx::Tanh, _) | (Approx::Exp2, F16 | F16x2) => !flush,
                _ => true,
            })?;
            if ty == F64 && !flush {
                self.ends_machine_block();
            }
            let mode = FloatMode { flush, ..FloatMode::default() };
            return self.direct(Alu::Float(FloatOp::Approx(function), format(ty), mode), ty, [ty]);
        }
        self.allow(matches!(function, Approx::Rcp | Approx::Sqrt))?;
        let rounding = self.must_choose(&ROUNDINGS)?;
        self.ends_machine_block();
        let mode = self.mode(ty, Some(rounding));
        let (dest, [value]) = self.typed_operands(ty, [ty])?;
        if function == Approx::Sqrt {
            self.code.put(dest, Alu::Float(FloatOp::Sqrt, format(ty), mode), &[value]);
        } else {
            let one = if ty == F64 { Source::imm64(1f64.to_bits()) } else { imm(1f32.to_bits()) };
            self.code.put(dest, Alu::Float(FloatOp::Div, format(ty), mode), &[one, value]);
        }
        Ok(())
    }
}
