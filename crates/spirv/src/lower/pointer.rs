//! Pointers, and the access chains that make one from another.

use std::ops::Range;
use std::rc::Rc;

use rspirv::spirv::Decoration;
use softwarp_ir::build::{imm, low, pair};
use softwarp_ir::{Dest, IntOp, IntType, MaskOp, Relation, Source, Space};

use super::inputs::Varying;
use super::{Lowering, integers};
use crate::error::{OrDamaged, Result, damaged, ensure, unsupported};
use crate::module::Instruction;
use crate::types::{Form, Kind, MatrixLayout, Type};
use crate::{Binding, Parameter};

/// Past so many, the registers among which an index chooses go to local memory.
const MOST_CHOICES: usize = 8;
/// What the offset of a buffer's descriptor is a multiple of.
pub const BUFFER_ALIGNMENT: u32 = 16;

#[derive(Clone)]
pub struct Pointer {
    pub pointee: Rc<Type>,
    /// The id of its variable, and how many of that variable's scalars come before it, if that is known.
    pub variable: u32,
    pub first: Option<u64>,
    pub is_whole: bool,
    pub place: Place,
    /// For a fragment shader's input: where each of the variable's scalars comes from.
    pub varyings: Option<Rc<[Option<Varying>]>>,
}

#[derive(Clone)]
pub enum Place {
    /// With the first register of each part that it may be, and the lanes in which it is that one.
    Registers(Rc<[Dest]>, Vec<(u64, Source)>),
    Memory(Address),
    /// An array of buffers, or one of them.
    Buffers {
        binding: Binding,
        is_uniform: bool,
        is_volatile: bool,
    },
    /// Images or samplers: how many there are, and the index of the first.
    Handles(Binding, u32, Source),
}

#[derive(Clone)]
pub struct Address {
    pub space: Space,
    pub base: Source,
    /// What `base` is a multiple of.
    pub alignment: u32,
    pub offset: u64,
    pub matrix: Option<MatrixLayout>,
    /// As in [`softwarp_ir::Access::binding`].
    pub binding: Option<u16>,
    /// Present in a uniform buffer: its binding and its element, as long as `base` is its start.
    pub uniform: Option<Option<(Binding, u32)>>,
    /// In local memory: the offsets of its variable.
    pub array: Range<u32>,
    pub is_volatile: bool,
    /// The lanes that may use it.
    pub lanes: Source,
}

