//! Texture and surface objects. Each is the address of AMD's descriptors, which kernels load.

use softwarp_amdgpu::texture_object::descriptors;
use softwarp_arch::Gpu;
use softwarp_capi::abi::{In, Out, ResourceDesc, Sampling, TextureObject, ViewDesc};
use softwarp_capi::{Call, export};
use softwarp_ir::Texture;
use softwarp_runtime::platform::texture::LinearLimits;
use softwarp_runtime::platform::{Address, Error, Original, Result, ensure};

use super::array::known_format;
use crate::attributes::Attribute::{self, *};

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
        out.set(create(call, object)?)
    }

    fn hipCreateSurfaceObject(call: Call, out: Out<Address>, resource: In<ResourceDesc>) -> Result<()> {
        let resource = resource.get()?;
        ensure(!out.is_null() && resource.kind == ResourceDesc::ARRAY)?;
        out.set(create(call, TextureObject { resource, ..TextureObject::default() })?)
    }

    fn hipGetTextureObjectTextureDesc(call: Call, out: Out<Sampling>, object: Address) -> Result<()> {
        out.set(TextureObject::at(call, object)?.sampling)
    }

    /// A texture with no view gives zeros, where CUDA's gives an error.
    fn hipGetTextureObjectResourceViewDesc(call: Call, out: Out<ViewDesc>, object: Address) -> Result<()> {
        out.set(TextureObject::at(call, object)?.view.unwrap_or_default())
    }
);

fn create(call: Call, object: TextureObject) -> Result<Address> {
    let asked = object.texture(call, &limits(call.active()?.gpu()))?;
    // AMD's sampler takes the first address mode for every axis, and its border is always transparent black.
    let texture = Texture { modes: [asked.modes[0]; 3], border: [0; 4], opaque: true, ..asked };
    call.create_texture(&texture, |handle| descriptors(&texture, handle), Original::new(object))
}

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
