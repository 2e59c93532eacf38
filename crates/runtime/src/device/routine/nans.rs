//! For `check --first-nan`: whether a routine's results are less finite than its operands.

use softwarp_check::Finiteness;
use softwarp_ir::FloatType;

use super::operands::Operand;

const PIECE_BYTES: u64 = 1 << 16;

/// That of its worst value. An operand of an unknown type counts as finite.
pub(super) fn finiteness(operand: &Operand) -> Finiteness {
    let (size, infinity): (usize, u64) = match operand.elements.floats {
        Some(FloatType::F16) => (2, 0x7c00),
        Some(FloatType::Bf16) => (2, 0x7f80),
        Some(FloatType::F32) => (4, f32::INFINITY.to_bits().into()),
        Some(FloatType::F64) => (8, f64::INFINITY.to_bits()),
        _ => return Finiteness::Finite,
    };
    let magnitude = |bytes: &[u8]| {
        bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte)) & u64::MAX >> (65 - 8 * size)
    };
    let (mut piece, mut largest) = (Vec::new(), 0);
    for range in operand.ranges() {
        for row in range.rows() {
            for start in (0..range.bytes).step_by(PIECE_BYTES as usize) {
                piece.resize(PIECE_BYTES.min(range.bytes - start) as usize, 0);
                operand.allocation.read(row + start, &mut piece);
                largest = piece.chunks_exact(size).map(magnitude).fold(largest, u64::max);
            }
        }
    }
    match largest.cmp(&infinity) {
        std::cmp::Ordering::Less => Finiteness::Finite,
        std::cmp::Ordering::Equal => Finiteness::Infinite,
        std::cmp::Ordering::Greater => Finiteness::Nan,
    }
}
