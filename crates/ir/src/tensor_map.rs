//! The 128 bytes that describe a tensor to [`crate::Bulk`]. Programs treat them as opaque, so the layout is ours.

pub const BYTES: usize = 128;
pub const MAX_RANK: usize = 5;

/// What a box can have outside its tensor: a NaN in every floating-point type.
pub const NAN_FILLER: u16 = 0x7ff7;

/// Where a field starts, and the bytes of each of its entries.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    pub bytes: usize,
}

/// The eight bytes after it are left alone: CUTLASS clears a bit there.
pub const ADDRESS: Field = Field { offset: 0, bytes: 8 };
/// One less than the number of dimensions.
pub const RANK: Field = Field { offset: 16, bytes: 1 };
/// These five are numbered as for `tensormap.replace`.
pub const ELEMENT: Field = Field { offset: 17, bytes: 1 };
pub const INTERLEAVE: Field = Field { offset: 18, bytes: 1 };
pub const SWIZZLE: Field = Field { offset: 19, bytes: 1 };
pub const FILL: Field = Field { offset: 20, bytes: 1 };
pub const ATOMICITY: Field = Field { offset: 22, bytes: 1 };
/// 0 for tiles, 1 for `im2col`, and 2 for its wide mode.
pub const IM2COL: Field = Field { offset: 21, bytes: 1 };
/// In elements. 0 stands for 2^32.
pub const SIZES: Field = Field { offset: 24, bytes: 4 };
/// In bytes, from the second dimension on.
pub const STRIDES: Field = Field { offset: 48, bytes: 8 };
/// For `im2col`: the channels of a pixel, and then the pixels.
pub const BOX: Field = Field { offset: 80, bytes: 2 };
pub const STEPS: Field = Field { offset: 90, bytes: 1 };
/// Signed: how far the corners of `im2col`'s box lie from the tensor's.
pub const LOWER: Field = Field { offset: 96, bytes: 2 };
pub const UPPER: Field = Field { offset: 102, bytes: 2 };

#[derive(Clone, Copy)]
pub struct TensorMap(pub [u8; BYTES]);

impl TensorMap {
    pub fn get(&self, field: Field, index: usize) -> u64 {
        let bytes = &self.0[field.offset + index * field.bytes..][..field.bytes];
        bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub fn set(&mut self, field: Field, values: impl IntoIterator<Item = u64>) {
        for (entry, value) in self.0[field.offset..].chunks_mut(field.bytes).zip(values) {
            entry.copy_from_slice(&value.to_le_bytes()[..field.bytes]);
        }
    }
}

/// The type of an element, by its number in a map. Those of under a byte count as bytes.
pub fn element_type(number: u64) -> Option<crate::Type> {
    use crate::{FloatType::*, IntType::*, Type::*};
    let integers = [U8, U16, U32, S32, U64, S64].map(Int);
    let floats = [F16, F32, F32, F64, Bf16, Tf32, Tf32].map(Float);
    integers.into_iter().chain(floats).chain([Int(U8); 3]).nth(number as usize)
}

/// The bits that an element takes in global memory, and in shared memory.
pub fn element_bits(number: u64) -> Option<(u32, u32)> {
    match number {
        13 => Some((4, 4)),
        14 => Some((4, 8)),
        15 => Some((6, 8)),
        _ => element_type(number).map(|ty| (ty.bits(), ty.bits())),
    }
}

/// How pieces of each 128 bytes of shared memory change places, by the number of those 128.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Swizzle {
    /// A row has 2 to this power of pieces.
    pub bits: u8,
    /// A piece has `16 << atom` bytes.
    pub atom: u8,
}

impl Swizzle {
    /// For rows of `16 << bits` bytes, in pieces of 16.
    pub const fn of_rows(bits: u8) -> Self {
        Self { bits, atom: 0 }
    }

    pub const fn row_bytes(self) -> u32 {
        16 << (self.bits + self.atom)
    }

    /// Where a byte goes.
    #[inline(always)]
    pub const fn apply(self, address: u32) -> u32 {
        address ^ (address >> 7 & ((1 << self.bits) - 1)) << (4 + self.atom)
    }
}
