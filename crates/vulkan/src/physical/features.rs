//! The extensions and the features. Only what works is here.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use ash::vk;
use softwarp_runtime::process;

use super::PhysicalDevice;
use crate::error::Result;
use crate::ffi::{self, Handle, Out};

/// Each with its revision.
const INSTANCE_EXTENSIONS: &[(&str, u32)] = &[("VK_KHR_get_physical_device_properties2", 2)];
/// `VK_KHR_driver_properties` would need a registered ID, and wgpu hides a driver that gives no conformance version there.
const DEVICE_EXTENSIONS: &[(&str, u32)] = &[
    ("VK_EXT_host_query_reset", 1),
    ("VK_EXT_image_robustness", 1),
    ("VK_EXT_robustness2", 1),
    ("VK_EXT_scalar_block_layout", 1),
    ("VK_EXT_shader_atomic_float", 1),
    ("VK_EXT_shader_demote_to_helper_invocation", 1),
    ("VK_EXT_subgroup_size_control", 2),
    ("VK_KHR_16bit_storage", 1),
    ("VK_KHR_8bit_storage", 1),
    ("VK_KHR_bind_memory2", 1),
    ("VK_KHR_dedicated_allocation", 3),
    ("VK_KHR_descriptor_update_template", 1),
    ("VK_KHR_draw_indirect_count", 1),
    ("VK_KHR_get_memory_requirements2", 1),
    ("VK_KHR_image_format_list", 1),
    ("VK_KHR_maintenance1", 2),
    ("VK_KHR_maintenance2", 1),
    ("VK_KHR_maintenance3", 1),
    ("VK_KHR_relaxed_block_layout", 1),
    ("VK_KHR_shader_atomic_int64", 1),
    ("VK_KHR_shader_draw_parameters", 1),
    ("VK_KHR_shader_float16_int8", 1),
    ("VK_KHR_shader_float_controls", 4),
    ("VK_KHR_shader_non_semantic_info", 1),
    ("VK_KHR_shader_subgroup_extended_types", 1),
    ("VK_KHR_shader_terminate_invocation", 1),
    ("VK_KHR_spirv_1_4", 1),
    ("VK_KHR_storage_buffer_storage_class", 1),
    ("VK_KHR_timeline_semaphore", 2),
    ("VK_KHR_uniform_buffer_standard_layout", 1),
    ("VK_KHR_zero_initialize_workgroup_memory", 1),
];

fn core() -> vk::PhysicalDeviceFeatures {
    vk::PhysicalDeviceFeatures::default()
        .robust_buffer_access(true)
        .full_draw_index_uint32(true)
        .image_cube_array(true)
        .independent_blend(true)
        .sample_rate_shading(true)
        .dual_src_blend(true)
        .multi_draw_indirect(true)
        .draw_indirect_first_instance(true)
        .depth_clamp(true)
        .depth_bias_clamp(true)
        .fill_mode_non_solid(true)
        .wide_lines(true)
        .large_points(true)
        .sampler_anisotropy(true)
        .occlusion_query_precise(true)
        .vertex_pipeline_stores_and_atomics(true)
        .fragment_stores_and_atomics(true)
        .shader_image_gather_extended(true)
        .shader_storage_image_extended_formats(true)
        .shader_storage_image_read_without_format(true)
        .shader_storage_image_write_without_format(true)
        .shader_sampled_image_array_dynamic_indexing(true)
        .shader_storage_image_array_dynamic_indexing(true)
        .shader_float64(true)
        .shader_int64(true)
        .shader_int16(true)
}

macro_rules! chained_features {
    ($($structure:ident: $($has:ident)* $(!$lacks:ident)*,)*) => {
        fn fill_chain(next: *mut c_void) {
            $(ffi::fill(next, |it: &mut vk::$structure| {
                $(it.$has = vk::TRUE;)*
                $(it.$lacks = vk::FALSE;)*
            });)*
        }

        fn missing_from_chain(next: *const c_void) -> impl Iterator<Item = String> {
            let all = [$($((stringify!($lacks), ffi::chained::<vk::$structure>(next).map(|it| it.$lacks)),)*)*];
            all.into_iter().filter(|(_, asked)| asked.is_some_and(|asked| asked != vk::FALSE)).map(|(name, _)| name.to_owned())
        }
    };
}

