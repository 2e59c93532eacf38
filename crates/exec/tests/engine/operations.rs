//! Every ALU operation, and inputs that find its edges.

use fastrand::Rng;
use softwarp_ir::FloatType::*;
use softwarp_ir::IntType::*;
use softwarp_ir::scalar::low_bits;
use softwarp_ir::scalar::soft::Format;
use softwarp_ir::*;

pub const IEEE_ROUNDINGS: [Rounding; 4] = [Rounding::NearestEven, Rounding::Zero, Rounding::Down, Rounding::Up];
pub const INTEGERS: [IntType; 8] = [U8, S8, U16, S16, U32, S32, U64, S64];
const WORD: Option<Type> = Some(Type::Int(U32));
const MASK: Option<Type> = None;

/// An operation with the types of its results and its sources. `None` is a mask.
#[derive(Clone, Debug)]
pub struct Operation {
    pub alu: Alu,
    pub dests: Vec<Option<Type>>,
    pub sources: Vec<Option<Type>>,
}

pub fn all() -> Vec<Operation> {
    let mut all = Vec::new();
    let mut add =
        |alu, dests: &[_], sources: &[_]| all.push(Operation { alu, dests: dests.into(), sources: sources.into() });
    add(Alu::Copy, &[WORD], &[WORD]);
    add(Alu::Copy, &[MASK], &[MASK]);
    add(Alu::Select, &[WORD], &[WORD, WORD, MASK]);
    add(Alu::Mask(MaskOp::Not), &[MASK], &[MASK]);
    [MaskOp::And, MaskOp::Or, MaskOp::Xor].into_iter().for_each(|op| add(Alu::Mask(op), &[MASK], &[MASK, MASK]));
    integers(&mut add);
    floats(&mut add);
    math_steps(&mut add);

    let types = || INTEGERS.map(Type::Int).into_iter().chain([F16, Bf16, F32, F64].map(Type::Float));
    for (ty, relation) in
        types().filter(|ty| ty.bits() > 8).flat_map(|ty| (1..15).map(move |bits| (ty, Relation(bits))))
    {
        let is_float = matches!(ty, Type::Float(_));
        for flush in [false, true].into_iter().filter(|flush| is_float || !flush && relation.0 < 7) {
            add(Alu::Compare { relation, ty, flush }, &[MASK], &[Some(ty); 2]);
        }
    }
    for (from, to) in types().flat_map(|from| types().map(move |to| (from, to))) {
        for mode in modes(&[Clamp::None, Clamp::Saturate]) {
            for whole in [false, true].into_iter().filter(|whole| !whole || from == to && matches!(to, Type::Float(_)))
            {
                let result = if to.bits() < 32 { WORD } else { Some(to) };
                add(Alu::Convert(Conversion { from, to, mode, whole }), &[result], &[Some(from)]);
            }
        }
    }
    let clamps = [Clamp::None, Clamp::Relu, Clamp::Finite, Clamp::FiniteRelu];
    let narrow = [(F32, Tf32), (F32, E4m3), (F32, E5m2), (F32, F16), (F32, Bf16), (F16, E4m3), (F16, E5m2)];
    for (from, to) in narrow.into_iter().chain([(E4m3, F16), (E5m2, F16), (E4m3, F32)]) {
        for rounding in [Rounding::NearestEven, Rounding::NearestAway, Rounding::Zero] {
            for mode in clamps.map(|clamp| FloatMode { rounding, flush: false, clamp }) {
                let [from, to] = [from, to].map(Type::Float);
                add(Alu::Convert(Conversion { from, to, mode, whole: false }), &[WORD], &[Some(from)]);
            }
        }
    }
    all
}

type Add<'a> = &'a mut dyn FnMut(Alu, &[Option<Type>], &[Option<Type>]);

fn integers(add: Add) {
    use IntOp::*;
    for (index, &int) in INTEGERS.iter().enumerate().skip(2) {
        let (ty, wide) = (Some(Type::Int(int)), INTEGERS.get(index + 2).map(|wide| Type::Int(*wide)));
        let mut each = |ops: &[IntOp], dests: &[_], sources: &[_]| {
            ops.iter().for_each(|op| add(Alu::Int(*op, int), dests, sources))
        };
        each(&[Abs, Neg, Not], &[ty], &[ty]);
        each(
            &[Add, Sub, AddSaturate, SubSaturate, MulLow, MulHigh, Div, Rem, Min, Max, And, Or, Xor],
            &[ty],
            &[ty, ty],
        );
        each(&[MadLow], &[ty], &[ty, ty, ty]);
        each(&[Shl, Shr], &[ty], &[ty, WORD]);
        if wide.is_some() {
            each(&[MulWide], &[wide], &[ty, ty]);
            each(&[MadWide], &[wide], &[ty, ty, wide]);
        }
        if int.bits() >= 32 {
            each(&[AddCarry, SubBorrow], &[ty, WORD], &[ty, ty, WORD]);
            each(
                &[PopCount, LeadingZeros, FindHighest { as_shift: false }, FindHighest { as_shift: true }],
                &[WORD],
                &[ty],
            );
            each(&[Reverse], &[ty], &[ty]);
            each(&[Extract], &[ty], &[ty, WORD, WORD]);
            each(&[Insert], &[ty], &[ty, ty, WORD, WORD]);
        }
        if int.bits() == 32 {
            let mut ternary = vec![PermuteBytes, FindNthSet];
            ternary.extend([0x01, 0x1e, 0x80, 0x96, 0xca, 0xe8].map(Logic3));
            for [first, second] in [[false, false], [false, true], [true, false], [true, true]] {
                ternary.extend([
                    Funnel { left: first, clamp: second },
                    Dot4 { b_signed: first },
                    Dot2 { b_signed: first, high: second },
                ]);
            }
            each(&ternary, &[ty], &[ty; 3]);
        }
    }
}

