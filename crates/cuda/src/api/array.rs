//! Creating arrays, within CUDA's limits.

use softwarp_capi::abi::{ChannelFormat, In, Out, read_array_flags};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::texture::ArrayDescription;
use softwarp_runtime::platform::transfer::Extent;
use softwarp_runtime::platform::{Handle, Original, Result, ensure};

use crate::array_limits::fits_device;

export!(
    fn cudaMallocArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        width: u64,
        height: u64,
        flags: u32,
    ) -> Result<()> {
        cudaMalloc3DArray(call, out, format, Extent { width, height, depth: 0 }, flags)
    }

    fn cudaMalloc3DArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        extent: Extent,
        flags: u32,
    ) -> Result<()> {
        create_array(call, out, format.get()?, extent, None, flags)
    }

    fn cudaMallocMipmappedArray(
        call: Call,
        out: Out<Handle>,
        format: In<ChannelFormat>,
        extent: Extent,
        levels: u32,
        flags: u32,
    ) -> Result<()> {
        create_array(call, out, format.get()?, extent, Some(levels), flags)
    }
);

pub fn create_array(
    call: Call,
    out: Out<Handle>,
    format: ChannelFormat,
    extent: Extent,
    levels: Option<u32>,
    flags: u32,
) -> Result<()> {
    out.require()?;
    let context = call.active()?;
    let description = ArrayDescription { flags: read_array_flags(flags)?, format: format.read()?, extent, levels };
    ensure(fits_device(context.gpu(), description))?;
    out.set(call.create_array(description, |_| Original::default())?)
}
