//! Samplers.

use ash::vk::{self, BorderColor, SamplerAddressMode};
use softwarp_ir::{AddressMode, Relation, Texture};
use softwarp_runtime::device::Resource;

use crate::device::Device;
use crate::error::{Result, unsupported};
use crate::ffi::{self, Allocator, Handle, Out};

pub struct Sampler {
    pub handle: u64,
}

fn mode(mode: SamplerAddressMode) -> Result<AddressMode> {
    Ok(match mode {
        SamplerAddressMode::REPEAT => AddressMode::Wrap,
        SamplerAddressMode::MIRRORED_REPEAT => AddressMode::Mirror,
        SamplerAddressMode::CLAMP_TO_EDGE => AddressMode::Clamp,
        SamplerAddressMode::CLAMP_TO_BORDER => AddressMode::Border,
        other => return unsupported(format_args!("the address mode {other:?}")),
    })
}

pub fn create(
    device: Handle<Device>,
    info: &vk::SamplerCreateInfo,
    _: Allocator,
    out: Out<Handle<Sampler>>,
) -> Result<()> {
    let one = 1f32.to_bits();
    let sampler = Texture {
        modes: [mode(info.address_mode_u)?, mode(info.address_mode_v)?, mode(info.address_mode_w)?],
        normalized_coordinates: info.unnormalized_coordinates == vk::FALSE,
        filters: info.mag_filter == vk::Filter::LINEAR,
        minifies_otherwise: info.min_filter != info.mag_filter,
        filters_levels: info.mipmap_mode == vk::SamplerMipmapMode::LINEAR,
        border: match info.border_color {
            BorderColor::FLOAT_OPAQUE_BLACK => [0, 0, 0, one],
            BorderColor::INT_OPAQUE_BLACK => [0, 0, 0, 1],
            BorderColor::FLOAT_OPAQUE_WHITE => [one; 4],
            BorderColor::INT_OPAQUE_WHITE => [1; 4],
            _ => [0; 4],
        },
        max_anisotropy: if info.anisotropy_enable == vk::FALSE { 1 } else { info.max_anisotropy as u32 },
        level_bias: info.mip_lod_bias,
        level_range: [info.min_lod, info.max_lod],
        // Vulkan numbers its comparisons by the same bits.
        depth_test: (info.compare_enable != vk::FALSE).then(|| Relation(info.compare_op.as_raw() as u8 % 8)),
        ..Texture::sampler()
    };
    ffi::create(out, Sampler { handle: device.runtime.describe_texture(&sampler)? })
}

pub fn destroy(device: Handle<Device>, sampler: Handle<Sampler>, _: Allocator) {
    sampler
        .destroy()
        .into_iter()
        .for_each(|sampler| device.runtime.free_unused(sampler.handle, Resource::TextureObject));
}
