//! The core's arithmetic, logic, comparisons and conversions.

use rspirv::spirv::Decoration;
use rspirv::spirv::Op::*;
use softwarp_ir::build::{Builder, constant, imm, low};
use softwarp_ir::{Alu, FloatClasses, FloatType, IntOp, MaskOp, Relation, Rounding, Source, Type};

use super::floats::Floats;
use super::{Lowering, integers};
use crate::error::{Result, ensure};
use crate::module::Instruction;
use crate::types::Scalar;

/// In the order of the opcodes of floats, each of which is followed by its unordered twin.
const RELATIONS: [Relation; 6] = [Relation::EQ, Relation::NE, Relation::LT, Relation::GT, Relation::LE, Relation::GE];

impl Lowering<'_> {
    /// Computes each component from those of the operands, from the `first` on. `compute` gets the type of the first.
    pub(super) fn each<const N: usize>(
        &mut self,
        instruction: &Instruction,
        first: usize,
        mut compute: impl FnMut(&mut Builder, Scalar, [Source; N]) -> Result<Source>,
    ) -> Result<Vec<Source>> {
        let operands = (first..first + N).map(|index| self.operand(instruction, index)).collect::<Result<Vec<_>>>()?;
        operands.iter().try_for_each(|operand| operand.ty.scalar().map(drop))?;
        let (scalar, count) =
            (operands[0].ty.scalar()?, operands.iter().map(|operand| operand.parts.len()).fold(0, usize::max));
        let component = |at: usize| {
            let mut sources = [imm(0); N];
            for (source, operand) in sources.iter_mut().zip(&operands) {
                *source = operand.component(at)?;
            }
            compute(&mut self.code, scalar, sources)
        };
        (0..count).map(component).collect()
    }

    pub(super) fn each_float<const N: usize>(
        &mut self,
        instruction: &Instruction,
        first: usize,
        mut compute: impl FnMut(&mut Floats, [Source; N]) -> Source,
    ) -> Result<Vec<Source>> {
        self.each(instruction, first, |code, scalar, sources| {
            Ok(compute(&mut Floats { code, ty: scalar.float()? }, sources))
        })
    }

    pub(super) fn each_int<const N: usize>(
        &mut self,
        instruction: &Instruction,
        first: usize,
        op: IntOp,
        is_signed: bool,
    ) -> Result<Vec<Source>> {
        self.each::<N>(instruction, first, |code, scalar, sources| {
            Ok(integers::apply(code, op, scalar.int(is_signed)?, &sources))
        })
    }

    /// `None` if it is no such instruction.
    pub(super) fn arithmetic(&mut self, instruction: &Instruction) -> Result<Option<Vec<Source>>> {
        let op = instruction.op;
        let mut binary = |op, is_signed| self.each_int::<2>(instruction, 0, op, is_signed);
        match op {
            IAdd => binary(IntOp::Add, false),
            ISub => binary(IntOp::Sub, false),
            IMul => binary(IntOp::MulLow, false),
            UDiv | SDiv => binary(IntOp::Div, op == SDiv),
            UMod | SRem => binary(IntOp::Rem, op == SRem),
            BitwiseAnd => binary(IntOp::And, false),
            BitwiseOr => binary(IntOp::Or, false),
            BitwiseXor => binary(IntOp::Xor, false),
            Not => self.each_int::<1>(instruction, 0, IntOp::Not, false),
            SNegate => self.each_int::<1>(instruction, 0, IntOp::Neg, true),
            BitReverse => self.each_int::<1>(instruction, 0, IntOp::Reverse, false),
            SMod => self
                .each(instruction, 0, |code, scalar, sources| Ok(integers::modulo(code, scalar.int(true)?, sources))),
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
                self.each(instruction, 0, |code, scalar, [value, amount]| {
                    let direction = if op == ShiftLeftLogical { IntOp::Shl } else { IntOp::Shr };
                    Ok(integers::shift(code, direction, scalar.int(op == ShiftRightArithmetic)?, value, amount))
                })
            }
            BitCount => self.each(instruction, 0, |code, scalar, [value]| {
                Ok(integers::count(code, IntOp::PopCount, scalar.int(false)?, value))
            }),
            BitFieldInsert => self.each(instruction, 0, |code, scalar, [base, field, first, count]| {
                Ok(integers::apply(code, IntOp::Insert, scalar.int(false)?, &[field, base, low(first), low(count)]))
            }),
            BitFieldSExtract | BitFieldUExtract => self.each(instruction, 0, |code, scalar, [base, first, count]| {
                Ok(integers::apply(
                    code,
                    IntOp::Extract,
                    scalar.int(op == BitFieldSExtract)?,
                    &[base, low(first), low(count)],
                ))
            }),
            IAddCarry | ISubBorrow | UMulExtended | SMulExtended => self.double_width(instruction),

            FAdd | FSub | FMul | VectorTimesScalar | MatrixTimesScalar => self.contracted(instruction),
            FNegate => self.each_float(instruction, 0, |floats, [value]| floats.neg(value)),
            FDiv => self.each_float(instruction, 0, |floats, [a, b]| floats.div(a, b)),
            FRem | FMod => self.each_float(instruction, 0, |floats, [a, b]| {
                let quotient = floats.div(a, b);
                let whole = floats.round(quotient, if op == FMod { Rounding::Down } else { Rounding::Zero });
                let product = floats.mul(whole, b);
                floats.sub(a, product)
            }),
            Dot | VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix | OuterProduct => self.product(instruction),
            IsNan | IsInf => self.each(instruction, 0, |code, scalar, [value]| {
                let (ty, classes) =
                    (scalar.float()?, if op == IsNan { FloatClasses::NAN } else { FloatClasses::INFINITE });
                let wide = if ty == FloatType::F16 { FloatType::F32 } else { ty };
                let value = if ty == wide { value } else { code.convert(value, Type::Float(ty), Type::Float(wide)) };
                Ok(code.compute(Alu::Classify(classes, wide), 1, &[value]))
            }),
            QuantizeToF16 => self.each_float(instruction, 0, |floats, [value]| {
                let half = floats.convert(value, Type::Float(FloatType::F16), Rounding::NearestEven);
                let (value, zero) = (
                    floats.code.convert(half, Type::Float(FloatType::F16), Type::Float(floats.ty)),
                    floats.number(0.0),
                );
                let size = floats.abs(value);
                floats.if_less([size, floats.number(2f64.powi(-14))], zero, value)
            }),
            ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert | FConvert => {
                self.conversion(instruction)
            }

            LogicalNot => self.each(instruction, 0, |code, _, [value]| Ok(code.logic(MaskOp::Not, &[value]))),
            LogicalAnd | LogicalOr | LogicalNotEqual | LogicalEqual => {
                self.each(instruction, 0, |code, _, sources: [Source; 2]| {
                    let logic = match op {
                        LogicalAnd => MaskOp::And,
                        LogicalOr => MaskOp::Or,
                        _ => MaskOp::Xor,
                    };
                    let result = code.logic(logic, &sources);
                    Ok(if op == LogicalEqual { code.logic(MaskOp::Not, &[result]) } else { result })
                })
            }
            Any | All => {
                let (vector, logic) = (self.operand(instruction, 0)?, if op == Any { MaskOp::Or } else { MaskOp::And });
                Ok(Vec::from_iter(vector.parts.iter().copied().reduce(|a, b| self.code.logic(logic, &[a, b]))))
            }
            IEqual => self.compare_integers(instruction, Relation::EQ, false),
            INotEqual => self.compare_integers(instruction, Relation::NE, false),
            UGreaterThan | SGreaterThan => self.compare_integers(instruction, Relation::GT, op == SGreaterThan),
            UGreaterThanEqual | SGreaterThanEqual => {
                self.compare_integers(instruction, Relation::GE, op == SGreaterThanEqual)
            }
            ULessThan | SLessThan => self.compare_integers(instruction, Relation::LT, op == SLessThan),
            ULessThanEqual | SLessThanEqual => self.compare_integers(instruction, Relation::LE, op == SLessThanEqual),
            _ => {
                let number = (op as usize).wrapping_sub(FOrdEqual as usize);
                let Some(&relation) = RELATIONS.get(number / 2) else { return Ok(None) };
                let relation = if number % 2 == 1 { relation.or(Relation::UNORDERED) } else { relation };
                self.each_float(instruction, 0, |floats, [a, b]| floats.compare(relation, a, b))
            }
        }
        .map(Some)
    }

    fn compare_integers(
        &mut self,
        instruction: &Instruction,
        relation: Relation,
        is_signed: bool,
    ) -> Result<Vec<Source>> {
        self.each(instruction, 0, |code, scalar, sources| {
            Ok(integers::compare(code, relation, scalar.int(is_signed)?, sources))
        })
    }

    /// As a driver does, it fuses a product into a sum unless either is `precise`.
    fn contracted(&mut self, instruction: &Instruction) -> Result<Vec<Source>> {
        let may_fuse =
            !self.declared.has((instruction.result()?, None), Decoration::NoContraction) && !self.calls.is_empty();
        let mut products = std::mem::take(&mut self.products);
        let parts = self.each_float(instruction, 0, |floats, [a, b]| {
            match (instruction.op, [a, b].map(|operand| products.get(&operand).copied().filter(|_| may_fuse))) {
                (FAdd, [Some([x, y]), _]) => floats.fma(x, y, b),
                (FAdd, [_, Some([x, y])]) => floats.fma(x, y, a),
                (FAdd, _) => floats.add(a, b),
                (FSub, [_, Some([x, y])]) => floats.less_product(a, x, y),
                (FSub, [Some([x, y]), _]) => {
                    let negated = floats.neg(b);
                    floats.fma(x, y, negated)
                }
                (FSub, _) => floats.sub(a, b),
                _ => {
                    let product = floats.mul(a, b);
                    products.extend((may_fuse && product.constant().is_none()).then_some((product, [a, b])));
                    product
                }
            }
        });
        self.products = products;
        parts
    }

    /// A vector is one row on the left, and one column on the right. In an outer product it is the reverse.
    fn product(&mut self, instruction: &Instruction) -> Result<Vec<Source>> {
        let (left, right) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        let (ty, _) = (left.ty.scalar()?.float()?, right.ty.scalar()?);
        let (rows, depth) = match instruction.op {
            Dot | VectorTimesMatrix => (1, right.ty.rows()),
            OuterProduct => (left.parts.len(), 1),
            _ => (left.ty.rows(), right.ty.rows()),
        };
        ensure(rows * depth == left.parts.len(), "the sizes of its operands differ")?;
        let floats = &mut Floats { code: &mut self.code, ty };
        let places = right.parts.chunks(depth).flat_map(|column| (0..rows).map(move |row| (row, column)));
        Ok(places.map(|(row, column)| floats.dot(left.parts[row..].iter().copied().step_by(rows), column)).collect())
    }

    /// Gives the low halves, and then the high ones.
    fn double_width(&mut self, instruction: &Instruction) -> Result<Vec<Source>> {
        let op = instruction.op;
        let first = match op {
            IAddCarry => IntOp::Add,
            ISubBorrow => IntOp::Sub,
            _ => IntOp::MulLow,
        };
        let low = self.each_int::<2>(instruction, 0, first, false)?;
        let high = self.each(instruction, 0, |code, scalar, [a, b]| {
            let ty = scalar.int(op == SMulExtended)?;
            let sides = match op {
                IAddCarry => [integers::apply(code, IntOp::Add, ty, &[a, b]), a],
                ISubBorrow => [a, b],
                _ if ty.bits() >= 32 => return Ok(code.int(IntOp::MulHigh, ty, &[a, b])),
                _ => {
                    let [(a, wide), (b, _)] = [a, b].map(|source| integers::widen(code, source, ty));
                    let product = code.int(IntOp::MulLow, wide, &[a, b]);
                    return Ok(code.int(IntOp::Shr, wide, &[product, imm(ty.bits())]));
                }
            };
            let wraps = integers::compare(code, Relation::LT, ty, sides);
            Ok(code.select(wraps, constant(1, ty.bits()), constant(0, ty.bits())))
        })?;
        Ok([low, high].concat())
    }

    fn conversion(&mut self, instruction: &Instruction) -> Result<Vec<Source>> {
        let is_signed = matches!(instruction.op, ConvertFToS | ConvertSToF | SConvert);
        let to = self.result_type(instruction)?.scalar()?.number(is_signed)?;
        let asked = self.declared.decoration((instruction.result()?, None), Decoration::FPRoundingMode);
        let rounding =
            [Rounding::NearestEven, Rounding::Zero, Rounding::Up, Rounding::Down][asked.unwrap_or(0) as usize % 4];
        self.each(instruction, 0, |code, scalar, [value]| {
            Ok(match (scalar.number(is_signed)?, to) {
                (Type::Float(ty), Type::Int(_)) => Floats { code, ty }.convert(value, to, Rounding::Zero),
                (Type::Float(ty), Type::Float(_)) => Floats { code, ty }.convert(value, to, rounding),
                (Type::Int(from), Type::Int(to)) if to.bits() <= from.bits().min(32) => low(value),
                (from, _) => code.convert(value, from, to),
            })
        })
    }
}
