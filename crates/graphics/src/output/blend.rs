//! Blending, and the writing of colours.

use ash::vk::{self, BlendFactor, BlendOp};
use softwarp_ir::{ChannelKind, Narrowing, Packing};
use softwarp_spirv::{Output, Outputs};
use wide::f32x4;

use crate::each::Each;
use crate::raster::Quad;
use crate::stages::OutputWords;
use crate::surface::Texels;

type Colour = [f32; 4];

pub struct ColourTarget {
    texels: Texels,
    slot: u16,
    second_slot: Option<u16>,
    blend: Option<vk::PipelineColorBlendAttachmentState>,
    constants: Colour,
    /// The bits of a texel that its write mask keeps as they are.
    kept: u128,
    /// What a fixed-point format clamps all colours to.
    range: [f32; 2],
    /// Its texels are four linear bytes, which have a quick path. Whether blue is first.
    bytes: Option<bool>,
}

impl ColourTarget {
    /// `None` if nothing is written.
    pub fn new(
        texels: Texels,
        (outputs, location): (&Outputs, u32),
        state: vk::PipelineColorBlendAttachmentState,
        constants: Colour,
    ) -> Option<Self> {
        let (format, slot) =
            (texels.format, outputs.slot(Output::Location(location)).filter(|_| !state.color_write_mask.is_empty())?);
        let is_masked = |(_, channel): &(_, u32)| state.color_write_mask.as_raw() >> channel & 1 == 0;
        let kept = format
            .fields()
            .into_iter()
            .zip(0..)
            .filter(is_masked)
            .fold(0, |kept, ((first, bits), _)| kept | ((1 << bits) - 1) << first);
        let range = match format.kind {
            ChannelKind::Float => [f32::NEG_INFINITY, f32::INFINITY],
            ChannelKind::Signed => [-1.0, 1.0],
            ChannelKind::Unsigned => [0.0, 1.0],
        };
        let is_bytes = (format.channels, format.channel_bytes, format.kind, format.is_normalized, format.is_srgb)
            == (4, 1, ChannelKind::Unsigned, true, false);
        Some(Self {
            texels,
            slot,
            second_slot: outputs.slot(Output::SecondSource),
            blend: Some(state).filter(|state| state.blend_enable != 0 && format.has_floats()),
            constants,
            kept,
            range,
            bytes: is_bytes.then_some(format.packing == Packing::BlueFirst),
        })
    }

    /// What each sample moves through the ROPs.
    pub fn traffic(&self) -> u64 {
        u64::from(self.texels.format.bytes()) << u32::from(self.blend.is_some())
    }

    /// The quad's invocations start at `first`.
    #[inline(always)]
    pub fn write(&self, quad: Quad, outputs: &OutputWords, first: u32) {
        for bit in quad.bits() {
            let ([x, y], invocation) = (quad.pixel(bit), first + bit as u32 % 4);
            let (offset, own) = (self.texels.offset(x, y, bit as u32 / 4), outputs.four(invocation, self.slot));
            if let (Some(is_blue_first), None, 0) = (self.bytes, &self.blend, self.kept) {
                self.texels.store_word(offset, to_bytes(own.each(f32::from_bits), is_blue_first));
            } else {
                self.combine(offset, own, self.second_slot.map_or([0; 4], |slot| outputs.four(invocation, slot)));
            }
        }
    }

    #[inline(never)]
    fn combine(&self, offset: usize, mut own: [u32; 4], second: [u32; 4]) {
        let (format, old) = (&self.texels.format, self.texels.load(offset));
        if let Some(state) = &self.blend {
            let destination = match self.bytes {
                Some(is_blue_first) => {
                    in_order((old as u32).to_le_bytes(), is_blue_first).each(|byte| f32::from(byte) / 255.0)
                }
                None => format.decode(old, format.one()).each(f32::from_bits),
            };
            let sources = [own.each(f32::from_bits), second.each(f32::from_bits), self.constants];
            own = blend(
                state,
                sources.each(|colour| colour.each(|value| value.clamp(self.range[0], self.range[1]))),
                destination,
            )
            .each(f32::to_bits);
        }
        let new = match self.bytes {
            Some(is_blue_first) => to_bytes(own.each(f32::from_bits), is_blue_first).into(),
            None => format.encode(own, Narrowing::Nearest),
        };
        self.texels.store(offset, new & !self.kept | old & self.kept);
    }
}

