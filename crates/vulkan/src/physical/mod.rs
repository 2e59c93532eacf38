//! The instance, and its one physical device.

pub mod features;
pub mod properties;

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ash::vk::{self, FormatFeatureFlags as Features, ImageUsageFlags as Usage};
use softwarp_runtime::device::Gpu;
use softwarp_runtime::process;

use crate::error::Result;
use crate::ffi::{self, Allocator, Handle, Out};
use crate::formats;

pub const QUEUES: u32 = 4;

pub struct Instance {
    physical: Handle<PhysicalDevice>,
}

pub struct PhysicalDevice;

impl PhysicalDevice {
    pub fn gpu(&self) -> Result<&'static Gpu> {
        Ok(process::gpu(|| None)?)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.physical.destroy();
    }
}

pub fn version(version: Out<u32>) {
    version.write(vk::API_VERSION_1_1);
}

pub fn create_instance(_: &vk::InstanceCreateInfo, _: Allocator, out: Out<Handle<Instance>>) -> Result<()> {
    ffi::create(out, Instance { physical: Handle::new(PhysicalDevice) })
}

pub fn destroy_instance(instance: Handle<Instance>, _: Allocator) {
    instance.destroy();
}

pub fn devices(
    instance: Handle<Instance>,
    count: &mut u32,
    into: *mut MaybeUninit<Handle<PhysicalDevice>>,
) -> Result<()> {
    instance.physical.gpu()?;
    ffi::enumerate(count, into, vec![instance.physical])
}

pub fn groups(instance: Handle<Instance>, count: &mut u32, into: *mut vk::PhysicalDeviceGroupProperties) -> Result<()> {
    instance.physical.gpu()?;
    ffi::enumerate_with(count, into, vec![instance.physical.raw()], |group, device| {
        (group.physical_device_count, group.physical_devices[0], group.subset_allocation) = (1, device, vk::FALSE);
    })
}

fn queue_family() -> Vec<vk::QueueFamilyProperties> {
    vec![vk::QueueFamilyProperties {
        queue_flags: vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER,
        queue_count: QUEUES,
        timestamp_valid_bits: 64,
        min_image_transfer_granularity: vk::Extent3D { width: 1, height: 1, depth: 1 },
    }]
}

pub fn queue_families(
    _: Handle<PhysicalDevice>,
    count: &mut u32,
    into: *mut MaybeUninit<vk::QueueFamilyProperties>,
) -> Result<()> {
    ffi::enumerate(count, into, queue_family())
}

pub fn queue_families_2(
    _: Handle<PhysicalDevice>,
    count: &mut u32,
    into: *mut vk::QueueFamilyProperties2,
) -> Result<()> {
    ffi::enumerate_with(count, into, queue_family(), |to, family| to.queue_family_properties = family)
}

pub fn format(_: Handle<PhysicalDevice>, format: vk::Format, out: Out<vk::FormatProperties>) {
    out.write(formats::properties(format));
}

pub fn format_2(_: Handle<PhysicalDevice>, format: vk::Format, out: &mut vk::FormatProperties2) {
    out.format_properties = formats::properties(format);
}

pub fn image_limits(info: &vk::PhysicalDeviceImageFormatInfo2) -> Option<vk::ImageFormatProperties> {
    let (all, is_optimal) = (formats::properties(info.format), info.tiling == vk::ImageTiling::OPTIMAL);
    let features = if is_optimal { all.optimal_tiling_features } else { all.linear_tiling_features };
    let attachment = Features::COLOR_ATTACHMENT | Features::DEPTH_STENCIL_ATTACHMENT;
    let needs = [
        (Usage::STORAGE, Features::STORAGE_IMAGE),
        (Usage::COLOR_ATTACHMENT, Features::COLOR_ATTACHMENT),
        (Usage::DEPTH_STENCIL_ATTACHMENT, Features::DEPTH_STENCIL_ATTACHMENT),
        (Usage::INPUT_ATTACHMENT, attachment),
    ];
    let is_usable = info.flags.contains(vk::ImageCreateFlags::EXTENDED_USAGE)
        || needs.iter().all(|(usage, needed)| !info.usage.contains(*usage) || features.intersects(*needed));
    let is_external = ffi::chained::<vk::PhysicalDeviceExternalImageFormatInfo>(info.p_next)
        .is_some_and(|it| !it.handle_type.is_empty());
    let is_multisampled = is_optimal
        && info.ty == vk::ImageType::TYPE_2D
        && features.intersects(attachment)
        && !info.usage.contains(Usage::STORAGE)
        && !info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE);
    let ([width, height, depth], layers) = match info.ty {
        vk::ImageType::TYPE_1D => ([properties::IMAGE_SIDE, 1, 1], properties::LAYERS),
        vk::ImageType::TYPE_2D => ([properties::IMAGE_SIDE, properties::IMAGE_SIDE, 1], properties::LAYERS),
        _ => ([properties::LAYERS; 3], 1),
    };
    let is_possible =
        !features.is_empty() && is_usable && !is_external && !info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
    is_possible.then_some(vk::ImageFormatProperties {
        max_extent: vk::Extent3D { width, height, depth },
        max_mip_levels: width.ilog2() + 1,
        max_array_layers: layers,
        sample_counts: if is_multisampled { properties::SAMPLE_COUNTS } else { vk::SampleCountFlags::TYPE_1 },
        max_resource_size: 1 << 40,
    })
}

pub fn image_format(
    _: Handle<PhysicalDevice>,
    format: vk::Format,
    ty: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: Usage,
    flags: vk::ImageCreateFlags,
    out: Out<vk::ImageFormatProperties>,
) -> Result<()> {
    let limits =
        image_limits(&vk::PhysicalDeviceImageFormatInfo2 { format, ty, tiling, usage, flags, ..Default::default() });
    out.write(limits.unwrap_or_default());
    Ok(limits.map(drop).ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)?)
}

pub fn image_format_2(
    _: Handle<PhysicalDevice>,
    info: &vk::PhysicalDeviceImageFormatInfo2,
    out: &mut vk::ImageFormatProperties2,
) -> Result<()> {
    let limits = image_limits(info);
    out.image_format_properties = limits.unwrap_or_default();
    Ok(limits.map(drop).ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)?)
}

/// Nothing is sparse, so each such list is empty.
pub fn no_sparse(_: *const c_void, _: *const c_void, count: Out<u32>, _: *mut c_void) {
    count.write(0);
}

#[expect(clippy::too_many_arguments, reason = "they are Vulkan's")]
pub fn no_sparse_format(
    _: Handle<PhysicalDevice>,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    _: u32,
    count: Out<u32>,
    _: *mut c_void,
) {
    count.write(0);
}

/// Nothing can be exported or imported. The properties of buffers, fences and semaphores have one shape.
pub fn no_external(_: Handle<PhysicalDevice>, _: *const c_void, out: &mut vk::ExternalBufferProperties) {
    out.external_memory_properties = vk::ExternalMemoryProperties::default();
}
