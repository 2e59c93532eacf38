//! Where each variable is kept.

use std::rc::Rc;

use rspirv::spirv::{Decoration, StorageClass};
use softwarp_ir::build::imm;
use softwarp_ir::{Access, Alu, BarrierOp, IntOp, IntType, Op, Relation, Source, Space, Variable};

use super::Lowering;
use super::pointer::{Address, BUFFER_ALIGNMENT, Place, Pointer};
use crate::error::{OrDamaged, Result, damaged, unsupported};
use crate::module::Instruction;
use crate::types::{Form, Kind, Type};
use crate::{Binding, Parameter, limits};

/// A larger variable is kept in local memory, however it is indexed.
const MOST_REGISTERS: u64 = 256;
/// Of all parameters, if a table of constants is to be among them.
const MOST_TABLE_BYTES: u64 = 32 << 10;
const MOST_SHARED_BYTES: u64 = 1 << 24;

impl Lowering<'_> {
    fn class_and_type(&self, variable: &Instruction) -> Result<(StorageClass, Rc<Type>)> {
        match &self.result_type(variable)?.kind {
            Kind::Pointer(class, pointee) => Ok((*class, pointee.clone())),
            _ => damaged("a variable's type is no pointer"),
        }
    }

    pub(super) fn local_variable(&mut self, variable: &Instruction) -> Result<()> {
        let pointer = self.private(variable)?;
        self.describe_local(variable.result()?, &pointer)?;
        self.pointers.insert(variable.result()?, pointer);
        Ok(())
    }

    /// It is made at its first use.
    pub(super) fn global_variable(&mut self, variable: &Instruction) -> Result<Pointer> {
        let pointer = self.place_global(variable)?;
        let described = self.describe(variable.result()?, &pointer)?;
        self.source.globals.extend(described);
        Ok(pointer)
    }

    fn place_global(&mut self, variable: &Instruction) -> Result<Pointer> {
        let (id, (class, pointee)) = (variable.result()?, self.class_and_type(variable)?);
        let (element, count) = match &pointee.kind {
            Kind::Sequence { count: None, .. } => return unsupported("an array of descriptors that has no length"),
            Kind::Sequence { element, count, form: Form::Array(_) } => (element, *count),
            _ => (&pointee, None),
        };
        let binding = || {
            let [set, binding] =
                [Decoration::DescriptorSet, Decoration::Binding].map(|it| self.declared.decoration((id, None), it));
            Ok(Binding { set: set.unwrap_or(0), binding: binding.or_damaged("its variable has no `Binding`")? })
        };
        let place = match class {
            StorageClass::Private => return self.private(variable),
            StorageClass::Input => return self.private(variable).and_then(|pointer| self.read_input(pointer)),
            StorageClass::Output => {
                return self.private(variable).inspect(|pointer| self.outputs.variables.push(pointer.clone()));
            }
            StorageClass::Workgroup => self.in_memory(id, &pointee, Space::Shared)?,
            StorageClass::PushConstant => {
                Place::Memory(Address::new(Space::Param, imm(self.parameter(Parameter::PushConstants)?)))
            }
            StorageClass::UniformConstant => Place::Handles(binding()?, count.unwrap_or(1), imm(0)),
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                let is_uniform =
                    class == StorageClass::Uniform && !self.declared.has((element.id, None), Decoration::BufferBlock);
                let (binding, is_volatile) = (binding()?, self.is_volatile((id, None)));
                match count {
                    Some(_) => Place::Buffers { binding, is_uniform, is_volatile },
                    None => self.buffer(binding, 0, is_uniform, is_volatile)?,
                }
            }
            other => return unsupported(format_args!("the storage class {other:?}")),
        };
        Ok(Pointer { pointee, variable: id, first: Some(0), is_whole: true, place, varyings: None })
    }

    /// For one that only its invocation sees.
    fn private(&mut self, variable: &Instruction) -> Result<Pointer> {
        let (id, (class, pointee)) = (variable.result()?, self.class_and_type(variable)?);
        let is_interface = matches!(class, StorageClass::Input | StorageClass::Output);
        self.learnt.in_memory.extend((pointee.scalars > MOST_REGISTERS).then_some(id));
        let place = if !self.known.in_memory.contains(&id) && pointee.scalars <= MOST_REGISTERS {
            Place::Registers(self.registers(&pointee)?, vec![(0, imm(1))])
        } else if let Some(table) = self.table(id, &pointee).filter(|_| !is_interface) {
            Place::Memory(Address::new(Space::Param, imm(self.parameter(Parameter::Constant(table))?)))
        } else {
            self.in_memory(id, &pointee, Space::Local)?
        };
        let pointer = Pointer { pointee, variable: id, first: Some(0), is_whole: true, place, varyings: None };
        if let Ok(initial) = variable.word(1) {
            self.store(&pointer, &self.value(initial)?.parts)?;
        }
        Ok(pointer)
    }

    /// The bytes of a variable that always holds one constant.
    fn table(&self, id: u32, ty: &Type) -> Option<Vec<u8>> {
        let has_room = u64::from(self.parameter_bytes) + ty.bytes <= MOST_TABLE_BYTES && !self.request.is_observed;
        let parts = self.known.contents.get(&id)?.as_ref().filter(|_| has_room)?;
        let mut bytes = vec![0; ty.bytes.next_multiple_of(BUFFER_ALIGNMENT.into()) as usize];
        for ((scalar, offset), part) in ty.leaves(None).ok()?.into_iter().zip(parts) {
            let own = &part.constant()?.to_le_bytes()[..scalar.bytes() as usize];
            bytes.get_mut(offset as usize..)?.get_mut(..own.len())?.copy_from_slice(own);
        }
        Some(bytes)
    }

    fn in_memory(&mut self, id: u32, ty: &Type, space: Space) -> Result<Place> {
        let symbol = self.name_of(id).map_or(format!("%{id}"), str::to_owned).into();
        let (used, limit, what) = match space {
            Space::Shared => (&mut self.shared_bytes, MOST_SHARED_BYTES, "bytes of workgroup memory"),
            _ => (&mut self.local_bytes, limits::LOCAL_BYTES, "bytes of arrays in an invocation"),
        };
        let offset = used.next_multiple_of(ty.alignment.max(4) as u32);
        limits::check(u64::from(offset) + ty.bytes, limit, what)?;
        *used = (offset + ty.bytes as u32).next_multiple_of(4);
        // `check` follows this register, to tell the variable's bounds from its neighbours'.
        let base = self.code.temp(32);
        self.code.compute_into(base, Alu::Copy, &[imm(offset)]);
        self.code.function.variables.push((base.lo, Variable { symbol, space, offset, bytes: Some(ty.bytes as u32) }));
        Ok(Place::Memory(Address {
            array: offset..offset + ty.bytes as u32,
            alignment: 1 << (offset | BUFFER_ALIGNMENT).trailing_zeros(),
            ..Address::new(space, base.into())
        }))
    }

    /// Zeroes the workgroup variables that have an initialiser. All invocations take part.
    pub(super) fn clear_workgroup_memory(&mut self) -> Result<()> {
        let is_cleared =
            |variable: &&&Instruction| variable.words.len() > 1 && variable.words[0] == StorageClass::Workgroup as u32;
        let mut variables = Vec::from_iter(self.declared.globals.values().filter(is_cleared).copied());
        if variables.is_empty() || self.request.shader.stage != softwarp_ir::Stage::Compute {
            return Ok(());
        }
        variables.sort_by_key(|variable| variable.number);
        for variable in variables {
            let pointer = self.global_variable(variable).map_err(|error| variable.blame(error, None))?;
            self.pointers.insert(variable.result()?, pointer);
        }
        let (address, first, [test, store, done]) =
            (self.code.temp(32), self.local_index(), [(); 3].map(|()| self.label()));
        self.code.put(address, Alu::Int(IntOp::Shl, IntType::U32), &[first, imm(2)]);
        self.place(test);
        let is_inside = self.code.compare(Relation::LT, IntType::U32, address.into(), imm(self.shared_bytes));
        self.branch(is_inside, store, done);
        self.place(store);
        self.code.effect(Op::Store(Access::plain(Space::Shared, 4)), &[], &[address.into(), imm(0)]);
        let step: Source = imm(self.declared.block.into_iter().fold(4, u32::saturating_mul));
        self.code.put(address, Alu::Int(IntOp::Add, IntType::U32), &[address.into(), step]);
        self.branch(imm(1), test, test);
        self.place(done);
        self.code.effect(Op::Barrier(BarrierOp::Sync), &[], &[imm(0), imm(0)]);
        Ok(())
    }
}
