//! Texture and surface references. The handle of one is the address of its variable in the module.

use std::ffi::c_char;

use softwarp_capi::abi::{
    ArrayDescriptor, ArrayFormat, ChannelFormat, In, Out, READ_NORMALIZED, ResourceDesc, Sampling, TextureObject,
};
use softwarp_capi::{Call, export};
use softwarp_ir::{AddressMode, Texture};
use softwarp_runtime::platform::{Address, Error, Handle, Original, Result, ensure};

use super::texture::{flags_in, set_flags};
use crate::api::texture::linear_limits;

const OVERRIDE_FORMAT: u32 = 1;

export!(
    fn cuModuleGetTexRef(call: Call, out: Out<Address>, module: Handle, name: In<c_char>) -> Result<()> {
        let sampling =
            Sampling { modes: [AddressMode::Clamp as u32; 3], read_mode: READ_NORMALIZED, ..Sampling::default() };
        let resource =
            ResourceDesc { format: ChannelFormat::new(ChannelFormat::FLOAT, 32, 1), ..ResourceDesc::default() };
        let unbound = Original::new(TextureObject { resource, sampling, ..TextureObject::default() });
        out.set(call.texture_reference(module, &name.text()?.to_string_lossy(), false, unbound)?)
    }

    fn cuModuleGetSurfRef(call: Call, out: Out<Address>, module: Handle, name: In<c_char>) -> Result<()> {
        let unbound = Original::new(TextureObject { is_surface: true, ..TextureObject::default() });
        out.set(call.texture_reference(module, &name.text()?.to_string_lossy(), true, unbound)?)
    }

    #[also(cuSurfRefSetArray)]
    fn cuTexRefSetArray(call: Call, reference: Address, array: Address, flags: u32) -> Result<()> {
        ensure(flags <= OVERRIDE_FORMAT && array != 0)?;
        bind(call, reference, ResourceDesc::ARRAY, array, [0; 3], None)
    }

    fn cuTexRefSetMipmappedArray(call: Call, reference: Address, array: Address, flags: u32) -> Result<()> {
        ensure(flags <= OVERRIDE_FORMAT && array != 0)?;
        bind(call, reference, ResourceDesc::MIPMAPPED, array, [0; 3], None)
    }

    /// The texture starts at the aligned address before the one given, and kernels add the offset.
    fn cuTexRefSetAddress_v2(
        call: Call,
        offset: Out<u64>,
        reference: Address,
        address: Address,
        bytes: u64,
    ) -> Result<()> {
        let skipped = address % linear_limits(call)?.alignment;
        bind(call, reference, ResourceDesc::LINEAR, address - skipped, [bytes.saturating_add(skipped), 0, 0], None)?;
        offset.set_if_wanted(skipped);
        Ok(())
    }

    fn cuTexRefSetAddress2D_v3(
        call: Call,
        reference: Address,
        description: In<ArrayDescriptor>,
        address: Address,
        pitch: u64,
    ) -> Result<()> {
        let ArrayDescriptor { width, height, format } = description.get()?;
        bind(call, reference, ResourceDesc::PITCHED, address, [width, height, pitch], Some(format.read()?))
    }

    fn cuTexRefSetFormat(call: Call, reference: Address, number: u32, channels: u32) -> Result<()> {
        let format = ArrayFormat { number, channels }.read()?;
        format.read()?;
        change(call, reference, |object| object.resource.format = format)
    }

    fn cuTexRefSetAddressMode(call: Call, reference: Address, axis: u32, mode: u32) -> Result<()> {
        ensure(axis < 3 && (mode as usize) < AddressMode::ALL.len())?;
        change(call, reference, |object| object.sampling.modes[axis as usize] = mode)
    }

    fn cuTexRefSetFilterMode(call: Call, reference: Address, filter: u32) -> Result<()> {
        ensure(filter <= 1)?;
        change(call, reference, |object| object.sampling.filter = filter)
    }

    fn cuTexRefSetMipmapFilterMode(call: Call, reference: Address, filter: u32) -> Result<()> {
        ensure(filter <= 1)?;
        change(call, reference, |object| object.sampling.level_filter = filter)
    }

    fn cuTexRefSetMipmapLevelBias(call: Call, reference: Address, bias: f32) -> Result<()> {
        change(call, reference, |object| object.sampling.level_bias = bias)
    }

    fn cuTexRefSetMipmapLevelClamp(call: Call, reference: Address, least: f32, most: f32) -> Result<()> {
        change(call, reference, |object| object.sampling.level_range = [least, most])
    }

    fn cuTexRefSetMaxAnisotropy(call: Call, reference: Address, samples: u32) -> Result<()> {
        change(call, reference, |object| object.sampling.max_anisotropy = samples)
    }

    fn cuTexRefSetBorderColor(call: Call, reference: Address, colour: In<[f32; 4]>) -> Result<()> {
        let colour = colour.get()?;
        change(call, reference, |object| object.sampling.border = colour)
    }

    fn cuTexRefSetFlags(call: Call, reference: Address, flags: u32) -> Result<()> {
        let mut changed = TextureObject::at(call, reference)?;
        set_flags(&mut changed, flags)?;
        change(call, reference, |object| *object = changed)
    }

    fn cuTexRefGetAddress_v2(call: Call, out: Out<Address>, reference: Address) -> Result<()> {
        out.set(memory_of(call, reference, &[ResourceDesc::LINEAR, ResourceDesc::PITCHED])?)
    }

    #[also(cuSurfRefGetArray)]
    fn cuTexRefGetArray(call: Call, out: Out<Address>, reference: Address) -> Result<()> {
        out.set(memory_of(call, reference, &[ResourceDesc::ARRAY])?)
    }

    fn cuTexRefGetMipmappedArray(call: Call, out: Out<Address>, reference: Address) -> Result<()> {
        out.set(memory_of(call, reference, &[ResourceDesc::MIPMAPPED])?)
    }

    fn cuTexRefGetFormat(call: Call, number: Out<u32>, channels: Out<u32>, reference: Address) -> Result<()> {
        let format = ArrayFormat::of(TextureObject::at(call, reference)?.resource.format);
        number.set_if_wanted(format.number);
        channels.set_if_wanted(format.channels);
        Ok(())
    }

    fn cuTexRefGetAddressMode(call: Call, out: Out<u32>, reference: Address, axis: u32) -> Result<()> {
        out.set(*sampling_of(call, reference)?.modes.get(axis as usize).ok_or(Error::InvalidValue)?)
    }

    fn cuTexRefGetFilterMode(call: Call, out: Out<u32>, reference: Address) -> Result<()> {
        out.set(sampling_of(call, reference)?.filter)
    }

    fn cuTexRefGetMipmapFilterMode(call: Call, out: Out<u32>, reference: Address) -> Result<()> {
        out.set(sampling_of(call, reference)?.level_filter)
    }

    fn cuTexRefGetMipmapLevelBias(call: Call, out: Out<f32>, reference: Address) -> Result<()> {
        out.set(sampling_of(call, reference)?.level_bias)
    }

    fn cuTexRefGetMipmapLevelClamp(call: Call, least: Out<f32>, most: Out<f32>, reference: Address) -> Result<()> {
        let range = sampling_of(call, reference)?.level_range;
        least.set(range[0])?;
        most.set(range[1])
    }

    fn cuTexRefGetMaxAnisotropy(call: Call, out: Out<u32>, reference: Address) -> Result<()> {
        out.set(sampling_of(call, reference)?.max_anisotropy)
    }

    fn cuTexRefGetBorderColor(call: Call, out: Out<[f32; 4]>, reference: Address) -> Result<()> {
        out.set(sampling_of(call, reference)?.border)
    }

    fn cuTexRefGetFlags(call: Call, out: Out<u32>, reference: Address) -> Result<()> {
        out.set(flags_in(&TextureObject::at(call, reference)?))
    }
);

