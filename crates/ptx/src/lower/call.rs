//! Calls: to functions of the module, through pointers, and to the device's runtime.

use softwarp_ir::{Dest, Op, Reg, RegClass, Service, Source};

use super::function::Lowering;
use super::operand::Fit;
use super::scope::{Home, Slot, Symbol};
use crate::error::{Result, malformed, unsupported};
use crate::module::Global;
use crate::syntax::{Declaration, Labelled, Name, Operand, OperandKind, Prototype, StateSpace, Ty};
use softwarp_ir::build::pair;

/// What one parameter or result takes: a mask, or so many words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Width {
    Mask,
    Words(u64),
}

/// What a call and its callee must agree on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    results: Vec<Width>,
    params: Vec<Width>,
}

impl Signature {
    pub(crate) fn of(prototype: &Prototype) -> Self {
        let width = |declaration: &Declaration| match (declaration.space, declaration.ty) {
            (_, Ty::Pred) => Width::Mask,
            (StateSpace::Reg, ty) => Width::Words((ty.words() * declaration.lanes).into()),
            _ => Width::Words(declaration.bytes.div_ceil(4)),
        };
        Self {
            results: prototype.results.iter().map(width).collect(),
            params: prototype.params.iter().map(width).collect(),
        }
    }

    fn in_words(results: &[u64], params: &[u64]) -> Self {
        let widths = |counts: &[u64]| counts.iter().copied().map(Width::Words).collect();
        Self { results: widths(results), params: widths(params) }
    }
}

/// The service behind a function of the device's runtime, and the signature that it must have.
fn service(name: &str) -> Option<(Service, Signature)> {
    Some(match name {
        "vprintf" => (Service::Printf, Signature::in_words(&[1], &[2, 2])),
        "__assertfail" => (Service::AssertFail, Signature::in_words(&[], &[2, 2, 1, 2, 2])),
        "__assert_fail" => (Service::AssertFail, Signature::in_words(&[], &[2, 2, 1, 2])),
        "malloc" => (Service::Malloc, Signature::in_words(&[2], &[2])),
        "__cuda_syscall_aligned_malloc" | "__nv_aligned_device_malloc_impl" | "__nv_aligned_device_malloc" => {
            (Service::Malloc, Signature::in_words(&[2], &[2, 2]))
        }
        "free" => (Service::Free, Signature::in_words(&[], &[2])),
        _ => {
            let call = crate::device_runtime::call_named(name)?;
            (Service::Runtime(call), Signature::in_words(&[4], &[2; softwarp_ir::RuntimeCall::ARGUMENTS]))
        }
    })
}

const MALLOC_ALIGNMENT: u64 = 16;

