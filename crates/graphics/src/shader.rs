//! A shader that is ready to launch, and the parameters of a launch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use softwarp_ir::{self as ir, Stage};
use softwarp_runtime::device::{Device, DeviceError, Kernel, Launch, Queue, Result};
use softwarp_spirv::{Binding, CommandWord, Lowered, Module, Outputs, Parameter, Request, VertexAttribute};

/// A binding's element. What it does not have is empty, or 0.
#[derive(Clone, Debug, Default)]
pub struct Descriptor {
    pub buffer: Range<u64>,
    pub image: u64,
    pub sampler: u64,
}

/// What is bound for a draw or a dispatch.
pub trait Bindings {
    fn descriptor(&self, binding: Binding, element: u32) -> Descriptor;
    fn vertex_buffer(&self, binding: u32) -> Range<u64>;
    fn push_constants(&self) -> &[u8];
}

#[derive(Clone, Copy)]
pub struct ShaderSource<'a> {
    pub module: &'a Module,
    pub entry_point: &'a str,
    pub specialization: &'a BTreeMap<u32, u64>,
    pub is_robust: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ShaderError {
    #[error(transparent)]
    Spirv(#[from] softwarp_spirv::Error),
    #[error(transparent)]
    Device(#[from] DeviceError),
}

pub struct Shader {
    pub(crate) kernel: Kernel,
    parameters: Vec<(u32, Parameter)>,
    pub(crate) block: [u32; 3],
    pub(crate) outputs: Outputs,
    pub(crate) has_side_effects: bool,
    pub(crate) asks_for_early_tests: bool,
    pub(crate) is_per_sample: bool,
}

/// The size of a subgroup. R600 joins two warps of 32 into each of its waves, as it does for PTX.
pub fn warp_size(gpu: &softwarp_runtime::device::Gpu) -> u32 {
    gpu.design().amd_target.map_or(32, |_| gpu.sm.warp_size)
}

/// What reports call a shader: its entry point, unless that is `main`. Other code under the same name gets a number.
fn name(source: &ShaderSource, stage: Stage, code: &ir::Kernel) -> String {
    static KNOWN: Mutex<BTreeMap<String, Vec<u64>>> = Mutex::new(BTreeMap::new());
    let file =
        code.written.iter().rev().find_map(ir::source::user_line).and_then(|at| at.file.rsplit(['/', '\\']).next());
    let name = match (source.entry_point, file.filter(|file| !file.is_empty())) {
        ("main", Some(file)) => file.to_owned(),
        ("main", None) => ["main.comp", "main.vert", "main.frag"][stage as usize].to_owned(),
        (own, _) => own.to_owned(),
    };
    let (mut known, identity) =
        (KNOWN.lock().unwrap_or_else(|error| error.into_inner()), source.module.hash ^ stage as u64);
    let known = known.entry(name.clone()).or_default();
    known.extend((!known.contains(&identity)).then_some(identity));
    match known.iter().position(|other| *other == identity) {
        Some(number @ 1..) => format!("{name} #{}", number + 1),
        _ => name,
    }
}

impl Shader {
    pub fn compute(device: &Device, source: &ShaderSource) -> std::result::Result<Self, ShaderError> {
        Self::new(device, source, Stage::Compute, (&[], &Outputs::default()), 1)
    }

    pub(crate) fn new(
        device: &Device,
        source: &ShaderSource,
        stage: Stage,
        (attributes, varyings): (&[VertexAttribute], &Outputs),
        samples: u32,
    ) -> std::result::Result<Self, ShaderError> {
        let ShaderSource { module, entry_point, specialization, is_robust } = *source;
        let (shader, warp_size, is_observed) =
            (ir::Shader { stage, is_robust }, warp_size(device.description()), device.is_observed());
        let request =
            Request { entry_point, shader, specialization, warp_size, is_observed, attributes, varyings, samples };
        let Lowered { mut kernel, parameters, block, outputs, has_side_effects, asks_for_early_tests, is_per_sample } =
            module.lower(&request)?;
        kernel.functions[0].name = name(source, stage, &kernel);
        let kernel = device.load_shader(kernel)?;
        kernel.check(Launch::new([1; 3], block))?;
        Ok(Self { kernel, parameters, block, outputs, has_side_effects, asks_for_early_tests, is_per_sample })
    }

    /// For a launch in this queue. Uniforms are read now, once its earlier work has ended.
    pub(crate) fn arguments(
        &self,
        queue: &Queue,
        bindings: &dyn Bindings,
        command: &[(CommandWord, &[u32])],
    ) -> Result<Vec<u8>> {
        if self.parameters.iter().any(|(_, parameter)| matches!(parameter, Parameter::Uniform { .. })) {
            queue.run_fixed([&[], &[]], 0, || ())?;
        }
        let mut all = vec![0; self.kernel.parameter_sizes()[0]];
        for (offset, parameter) in &self.parameters {
            let own = &mut all[*offset as usize..][..parameter.bytes() as usize];
            let mut put = |words: &mut dyn Iterator<Item = u64>| {
                own.iter_mut().zip(words.flat_map(u64::to_le_bytes)).for_each(|(to, byte)| *to = byte)
            };
            let range = |range: Range<u64>| [range.start, range.end - range.start].into_iter();
            match *parameter {
                Parameter::Buffer(binding, element) => put(&mut range(bindings.descriptor(binding, element).buffer)),
                Parameter::VertexBuffer(binding) => put(&mut range(bindings.vertex_buffer(binding))),
                Parameter::Images(binding, count) => {
                    put(&mut (0..count).map(|element| bindings.descriptor(binding, element).image))
                }
                Parameter::Samplers(binding, count) => {
                    put(&mut (0..count).map(|element| bindings.descriptor(binding, element).sampler))
                }
                Parameter::PushConstants => {
                    own.iter_mut().zip(bindings.push_constants()).for_each(|(to, byte)| *to = *byte)
                }
                Parameter::Constant(ref bytes) => own.copy_from_slice(bytes),
                Parameter::Uniform { binding, element, offset, bytes } => {
                    let Range { start, end } = bindings.descriptor(binding, element).buffer;
                    if u64::from(offset) + u64::from(bytes) <= end - start {
                        queue.device().view(start + u64::from(offset), bytes.into())?.read(0, own);
                    }
                }
                Parameter::Command => {
                    for (place, words) in command {
                        own[4 * *place as usize..]
                            .iter_mut()
                            .zip(words.iter().flat_map(|word| word.to_le_bytes()))
                            .for_each(|(to, byte)| *to = byte);
                    }
                }
            }
        }
        Ok(all)
    }
}
