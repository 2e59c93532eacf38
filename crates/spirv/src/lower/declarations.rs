//! All that comes before a module's functions: capabilities, decorations, types and constants.

use std::rc::Rc;
use std::sync::Arc;

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, Dim, ExecutionMode, ExecutionModel, ImageFormat, Op, StorageClass,
};
use rustc_hash::FxHashMap;
use softwarp_ir::build::{constant, imm};
use softwarp_ir::{FloatType, Stage};

use super::Lowering;
use crate::error::{OrDamaged, Result, damaged, ensure, unsupported};
use crate::module::Instruction;
use crate::types::{Form, ImageType, Kind, MatrixLayout, Member, Scalar, Type};
use crate::{GRAPHICS_BLOCK, Module};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InstructionSet {
    Glsl,
    DebugInfo,
    /// Another whose instructions have no meaning for the shader's results.
    NonSemantic,
}

/// An id, and perhaps one of its members.
pub type Target = (u32, Option<u32>);

#[derive(Default)]
pub struct Declarations<'a> {
    pub types: FxHashMap<u32, Rc<Type>>,
    /// With their first operands.
    decorations: FxHashMap<(Target, Decoration), u32>,
    pub names: FxHashMap<Target, &'a str>,
    /// The texts of `OpString`, and the files of `DebugSource`.
    pub strings: FxHashMap<u32, Arc<str>>,
    pub sets: FxHashMap<u32, InstructionSet>,
    pub globals: FxHashMap<u32, &'a Instruction>,
    /// From `OpFunction` to `OpFunctionEnd`, with the `OpLine` before it.
    pub functions: FxHashMap<u32, (&'a [Instruction], Option<&'a Instruction>)>,
    pub entry: Option<u32>,
    modes: Vec<&'a Instruction>,
    pub block: [u32; 3],
    pub asks_for_early_tests: bool,
}

impl Declarations<'_> {
    pub fn decoration(&self, target: Target, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(target, decoration)).copied()
    }

    pub fn has(&self, target: Target, decoration: Decoration) -> bool {
        self.decoration(target, decoration).is_some()
    }
}

