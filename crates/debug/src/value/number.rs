//! Arithmetic, with C's conversions.

use std::cmp::Ordering;

use softwarp_ir::FloatType;
use softwarp_ir::debug_info::Type;
use softwarp_report::expression::Binary;

use super::{Result, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// With its bytes, and whether it is signed.
    Integer(i128, u64, bool),
    /// With whether it is a double.
    Float(f64, bool),
}

impl Number {
    /// Wraps the value to its type.
    pub fn integer(value: i128, bytes: u64, is_signed: bool) -> Self {
        let spare = 128 - 8 * bytes.clamp(1, 16) as u32;
        let value = if is_signed { value << spare >> spare } else { ((value as u128) << spare >> spare) as i128 };
        Self::Integer(value, bytes, is_signed)
    }

    pub fn float(value: f64, is_double: bool) -> Self {
        Self::Float(if is_double { value } else { f64::from(value as f32) }, is_double)
    }

    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(value, ..) => value as f64,
            Self::Float(value, _) => value,
        }
    }

    pub fn as_integer(self) -> i128 {
        match self {
            Self::Integer(value, ..) => value,
            Self::Float(value, _) => value as i128,
        }
    }

    pub fn is_true(self) -> bool {
        self.as_float() != 0.0
    }

    /// Its bytes and whether it is unsigned, once it is at least an `int`.
    fn rank(self) -> (u64, bool) {
        match self {
            Self::Integer(_, bytes @ 4.., is_signed) => (bytes, !is_signed),
            _ => (4, false),
        }
    }

    pub fn apply(self, operator: Binary, other: Self) -> Result<Value> {
        let compared = |order: Option<Ordering>| {
            let holds = match operator {
                Binary::Less => order.is_some_and(Ordering::is_lt),
                Binary::LessOrEqual => order.is_some_and(Ordering::is_le),
                Binary::Greater => order.is_some_and(Ordering::is_gt),
                Binary::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
                Binary::Equal => order == Some(Ordering::Equal),
                Binary::NotEqual => order != Some(Ordering::Equal),
                _ => return Err("that operator needs integers".to_owned()),
            };
            Ok(Value::of(Type::Bool, holds.into()))
        };
        let (Self::Integer(left, ..), Self::Integer(right, ..)) = (self, other) else {
            let is_double = [self, other].iter().any(|number| matches!(number, Self::Float(_, true)));
            let [left, right] = [self, other].map(|number| Self::float(number.as_float(), is_double).as_float());
            let result = match operator {
                Binary::Multiply => left * right,
                Binary::Divide => left / right,
                Binary::Add => left + right,
                Binary::Subtract => left - right,
                _ => return compared(left.partial_cmp(&right)),
            };
            return Ok(Self::float(result, is_double).into());
        };
        let is_shift = matches!(operator, Binary::ShiftLeft | Binary::ShiftRight);
        let (bytes, is_unsigned) = if is_shift { self.rank() } else { self.rank().max(other.rank()) };
        let [left, right] = [left, right].map(|value| Self::integer(value, bytes, !is_unsigned).as_integer());
        let result = match operator {
            Binary::Multiply => left.wrapping_mul(right),
            Binary::Divide => left.checked_div(right).ok_or("division by zero")?,
            Binary::Remainder => left.checked_rem(right).ok_or("division by zero")?,
            Binary::Add => left.wrapping_add(right),
            Binary::Subtract => left.wrapping_sub(right),
            Binary::ShiftLeft => left.unbounded_shl(right as u32),
            Binary::ShiftRight => left.unbounded_shr(right as u32),
            Binary::BitAnd => left & right,
            Binary::BitXor => left ^ right,
            Binary::BitOr => left | right,
            _ => return compared(Some(left.cmp(&right))),
        };
        Ok(Self::integer(result, bytes, !is_unsigned).into())
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(value, bytes, is_signed) => Self::of(Type::Integer { bytes, is_signed }, value as u128),
            Number::Float(value, true) => Self::of(Type::Float(FloatType::F64), value.to_bits().into()),
            Number::Float(value, false) => Self::of(Type::Float(FloatType::F32), (value as f32).to_bits().into()),
        }
    }
}