fn modes(clamps: &[Clamp]) -> Vec<FloatMode> {
    let flushes = IEEE_ROUNDINGS.into_iter().flat_map(|rounding| [false, true].map(|flush| (rounding, flush)));
    flushes
        .flat_map(|(rounding, flush)| clamps.iter().map(move |&clamp| FloatMode { rounding, flush, clamp }))
        .collect()
}

fn floats(add: Add) {
    use FloatOp::*;
    use softwarp_ir::Approx::*;
    for float in [F16, Bf16, F16x2, Bf16x2, F32, F64] {
        let ty = Some(Type::Float(float));
        for mode in modes(&[Clamp::None]) {
            let mut each = |ops: &[FloatOp], arity: usize| {
                ops.iter().for_each(|op| add(Alu::Float(*op, float, mode), &[ty], &vec![ty; arity]))
            };
            each(&[FloatOp::Sqrt], 1);
            each(&[Add, Sub, Mul, Div], 2);
            each(&[Fma], 3);
            if mode.rounding == Rounding::NearestEven {
                each(&[Abs, Neg, Approx(Rcp), Approx(Rsqrt)], 1);
                each(&[CopySign], 2);
                for (keep_nan, xor_sign) in [(false, false), (true, false), (false, true)] {
                    each(&[Min { keep_nan, xor_sign }, Max { keep_nan, xor_sign }], 2);
                }
                if float == F32 {
                    each(&[softwarp_ir::Approx::Sqrt, Sin, Cos, Log2, Exp2, Tanh].map(Approx), 1);
                    each(&[DivApprox], 2);
                }
            }
        }
    }
}

fn math_steps(add: Add) {
    use MathStep::*;
    for (float, flush) in [(F32, false), (F32, true), (F64, false)] {
        let (ty, mode) = (Some(Type::Float(float)), FloatMode { flush, ..FloatMode::default() });
        let mut each = |step, dest, sources: &[_]| add(Alu::Math(step, float, mode), &[dest], sources);
        each(Ldexp, ty, &[ty, WORD]);
        each(Mantissa, ty, &[ty]);
        each(Exponent, WORD, &[ty]);
        each(Class, WORD, &[ty]);
        each(DivScale, ty, &[ty; 3]);
        each(DivRescales, WORD, &[ty; 2]);
        each(DivFma, ty, &[ty, ty, ty, WORD]);
        each(DivFixup, ty, &[ty; 3]);
    }
}

pub fn random_integer(random: &mut Rng) -> u64 {
    let magnitude = match random.u8(..6) {
        0 => random.u64(..4),
        1 => random.u64(..80),
        2 => (1u64 << [7, 8, 15, 16, 24, 31, 32, 53, 63][random.usize(..9)]).wrapping_add_signed(random.i64(-2..3)),
        3 => random.u64(..) >> random.u32(..64) << random.u32(..8),
        _ => random.u64(..),
    };
    if random.u8(..4) == 0 { magnitude.wrapping_neg() } else { magnitude }
}

/// Short fractions make ties and exact results common.
pub fn random_float(random: &mut Rng, ty: FloatType) -> u64 {
    if matches!(ty, F16x2 | Bf16x2) {
        let half = if ty == F16x2 { F16 } else { Bf16 };
        return random_float(random, half) << 16 | random_float(random, half);
    }
    let format = Format::of(ty);
    let (binade, fraction_bits) = (format.smallest_normal(), format.smallest_normal().ilog2());
    let (top, one) = (format.nan() / binade, format.one() / binade);
    let exponent = match random.u8(..12) {
        0 => random.u64(..2),
        1 => top - random.u64(..2),
        2 => one / 2 + random.u64(..3),
        3 | 4 => random.u64(..=top),
        5..=7 => one.saturating_add_signed(random.i64(-26..66)).min(top),
        _ => one + random.u64(..4) - 2,
    };
    let fraction = match random.u8(..6) {
        0 => 0,
        1 => random.u64(..3),
        2 => !random.u64(..3),
        3 | 4 => (random.u64(..) | 1) << random.u32(..fraction_bits),
        _ => random.u64(..),
    };
    (u64::from(random.bool()) * format.sign()) | (exponent * binade) | fraction & (binade - 1)
}

/// A narrow value comes with noise in the rest of its word.
pub fn random_value(random: &mut Rng, ty: Option<Type>) -> u64 {
    let Some(ty) = ty else { return random.bool().into() };
    let value = match ty {
        Type::Int(_) => random_integer(random),
        Type::Float(ty) => random_float(random, ty),
    };
    (value & low_bits(ty.bits()) | random.u64(..) & !low_bits(ty.bits())) & low_bits(ty.bits().max(32))
}
