//! The functions that the loader asks for by name, and what surrounds each call of one.
#![allow(unsafe_code, reason = "this is the C boundary")]

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ash::vk;
use softwarp_runtime::process;

use crate::commands::{self, CommandBuffer, barriers, pass, state, transfer, work};
use crate::descriptors::{self, DescriptorSet, DescriptorSetLayout, DescriptorUpdateTemplate};
use crate::error::{Error, Result, unsupported};
use crate::ffi::{self, destroy};
use crate::image::{self, Image};
use crate::memory::{self, Buffer};
use crate::physical::{self, features, properties};
use crate::pipeline::{self, Pipeline, ShaderModule, Stateless};
use crate::pool::{self, Pool};
use crate::render_pass::{self, Framebuffer, RenderPass};
use crate::{device, query, queue, sampler, sync};

/// The version of the interface between the loader and a driver. In 5, the driver takes any `apiVersion`.
const LOADER_INTERFACE: u32 = 5;

#[unsafe(no_mangle)]
pub extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: &mut u32) -> vk::Result {
    *version = LOADER_INTERFACE.min(*version);
    vk::Result::SUCCESS
}

/// It serves for devices too.
///
/// # Safety
///
/// `name` must be a C string.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(_: *const c_void, name: *const c_char) -> *const c_void {
    // A function that has been promoted keeps its extension's name too.
    match ffi::text(name).trim_end_matches("KHR").trim_end_matches("EXT") {
        "vkGetInstanceProcAddr" | "vkGetDeviceProcAddr" => vk_icdGetInstanceProcAddr as *const c_void,
        name => find(name).unwrap_or_default(),
    }
}

/// Every call returns a status. One that is declared `void` does so unseen.
trait Reply {
    fn into_result(self) -> Result<()>;
}

impl Reply for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl Reply for Result<()> {
    fn into_result(self) -> Result<()> {
        self
    }
}

fn enter(name: &'static str, body: &mut dyn FnMut() -> Result<()>) -> vk::Result {
    let call = || {
        let outcome = process::available().map_err(Error::from).and_then(|()| {
            catch_unwind(AssertUnwindSafe(body))
                .unwrap_or_else(|left| Err(*left.downcast().unwrap_or_else(|panic| resume_unwind(panic))))
        });
        outcome.map_or_else(|error| error.report(name, None), |()| vk::Result::SUCCESS)
    };
    process::guard(name, || process::in_simulated_time(|| process::in_call(name, call)))
        .unwrap_or(vk::Result::ERROR_UNKNOWN)
}

trait Named {
    const NAME: &str;
}

/// A function whose arguments have the layouts of C's.
trait Function<Arguments> {
    fn for_c<N: Named>(self) -> *const c_void;
}

macro_rules! functions_of_each_arity {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[expect(non_snake_case, reason = "an argument has the name of its type")]
        impl<F: FnOnce($first, $($rest),*) -> R + Copy, R: Reply, $first, $($rest),*> Function<($first, $($rest),*)> for F {
            fn for_c<N: Named>(self) -> *const c_void {
                extern "system" fn call<N: Named, F: FnOnce($first, $($rest),*) -> R + Copy, R: Reply, $first, $($rest),*>(
                    $first: $first, $($rest: $rest),*
                ) -> vk::Result {
                    const { assert!(size_of::<F>() == 0) };
                    // SAFETY: it has no bytes, and `for_c` was given one, which can be copied.
                    let function: F = unsafe { std::mem::zeroed() };
                    let mut arguments = Some(($first, $($rest),*));
                    enter(N::NAME, &mut || {
                        arguments.take().map_or(Ok(()), |($first, $($rest),*)| function($first, $($rest),*).into_result())
                    })
                }
                call::<N, F, R, $first, $($rest),*> as *const c_void
            }
        }
        functions_of_each_arity!($($rest)*);
    };
}

functions_of_each_arity!(A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 A10);

