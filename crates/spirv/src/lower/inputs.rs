//! A shader's inputs: built-ins, and what the stage before gives at each location.

use rspirv::spirv::{BuiltIn, Decoration, GlslStd450Op};
use softwarp_ir::build::{high, imm, low, pair};
use softwarp_ir::{
    Axis, FloatType, Input, IntOp, IntType, MaskOp, Op, Relation, Sampling, Source, Special, Stage, StageOp,
    Type as Number,
};

use super::Lowering;
use super::declarations::Target;
use super::extended::sample_position;
use super::floats::Floats;
use super::pointer::Pointer;
use crate::error::{OrDamaged, Result, damaged, unsupported};
use crate::module::Instruction;
use crate::types::{Form, Kind, Scalar, Type};
use crate::{CommandWord, GRAPHICS_BLOCK, Output, limits};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
pub const HALF: Number = Number::Float(FloatType::F16);
pub const SINGLE: Number = Number::Float(FloatType::F32);

/// Where one scalar of an input or an output lies.
#[derive(Clone, Copy)]
pub enum Port {
    /// With the scalar's number in it.
    BuiltIn(BuiltIn, usize),
    Location(Varying),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Varying {
    pub location: u32,
    pub component: u32,
    pub scalar: Scalar,
    is_flat: bool,
    is_perspective: bool,
    at: Sampling,
}

impl Lowering<'_> {
    /// Gives the lanes that have a vertex or a fragment.
    pub(super) fn start_invocation(&mut self) -> Result<Source> {
        if self.request.shader.stage == Stage::Compute {
            return Ok(imm(1));
        }
        if self.request.shader.stage == Stage::Fragment {
            let (coverage, live) = (self.input(Input::Coverage, 1, &[])[0], self.code.mask());
            let covers = self.code.compare(Relation::NE, IntType::U32, coverage, imm(0));
            self.code.assign(live, covers);
            self.live = Some(live.lo);
        }
        let [block, thread] =
            [Special::BlockId(Axis::X), Special::ThreadId(Axis::X)].map(|special| self.code.special(special));
        let (number, count) = (
            self.code.word(IntOp::MadLow, &[block, imm(GRAPHICS_BLOCK), thread]),
            self.command_word(CommandWord::Invocations, 0)?,
        );
        Ok(self.code.compare(Relation::LT, IntType::U32, number, count))
    }

    pub(super) fn input(&mut self, input: Input, words: u8, sources: &[Source]) -> Vec<Source> {
        self.code.effect_into_words(Op::Stage(StageOp::Input(input, words)), words.into(), sources)
    }

    /// For each scalar of an input or an output variable.
    pub(super) fn ports(&self, variable: u32, ty: &Type) -> Result<Vec<Port>> {
        limits::check(ty.scalars, (4 * limits::LOCATIONS).into(), "scalars in an input or an output")?;
        let (mut ports, scalar) = (Vec::new(), Scalar::Bool);
        let mut next =
            Varying { location: 0, component: 0, scalar, is_flat: false, is_perspective: true, at: Sampling::Centre };
        self.add_ports(Some((variable, None)), ty, &mut next, &mut ports)?;
        Ok(ports)
    }

    fn add_ports(&self, target: Option<Target>, ty: &Type, next: &mut Varying, ports: &mut Vec<Port>) -> Result<()> {
        let decoration = |decoration| self.declared.decoration(target?, decoration);
        if let Some(number) = decoration(Decoration::BuiltIn) {
            let built_in = BuiltIn::from_u32(number).or_damaged("there is no such built-in")?;
            ports.extend((0..ty.scalars as usize).map(|at| Port::BuiltIn(built_in, at)));
            return Ok(());
        }
        let samplings = [(Decoration::Sample, Sampling::Sample), (Decoration::Centroid, Sampling::Centroid)];
        let mut own = Varying {
            location: decoration(Decoration::Location).unwrap_or(next.location),
            component: decoration(Decoration::Component).unwrap_or(next.component) % 4,
            is_flat: next.is_flat || decoration(Decoration::Flat).is_some(),
            is_perspective: next.is_perspective && decoration(Decoration::NoPerspective).is_none(),
            at: samplings.into_iter().find(|(it, _)| decoration(*it).is_some()).map_or(next.at, |(_, at)| at),
            ..*next
        };
        if let Kind::Scalar(_) | Kind::Sequence { form: Form::Vector, .. } = ty.kind {
            let scalar = ty.scalar()?;
            let words = scalar.bits().div_ceil(32);
            let end = u64::from(own.location) + u64::from((own.component + ty.scalars as u32 * words).div_ceil(4));
            limits::check(end, limits::LOCATIONS.into(), "locations")?;
            let port = |word: u32| {
                Port::Location(Varying { location: own.location + word / 4, component: word % 4, scalar, ..own })
            };
            ports.extend((0..ty.scalars as u32).map(|at| port(own.component / words * words + at * words)));
            own.location = end as u32;
        } else {
            for index in 0..ty.count().filter(|_| ty.scalars > 0).unwrap_or(0) {
                let member = matches!(ty.kind, Kind::Struct(_)).then_some((ty.id, Some(index)));
                self.add_ports(member, ty.part(index, None)?.ty, &mut own, ports)?;
            }
        }
        next.location = own.location;
        Ok(())
    }

