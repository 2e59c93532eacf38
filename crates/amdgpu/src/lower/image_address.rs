//! The address of an image instruction: two gradients if it has any, and then the coordinates, the layer and the level.
//!
//! Where the values fit in 16 bits, as constants often do, compilers pack two in a word. Each gradient and the
//! coordinates then start in a word of their own.

use softwarp_ir::{FloatMode, Relation, Source};

use super::emit::{HALF, SINGLE, imm};
use super::function::Lowering;
use super::{Attempt, UNSUPPORTED, registers};
use crate::isa::{ImageAccess, ImageOp, ImageShape, Level, Sampling};
use crate::texture_object::word;

pub struct ImageAddress<'a> {
    pub access: &'a ImageAccess,
    /// How many coordinates there are. RDNA's instruction says so. On GCN only the descriptor does, at run time.
    axes: Source,
    pub is_layered: bool,
    /// 0 or 2.
    pub gradients: u8,
    has_half_gradients: bool,
    has_floats: bool,
}

impl ImageAddress<'_> {
    /// The word in which a gradient starts. The coordinates start after the last.
    fn start_of(&self, gradient: u8, axes: u8) -> u8 {
        gradient * if self.has_half_gradients { axes.div_ceil(2) } else { axes }
    }

    fn register(&self, word: u8) -> Source {
        match (self.access.address.get(usize::from(word)), self.access.shape) {
            (Some(&number), _) => registers::vector(number).into(),
            (None, Some(_)) => imm(0),
            // GCN names only the first register, and the rest follow it.
            (None, None) => registers::vector((self.access.address[0] + u16::from(word)).min(255)).into(),
        }
    }
}

impl Lowering<'_> {
    pub fn image_address<'a>(&mut self, op: ImageOp, access: &'a ImageAccess) -> Attempt<ImageAddress<'a>> {
        let (axes, is_layered) = match access.shape {
            None => (self.descriptor_word(&access.resource, word::AXES)?, access.array),
            Some(ImageShape::D1) => (imm(1), false),
            Some(ImageShape::D2) => (imm(2), false),
            Some(ImageShape::D3) => (imm(3), false),
            Some(ImageShape::D1Array) => (imm(1), true),
            Some(ImageShape::D2Array) => (imm(2), true),
            Some(ImageShape::Cube | ImageShape::D2Multisample | ImageShape::D2MultisampleArray) => {
                return Err(UNSUPPORTED);
            }
        };
        let (gradients, has_half_gradients) = match op {
            // RDNA has opcodes for half gradients. On GCN they are as wide as the coordinates.
            ImageOp::Sample(Sampling { level: Level::Gradients { half, .. }, .. }) => {
                (2, half || access.half_address && !self.setting.is_rdna())
            }
            _ => (0, false),
        };
        let has_floats = matches!(op, ImageOp::Sample(_) | ImageOp::Gather(_));
        Ok(ImageAddress { access, axes, is_layered, gradients, has_half_gradients, has_floats })
    }

    /// A coordinate, the layer or the level. `index` gives its position among those from the number of axes, or `None`
    /// for a value of 0.
    pub fn coordinate(&mut self, address: &ImageAddress, index: impl Fn(u8) -> Option<u8>) -> Source {
        self.address_element(address, address.gradients, address.access.half_address, index)
    }

    /// It is 0 along an axis that the image lacks.
    pub fn gradient(&mut self, address: &ImageAddress, gradient: u8, axis: u8) -> Source {
        self.address_element(address, gradient, address.has_half_gradients, |axes| (axis < axes).then_some(axis))
    }

    fn address_element(
        &mut self,
        address: &ImageAddress,
        gradients_before: u8,
        is_half: bool,
        index: impl Fn(u8) -> Option<u8>,
    ) -> Source {
        let bits = if is_half { 16 } else { 32 };
        let first_bit =
            |axes| Some(32 * u32::from(address.start_of(gradients_before, axes)) + bits * u32::from(index(axes)?));
        let read = |this: &mut Self, axes: u8| {
            first_bit(axes).map_or(imm(0), |bit| this.field(address.register((bit / 32) as u8), bit % 32, bits, false))
        };
        let mut value = read(self, address.axes.constant().map_or(3, |axes| axes as u8));
        for axes in [2, 1] {
            if address.axes.constant().is_none() && first_bit(axes) != first_bit(3) {
                let (matches, other) = (self.is(address.axes, Relation::EQ, axes.into()), read(self, axes));
                value = self.select(matches, other, value);
            }
        }
        if is_half && address.has_floats { self.change_type(value, HALF, SINGLE, FloatMode::default()) } else { value }
    }
}