impl Address {
    pub fn new(space: Space, base: Source) -> Self {
        let (offset, matrix, binding, uniform, array, is_volatile) = Default::default();
        Self {
            space,
            base,
            alignment: BUFFER_ALIGNMENT,
            offset,
            matrix,
            binding,
            uniform,
            array,
            is_volatile,
            lanes: imm(1),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn pointer(&mut self, id: u32) -> Result<Pointer> {
        if let Some(pointer) = self.pointers.get(&id) {
            return Ok(pointer.clone());
        }
        let Some(&variable) = self.declared.globals.get(&id) else { return damaged(format!("%{id} is no pointer")) };
        let pointer = self.in_prologue(|lowering| lowering.global_variable(variable))?;
        self.pointers.insert(id, pointer.clone());
        Ok(pointer)
    }

    /// As a word. An index that does not fit is out of any range.
    pub(super) fn index(&mut self, id: u32) -> Result<Source> {
        let value = self.value(id)?;
        let ty = value.ty.scalar()?.int(false)?;
        let index = integers::widen(&mut self.code, value.single()?, ty).0;
        Ok(if ty.bits() == 64 {
            low(self.code.int(IntOp::Min, ty, &[index, Source::imm64(u32::MAX.into())]))
        } else {
            index
        })
    }

    pub(super) fn is_volatile(&self, target: super::declarations::Target) -> bool {
        [Decoration::Volatile, Decoration::Coherent].into_iter().any(|decoration| self.declared.has(target, decoration))
    }

    /// The start of the range that a parameter gives.
    pub(super) fn bound_range(&mut self, parameter: Parameter) -> Result<Address> {
        let offset = self.parameter(parameter)?;
        let base = self.load_parameter(imm(offset), 8);
        Ok(Address { binding: Some(offset as u16), ..Address::new(Space::Global, base) })
    }

    pub(super) fn buffer(
        &mut self,
        binding: Binding,
        element: u32,
        is_uniform: bool,
        is_volatile: bool,
    ) -> Result<Place> {
        let uniform = is_uniform.then_some(Some((binding, element)));
        Ok(Place::Memory(Address { uniform, is_volatile, ..self.bound_range(Parameter::Buffer(binding, element))? }))
    }

    pub(super) fn access_chain(&mut self, instruction: &Instruction) -> Result<()> {
        let mut pointer = self.pointer(instruction.word(0)?)?;
        for id in instruction.words_from(1) {
            let index = self.index(*id)?;
            pointer = self.step_into(pointer, index)?;
        }
        self.pointers.insert(instruction.result()?, pointer);
        Ok(())
    }

    fn step_into(&mut self, pointer: Pointer, index: Source) -> Result<Pointer> {
        let (ty, known) = (pointer.pointee.clone(), index.constant().map(|index| index as u32));
        let is_struct = matches!(ty.kind, Kind::Struct(_));
        ensure(known.is_some() || !is_struct, "the index of a member is no constant")?;
        let matrix = if let Place::Memory(address) = &pointer.place { address.matrix } else { None };
        let part = ty.part(known.unwrap_or(1), matrix)?;
        let place = match pointer.place {
            Place::Registers(registers, choices) => {
                let count = ty.count().unwrap_or(0);
                let is_array = matches!(ty.kind, Kind::Sequence { form: Form::Array(_), .. });
                let is_seen = is_array && self.request.is_observed;
                let choices = match known {
                    Some(index) if index < count => {
                        choices.into_iter().map(|(first, lanes)| (first + part.first, lanes)).collect()
                    }
                    None if !is_seen && choices.len() * count as usize <= MOST_CHOICES => {
                        let all = (0..count).flat_map(|number| choices.iter().map(move |choice| (number, *choice)));
                        let narrow = |(number, (first, lanes)): (u32, (u64, Source))| {
                            let is_chosen = self.code.compare(Relation::EQ, IntType::U32, index, imm(number));
                            (first + u64::from(number) * part.first, self.both(lanes, is_chosen))
                        };
                        all.map(narrow).collect()
                    }
                    _ => {
                        self.learnt.in_memory.insert(pointer.variable);
                        choices
                    }
                };
                Place::Registers(registers, choices)
            }
            Place::Memory(address) => {
                let is_volatile = address.is_volatile || is_struct && self.is_volatile((ty.id, known));
                let address = Address { matrix: part.matrix, is_volatile, ..address };
                Place::Memory(match known {
                    Some(_) => Address { offset: address.offset.saturating_add(part.offset), ..address },
                    None => self.indexed(address, index, part.offset as u32),
                })
            }
            Place::Buffers { binding, is_uniform, is_volatile } => match known {
                Some(element) => self.buffer(binding, element, is_uniform, is_volatile)?,
                None => return unsupported("an index into an array of buffers that is no constant"),
            },
            Place::Handles(binding, count, _) => {
                Place::Handles(binding, count, self.code.word(IntOp::Min, &[index, imm(count - 1)]))
            }
        };
        let first = pointer.first.zip(known).map(|(first, _)| first.saturating_add(part.first));
        Ok(Pointer { pointee: part.ty.clone(), first, is_whole: false, place, ..pointer })
    }

    pub(super) fn both(&mut self, a: Source, b: Source) -> Source {
        match (a.constant(), b.constant()) {
            (Some(1), _) => b,
            (_, Some(1)) => a,
            _ => self.code.logic(MaskOp::And, &[a, b]),
        }
    }

    pub(super) fn indexed(&mut self, address: Address, index: Source, stride: u32) -> Address {
        let base = if address.space == Space::Global {
            self.code.int(IntOp::MadWide, IntType::U32, &[index, imm(stride), address.base])
        } else {
            let (op, factor) =
                if stride.is_power_of_two() { (IntOp::Shl, stride.ilog2()) } else { (IntOp::MulLow, stride) };
            let offset = self.code.word(op, &[index, imm(factor)]);
            self.code.word(IntOp::Add, &[address.base, offset])
        };
        let alignment = 1 << (address.alignment | stride).trailing_zeros();
        Address { base, alignment, uniform: address.uniform.map(|_| None), ..address }
    }

    pub(super) fn array_length(&mut self, instruction: &Instruction) -> Result<()> {
        let pointer = self.pointer(instruction.word(0)?)?;
        let Place::Memory(Address { binding: Some(binding), .. }) = pointer.place else {
            return damaged("it needs a buffer");
        };
        let array = pointer.pointee.part(instruction.word(1)?, None)?;
        let stride = Some(array.ty.part(1, None)?.offset as u32)
            .filter(|stride| *stride > 0)
            .or_damaged("the array has no stride")?;
        let (bytes, start) = (self.load_parameter(imm(u32::from(binding) + 8), 4), imm(array.offset as u32));
        let end = self.code.word(IntOp::Max, &[bytes, start]);
        let room = self.code.word(IntOp::Sub, &[end, start]);
        let length = self.code.word(IntOp::Div, &[room, imm(stride)]);
        let is_wide = self.result_type(instruction)?.scalar()?.bits() == 64;
        self.define(instruction, vec![if is_wide { pair(length, imm(0)) } else { length }])
    }
}
