//! Arrays. In HIP 5 a `hipArray` is a public structure, so here the handle is the address of one.

use softwarp_capi::abi::{ArrayFormat, ChannelFormat, In, Out, array_flags_of, read_array_flags};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::texture::{Array, ArrayDescription, TexelFormat};
use softwarp_runtime::platform::transfer::Extent;
use softwarp_runtime::platform::{Address, Handle, Original, Result, ensure};

use crate::attributes::{IMAGE_LAYERS, IMAGE_SIDE};

/// Layered, for surfaces, and for gathers.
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

export!(
    fn hipMallocArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        width: u64,
        height: u64,
        flags: u32,
    ) -> Result<()> {
        hipMalloc3DArray(call, out, format, Extent { width, height, depth: 0 }, flags)
    }

    /// AMD's library has no cubemaps.
    fn hipMalloc3DArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        extent: Extent,
        flags: u32,
    ) -> Result<()> {
        out.require()?;
        ensure(flags & !ALL_FLAGS == 0)?;
        ensure(extent.width.max(extent.height) <= IMAGE_SIDE.into() && extent.depth <= IMAGE_LAYERS.into())?;
        let description = ArrayDescription {
            format: known_format(format.get()?)?,
            extent,
            levels: None,
            flags: read_array_flags(flags)?,
        };
        out.set(call.create_array(description, |array| Original::new(ArrayFields::of(array)))?)
    }
);

impl ArrayFields {
    fn of(array: &Array) -> Self {
        let (channels, Extent { width, height, depth }) = (ChannelFormat::of(array.format), array.extent());
        Self {
            data: array.image.address,
            channels,
            size: [width, height, depth].map(|size| size as u32),
            format: ArrayFormat::of(channels),
            flags: array_flags_of(array.flags),
            ..Self::default()
        }
    }
}

/// HIP has only CUDA's first three kinds of channel.
pub fn known_format(format: ChannelFormat) -> Result<TexelFormat> {
    ensure(format.kind <= ChannelFormat::FLOAT)?;
    format.read()
}
