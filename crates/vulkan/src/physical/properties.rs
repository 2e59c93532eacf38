//! The physical device's names and limits.

use ash::vk::{self, ShaderStageFlags as Stages, SubgroupFeatureFlags as Subgroup};
use softwarp_graphics::{MOST_WIDTH, warp_size};
use softwarp_runtime::device::Gpu;
use softwarp_spirv::limits::{LOCATIONS, PUSH_CONSTANT_BYTES};

use super::PhysicalDevice;
use crate::error::Result;
use crate::ffi::{self, Handle, Out};

pub const IMAGE_SIDE: u32 = 16384;
/// Also the side of a volume.
pub const LAYERS: u32 = 2048;
pub const SAMPLE_COUNTS: vk::SampleCountFlags = vk::SampleCountFlags::from_raw(1 | 4);
pub const SETS: u32 = 8;
pub const SET_DESCRIPTORS: u32 = 1 << 16;
pub const TEXEL_BUFFER_ELEMENTS: u32 = 1 << 27;
/// The widest access.
pub const ALIGNMENT: u64 = 16;
/// Of one kind, in a stage. All the kinds together fit in a launch's parameters.
const STAGE_DESCRIPTORS: u32 = 512;
const UUID: [u8; 16] = *b"softwarp vulkan1";

fn limits(gpu: &Gpu) -> vk::PhysicalDeviceLimits {
    let (threads, components, in_set) = (gpu.block.max_threads, 4 * LOCATIONS, 3 * STAGE_DESCRIPTORS);
    vk::PhysicalDeviceLimits {
        max_image_dimension1_d: IMAGE_SIDE,
        max_image_dimension2_d: IMAGE_SIDE,
        max_image_dimension3_d: LAYERS,
        max_image_dimension_cube: IMAGE_SIDE,
        max_image_array_layers: LAYERS,
        max_texel_buffer_elements: TEXEL_BUFFER_ELEMENTS,
        max_uniform_buffer_range: 1 << 16,
        max_storage_buffer_range: 1 << 31,
        max_push_constants_size: PUSH_CONSTANT_BYTES,
        max_memory_allocation_count: 4096,
        max_sampler_allocation_count: 4000,
        buffer_image_granularity: 1,
        max_bound_descriptor_sets: SETS,
        max_per_stage_descriptor_samplers: STAGE_DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: STAGE_DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: STAGE_DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: STAGE_DESCRIPTORS,
        max_per_stage_descriptor_storage_images: STAGE_DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: 8,
        max_per_stage_resources: 4 * STAGE_DESCRIPTORS + 16,
        max_descriptor_set_samplers: in_set,
        max_descriptor_set_uniform_buffers: in_set,
        max_descriptor_set_uniform_buffers_dynamic: 32,
        max_descriptor_set_storage_buffers: in_set,
        max_descriptor_set_storage_buffers_dynamic: 32,
        max_descriptor_set_sampled_images: in_set,
        max_descriptor_set_storage_images: in_set,
        max_descriptor_set_input_attachments: 8,
        max_vertex_input_attributes: LOCATIONS,
        max_vertex_input_bindings: LOCATIONS,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: components,
        max_fragment_input_components: components,
        max_fragment_output_attachments: 8,
        max_fragment_dual_src_attachments: 1,
        max_fragment_combined_output_resources: 2 * STAGE_DESCRIPTORS + 8,
        max_compute_shared_memory_size: gpu.block.max_shared_bytes,
        max_compute_work_group_count: [i32::MAX as u32, 65535, 65535],
        max_compute_work_group_invocations: threads,
        max_compute_work_group_size: [threads, threads, 64],
        sub_pixel_precision_bits: 8,
        sub_texel_precision_bits: 8,
        mipmap_precision_bits: 8,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: u32::MAX,
        max_sampler_lod_bias: 16.0,
        max_sampler_anisotropy: 16.0,
        max_viewports: 1,
        max_viewport_dimensions: [IMAGE_SIDE; 2],
        viewport_bounds_range: [-2.0 * IMAGE_SIDE as f32, 2.0 * IMAGE_SIDE as f32 - 1.0],
        min_memory_map_alignment: 64,
        min_texel_buffer_offset_alignment: ALIGNMENT,
        min_uniform_buffer_offset_alignment: ALIGNMENT,
        min_storage_buffer_offset_alignment: ALIGNMENT,
        min_texel_offset: -8,
        max_texel_offset: 7,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        min_interpolation_offset: -0.5,
        max_interpolation_offset: 0.4375,
        sub_pixel_interpolation_offset_bits: 4,
        max_framebuffer_width: IMAGE_SIDE,
        max_framebuffer_height: IMAGE_SIDE,
        max_framebuffer_layers: LAYERS,
        framebuffer_color_sample_counts: SAMPLE_COUNTS,
        framebuffer_depth_sample_counts: SAMPLE_COUNTS,
        framebuffer_stencil_sample_counts: SAMPLE_COUNTS,
        framebuffer_no_attachments_sample_counts: SAMPLE_COUNTS,
        max_color_attachments: 8,
        sampled_image_color_sample_counts: SAMPLE_COUNTS,
        sampled_image_integer_sample_counts: SAMPLE_COUNTS,
        sampled_image_depth_sample_counts: SAMPLE_COUNTS,
        sampled_image_stencil_sample_counts: SAMPLE_COUNTS,
        storage_image_sample_counts: vk::SampleCountFlags::TYPE_1,
        max_sample_mask_words: 1,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1.0,
        discrete_queue_priorities: 2,
        point_size_range: [1.0, MOST_WIDTH],
        line_width_range: [1.0, MOST_WIDTH],
        point_size_granularity: 1.0 / 128.0,
        line_width_granularity: 1.0 / 128.0,
        strict_lines: vk::TRUE,
        standard_sample_locations: vk::TRUE,
        optimal_buffer_copy_offset_alignment: 1,
        optimal_buffer_copy_row_pitch_alignment: 1,
        non_coherent_atom_size: 64,
        ..Default::default()
    }
}

