//! Integer operations. As in the interpreter, a result of 16 bits has anything above them.

use smallvec::smallvec;
use softwarp_codegen::{FloatOp, IntegerOp, Lanes, Mask, Precision, Vector};
use softwarp_ir::{IntOp, IntType, Relation, Rounding};

use super::float::on_doubles;
use super::lanes::{Pair, Translator, Words};

/// Extends the low `bits` to the whole word.
pub fn extend(word: Vector, bits: u32, signed: bool) -> Vector {
    let unused = 32 - bits.min(32);
    if signed { (word << unused).shift_right(word.splat(unused), true) } else { word & (u32::MAX >> unused) }
}

/// The high word of a pair that has this word's value.
pub fn high_word(word: Vector, signed: bool) -> Vector {
    if signed { word.shift_right(word.splat(31), true) } else { word.splat(0) }
}

fn reading(signed: bool) -> Lanes {
    if signed { Lanes::Signed } else { Lanes::Unsigned }
}

fn below<'a>(a: Vector<'a>, b: Vector<'a>) -> Mask<'a> {
    a.compare(Relation::LT, Lanes::Unsigned, b)
}

/// All ones where it is.
fn is_zero(word: Vector) -> Vector {
    word.compare(Relation::EQ, Lanes::Unsigned, word.splat(0)).ones()
}

/// Bit by bit, `yes` where `condition` is set.
fn pick<'a>(condition: Vector<'a>, yes: Vector<'a>, no: Vector<'a>) -> Vector<'a> {
    if yes == no { yes } else { condition & yes | condition.integer(IntegerOp::AndNot, no) }
}

pub fn add<'a>([a0, a1]: Pair<'a>, [b0, b1]: Pair<'a>) -> Pair<'a> {
    let low = a0 + b0;
    [low, a1 + b1 - below(low, a0).ones()]
}

fn subtract<'a>([a0, a1]: Pair<'a>, [b0, b1]: Pair<'a>) -> Pair<'a> {
    [a0 - b0, a1 - b1 + below(a0, b0).ones()]
}

pub fn multiply<'a>(a: Vector<'a>, b: Vector<'a>, signed: bool) -> Pair<'a> {
    [a * b, a.integer(IntegerOp::MulHigh { signed }, b)]
}

fn less<'a>([a0, a1]: Pair<'a>, [b0, b1]: Pair<'a>, signed: bool) -> Mask<'a> {
    a1.compare(Relation::LT, reading(signed), b1) | a1.compare(Relation::EQ, Lanes::Unsigned, b1) & below(a0, b0)
}

