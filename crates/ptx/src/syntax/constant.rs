//! Literals and constant expressions.

use super::token::Token;
use super::{Parser, Ty};
use crate::error::{Result, malformed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Int {
        bits: u64,
        unsigned: bool,
    },
    /// The exact bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

use Constant::*;

impl Constant {
    fn signed(bits: u64) -> Self {
        Int { bits, unsigned: false }
    }

    /// Its bits as a value of a type, if it can be one.
    pub fn bits_as(self, ty: Ty) -> Option<u64> {
        Some(match (self, ty) {
            (Int { bits, .. }, Ty::Pred) => (bits != 0).into(),
            (Int { .. }, Ty::F16 | Ty::Bf16 | Ty::F32 | Ty::F64) => return None,
            (Int { bits, .. }, _) => bits & u64::MAX >> 64u32.saturating_sub(ty.bits()),
            // `ptxas` does not widen a `0f` literal that is used as a double.
            (Single(bits), Ty::F32 | Ty::B32 | Ty::F64) => bits.into(),
            (Double(value), Ty::F32) => (value as f32).to_bits().into(),
            (Double(value), Ty::F64 | Ty::B64) => value.to_bits(),
            _ => return None,
        })
    }

    fn literal(text: &str) -> Option<Self> {
        let digits = text.strip_suffix('U').unwrap_or(text);
        let (radix, body) = match digits.as_bytes() {
            [b'0', b'f' | b'F', ..] if text.len() == 10 => return u32::from_str_radix(&text[2..], 16).ok().map(Single),
            [b'0', b'd' | b'D', ..] if text.len() == 18 => {
                return u64::from_str_radix(&text[2..], 16).ok().map(f64::from_bits).map(Double);
            }
            [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
            [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
            [b'0', _, ..] => (8, digits),
            _ => (10, digits),
        };
        let bits = u64::from_str_radix(body, radix).ok()?;
        Some(Int { bits, unsigned: digits.len() < text.len() || bits > i64::MAX as u64 })
    }

    fn unary(self, operator: u8) -> Option<Self> {
        Some(match (operator, self) {
            (b'+', _) => self,
            (b'-', Int { bits, unsigned }) => Int { bits: bits.wrapping_neg(), unsigned },
            (b'-', Single(bits)) => Single(bits ^ 1 << 31),
            (b'-', Double(value)) => Double(-value),
            (b'!', Int { bits, .. }) => Self::signed((bits == 0).into()),
            (b'~', Int { bits, .. }) => Int { bits: !bits, unsigned: true },
            _ => return None,
        })
    }

    fn binary(self, operator: &str, other: Self) -> Option<Self> {
        let order = match (self, other) {
            (Double(a), Double(b)) => a.partial_cmp(&b),
            (Int { bits: a, unsigned: false }, Int { bits: b, unsigned: false }) => Some((a as i64).cmp(&(b as i64))),
            (Int { bits: a, .. }, Int { bits: b, .. }) => Some(a.cmp(&b)),
            _ => return None,
        };
        let truth = |holds: bool| Self::signed(holds.into());
        Some(match (operator, self, other) {
            ("<", ..) => truth(order.is_some_and(|order| order.is_lt())),
            ("<=", ..) => truth(order.is_some_and(|order| order.is_le())),
            (">", ..) => truth(order.is_some_and(|order| order.is_gt())),
            (">=", ..) => truth(order.is_some_and(|order| order.is_ge())),
            ("==", ..) => truth(order.is_some_and(|order| order.is_eq())),
            ("!=", ..) => truth(!order.is_some_and(|order| order.is_eq())),
            ("+", Double(a), Double(b)) => Double(a + b),
            ("-", Double(a), Double(b)) => Double(a - b),
            ("*", Double(a), Double(b)) => Double(a * b),
            ("/", Double(a), Double(b)) => Double(a / b),
            (_, Int { bits: a, unsigned: first }, Int { bits: b, unsigned: second }) => {
                let unsigned = first || second;
                let (bits, unsigned) = match operator {
                    "+" => (a.wrapping_add(b), unsigned),
                    "-" => (a.wrapping_sub(b), unsigned),
                    "*" => (a.wrapping_mul(b), unsigned),
                    "/" if unsigned || b == 0 => (a.checked_div(b)?, true),
                    "/" => ((a as i64).wrapping_div(b as i64) as u64, false),
                    "%" => (a.checked_rem(b)?, false),
                    "<<" => (if b < 64 { a << b } else { 0 }, first),
                    ">>" if first => (if b < 64 { a >> b } else { 0 }, true),
                    ">>" => ((a as i64 >> b.min(63)) as u64, false),
                    "&" => (a & b, unsigned),
                    "|" => (a | b, unsigned),
                    "^" => (a ^ b, unsigned),
                    "&&" => ((a != 0 && b != 0).into(), false),
                    "||" => ((a != 0 || b != 0).into(), false),
                    _ => return None,
                };
                Int { bits, unsigned }
            }
            _ => return None,
        })
    }
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | "<=" | ">" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

pub(super) const WARP_SIZE_NAME: &str = "WARP_SZ";

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Result<Constant> {
        let at = self.at();
        let value = self.binary(1)?;
        if !self.eat(b'?') {
            return Ok(value);
        }
        let yes = self.nested(Self::constant)?;
        self.expect(b':')?;
        let no = self.nested(Self::constant)?;
        match (value, yes, no) {
            (Int { bits: test, .. }, Int { bits: a, unsigned: first }, Int { bits: b, unsigned: second }) => {
                Ok(Int { bits: if test != 0 { a } else { b }, unsigned: first || second })
            }
            (Int { bits: test, .. }, Double(_), Double(_)) => Ok(if test != 0 { yes } else { no }),
            _ => malformed(at, "`?:` takes an integer, and then two values of one type"),
        }
    }

    pub(super) fn integer(&mut self) -> Result<u64> {
        let at = self.at();
        match self.constant()? {
            Int { bits, .. } => Ok(bits),
            _ => malformed(at, "expected an integer"),
        }
    }

    /// A literal, where what follows could be mistaken for an operator.
    pub(super) fn count(&mut self) -> Result<u32> {
        let token = self.take(Token::Number, "a number")?;
        match Constant::literal(token.text) {
            Some(Int { bits, .. }) if bits <= u32::MAX.into() => Ok(bits as u32),
            _ => malformed(token.at, format!("`{}` is not an integer of 32 bits", token.text)),
        }
    }

    /// What is added to a symbol, if anything.
    pub(super) fn offset(&mut self) -> Result<i64> {
        if self.sees(b'+') || self.sees(b'-') { Ok(self.integer()? as i64) } else { Ok(0) }
    }

    fn binary(&mut self, weakest: u8) -> Result<Constant> {
        let mut left = self.unary()?;
        while let Some(strength) = precedence(self.text()).filter(|&strength| strength >= weakest) {
            let operator = self.advance();
            let right = self.nested(|parser| parser.binary(strength + 1))?;
            let Some(result) = left.binary(operator.text, right) else {
                return malformed(operator.at, format!("`{}` has no value for these constants", operator.text));
            };
            left = result;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        let (at, text) = (self.at(), self.text());
        let value = match self.token {
            Token::Number => (self.advance(), Constant::literal(text)).1,
            Token::Decimal => self.advance().text.parse().ok().map(Double),
            Token::Name if text == WARP_SIZE_NAME => (self.advance(), Some(Constant::signed(32))).1,
            Token::Mark(operator @ (b'+' | b'-' | b'!' | b'~')) => {
                self.advance();
                self.nested(Self::unary)?.unary(operator)
            }
            Token::Mark(b'(') => {
                self.advance();
                self.nested(Self::parenthesised)?
            }
            _ => return self.expected("a value"),
        };
        value.map_or_else(|| malformed(at, format!("`{}` is not a valid constant", self.since(at).text.trim())), Ok)
    }

    fn parenthesised(&mut self) -> Result<Option<Constant>> {
        let unsigned = self.eat_word(".u64");
        if unsigned || self.eat_word(".s64") {
            self.expect(b')')?;
            return Ok(if let Int { bits, .. } = self.unary()? { Some(Int { bits, unsigned }) } else { None });
        }
        let value = self.constant()?;
        self.expect(b')')?;
        Ok(Some(value))
    }
}
