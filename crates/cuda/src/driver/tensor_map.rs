//! Tensor maps.

use softwarp_capi::abi::{In, Out};
use softwarp_capi::{Call, export};
use softwarp_ir::tensor_map::*;
use softwarp_runtime::platform::{Address, Error, Result, ensure};

use crate::attributes::since;

/// The map's number for each of the driver's types of element.
const ELEMENTS: [u64; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 11, 12, 13, 14, 15];
/// Elements of under a byte come from here on. They, and swizzles past 128 bytes' first, need compute capability 10.
const FIRST_NARROW: u32 = 13;
const FIRST_FLOAT: u32 = 6;
const MAX_BOX: u32 = 256;
const MAX_PIXELS: u32 = 1024;

export!(
    fn cuTensorMapEncodeTiled(
        call: Call,
        map: Out<[u8; BYTES]>,
        element: u32,
        rank: u32,
        address: Address,
        sizes: In<u64>,
        strides: In<u64>,
        sides: In<u32>,
        steps: In<u32>,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Result<()> {
        let mut made = Tensor { element, rank, address, sizes, strides, steps }
            .map(sides.get()?, [interleave, swizzle, promotion, fill])?;
        let sides = sides.all(rank as usize)?;
        ensure(sides.iter().all(|side| (1..=MAX_BOX).contains(side)))?;
        made.set(BOX, sides.into_iter().map(u64::from));
        store(call, map, made)
    }

    fn cuTensorMapEncodeIm2col(
        call: Call,
        map: Out<[u8; BYTES]>,
        element: u32,
        rank: u32,
        address: Address,
        sizes: In<u64>,
        strides: In<u64>,
        lower: In<i32>,
        upper: In<i32>,
        channels: u32,
        pixels: u32,
        steps: In<u32>,
        interleave: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Result<()> {
        let mut made = Tensor { element, rank, address, sizes, strides, steps }
            .map(channels, [interleave, swizzle, promotion, fill])?;
        ensure(rank >= 3 && (1..=MAX_BOX).contains(&channels) && (1..=MAX_PIXELS).contains(&pixels))?;
        // The corners share 16 bits.
        let reach = 1 << (16 / (rank - 2) - 1);
        for (field, corner) in [(LOWER, lower), (UPPER, upper)] {
            let corner = corner.all(rank as usize - 2)?;
            ensure(corner.iter().all(|offset| (-reach..reach).contains(offset)))?;
            made.set(field, corner.into_iter().map(|offset| offset as u64));
        }
        made.set(IM2COL, [1]);
        made.set(BOX, [channels, pixels].map(u64::from));
        store(call, map, made)
    }

    fn cuTensorMapEncodeIm2colWide(
        call: Call,
        map: Out<[u8; BYTES]>,
        element: u32,
        rank: u32,
        address: Address,
        sizes: In<u64>,
        strides: In<u64>,
        lower: i32,
        upper: i32,
        channels: u32,
        pixels: u32,
        steps: In<u32>,
        interleave: u32,
        mode: u32,
        swizzle: u32,
        promotion: u32,
        fill: u32,
    ) -> Result<()> {
        let mut made = Tensor { element, rank, address, sizes, strides, steps }
            .map(channels, [interleave, swizzle, promotion, fill])?;
        let has_pixels = mode == 1 || mode == 0 && (1..=MAX_PIXELS).contains(&pixels);
        ensure(rank >= 3 && (1..=MAX_BOX).contains(&channels) && has_pixels && (2..=4).contains(&swizzle))?;
        for (field, corner) in [(LOWER, lower), (UPPER, upper)] {
            made.set(field, [i16::try_from(corner).map_err(|_| Error::InvalidValue)? as u64]);
        }
        made.set(IM2COL, [2]);
        made.set(BOX, [channels, pixels].map(u64::from));
        store(call, map, made)
    }

    fn cuTensorMapReplaceAddress(call: Call, map: Out<[u8; BYTES]>, address: Address) -> Result<()> {
        let mut made = TensorMap(map.given().get()?);
        ensure(address.is_multiple_of(16))?;
        made.set(ADDRESS, [address]);
        store(call, map, made)
    }
);

fn store(call: Call, out: Out<[u8; BYTES]>, map: TensorMap) -> Result<()> {
    let is_blackwells =
        map.get(ELEMENT, 0) >= FIRST_NARROW.into() || map.get(ATOMICITY, 0) > 0 || map.get(IM2COL, 0) > 1;
    if since(call.primary(call.ordinal())?.gpu(), 9 + u32::from(is_blackwells)) {
        out.set(map.0)
    } else {
        Err(Error::NotSupported)
    }
}

struct Tensor {
    element: u32,
    rank: u32,
    address: Address,
    sizes: In<u64>,
    strides: In<u64>,
    steps: In<u32>,
}

impl Tensor {
    /// All but the box, whose rows have `row` elements.
    unsafe fn map(self, row: u32, [interleave, swizzle, promotion, fill]: [u32; 4]) -> Result<TensorMap> {
        let (rank, &element) = (self.rank as usize, ELEMENTS.get(self.element as usize).ok_or(Error::InvalidValue)?);
        let (global_bits, shared_bits) = element_bits(element).ok_or(Error::InvalidValue)?;
        ensure(
            (if interleave == 0 { 1 } else { 3 }..=MAX_RANK).contains(&rank)
                && interleave <= 2
                && swizzle <= 6
                && promotion <= 3,
        )?;
        let (swizzle, atomicity, is_padded) = (swizzle.min(3), swizzle.saturating_sub(3), global_bits != shared_bits);
        ensure(fill <= u32::from((FIRST_FLOAT..FIRST_NARROW).contains(&self.element)) && (!is_padded || row == 128))?;
        let (alignment, row_bytes) =
            (if interleave == 2 || is_padded { 32 } else { 16 }, row.saturating_mul(shared_bits) / 8);
        ensure(interleave != 0 || row_bytes % 16 == 0 && (swizzle == 0 || row_bytes <= 16 << swizzle))?;
        let (sizes, strides, steps) = (self.sizes.all(rank)?, self.strides.all(rank - 1)?, self.steps.all(rank)?);
        ensure(
            self.address.is_multiple_of(alignment)
                && strides.iter().all(|stride| stride % alignment == 0 && *stride < 1 << 40),
        )?;
        ensure(
            sizes.iter().all(|size| (1..=1 << 32).contains(size)) && steps.iter().all(|step| (1..=8).contains(step)),
        )?;
        ensure(sizes[0] % if is_padded { 128 } else { (8 / global_bits.min(8)).into() } == 0)?;
        let mut map = TensorMap([0; BYTES]);
        let fields = [
            (ADDRESS, self.address),
            (RANK, rank as u64 - 1),
            (ELEMENT, element),
            (INTERLEAVE, interleave.into()),
            (SWIZZLE, swizzle.into()),
            (ATOMICITY, atomicity.into()),
            (FILL, fill.into()),
        ];
        fields.into_iter().for_each(|(field, value)| map.set(field, [value]));
        map.set(SIZES, sizes);
        map.set(STRIDES, strides);
        map.set(STEPS, steps.into_iter().map(u64::from));
        Ok(map)
    }
}