fn core(gpu: &Gpu) -> vk::PhysicalDeviceProperties {
    let version = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let [major, minor, patch] = version.map(|number| number.parse().expect("a version has numbers"));
    vk::PhysicalDeviceProperties {
        api_version: vk::API_VERSION_1_1,
        driver_version: vk::make_api_version(0, major, minor, patch),
        // Programs choose their shaders by these PCI numbers, of AMD and of NVIDIA.
        vendor_id: if gpu.design().amd_target.is_some() || gpu.simd.is_some() { 0x1002 } else { 0x10de },
        device_type: vk::PhysicalDeviceType::DISCRETE_GPU,
        device_name: ffi::characters(&gpu.product),
        pipeline_cache_uuid: UUID,
        limits: limits(gpu),
        ..Default::default()
    }
}

/// The header of a pipeline cache's data.
pub fn cache_header(gpu: &Gpu) -> Vec<u8> {
    let words = [32, vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32, core(gpu).vendor_id, core(gpu).device_id];
    words.into_iter().flat_map(u32::to_le_bytes).chain(UUID).collect()
}

pub fn properties(physical: Handle<PhysicalDevice>, out: Out<vk::PhysicalDeviceProperties>) -> Result<()> {
    out.write(core(physical.gpu()?));
    Ok(())
}

/// Gives a chained structure these fields. Its others become 0.
macro_rules! fill {
    ($next:expr, $structure:ident { $($field:ident: $value:expr),* $(,)? }) => {
        ffi::fill($next, |it: &mut vk::$structure| {
            *it = vk::$structure { p_next: it.p_next, $($field: $value,)* ..Default::default() };
        })
    };
}

pub fn properties_2(physical: Handle<PhysicalDevice>, out: &mut vk::PhysicalDeviceProperties2) -> Result<()> {
    let (gpu, next) = (physical.gpu()?, out.p_next);
    let lanes = warp_size(gpu);
    out.properties = core(gpu);
    fill!(
        next,
        PhysicalDeviceSubgroupProperties {
            subgroup_size: lanes,
            supported_stages: Stages::COMPUTE | Stages::VERTEX | Stages::FRAGMENT,
            supported_operations: Subgroup::BASIC
                | Subgroup::VOTE
                | Subgroup::ARITHMETIC
                | Subgroup::BALLOT
                | Subgroup::SHUFFLE
                | Subgroup::SHUFFLE_RELATIVE
                | Subgroup::CLUSTERED
                | Subgroup::QUAD,
            quad_operations_in_all_stages: vk::TRUE,
        }
    );
    fill!(
        next,
        PhysicalDeviceSubgroupSizeControlProperties {
            min_subgroup_size: lanes,
            max_subgroup_size: lanes,
            max_compute_workgroup_subgroups: gpu.block.max_threads / lanes,
            required_subgroup_size_stages: Stages::COMPUTE,
        }
    );
    fill!(next, PhysicalDeviceIDProperties { device_uuid: UUID, driver_uuid: UUID });
    fill!(
        next,
        PhysicalDeviceMaintenance3Properties {
            max_per_set_descriptors: SET_DESCRIPTORS,
            max_memory_allocation_size: gpu.memory.bytes,
        }
    );
    fill!(
        next,
        PhysicalDeviceRobustness2PropertiesEXT {
            robust_storage_buffer_access_size_alignment: 1,
            robust_uniform_buffer_access_size_alignment: 1,
        }
    );
    fill!(next, PhysicalDeviceTimelineSemaphoreProperties { max_timeline_semaphore_value_difference: u64::MAX });
    fill!(
        next,
        PhysicalDeviceFloatControlsProperties {
            denorm_behavior_independence: vk::ShaderFloatControlsIndependence::NONE,
            rounding_mode_independence: vk::ShaderFloatControlsIndependence::NONE,
        }
    );
    fill!(next, PhysicalDevicePointClippingProperties {});
    fill!(next, PhysicalDeviceMultiviewProperties {});
    fill!(next, PhysicalDeviceProtectedMemoryProperties {});
    Ok(())
}
