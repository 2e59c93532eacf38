//! Lowers one entry point.

mod arithmetic;
mod atomic;
mod composite;
mod control;
mod declarations;
mod describe;
mod discard;
mod extended;
mod finish;
mod floats;
mod image;
mod inputs;
mod instruction;
mod integers;
mod memory;
mod outputs;
mod pointer;
mod subgroup;
mod variable;
mod vertex_fetch;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::build::{Builder, imm};
use softwarp_ir::{Access, BlockId, Dest, Op, Origin, Reg, RegClass, Source, SourceLocation, Space, Word, Written};

use softwarp_opt::passes::LocalArrays;

use crate::error::{OrDamaged, Result, damaged, ensure};
use crate::module::Instruction;
use crate::types::{Scalar, Type};
use crate::{CommandWord, Lowered, Module, Parameter, Request, limits};
use declarations::Declarations;
use pointer::Pointer;

/// The block after the one that ends the invocations which are too many.
const PROLOGUE: usize = 1;

/// A composite is all its scalars, in order.
#[derive(Clone)]
struct Value {
    ty: Rc<Type>,
    parts: Rc<[Source]>,
}

/// What one attempt learns that changes the next.
#[derive(Default)]
struct Lookahead {
    /// The variables in which an index that is not constant chooses among too many registers.
    in_memory: FxHashSet<u32>,
    /// The constant that a variable always holds, or `None` if there is no such constant.
    contents: FxHashMap<u32, Option<Vec<Source>>>,
    /// The [positions](discard::Lingering::position) of the first `OpKill`, and of the last derivative or its loop's end.
    first_kill: Option<usize>,
    last_derivative: usize,
}

struct Lowering<'a> {
    request: &'a Request<'a>,
    declared: Declarations<'a>,
    code: Builder,
    written: Vec<Written>,
    location: Option<Arc<SourceLocation>>,
    source: softwarp_ir::debug_info::SourceInfo,
    /// The block of each label, once it has been placed. Until the end, terminators name labels.
    labels: Vec<Option<BlockId>>,
    /// The calls that are being inlined, from the outermost.
    calls: Vec<control::Call<'a>>,
    /// Counts towards [`limits::SHADER_SIZE`], beside the code.
    size: usize,

    values: FxHashMap<u32, Value>,
    pointers: FxHashMap<u32, Pointer>,
    /// In this block: the factors of each product that may be fused into a sum.
    products: FxHashMap<Source, [Source; 2]>,
    known: &'a Lookahead,
    learnt: Lookahead,

    parameters: FxHashMap<Parameter, u32>,
    parameter_bytes: u32,
    /// What the prologue has loaded from them, by offset.
    early_loads: FxHashMap<u64, Source>,
    shared_bytes: u32,
    local_bytes: u32,
    arrays: LocalArrays,
    outputs: outputs::Pending,
    /// In a fragment shader: the lanes that are no helpers.
    live: Option<Reg>,
    lingering: discard::Lingering,
    has_side_effects: bool,
    is_per_sample: bool,
}

impl Module {
    pub fn lower(&self, request: &Request) -> Result<Lowered> {
        let first = Lookahead::default();
        let attempt = Lowering::run(self, request, &first)?;
        if attempt.learnt.in_memory.is_empty() && !attempt.learnt.may_linger() {
            return attempt.finish();
        }
        Lowering::run(self, request, &attempt.learnt)?.finish()
    }
}

impl<'a> Lowering<'a> {
    fn run(module: &'a Module, request: &'a Request, known: &'a Lookahead) -> Result<Self> {
        let (declared, written, location, labels, calls, size, values, pointers, products, learnt) = Default::default();
        let (parameters, parameter_bytes, shared_bytes, local_bytes, arrays, outputs, live) = Default::default();
        let (code, lingering, has_side_effects, is_per_sample) = (Builder::folding(), Default::default(), false, false);
        let mut lowering = Self {
            request,
            declared,
            code,
            written,
            location,
            labels,
            calls,
            size,
            values,
            pointers,
            products,
            known,
            learnt,
            parameters,
            parameter_bytes,
            source: Default::default(),
            early_loads: FxHashMap::default(),
            shared_bytes,
            local_bytes,
            arrays,
            outputs,
            live,
            lingering,
            has_side_effects,
            is_per_sample,
        };
        lowering.declare_all(module)?;
        lowering.entry_point()?;
        Ok(lowering)
    }

    fn grow(&mut self, size: usize) -> Result<()> {
        self.size += size;
        let (size, limit) = (self.size + self.code.size(), limits::SHADER_SIZE);
        limits::check(size as u64, limit as u64, "instructions and operands in a shader, with its calls inlined")
    }

    /// Starts an instruction as written.
    fn begin(&mut self, instruction: &Instruction) {
        self.code.origin = Origin(self.written.len() as u32);
        self.code.block().written.end = self.code.origin.0 + 1;
        let (text, line) = (instruction.text().into(), instruction.number);
        self.written.push(Written { text, line, location: self.location.clone() });
    }

