//! Shader modules, and pipelines.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use ash::vk;
use softwarp_graphics::{self as graphics, DynamicState, FixedState, Shader, ShaderError, ShaderSource};
use softwarp_spirv::{Module, VertexAttribute};

use crate::device::Device;
use crate::error::{Result, invalid, unsupported};
use crate::ffi::{self, Allocator, Handle, Out};
use crate::formats;
use crate::physical::properties;
use crate::render_pass::RenderPass;

/// Damage fails the pipeline, where a program expects a compiler's errors.
pub struct ShaderModule(std::result::Result<Module, softwarp_spirv::Error>);

pub enum Pipeline {
    Compute(Box<Shader>),
    Graphics(Box<GraphicsPipeline>),
}

pub struct GraphicsPipeline {
    pub stages: graphics::Pipeline,
    own: DynamicState,
    /// What it takes from the command buffer instead.
    dynamic: Vec<vk::DynamicState>,
}

/// A pipeline layout or a pipeline cache. A shader's own declarations say what it binds, and nothing is cached.
pub struct Stateless;

impl GraphicsPipeline {
    /// With what commands have set.
    pub fn state(&self, set: &DynamicState) -> DynamicState {
        let mut state = self.own;
        for part in &self.dynamic {
            let faces = state.stencil.iter_mut().zip(set.stencil);
            match *part {
                vk::DynamicState::VIEWPORT => state.viewport = set.viewport,
                vk::DynamicState::SCISSOR => state.scissor = set.scissor,
                vk::DynamicState::LINE_WIDTH => state.line_width = set.line_width,
                vk::DynamicState::DEPTH_BIAS => state.depth_bias = set.depth_bias,
                vk::DynamicState::BLEND_CONSTANTS => state.blend_constants = set.blend_constants,
                vk::DynamicState::STENCIL_COMPARE_MASK => {
                    faces.for_each(|(face, set)| face.compare_mask = set.compare_mask)
                }
                vk::DynamicState::STENCIL_WRITE_MASK => faces.for_each(|(face, set)| face.write_mask = set.write_mask),
                vk::DynamicState::STENCIL_REFERENCE => faces.for_each(|(face, set)| face.reference = set.reference),
                _ => {}
            }
        }
        state
    }
}

pub fn create_module(
    _: Handle<Device>,
    info: &vk::ShaderModuleCreateInfo,
    _: Allocator,
    out: Out<Handle<ShaderModule>>,
) -> Result<()> {
    ffi::create(out, ShaderModule(Module::parse(ffi::slice(info.p_code.cast(), info.code_size))))
}

pub fn create_stateless(_: Handle<Device>, _: *const c_void, _: Allocator, out: Out<Handle<Stateless>>) -> Result<()> {
    ffi::create(out, Stateless)
}

pub fn cache_data(device: Handle<Device>, _: Handle<Stateless>, size: &mut usize, data: *mut u8) -> Result<()> {
    let header = properties::cache_header(device.runtime.description());
    *size = if data.is_null() || *size >= header.len() { header.len() } else { 0 };
    ffi::slice_mut(data, *size).iter_mut().zip(header).for_each(|(to, byte)| *to = byte);
    if *size > 0 { Ok(()) } else { Err(vk::Result::INCOMPLETE.into()) }
}

pub fn merge_caches(_: Handle<Device>, _: Handle<Stateless>, _: u32, _: *const Handle<Stateless>) {}

struct Stage {
    module: Arc<ShaderModule>,
    entry_point: String,
    specialization: BTreeMap<u32, u64>,
}

