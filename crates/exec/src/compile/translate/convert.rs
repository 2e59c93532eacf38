//! Conversions.

use smallvec::smallvec;
use softwarp_codegen::{Convert, FloatOp, IntegerOp, Lanes, Precision, Vector};
use softwarp_ir::{Clamp, Conversion, FloatMode, FloatType, IntType, Relation, Rounding, Type};

use super::float::{is_nan, nearest, on_doubles, saturate};
use super::int::{extend, high_word};
use super::lanes::{Pair, Translator, Words};
use crate::vector::float::SIGN;

const HALF_NAN: u32 = 0x7fff;
const TWO_TO_THE_31: f32 = 2_147_483_648.0;

impl<'a> Translator<'a> {
    pub fn convert(&mut self, Conversion { from, to, mode, whole }: Conversion, pair: Pair<'a>) -> Option<Words<'a>> {
        let (word, is_plain) = (pair[0], mode.clamp == Clamp::None);
        match (from, to) {
            _ if mode.rounding == Rounding::NearestAway => None,
            (Type::Int(from), Type::Int(to)) if is_plain && from.bits().min(to.bits()) < 64 => {
                let value = extend(extend(word, from.bits(), from.signed()), to.bits(), to.signed());
                Some(smallvec![value, high_word(value, from.signed())])
            }
            (Type::Int(from), Type::Float(to)) if is_plain && from.bits() < 64 => self.of_integer(from, to, mode, word),
            (Type::Float(FloatType::F32), Type::Int(to)) if to.bits() < 64 => {
                let whole = self.single(word, mode.flush).float(FloatOp::Round, Precision::Single, mode.rounding, &[]);
                Some(smallvec![to_integer(whole, to)])
            }
            (Type::Float(from), Type::Float(to)) => self.between_floats(from, to, mode, whole, pair),
            _ => None,
        }
    }

    fn of_integer(&self, from: IntType, to: FloatType, mode: FloatMode, word: Vector<'a>) -> Option<Words<'a>> {
        let (value, to_single) =
            (extend(word, from.bits(), from.signed()), |word: Vector<'a>| word.convert(Convert::IntToSingle));
        match to {
            FloatType::F64 => {
                let (flip, bias) =
                    if from == IntType::U32 { (SIGN, Some(f64::from(TWO_TO_THE_31).to_bits())) } else { (0, None) };
                let doubles = [false, true].map(|upper| {
                    let signed = (value ^ flip).convert(Convert::IntToDouble { upper });
                    let bias = bias.map(|bits| self.routine.by_lane(|word| (bits >> (32 * (word % 2))) as u32));
                    bias.map_or(signed, |bias| on_doubles(FloatOp::Add, signed, bias))
                });
                Some(self.split(doubles)[..].into())
            }
            _ if mode.rounding != Rounding::NearestEven => None,
            // Each half is exact, so there is one rounding.
            FloatType::F32 if from == IntType::U32 => {
                let others = [value.splat(65536f32.to_bits()), to_single(value & 0xffff)];
                Some(smallvec![nearest(FloatOp::Fma, to_single(value >> 16), &others)])
            }
            FloatType::F32 => Some(smallvec![to_single(value)]),
            _ => None,
        }
    }

    fn between_floats(
        &mut self,
        from: FloatType,
        to: FloatType,
        mode: FloatMode,
        whole: bool,
        pair: Pair<'a>,
    ) -> Option<Words<'a>> {
        use FloatType::{Bf16, F16, F32, F64};
        let (word, single) = (pair[0], self.single(pair[0], mode.flush));
        Some(smallvec![match (from, to, mode.clamp) {
            (F32, F32, Clamp::None) if whole => {
                self.canonical(single.float(FloatOp::Round, Precision::Single, mode.rounding, &[]))
            }
            _ if whole => return None,
            (F32, F32, Clamp::None) => self.canonical(single),
            (F32, F32, Clamp::Saturate) => saturate(single),
            _ if mode != FloatMode::default() => return None,
            (F32, F64, _) => {
                return Some(
                    self.split([false, true].map(|upper| word.convert(Convert::SingleToDouble { upper })))[..].into(),
                );
            }
            (F64, F32, _) => {
                let [lower, upper] = self.join(pair);
                lower.narrow(upper)
            }
            (F16, F32, _) => self.canonical(word.convert(Convert::HalfToSingle)),
            (Bf16, F32, _) => word << 16,
            (F32, F16, _) => is_nan(single).select(word.splat(HALF_NAN), single.convert(Convert::SingleToHalf)),
            (F32, Bf16, _) => is_nan(single).select(word.splat(HALF_NAN), (single + 0x7fff + (single >> 16 & 1)) >> 16),
            _ => return None,
        }])
    }
}

/// From a single that is a whole number. It saturates, and NaN gives 0.
fn to_integer(whole: Vector, to: IntType) -> Vector {
    let constant = |value: f32| whole.splat(value.to_bits());
    let from = |least: f32| whole.compare(Relation::GE, Lanes::Singles, constant(least));
    let (zero, direct) = (whole.splat(0), whole.convert(Convert::SingleToInt));
    if to == IntType::U32 {
        let large = nearest(FloatOp::Sub, whole, &[constant(TWO_TO_THE_31)]).convert(Convert::SingleToInt) ^ SIGN;
        let large = from(2.0 * TWO_TO_THE_31).select(whole.splat(u32::MAX), large);
        return from(TWO_TO_THE_31).select(large, from(0.0).select(direct, zero));
    }
    let word = is_nan(whole).select(zero, from(TWO_TO_THE_31).select(whole.splat(!SIGN), direct));
    if to == IntType::S32 {
        return word;
    }
    let max = u32::MAX >> (32 - to.bits() + u32::from(to.signed()));
    let at_most = word.integer(IntegerOp::Min { signed: true }, whole.splat(max));
    at_most.integer(IntegerOp::Max { signed: true }, whole.splat(if to.signed() { !max } else { 0 }))
}
