//! Arrays, and the textures over them. Each API creates them within its own limits.

use std::ffi::c_int;

use softwarp_runtime::platform::texture::ArrayRole;
use softwarp_runtime::platform::transfer::Extent;
use softwarp_runtime::platform::{Address, Error, Handle, Result, ensure};

use crate::abi::{ArrayDescriptor, ArrayDescriptor3D, ChannelFormat, Out, ResourceDesc, TextureObject, array_flags_of};
use crate::export::share;
use crate::{Call, Value};

share!(
    fn create_channel_desc(_: Call, x: c_int, y: c_int, z: c_int, w: c_int, kind: c_int) -> Value<ChannelFormat> {
        Value(ChannelFormat { bits: [x, y, z, w], kind })
    }

    fn get_mipmapped_array_level(call: Call, out: Out<Handle>, array: Handle, level: u32) -> Result<()> {
        let ArrayRole::Mipmapped(levels) = &call.platform.arrays.get(array)?.role else {
            return Err(Error::InvalidHandle);
        };
        out.set(*levels.get(level as usize).ok_or(Error::InvalidValue)?)
    }

    fn free_array(call: Call, array: Handle) -> Result<()> {
        call.destroy_array(array, false)
    }

    fn free_mipmapped_array(call: Call, array: Handle) -> Result<()> {
        call.destroy_array(array, true)
    }

    fn array_get_info(
        call: Call,
        format: Out<ChannelFormat>,
        extent: Out<Extent>,
        flags: Out<u32>,
        array: Handle,
    ) -> Result<()> {
        let array = call.platform.arrays.get(array)?;
        format.set_if_wanted(ChannelFormat::of(array.format));
        extent.set_if_wanted(array.extent());
        flags.set_if_wanted(array_flags_of(array.flags));
        Ok(())
    }

    fn array_get_descriptor(call: Call, out: Out<ArrayDescriptor>, array: Handle) -> Result<()> {
        let ArrayDescriptor3D { extent, format, .. } = ArrayDescriptor3D::of(&*call.platform.arrays.get(array)?);
        out.set(ArrayDescriptor { width: extent.width, height: extent.height, format })
    }

    fn array_3d_get_descriptor(call: Call, out: Out<ArrayDescriptor3D>, array: Handle) -> Result<()> {
        out.set(ArrayDescriptor3D::of(&*call.platform.arrays.get(array)?))
    }

    fn get_channel_desc(call: Call, format: Out<ChannelFormat>, array: Handle) -> Result<()> {
        format.set(ChannelFormat::of(call.platform.arrays.get(array)?.format))
    }

    /// It refuses null.
    fn array_destroy(call: Call, array: Handle) -> Result<()> {
        free_array(call, array)?;
        ensure(array != Handle::NULL)
    }

    /// It refuses null.
    fn mipmapped_array_destroy(call: Call, array: Handle) -> Result<()> {
        free_mipmapped_array(call, array)?;
        ensure(array != Handle::NULL)
    }

    /// This and the next take a surface too.
    fn destroy_texture_object(call: Call, object: Address) -> Result<()> {
        call.destroy_texture(object)
    }

    fn get_texture_object_resource_desc(call: Call, out: Out<ResourceDesc>, object: Address) -> Result<()> {
        out.set(TextureObject::at(call, object)?.resource)
    }
);
