//! The shader's named variables, for the debugger.

use std::sync::Arc;

use softwarp_ir::debug_info::{EVERYWHERE, Member, Piece, Storage, Term, Type as Shown, Variable};
use softwarp_ir::{Dest, Named, RegisterFormat, Space, window};

use super::Lowering;
use super::pointer::{Address, Place, Pointer};
use crate::error::Result;
use crate::types::{Form, Kind, MatrixLayout, Scalar, Type};

/// What glslang calls the copy that it makes of each argument.
const TEMPORARY: &str = "param";

impl Lowering<'_> {
    pub(super) fn name_of(&self, id: u32) -> Option<&str> {
        self.declared.names.get(&(id, None)).copied().filter(|name| !name.is_empty())
    }

    /// A vector or a structure takes at least `room` bytes, so that an array of them has its stride.
    fn shown(&mut self, ty: &Type, matrix: Option<MatrixLayout>, room: u64) -> Result<Shown> {
        self.grow(1)?;
        Ok(match &ty.kind {
            Kind::Scalar(Scalar::Bool) if room == 0 => Shown::Bool,
            Kind::Scalar(Scalar::Float(float)) if room <= ty.bytes => Shown::Float(*float),
            Kind::Scalar(scalar) if room <= ty.bytes => {
                Shown::Integer { bytes: ty.bytes, is_signed: matches!(scalar, Scalar::Int { is_signed: true, .. }) }
            }
            Kind::Scalar(_) => Shown::Structure(
                room,
                [Member { name: "x".to_owned(), ty: self.shown(ty, None, 0)?, offset: 0, bits: None }].into(),
            ),
            Kind::Sequence { count, form: Form::Array(_) | Form::Matrix, .. } => {
                let second = ty.part(1, matrix)?;
                let array = Shown::Array(
                    self.shown(second.ty, second.matrix, second.offset)?.into(),
                    count.unwrap_or(0).into(),
                );
                if room == 0 || room == second.offset * u64::from(count.unwrap_or(0)) { array } else { Shown::Void }
            }
            Kind::Sequence { .. } | Kind::Struct(_) => {
                let mut members = Vec::new();
                for index in 0..ty.count().unwrap_or(0) {
                    let name = match (&ty.kind, self.declared.names.get(&(ty.id, Some(index)))) {
                        (Kind::Sequence { .. }, _) => ["x", "y", "z", "w"][index as usize % 4].to_owned(),
                        (_, name) => name.map_or(format!("_{index}"), |name| (*name).to_owned()),
                    };
                    let part = ty.part(index, matrix)?;
                    members.push(Member {
                        name,
                        ty: self.shown(part.ty, part.matrix, 0)?,
                        offset: part.offset,
                        bits: None,
                    });
                }
                Shown::Structure(if room == 0 { ty.bytes } else { room }, members.into())
            }
            _ => Shown::Void,
        })
    }

    /// They lie as they would in memory.
    fn pieces_in(&mut self, ty: &Type, registers: &[Dest]) -> Result<Vec<Piece>> {
        let (mut pieces, mut end) = (Vec::new(), 0);
        for ((scalar, offset), &value) in ty.leaves(None)?.into_iter().zip(registers) {
            let reading =
                if scalar == Scalar::Bool { RegisterFormat::Mask } else { RegisterFormat::Integer(scalar.bits()) };
            let (name, bytes) = (format!(".{}", self.code.function.names.len()), scalar.bytes().into());
            self.code.function.names.push(Named { name: Arc::from(&*name), value, reading });
            pieces.extend((offset > end).then(|| Piece { storage: Storage::Missing, bytes: Some(offset - end) }));
            pieces.push(Piece { storage: Storage::Value(Term::Register(name)), bytes: Some(bytes) });
            end = offset + bytes;
        }
        self.grow(pieces.len()).map(|()| pieces)
    }

    /// Gives the variable that a pointer names. The members of a block with no name are variables themselves.
    pub(super) fn describe(&mut self, id: u32, pointer: &Pointer) -> Result<Vec<Variable>> {
        if !self.request.is_observed || pointer.first.is_none() || self.name_of(id) == Some(TEMPORARY) {
            return Ok(Vec::new());
        }
        let name = self.name_of(id).map(str::to_owned);
        let (matrix, start) = match &pointer.place {
            Place::Memory(Address { space, base, offset, matrix, binding, array, .. }) => {
                let address = Term::Constant(match (space, binding) {
                    (_, Some(parameter)) => window::address(window::PARAM, (*parameter).into()),
                    (Space::Shared, _) => window::address(window::SHARED, array.start),
                    (Space::Local, _) => window::address(window::LOCAL, array.start),
                    _ => window::address(window::PARAM, base.constant().unwrap_or(0) as u32),
                });
                let start = if binding.is_some() { Term::Load(address.into()) } else { address };
                (*matrix, Some(Term::Offset(start.into(), *offset)))
            }
            _ => (None, None),
        };
        let in_memory = |start: &Term, offset| {
            vec![Piece { storage: Storage::Memory(Term::Offset(start.clone().into(), offset)), bytes: None }]
        };
        let variable = |name, ty, pieces| Variable { name, ty, line: 0, locations: vec![(EVERYWHERE, pieces)] };
        Ok(match (name, self.shown(&pointer.pointee, matrix, 0)?, &pointer.place, start) {
            (Some(name), ty, _, Some(start)) => vec![variable(name, ty, in_memory(&start, 0))],
            (None, Shown::Structure(_, members), _, Some(start)) => members
                .iter()
                .map(|member| variable(member.name.clone(), member.ty.clone(), in_memory(&start, member.offset)))
                .collect(),
            (name, ty, Place::Registers(registers, choices), _) => {
                let own = choices.first().and_then(|(first, _)| registers.get(*first as usize..)).unwrap_or_default();
                let mut parts = Vec::new();
                match (name, ty) {
                    (Some(name), ty) => parts.push(variable(name, ty, self.pieces_in(&pointer.pointee, own)?)),
                    (None, Shown::Structure(_, members)) if matches!(pointer.pointee.kind, Kind::Struct(_)) => {
                        for (member, index) in members.iter().zip(0..) {
                            let part = pointer.pointee.part(index, None)?;
                            let pieces = self.pieces_in(part.ty, own.get(part.first as usize..).unwrap_or_default())?;
                            parts.push(variable(member.name.clone(), member.ty.clone(), pieces));
                        }
                    }
                    _ => {}
                }
                parts
            }
            _ => Vec::new(),
        })
    }
}
