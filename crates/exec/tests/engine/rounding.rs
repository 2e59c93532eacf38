//! The scalar reference against LLVM's soft-float library, in every format and rounding mode.

use fastrand::Rng;
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use softwarp_ir::scalar::{evaluate, low_bits};
use softwarp_ir::*;

use crate::operations::{IEEE_ROUNDINGS, INTEGERS, random_float, random_integer};

const CASES: usize = 20_000;

fn modes() -> impl Iterator<Item = (FloatMode, Round)> {
    let rounds = [Round::NearestTiesToEven, Round::TowardZero, Round::TowardNegative, Round::TowardPositive];
    IEEE_ROUNDINGS.map(|rounding| FloatMode { rounding, ..FloatMode::default() }).into_iter().zip(rounds)
}

#[track_caller]
fn check<F: Float>(alu: Alu, sources: [u64; 3], wanted: F) {
    let got = evaluate(alu, [sources[0], sources[1], sources[2], 0])[0];
    let same = if wanted.is_nan() { F::from_bits(got.into()).is_nan() } else { u128::from(got) == wanted.to_bits() };
    assert!(same, "{alu:?} of {sources:x?} gave {got:#x}, not {:#x}", wanted.to_bits());
}

fn arithmetic<F: Float + FloatConvert<Quad>>(ty: FloatType) {
    let mut random = Rng::with_seed(2);
    for (mode, round) in modes() {
        for _ in 0..CASES {
            let mut sources = [0; 3].map(|_| random_float(&mut random, ty));
            let [a, b, mut c] = sources.map(|bits| F::from_bits(bits.into()));
            if random.u8(..4) == 0 {
                c = -(a * b).value;
                sources[2] = c.to_bits() as u64;
            }
            let alu = |op| Alu::Float(op, ty, mode);
            check(alu(FloatOp::Add), sources, a.add_r(b, round).value);
            check(alu(FloatOp::Sub), sources, a.sub_r(b, round).value);
            check(alu(FloatOp::Mul), sources, a.mul_r(b, round).value);
            check(alu(FloatOp::Div), sources, a.div_r(b, round).value);
            check(alu(FloatOp::Fma), sources, a.mul_add_r(b, c, round).value);

            // The library has no square root, so the result's neighbours are squared exactly.
            let root = F::from_bits(evaluate(alu(FloatOp::Sqrt), [sources[0], 0, 0, 0])[0].into());
            if !a.is_finite_non_zero() || a.is_negative() {
                check(alu(FloatOp::Sqrt), sources, if a.is_negative() && !a.is_zero() { F::NAN } else { a });
                continue;
            }
            let wide = |value: F| -> Quad { value.convert(&mut false).value };
            let square = |value: Quad| (value * value).value;
            let halfway = |other: F| square((wide(root) + wide(other)).value.scalbn(-1));
            let (below, above) = (root.next_down().value, root.next_up().value);
            let fits = match round {
                Round::NearestTiesToEven => halfway(below) < wide(a) && wide(a) < halfway(above),
                Round::TowardPositive => square(wide(below)) < wide(a) && wide(a) <= square(wide(root)),
                _ => square(wide(root)) <= wide(a) && wide(a) < square(wide(above)),
            };
            assert!(fits, "the root of {:#x} in {mode:?} is not {:#x}", sources[0], root.to_bits());
        }
    }
}

#[test]
fn arithmetic_rounds_as_ieee_754_says() {
    arithmetic::<Half>(FloatType::F16);
    arithmetic::<BFloat>(FloatType::Bf16);
    arithmetic::<Single>(FloatType::F32);
    arithmetic::<Double>(FloatType::F64);
}

fn between<A: FloatConvert<B>, B: Float>(from: FloatType, to: FloatType) {
    let mut random = Rng::with_seed(3);
    let eight_bits = to.bits() == 8;
    for (mode, round) in modes().take(if eight_bits { 1 } else { 4 }) {
        let mode = FloatMode { clamp: if eight_bits { Clamp::Finite } else { Clamp::None }, ..mode };
        let alu = Alu::Convert(Conversion { from: Type::Float(from), to: Type::Float(to), mode, whole: false });
        for _ in 0..CASES {
            let bits = random_float(&mut random, from);
            let source = A::from_bits(bits.into());
            let mut wanted = source.convert_r(round, &mut false).value;
            if eight_bits && !wanted.is_finite() && !source.is_nan() {
                wanted = if source.is_negative() { -B::largest() } else { B::largest() };
            }
            check(alu, [bits, 0, 0], wanted);
        }
    }
}

#[test]
fn conversions_between_floats_round_as_ieee_754_says() {
    use FloatType::*;
    between::<Double, Single>(F64, F32);
    between::<Double, Half>(F64, F16);
    between::<Double, BFloat>(F64, Bf16);
    between::<Single, Double>(F32, F64);
    between::<Single, Half>(F32, F16);
    between::<Single, BFloat>(F32, Bf16);
    between::<Half, BFloat>(F16, Bf16);
    between::<BFloat, Half>(Bf16, F16);
    between::<Half, Single>(F16, F32);
    between::<Single, Float8E4M3FN>(F32, E4m3);
    between::<Single, Float8E5M2>(F32, E5m2);
    between::<Float8E4M3FN, Half>(E4m3, F16);
    between::<Float8E5M2, Half>(E5m2, F16);
}

fn with_integers<F: Float>(float: FloatType) {
    let mut random = Rng::with_seed(4);
    for ((mode, round), int) in modes().flat_map(|mode| INTEGERS.map(|int| (mode, int))) {
        let convert = |from, to, whole| Alu::Convert(Conversion { from, to, mode, whole });
        let (int_type, float_type, unused) = (Type::Int(int), Type::Float(float), 64 - int.bits());
        for _ in 0..CASES / 8 {
            let bits = random_integer(&mut random) << unused;
            let value = if int.signed() { i128::from(bits as i64 >> unused) } else { (bits >> unused).into() };
            let wanted = F::from_i128_r(value, round).value;
            check(convert(int_type, float_type, false), [bits >> unused, 0, 0], wanted);

            let bits = random_float(&mut random, float);
            let source = F::from_bits(bits.into());
            let whole = if source.is_finite() && source.ilogb() < 60 {
                source.round_to_integral(round).value.copy_sign(source)
            } else {
                source
            };
            check(convert(float_type, float_type, true), [bits, 0, 0], whole);
            let max = i128::from(low_bits(int.bits() - u32::from(int.signed())));
            let wanted = whole.to_i128(128).value.clamp(if int.signed() { !max } else { 0 }, max);
            let got = evaluate(convert(float_type, int_type, false), [bits, 0, 0, 0])[0];
            assert!(
                source.is_nan() || got << unused == (wanted as u64) << unused,
                "{source} as {int:?} in {mode:?} gave {got:#x}"
            );
        }
    }
}

#[test]
fn conversions_with_integers_round_and_saturate() {
    with_integers::<Half>(FloatType::F16);
    with_integers::<BFloat>(FloatType::Bf16);
    with_integers::<Single>(FloatType::F32);
    with_integers::<Double>(FloatType::F64);
}