impl Stage {
    fn new(info: &vk::PipelineShaderStageCreateInfo) -> Result<Self> {
        let (given, mut specialization) =
            (ffi::pointee(info.p_specialization_info).copied().unwrap_or_default(), BTreeMap::new());
        for entry in ffi::slice(given.p_map_entries, given.map_entry_count) {
            let data = ffi::slice(given.p_data.cast::<u8>(), given.data_size).get(entry.offset as usize..);
            let Some(bytes) = data.and_then(|data| data.get(..entry.size)) else {
                return invalid(format!("specialization constant {} lies outside its data", entry.constant_id));
            };
            specialization
                .insert(entry.constant_id, bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)));
        }
        Ok(Self { module: ffi::object(info.module), entry_point: ffi::text(info.p_name).into_owned(), specialization })
    }

    fn source(&self, device: &Device) -> Result<ShaderSource<'_>> {
        let module = self.module.0.as_ref().map_err(|error| ShaderError::from(error.clone()))?;
        Ok(ShaderSource {
            module,
            entry_point: &self.entry_point,
            specialization: &self.specialization,
            is_robust: device.is_robust,
        })
    }
}

fn attributes(input: &vk::PipelineVertexInputStateCreateInfo) -> Result<Vec<VertexAttribute>> {
    let bindings = ffi::slice(input.p_vertex_binding_descriptions, input.vertex_binding_description_count);
    let describe = |&vk::VertexInputAttributeDescription { location, binding, format, offset }| {
        let is_fetched = formats::properties(format).buffer_features.contains(vk::FormatFeatureFlags::VERTEX_BUFFER);
        let Some((format, is_scaled)) = formats::colour(format).filter(|_| is_fetched) else {
            return unsupported(format_args!("a vertex attribute of VK_FORMAT_{format:?}"));
        };
        let Some(&vk::VertexInputBindingDescription { stride, input_rate, .. }) =
            bindings.iter().find(|it| it.binding == binding)
        else {
            return invalid(format!("attribute {location} is in binding {binding}, which has no description"));
        };
        Ok(VertexAttribute {
            location,
            binding,
            offset,
            stride,
            is_per_instance: input_rate == vk::VertexInputRate::INSTANCE,
            format,
            is_scaled,
        })
    };
    ffi::slice(input.p_vertex_attribute_descriptions, input.vertex_attribute_description_count)
        .iter()
        .map(describe)
        .collect()
}

/// A pointer to state that does not apply may dangle.
fn state_if<T: Copy + Default>(applies: bool, state: *const T) -> T {
    applies.then(|| ffi::pointee(state).copied()).flatten().unwrap_or_default()
}

