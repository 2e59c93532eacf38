//! IEEE 754 arithmetic in integers, for every format and rounding mode.

use crate::{FloatType, Rounding};

use super::low_bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// Unused bits below the fraction.
    padding_bits: u32,
    /// Without infinities, only the pattern of all ones is NaN.
    infinities: bool,
}

/// A number with no limit on its exponent. An inexact one has its lowest bit set, far below the
/// bits of any format, so that it rounds as the exact one would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Finite { negative: bool, significand: u128, exponent: i32 },
    Infinite { negative: bool },
    Nan,
}

use Number::{Finite, Infinite, Nan};

impl Format {
    /// Of each half, for a packed type.
    pub const fn of(ty: FloatType) -> Self {
        let (exponent_bits, fraction_bits, padding_bits) = match ty {
            FloatType::F16 | FloatType::F16x2 => (5, 10, 0),
            FloatType::Bf16 | FloatType::Bf16x2 => (8, 7, 0),
            FloatType::F32 => (8, 23, 0),
            FloatType::F64 => (11, 52, 0),
            FloatType::Tf32 => (8, 10, 13),
            FloatType::E4m3 => (4, 3, 0),
            FloatType::E5m2 => (5, 2, 0),
            FloatType::E2m1 | FloatType::E2m3 | FloatType::E3m2 | FloatType::Ue8m0 => {
                panic!("a microscaling format is not IEEE's")
            }
        };
        Self { exponent_bits, fraction_bits, padding_bits, infinities: !matches!(ty, FloatType::E4m3) }
    }

    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits + self.padding_bits)
    }

    pub const fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    /// NVIDIA's canonical NaN.
    pub const fn nan(self) -> u64 {
        low_bits(self.exponent_bits + self.fraction_bits) << self.padding_bits
    }

    /// The pattern after the largest finite number: infinity, or else NaN.
    pub const fn overflow(self) -> u64 {
        if self.infinities {
            low_bits(self.exponent_bits) << (self.fraction_bits + self.padding_bits)
        } else {
            self.nan()
        }
    }

    pub const fn largest(self) -> u64 {
        self.overflow() - (1 << self.padding_bits)
    }

    pub const fn smallest_normal(self) -> u64 {
        1 << (self.fraction_bits + self.padding_bits)
    }

    pub const fn one(self) -> u64 {
        low_bits(self.exponent_bits - 1) * self.smallest_normal()
    }

    pub const fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.overflow() || self.magnitude(bits) == self.nan()
    }

    pub const fn flush(self, bits: u64) -> u64 {
        if self.magnitude(bits) < self.smallest_normal() { bits & self.sign() } else { bits }
    }

    pub const fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    pub const fn padding_bits(self) -> u32 {
        self.padding_bits
    }

    /// The exponent of a subnormal's lowest bit.
    pub const fn lowest_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    pub fn unpack(self, bits: u64) -> Number {
        let negative = bits & self.sign() != 0;
        let magnitude = self.magnitude(bits) >> self.padding_bits;
        let binade = (magnitude >> self.fraction_bits).saturating_sub(1);
        match self.magnitude(bits) {
            _ if self.is_nan(bits) => Nan,
            pattern if pattern == self.overflow() => Infinite { negative },
            _ => Finite {
                negative,
                significand: (magnitude - (binade << self.fraction_bits)).into(),
                exponent: self.lowest_exponent() + binade as i32,
            },
        }
    }

    pub fn pack(self, number: Number, rounding: Rounding) -> u64 {
        let magnitude = match number {
            Nan => return self.nan(),
            Infinite { .. } => self.overflow(),
            Finite { significand: 0, .. } => 0,
            Finite { negative, significand, exponent } => {
                let lowest =
                    (exponent + significand.ilog2() as i32 - self.fraction_bits as i32).max(self.lowest_exponent());
                let rounded = shift_rounding(negative, significand, lowest - exponent, rounding);
                // A carry out of the significand lands in the exponent, where it belongs.
                let binade = (lowest - self.lowest_exponent()) as u128;
                let pattern = ((binade << self.fraction_bits) + rounded) << self.padding_bits;
                let stays_finite = matches!(
                    (rounding, negative),
                    (Rounding::Zero, _) | (Rounding::Down, false) | (Rounding::Up, true)
                );
                pattern.min(if stays_finite { self.largest() } else { self.overflow() }.into()) as u64
            }
        };
        magnitude | if number.is_negative() { self.sign() } else { 0 }
    }
}

