//! Texture objects. Kernels load AMD's descriptors from the object, and those lead to the sampler's own description.

use softwarp_arch::Gpu;
use softwarp_capi::abi::{In, Out, ResourceDesc, Sampling, TextureObject, ViewDesc};
use softwarp_capi::{Call, export};
use softwarp_ir::Texture;
use softwarp_runtime::platform::texture::LinearLimits;
use softwarp_runtime::platform::{Address, Error, Original, Result};

use super::array::known_format;
use crate::attributes::Attribute::{self, *};

const IMAGE_WORDS: usize = 12;
const SAMPLER_WORDS: usize = 8;
const BYTES: usize = 4 * (IMAGE_WORDS + SAMPLER_WORDS);

export!(
    fn hipCreateTextureObject(
        call: Call,
        out: Out<Address>,
        resource: In<ResourceDesc>,
        sampling: In<Sampling>,
        view: In<ViewDesc>,
    ) -> Result<()> {
        out.require()?;
        let object = TextureObject {
            resource: resource.get()?,
            sampling: sampling.get()?,
            view: view.get().ok(),
            ..TextureObject::default()
        };
        if object.sampling.max_anisotropy != 0 || object.sampling.level_bias != 0.0 {
            // AMD's library has neither, and gives this code.
            return Err(Error::NotSupported);
        }
        if object.resource.kind >= ResourceDesc::LINEAR {
            known_format(object.resource.format)?;
        }
        let asked = object.texture(call, &limits(call.active()?.gpu()))?;
        // AMD's sampler takes the first address mode for every axis, and its border is always transparent black.
        let texture = Texture { modes: [asked.modes[0]; 3], border: [0; 4], opaque: true, ..asked };
        out.set(call.create_texture(
            &texture,
            |description| descriptors(&texture, description),
            Original::new(object),
        )?)
    }

    fn hipGetTextureObjectTextureDesc(call: Call, out: Out<Sampling>, object: Address) -> Result<()> {
        out.set(TextureObject::at(call, object)?.sampling)
    }

    /// A texture with no view gives zeros, where CUDA's gives an error.
    fn hipGetTextureObjectResourceViewDesc(call: Call, out: Out<ViewDesc>, object: Address) -> Result<()> {
        out.set(TextureObject::at(call, object)?.view.unwrap_or_default())
    }
);

/// Pitched memory has to be smaller than the largest array.
fn limits(gpu: &Gpu) -> LinearLimits {
    let limit = |attribute: Attribute| attribute.of(gpu) as u64;
    LinearLimits {
        alignment: limit(TextureAlignment),
        pitch_alignment: limit(TexturePitchAlignment),
        max_texels: limit(MaxTexture1DLinear),
        max_pitched: [limit(MaxTexture2DWidth) - 1, limit(MaxTexture2DHeight) - 1, limit(MaxPitch)],
    }
}

/// Only the fields that ROCm's device library reads.
fn descriptors(texture: &Texture, description: Address) -> [u8; BYTES] {
    const UNNORMALIZED: u32 = 1 << 15;
    /// Without it the library would snap coordinates to texels, which the sampler does by itself.
    const FILTERS: u32 = 1 << 20;
    let (mut words, [width, height, depth]) = ([0; BYTES / 4], texture.image.size.map(|size| size.max(1)));
    words[..2].copy_from_slice(&[description as u32, (description >> 32) as u32]);
    (words[2], words[4], words[10]) = (((height - 1) & 0x3fff) << 14, (depth - 1) & 0x1fff, width);
    (words[IMAGE_WORDS], words[IMAGE_WORDS + 2]) =
        (if texture.normalized_coordinates { 0 } else { UNNORMALIZED }, FILTERS);
    std::array::from_fn(|index| words[index / 4].to_le_bytes()[index % 4])
}