#[inline(always)]
fn in_order([a, b, c, d]: [u8; 4], is_blue_first: bool) -> [u8; 4] {
    if is_blue_first { [c, b, a, d] } else { [a, b, c, d] }
}

#[inline(always)]
fn to_bytes(colour: Colour, is_blue_first: bool) -> u32 {
    let scaled = f32x4::from(colour).max(f32x4::ZERO).fast_min(f32x4::ONE) * 255.0;
    u32::from_le_bytes(in_order(scaled.fast_round_int().to_array().each(|byte| byte as u8), is_blue_first))
}

#[inline(always)]
fn blend(
    state: &vk::PipelineColorBlendAttachmentState,
    [source, second, constant]: [Colour; 3],
    destination: Colour,
) -> Colour {
    let factor = |factor: BlendFactor| {
        use BlendFactor as Factor;
        let (colour, is_inverse) = match factor {
            Factor::SRC_COLOR | Factor::ONE_MINUS_SRC_COLOR => (source, factor != Factor::SRC_COLOR),
            Factor::DST_COLOR | Factor::ONE_MINUS_DST_COLOR => (destination, factor != Factor::DST_COLOR),
            Factor::SRC_ALPHA | Factor::ONE_MINUS_SRC_ALPHA => ([source[3]; 4], factor != Factor::SRC_ALPHA),
            Factor::DST_ALPHA | Factor::ONE_MINUS_DST_ALPHA => ([destination[3]; 4], factor != Factor::DST_ALPHA),
            Factor::CONSTANT_COLOR | Factor::ONE_MINUS_CONSTANT_COLOR => (constant, factor != Factor::CONSTANT_COLOR),
            Factor::CONSTANT_ALPHA | Factor::ONE_MINUS_CONSTANT_ALPHA => {
                ([constant[3]; 4], factor != Factor::CONSTANT_ALPHA)
            }
            Factor::SRC1_COLOR | Factor::ONE_MINUS_SRC1_COLOR => (second, factor != Factor::SRC1_COLOR),
            Factor::SRC1_ALPHA | Factor::ONE_MINUS_SRC1_ALPHA => ([second[3]; 4], factor != Factor::SRC1_ALPHA),
            Factor::SRC_ALPHA_SATURATE => {
                let share = source[3].min(1.0 - destination[3]);
                ([share, share, share, 1.0], false)
            }
            _ => ([0.0; 4], factor == Factor::ONE),
        };
        if is_inverse { colour.each(|value| 1.0 - value) } else { colour }
    };
    let apply = |op: BlendOp, factors: [BlendFactor; 2]| -> Colour {
        let [own, old] = factors.each(factor);
        let (own, old) = (|at: usize| source[at] * own[at], |at: usize| destination[at] * old[at]);
        match op {
            BlendOp::SUBTRACT => std::array::from_fn(|at| own(at) - old(at)),
            BlendOp::REVERSE_SUBTRACT => std::array::from_fn(|at| old(at) - own(at)),
            BlendOp::MIN => std::array::from_fn(|at| source[at].min(destination[at])),
            BlendOp::MAX => std::array::from_fn(|at| source[at].max(destination[at])),
            _ => std::array::from_fn(|at| own(at) + old(at)),
        }
    };
    let [red, green, blue, _] =
        apply(state.color_blend_op, [state.src_color_blend_factor, state.dst_color_blend_factor]);
    [red, green, blue, apply(state.alpha_blend_op, [state.src_alpha_blend_factor, state.dst_alpha_blend_factor])[3]]
}