chained_features! {
    PhysicalDevice16BitStorageFeatures:
        storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16 storage_input_output16,
    PhysicalDevice8BitStorageFeatures:
        storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8,
    PhysicalDeviceHostQueryResetFeatures: host_query_reset,
    PhysicalDeviceImageRobustnessFeatures: robust_image_access,
    PhysicalDeviceMultiviewFeatures: !multiview !multiview_geometry_shader !multiview_tessellation_shader,
    PhysicalDeviceProtectedMemoryFeatures: !protected_memory,
    PhysicalDeviceRobustness2FeaturesEXT: robust_buffer_access2 robust_image_access2 !null_descriptor,
    PhysicalDeviceSamplerYcbcrConversionFeatures: !sampler_ycbcr_conversion,
    PhysicalDeviceScalarBlockLayoutFeatures: scalar_block_layout,
    PhysicalDeviceShaderAtomicFloatFeaturesEXT:
        shader_buffer_float32_atomics shader_buffer_float32_atomic_add
        shader_shared_float32_atomics shader_shared_float32_atomic_add
        !shader_buffer_float64_atomics !shader_buffer_float64_atomic_add
        !shader_shared_float64_atomics !shader_shared_float64_atomic_add
        !shader_image_float32_atomics !shader_image_float32_atomic_add
        !sparse_image_float32_atomics !sparse_image_float32_atomic_add,
    PhysicalDeviceShaderAtomicInt64Features: shader_buffer_int64_atomics shader_shared_int64_atomics,
    PhysicalDeviceShaderDemoteToHelperInvocationFeatures: shader_demote_to_helper_invocation,
    PhysicalDeviceShaderDrawParametersFeatures: shader_draw_parameters,
    PhysicalDeviceShaderFloat16Int8Features: shader_float16 shader_int8,
    PhysicalDeviceShaderSubgroupExtendedTypesFeatures: shader_subgroup_extended_types,
    PhysicalDeviceShaderTerminateInvocationFeatures: shader_terminate_invocation,
    PhysicalDeviceSubgroupSizeControlFeatures: subgroup_size_control compute_full_subgroups,
    PhysicalDeviceTimelineSemaphoreFeatures: timeline_semaphore,
    PhysicalDeviceUniformBufferStandardLayoutFeatures: uniform_buffer_standard_layout,
    PhysicalDeviceVariablePointersFeatures: !variable_pointers_storage_buffer !variable_pointers,
    PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures: shader_zero_initialize_workgroup_memory,
}

pub fn features(_: Handle<PhysicalDevice>, out: Out<vk::PhysicalDeviceFeatures>) {
    out.write(core());
}

pub fn features_2(_: Handle<PhysicalDevice>, out: &mut vk::PhysicalDeviceFeatures2) {
    out.features = core();
    fill_chain(out.p_next);
}

/// Those that are on, by the names of their fields.
fn names(features: &vk::PhysicalDeviceFeatures) -> Vec<String> {
    format!("{features:#?}").lines().filter_map(|line| line.trim().strip_suffix(": 1,")).map(str::to_owned).collect()
}

/// A program may try again without them, so the user gets only a note.
fn refuse(missing: impl Iterator<Item = String>, status: vk::Result) -> Result<()> {
    let missing = Vec::from_iter(missing).join(", ");
    if missing.is_empty() {
        return Ok(());
    }
    process::note(format!("vkCreateDevice gave VK_{status:?}, since softwarp lacks {missing}; see docs/vulkan.md"));
    Err(status.into())
}

/// The core features that a device is asked for. It fails if anything that is asked for is missing.
pub fn enabled(info: &vk::DeviceCreateInfo) -> Result<vk::PhysicalDeviceFeatures> {
    let extensions = ffi::slice(info.pp_enabled_extension_names, info.enabled_extension_count).iter();
    let missing = extensions
        .map(|name| ffi::text(*name).into_owned())
        .filter(|name| DEVICE_EXTENSIONS.iter().all(|(own, _)| own != name));
    refuse(missing, vk::Result::ERROR_EXTENSION_NOT_PRESENT)?;
    let chained = ffi::chained::<vk::PhysicalDeviceFeatures2>(info.p_next).map(|it| &it.features);
    let (asked, own) = (chained.or(ffi::pointee(info.p_enabled_features)).copied().unwrap_or_default(), names(&core()));
    let missing = names(&asked).into_iter().filter(|name| !own.contains(name)).chain(missing_from_chain(info.p_next));
    refuse(missing, vk::Result::ERROR_FEATURE_NOT_PRESENT).map(|()| asked)
}

type Extensions = *mut MaybeUninit<vk::ExtensionProperties>;

fn list(extensions: &[(&str, u32)], layer: *const c_char, count: &mut u32, into: Extensions) -> Result<()> {
    if !ffi::text(layer).is_empty() {
        return Err(vk::Result::ERROR_LAYER_NOT_PRESENT.into());
    }
    let describe =
        |&(name, spec_version)| vk::ExtensionProperties { extension_name: ffi::characters(name), spec_version };
    ffi::enumerate(count, into, extensions.iter().map(describe).collect())
}

pub fn instance_extensions(layer: *const c_char, count: &mut u32, into: Extensions) -> Result<()> {
    list(INSTANCE_EXTENSIONS, layer, count, into)
}

pub fn device_extensions(
    _: Handle<PhysicalDevice>,
    layer: *const c_char,
    count: &mut u32,
    into: Extensions,
) -> Result<()> {
    list(DEVICE_EXTENSIONS, layer, count, into)
}
