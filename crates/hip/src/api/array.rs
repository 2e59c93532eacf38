//! Arrays. In HIP 5 a `hipArray` is a public structure, as a `hipMipmappedArray` is in 6 too, so here a handle is the
//! address of one.

use softwarp_capi::abi::{ArrayDescriptor, ArrayDescriptor3D, ArrayFormat, ChannelFormat, In, Out, read_array_flags};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::texture::{Array, ArrayDescription, ArrayRole, TexelFormat};
use softwarp_runtime::platform::transfer::Extent;
use softwarp_runtime::platform::{Address, Handle, Original, Result, ensure};

use crate::attributes::{IMAGE_LAYERS, IMAGE_SIDE};

/// Layered, for surfaces, and for gathers. AMD's library has no cubemaps.
const ALL_FLAGS: u32 = 0xb;

/// A `hipArray`. AMD's library leaves `kind`, `is_of_driver` and `texture_type` zero.
#[repr(C)]
#[derive(Default)]
struct ArrayFields {
    data: Address,
    channels: ChannelFormat,
    kind: u32,
    size: [u32; 3],
    format: ArrayFormat,
    is_of_driver: bool,
    texture_type: u32,
    flags: u32,
}

/// A `hipMipmappedArray`.
#[repr(C)]
struct MipmapFields {
    data: Address,
    channels: ChannelFormat,
    kind: u32,
    size: [u32; 3],
    first_level: u32,
    last_level: u32,
    flags: u32,
    format: ArrayFormat,
}

export!(
    fn hipMallocArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        width: u64,
        height: u64,
        flags: u32,
    ) -> Result<()> {
        create(call, out, format.get()?, Extent { width, height, depth: 0 }, None, flags)
    }

    fn hipMalloc3DArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        extent: Extent,
        flags: u32,
    ) -> Result<()> {
        create(call, out, format.get()?, extent, None, flags)
    }

    fn hipMallocMipmappedArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        extent: Extent,
        levels: u32,
        flags: u32,
    ) -> Result<()> {
        create(call, out, format.get()?, extent, Some(levels), flags)
    }

    fn hipArrayCreate(call: Call, out: Out<Handle>, descriptor: In<ArrayDescriptor>) -> Result<()> {
        create_described(call, out, descriptor.get()?.into(), None)
    }

    fn hipArray3DCreate(call: Call, out: Out<Handle>, descriptor: In<ArrayDescriptor3D>) -> Result<()> {
        create_described(call, out, descriptor.get()?, None)
    }

    fn hipMipmappedArrayCreate(
        call: Call,
        out: Out<Handle>,
        descriptor: In<ArrayDescriptor3D>,
        levels: u32,
    ) -> Result<()> {
        create_described(call, out, descriptor.get()?, Some(levels))
    }
);

fn create_described(call: Call, out: Out<Handle>, descriptor: ArrayDescriptor3D, levels: Option<u32>) -> Result<()> {
    create(call, out, descriptor.format.read()?, descriptor.extent, levels, descriptor.flags)
}

fn create(
    call: Call,
    out: Out<Handle>,
    format: ChannelFormat,
    extent: Extent,
    levels: Option<u32>,
    flags: u32,
) -> Result<()> {
    ensure(!out.is_null() && flags & !ALL_FLAGS == 0)?;
    ensure(extent.width.max(extent.height) <= IMAGE_SIDE.into() && extent.depth <= IMAGE_LAYERS.into())?;
    let (format, flags) = (known_format(format)?, read_array_flags(flags)?);
    out.set(call.create_array(ArrayDescription { format, extent, levels, flags }, public_fields)?)
}

fn public_fields(array: &Array) -> Original {
    let ArrayDescriptor3D { extent, format, flags } = ArrayDescriptor3D::of(array);
    let (data, channels) = (array.image.address, ChannelFormat::of(array.format));
    let size = [extent.width, extent.height, extent.depth].map(|size| size as u32);
    if let ArrayRole::Mipmapped(_) = array.role {
        let last_level = array.image.levels - 1;
        Original::new(MipmapFields { data, channels, kind: 0, size, first_level: 0, last_level, flags, format })
    } else {
        Original::new(ArrayFields { data, channels, size, format, flags, ..ArrayFields::default() })
    }
}

/// HIP's channels are only signed, unsigned or float.
pub fn known_format(format: ChannelFormat) -> Result<TexelFormat> {
    ensure(format.kind <= ChannelFormat::FLOAT)?;
    format.read()
}
