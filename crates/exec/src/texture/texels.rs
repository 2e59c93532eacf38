//! A texture's texels in memory.

use softwarp_ir::{Image, Narrowing, Swizzle, TexelFormat, Texture};
use softwarp_memory::event::RangeAccess;

use crate::access::range::CheckedRange;

pub struct Texels<'a> {
    pub texture: &'a Texture,
    pub format: TexelFormat,
    /// All its levels, as far as its allocation goes. A card lets a texture be described as larger.
    pub memory: CheckedRange,
    /// Present while an event is being made, with the lane that is sampling.
    pub ranges: Option<&'a mut RangeAccess>,
    pub lane: usize,
    /// The offset of the first texel that was read beyond `memory`.
    pub overrun: Option<u64>,
}

impl Texels<'_> {
    /// Whether a read gives floats.
    #[inline(always)]
    pub fn are_floats(&self) -> bool {
        self.format.has_floats()
    }

    /// `row` counts through slices and layers too.
    #[inline(always)]
    pub fn read(&mut self, level: &Image, column: u32, row: u64) -> [u32; 4] {
        let (start, bytes) = (level.address - self.texture.image.address, level.texel_bytes());
        let column = u64::from(column) * u64::from(bytes);
        let offset = start + row * level.row_bytes() + column;
        if !self.memory.holds(offset, bytes.into()) {
            self.overrun.get_or_insert(offset);
            return [0; 4];
        }
        if let Some(ranges) = &mut self.ranges {
            let mut texel = self.memory.describe(self.lane, offset, bytes.into());
            if level.pitch == 0 && level.size[1] > 0 {
                texel.physical = texel.physical - offset + start + tiled(level, column, row);
            }
            ranges.list.push(texel);
        }
        self.swizzled(self.at(offset))
    }

    /// The texel at an offset that is in its memory.
    #[inline(always)]
    pub fn at(&self, offset: u64) -> [u32; 4] {
        let mut raw = [0; 16];
        macro_rules! by_size {
            ($($bytes:literal)*) => {
                match self.format.bytes() {
                    $($bytes => self.memory.read(offset as usize, &mut raw[..$bytes]),)*
                    _ => self.memory.read(offset as usize, &mut raw),
                }
            };
        }
        by_size!(1 2 4 8);
        self.decode(u128::from_le_bytes(raw))
    }

    #[inline(always)]
    pub fn decode(&self, texel: u128) -> [u32; 4] {
        self.format.decode(texel, if self.texture.opaque { self.format.one() } else { 0 })
    }

    #[inline(always)]
    fn swizzled(&self, channels @ [red, green, blue, alpha]: [u32; 4]) -> [u32; 4] {
        let (swizzle, all) = (self.texture.swizzle, [red, green, blue, alpha, 0, self.format.one()]);
        if swizzle == Swizzle::default() { channels } else { swizzle.0.map(|channel| all[usize::from(channel)]) }
    }

    /// What integers read where there is no texel.
    pub fn outside(&self) -> [u32; 4] {
        if self.texture.is_bounded { self.swizzled(self.decode(0)) } else { [0; 4] }
    }

    /// The border's colour as the nearest texel of the format would read.
    pub fn border(&self) -> [u32; 4] {
        let (format, missing) = (self.format, self.decode(0));
        self.swizzled(std::array::from_fn(|channel| match (self.texture.border[channel], format.fields()[channel].1) {
            (_, 0) => missing[channel],
            (colour @ 0, _) | (colour, 32) => colour,
            (colour, bits) => format.widen(
                format.narrow(colour, bits, channel, Narrowing::Surface) & ((1 << bits) - 1),
                bits,
                channel,
            ),
        }))
    }
}

/// Where a card would keep a byte of an array, so that the caches see its locality in two dimensions. Tiles are eight
/// rows of 64 bytes, and a sector is two rows of 16.
fn tiled(level: &Image, column: u64, row: u64) -> u64 {
    let tile = row / 8 * level.row_bytes().div_ceil(64) + column / 64;
    512 * tile + column % 64 / 32 * 256 + row % 8 / 2 * 64 + column % 32 / 16 * 32 + row % 2 * 16 + column % 16
}
