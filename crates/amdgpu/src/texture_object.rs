//! What a HIP texture or surface object points to: an image descriptor, and then a sampler descriptor.
//!
//! ROCm's device library reads a few of their fields itself, and those are as on a card. It hands the rest to the image
//! instructions unread, so those words hold what the lowering of these instructions needs.

use softwarp_ir::{ChannelKind, Texture};

const IMAGE_WORDS: usize = 12;
const SAMPLER_WORDS: usize = 8;
pub const BYTES: usize = 4 * (IMAGE_WORDS + SAMPLER_WORDS);

/// The words of the image descriptor that are softwarp's own.
pub(crate) mod word {
    /// A pair: the address of the IR's [`softwarp_ir::Texture`].
    pub const HANDLE: u8 = 0;
    /// 1, 2 or 3. Layers are not an axis.
    pub const AXES: u8 = 3;
    pub const CHANNEL_BITS: u8 = 5;
    pub const TEXEL_BYTES: u8 = 6;
    /// A [`softwarp_ir::ChannelKind`].
    pub const CHANNEL_KIND: u8 = 7;
}

// The words that the device library reads.
const HEIGHT: usize = 2;
const DEPTH: usize = 4;
const CHANNEL_TYPE: usize = 8;
const CHANNEL_ORDER: usize = 9;
const WIDTH: usize = 10;
const SAMPLER_COORDINATES: usize = IMAGE_WORDS;
const SAMPLER_FILTER: usize = IMAGE_WORDS + 2;

const UNNORMALIZED: u32 = 1 << 15;
/// Without it the library would snap coordinates to texels, which the IR's sampler does by itself.
const LINEAR_FILTER: u32 = 1 << 20;

/// `handle` is the address at which `texture` is encoded.
pub fn descriptors(texture: &Texture, handle: u64) -> [u8; BYTES] {
    let image = &texture.image;
    let ([width, height, depth], size) = (image.size.map(|size| size.max(1)), image.channel_bytes.ilog2());
    // The numbers of `hsa_ext_image_channel_type_t` and `hsa_ext_image_channel_order_t`.
    let channel_type = match image.kind {
        ChannelKind::Signed => 8 + size,
        ChannelKind::Unsigned => 11 + size,
        ChannelKind::Float => 13 + size,
    };
    let channel_order = [1, 3, 8][image.channels.ilog2() as usize];
    let mut words = [0; BYTES / 4];
    for (index, value) in [
        (word::HANDLE.into(), handle as u32),
        (usize::from(word::HANDLE) + 1, (handle >> 32) as u32),
        (word::AXES.into(), image.size.iter().filter(|size| **size > 0).count() as u32),
        (word::CHANNEL_BITS.into(), 8 * image.channel_bytes),
        (word::TEXEL_BYTES.into(), image.texel_bytes()),
        (word::CHANNEL_KIND.into(), image.kind as u32),
        (WIDTH, width),
        (HEIGHT, ((height - 1) & 0x3fff) << 14),
        (DEPTH, (depth - 1) & 0x1fff),
        (CHANNEL_TYPE, channel_type),
        (CHANNEL_ORDER, channel_order),
        (SAMPLER_COORDINATES, if texture.normalized_coordinates { 0 } else { UNNORMALIZED }),
        (SAMPLER_FILTER, LINEAR_FILTER),
    ] {
        words[index] = value;
    }
    std::array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
}
