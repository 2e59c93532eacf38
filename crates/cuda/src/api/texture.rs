//! Texture and surface objects.

use std::ffi::c_int;

use softwarp_capi::abi::{ChannelFormat, In, Out, READ_NORMALIZED, ResourceDesc, Sampling, TextureObject, ViewDesc};
use softwarp_capi::{Call, export};
use softwarp_ir::{ChannelKind, Texture};
use softwarp_runtime::platform::texture::LinearLimits;
use softwarp_runtime::platform::{Address, Error, Original, Result, ensure};

use crate::attributes::Attribute;

/// A `cudaTextureDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    sampling: Sampling,
    disables_trilinear_optimization: c_int,
    seamless: c_int,
}

export!(
    fn cudaCreateTextureObject(
        call: Call,
        out: Out<Address>,
        resource: In<ResourceDesc>,
        description: In<Description>,
        view: In<ViewDesc>,
    ) -> Result<()> {
        let description = description.get()?;
        let object = TextureObject {
            resource: resource.get()?,
            sampling: description.sampling,
            view: view.get().ok(),
            disables_trilinear_optimization: description.disables_trilinear_optimization != 0,
            seamless: description.seamless != 0,
            is_surface: false,
        };
        let texture = object.texture(call, &linear_limits(call)?)?;
        check_modes(&texture, description.sampling.read_mode)?;
        out.require()?;
        out.set(call.create_texture(&texture, |_| [], Original::new(object))?)
    }

    fn cudaCreateSurfaceObject(call: Call, out: Out<Address>, resource: In<ResourceDesc>) -> Result<()> {
        create_surface(call, out, resource.get()?)
    }

    fn cudaGetTextureObjectTextureDesc(call: Call, out: Out<Description>, object: Address) -> Result<()> {
        let object = TextureObject::at(call, object)?;
        out.set(Description {
            sampling: object.sampling,
            disables_trilinear_optimization: object.disables_trilinear_optimization.into(),
            seamless: object.seamless.into(),
        })
    }

    #[also(driver::cuTexObjectGetResourceViewDesc)]
    fn cudaGetTextureObjectResourceViewDesc(call: Call, out: Out<ViewDesc>, object: Address) -> Result<()> {
        out.set(TextureObject::at(call, object)?.view.ok_or(Error::InvalidValue)?)
    }

    fn cudaDeviceGetTexture1DLinearMaxWidth(
        call: Call,
        out: Out<u64>,
        format: In<ChannelFormat>,
        device: u32,
    ) -> Result<()> {
        format.get()?.read()?;
        out.set(Attribute::MaxTexture1DLinearWidth.of(call.primary(device)?.gpu()) as u64)
    }
);

/// The runtime refuses a filter or a read mode that the format cannot have. The driver does not.
fn check_modes(texture: &Texture, read_mode: u32) -> Result<()> {
    let gives_floats = texture.normalized_values || texture.image.kind == ChannelKind::Float;
    if (texture.filters || texture.filters_levels) && !gives_floats {
        Err(Error::InvalidFilter)
    } else if texture.normalized_values != (read_mode == READ_NORMALIZED) {
        Err(Error::InvalidReadMode)
    } else {
        Ok(())
    }
}

pub fn linear_limits(call: Call) -> Result<LinearLimits> {
    use Attribute::*;

    let context = call.active()?;
    let limit = |attribute: Attribute| attribute.of(context.gpu()) as u64;
    Ok(LinearLimits {
        alignment: limit(TextureAlignment),
        pitch_alignment: limit(TexturePitchAlignment),
        max_texels: limit(MaxTexture1DLinearWidth),
        max_pitched: [MaxTexture2DLinearWidth, MaxTexture2DLinearHeight, MaxTexture2DLinearPitch].map(limit),
    })
}

pub fn create_object(call: Call, out: Out<Address>, object: TextureObject) -> Result<()> {
    out.require()?;
    out.set(call.create_texture(&object.texture(call, &linear_limits(call)?)?, |_| [], Original::new(object))?)
}

/// Cards do not ask for `cudaArraySurfaceLoadStore` here, and NVIDIA's own samples leave it out.
pub fn create_surface(call: Call, out: Out<Address>, resource: ResourceDesc) -> Result<()> {
    ensure(resource.kind == ResourceDesc::ARRAY)?;
    create_object(call, out, TextureObject { resource, is_surface: true, ..TextureObject::default() })
}