fn list<'a>(operands: &mut &'a [Operand<'a>]) -> &'a [Operand<'a>] {
    let [Operand { kind: OperandKind::List(list), .. }, rest @ ..] = operands else { return &[] };
    *operands = rest;
    list
}

impl<'a> Lowering<'a, '_> {
    pub fn call(&mut self) -> Result<()> {
        self.has(".uni");
        let mut operands = self.all_operands()?;
        let results = list(&mut operands);
        let Some(callee) = operands.split_off_first() else { return malformed(self.opcode.at, "expected a function") };
        let arguments = list(&mut operands);
        let (op, signature, pointer) = match (callee.name(), operands) {
            (Some(name), []) => self.direct_callee(name).map(|(op, signature)| (op, signature, None))?,
            (_, [targets]) => (Op::CallIndirect, self.indirect_callees(targets)?, Some(self.source(callee, Ty::B64)?)),
            _ => return malformed(callee.at, "expected a function, or a pointer with a prototype after the arguments"),
        };
        if (results.len(), arguments.len()) != (signature.results.len(), signature.params.len()) {
            let (results, params) = (signature.results.len(), signature.params.len());
            return malformed(callee.at, format!("this function has {params} parameters and {results} results"));
        }

        let mut sources = Vec::from_iter(pointer);
        for (argument, &width) in arguments.iter().zip(&signature.params) {
            let words = self.argument(argument, width)?;
            match (op, words.as_slice()) {
                (Op::Service(_), &[low, high]) => sources.push(pair(low, high)),
                _ => sources.extend(words),
            }
            self.check_size(sources.len(), argument.at)?;
        }
        let (mut dests, mut framed) = (Vec::<Dest>::new(), Vec::new());
        for (result, &width) in results.iter().zip(&signature.results) {
            let (words, frame_offset) = self.passed_in(result, width)?;
            match (op, words.as_slice()) {
                (Op::Service(_), words @ [_, _, ..]) => {
                    dests.extend(words.as_chunks().0.iter().map(|&[low, high]| Dest::pair(low, high)));
                }
                _ => dests.extend(words.iter().copied().map(Dest::from)),
            }
            framed.extend(frame_offset.map(|offset| (offset, words)));
            self.check_size(dests.len(), result.at)?;
        }
        match op {
            Op::Service(Service::AssertFail) => sources.truncate(4),
            Op::Service(Service::Malloc) => sources.resize(2, Source::imm64(MALLOC_ALIGNMENT)),
            Op::Service(_) => {}
            _ => sources.push(self.frame.top.into()),
        }
        self.ends_machine_block();
        self.code.effect(op, &dests, &sources);
        framed.iter().for_each(|(offset, words)| self.store_frame(*offset, words));
        Ok(())
    }

    fn named_function(&mut self, name: Name<'a>) -> Result<usize> {
        match self.lookup(name.text, name.at)? {
            Symbol::Global(Global::Function(index)) if !self.context.module.functions[index].is_kernel => Ok(index),
            _ => malformed(name.at, format!("`{}` is not a device function", name.text)),
        }
    }

    fn direct_callee(&mut self, name: Name<'a>) -> Result<(Op, Signature)> {
        let index = self.named_function(name)?;
        let function = &self.context.module.functions[index];
        if function.definition.is_some() && crate::device_runtime::call_named(name.text).is_none() {
            let id = self.context.reach(index);
            self.callees.insert(id);
            return Ok((Op::Call(id), function.signature.clone()));
        }
        match service(name.text) {
            Some((service, signature)) if signature == function.signature => Ok((Op::Service(service), signature)),
            Some(_) => malformed(name.at, format!("`{}` is declared with the wrong parameters", name.text)),
            None => unsupported(name.at, format!("the function `{}` is not defined in this module", name.text)),
        }
    }

    /// Brings in every function that the call could reach, and gives their signature.
    fn indirect_callees(&mut self, targets: &'a Operand<'a>) -> Result<Signature> {
        let module = self.context.module;
        let first_in_table = match targets.name().map(|name| self.try_lookup(name.text)).transpose()?.flatten() {
            Some(Symbol::Global(Global::Variable { index, .. })) => module.contents[index].first_function(),
            _ => None,
        };
        let signature = match (self.labelled(targets), first_in_table) {
            (Some(Labelled::Prototype(prototype)), _) => Signature::of(prototype),
            (Some(Labelled::CallTargets(names)), _) if !names.is_empty() => {
                module.functions[self.named_function(names[0])?].signature.clone()
            }
            (_, Some(index)) => module.functions[index].signature.clone(),
            _ => return malformed(targets.at, "expected a `.callprototype`, a `.calltargets` or a table of functions"),
        };
        if !self.context.indirect.contains_key(&signature) {
            let fitting = module.address_taken.get(&signature).into_iter().flatten();
            let ids = fitting.map(|&index| self.context.reach(index)).collect();
            self.context.indirect.insert(signature.clone(), ids);
        }
        if self.called_signatures.insert(signature.clone()) {
            self.callees.extend(&self.context.indirect[&signature]);
        }
        Ok(signature)
    }

    fn argument(&mut self, operand: &'a Operand<'a>, width: Width) -> Result<Vec<Source>> {
        if let OperandKind::Constant(constant) = operand.kind {
            let (bits, float) = match width {
                Width::Mask => (Ty::Pred, Ty::Pred),
                Width::Words(1) => (Ty::B32, Ty::F32),
                Width::Words(2) => (Ty::B64, Ty::F64),
                Width::Words(_) => return malformed(operand.at, "this parameter cannot take a constant"),
            };
            let ty = if constant.bits_as(bits).is_some() { bits } else { float };
            return Ok(self.source_words(operand, ty, Fit::Exact)?.into_vec());
        }
        let (words, frame_offset) = self.passed_in(operand, width)?;
        frame_offset.into_iter().for_each(|offset| self.load_frame(offset, &words));
        Ok(words.into_iter().map(Source::from).collect())
    }

    /// The registers that pass an argument or result, and its offset if it lives in the frame.
    fn passed_in(&mut self, operand: &'a Operand<'a>, wanted: Width) -> Result<(Vec<Reg>, Option<u32>)> {
        let symbol = operand.name().map(|name| self.lookup(name.text, name.at)).transpose()?;
        let (first, count, frame_offset) = match symbol {
            Some(Symbol::Register(register)) => (register.first, register.words().count() as u32, None),
            Some(Symbol::Slot(Slot { home: Home::Words(first), bytes, .. })) => (first, bytes.div_ceil(4), None),
            Some(Symbol::Slot(Slot { home: Home::Frame(offset), bytes, .. })) => {
                (self.code.registers(RegClass::Vector, bytes.div_ceil(4)), bytes.div_ceil(4), Some(offset))
            }
            _ => return malformed(operand.at, "expected a register or a `.param` variable"),
        };
        let is_mask = matches!(symbol, Some(Symbol::Register(register)) if register.ty == Ty::Pred);
        if wanted != if is_mask { Width::Mask } else { Width::Words(count.into()) } {
            return malformed(operand.at, "this does not have the size that the function declares");
        }
        Ok(((first.0..first.0 + count).map(Reg).collect(), frame_offset))
    }
}
