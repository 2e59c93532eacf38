//! The factors that `wgmma` finds in shared memory.

use softwarp_ir::tensor_map::swizzle;
use softwarp_ir::{MatrixStorage, Space};
use softwarp_memory::event::AccessRange;

use super::regroup::transpose;
use crate::access::outside_shared_memory;
use crate::registers::{Row, Slot};
use crate::step::{Context, Outcome, Step};

const LINE_BYTES: u32 = 16;

pub struct Described {
    start: u32,
    leading_bytes: u32,
    stride_bytes: u32,
    /// Where the swizzle's pattern starts within 1,024 bytes.
    pattern_start: u32,
    swizzle_bits: u32,
    transposed: bool,
    lane: usize,
}

impl Described {
    #[inline(always)]
    pub fn new(context: &mut Context, held: MatrixStorage, slots: &[Slot], lane: usize) -> Option<Self> {
        let MatrixStorage::Shared { transposed } = held else { return None };
        let [descriptor] = context.registers.values(slots, lane);
        let bytes = |position: u32| (descriptor >> position & 0x3fff) as u32 * LINE_BYTES;
        Some(Self {
            start: bytes(0),
            leading_bytes: bytes(16),
            stride_bytes: bytes(32),
            pattern_start: (descriptor >> 49 & 7) as u32 * 128,
            swizzle_bits: [0, 3, 2, 1][(descriptor >> 62) as usize],
            transposed,
            lane,
        })
    }

    /// The tile at these places along M or N, and along K.
    #[inline(always)]
    pub fn read(&self, context: &mut Context, step: &Step, (across, along): (usize, usize), tile: &mut Row) -> Outcome {
        let (across, along, width) = (across as u32, along as u32, 1 << self.swizzle_bits);
        let beside = |place: u32| place % width * LINE_BYTES + place / width * self.leading_bytes;
        let first = self.start
            + match self.transposed && width > 1 {
                true => beside(across) + along * self.stride_bytes,
                false => across * self.stride_bytes + beside(along),
            };
        let memory = context.block.shared.as_slice();
        for (line, words) in (0..).zip(tile.0.as_chunks_mut::<4>().0) {
            let plain = first + line * width * LINE_BYTES;
            let address =
                swizzle(plain.wrapping_sub(self.pattern_start), self.swizzle_bits).wrapping_add(self.pattern_start);
            let Some(bytes) = memory.get(address as usize..).and_then(|rest| rest.first_chunk::<16>()) else {
                return Err(outside_shared_memory(context, step, self.lane, address, LINE_BYTES));
            };
            if let Some(ranges) = &mut context.block.ranges {
                ranges.list.push(AccessRange::new(self.lane, (Space::Shared, address.into()), LINE_BYTES.into()));
            }
            *words = std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
        }
        if self.transposed {
            *tile = transpose(tile);
        }
        Ok(())
    }
}