macro_rules! entry_points {
    ($($name:ident: $function:expr,)*) => {
        fn find(name: &str) -> Option<*const c_void> {
            match name {
                $(stringify!($name) => {
                    struct Name;
                    impl Named for Name {
                        const NAME: &str = stringify!($name);
                    }
                    Some($function.for_c::<Name>())
                })*
                _ => None,
            }
        }
    };
}

fn no_conversion(_: *const c_void) -> Result<()> {
    unsupported("YCbCr conversion")
}

entry_points! {
    vkEnumerateInstanceVersion: physical::version,
    vkEnumerateInstanceExtensionProperties: features::instance_extensions,
    vkCreateInstance: physical::create_instance,
    vkDestroyInstance: physical::destroy_instance,
    vkEnumeratePhysicalDevices: physical::devices,
    vkEnumeratePhysicalDeviceGroups: physical::groups,
    vkEnumerateDeviceExtensionProperties: features::device_extensions,
    vkGetPhysicalDeviceFeatures: features::features,
    vkGetPhysicalDeviceFeatures2: features::features_2,
    vkGetPhysicalDeviceProperties: properties::properties,
    vkGetPhysicalDeviceProperties2: properties::properties_2,
    vkGetPhysicalDeviceMemoryProperties: memory::properties,
    vkGetPhysicalDeviceMemoryProperties2: memory::properties_2,
    vkGetPhysicalDeviceQueueFamilyProperties: physical::queue_families,
    vkGetPhysicalDeviceQueueFamilyProperties2: physical::queue_families_2,
    vkGetPhysicalDeviceFormatProperties: physical::format,
    vkGetPhysicalDeviceFormatProperties2: physical::format_2,
    vkGetPhysicalDeviceImageFormatProperties: physical::image_format,
    vkGetPhysicalDeviceImageFormatProperties2: physical::image_format_2,
    vkGetPhysicalDeviceSparseImageFormatProperties: physical::no_sparse_format,
    vkGetPhysicalDeviceSparseImageFormatProperties2: physical::no_sparse,
    vkGetPhysicalDeviceExternalBufferProperties: physical::no_external,
    vkGetPhysicalDeviceExternalFenceProperties: physical::no_external,
    vkGetPhysicalDeviceExternalSemaphoreProperties: physical::no_external,

    vkCreateDevice: device::create,
    vkDestroyDevice: device::destroy,
    vkGetDeviceQueue: device::queue,
    vkGetDeviceQueue2: device::queue_2,
    vkGetDeviceGroupPeerMemoryFeatures: device::peer_memory,
    vkQueueSubmit: queue::submit,
    vkQueueBindSparse: queue::bind_sparse,
    vkQueueWaitIdle: queue::wait_idle,
    vkDeviceWaitIdle: queue::wait_for_device,

    vkAllocateMemory: memory::allocate,
    vkFreeMemory: memory::free,
    vkMapMemory: memory::map,
    vkUnmapMemory: memory::unmap,
    vkFlushMappedMemoryRanges: memory::keep_coherent,
    vkInvalidateMappedMemoryRanges: memory::keep_coherent,
    vkGetDeviceMemoryCommitment: memory::commitment,
    vkCreateBuffer: memory::create_buffer,
    vkDestroyBuffer: destroy::<Buffer>,
    vkGetBufferMemoryRequirements: memory::requirements::<Buffer>,
    vkGetBufferMemoryRequirements2: memory::buffer_requirements_2,
    vkBindBufferMemory: memory::bind::<Buffer>,
    vkBindBufferMemory2: memory::bind_buffers,
    vkCreateBufferView: image::create_buffer_view,
    vkDestroyBufferView: image::destroy_buffer_view,
    vkCreateImage: image::create,
    vkDestroyImage: destroy::<Image>,
    vkGetImageMemoryRequirements: memory::requirements::<Image>,
    vkGetImageMemoryRequirements2: memory::image_requirements_2,
    vkGetImageSparseMemoryRequirements: physical::no_sparse,
    vkGetImageSparseMemoryRequirements2: physical::no_sparse,
    vkBindImageMemory: memory::bind::<Image>,
    vkBindImageMemory2: memory::bind_images,
    vkGetImageSubresourceLayout: image::subresource_layout,
    vkCreateImageView: image::create_view,
    vkDestroyImageView: image::destroy_view,
    vkCreateSampler: sampler::create,
    vkDestroySampler: sampler::destroy,
    vkCreateSamplerYcbcrConversion: no_conversion,
    vkDestroySamplerYcbcrConversion: destroy::<Stateless>,

    vkCreateFence: sync::create_fence,
    vkDestroyFence: destroy::<sync::Fence>,
    vkResetFences: sync::reset_fences,
    vkGetFenceStatus: sync::fence_status,
    vkWaitForFences: sync::wait_for_fences,
    vkCreateSemaphore: sync::create_semaphore,
    vkDestroySemaphore: destroy::<sync::Semaphore>,
    vkGetSemaphoreCounterValue: sync::counter_value,
    vkWaitSemaphores: sync::wait_for_semaphores,
    vkSignalSemaphore: sync::signal_semaphore,
    vkCreateEvent: sync::create_event,
    vkDestroyEvent: destroy::<sync::Event>,
    vkGetEventStatus: sync::event_status,
    vkSetEvent: sync::set_event,
    vkResetEvent: sync::reset_event,
    vkCreateQueryPool: query::create_pool,
    vkDestroyQueryPool: destroy::<query::QueryPool>,
    vkResetQueryPool: query::reset,
    vkGetQueryPoolResults: query::results,

    vkCreateShaderModule: pipeline::create_module,
    vkDestroyShaderModule: destroy::<ShaderModule>,
    vkCreatePipelineLayout: pipeline::create_stateless,
    vkDestroyPipelineLayout: destroy::<Stateless>,
    vkCreatePipelineCache: pipeline::create_stateless,
    vkDestroyPipelineCache: destroy::<Stateless>,
    vkGetPipelineCacheData: pipeline::cache_data,
    vkMergePipelineCaches: pipeline::merge_caches,
    vkCreateGraphicsPipelines: pipeline::create_graphics,
    vkCreateComputePipelines: pipeline::create_compute,
    vkDestroyPipeline: destroy::<Pipeline>,
    vkCreateRenderPass: render_pass::create,
    vkDestroyRenderPass: destroy::<RenderPass>,
    vkGetRenderAreaGranularity: render_pass::granularity,
    vkCreateFramebuffer: render_pass::create_framebuffer,
    vkDestroyFramebuffer: destroy::<Framebuffer>,

    vkGetDescriptorSetLayoutSupport: descriptors::layout_support,
    vkCreateDescriptorSetLayout: descriptors::create_layout,
    vkDestroyDescriptorSetLayout: destroy::<DescriptorSetLayout>,
    vkCreateDescriptorPool: pool::create::<DescriptorSet>,
    vkDestroyDescriptorPool: destroy::<Pool<DescriptorSet>>,
    vkResetDescriptorPool: descriptors::reset_pool,
    vkAllocateDescriptorSets: descriptors::allocate,
    vkFreeDescriptorSets: pool::free::<DescriptorSet>,
    vkUpdateDescriptorSets: descriptors::update,
    vkCreateDescriptorUpdateTemplate: descriptors::create_template,
    vkDestroyDescriptorUpdateTemplate: destroy::<DescriptorUpdateTemplate>,
    vkUpdateDescriptorSetWithTemplate: descriptors::update_with_template,

    vkCreateCommandPool: pool::create::<CommandBuffer>,
    vkDestroyCommandPool: destroy::<Pool<CommandBuffer>>,
    vkResetCommandPool: commands::reset_pool,
    vkTrimCommandPool: commands::trim_pool,
    vkAllocateCommandBuffers: commands::allocate,
    vkFreeCommandBuffers: pool::free::<CommandBuffer>,
    vkBeginCommandBuffer: commands::begin,
    vkEndCommandBuffer: commands::end,
    vkResetCommandBuffer: commands::reset,
    vkCmdExecuteCommands: commands::execute,

    vkCmdBindPipeline: state::bind_pipeline,
    vkCmdBindDescriptorSets: state::bind_sets,
    vkCmdPushConstants: state::push_constants,
    vkCmdBindVertexBuffers: state::bind_vertex_buffers,
    vkCmdBindIndexBuffer: state::bind_index_buffer,
    vkCmdSetViewport: state::set_viewport,
    vkCmdSetScissor: state::set_scissor,
    vkCmdSetLineWidth: state::set_line_width,
    vkCmdSetDepthBias: state::set_depth_bias,
    vkCmdSetBlendConstants: state::set_blend_constants,
    vkCmdSetDepthBounds: state::set_depth_bounds,
    vkCmdSetStencilCompareMask: state::set_stencil_compare_mask,
    vkCmdSetStencilWriteMask: state::set_stencil_write_mask,
    vkCmdSetStencilReference: state::set_stencil_reference,
    vkCmdSetDeviceMask: state::set_device_mask,

    vkCmdDispatch: work::dispatch,
    vkCmdDispatchBase: work::dispatch_base,
    vkCmdDispatchIndirect: work::dispatch_indirect,
    vkCmdDraw: work::draw,
    vkCmdDrawIndexed: work::draw_indexed,
    vkCmdDrawIndirect: work::draw_indirect::<false>,
    vkCmdDrawIndexedIndirect: work::draw_indirect::<true>,
    vkCmdDrawIndirectCount: work::draw_indirect_count::<false>,
    vkCmdDrawIndexedIndirectCount: work::draw_indirect_count::<true>,
    vkCmdBeginRenderPass: pass::begin,
    vkCmdNextSubpass: pass::next_subpass,
    vkCmdEndRenderPass: pass::end,
    vkCmdClearAttachments: pass::clear_attachments,

    vkCmdCopyBuffer: transfer::copy_buffer,
    vkCmdFillBuffer: transfer::fill_buffer,
    vkCmdUpdateBuffer: transfer::update_buffer,
    vkCmdCopyBufferToImage: transfer::copy_buffer_to_image,
    vkCmdCopyImageToBuffer: transfer::copy_image_to_buffer,
    vkCmdCopyImage: transfer::copy_image,
    vkCmdBlitImage: transfer::blit_image,
    vkCmdResolveImage: transfer::resolve_image,
    vkCmdClearColorImage: transfer::clear_colour,
    vkCmdClearDepthStencilImage: transfer::clear_depth_stencil,

    vkCmdPipelineBarrier: barriers::barrier,
    vkCmdSetEvent: barriers::set_event,
    vkCmdResetEvent: barriers::reset_event,
    vkCmdWaitEvents: barriers::wait_for_events,
    vkCmdResetQueryPool: query::record_reset,
    vkCmdBeginQuery: query::record_begin,
    vkCmdEndQuery: query::record_end,
    vkCmdWriteTimestamp: query::record_timestamp,
    vkCmdCopyQueryPoolResults: query::record_copy,
}

#[test]
fn every_function_of_a_device_in_vulkan_1_1_is_there() {
    let load = |name: &std::ffi::CStr| {
        // SAFETY: it is a C string.
        let address = unsafe { vk_icdGetInstanceProcAddr(std::ptr::null(), name.as_ptr()) };
        assert!(!address.is_null(), "{name:?}");
        address
    };
    let _ = (ash::DeviceFnV1_0::load(load), ash::DeviceFnV1_1::load(load), ash::InstanceFnV1_1::load(load));
}
