//! Arithmetic and comparisons on singles and doubles.

use smallvec::smallvec;
use softwarp_codegen::{Convert, FloatOp as HostOp, IntegerOp, Lanes, Mask, Precision, Vector};
use softwarp_ir::scalar::approx::{EXP2_RANGE, EXP2_TAYLOR, ROUNDER, SUBNORMAL_SCALE};
use softwarp_ir::{Approx, Clamp, FloatMode, FloatOp, FloatType, Relation, Rounding};

use super::lanes::{Pair, Translator, Words};
use crate::step::Step;
use crate::vector::Gives;
use crate::vector::float::{INFINITY, NAN, SIGN};

/// The lower lanes and the upper ones.
pub type Doubles<'a> = [Vector<'a>; 2];

pub fn is_nan(single: Vector) -> Mask {
    single.compare(Relation::UNORDERED, Lanes::Singles, single)
}

pub fn nearest<'a>(op: HostOp, a: Vector<'a>, others: &[Vector<'a>]) -> Vector<'a> {
    a.float(op, Precision::Single, Rounding::NearestEven, others)
}

pub fn on_doubles<'a>(op: HostOp, a: Vector<'a>, b: Vector<'a>) -> Vector<'a> {
    a.float(op, Precision::Double, Rounding::NearestEven, &[b])
}

/// To [0, 1], with NaN as 0.
pub fn saturate(single: Vector) -> Vector {
    let at_most_one = single.integer(IntegerOp::Min { signed: false }, single.splat(1f32.to_bits()));
    single.compare(Relation::GT, Lanes::Singles, single.splat(0)).select(at_most_one, single.splat(0))
}

/// The host's operation and its count of sources, for one that rounds.
fn rounded(op: FloatOp) -> Option<(HostOp, usize)> {
    Some(match op {
        FloatOp::Add => (HostOp::Add, 2),
        FloatOp::Sub => (HostOp::Sub, 2),
        FloatOp::Mul => (HostOp::Mul, 2),
        FloatOp::Div => (HostOp::Div, 2),
        FloatOp::Fma => (HostOp::Fma, 3),
        FloatOp::Sqrt => (HostOp::Sqrt, 1),
        _ => return None,
    })
}

impl<'a> Translator<'a> {
    /// A single, for an operation to which one NaN is as good as another.
    pub fn single(&mut self, word: Vector<'a>, flush: bool) -> Vector<'a> {
        let single = self.raw.get(&word).copied().unwrap_or(word);
        if !flush || self.flushed.contains(&single) {
            return single;
        }
        let flushed =
            (single & INFINITY).compare(Relation::EQ, Lanes::Unsigned, single.splat(0)).select(single & SIGN, single);
        self.flushed.insert(flushed);
        flushed
    }

    /// It costs nothing if only [`Self::single`] uses the result.
    pub fn canonical(&mut self, single: Vector<'a>) -> Vector<'a> {
        let word = is_nan(single).select(single.splat(NAN), single);
        self.raw.insert(word, single);
        word
    }

    pub fn join(&self, [low, high]: Pair<'a>) -> Doubles<'a> {
        let width = self.routine.width();
        [0, width / 2].map(|first| low.shuffle(high, |word| word % 2 * width + first + word / 2))
    }

    pub fn split(&self, [lower, upper]: Doubles<'a>) -> Pair<'a> {
        [0, 1].map(|word| lower.shuffle(upper, |lane| 2 * lane + word))
    }

    fn compare_doubles(&self, relation: Relation, a: Doubles<'a>, b: Doubles<'a>) -> Mask<'a> {
        let [holds, _] = self.split([0, 1].map(|half| a[half].compare_doubles(relation, b[half])));
        holds.compare(Relation::LT, Lanes::Signed, holds.splat(0))
    }

    pub fn compare_floats(
        &mut self,
        relation: Relation,
        ty: FloatType,
        flush: bool,
        [a, b]: [Pair<'a>; 2],
    ) -> Option<Mask<'a>> {
        match ty {
            _ if relation.0 == 0 || relation.inverse().0 == 0 => None,
            FloatType::F32 => {
                Some(self.single(a[0], flush).compare(relation, Lanes::Singles, self.single(b[0], flush)))
            }
            FloatType::F64 if !flush => Some(self.compare_doubles(relation, self.join(a), self.join(b))),
            _ => None,
        }
    }

    pub fn float(
        &mut self,
        op: FloatOp,
        ty: FloatType,
        mode: FloatMode,
        step: &Step,
        operands: [Pair<'a>; 4],
    ) -> Option<Words<'a>> {
        let is_directed = matches!(mode.rounding, Rounding::Zero | Rounding::Down | Rounding::Up);
        let can_round = is_directed && rounded(op).is_some() && self.routine.target().has_directed_rounding();
        match ty {
            _ if mode.rounding != Rounding::NearestEven && !can_round => None,
            FloatType::F32 => Some(smallvec![self.of_singles(op, mode, step.gives, operands.map(|[low, _]| low))?]),
            FloatType::F64 if !mode.flush && mode.clamp == Clamp::None => {
                Some(self.of_doubles(op, mode.rounding, step, operands)?[..].into())
            }
            _ => None,
        }
    }

    fn of_singles(&mut self, op: FloatOp, mode: FloatMode, gives: Gives, words: [Vector<'a>; 4]) -> Option<Vector<'a>> {
        let is_basic = matches!(op, FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Fma | FloatOp::Neg);
        let passes_nan = gives == Gives::HostNan && is_basic && mode == FloatMode::default();
        let singles @ [a, b, ..] = if passes_nan { words } else { words.map(|word| self.single(word, mode.flush)) };
        let one = a.splat(1f32.to_bits());
        let result = match op {
            FloatOp::CopySign if mode == FloatMode::default() => return Some(words[0] & SIGN | words[1] & !SIGN),
            FloatOp::Neg => a ^ SIGN,
            FloatOp::Abs => a & !SIGN,
            FloatOp::Min { keep_nan: false, xor_sign: false } => extreme(a, b, false),
            FloatOp::Max { keep_nan: false, xor_sign: false } => extreme(a, b, true),
            FloatOp::Approx(Approx::Rcp) => nearest(HostOp::Div, one, &[a]),
            FloatOp::Approx(Approx::Exp2) => exp2(a),
            FloatOp::DivApprox => divide_approximately(a, b),
            FloatOp::Approx(Approx::Sqrt) => nearest(HostOp::Sqrt, a, &[]),
            FloatOp::Approx(Approx::Rsqrt) => nearest(HostOp::Div, one, &[nearest(HostOp::Sqrt, a, &[])]),
            _ => {
                let (op, count) = rounded(op)?;
                a.float(op, Precision::Single, mode.rounding, &singles[1..count])
            }
        };
        let is_root = matches!(op, FloatOp::Approx(Approx::Sqrt | Approx::Rsqrt));
        // No root is subnormal.
        let result = if mode.flush && !is_root { self.single(result, true) } else { result };
        match mode.clamp {
            Clamp::None if passes_nan || gives == Gives::AnyNan => Some(result),
            Clamp::None => Some(self.canonical(result)),
            Clamp::Saturate => Some(saturate(result)),
            Clamp::Relu | Clamp::Finite | Clamp::FiniteRelu => None,
        }
    }

    /// `ldexp`, by way of doubles, in which the product is exact.
    pub fn scale(&mut self, word: Vector<'a>, power: Vector<'a>, mode: FloatMode) -> Option<Vector<'a>> {
        let single = (mode.rounding == Rounding::NearestEven).then(|| self.single(word, mode.flush))?;
        let at_most = power.integer(IntegerOp::Min { signed: true }, word.splat(400));
        let power = at_most.integer(IntegerOp::Max { signed: true }, word.splat(-400i32 as u32));
        let factors = self.join([word.splat(0), (power + 1023) << 20]);
        let [lower, upper] = [0, 1].map(|half| {
            on_doubles(HostOp::Mul, single.convert(Convert::SingleToDouble { upper: half == 1 }), factors[half])
        });
        let scaled = self.single(lower.narrow(upper), mode.flush);
        Some(self.canonical(scaled))
    }

    fn of_doubles(&self, op: FloatOp, rounding: Rounding, step: &Step, pairs: [Pair<'a>; 4]) -> Option<Pair<'a>> {
        let ([[a0, a1], [b0, b1], ..], doubles) = (pairs, pairs.map(|pair| self.join(pair)));
        let is_nan = |doubles| self.compare_doubles(Relation::UNORDERED, doubles, doubles);
        let (op, count) = match op {
            FloatOp::Neg => return Some([a0, a1 ^ SIGN]),
            FloatOp::Abs => return Some([a0, is_nan(doubles[0]).select(a1, a1 & !SIGN)]),
            FloatOp::CopySign => return Some([b0, a1 & SIGN | b1 & !SIGN]),
            _ => rounded(op)?,
        };
        let result = [0, 1].map(|half| {
            let sources = doubles.map(|doubles| doubles[half]);
            sources[0].float(op, Precision::Double, rounding, &sources[1..count])
        });
        if !self.routine.target().passes_first_nan() {
            (is_nan(result) & self.active & self.guard(step)).exit_if_any();
        }
        Some(self.split(result))
    }
}

/// Passes over a NaN, and puts -0 below +0.
fn extreme<'a>(a: Vector<'a>, b: Vector<'a>, max: bool) -> Vector<'a> {
    let (first, tie) = if max { (Relation::GT, a & b) } else { (Relation::LT, a | b) };
    let unequal = (a.compare(first, Lanes::Singles, b) | is_nan(b)).select(a, b);
    a.compare(Relation::EQ, Lanes::Singles, b).select(tie, unequal)
}

/// As [`softwarp_ir::scalar::approx`] has it, step for step.
fn exp2(x: Vector) -> Vector {
    let constant = |value: f32| x.splat(value.to_bits());
    let [least, most] = EXP2_RANGE.map(constant);
    let x = x.compare(Relation::LT, Lanes::Singles, least).select(least, x);
    let x = x.compare(Relation::GT, Lanes::Singles, most).select(most, x);
    let shifted = nearest(HostOp::Add, x, &[constant(ROUNDER)]);
    let fraction = nearest(HostOp::Sub, x, &[nearest(HostOp::Sub, shifted, &[constant(ROUNDER)])]);
    let terms = EXP2_TAYLOR[1..].iter().copied().map(constant);
    let sum = terms.fold(constant(EXP2_TAYLOR[0]), |sum, term| nearest(HostOp::Fma, sum, &[fraction, term]));
    let whole = shifted - ROUNDER.to_bits();
    let half = whole.shift_right(x.splat(1), true);
    [half, whole - half].into_iter().fold(sum, |product, power| nearest(HostOp::Mul, product, &[(power + 127) << 23]))
}

/// As [`softwarp_ir::scalar::approx::divide`].
fn divide_approximately<'a>(a: Vector<'a>, b: Vector<'a>) -> Vector<'a> {
    let is_tiny = |single: Vector<'a>| (single & INFINITY).compare(Relation::EQ, Lanes::Unsigned, a.splat(0));
    let one = a.splat(1f32.to_bits());
    let scale = is_tiny(b).select(a.splat(SUBNORMAL_SCALE.to_bits()), one);
    let reciprocal = nearest(HostOp::Div, one, &[nearest(HostOp::Mul, b, &[scale])]);
    nearest(HostOp::Mul, nearest(HostOp::Mul, a, &[scale]), &[is_tiny(reciprocal).select(b & SIGN, reciprocal)])
}
