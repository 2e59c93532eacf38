//! Arrays, whose formats the driver gives as a number and a count of channels.

use softwarp_capi::abi::{ArrayDescriptor, ArrayDescriptor3D, In, Out};
use softwarp_capi::{Call, export, export_shared};
use softwarp_runtime::platform::{Handle, Result, unsupported};

use crate::api::array::create_array;

/// Any array of floats can be compared with a depth.
const DEPTH: u32 = 0x10;
const VIDEO: u32 = 0x100;

export!(
    fn cuArrayCreate_v2(call: Call, out: Out<Handle>, description: In<ArrayDescriptor>) -> Result<()> {
        create(call, out, description.get()?.into(), None)
    }

    fn cuArray3DCreate_v2(call: Call, out: Out<Handle>, description: In<ArrayDescriptor3D>) -> Result<()> {
        create(call, out, description.get()?, None)
    }

    fn cuMipmappedArrayCreate(
        call: Call,
        out: Out<Handle>,
        description: In<ArrayDescriptor3D>,
        levels: u32,
    ) -> Result<()> {
        create(call, out, description.get()?, Some(levels))
    }
);

export_shared! {
    cuArrayGetDescriptor_v2 = array_get_descriptor;
    cuArray3DGetDescriptor_v2 = array_3d_get_descriptor;
}

fn create(call: Call, out: Out<Handle>, description: ArrayDescriptor3D, levels: Option<u32>) -> Result<()> {
    if description.flags & VIDEO != 0 {
        return Err(unsupported("an array for video"));
    }
    create_array(call, out, description.format.read()?, description.extent, levels, description.flags & !DEPTH)
}
