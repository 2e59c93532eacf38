//! Integer operations, computed without overflow in 128 bits and then cut to size.

use super::low_bits;
use crate::{IntOp, IntType};

/// The number that the low bits stand for.
pub fn value(ty: IntType, bits: u64) -> i128 {
    extend(bits, ty.bits(), ty.signed())
}

pub fn saturate(ty: IntType, value: i128) -> i128 {
    let max = i128::from(low_bits(ty.bits() - u32::from(ty.signed())));
    value.clamp(if ty.signed() { !max } else { 0 }, max)
}

/// A bit field's position or length. The ISA takes its low byte, but on cards the 64-bit forms take the whole word.
fn field_size(operand: u64, ty: IntType) -> u32 {
    if ty.bits() == 64 { operand as u32 } else { operand as u32 & 0xff }.min(64)
}

fn extend(bits: u64, width: u32, signed: bool) -> i128 {
    let unused = 64 - width;
    if signed { ((bits << unused) as i64 >> unused).into() } else { (bits & low_bits(width)).into() }
}

pub fn evaluate(op: IntOp, ty: IntType, [a, b, c, d]: [u64; 4]) -> [u64; 2] {
    let width = ty.bits();
    let (x, y) = (value(ty, a), value(ty, b));
    let unsigned = |bits| extend(bits, width, false);
    let with_carry = |sum: i128| [sum as u64 & low_bits(width), (sum >> width != 0).into()];
    let result = match op {
        IntOp::Add => x + y,
        IntOp::Sub => x - y,
        IntOp::AddSaturate => saturate(ty, x + y),
        IntOp::SubSaturate => saturate(ty, x - y),
        IntOp::AddCarry => return with_carry(unsigned(a) + unsigned(b) + i128::from(c & 1)),
        IntOp::SubBorrow => return with_carry(unsigned(a) - unsigned(b) - i128::from(c & 1)),
        IntOp::MulLow | IntOp::MulWide => x.wrapping_mul(y),
        IntOp::MulHigh => x.wrapping_mul(y) >> width,
        IntOp::MadLow | IntOp::MadWide => x.wrapping_mul(y).wrapping_add(c.into()),
        IntOp::Div => x.checked_div(y).unwrap_or(-1),
        IntOp::Rem => x.checked_rem(y).unwrap_or(-1),
        IntOp::Abs => x.abs(),
        IntOp::Neg => -x,
        IntOp::Min => x.min(y),
        IntOp::Max => x.max(y),
        IntOp::And => x & y,
        IntOp::Or => x | y,
        IntOp::Xor => x ^ y,
        IntOp::Not => !x,
        IntOp::Shl => x << (b as u32).min(width),
        IntOp::Shr => x >> (b as u32).min(width),
        IntOp::PopCount => unsigned(a).count_ones().into(),
        IntOp::LeadingZeros => (unsigned(a).leading_zeros() - (128 - width)).into(),
        IntOp::FindHighest { as_shift } => match x.max(!x).checked_ilog2() {
            Some(position) if as_shift => (width - 1 - position).into(),
            Some(position) => position.into(),
            None => u32::MAX.into(),
        },
        IntOp::FindNthSet => find_nth_set(a as u32, b as u32, c as i32).into(),
        IntOp::Reverse => (a.reverse_bits() >> (64 - width)).into(),
        IntOp::Extract => match (field_size(c, ty), (x >> field_size(b, ty)) as u64) {
            (0, _) => 0,
            (length, field) => extend(field, length, ty.signed()),
        },
        IntOp::Insert => {
            let position = field_size(c, ty);
            let field = i128::from(low_bits(field_size(d, ty))) << position;
            y & !field | x << position & field
        }
        IntOp::Logic3(table) => {
            let side = |row: u8, bit: u8, source: u64| if row & bit == 0 { !source } else { source };
            let rows = (0..8).filter(|row| table >> row & 1 == 1);
            rows.fold(0, |sum, row| sum | side(row, 4, a) & side(row, 2, b) & side(row, 1, c)).into()
        }
        IntOp::Funnel { left, clamp } => {
            let amount = if clamp { (c as u32).min(32) } else { c as u32 & 31 };
            (unsigned(b) << 32 | unsigned(a)) >> if left { 32 - amount } else { amount }
        }
        IntOp::PermuteBytes => {
            let bytes = (b << 32 | a & low_bits(32)).to_le_bytes();
            let selectors = [0, 4, 8, 12].map(|shift| (c >> shift) as usize);
            let pick = |selector: usize| (bytes[selector & 7] as i8 >> if selector & 8 == 0 { 0 } else { 7 }) as u8;
            u32::from_le_bytes(selectors.map(pick)).into()
        }
        IntOp::Dot4 { b_signed } => {
            let product = |i: u32| extend(a >> (8 * i), 8, ty.signed()) * extend(b >> (8 * i), 8, b_signed);
            (0..4).map(product).sum::<i128>() + i128::from(c)
        }
        IntOp::Dot2 { b_signed, high } => {
            let b = if high { b >> 16 } else { b };
            let product = |i: u32| extend(a >> (16 * i), 16, ty.signed()) * extend(b >> (8 * i), 8, b_signed);
            (0..2).map(product).sum::<i128>() + i128::from(c)
        }
    };
    let result_width = if matches!(op, IntOp::MulWide | IntOp::MadWide) { 2 * width } else { width };
    [result as u64 & low_bits(result_width), 0]
}

fn find_nth_set(mask: u32, base: u32, offset: i32) -> u32 {
    let set = |bit: &u32| mask >> bit & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(set),
        1.. => (base..32).filter(set).nth(skipped),
        _ => (0..=base).rev().filter(set).nth(skipped),
    };
    found.unwrap_or(u32::MAX)
}