    /// Fills an input variable.
    pub(super) fn read_input(&mut self, pointer: Pointer) -> Result<Pointer> {
        let (ports, mut parts) = (self.ports(pointer.variable, &pointer.pointee)?, Vec::new());
        let is_one_read = |a: &Port, b: &Port| match (a, b) {
            (Port::BuiltIn(a, _), Port::BuiltIn(b, _)) => a == b,
            (Port::Location(a), Port::Location(b)) => *a == Varying { component: a.component, ..*b },
            _ => false,
        };
        let varying = |port: &Port| if let Port::Location(varying) = port { Some(*varying) } else { None };
        for group in ports.chunk_by(is_one_read) {
            match group[0] {
                Port::BuiltIn(built_in, _) => parts.extend(self.built_in(built_in)?.into_iter().take(group.len())),
                Port::Location(_) => {
                    parts.extend(self.read_location(&Vec::from_iter(group.iter().filter_map(varying)), &[])?)
                }
            }
        }
        self.store(&pointer, &parts)?;
        Ok(Pointer { varyings: Some(ports.iter().map(varying).collect()), ..pointer })
    }

    /// The scalars are in one location. `offset` is for [`Sampling::Offset`].
    fn read_location(&mut self, scalars: &[Varying], offset: &[Source]) -> Result<Vec<Source>> {
        let Varying { location, scalar, is_flat, is_perspective, at, .. } = scalars[0];
        let count = scalars.iter().map(|it| it.component + scalar.bits().div_ceil(32)).fold(0, u32::max) as u8;
        self.is_per_sample |= at == Sampling::Sample;
        let mut words = match (self.request.shader.stage, self.request.varyings.slot(Output::Location(location))) {
            (Stage::Compute, _) => return damaged("a compute shader's inputs are built-ins"),
            (Stage::Vertex, _) => self.fetch_attribute(location, scalar)?,
            (Stage::Fragment, None) => Vec::new(),
            (Stage::Fragment, Some(slot)) if is_flat || scalar.float().is_err() || scalar.bits() == 64 => {
                self.input(Input::Flat(slot), count, &[])
            }
            (Stage::Fragment, Some(slot)) => {
                self.input(Input::Interpolated { slot, is_perspective, at }, count, offset)
            }
        };
        words.resize(4, imm(0));
        let part = |&Varying { component, .. }: &Varying| match (scalar, words[component as usize]) {
            (Scalar::Float(FloatType::F16), word) => self.code.convert(word, SINGLE, HALF),
            (_, word) if scalar.bits() == 64 => pair(word, words[component as usize + 1]),
            (_, word) => word,
        };
        Ok(scalars.iter().map(part).collect())
    }

    pub(super) fn interpolate_at(&mut self, instruction: &Instruction, op: GlslStd450Op) -> Result<Vec<Source>> {
        self.live()?;
        let Pointer { pointee, first, varyings, .. } = self.pointer(instruction.word(2)?)?;
        let Some(first) = first else { return unsupported("interpolating at an index that is no constant") };
        let offset = match op {
            GlslStd450Op::InterpolateAtOffset => self.operand(instruction, 3)?.parts.to_vec(),
            GlslStd450Op::InterpolateAtSample => {
                let (sample, floats) = (self.index(instruction.word(3)?)?, &mut Floats::single(&mut self.code));
                let positions = [0, 1].map(|axis| sample_position(floats, sample, axis, self.request.samples));
                positions.map(|position| floats.sub(position, floats.number(0.5))).into()
            }
            _ => Vec::new(),
        };
        let at = if offset.is_empty() { Sampling::Centroid } else { Sampling::Offset };
        let own = |index: u64| Some(Varying { at, ..(*varyings.as_ref()?.get(first.checked_add(index)? as usize)?)? });
        let scalars =
            (0..pointee.scalars.clamp(1, 4)).map(own).collect::<Option<Vec<_>>>().or_damaged("it needs an input")?;
        self.read_location(&scalars, &offset)
    }