fn sampling_of(call: Call, reference: Address) -> Result<Sampling> {
    Ok(TextureObject::at(call, reference)?.sampling)
}

fn memory_of(call: Call, reference: Address, kinds: &[u32]) -> Result<Address> {
    let ResourceDesc { kind, memory, .. } = TextureObject::at(call, reference)?.resource;
    ensure(kinds.contains(&kind) && memory != 0).map(|()| memory)
}

fn bind(
    call: Call,
    reference: Address,
    kind: u32,
    memory: Address,
    sizes: [u64; 3],
    format: Option<ChannelFormat>,
) -> Result<()> {
    let mut object = TextureObject::at(call, reference)?;
    object.resource = ResourceDesc { kind, memory, format: format.unwrap_or(object.resource.format), sizes };
    call.bind_reference(reference, &describe(call, object)?, Original::new(object))
}

/// Programs set the parts of a reference in any order, so one whose parts do not fit yet is left unbound.
fn change(call: Call, reference: Address, change: impl FnOnce(&mut TextureObject)) -> Result<()> {
    let mut object = TextureObject::at(call, reference)?;
    change(&mut object);
    call.bind_reference(reference, &describe(call, object).unwrap_or_default(), Original::new(object))
}

fn describe(call: Call, mut object: TextureObject) -> Result<Texture> {
    if object.resource.memory == 0 {
        return Ok(Texture { is_surface: object.is_surface, ..Texture::default() });
    }
    object.sampling.normalized_coordinates |= u32::from(object.resource.kind == ResourceDesc::MIPMAPPED);
    object.texture(call, &linear_limits(call)?)
}