/// A magnitude below 2^127, divided by 2^`shift`.
fn shift_rounding(negative: bool, magnitude: u128, shift: i32, rounding: Rounding) -> u128 {
    if shift <= 0 {
        return magnitude << -shift;
    }
    let shift = shift.min(128) as u32;
    let kept = magnitude.unbounded_shr(shift);
    let (lost, half) = (magnitude - kept.unbounded_shl(shift), 1 << (shift - 1));
    let up = match rounding {
        Rounding::NearestEven => lost > half || lost == half && kept & 1 == 1,
        Rounding::NearestAway => lost >= half,
        Rounding::Zero => false,
        Rounding::Down => negative && lost != 0,
        Rounding::Up => !negative && lost != 0,
    };
    kept + u128::from(up)
}

/// Moves the top bit to `position`.
fn normalize(significand: u128, exponent: i32, position: u32) -> (u128, i32) {
    let shift = position - significand.ilog2();
    (significand << shift, exponent - shift as i32)
}

impl Number {
    pub fn from_integer(value: i128) -> Self {
        Finite { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }
    }

    const fn zero(negative: bool) -> Self {
        Finite { negative, significand: 0, exponent: 0 }
    }

    fn is_zero(self) -> bool {
        matches!(self, Finite { significand: 0, .. })
    }

    fn is_negative(self) -> bool {
        matches!(self, Finite { negative: true, .. } | Infinite { negative: true })
    }

    pub fn round_to_whole(self, rounding: Rounding) -> Self {
        match self {
            Finite { negative, significand, exponent: exponent @ ..0 } => Finite {
                negative,
                significand: shift_rounding(negative, significand, -exponent, rounding),
                exponent: 0,
            },
            _ => self,
        }
    }

    /// A number outside the range of 64 bits gives one that is also outside it. NaN gives `None`.
    pub fn to_integer(self, rounding: Rounding) -> Option<i128> {
        let magnitude = match self.round_to_whole(rounding) {
            Nan => return None,
            Infinite { .. } => i128::MAX,
            Finite { significand, exponent, .. } => (significand << exponent.min(65)) as i128,
        };
        Some(if self.is_negative() { -magnitude } else { magnitude })
    }

    /// The operands are exact. `rounding` gives the sign of a sum that cancels.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let same_sign = self.is_negative() == other.is_negative();
        let cancelled = Self::zero(rounding == Rounding::Down);
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite { .. }, Infinite { .. }) if !same_sign => Nan,
            (infinite @ Infinite { .. }, _) | (_, infinite @ Infinite { .. }) => infinite,
            _ if self.is_zero() && other.is_zero() && !same_sign => cancelled,
            (Finite { significand: 0, .. }, rest) | (rest, Finite { significand: 0, .. }) => rest,
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => {
                let (a, b) = (normalize(a, a_exponent, 125), normalize(b, b_exponent, 125));
                let (large, small, negative) =
                    if (a.1, a.0) >= (b.1, b.0) { (a, b, self.is_negative()) } else { (b, a, other.is_negative()) };
                let shift = (large.1 - small.1).min(127);
                let aligned = small.0 >> shift | u128::from(small.0.trailing_zeros() < shift as u32);
                match if same_sign { large.0 + aligned } else { large.0 - aligned } {
                    0 => cancelled,
                    significand => Finite { negative, significand, exponent: large.1 },
                }
            }
        }
    }

    /// Times a power of two.
    pub fn scaled(self, power: i32) -> Self {
        match self {
            Finite { negative, significand, exponent } => Finite { negative, significand, exponent: exponent + power },
            _ => self,
        }
    }

    pub fn times(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => Finite { negative, significand: a * b, exponent: a_exponent + b_exponent },
            _ if self.is_zero() || other.is_zero() => Nan,
            _ => Infinite { negative },
        }
    }

    pub fn over(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) | (Infinite { .. }, Infinite { .. }) => Nan,
            _ if self.is_zero() && other.is_zero() => Nan,
            (Infinite { .. }, _) | (_, Finite { significand: 0, .. }) => Infinite { negative },
            (_, Infinite { .. }) | (Finite { significand: 0, .. }, _) => Self::zero(negative),
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => {
                let (a, a_exponent) = normalize(a, a_exponent, 125);
                Finite { negative, significand: (a / b) | u128::from(a % b != 0), exponent: a_exponent - b_exponent }
            }
        }
    }

    pub fn square_root(self) -> Self {
        match self {
            Finite { significand: 0, .. } | Infinite { negative: false } => self,
            Finite { negative: false, significand, exponent } => {
                let (square, exponent) = normalize(significand, exponent, 124);
                let (square, exponent) = (square << (exponent & 1), exponent >> 1);
                let root = square.isqrt();
                Finite { negative: false, significand: root | u128::from(root * root != square), exponent }
            }
            _ => Nan,
        }
    }
}
