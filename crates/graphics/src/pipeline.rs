//! A graphics pipeline: two shaders, and the state of the fixed stages.

use ash::vk;
use softwarp_ir::Stage;
use softwarp_runtime::device::Device;
use softwarp_spirv::{Output, Outputs, VertexAttribute};

use crate::{Shader, ShaderError, ShaderSource};

#[derive(Clone, Debug, Default)]
pub struct FixedState {
    pub topology: vk::PrimitiveTopology,
    pub restarts: bool,
    pub discards_primitives: bool,
    pub clamps_depth: bool,
    pub polygon_mode: vk::PolygonMode,
    pub cull_mode: vk::CullModeFlags,
    pub front_face: vk::FrontFace,
    pub has_depth_bias: bool,
    pub samples: u32,
    /// The samples that are left out.
    pub masked_samples: u32,
    pub is_per_sample: bool,
    pub alpha_to_coverage: bool,
    /// `None` if there is no such test.
    pub depth_test: Option<vk::CompareOp>,
    pub writes_depth: bool,
    pub tests_stencil: bool,
    /// For each colour attachment.
    pub blends: Vec<vk::PipelineColorBlendAttachmentState>,
}

/// What a command buffer may set between draws.
#[derive(Clone, Copy, Debug, Default)]
pub struct DynamicState {
    pub viewport: vk::Viewport,
    pub scissor: vk::Rect2D,
    pub line_width: f32,
    /// The constant factor, the clamp and the slope factor.
    pub depth_bias: [f32; 3],
    pub blend_constants: [f32; 4],
    /// For front faces, and for back faces.
    pub stencil: [vk::StencilOpState; 2],
}

pub struct Pipeline {
    pub(crate) vertex: Shader,
    pub(crate) fragment: Option<Shader>,
    pub(crate) state: FixedState,
}

impl Pipeline {
    pub fn new(
        device: &Device,
        (vertex, attributes): (&ShaderSource, &[VertexAttribute]),
        fragment: Option<&ShaderSource>,
        mut state: FixedState,
    ) -> Result<Self, ShaderError> {
        let vertex = Shader::new(device, vertex, Stage::Vertex, (attributes, &Outputs::default()), state.samples)?;
        let lower = |source| Shader::new(device, source, Stage::Fragment, (&[], &vertex.outputs), state.samples);
        let fragment = fragment.filter(|_| !state.discards_primitives).map(lower).transpose()?;
        state.is_per_sample |= fragment.as_ref().is_some_and(|shader| shader.is_per_sample);
        Ok(Self { vertex, fragment, state })
    }

    /// Whether the depth and stencil tests come before the fragment shader. They do wherever no one can tell.
    /// `is_recorded` says whether their outcome is written or counted.
    pub(crate) fn tests_early(&self, is_recorded: bool) -> bool {
        self.fragment.as_ref().is_none_or(|shader| {
            let has = |output| shader.outputs.slot(output).is_some();
            let drops_samples = has(Output::Discarded) || has(Output::SampleMask) || self.state.alpha_to_coverage;
            shader.asks_for_early_tests
                || !(shader.has_side_effects || has(Output::Depth) || drops_samples && is_recorded)
        })
    }
}
