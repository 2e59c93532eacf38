//! Sampled images, storage images, texel buffers and input attachments.
//!
//! The samples of a multisampled image are its slices.

use rspirv::spirv::{Dim, ImageFormat, ImageOperands, Op::*};
use softwarp_ir::build::{imm, surface_access};
use softwarp_ir::{
    Axis, BoundaryMode, FloatType, Geometry, Guard, Input, IntOp, IntType, LevelFrom, Op, Rounding, Sample, Source,
    Space, TextureAttribute, TextureOp, Type,
};

use super::floats::Floats;
use super::pointer::{Address, Place, Pointer};
use super::{Lowering, Value};
use crate::error::{OrDamaged, Result, damaged, ensure, unsupported};
use crate::module::Instruction;
use crate::types::{ImageType, Kind};

/// An image, and the sampler that it may have.
#[derive(Clone, Copy)]
struct Handles {
    ty: ImageType,
    image: Source,
    sampler: Option<Source>,
}

/// The optional operands that follow an instruction's own.
#[derive(Default)]
struct Options {
    bias: Option<Source>,
    level: Option<Source>,
    gradients: Vec<Source>,
    offset: Vec<Source>,
    /// For each of a gather's four texels.
    offsets: Vec<Source>,
    sample: Option<Source>,
}

impl ImageType {
    /// Of a coordinate, without a layer.
    fn dimensions(&self) -> usize {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D | Dim::DimCube => 3,
            _ => 2,
        }
    }

    fn texel_bytes(&self) -> Option<u32> {
        use ImageFormat::*;
        Some(match self.format {
            Unknown | R64ui | R64i => return None,
            Rgba32f | Rgba32i | Rgba32ui => 16,
            Rgba16f | Rgba16 | Rgba16Snorm | Rgba16i | Rgba16ui | Rg32f | Rg32i | Rg32ui => 8,
            R16f | R16 | R16Snorm | R16i | R16ui | Rg8 | Rg8Snorm | Rg8i | Rg8ui => 2,
            R8 | R8Snorm | R8i | R8ui => 1,
            _ => 4,
        })
    }
}

fn handles(value: &Value) -> Result<Handles> {
    let (Kind::Image(ty) | Kind::SampledImage(ty)) = value.ty.kind else { return damaged("it needs an image") };
    Ok(Handles { ty, image: value.parts[0], sampler: value.parts.get(1).copied() })
}

fn three(parts: &[Source]) -> [Source; 3] {
    [0, 1, 2].map(|axis| parts.get(axis).copied().unwrap_or(imm(0)))
}