    /// Puts what `emit` makes where the shader starts, so that any block can use it.
    fn in_prologue<T>(&mut self, emit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (start, guard) = (self.code.block().insts.len(), self.code.guard.take());
        let result = emit(self);
        let made = self.code.block().insts.split_off(start);
        self.code.function.blocks[PROLOGUE].insts.extend(made);
        self.code.guard = guard;
        result
    }

    fn ty(&self, id: u32) -> Result<Rc<Type>> {
        self.declared.types.get(&id).cloned().map_or_else(|| damaged(format!("%{id} is no type")), Ok)
    }

    fn result_type(&self, instruction: &Instruction) -> Result<Rc<Type>> {
        self.ty(instruction.result_type()?)
    }

    fn value(&self, id: u32) -> Result<Value> {
        self.values.get(&id).cloned().map_or_else(|| damaged(format!("%{id} is no value")), Ok)
    }

    fn operand(&self, instruction: &Instruction, index: usize) -> Result<Value> {
        self.value(instruction.word(index)?)
    }

    /// An integer, or a `bool`, that is known now.
    fn constant(&self, id: u32) -> Result<u64> {
        let value = self.value(id)?;
        let bits = value.single()?.constant().map_or_else(|| damaged(format!("%{id} is no constant")), Ok)?;
        Ok(bits & u64::MAX >> (64 - value.ty.scalar()?.bits()))
    }

    fn is_mask(&self, part: Source) -> bool {
        part.lo.reg().is_some_and(|reg| self.code.function.regs[reg.index()] == RegClass::Mask)
    }

    /// Fails unless the parts are those of the type.
    fn typed(&mut self, ty: Rc<Type>, parts: Vec<Source>) -> Result<Value> {
        let leaves = ty.leaves(None)?;
        let fits = |((scalar, _), part): (&(Scalar, u64), &Source)| match scalar {
            Scalar::Bool => self.is_mask(*part) || [imm(0), imm(1)].contains(part),
            _ => !self.is_mask(*part) && part.hi.is_some() == (scalar.bits() == 64),
        };
        ensure(
            leaves.len() == parts.len() && leaves.iter().zip(&parts).all(fits),
            "its operands do not suit its type",
        )?;
        self.grow(parts.len())?;
        Ok(Value { ty, parts: parts.into() })
    }

    fn define(&mut self, instruction: &Instruction, parts: Vec<Source>) -> Result<()> {
        let value = self.typed(self.result_type(instruction)?, parts)?;
        self.values.insert(instruction.result()?, value);
        Ok(())
    }

    /// New registers for each of a type's scalars.
    fn registers(&mut self, ty: &Type) -> Result<Rc<[Dest]>> {
        self.grow(1)?;
        let register = |(scalar, _): (Scalar, u64)| {
            if scalar == Scalar::Bool { self.code.mask() } else { self.code.temp(scalar.bits()) }
        };
        Ok(ty.leaves(None)?.into_iter().map(register).collect())
    }

    fn assign(&mut self, registers: &[Dest], parts: &[Source]) -> Result<()> {
        ensure(registers.len() == parts.len(), "a value has another type than its place")?;
        registers.iter().zip(parts).for_each(|(register, part)| self.code.assign(*register, *part));
        Ok(())
    }

    /// A copy that later writes of the registers leave as it is.
    fn snapshot(&mut self, part: Source) -> Source {
        let class = if self.is_mask(part) { 1 } else { 32 };
        let mut copy = |word: Word| {
            word.reg().map_or(word, |_| self.code.compute(softwarp_ir::Alu::Copy, class, &[word.into()]).lo)
        };
        part.map(&mut copy)
    }

    /// Its offset among the kernel's parameters.
    fn parameter(&mut self, parameter: Parameter) -> Result<u32> {
        if let Some(offset) = self.parameters.get(&parameter) {
            return Ok(*offset);
        }
        let offset = self.parameter_bytes.next_multiple_of(parameter.bytes().min(16).next_power_of_two());
        self.parameter_bytes = offset.saturating_add(parameter.bytes());
        limits::check(
            self.parameter_bytes.into(),
            limits::PARAMETER_BYTES.into(),
            "bytes of descriptors and constants",
        )?;
        self.parameters.insert(parameter, offset);
        Ok(offset)
    }

    /// Gives a word, or for eight bytes a pair.
    fn load_parameter(&mut self, offset: Source, bytes: u8) -> Source {
        let (value, load) = (
            self.code.temp(8 * u32::from(bytes)),
            Op::Load { access: Access::plain(Space::Param, bytes), signed: false },
        );
        self.code.emit(load, &Vec::from_iter(value.words().map(Dest::from)), &[offset], None);
        value.into()
    }

    fn command_word(&mut self, word: CommandWord, index: u32) -> Result<Source> {
        let offset = self.parameter(Parameter::Command)? + 4 * (word as u32 + index);
        Ok(self.load_parameter(imm(offset), 4))
    }
}

impl Value {
    fn single(&self) -> Result<Source> {
        self.parts.first().copied().filter(|_| self.parts.len() == 1).or_damaged("it needs a scalar")
    }

    /// A scalar stands for each component.
    fn component(&self, index: usize) -> Result<Source> {
        self.parts
            .get(if self.parts.len() == 1 { 0 } else { index })
            .copied()
            .or_damaged("an operand has too few components")
    }
}
