//! The identities that let a caller write an operation's general form, and still get the short code of a special one.

use smallvec::SmallVec;
use softwarp_ir::Relation;

use crate::op::{Class, Home, IntegerOp, Lanes, Logic, Op, ScalarOp, Shift};
use crate::routine::{Id, Node, Routine};

impl Routine {
    /// A simpler value that is the same. A constant comes second where the operation commutes.
    pub(crate) fn fold(&self, op: Op, class: Class, sources: &[Id]) -> Option<Id> {
        match (op, sources) {
            (Op::Scalar(op), _) => self.fold_scalar(op, sources),
            (Op::Integer(op), &[a, b]) => self.fold_integer(op, a, b),
            (Op::Shift(shift), &[a, b]) => Some(match (self.word_of(b)?, shift) {
                (amount @ ..32, _) => self.value(Op::ShiftBy(shift, amount as u8), class, &[a]),
                (_, Shift::RightSigned) => self.value(Op::ShiftBy(shift, 31), class, &[a]),
                _ => self.word(0),
            }),
            (Op::ShiftBy(_, 0), &[a]) => Some(a),
            (Op::ShiftBy(shift, amount), &[a]) => Some(self.constant(self.words_of(a)?.map(|word| match shift {
                Shift::Left => word << amount,
                Shift::Right => word >> amount,
                Shift::RightSigned => (word as i32 >> amount) as u32,
            }))),
            (Op::Compare(relation, lanes @ (Lanes::Signed | Lanes::Unsigned)), &[a, b]) => {
                self.fold_comparison(relation, lanes, a, b)
            }
            (Op::Logic(op), _) => self.fold_logic(op, sources),
            (Op::Select, &[mask, a, b]) => self.fold_select(mask, a, b),
            (Op::Ones, &[mask]) => Some(self.word(u32::from(self.flag_of(mask)?).wrapping_neg())),
            (Op::Bits, &[mask]) => Some(self.numeral(u64::from(self.flag_of(mask)?) * ((1 << self.width()) - 1))),
            (Op::Shuffle(indices), &[a, b]) => self.fold_shuffle(indices, [a, b]),
            (Op::Splat, &[a]) => Some(self.word(self.number_of(a)? as u32)),
            (Op::FirstLane, &[a]) => Some(self.numeral(self.words_of(a)?[0].into())),
            _ => None,
        }
    }

    fn word(&self, word: u32) -> Id {
        self.constant([word; _])
    }

    fn numeral(&self, number: u64) -> Id {
        self.value(Op::Number(number), Class::Scalar, &[])
    }

    fn fold_scalar(&self, op: ScalarOp, sources: &[Id]) -> Option<Id> {
        let (a, second) = (sources[0], sources.get(1).map_or(Some(0), |b| self.number_of(*b)));
        let (b, Node { op: inner, sources: inner_sources, .. }) = (second?, self.node(a));
        let Op::Number(a) = inner else {
            return match (op, b, inner) {
                (ScalarOp::Add | ScalarOp::Sub | ScalarOp::Or | ScalarOp::Shl(0) | ScalarOp::Shr(0), 0, _) => Some(a),
                (ScalarOp::And, 0, _) => Some(sources[1]),
                (ScalarOp::Mul, 1, _) | (ScalarOp::ZeroExtend, _, Op::FirstLane | Op::Lane) => Some(a),
                (ScalarOp::Add, _, Op::Scalar(ScalarOp::Add)) => {
                    let sum = self.numeral(self.number_of(inner_sources[1])?.wrapping_add(b));
                    Some(self.value(inner, Class::Scalar, &[inner_sources[0], sum]))
                }
                _ => None,
            };
        };
        Some(self.numeral(match op {
            ScalarOp::Add => a.wrapping_add(b),
            ScalarOp::Sub => a.wrapping_sub(b),
            ScalarOp::Mul => a.wrapping_mul(b),
            ScalarOp::And => a & b,
            ScalarOp::Or => a | b,
            ScalarOp::Positive => (a as i64).max(0) as u64,
            ScalarOp::Shl(amount) => a << amount,
            ScalarOp::Shr(amount) => a >> amount,
            ScalarOp::ZeroExtend => (a as u32).into(),
            ScalarOp::SignExtend => a as i32 as u64,
            ScalarOp::LowestBit => a.trailing_zeros().into(),
            ScalarOp::HighestBit => a.checked_ilog2()?.into(),
            ScalarOp::PopCount => a.count_ones().into(),
        }))
    }

    fn fold_integer(&self, op: IntegerOp, a: Id, b: Id) -> Option<Id> {
        use IntegerOp::*;
        let make = |op, sources: &[Id]| Some(self.value(op, Class::Vector, sources));
        if let (Some(a), Some(b)) = (self.words_of(a), self.words_of(b)) {
            return Some(self.constant(std::array::from_fn(|lane| evaluate(op, a[lane], b[lane]))));
        }
        if op == AndNot {
            return make(Op::Integer(And), &[b, self.word(!self.word_of(a)?)]);
        }
        match (op, self.word_of(b)?) {
            (Add | Sub | Or | Xor, 0) | (And, u32::MAX) => Some(a),
            (And | Mul | MulHigh { .. }, 0) | (Or, u32::MAX) => Some(b),
            (Sub, word) => make(Op::Integer(Add), &[a, self.word(word.wrapping_neg())]),
            (Mul, word) if word.is_power_of_two() => make(Op::ShiftBy(Shift::Left, word.ilog2() as u8), &[a]),
            (MulHigh { signed }, word @ ..0x8000_0000) if word.is_power_of_two() => {
                let shift = if signed { Shift::RightSigned } else { Shift::Right };
                make(Op::Shift(shift), &[a, self.word(32 - word.ilog2())])
            }
            (Add | And | Xor, word) => {
                let inner = Some(self.node(a)).filter(|inner| inner.op == Op::Integer(op))?.sources;
                make(Op::Integer(op), &[inner[0], self.word(evaluate(op, self.word_of(inner[1])?, word))])
            }
            _ => None,
        }
    }

