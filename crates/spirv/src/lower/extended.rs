//! `GLSL.std.450`.

use std::f64::consts::PI;

use rspirv::spirv::GlslStd450Op::{self, *};
use softwarp_ir::build::{constant, imm, low};
use softwarp_ir::{Alu, FloatMode, FloatType, IntOp, IntType, MathStep, Rounding, Source, Type};

use super::floats::Floats;
use super::{Lowering, integers};
use crate::error::{Result, ensure, unsupported};
use crate::module::Instruction;
use crate::types::int_type;

/// Before them come the set and the instruction's number.
const FIRST: usize = 2;

/// The factor between a normalised integer and its float.
fn unit(bits: u32, is_signed: bool) -> f64 {
    f64::from(u32::MAX >> (32 - bits) >> u32::from(is_signed))
}

/// From a word that holds a normalised integer of so many bits.
pub fn denormalize(floats: &mut Floats, field: Source, bits: u32, is_signed: bool) -> Source {
    let whole = floats.code.convert(field, Type::Int(IntType::S32), Type::Float(FloatType::F32));
    let value = floats.div(whole, floats.number(unit(bits, is_signed)));
    if is_signed { floats.max(value, floats.number(-1.0)) } else { value }
}

/// `None` if it is no elementary function of one float.
fn elementary(floats: &mut Floats, op: GlslStd450Op, x: Source) -> Option<Source> {
    let one = floats.number(1.0);
    Some(match op {
        Sin => floats.sin(x),
        Cos => floats.cos(x),
        Tan => {
            let (sine, cosine) = (floats.sin(x), floats.cos(x));
            floats.div(sine, cosine)
        }
        Asin | Acos => {
            let other = floats.cosine_of(x);
            if op == Asin { floats.atan2(x, other) } else { floats.atan2(other, x) }
        }
        Atan => floats.atan2(x, one),
        Sinh | Cosh => {
            let negated = floats.neg(x);
            let (up, down) = (floats.exp(x), floats.exp(negated));
            let twice = if op == Sinh { floats.sub(up, down) } else { floats.add(up, down) };
            floats.scale(twice, 0.5)
        }
        Tanh => {
            // Beyond 10 it is 1 in single precision, and the exponential would overflow.
            let near = floats.clamp(x, -10.0, 10.0);
            let twice = floats.scale(near, 2.0);
            let power = floats.exp(twice);
            let (above, below) = (floats.sub(power, one), floats.add(power, one));
            floats.div(above, below)
        }
        Asinh => {
            let size = floats.abs(x);
            let area = floats.area(size, 1.0);
            floats.with_sign_of(x, area)
        }
        Acosh => floats.area(x, -1.0),
        Atanh => {
            let (above, below) = (floats.add(one, x), floats.sub(one, x));
            let ratio = floats.div(above, below);
            let twice = floats.log(ratio);
            floats.scale(twice, 0.5)
        }
        Exp => floats.exp(x),
        Log => floats.log(x),
        Exp2 => floats.exp2(x),
        Log2 => floats.log2(x),
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn extended(&mut self, instruction: &Instruction) -> Result<()> {
        let op = instruction.choice(1, GlslStd450Op::from_u32)?;
        let mut rounded = |rounding| self.each_float(instruction, FIRST, |floats, [x]| floats.round(x, rounding));
        let parts = match op {
            Round | RoundEven => rounded(Rounding::NearestEven),
            Trunc => rounded(Rounding::Zero),
            Floor => rounded(Rounding::Down),
            Ceil => rounded(Rounding::Up),
            Fract => self.each_float(instruction, FIRST, |floats, [x]| {
                let whole = floats.round(x, Rounding::Down);
                floats.sub(x, whole)
            }),
            FAbs => self.each_float(instruction, FIRST, |floats, [x]| floats.abs(x)),
            FSign => self.each_float(instruction, FIRST, |floats, [x]| {
                let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|value| floats.number(value));
                let unless_positive = floats.if_less([x, zero], minus_one, x);
                floats.if_less([zero, x], one, unless_positive)
            }),
            Radians | Degrees => self.each_float(instruction, FIRST, |floats, [x]| {
                floats.scale(x, if op == Radians { PI / 180.0 } else { 180.0 / PI })
            }),
            Sqrt => self.each_float(instruction, FIRST, |floats, [x]| floats.sqrt(x)),
            InverseSqrt => self.each_float(instruction, FIRST, |floats, [x]| floats.rsqrt(x)),
            FMin | NMin => self.each_float(instruction, FIRST, |floats, [a, b]| floats.min(a, b)),
            FMax | NMax => self.each_float(instruction, FIRST, |floats, [a, b]| floats.max(a, b)),
            FClamp | NClamp => self.each_float(instruction, FIRST, |floats, [x, least, most]| {
                let raised = floats.max(x, least);
                floats.min(raised, most)
            }),
            Fma => self.each_float(instruction, FIRST, |floats, [a, b, c]| floats.fma(a, b, c)),
            FMix => self.each_float(instruction, FIRST, |floats, [x, y, share]| {
                let rest = floats.less_product(x, x, share);
                floats.fma(y, share, rest)
            }),
            Step => self.each_float(instruction, FIRST, |floats, [edge, x]| {
                floats.if_less([x, edge], floats.number(0.0), floats.number(1.0))
            }),
            SmoothStep => self.each_float(instruction, FIRST, |floats, [from, to, x]| {
                let (along, width) = (floats.sub(x, from), floats.sub(to, from));
                let share = floats.div(along, width);
                let share = floats.clamp(share, 0.0, 1.0);
                let (square, slope) =
                    (floats.mul(share, share), floats.fma(share, floats.number(-2.0), floats.number(3.0)));
                floats.mul(square, slope)
            }),
            Atan2 => self.in_single_precision(instruction, |floats, [y, x]| Some(floats.atan2(y, x))),
            Pow => self.in_single_precision(instruction, |floats, [x, y]| Some(floats.pow(x, y))),
            Ldexp => {
                let ty = self.operand(instruction, FIRST + 1)?.ty.scalar()?.int(true)?;
                self.each(instruction, FIRST, |code, scalar, [x, power]| {
                    let power = low(integers::widen(code, power, ty).0);
                    Ok(code.compute(
                        Alu::Math(MathStep::Ldexp, scalar.float()?, FloatMode::default()),
                        scalar.bits(),
                        &[x, power],
                    ))
                })
            }
            Modf | ModfStruct | Frexp | FrexpStruct => self.split(instruction, op),

            SAbs => self.each_int::<1>(instruction, FIRST, IntOp::Abs, true),
            UMin | SMin => self.each_int::<2>(instruction, FIRST, IntOp::Min, op == SMin),
            UMax | SMax => self.each_int::<2>(instruction, FIRST, IntOp::Max, op == SMax),
            UClamp | SClamp => self.each(instruction, FIRST, |code, scalar, [x, least, most]| {
                let ty = scalar.int(op == SClamp)?;
                let raised = integers::apply(code, IntOp::Max, ty, &[x, least]);
                Ok(integers::apply(code, IntOp::Min, ty, &[raised, most]))
            }),
            SSign => self.each(instruction, FIRST, |code, scalar, [x]| {
                let ty = scalar.int(true)?;
                let raised = integers::apply(code, IntOp::Max, ty, &[x, constant(u64::MAX, ty.bits())]);
                Ok(integers::apply(code, IntOp::Min, ty, &[raised, constant(1, ty.bits())]))
            }),
            FindILsb => self.each(instruction, FIRST, |code, scalar, [x]| {
                Ok(integers::lowest_bit(code, scalar.int(false)?.bits(), x))
            }),
            FindSMsb | FindUMsb => self.each(instruction, FIRST, |code, scalar, [x]| {
                Ok(integers::highest_bit(code, scalar.int(op == FindSMsb)?, x))
            }),

            PackSnorm4x8 | PackUnorm4x8 | PackSnorm2x16 | PackUnorm2x16 | PackHalf2x16 | PackDouble2x32 => {
                self.pack(instruction, op)
            }
            UnpackSnorm4x8 | UnpackUnorm4x8 | UnpackSnorm2x16 | UnpackUnorm2x16 | UnpackHalf2x16 | UnpackDouble2x32 => {
                self.unpack(instruction, op)
            }
            Determinant | MatrixInverse | Length | Distance | Cross | Normalize | FaceForward | Reflect | Refract => {
                self.geometry(instruction, op)
            }
            InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset => self.interpolate_at(instruction, op),
            _ => self.in_single_precision(instruction, |floats, [x]| elementary(floats, op, x)),
        }?;
        self.define(instruction, parts)
    }

    /// For the functions that take halves and singles only.
    fn in_single_precision<const N: usize>(
        &mut self,
        instruction: &Instruction,
        compute: impl Fn(&mut Floats, [Source; N]) -> Option<Source>,
    ) -> Result<Vec<Source>> {
        self.each(instruction, FIRST, |code, scalar, sources| {
            let [own, single] = [scalar.float()?, FloatType::F32].map(Type::Float);
            ensure(own.bits() < 64, "it takes no doubles")?;
            let sources = sources.map(|source| if own == single { source } else { code.convert(source, own, single) });
            let Some(result) = compute(&mut Floats::single(code), sources) else {
                return unsupported("this instruction");
            };
            Ok(if own == single { result } else { code.convert(result, single, own) })
        })
    }

    /// The second result goes through a pointer, or follows the first in a structure.
    fn split(&mut self, instruction: &Instruction, op: GlslStd450Op) -> Result<Vec<Source>> {
        let mut seconds = Vec::new();
        let firsts = self.each_float(instruction, FIRST, |floats, [x]| {
            if matches!(op, Modf | ModfStruct) {
                seconds.push(floats.round(x, Rounding::Zero));
                return floats.sub(x, seconds[seconds.len() - 1]);
            }
            let mut step =
                |step, bits| floats.code.compute(Alu::Math(step, floats.ty, FloatMode::default()), bits, &[x]);
            seconds.push(step(MathStep::Exponent, 32));
            step(MathStep::Mantissa, if x.hi.is_some() { 64 } else { 32 })
        })?;
        if matches!(op, ModfStruct | FrexpStruct) {
            return Ok([firsts, seconds].concat());
        }
        let pointer = self.pointer(instruction.word(FIRST + 1)?)?;
        self.store(&pointer, &seconds).map(|()| firsts)
    }

    fn pack(&mut self, instruction: &Instruction, op: GlslStd450Op) -> Result<Vec<Source>> {
        if op == PackDouble2x32 {
            return self.regroup(&self.operand(instruction, FIRST)?.parts, 32, 64);
        }
        let (bits, is_signed) = (
            if matches!(op, PackSnorm4x8 | PackUnorm4x8) { 8 } else { 16 },
            matches!(op, PackSnorm4x8 | PackSnorm2x16),
        );
        let fields = self.each_float(instruction, FIRST, |floats, [x]| {
            if op == PackHalf2x16 {
                return floats.convert(x, Type::Float(FloatType::F16), Rounding::NearestEven);
            }
            let x = floats.clamp(x, if is_signed { -1.0 } else { 0.0 }, 1.0);
            let scaled = floats.scale(x, unit(bits, is_signed));
            floats.convert(scaled, Type::Int(int_type(32, is_signed)), Rounding::NearestEven)
        })?;
        self.regroup(&fields, bits, 32)
    }

    fn unpack(&mut self, instruction: &Instruction, op: GlslStd450Op) -> Result<Vec<Source>> {
        let word = self.operand(instruction, FIRST)?.single()?;
        if op == UnpackDouble2x32 {
            return self.regroup(&[word], 64, 32);
        }
        let (bits, is_signed) = (
            if matches!(op, UnpackSnorm4x8 | UnpackUnorm4x8) { 8 } else { 16 },
            matches!(op, UnpackSnorm4x8 | UnpackSnorm2x16),
        );
        let component = |at: u32| match self.code.extract(word, at * bits, bits, is_signed) {
            half if op == UnpackHalf2x16 => {
                self.code.convert(half, Type::Float(FloatType::F16), Type::Float(FloatType::F32))
            }
            field => denormalize(&mut Floats::single(&mut self.code), field, bits, is_signed),
        };
        Ok((0..32 / bits).map(component).collect())
    }

    fn geometry(&mut self, instruction: &Instruction, op: GlslStd450Op) -> Result<Vec<Source>> {
        let operands = instruction.words_from(FIRST).iter().map(|id| self.value(*id)).collect::<Result<Vec<_>>>()?;
        let first = self.operand(instruction, FIRST)?;
        let (a, size, floats) =
            (&first.parts[..], first.ty.rows(), &mut Floats { code: &mut self.code, ty: first.ty.scalar()?.float()? });
        let [b, c] = [1, 2].map(|at| operands.get(at).map_or(&[][..], |operand| &operand.parts));
        let suits = match op {
            Determinant | MatrixInverse => a.len() == size * size && size > 1,
            Length | Normalize => true,
            Cross => a.len() == 3 && b.len() == 3,
            _ => a.len() == b.len() && (!c.is_empty() || matches!(op, Distance | Reflect)),
        };
        ensure(suits, "the sizes of its operands do not suit it")?;
        let (zero, one) = (floats.number(0.0), floats.number(1.0));
        let dot = |floats: &mut Floats, a: &[Source], b: &[Source]| floats.dot(a.iter().copied(), b);
        Ok(match op {
            Determinant => vec![floats.determinant(a, size)],
            MatrixInverse => {
                let adjugate = Vec::from_iter((0..a.len()).map(|at| floats.cofactor(a, size, [at % size, at / size])));
                let determinant = floats.dot(adjugate.iter().copied().step_by(size), &a[..size]);
                let factor = floats.div(one, determinant);
                adjugate.into_iter().map(|element| floats.mul(element, factor)).collect()
            }
            Length | Distance => {
                let vector =
                    if op == Length { a.to_vec() } else { a.iter().zip(b).map(|(a, b)| floats.sub(*a, *b)).collect() };
                let square = dot(floats, &vector, &vector);
                vec![if let [only] = vector[..] { floats.abs(only) } else { floats.sqrt(square) }]
            }
            Normalize => {
                let square = dot(floats, a, a);
                let factor = floats.rsqrt(square);
                a.iter().map(|component| floats.mul(*component, factor)).collect()
            }
            Cross => {
                let component = |(next, last): (usize, usize)| {
                    let (forward, back) = (floats.mul(a[next], b[last]), floats.mul(a[last], b[next]));
                    floats.sub(forward, back)
                };
                [(1, 2), (2, 0), (0, 1)].map(component).into()
            }
            FaceForward => {
                let facing = dot(floats, b, c);
                let sign = floats.if_less([facing, zero], one, floats.number(-1.0));
                a.iter().map(|component| floats.mul(*component, sign)).collect()
            }
            Reflect => {
                let along = dot(floats, a, b);
                let twice = floats.scale(along, 2.0);
                a.iter().zip(b).map(|(incident, normal)| floats.less_product(*incident, twice, *normal)).collect()
            }
            _ => {
                let own = Type::Float(operands[2].ty.scalar()?.float()?);
                let ratio = if own == Type::Float(floats.ty) {
                    c[0]
                } else {
                    floats.code.convert(c[0], own, Type::Float(floats.ty))
                };
                let (along, square) = (dot(floats, a, b), floats.mul(ratio, ratio));
                let across = floats.less_product(one, along, along);
                let rest = floats.less_product(one, square, across);
                let root = floats.sqrt(rest);
                let factor = floats.fma(ratio, along, root);
                let component = |(incident, normal): (&Source, &Source)| {
                    let bent = floats.mul(ratio, *incident);
                    let bent = floats.less_product(bent, factor, *normal);
                    floats.if_less([rest, zero], zero, bent)
                };
                a.iter().zip(b).map(component).collect()
            }
        })
    }
}

/// A sample's position along an axis, in pixels from the pixel's corner.
pub fn sample_position(floats: &mut Floats, sample: Source, axis: usize, samples: u32) -> Source {
    if samples == 1 {
        return floats.number(0.5);
    }
    let table =
        softwarp_ir::SAMPLE_POSITIONS.iter().rev().fold(0, |table, position| table << 8 | u32::from(position[axis]));
    let shift = floats.code.word(IntOp::Shl, &[sample, imm(3)]);
    let eighths = floats.code.word(IntOp::Extract, &[imm(table), shift, imm(8)]);
    let eighths = floats.code.convert(eighths, Type::Int(IntType::U32), Type::Float(FloatType::F32));
    floats.scale(eighths, 0.125)
}