impl Lowering<'_> {
    fn options(&self, instruction: &Instruction, at: usize) -> Result<Options> {
        let (mut options, mut ids) = (Options::default(), instruction.words_from(at + 1).iter());
        let mut next = || self.value(*ids.next().or_damaged("an image operand is missing")?);
        for flag in ImageOperands::from_bits_retain(instruction.word(at).unwrap_or(0)).iter() {
            match flag {
                ImageOperands::BIAS => options.bias = Some(next()?.single()?),
                ImageOperands::LOD => options.level = Some(next()?.single()?),
                ImageOperands::GRAD => options.gradients = [three(&next()?.parts), three(&next()?.parts)].concat(),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => options.offset = next()?.parts.to_vec(),
                ImageOperands::CONST_OFFSETS => options.offsets = next()?.parts.to_vec(),
                ImageOperands::SAMPLE => options.sample = Some(next()?.single()?),
                ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND | ImageOperands::NONTEMPORAL => {}
                other => return unsupported(format_args!("the image operand {other:?}")),
            }
        }
        Ok(options)
    }

    pub(super) fn image(&mut self, instruction: &Instruction) -> Result<()> {
        let first = self.operand(instruction, 0)?;
        let handles = handles(&first)?;
        let mut parts = match instruction.op {
            SampledImage => vec![handles.image, self.operand(instruction, 1)?.single()?],
            Image => vec![handles.image],
            ImageFetch | ImageRead => self.read_texel(instruction, handles)?,
            ImageWrite => return self.write_texel(instruction, handles),
            ImageQuerySize => self.size(handles, imm(0)),
            ImageQuerySizeLod => self.size(handles, self.operand(instruction, 1)?.single()?),
            op @ (ImageQueryLevels | ImageQuerySamples) => {
                let attribute =
                    if op == ImageQueryLevels { TextureAttribute::Levels } else { TextureAttribute::Size(Axis::Z) };
                let count = self.code.texture_attribute(handles.image, attribute, imm(0));
                vec![self.code.word(IntOp::Max, &[count, imm(1)])]
            }
            ImageQueryFormat | ImageQueryOrder => return unsupported("this instruction"),
            _ => self.sample(instruction, handles)?,
        };
        parts.truncate(self.result_type(instruction)?.scalars as usize);
        self.define(instruction, parts)
    }

    fn size(&mut self, Handles { ty, image, .. }: Handles, level: Source) -> Vec<Source> {
        let axes = &[Axis::X, Axis::Y, Axis::Z][..if ty.dim == Dim::DimCube { 2 } else { ty.dimensions() }];
        let mut parts = Vec::from_iter(
            axes.iter().map(|axis| self.code.texture_attribute(image, TextureAttribute::Size(*axis), level)),
        );
        if ty.is_arrayed {
            let layers = self.code.texture_attribute(image, TextureAttribute::Layers, imm(0));
            parts.push(if ty.dim == Dim::DimCube { self.code.word(IntOp::Div, &[layers, imm(6)]) } else { layers });
        }
        parts
    }

    fn sample(&mut self, instruction: &Instruction, Handles { ty, image, sampler }: Handles) -> Result<Vec<Source>> {
        let op = instruction.op;
        let is_projective =
            (ImageSampleProjImplicitLod as u32..=ImageSampleProjDrefExplicitLod as u32).contains(&(op as u32));
        let compares = matches!(
            op,
            ImageSampleDrefImplicitLod
                | ImageSampleDrefExplicitLod
                | ImageSampleProjDrefImplicitLod
                | ImageSampleProjDrefExplicitLod
                | ImageDrefGather
        );
        let gather = match op {
            ImageGather => Some(self.constant(instruction.word(2)?)? as u8 % 4),
            _ => (op == ImageDrefGather).then_some(0),
        };
        let options = self.options(instruction, 2 + usize::from(compares || gather.is_some()))?;
        let given = self.operand(instruction, 1)?;
        let (coordinates, rest) =
            given.parts.split_at_checked(ty.dimensions()).or_damaged("it has too few coordinates")?;
        let (mut coordinates, mut depth) =
            (coordinates.to_vec(), compares.then(|| self.operand(instruction, 2)?.single()).transpose()?);
        let (floats, next) = (&mut Floats::single(&mut self.code), rest.first().copied().unwrap_or(imm(0)));
        if is_projective {
            coordinates.iter_mut().chain(&mut depth).for_each(|part| *part = floats.div(*part, next));
        }
        let layer =
            if ty.is_arrayed { floats.convert(next, Type::Int(IntType::U32), Rounding::NearestEven) } else { imm(0) };
        let (level, for_level) = match options.level {
            Some(level) => (LevelFrom::Operand, vec![level]),
            None if !options.gradients.is_empty() => (LevelFrom::Gradients, options.gradients),
            None if gather.is_some() => (LevelFrom::Base, Vec::new()),
            None => self.note_derivative().map(|()| (LevelFrom::Quad, vec![options.bias.unwrap_or(imm(0))]))?,
        };
        let geometry = if ty.dim == Dim::DimCube { Geometry::Cube } else { Geometry::Plain(ty.dimensions() as u8) };
        let sample = Sample {
            level,
            gather,
            compares,
            has_sampler: true,
            gives_level: op == ImageQueryLod,
            ..Sample::of(geometry)
        };
        let sampler = sampler.or_damaged("it needs a sampler")?;
        let mut with_offset = |offset: &[Source]| {
            let sources = [
                &[image][..],
                &three(&coordinates),
                &[layer],
                &three(offset),
                &for_level,
                depth.as_slice(),
                &[sampler],
            ]
            .concat();
            self.code.effect_into_words(Op::Texture(TextureOp::Sample(sample)), 4, &sources)
        };
        // The last of a gather's texels is the one with the lowest coordinates.
        Ok(if options.offsets.is_empty() {
            with_offset(&options.offset)
        } else {
            options.offsets.chunks(2).take(4).map(|offset| with_offset(offset)[3]).collect()
        })
    }

    /// The handle, the column, the row, the slice and the layer, from integers.
    fn place_of(
        &mut self,
        Handles { ty, image, .. }: Handles,
        coordinates: u32,
        sample: Option<Source>,
    ) -> Result<[Source; 5]> {
        let (given, dimensions) = (self.value(coordinates)?, if ty.dim == Dim::DimCube { 2 } else { ty.dimensions() });
        let (coordinates, rest) = given.parts.split_at_checked(dimensions).or_damaged("it has too few coordinates")?;
        let [mut column, mut row, slice] = three(coordinates);
        if ty.dim == Dim::DimSubpassData {
            self.live()?;
            for (coordinate, at) in [&mut column, &mut row].into_iter().zip(self.input(Input::FragCoord, 2, &[])) {
                let pixel = Floats { code: &mut self.code, ty: FloatType::F32 }.convert(
                    at,
                    Type::Int(IntType::S32),
                    Rounding::Down,
                );
                *coordinate = self.code.word(IntOp::Add, &[pixel, *coordinate]);
            }
        }
        let layer = rest.first().copied().filter(|_| ty.is_arrayed || ty.dim == Dim::DimCube).unwrap_or(imm(0));
        Ok([image, column, row, sample.filter(|_| ty.is_multisampled).unwrap_or(slice), layer])
    }

    fn read_texel(&mut self, instruction: &Instruction, handles @ Handles { ty, .. }: Handles) -> Result<Vec<Source>> {
        let options = self.options(instruction, 2)?;
        let place = self.place_of(handles, instruction.word(1)?, options.sample)?;
        if instruction.op == ImageRead && ty.dim != Dim::DimSubpassData {
            return Ok(self.code.load_formatted(place, (ty.texel_bytes(), surface_access)));
        }
        let geometry = Geometry::Plain(if ty.is_multisampled { 3 } else { ty.dimensions() as u8 });
        let level = if options.level.is_some() { LevelFrom::Operand } else { LevelFrom::Base };
        let sample = Op::Texture(TextureOp::Sample(Sample { integer: true, level, ..Sample::of(geometry) }));
        Ok(self.code.effect_into_words(
            sample,
            4,
            &[&place[..], &three(&options.offset), options.level.as_slice()].concat(),
        ))
    }

    fn write_texel(&mut self, instruction: &Instruction, handles: Handles) -> Result<()> {
        let (options, texel) = (self.options(instruction, 3)?, self.operand(instruction, 2)?);
        ensure(texel.parts.len() <= 4, "a texel has at most four channels")?;
        let place = self.place_of(handles, instruction.word(1)?, options.sample)?;
        self.has_side_effects = true;
        self.code.guard = self.live.map(|mask| Guard { mask, negated: false });
        self.code.store_formatted(
            (place, BoundaryMode::Zero),
            (handles.ty.texel_bytes(), surface_access),
            &texel.parts,
        );
        self.code.guard = None;
        Ok(())
    }

    pub(super) fn texel_pointer(&mut self, instruction: &Instruction) -> Result<()> {
        let variable = self.pointer(instruction.word(0)?)?;
        let parts = self.load(&variable)?;
        let handles = handles(&self.typed(variable.pointee.clone(), parts)?)?;
        let place = self.place_of(handles, instruction.word(1)?, Some(self.operand(instruction, 2)?.single()?))?;
        let ((base, inside), result) =
            (self.code.locate_texel(place, None, BoundaryMode::Zero), self.result_type(instruction)?);
        let Kind::Pointer(_, pointee) = &result.kind else { return damaged("its type is no pointer") };
        ensure(pointee.bytes == 4, "an atomic's texel has four bytes")?;
        let texel_bytes = self.code.texture_attribute(handles.image, TextureAttribute::TexelBytes, imm(0));
        let address = Address {
            alignment: 4,
            lanes: self.code.lanes_with(inside, texel_bytes, 4),
            ..Address::new(Space::Global, base)
        };
        self.pointers.insert(
            instruction.result()?,
            Pointer { pointee: pointee.clone(), place: Place::Memory(address), ..variable },
        );
        Ok(())
    }
}
