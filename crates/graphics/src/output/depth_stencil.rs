//! The stencil test and the depth test.

use ash::vk::{self, CompareOp, StencilOp};
use softwarp_ir::ChannelKind;
use wide::{CmpGt, f32x4};

use crate::each::Each;
use crate::raster::{Planes, Quad};
use crate::stages::sample_offset;
use crate::surface::Texels;
use crate::{DynamicState, FixedState};

pub struct DepthStencil {
    depth: Option<Depth>,
    stencil: Option<(Texels, [vk::StencilOpState; 2])>,
    samples: u32,
}

struct Depth {
    texels: Texels,
    compare: CompareOp,
    writes: bool,
    range: [f32; 2],
    /// What a depth of 1 is stored as, or 0 for a float. The bits of floats in that range compare as the floats do.
    unit: u32,
}

/// Its bits are those of less, equal and greater.
#[inline(always)]
fn holds(compare: CompareOp, a: u32, b: u32) -> bool {
    compare.as_raw() >> (u32::from(a >= b) + u32::from(a > b)) & 1 == 1
}

fn apply(op: StencilOp, old: u32, reference: u32) -> u32 {
    match op {
        StencilOp::ZERO => 0,
        StencilOp::REPLACE => reference,
        StencilOp::INCREMENT_AND_CLAMP => (old + 1).min(0xff),
        StencilOp::DECREMENT_AND_CLAMP => old.saturating_sub(1),
        StencilOp::INVERT => !old,
        StencilOp::INCREMENT_AND_WRAP => old + 1,
        StencilOp::DECREMENT_AND_WRAP => old.wrapping_sub(1),
        _ => old,
    }
}

impl Depth {
    /// This also makes NaN and -0 the least depth.
    #[inline(always)]
    fn clamp(&self, depths: f32x4) -> [f32; 4] {
        let [least, most] = self.range.each(f32x4::splat);
        depths.cmp_gt(least).blend(depths, least).fast_min(most).to_array()
    }

    #[inline(always)]
    fn test(&self, [x, y]: [u32; 2], sample: u32, depth: f32) -> bool {
        let (offset, bits) =
            (self.texels.offset(x, y, sample), if self.unit == 0 { i32::MAX as u32 } else { self.unit });
        let own = if self.unit == 0 { depth.to_bits() } else { (f64::from(depth) * f64::from(self.unit) + 0.5) as u32 };
        let passes = holds(self.compare, own & bits, self.texels.load_word(offset) & bits);
        if passes && self.writes {
            self.texels.store_word(offset, own);
        }
        passes
    }
}

impl DepthStencil {
    /// A test with no attachment always passes.
    pub fn new(state: &FixedState, dynamic: &DynamicState, depth: Option<Texels>, stencil: Option<Texels>) -> Self {
        let vk::Viewport { min_depth, max_depth, .. } = dynamic.viewport;
        let range = if state.clamps_depth { [min_depth.min(max_depth), min_depth.max(max_depth)] } else { [0.0, 1.0] };
        let depth = depth.zip(state.depth_test).map(|(texels, compare)| {
            let unit =
                if texels.format.kind == ChannelKind::Float { 0 } else { (1 << texels.format.fields()[0].1) - 1 };
            Depth { texels, compare, writes: state.writes_depth, range, unit }
        });
        Self {
            depth,
            stencil: stencil.filter(|_| state.tests_stencil).map(|texels| (texels, dynamic.stencil)),
            samples: state.samples,
        }
    }

    /// Whether it may change the depth, and the stencil.
    pub fn writes(&self) -> [bool; 2] {
        let changes = |side: &vk::StencilOpState| {
            side.write_mask & 0xff != 0 && [side.fail_op, side.pass_op, side.depth_fail_op] != [StencilOp::KEEP; 3]
        };
        [
            self.depth.as_ref().is_some_and(|depth| depth.writes),
            self.stencil.iter().flat_map(|(_, sides)| sides).any(changes),
        ]
    }

    /// Gives the coverage that passes. `depths` are the shader's own, for each pixel.
    #[inline(always)]
    pub fn test(&self, quad: Quad, planes: &Planes, depths: Option<[f32; 4]>) -> u16 {
        let mut coverage = quad.coverage;
        for sample in (0..self.samples).take_while(|_| self.depth.is_some() || self.stencil.is_some()) {
            let own = || planes.at(planes.depth, quad.places(sample_offset(sample, self.samples)));
            let depth = self.depth.as_ref().map(|depth| (depth, depth.clamp(depths.map_or_else(own, f32x4::from))));
            for bit in (Quad { coverage: quad.coverage & 0xf << (4 * sample), ..quad }).bits() {
                let (pixel, depth) = (quad.pixel(bit), depth.map(|(test, depths)| (test, depths[bit % 4])));
                let passes = match (&self.stencil, depth) {
                    (Some((texels, sides)), _) => {
                        test_stencil(texels, &sides[usize::from(!planes.is_front)], (pixel, sample), depth)
                    }
                    (None, Some((test, depth))) => test.test(pixel, sample, depth),
                    (None, None) => true,
                };
                coverage ^= u16::from(!passes) << bit;
            }
        }
        coverage
    }
}

/// It makes the depth test too, since that decides what becomes of the stencil.
fn test_stencil(
    texels: &Texels,
    side: &vk::StencilOpState,
    (pixel, sample): ([u32; 2], u32),
    depth: Option<(&Depth, f32)>,
) -> bool {
    let offset = texels.offset(pixel[0], pixel[1], sample);
    let (old, mask) = (texels.load_word(offset), side.compare_mask & 0xff);
    let (passes, op) = match holds(side.compare_op, side.reference & mask, old & mask) {
        false => (false, side.fail_op),
        true if depth.is_none_or(|(test, depth)| test.test(pixel, sample, depth)) => (true, side.pass_op),
        true => (false, side.depth_fail_op),
    };
    texels.store_word(offset, apply(op, old, side.reference) & side.write_mask | old & !side.write_mask);
    passes
}
