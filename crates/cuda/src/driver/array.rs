//! Arrays, whose formats the driver gives as a number and a count of channels.

use softwarp_capi::abi::{ArrayFormat, ChannelFormat, In, Out, array_flags_of};
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::transfer::Extent;
use softwarp_runtime::platform::{Handle, Result, unsupported};

use crate::api::array::create_array;

const DEPTH_OR_VIDEO: u32 = 0x110;

/// A `CUDA_ARRAY_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor {
    width: u64,
    height: u64,
    format: ArrayFormat,
}

/// A `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor3D {
    extent: Extent,
    format: ArrayFormat,
    flags: u32,
}

export!(
    fn cuArrayCreate_v2(call: Call, out: Out<Handle>, description: In<Descriptor>) -> Result<()> {
        let Descriptor { width, height, format } = description.get()?;
        Descriptor3D { extent: Extent { width, height, depth: 0 }, format, flags: 0 }.create(call, out, None)
    }

    fn cuArray3DCreate_v2(call: Call, out: Out<Handle>, description: In<Descriptor3D>) -> Result<()> {
        description.get()?.create(call, out, None)
    }

    fn cuMipmappedArrayCreate(call: Call, out: Out<Handle>, description: In<Descriptor3D>, levels: u32) -> Result<()> {
        description.get()?.create(call, out, Some(levels))
    }

    fn cuArrayGetDescriptor_v2(call: Call, out: Out<Descriptor>, array: Handle) -> Result<()> {
        let array = call.platform.arrays.get(array)?;
        out.set(Descriptor {
            width: array.extent().width,
            height: array.extent().height,
            format: ArrayFormat::of(ChannelFormat::of(array.format)),
        })
    }

    fn cuArray3DGetDescriptor_v2(call: Call, out: Out<Descriptor3D>, array: Handle) -> Result<()> {
        let array = call.platform.arrays.get(array)?;
        out.set(Descriptor3D {
            extent: array.extent(),
            format: ArrayFormat::of(ChannelFormat::of(array.format)),
            flags: array_flags_of(array.flags),
        })
    }
);

impl Descriptor3D {
    fn create(self, call: Call, out: Out<Handle>, levels: Option<u32>) -> Result<()> {
        if self.flags & DEPTH_OR_VIDEO != 0 {
            return Err(unsupported("an array for depth comparisons or for video"));
        }
        create_array(call, out, self.format.read()?, self.extent, levels, self.flags)
    }
}
