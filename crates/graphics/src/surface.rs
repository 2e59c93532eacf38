//! The texels of one level of an image, as the fixed stages see them.

use ash::vk;
use softwarp_ir::{Image, TexelFormat};
use softwarp_memory::View;
use softwarp_runtime::device::{Device, DeviceError, Region, Result};

/// Its slices are layers, or those of a volume. Each has a plane for each sample, and nothing has any gap.
#[derive(Clone, Copy, Debug)]
pub struct Surface {
    pub address: u64,
    pub format: TexelFormat,
    pub size: [u32; 3],
    pub samples: u32,
}

/// A box of texels.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: [u32; 3],
    pub size: [u32; 3],
}

impl Block {
    pub fn of(area: vk::Rect2D, slices: std::ops::Range<u32>) -> Self {
        let (vk::Offset2D { x, y }, vk::Extent2D { width, height }) = (area.offset, area.extent);
        Self { start: [x as u32, y as u32, slices.start], size: [width, height, slices.len() as u32] }
    }

    pub fn is_within(&self, size: [u32; 3]) -> bool {
        (0..3).all(|axis| u64::from(self.start[axis]) + u64::from(self.size[axis]) <= size[axis].into())
    }

    pub fn texels(&self) -> u64 {
        self.size.into_iter().map(u64::from).product()
    }
}

impl Surface {
    /// A multisampled image has its samples in place of a depth.
    pub fn of(image: &Image, format: TexelFormat, samples: u32) -> Self {
        let [width, height, depth] = image.size.map(|size| size.max(1));
        let layer_bytes = image.row_bytes() * u64::from(height) * u64::from(depth);
        let address = image.address + u64::from(image.first_layer) * layer_bytes;
        Self { address, format, size: [width, height, image.layers.max(1) * depth / samples], samples }
    }

    pub fn whole(&self) -> Block {
        Block { start: [0; 3], size: self.size }
    }

    fn pitches(&self) -> [u64; 2] {
        let row = u64::from(self.size[0]) * u64::from(self.format.bytes());
        [row, row * u64::from(self.size[1])]
    }

    /// Fails unless the block lies inside it.
    pub fn region(&self, block @ Block { start, size }: Block) -> Result<Region> {
        if !block.is_within(self.size) {
            return Err(DeviceError::InvalidValue(format!(
                "{size:?} texels at {start:?} reach outside an image of {:?}",
                self.size
            )));
        }
        let ([x, y, z], [width, height, depth]) = (start.map(u64::from), size.map(u64::from));
        let (pitches @ [row, plane], bytes, samples) =
            (self.pitches(), u64::from(self.format.bytes()), u64::from(self.samples));
        Ok(Region::pitched(
            self.address + z * samples * plane + y * row + x * bytes,
            [width * bytes, height, depth * samples],
            pitches,
        ))
    }

    /// The surface that starts at one of its slices.
    pub fn from_slice(self, slice: u32) -> Self {
        let (slice, [width, height, slices]) = (slice.min(self.size[2]), self.size);
        let address = self.address + u64::from(slice) * u64::from(self.samples) * self.pitches()[1];
        Self { address, size: [width, height, slices - slice], ..self }
    }

    pub fn open(&self, device: &Device) -> Result<Texels> {
        let [row, plane] = self.pitches();
        let view = device.view(self.address, plane * u64::from(self.size[2]) * u64::from(self.samples))?;
        Ok(Texels {
            view,
            format: self.format,
            bytes: self.format.bytes() as usize,
            row: row as usize,
            plane: plane as usize,
        })
    }
}

pub struct Texels {
    pub view: View,
    pub format: TexelFormat,
    bytes: usize,
    row: usize,
    plane: usize,
}

impl Texels {
    /// `plane` counts through the samples of each slice.
    #[inline(always)]
    pub fn offset(&self, x: u32, y: u32, plane: u32) -> usize {
        plane as usize * self.plane + y as usize * self.row + x as usize * self.bytes
    }

    /// For texels of up to four bytes.
    #[inline(always)]
    pub fn load_word(&self, offset: usize) -> u32 {
        match self.bytes {
            1 => u8::from_le_bytes(self.view.load(offset)).into(),
            2 => u16::from_le_bytes(self.view.load(offset)).into(),
            _ => u32::from_le_bytes(self.view.load(offset)),
        }
    }

    #[inline(always)]
    pub fn store_word(&self, offset: usize, texel: u32) {
        match self.bytes {
            1 => self.view.write(offset, &[texel as u8]),
            2 => self.view.write(offset, &(texel as u16).to_le_bytes()),
            _ => self.view.write(offset, &texel.to_le_bytes()),
        }
    }

    #[inline(always)]
    pub fn load(&self, offset: usize) -> u128 {
        match self.bytes {
            8 => u64::from_le_bytes(self.view.load(offset)).into(),
            16 => u128::from_le_bytes(self.view.load(offset)),
            _ => self.load_word(offset).into(),
        }
    }

    #[inline(always)]
    pub fn store(&self, offset: usize, texel: u128) {
        match self.bytes {
            8 => self.view.write(offset, &(texel as u64).to_le_bytes()),
            16 => self.view.write(offset, &texel.to_le_bytes()),
            _ => self.store_word(offset, texel as u32),
        }
    }

    pub fn channels(&self, x: u32, y: u32, plane: u32) -> [u32; 4] {
        self.format.decode(self.load(self.offset(x, y, plane)), self.format.one())
    }
}