fn graphics_pipeline(device: &Device, info: &vk::GraphicsPipelineCreateInfo) -> Result<Pipeline> {
    let (pass, on) = (ffi::object::<RenderPass>(info.render_pass), |flag: vk::Bool32| flag != vk::FALSE);
    let Some(subpass) = pass.subpasses.get(info.subpass as usize) else {
        return invalid("its render pass has no such subpass");
    };
    let (assembly, raster) = (state_if(true, info.p_input_assembly_state), state_if(true, info.p_rasterization_state));
    let rasterises = !on(raster.rasterizer_discard_enable);
    let (viewport, multisample) =
        (state_if(rasterises, info.p_viewport_state), state_if(rasterises, info.p_multisample_state));
    let depth_stencil = state_if(rasterises && subpass.depth_stencil.is_some(), info.p_depth_stencil_state);
    let blend = state_if(rasterises && subpass.colours.iter().any(Option::is_some), info.p_color_blend_state);
    let (dynamic, samples) = (state_if(true, info.p_dynamic_state), multisample.rasterization_samples.as_raw().max(1));
    let dynamic = ffi::slice(dynamic.p_dynamic_states, dynamic.dynamic_state_count).to_vec();
    let stages = ffi::slice(info.p_stages, info.stage_count);
    let missing = [
        (
            stages.iter().any(|it| !matches!(it.stage, vk::ShaderStageFlags::VERTEX | vk::ShaderStageFlags::FRAGMENT)),
            "tessellation, geometry or mesh shaders",
        ),
        (
            assembly.topology.as_raw() > vk::PrimitiveTopology::TRIANGLE_FAN.as_raw(),
            "patches, or primitives with adjacency",
        ),
        (viewport.viewport_count > 1, "several viewports"),
        (samples != 1 && samples != 4, "other numbers of samples than 1 and 4"),
        (on(multisample.alpha_to_one_enable), "alphaToOne"),
        (on(depth_stencil.depth_bounds_test_enable), "the depth bounds test"),
        (on(blend.logic_op_enable), "logical operations"),
        (
            dynamic.iter().any(|part| part.as_raw() > vk::DynamicState::STENCIL_REFERENCE.as_raw()),
            "extended dynamic state",
        ),
    ];
    missing.iter().try_for_each(|(is_used, what)| if *is_used { unsupported(what) } else { Ok(()) })?;
    let fixed = FixedState {
        topology: assembly.topology,
        restarts: on(assembly.primitive_restart_enable),
        discards_primitives: !rasterises,
        clamps_depth: on(raster.depth_clamp_enable),
        polygon_mode: raster.polygon_mode,
        cull_mode: raster.cull_mode,
        front_face: raster.front_face,
        has_depth_bias: on(raster.depth_bias_enable),
        samples,
        masked_samples: ffi::pointee(multisample.p_sample_mask).map_or(0, |mask| !mask),
        is_per_sample: on(multisample.sample_shading_enable) && multisample.min_sample_shading * samples as f32 > 1.0,
        alpha_to_coverage: on(multisample.alpha_to_coverage_enable),
        depth_test: on(depth_stencil.depth_test_enable).then_some(depth_stencil.depth_compare_op),
        writes_depth: on(depth_stencil.depth_write_enable),
        tests_stencil: on(depth_stencil.stencil_test_enable),
        blends: ffi::slice(blend.p_attachments, blend.attachment_count).to_vec(),
    };
    let own = DynamicState {
        viewport: state_if(!dynamic.contains(&vk::DynamicState::VIEWPORT), viewport.p_viewports),
        scissor: state_if(!dynamic.contains(&vk::DynamicState::SCISSOR), viewport.p_scissors),
        line_width: raster.line_width,
        depth_bias: [raster.depth_bias_constant_factor, raster.depth_bias_clamp, raster.depth_bias_slope_factor],
        blend_constants: blend.blend_constants,
        stencil: [depth_stencil.front, depth_stencil.back],
    };
    let stage = |wanted| stages.iter().find(|it| it.stage == wanted).map(Stage::new).transpose();
    let (Some(vertex), fragment) = (stage(vk::ShaderStageFlags::VERTEX)?, stage(vk::ShaderStageFlags::FRAGMENT)?)
    else {
        return invalid("it has no vertex shader");
    };
    let (attributes, fragment) = (
        attributes(&state_if(true, info.p_vertex_input_state))?,
        fragment.as_ref().map(|it| it.source(device)).transpose()?,
    );
    let stages =
        graphics::Pipeline::new(&device.runtime, (&vertex.source(device)?, &attributes), fragment.as_ref(), fixed)?;
    Ok(Pipeline::Graphics(Box::new(GraphicsPipeline { stages, own, dynamic })))
}

type Pipelines = *mut MaybeUninit<Handle<Pipeline>>;

/// One that fails is null, and the others are still made.
fn create_each<I>(infos: &[I], out: Pipelines, create: impl Fn(&I) -> Result<Pipeline>) -> Result<()> {
    let mut outcome = Ok(());
    for (info, out) in infos.iter().zip(ffi::slice_mut(out, infos.len())) {
        out.write(Handle::NULL);
        outcome = outcome.and(create(info).and_then(|pipeline| ffi::create(out, pipeline)));
    }
    outcome
}

pub fn create_graphics(
    device: Handle<Device>,
    _: Handle<Stateless>,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo,
    _: Allocator,
    out: Pipelines,
) -> Result<()> {
    create_each(ffi::slice(infos, count), out, |info| graphics_pipeline(&device, info))
}

pub fn create_compute(
    device: Handle<Device>,
    _: Handle<Stateless>,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    _: Allocator,
    out: Pipelines,
) -> Result<()> {
    create_each(ffi::slice(infos, count), out, |info| {
        Ok(Pipeline::Compute(Box::new(Shader::compute(&device.runtime, &Stage::new(&info.stage)?.source(&device)?)?)))
    })
}