    fn fold_comparison(&self, relation: Relation, lanes: Lanes, a: Id, b: Id) -> Option<Id> {
        let flip = u32::from(lanes == Lanes::Signed) << 31;
        let outcome = match (self.word_of(a), self.word_of(b)) {
            _ if a == b => Relation::EQ,
            (Some(a), Some(b)) if a ^ flip < b ^ flip => Relation::LT,
            (Some(_), Some(_)) => Relation::GT,
            // The carry of adding nothing.
            (_, Some(0)) if (relation, lanes) == (Relation::LT, Lanes::Unsigned) => Relation::GT,
            _ => return None,
        };
        Some(self.value(Op::Flag(relation.includes(outcome)), Class::Mask, &[]))
    }

    fn fold_logic(&self, op: Logic, sources: &[Id]) -> Option<Id> {
        let make = |op, sources: &[Id]| Some(self.value(op, Class::Mask, sources));
        let negated =
            |id| Some(self.node(id)).filter(|node| node.op == Op::Logic(Logic::Not)).map(|not| not.sources[0]);
        match (op, sources) {
            (Logic::Not, &[a]) => negated(a).or_else(|| make(Op::Flag(!self.flag_of(a)?), &[])),
            (Logic::And | Logic::Or, &[a, b]) if a == b => Some(a),
            (_, &[a, b]) => match (op, self.flag_of(b)) {
                (Logic::And, Some(true)) | (Logic::Or | Logic::Xor, Some(false)) => Some(a),
                (Logic::And, Some(false)) | (Logic::Or, Some(true)) => Some(b),
                (Logic::Xor, Some(true)) => make(Op::Logic(Logic::Not), &[a]),
                (Logic::And, None) => {
                    make(Op::Logic(Logic::AndNot), &negated(a).map(|a| [a, b]).or(negated(b).map(|b| [b, a]))?)
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn fold_select(&self, mask: Id, a: Id, b: Id) -> Option<Id> {
        match self.node(mask) {
            _ if a == b => Some(a),
            Node { op: Op::Flag(flag), .. } => Some(if flag { a } else { b }),
            Node { op: Op::Logic(Logic::Not), sources, .. } => {
                Some(self.value(Op::Select, Class::Vector, &[sources[0], b, a]))
            }
            _ => None,
        }
    }

    /// Looks through other shuffles, as splitting doubles into words and joining them again makes.
    fn fold_shuffle(&self, indices: Home, sources: [Id; 2]) -> Option<Id> {
        let width = self.width();
        let pick = |indices: Home, sources: &[Id], lane: usize| {
            let index = self.pool.borrow().get(indices)[lane] as usize;
            (sources[index / width], index % width)
        };
        let through = |(source, lane): (Id, usize)| match self.node(source) {
            Node { op: Op::Shuffle(indices), sources, .. } => pick(indices, &sources, lane),
            _ => (source, lane),
        };
        let direct: SmallVec<[_; 16]> = (0..width).map(|lane| pick(indices, &sources, lane)).collect();
        let origins: SmallVec<[_; 16]> = direct.iter().copied().map(through).collect();
        let two_sources = |picks: &[(Id, usize)]| {
            let (first, mut others) =
                (picks[0].0, picks.iter().map(|pick| pick.0).filter(|other| *other != picks[0].0));
            let second = others.next().unwrap_or(first);
            others.all(|other| other == second).then_some([first, second])
        };
        let (picks, [a, b]) =
            two_sources(&origins).map(|two| (&origins, two)).or(Some(&direct).zip(two_sources(&direct)))?;
        if let (Some(first), Some(second)) = (self.words_of(a), self.words_of(b)) {
            let word = |(source, lane): (Id, usize)| if source == a { first[lane] } else { second[lane] };
            return Some(self.constant(std::array::from_fn(|lane| word(picks[lane % width]))));
        }
        let is_uniform = self.node(a).op == Op::Splat;
        if a == b && (is_uniform || picks.iter().zip(0..).all(|(pick, lane)| pick.1 == lane)) {
            return Some(a);
        }
        let index = |lane: usize| picks.get(lane).map_or(0, |(source, lane)| usize::from(*source != a) * width + lane);
        let op = Op::Shuffle(self.pool.borrow_mut().add(std::array::from_fn(|lane| index(lane) as u32)));
        Some(self.intern(Node { op, class: Class::Vector, sources: [a, b][..].into(), only_if: None }).0)
    }
}

fn evaluate(op: IntegerOp, a: u32, b: u32) -> u32 {
    let value = |word: u32, signed| if signed { i64::from(word as i32) } else { word.into() };
    match op {
        IntegerOp::Add => a.wrapping_add(b),
        IntegerOp::Sub => a.wrapping_sub(b),
        IntegerOp::Mul => a.wrapping_mul(b),
        IntegerOp::And => a & b,
        IntegerOp::Or => a | b,
        IntegerOp::Xor => a ^ b,
        IntegerOp::AndNot => !a & b,
        IntegerOp::MulHigh { signed } => (value(a, signed).wrapping_mul(value(b, signed)) >> 32) as u32,
        IntegerOp::Min { signed } => value(a, signed).min(value(b, signed)) as u32,
        IntegerOp::Max { signed } => value(a, signed).max(value(b, signed)) as u32,
    }
}