impl<'a> Translator<'a> {
    pub fn integer(&mut self, op: IntOp, ty: IntType, operands: [Pair<'a>; 4]) -> Option<Words<'a>> {
        if ty.bits() == 64 {
            return self.of_pairs(op, ty.signed(), operands).map(|pair| pair[..].into());
        }
        let ([a, b, c, d], signed) = (operands.map(|[low, _]| low), ty.signed());
        let [x, y] = [a, b].map(|word| extend(word, ty.bits(), signed));
        Some(smallvec![match op {
            IntOp::Add => a + b,
            IntOp::Sub => a - b,
            IntOp::MulLow => a * b,
            IntOp::MadLow => a * b + c,
            IntOp::Neg => a.splat(0) - a,
            IntOp::And => a & b,
            IntOp::Or => a | b,
            IntOp::Xor => a ^ b,
            IntOp::Not => !a,
            IntOp::Shl => a << b,
            IntOp::Shr => x.shift_right(b, signed),
            IntOp::Min => x.integer(IntegerOp::Min { signed }, y),
            IntOp::Max => x.integer(IntegerOp::Max { signed }, y),
            IntOp::Abs if signed => x.integer(IntegerOp::Max { signed }, x.splat(0) - x),
            IntOp::MulWide if ty.bits() == 16 => x * y,
            IntOp::MadWide if ty.bits() == 16 => x * y + c,
            IntOp::MulHigh if ty.bits() == 16 => (x * y) >> 16,
            _ if ty.bits() == 16 => return None,
            IntOp::Div => self.divide(a, b, signed) | is_zero(b),
            IntOp::Rem => (a - self.divide(a, b, signed) * b) | is_zero(b),
            IntOp::MulHigh => multiply(a, b, signed)[1],
            IntOp::MulWide => return Some(self.product(a, b, signed)[..].into()),
            IntOp::MadWide => {
                let product = self.product(a, b, signed);
                return Some(self.sum(product, operands[2])[..].into());
            }
            IntOp::AddCarry => {
                let (partial, sum) = (a + b, a + b + (c & 1));
                return Some(smallvec![sum, (below(partial, a) | below(sum, partial)).ones() & 1]);
            }
            IntOp::SubBorrow => {
                let (partial, difference) = (a - b, a - b - (c & 1));
                return Some(smallvec![difference, (below(a, b) | below(partial, difference)).ones() & 1]);
            }
            IntOp::Extract => {
                let unused = a.splat(32) - (c & 0xff).integer(IntegerOp::Min { signed: false }, a.splat(32));
                (a.shift_right(b & 0xff, signed) << unused).shift_right(unused, signed)
            }
            IntOp::Insert => pick(!(a.splat(!0) << (d & 0xff)) << (c & 0xff), a << (c & 0xff), b),
            IntOp::Logic3(table) => {
                let bit = |row: u8| a.splat(u32::from(table >> row & 1).wrapping_neg());
                let by_two = |row: u8| pick(b, pick(c, bit(row + 3), bit(row + 2)), pick(c, bit(row + 1), bit(row)));
                pick(a, by_two(4), by_two(0))
            }
            IntOp::Funnel { left, clamp } => {
                let amount = if clamp { c.integer(IntegerOp::Min { signed: false }, c.splat(32)) } else { c & 31 };
                let right = if left { a.splat(32) - amount } else { amount };
                b << (a.splat(32) - right) | a >> right
            }
            IntOp::PermuteBytes => {
                let selectors = c.word()?;
                let byte = |place: u32| {
                    let selector = selectors >> (4 * place);
                    let top = [a, b][selector as usize >> 2 & 1] << (8 * (!selector & 3));
                    (if selector & 8 == 0 { top } else { high_word(top, true) }) >> 24 << (8 * place)
                };
                byte(0) | byte(1) | byte(2) | byte(3)
            }
            IntOp::Dot4 { b_signed } => (0..4)
                .fold(c, |sum, byte| sum + extend(a >> (8 * byte), 8, signed) * extend(b >> (8 * byte), 8, b_signed)),
            _ => return None,
        }])
    }

    /// In double precision, whose rounding cannot carry a quotient of words past a whole number.
    fn divide(&self, a: Vector<'a>, b: Vector<'a>, signed: bool) -> Vector<'a> {
        /// The high word of 2^52, whose sum with a small whole number has that as its low word.
        const BIAS: u32 = 0x4330_0000;
        let negate_where = |word: Vector<'a>, ones: Vector<'a>| (word ^ ones) - ones;
        let [bias, _] = self.join([a.splat(0), a.splat(BIAS)]);
        let [x, y] = [a, b].map(|word| {
            let biased = self.join([negate_where(word, high_word(word, signed)), a.splat(BIAS)]);
            biased.map(|biased| on_doubles(FloatOp::Sub, biased, bias))
        });
        let quotients = [0, 1].map(|half| {
            let whole = on_doubles(FloatOp::Div, x[half], y[half]).float(
                FloatOp::Round,
                Precision::Double,
                Rounding::Down,
                &[],
            );
            on_doubles(FloatOp::Add, whole, bias)
        });
        negate_where(self.split(quotients)[0], high_word(a ^ b, signed))
    }

    fn of_pairs(&mut self, op: IntOp, signed: bool, [a, b, c, _]: [Pair<'a>; 4]) -> Option<Pair<'a>> {
        let ([a0, a1], [b0, b1]) = (a, b);
        let product = || [a0 * b0, multiply(a0, b0, false)[1] + a0 * b1 + a1 * b0];
        let first_if = |condition: Mask<'a>| [condition.select(a0, b0), condition.select(a1, b1)];
        Some(match op {
            IntOp::Add => self.sum(a, b),
            IntOp::Sub => subtract(a, b),
            IntOp::Neg => subtract([a0.splat(0); 2], a),
            IntOp::MulLow => product(),
            IntOp::MadLow => self.sum(product(), c),
            IntOp::And => [a0 & b0, a1 & b1],
            IntOp::Or => [a0 | b0, a1 | b1],
            IntOp::Xor => [a0 ^ b0, a1 ^ b1],
            IntOp::Not => [!a0, !a1],
            IntOp::Min => first_if(less(a, b, signed)),
            IntOp::Max => first_if(less(b, a, signed)),
            // An amount that is negative as a signed word shifts all bits out.
            IntOp::Shl => {
                let shifted = [a0 << b0, a1 << b0 | a0 >> (b0.splat(32) - b0) | a0 << (b0 - 32)];
                self.note_shift(a, b0, shifted);
                shifted
            }
            IntOp::Shr if !signed => [a0 >> b0 | a1 << (b0.splat(32) - b0) | a1 >> (b0 - 32), a1 >> b0],
            IntOp::Shr => {
                let small = a0 >> b0 | a1 << (b0.splat(32) - b0);
                [below(b0, b0.splat(32)).select(small, a1.shift_right(b0 - 32, true)), a1.shift_right(b0, true)]
            }
            _ => return None,
        })
    }

    pub fn compare_integers(&self, relation: Relation, ty: IntType, a: Pair<'a>, b: Pair<'a>) -> Option<Mask<'a>> {
        let (relation, signed) = (Relation(relation.0 & Relation::ORDERED.0), ty.signed());
        let equal = |word: usize| a[word].compare(Relation::EQ, Lanes::Unsigned, b[word]);
        Some(match relation {
            Relation(0) | Relation::ORDERED => return None,
            _ if ty.bits() < 64 => {
                extend(a[0], ty.bits(), signed).compare(relation, reading(signed), extend(b[0], ty.bits(), signed))
            }
            Relation::EQ => equal(0) & equal(1),
            Relation::NE => !(equal(0) & equal(1)),
            Relation::LT => less(a, b, signed),
            Relation::GE => !less(a, b, signed),
            Relation::GT => less(b, a, signed),
            _ => !less(b, a, signed),
        })
    }
}
