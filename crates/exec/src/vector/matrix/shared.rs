//! The matrices that `wgmma` and `tcgen05` find in shared memory, in lines of 16 bytes.

use softwarp_ir::tensor_map::Swizzle;
use softwarp_ir::{MatrixStorage, Space};
use softwarp_memory::event::AccessRange;

use super::regroup::transpose;
use crate::access::outside_shared_memory;
use crate::registers::{Row, Slot};
use crate::step::{Context, Outcome, Step};

pub const LINE_BYTES: u32 = 16;

#[derive(Clone, Copy)]
pub struct Descriptor {
    start: u32,
    leading_bytes: u32,
    stride_bytes: u32,
    /// Where the swizzle's pattern starts within 1,024 bytes.
    pattern_start: u32,
    swizzle: Swizzle,
}

impl Descriptor {
    #[inline(always)]
    fn of_wgmma(bits: u64) -> Self {
        let bytes = |position: u32| (bits >> position & 0x3fff) as u32 * LINE_BYTES;
        Self {
            start: bytes(0),
            leading_bytes: bytes(16),
            stride_bytes: bytes(32),
            pattern_start: (bits >> 49 & 7) as u32 * 128,
            swizzle: Swizzle::of_rows([0, 3, 2, 1][(bits >> 62) as usize]),
        }
    }

    /// Gives the rule that it breaks, if it is invalid.
    pub fn of_tcgen05(bits: u64) -> Result<Self, &'static str> {
        match (bits >> 61, bits >> 52 & 1) {
            (3 | 5 | 7, _) => Err("a matrix descriptor has no valid swizzling mode"),
            (_, 1) => Err("a matrix descriptor has an absolute leading dimension, which only sm_103a has"),
            (1, _) => Ok(Self { swizzle: Swizzle { bits: 2, atom: 1 }, ..Self::of_wgmma(bits) }),
            _ => Ok(Self::of_wgmma(bits)),
        }
    }

    /// The address of a line of a row of A, or of a column of B, where those are consecutive in memory.
    #[inline(always)]
    pub fn k_major(&self, row: u32, line: u32) -> u32 {
        self.swizzled(row / 8 * self.stride_bytes + row % 8 * self.swizzle.row_bytes() + self.beside(line))
    }

    /// The same in a transposed matrix, whose lines run across rows of A or columns of B.
    #[inline(always)]
    pub fn mn_major(&self, line: u32, k: u32) -> u32 {
        let (row_bytes, rows) = (self.swizzle.row_bytes(), 3 - self.swizzle.atom);
        let (atom, within) = (k >> rows, (k & ((1 << rows) - 1)) * row_bytes);
        self.swizzled(match row_bytes {
            LINE_BYTES => line * self.stride_bytes + atom * self.leading_bytes + within,
            _ => self.beside(line) + atom * self.stride_bytes + within,
        })
    }

    #[inline(always)]
    fn beside(&self, line: u32) -> u32 {
        let shift = self.swizzle.bits + self.swizzle.atom;
        (line & ((1 << shift) - 1)) * LINE_BYTES + (line >> shift) * self.leading_bytes
    }

    #[inline(always)]
    fn swizzled(&self, offset: u32) -> u32 {
        self.swizzle.apply((self.start + offset).wrapping_sub(self.pattern_start)).wrapping_add(self.pattern_start)
    }
}

/// A factor of `wgmma`.
pub struct Described {
    descriptor: Descriptor,
    transposed: bool,
    lane: usize,
}

impl Described {
    #[inline(always)]
    pub fn new(context: &mut Context, held: MatrixStorage, slots: &[Slot], lane: usize) -> Option<Self> {
        let MatrixStorage::Shared { transposed } = held else { return None };
        let [bits] = context.registers.values(slots, lane);
        Some(Self { descriptor: Descriptor::of_wgmma(bits), transposed, lane })
    }

    /// The tile at these places along M or N, and along K.
    #[inline(always)]
    pub fn read(&self, context: &mut Context, step: &Step, (across, along): (usize, usize), tile: &mut Row) -> Outcome {
        let (across, along, memory) = (across as u32, along as u32, context.block.shared.as_slice());
        for (line, words) in (0..8).zip(tile.0.as_chunks_mut::<4>().0) {
            let address = match self.transposed {
                true => self.descriptor.mn_major(across, 8 * along + line),
                false => self.descriptor.k_major(8 * across + line, along),
            };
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
