//! What a pipeline tells the front end, and what it learns of a shader.

use std::collections::BTreeMap;

use softwarp_ir::{Kernel, Shader, TexelFormat};

/// The invocations in each block of a vertex or a fragment shader.
pub const GRAPHICS_BLOCK: u32 = 128;

#[derive(Clone)]
pub struct Request<'a> {
    pub entry_point: &'a str,
    pub shader: Shader,
    /// By `SpecId`.
    pub specialization: &'a BTreeMap<u32, u64>,
    pub warp_size: u32,
    /// For `check` and the debugger: nothing is optimised, uniforms and arrays stay in memory, and a variable starts
    /// undefined.
    pub is_observed: bool,
    /// For a vertex shader.
    pub attributes: &'a [VertexAttribute],
    /// For a fragment shader: those of the vertex shader.
    pub varyings: &'a Outputs,
    /// Of each pixel: 1 or 4.
    pub samples: u32,
}

impl<'a> Request<'a> {
    /// With no constants and no inputs, for warps of 32.
    pub fn new(entry_point: &'a str, shader: Shader) -> Self {
        static NOTHING: (BTreeMap<u32, u64>, Outputs) = (BTreeMap::new(), Outputs { slots: BTreeMap::new(), words: 0 });
        let (specialization, varyings) = (&NOTHING.0, &NOTHING.1);
        Self {
            entry_point,
            shader,
            specialization,
            warp_size: 32,
            is_observed: false,
            attributes: &[],
            varyings,
            samples: 1,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VertexAttribute {
    pub location: u32,
    pub binding: u32,
    pub offset: u32,
    pub stride: u32,
    pub is_per_instance: bool,
    pub format: TexelFormat,
    /// Its integers are read as floats.
    pub is_scaled: bool,
}

pub struct Lowered {
    /// It has one parameter, which holds all of `parameters`.
    pub kernel: Kernel,
    /// With their offsets.
    pub parameters: Vec<(u32, Parameter)>,
    pub block: [u32; 3],
    pub outputs: Outputs,
    /// It stores to a buffer or an image.
    pub has_side_effects: bool,
    pub asks_for_early_tests: bool,
    /// It runs for each sample.
    pub is_per_sample: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    PushConstants,
    /// The address and the size of an element of a binding, in eight bytes each.
    Buffer(Binding, u32),
    /// Some bytes of that element's buffer.
    Uniform {
        binding: Binding,
        element: u32,
        offset: u32,
        bytes: u32,
    },
    /// The handles of so many elements.
    Images(Binding, u32),
    Samplers(Binding, u32),
    /// As `Buffer`.
    VertexBuffer(u32),
    Constant(Vec<u8>),
    /// The words that the command gives: see [`CommandWord`].
    Command,
}

/// The place of a word in [`Parameter::Command`].
#[derive(Clone, Copy)]
pub enum CommandWord {
    /// How many vertices or fragments there are. The last block may have more invocations.
    Invocations,
    BaseVertex,
    BaseInstance,
    DrawIndex,
    /// Three words.
    BaseWorkgroup,
}

impl Parameter {
    pub fn bytes(&self) -> u32 {
        match self {
            Self::PushConstants => crate::limits::PUSH_CONSTANT_BYTES,
            Self::Buffer(..) | Self::VertexBuffer(_) => 16,
            Self::Uniform { bytes, .. } => *bytes,
            Self::Images(_, count) | Self::Samplers(_, count) => count.saturating_mul(8),
            Self::Constant(bytes) => bytes.len() as u32,
            Self::Command => 4 * (CommandWord::BaseWorkgroup as u32 + 3),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Output {
    Position,
    PointSize,
    Location(u32),
    /// The second colour for blending.
    SecondSource,
    Depth,
    SampleMask,
    /// In a shader that can discard: 1 from the moment that it has.
    Discarded,
}

impl Output {
    fn words(self) -> u16 {
        if matches!(self, Self::Position | Self::Location(_) | Self::SecondSource) { 4 } else { 1 }
    }
}

/// Where each output lies among an invocation's words.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    slots: BTreeMap<Output, u16>,
    pub words: u16,
}

impl Outputs {
    pub fn slot(&self, output: Output) -> Option<u16> {
        self.slots.get(&output).copied()
    }

    pub(crate) fn add(&mut self, output: Output) -> u16 {
        let slot = self.words;
        self.slots.insert(output, slot);
        self.words += output.words();
        slot
    }
}