    pub(super) fn local_index(&mut self) -> Source {
        let [x, y, z] = self.local_id();
        let [width, height, _] = self.declared.block;
        if self.declared.block[1..] == [1, 1] {
            return x;
        }
        let row = self.code.word(IntOp::MadLow, &[z, imm(height), y]);
        self.code.word(IntOp::MadLow, &[row, imm(width), x])
    }

    fn local_id(&mut self) -> [Source; 3] {
        AXES.map(|axis| {
            if self.declared.block[axis as usize] == 1 { imm(0) } else { self.code.special(Special::ThreadId(axis)) }
        })
    }

    fn built_in(&mut self, built_in: BuiltIn) -> Result<Vec<Source>> {
        use BuiltIn::*;
        let (block, warp_size) = (self.declared.block, self.request.warp_size);
        self.is_per_sample |= matches!(built_in, SampleId | SamplePosition);
        Ok(match (self.request.shader.stage, built_in) {
            (_, SubgroupSize) => vec![imm(warp_size)],
            (_, SubgroupLocalInvocationId) => vec![self.code.special(Special::LaneId)],
            (_, SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask) => {
                let lanes = self.lane_mask(built_in);
                vec![low(lanes), high(lanes), imm(0), imm(0)]
            }
            (Stage::Compute, LocalInvocationId) => self.local_id().into(),
            (Stage::Compute, LocalInvocationIndex) => vec![self.local_index()],
            (Stage::Compute, WorkgroupSize) => block.map(imm).into(),
            (Stage::Compute, NumWorkgroups) => AXES.map(|axis| self.code.special(Special::GridSize(axis))).into(),
            (Stage::Compute, NumSubgroups) => {
                vec![imm(block.into_iter().fold(1, u32::saturating_mul).div_ceil(warp_size))]
            }
            (Stage::Compute, SubgroupId) => vec![self.code.special(Special::WarpId)],
            (Stage::Compute, WorkgroupId | GlobalInvocationId) => {
                let mut parts = Vec::new();
                for (axis, local) in AXES.into_iter().zip(self.local_id()) {
                    let terms = [
                        self.code.special(Special::BlockId(axis)),
                        self.command_word(CommandWord::BaseWorkgroup, axis as u32)?,
                    ];
                    let group = self.code.word(IntOp::Add, &terms);
                    parts.push(if built_in == WorkgroupId {
                        group
                    } else {
                        self.code.word(IntOp::MadLow, &[group, imm(block[axis as usize]), local])
                    });
                }
                parts
            }
            (Stage::Vertex, VertexIndex) => self.input(Input::Indices, 1, &[]),
            (Stage::Vertex, InstanceIndex) => self.input(Input::Indices, 2, &[]).split_off(1),
            (Stage::Vertex, BaseVertex) => vec![self.command_word(CommandWord::BaseVertex, 0)?],
            (Stage::Vertex, BaseInstance) => vec![self.command_word(CommandWord::BaseInstance, 0)?],
            (Stage::Vertex, DrawIndex) => vec![self.command_word(CommandWord::DrawIndex, 0)?],
            (Stage::Fragment, FragCoord) => self.input(Input::FragCoord, 4, &[]),
            (Stage::Fragment, PointCoord) => self.input(Input::PointCoord, 2, &[]),
            (Stage::Fragment, SampleMask) => self.input(Input::Coverage, 1, &[]),
            (Stage::Fragment, SampleId) => self.input(Input::Sample, 1, &[]),
            (Stage::Fragment, SamplePosition) => {
                let sample = self.input(Input::Sample, 1, &[])[0];
                [0, 1]
                    .map(|axis| {
                        sample_position(&mut Floats::single(&mut self.code), sample, axis, self.request.samples)
                    })
                    .into()
            }
            (Stage::Fragment, FrontFacing) => {
                let word = self.input(Input::FrontFacing, 1, &[])[0];
                vec![self.code.compare(Relation::NE, IntType::U32, word, imm(0))]
            }
            (Stage::Fragment, HelperInvocation) => vec![self.code.logic(MaskOp::Not, &[self.live()?.into()])],
            _ => return unsupported(format_args!("the built-in {built_in:?} as an input of this stage")),
        })
    }
}
