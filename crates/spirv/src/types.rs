//! Types, and how they lie in memory.

use std::rc::Rc;

use rspirv::spirv::{Dim, ImageFormat, StorageClass};
use softwarp_ir::{self as ir, FloatType, IntType};

use crate::error::{OrDamaged, Result, damaged};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    /// The bits above its own are unspecified.
    Int {
        bits: u32,
        is_signed: bool,
    },
    Float(FloatType),
    /// Of an image or a sampler.
    Handle,
}

pub fn int_type(bits: u32, is_signed: bool) -> IntType {
    use IntType::*;
    [[U8, S8], [U16, S16], [U32, S32], [U64, S64]][(bits.clamp(8, 64).ilog2() - 3) as usize][usize::from(is_signed)]
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int { bits, .. } => bits,
            Self::Float(ty) => ty.bits(),
            Self::Handle => 64,
        }
    }

    /// In memory.
    pub fn bytes(self) -> u32 {
        if self == Self::Bool { 4 } else { self.bits() / 8 }
    }

    pub fn float(self) -> Result<FloatType> {
        if let Self::Float(ty) = self { Ok(ty) } else { damaged("it needs floats") }
    }

    pub fn int(self, is_signed: bool) -> Result<IntType> {
        if let Self::Int { bits, .. } = self { Ok(int_type(bits, is_signed)) } else { damaged("it needs integers") }
    }

    pub fn number(self, is_signed: bool) -> Result<ir::Type> {
        self.float().map(ir::Type::Float).or_else(|_| self.int(is_signed).map(ir::Type::Int))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ImageType {
    pub dim: Dim,
    pub is_arrayed: bool,
    pub is_multisampled: bool,
    pub format: ImageFormat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Vector,
    Matrix,
    /// With any `ArrayStride`.
    Array(Option<u32>),
}

pub enum Kind {
    /// `void`, or that of a function.
    Empty,
    Scalar(Scalar),
    /// A runtime array has no count.
    Sequence {
        element: Rc<Type>,
        count: Option<u32>,
        form: Form,
    },
    Struct(Vec<Member>),
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
    Pointer(StorageClass, Rc<Type>),
}

pub struct Member {
    pub ty: Rc<Type>,
    /// Where no decoration gives them, it lies as in `std430`.
    pub offset: u64,
    pub matrix: Option<MatrixLayout>,
    /// How many scalars come before it.
    pub first: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MatrixLayout {
    pub stride: u32,
    pub is_row_major: bool,
}

pub struct Type {
    pub id: u32,
    pub kind: Kind,
    pub scalars: u64,
    /// Without decorations.
    pub bytes: u64,
    pub alignment: u64,
    depth: usize,
}

/// A part of a composite.
pub struct Part<'a> {
    pub ty: &'a Rc<Type>,
    /// In a sequence these are of the second element, and so the step from one to the next.
    pub first: u64,
    pub offset: u64,
    pub matrix: Option<MatrixLayout>,
}

impl Type {
    pub fn new(id: u32, kind: Kind) -> Result<Rc<Self>> {
        let (scalars, bytes, alignment, depth) = match &kind {
            Kind::Empty => (0, 0, 1, 0),
            Kind::Scalar(scalar) => (1, scalar.bytes().into(), scalar.bytes().into(), 0),
            Kind::Image(_) | Kind::Sampler => (1, 8, 8, 0),
            Kind::SampledImage(_) => (2, 16, 8, 0),
            Kind::Pointer(_, pointee) => (0, 0, 1, pointee.depth + 1),
            Kind::Sequence { element, count, form } => {
                let count = u64::from(count.unwrap_or(0));
                let (step, together) = match form {
                    Form::Array(Some(stride)) => (u64::from(*stride).max(element.bytes), 1),
                    Form::Vector => (element.bytes, count.next_power_of_two().min(16 / element.bytes)),
                    _ => (element.stride(), 1),
                };
                (
                    element.scalars.saturating_mul(count),
                    step.saturating_mul(count),
                    element.alignment * together,
                    element.depth + 1,
                )
            }
            Kind::Struct(members) => {
                members.iter().fold((0, 0, 1, 0), |(_, bytes, alignment, depth), Member { ty, offset, first, .. }| {
                    (
                        first.saturating_add(ty.scalars),
                        offset.saturating_add(ty.bytes).max(bytes),
                        ty.alignment.max(alignment),
                        (ty.depth + 1).max(depth),
                    )
                })
            }
        };
        limits::check(depth as u64, limits::NESTING as u64, "levels of types")?;
        limits::check(bytes, u32::MAX.into(), "bytes in a type")?;
        Ok(Rc::new(Self { id, kind, scalars, bytes, alignment, depth }))
    }

    fn stride(&self) -> u64 {
        self.bytes.next_multiple_of(self.alignment)
    }

    /// That of a scalar, a vector or a matrix.
    pub fn scalar(&self) -> Result<Scalar> {
        match &self.kind {
            Kind::Scalar(scalar) => Ok(*scalar),
            Kind::Sequence { element, form: Form::Vector | Form::Matrix, .. } => element.scalar(),
            _ => damaged("it needs a scalar, a vector or a matrix"),
        }
    }

    /// A vector has one column.
    pub fn rows(&self) -> usize {
        match &self.kind {
            Kind::Sequence { element, form: Form::Matrix, .. } => element.scalars as usize,
            _ => self.scalars as usize,
        }
    }

    /// How many parts it has, unless it is a runtime array.
    pub fn count(&self) -> Option<u32> {
        match &self.kind {
            Kind::Sequence { count, .. } => *count,
            Kind::Struct(members) => Some(members.len() as u32),
            _ => Some(0),
        }
    }

    /// `matrix` is the layout of the member that it is in.
    pub fn part(&self, index: u32, matrix: Option<MatrixLayout>) -> Result<Part<'_>> {
        match &self.kind {
            Kind::Struct(members) => {
                let Member { ty, offset, matrix, first } =
                    members.get(index as usize).or_damaged("there is no such member")?;
                Ok(Part { ty, first: *first, offset: *offset, matrix: *matrix })
            }
            Kind::Sequence { element, form, .. } => {
                let step = match (form, matrix) {
                    (Form::Array(Some(stride)), _) => (*stride).into(),
                    (Form::Matrix, Some(MatrixLayout { is_row_major: true, .. })) => element.scalar()?.bytes().into(),
                    (Form::Matrix, Some(layout))
                    | (Form::Vector, Some(layout @ MatrixLayout { is_row_major: true, .. })) => layout.stride.into(),
                    _ => element.stride(),
                };
                let times = |step: u64| step.saturating_mul(index.into());
                Ok(Part { ty: element, first: times(element.scalars), offset: times(step), matrix })
            }
            _ => damaged("it indexes something that has no parts"),
        }
    }

    /// Each of its scalars, with its offset in memory.
    pub fn leaves(&self, matrix: Option<MatrixLayout>) -> Result<Vec<(Scalar, u64)>> {
        limits::check(self.scalars, limits::SCALARS, "scalars in a value")?;
        let mut leaves = Vec::with_capacity(self.scalars as usize);
        self.add_leaves(0, matrix, &mut leaves)?;
        Ok(leaves)
    }

    fn add_leaves(&self, offset: u64, matrix: Option<MatrixLayout>, leaves: &mut Vec<(Scalar, u64)>) -> Result<()> {
        match self.kind {
            Kind::Scalar(scalar) => leaves.push((scalar, offset)),
            Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_) => {
                leaves.extend((0..self.scalars).map(|at| (Scalar::Handle, offset + 8 * at)))
            }
            _ if self.scalars == 0 => {}
            _ => {
                for index in 0..self.count().unwrap_or(0) {
                    let part = self.part(index, matrix)?;
                    part.ty.add_leaves(offset.saturating_add(part.offset), part.matrix, leaves)?;
                }
            }
        }
        Ok(())
    }
}
