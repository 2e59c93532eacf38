//! The steps of AMD's division and maths library. Those that take a [`Format`] need no soft floats, so the vector
//! paths apply them to whole rows.

use super::low_bits;
use super::soft::{Format, Number};
use crate::{FloatMode, FloatType, MathStep, Rounding};

/// The first 1201 bits of the fraction of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

pub fn evaluate(step: MathStep, ty: FloatType, mode: FloatMode, [a, b, c, d]: [u64; 4]) -> u64 {
    let format = Format::of(ty);
    let flush = |bits: u64| if mode.flush { format.flush(bits) } else { bits };
    let [x, y, z] = [a, b, c].map(|source| source & low_bits(ty.bits()));
    match step {
        MathStep::Ldexp => {
            flush(format.pack(format.unpack(flush(x)).scaled((b as i32).clamp(-4096, 4096)), mode.rounding))
        }
        MathStep::Mantissa => frexp(format, flush(x)).0,
        MathStep::Exponent => (frexp(format, flush(x)).1 as u32).into(),
        MathStep::Class => class(format, x).into(),
        MathStep::DivScale => div_scale(format, x, y, z),
        MathStep::DivRescales => div_rescales(format, x, y).into(),
        MathStep::DivFma => flush(div_fma(format, mode.rounding, [x, y, z], d as u32 != 0)),
        MathStep::DivFixup => flush(div_fixup(format, x, flush(y), flush(z))),
        MathStep::TrigPreop => trig_preop(x, b as u32),
    }
}

/// With its bias.
#[inline(always)]
fn exponent(format: Format, bits: u64) -> i32 {
    (format.magnitude(bits) / format.smallest_normal()) as i32
}

#[inline(always)]
fn bias(format: Format) -> i32 {
    exponent(format, format.one())
}

#[inline(always)]
fn fraction_bits(format: Format) -> i32 {
    format.smallest_normal().ilog2() as i32
}

#[inline(always)]
pub fn frexp(format: Format, bits: u64) -> (u64, i32) {
    let (magnitude, unit) = (format.magnitude(bits), format.smallest_normal());
    if magnitude == 0 || magnitude > format.largest() {
        return (bits, 0);
    }
    let shift = magnitude.leading_zeros().saturating_sub(unit.leading_zeros());
    let mantissa = bits & format.sign() | (format.one() - unit) | (magnitude << shift) & (unit - 1);
    (mantissa, exponent(format, bits).max(1) - shift as i32 - bias(format) + 1)
}

#[inline(always)]
pub fn class(format: Format, bits: u64) -> u32 {
    let (magnitude, unit) = (format.magnitude(bits), format.smallest_normal());
    let rank = u32::from(magnitude > 0) + u32::from(magnitude >= unit) + u32::from(magnitude > format.largest());
    let ordered = if bits & format.sign() == 0 { 1 << 6 << rank } else { 1 << 5 >> rank };
    let nan = if bits & (unit / 2) == 0 { 1 } else { 2 };
    if magnitude > format.overflow() { nan } else { ordered }
}

/// The power of two that a division's operands are scaled by.
#[inline(always)]
fn div_power(format: Format) -> i32 {
    (bias(format) + 1).min(256) / 2
}

/// Whether the quotient is near the top of the range, and whether it is near the bottom. The manual's conditions are
/// on the quotient's value; these, on exponents, are the chips'.
#[inline(always)]
fn extremes(format: Format, denominator: u64, numerator: u64) -> (bool, bool) {
    let (gap, far) = (exponent(format, numerator) - exponent(format, denominator), (bias(format) + 1) / 4 * 3);
    (gap >= far, gap <= -far)
}

#[inline(always)]
pub fn div_rescales(format: Format, denominator: u64, numerator: u64) -> bool {
    let (huge, tiny) = extremes(format, denominator, numerator);
    (huge | tiny) & (format.magnitude(denominator) != 0) & (format.magnitude(numerator) != 0)
}

#[inline(always)]
pub fn div_scale(format: Format, value: u64, denominator: u64, numerator: u64) -> u64 {
    let ((huge, tiny), is_denominator) = (extremes(format, denominator, numerator), value == denominator);
    let direction = match exponent(format, denominator) {
        _ if huge => i32::from(is_denominator),
        0 => 1,
        top if top >= 2 * bias(format) - 1 => -i32::from(is_denominator | !tiny),
        _ if tiny => i32::from(!is_denominator),
        _ => i32::from(exponent(format, numerator) <= fraction_bits(format) + 1),
    };
    let power = format.one().wrapping_add_signed(i64::from(direction * div_power(format)) << fraction_bits(format));
    let scaled = if format == Format::of(FloatType::F64) {
        (f64::from_bits(value) * f64::from_bits(power)).to_bits()
    } else {
        (f32::from_bits(value as u32) * f32::from_bits(power as u32)).to_bits().into()
    };
    let undefined = (format.magnitude(denominator) == 0) | (format.magnitude(numerator) == 0) | format.is_nan(scaled);
    if undefined { format.nan() } else { scaled }
}

/// The scaled result is rounded once.
pub fn div_fma(format: Format, rounding: Rounding, [a, b, c]: [u64; 3], rescales: bool) -> u64 {
    let direction = if exponent(format, c) > bias(format) { 1 } else { -1 };
    let exact = format.unpack(a).times(format.unpack(b)).plus(format.unpack(c), rounding);
    format.pack(exact.scaled(i32::from(rescales) * direction * div_power(format)), rounding)
}

#[inline(always)]
pub fn div_fixup(format: Format, quotient: u64, denominator: u64, numerator: u64) -> u64 {
    let (infinity, quiet) = (format.overflow(), format.smallest_normal() / 2);
    let (below, above) = (format.magnitude(denominator), format.magnitude(numerator));
    let gap = exponent(format, numerator) - exponent(format, denominator);
    let magnitude = match () {
        () if (below == 0) | (above == infinity) => infinity,
        () if (below == infinity) | (above == 0) | (gap < -bias(format) - fraction_bits(format)) => 0,
        // A quotient that overflowed on its way is NaN.
        () => format.magnitude(quotient).min(infinity),
    };
    match () {
        () if above > infinity => numerator | quiet,
        () if below > infinity => denominator | quiet,
        () if (below == above) & ((below == 0) | (below == infinity)) => format.sign() | infinity | quiet,
        () => (denominator ^ numerator) & format.sign() | magnitude,
    }
}

fn trig_preop(argument: u64, segment: u32) -> u64 {
    let format = Format::of(FloatType::F64);
    let exponent = exponent(format, argument);
    let skipped = 53 * (segment & 31) as i32 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let significand = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64) >> (128 - 53);
    let exponent = -53 - skipped + if exponent >= 1968 { 128 } else { 0 };
    format.pack(Number::Finite { negative: false, significand, exponent }, Rounding::Zero)
}