fn check_capability(capability: Capability) -> Result<()> {
    use Capability::*;
    match capability {
        Matrix | Shader | Float16 | Float64 | Int64 | Int64Atomics | Int16 | Int8 | AtomicFloat32AddEXT => Ok(()),
        StorageBuffer16BitAccess
        | UniformAndStorageBuffer16BitAccess
        | StoragePushConstant16
        | StorageInputOutput16 => Ok(()),
        StorageBuffer8BitAccess | UniformAndStorageBuffer8BitAccess | StoragePushConstant8 => Ok(()),
        ImageGatherExtended | ImageCubeArray | SampledCubeArray | Sampled1D | Image1D | SampledBuffer | ImageBuffer => {
            Ok(())
        }
        StorageImageExtendedFormats | StorageImageReadWithoutFormat | StorageImageWriteWithoutFormat => Ok(()),
        SampledImageArrayDynamicIndexing | StorageImageArrayDynamicIndexing | InputAttachment | ImageQuery => Ok(()),
        SampleRateShading | InterpolationFunction | DerivativeControl | DemoteToHelperInvocation | DrawParameters => {
            Ok(())
        }
        GroupNonUniform | GroupNonUniformVote | GroupNonUniformArithmetic | GroupNonUniformBallot => Ok(()),
        GroupNonUniformShuffle | GroupNonUniformShuffleRelative | GroupNonUniformClustered | GroupNonUniformQuad => {
            Ok(())
        }
        // Compilers declare these for `gl_PerVertex`. A shader that uses the built-ins is refused there.
        ClipDistance | CullDistance => Ok(()),
        other => unsupported(format_args!("the capability {other:?}")),
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn declare_all(&mut self, module: &'a Module) -> Result<()> {
        let (mut rest, mut line) = (&module.instructions[..], None);
        while let Some(instruction) = rest.first() {
            let mut count = 1;
            if instruction.op == Op::Function {
                let end =
                    rest.iter().position(|other| other.op == Op::FunctionEnd).or_damaged("the function has no end");
                count += end.map_err(|error| instruction.blame(error, None))?;
                self.declared.functions.insert(instruction.result()?, (&rest[..count], line.take()));
            } else {
                line = Some(instruction).filter(|it| it.op == Op::Line);
                self.declare(instruction).map_err(|error| instruction.blame(error, None))?;
            }
            rest = &rest[count..];
        }
        self.declared.block = [GRAPHICS_BLOCK, 1, 1];
        for mode in std::mem::take(&mut self.declared.modes) {
            self.execution_mode(mode).map_err(|error| mode.blame(error, None))?;
        }
        let is_size = |id: &&u32| {
            self.declared.decoration((**id, None), Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32)
        };
        if let Some(id) =
            self.values.keys().filter(is_size).min().filter(|_| self.request.shader.stage == Stage::Compute)
        {
            let sizes = Vec::from_iter(self.values[id].parts.iter().filter_map(|part| Some(part.constant()? as u32)));
            self.declared.block =
                sizes.try_into().ok().or_damaged("`WorkgroupSize` is no constant vector of three integers")?;
        }
        Ok(())
    }

    fn declare(&mut self, instruction: &'a Instruction) -> Result<()> {
        let (word, declared) = (|index| instruction.word(index), &mut self.declared);
        let text = || instruction.string().or_damaged("it has no text");
        match instruction.op {
            Op::Capability => check_capability(instruction.choice(0, Capability::from_u32)?)?,
            Op::ExtInstImport => {
                let set = match text()? {
                    "GLSL.std.450" => InstructionSet::Glsl,
                    "NonSemantic.Shader.DebugInfo.100" => InstructionSet::DebugInfo,
                    name if name.starts_with("NonSemantic.") && name != "NonSemantic.DebugPrintf" => {
                        InstructionSet::NonSemantic
                    }
                    _ => return unsupported("this set of instructions"),
                };
                declared.sets.insert(instruction.result()?, set);
            }
            Op::MemoryModel if word(0)? != 0 => return unsupported("physical addressing"),
            Op::EntryPoint => {
                let model = match self.request.shader.stage {
                    Stage::Compute => ExecutionModel::GLCompute,
                    Stage::Vertex => ExecutionModel::Vertex,
                    Stage::Fragment => ExecutionModel::Fragment,
                };
                if word(0)? == model as u32 && text()? == self.request.entry_point {
                    declared.entry = Some(word(1)?);
                }
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                declared.modes.extend((declared.entry == Some(word(0)?)).then_some(instruction))
            }
            Op::String => _ = declared.strings.insert(instruction.result()?, text()?.into()),
            Op::Name => _ = declared.names.insert((word(0)?, None), text()?),
            Op::MemberName => _ = declared.names.insert((word(0)?, Some(word(1)?)), text()?),
            Op::Decorate | Op::MemberDecorate => {
                let member = (instruction.op == Op::MemberDecorate).then(|| word(1)).transpose()?;
                let at = 1 + member.iter().len();
                declared.decorations.insert(
                    ((word(0)?, member), instruction.choice(at, Decoration::from_u32)?),
                    word(at + 1).unwrap_or(0),
                );
            }
            Op::Extension
            | Op::MemoryModel
            | Op::Source
            | Op::SourceContinued
            | Op::SourceExtension
            | Op::ModuleProcessed => {}
            Op::DecorateId | Op::DecorateString | Op::MemberDecorateString | Op::Line | Op::NoLine => {}
            Op::Variable => _ = declared.globals.insert(instruction.result()?, instruction),
            op => match self.type_kind(instruction)? {
                Some(kind) => {
                    _ = self.declared.types.insert(instruction.result()?, Type::new(instruction.result()?, kind)?)
                }
                None if op == Op::ExtInst => ensure(self.debug_info(instruction)?, "it is outside a function")?,
                None => self.declare_constant(instruction)?,
            },
        }
        Ok(())
    }

    fn execution_mode(&mut self, instruction: &Instruction) -> Result<()> {
        use ExecutionMode::*;
        let is_compute = self.request.shader.stage == Stage::Compute;
        match instruction.choice(1, ExecutionMode::from_u32)? {
            mode @ (LocalSize | LocalSizeId) if is_compute => {
                for axis in 0..3 {
                    let word = instruction.word(2 + axis)?;
                    self.declared.block[axis] = if mode == LocalSize { word } else { self.constant(word)? as u32 };
                }
            }
            EarlyFragmentTests => self.declared.asks_for_early_tests = true,
            OriginUpperLeft | DepthReplacing | DepthGreater | DepthLess | DepthUnchanged => {}
            other => return unsupported(format_args!("the execution mode {other:?}")),
        }
        Ok(())
    }

    /// `None` if it declares no type.
    fn type_kind(&self, instruction: &Instruction) -> Result<Option<Kind>> {
        let word = |index| instruction.word(index);
        let decoration =
            |member, decoration| self.declared.decoration((instruction.result().ok()?, member), decoration);
        Ok(Some(match instruction.op {
            Op::TypeVoid | Op::TypeFunction => Kind::Empty,
            Op::TypeBool => Kind::Scalar(Scalar::Bool),
            Op::TypeInt if matches!(word(0)?, 8 | 16 | 32 | 64) => {
                Kind::Scalar(Scalar::Int { bits: word(0)?, is_signed: word(1)? != 0 })
            }
            Op::TypeFloat => Kind::Scalar(Scalar::Float(match *instruction.words {
                [16] => FloatType::F16,
                [32] => FloatType::F32,
                [64] => FloatType::F64,
                _ => return unsupported("this kind of float"),
            })),
            op @ (Op::TypeVector | Op::TypeMatrix) => {
                let (element, form) =
                    (self.ty(word(0)?)?, if op == Op::TypeVector { Form::Vector } else { Form::Matrix });
                let suits = match element.kind {
                    Kind::Scalar(_) => form == Form::Vector,
                    Kind::Sequence { form: Form::Vector, .. } => form == Form::Matrix,
                    _ => false,
                };
                ensure(
                    suits && (2..=4).contains(&word(1)?),
                    "a vector has 2 to 4 scalars, and a matrix as many vectors",
                )?;
                Kind::Sequence { element, count: Some(word(1)?), form }
            }
            op @ (Op::TypeArray | Op::TypeRuntimeArray) => {
                let count = (op == Op::TypeArray).then(|| self.constant(word(1)?)).transpose()?;
                ensure(count.is_none_or(|count| (1..1 << 32).contains(&count)), "its length is 0, or too large")?;
                let form = Form::Array(decoration(None, Decoration::ArrayStride));
                Kind::Sequence { element: self.ty(word(0)?)?, count: count.map(|count| count as u32), form }
            }
            Op::TypeStruct => {
                let (mut members, mut end, mut first) = (Vec::new(), 0u64, 0u64);
                for (id, index) in instruction.words.iter().zip((0..).map(Some)) {
                    let (ty, is_row_major) = (self.ty(*id)?, decoration(index, Decoration::RowMajor).is_some());
                    ensure(ty.scalars > 0 || ty.count().is_none(), "a member holds nothing")?;
                    let offset =
                        decoration(index, Decoration::Offset).map_or(end.next_multiple_of(ty.alignment), u64::from);
                    let matrix =
                        decoration(index, Decoration::MatrixStride).map(|stride| MatrixLayout { stride, is_row_major });
                    let scalars = ty.scalars;
                    end = offset + ty.bytes;
                    members.push(Member { ty, offset, matrix, first });
                    first = first.saturating_add(scalars);
                }
                Kind::Struct(members)
            }
            Op::TypeImage => {
                ensure(self.ty(word(0)?)?.scalar()?.bits() == 32, "an image's channels have 32 bits")?;
                let (dim, format) =
                    (instruction.choice(1, Dim::from_u32)?, instruction.choice(6, ImageFormat::from_u32)?);
                Kind::Image(ImageType { dim, is_arrayed: word(3)? != 0, is_multisampled: word(4)? != 0, format })
            }
            Op::TypeSampler => Kind::Sampler,
            Op::TypeSampledImage => match self.ty(word(0)?)?.kind {
                Kind::Image(image) => Kind::SampledImage(image),
                _ => return damaged("it needs an image"),
            },
            Op::TypePointer => Kind::Pointer(instruction.choice(0, StorageClass::from_u32)?, self.ty(word(1)?)?),
            _ => return Ok(None),
        }))
    }

    fn declare_constant(&mut self, instruction: &Instruction) -> Result<()> {
        let id = instruction.result().ok().and_then(|id| self.declared.decoration((id, None), Decoration::SpecId));
        let given = id.and_then(|id| self.request.specialization.get(&id).copied());
        let parts = match instruction.op {
            Op::ConstantTrue | Op::SpecConstantTrue => vec![imm(given.is_none_or(|value| value != 0).into())],
            Op::ConstantFalse | Op::SpecConstantFalse => vec![imm(given.is_some_and(|value| value != 0).into())],
            Op::Constant | Op::SpecConstant => {
                let own = u64::from(instruction.word(1).unwrap_or(0)) << 32 | u64::from(instruction.word(0)?);
                vec![constant(given.unwrap_or(own), self.result_type(instruction)?.scalar()?.bits())]
            }
            // What `OpSpecConstantOp` names is folded as it is lowered.
            _ => {
                return self.compute(instruction);
            }
        };
        self.define(instruction, parts)
    }
}
