//! Texture and surface objects, in the driver's layouts.

use softwarp_capi::abi::{
    ArrayFormat, ChannelFormat, In, Out, READ_NORMALIZED, ResourceDesc, Sampling, TextureObject, ViewDesc, flags_of,
};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Result, ensure};

use crate::api::texture::{create_object, create_surface};

const READ_AS_INTEGER: u32 = 0x01;
const NORMALIZED_COORDINATES: u32 = 0x02;
const SRGB: u32 = 0x10;
const DISABLE_TRILINEAR_OPTIMIZATION: u32 = 0x20;
const SEAMLESS_CUBEMAP: u32 = 0x40;
const ALL_FLAGS: u32 =
    READ_AS_INTEGER | NORMALIZED_COORDINATES | SRGB | DISABLE_TRILINEAR_OPTIMIZATION | SEAMLESS_CUBEMAP;

/// A `CUDA_RESOURCE_DESC`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Source {
    kind: u32,
    memory: Address,
    format: ArrayFormat,
    sizes: [u64; 3],
    reserved: [u32; 22],
    flags: u32,
}

/// What a `CUDA_TEXTURE_DESC` starts with.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    modes: [u32; 3],
    filter: u32,
    flags: u32,
    max_anisotropy: u32,
    level_filter: u32,
    level_bias: f32,
    level_range: [f32; 2],
    border: [f32; 4],
}

export!(
    fn cuTexObjectCreate(
        call: Call,
        out: Out<Address>,
        source: In<Source>,
        description: In<Description>,
        view: In<ViewDesc>,
    ) -> Result<()> {
        let Description { modes, filter, flags, max_anisotropy, level_filter, level_bias, level_range, border } =
            description.get()?;
        let sampling = Sampling {
            modes,
            filter,
            border,
            max_anisotropy,
            level_filter,
            level_bias,
            level_range,
            ..Sampling::default()
        };
        let mut object = TextureObject {
            resource: source.get()?.read()?,
            sampling,
            view: view.get().ok(),
            ..TextureObject::default()
        };
        set_flags(&mut object, flags)?;
        create_object(call, out, object)
    }

    fn cuSurfObjectCreate(call: Call, out: Out<Address>, source: In<Source>) -> Result<()> {
        create_surface(call, out, source.get()?.read()?)
    }

    #[also(cuSurfObjectGetResourceDesc)]
    fn cuTexObjectGetResourceDesc(call: Call, out: Out<Source>, object: Address) -> Result<()> {
        let ResourceDesc { kind, memory, format, sizes } = TextureObject::at(call, object)?.resource;
        let format = if kind < ResourceDesc::LINEAR { ArrayFormat::default() } else { ArrayFormat::of(format) };
        out.set(Source { kind, memory, format, sizes, reserved: [0; _], flags: 0 })
    }

    fn cuTexObjectGetTextureDesc(call: Call, out: Out<Description>, object: Address) -> Result<()> {
        let object = TextureObject::at(call, object)?;
        let Sampling { modes, filter, border, max_anisotropy, level_filter, level_bias, level_range, .. } =
            object.sampling;
        let flags = flags_in(&object);
        out.set(Description { modes, filter, flags, max_anisotropy, level_filter, level_bias, level_range, border })
    }
);

pub(super) fn set_flags(object: &mut TextureObject, flags: u32) -> Result<()> {
    let has = |flag| flags & flag != 0;
    object.sampling.read_mode = if has(READ_AS_INTEGER) { 0 } else { READ_NORMALIZED };
    object.sampling.srgb = has(SRGB).into();
    object.sampling.normalized_coordinates = has(NORMALIZED_COORDINATES).into();
    object.disables_trilinear_optimization = has(DISABLE_TRILINEAR_OPTIMIZATION);
    object.seamless = has(SEAMLESS_CUBEMAP);
    ensure(flags & !ALL_FLAGS == 0)
}

pub(super) fn flags_in(object: &TextureObject) -> u32 {
    flags_of([
        (object.sampling.read_mode == 0, READ_AS_INTEGER),
        (object.sampling.normalized_coordinates != 0, NORMALIZED_COORDINATES),
        (object.sampling.srgb != 0, SRGB),
        (object.disables_trilinear_optimization, DISABLE_TRILINEAR_OPTIMIZATION),
        (object.seamless, SEAMLESS_CUBEMAP),
    ])
}

impl Source {
    fn read(self) -> Result<ResourceDesc> {
        ensure(self.flags == 0)?;
        let format = if self.kind < ResourceDesc::LINEAR { ChannelFormat::default() } else { self.format.read()? };
        Ok(ResourceDesc { kind: self.kind, memory: self.memory, format, sizes: self.sizes })
    }
}
