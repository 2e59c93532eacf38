//! Turns a kernel, and the functions that it can reach, into IR.
//!
//! `instruction` has the table of opcodes. A handler takes the modifiers that it understands, then
//! its operands, which refuses any modifier left over, and then writes IR through the `Builder`.

mod address;
mod alignment;
mod atomic;
mod bits;
mod bulk;
mod call;
mod cluster;
mod compare;
mod control;
mod convert;
mod convert_narrow;
mod copy;
mod debug_info;
mod float;
mod frame;
mod function;
mod fuse;
mod instruction;
mod integer;
mod location;
mod matrix_moves;
mod mbarrier;
mod memory;
mod mma;
mod moves;
mod multimem;
mod operand;
mod scope;
mod special;
mod surface;
mod tcgen05;
mod texture;
mod video;
mod warp;
mod wmma;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use softwarp_ir::debug_info::DebugUnit;
use softwarp_ir::{Divergence, FunctionId, Kernel, LaunchBounds, Param, Source, Written, debug_verify};

pub(crate) use self::call::Signature;
use self::function::{Lowered, Lowering};
pub use self::instruction::INSTRUCTIONS;
use crate::error::{Result, unsupported};
use crate::module::SharedVariable;
use crate::syntax::{FunctionHead, Parser, StateSpace};
use crate::{Module, Placement, limits};

const WARP_SIZE: u32 = 32;

/// What the functions of one kernel share while they are lowered.
struct KernelContext<'a> {
    module: &'a Module,
    placement: &'a Placement,
    params: Vec<Param>,
    written: Vec<Written>,
    /// The module's index of each function reached so far, in the order of their ids.
    reached: Vec<usize>,
    ids: FxHashMap<usize, FunctionId>,
    /// The functions that an indirect call can reach, by the signature of the call.
    indirect: FxHashMap<Signature, Vec<FunctionId>>,
    /// How much of [`limits::KERNEL_SIZE`] the finished functions have used.
    size: usize,
    raised_registers: Option<u32>,
    wants_dwarf: bool,
}

impl KernelContext<'_> {
    fn reach(&mut self, function: usize) -> FunctionId {
        *self.ids.entry(function).or_insert_with(|| {
            self.reached.push(function);
            FunctionId(self.reached.len() as u32 - 1)
        })
    }
}

pub(crate) fn kernel(
    module: &Module,
    entry: usize,
    placement: &Placement,
    wants_dwarf: bool,
) -> Result<(Kernel, Vec<DebugUnit>)> {
    let (params, written, reached, ids, indirect) = Default::default();
    let mut context = KernelContext {
        module,
        placement,
        params,
        written,
        reached,
        ids,
        indirect,
        size: 0,
        raised_registers: None,
        wants_dwarf,
    };
    context.reach(entry);
    let mut lowered: Vec<Lowered> = Vec::new();
    let (mut bounds, mut entry_at) = Default::default();
    while let Some(&index) = context.reached.get(lowered.len()) {
        let (at, line) = module.functions[index].definition.expect("only functions with a body are reached");
        let mut parser = Parser::new(&module.text, at);
        let head = parser.function_head()?;
        if head.is_kernel {
            (context.params, bounds, entry_at) = (lay_out_params(&head)?, head.bounds, at);
        }
        let mut body = Vec::new();
        parser.body(&mut |statement| {
            body.push(statement);
            Ok(())
        })?;
        lowered.push(Lowering::function(&mut context, &head, &body, line)?);
    }

    for id in context.indirect.values().flatten() {
        lowered[id.0 as usize].function.address = Some(placement.function_address(context.reached[id.0 as usize]));
    }
    let SharedLayout { offsets, bytes: shared_bytes, reserved_bytes: reserved_shared_bytes } =
        place_shared_variables(&mut lowered)?;
    let symbols = Vec::from_iter(lowered.iter_mut().filter_map(|each| each.symbols.take()));
    let units = debug_info::units(&context, &symbols, &offsets)?;
    let (local_bytes, dynamic_stack) = frame::stack_needs(&lowered);
    if local_bytes > limits::ON_CHIP_BYTES {
        return unsupported(entry_at, format!("local memory is past the limit of {} bytes", limits::ON_CHIP_BYTES));
    }
    let kernel = Kernel {
        functions: lowered.into_iter().map(|lowered| lowered.function).collect(),
        written: context.written,
        native: Vec::new(),
        warp_size: WARP_SIZE,
        divergence: Divergence::Independent,
        params: context.params,
        shared_bytes,
        reserved_shared_bytes,
        local_bytes: local_bytes as u32,
        dynamic_stack,
        constant_bank: placement.constant_bank.clone(),
        workspace_param: None,
        shader: None,
        source: None,
        bounds: LaunchBounds { raised_registers: context.raised_registers, ..bounds },
    };
    kernel.functions.iter().for_each(|function| debug_verify(&kernel, function, "lowering PTX"));
    Ok((kernel, units))
}

fn lay_out_params(head: &FunctionHead) -> Result<Vec<Param>> {
    let mut end = 0u64;
    let mut params = Vec::new();
    for param in &head.prototype.params {
        let offset = end.next_multiple_of(param.align.into());
        end = offset + param.bytes;
        if param.space != StateSpace::Param {
            return unsupported(param.name.at, "a kernel's parameters must be `.param`");
        } else if end > limits::PARAM_BYTES {
            return unsupported(
                param.name.at,
                format!("parameters are past the limit of {} bytes", limits::PARAM_BYTES),
            );
        }
        params.push(Param { offset: offset as u32, bytes: param.bytes as u32 });
    }
    Ok(params)
}

struct SharedLayout {
    offsets: BTreeMap<SharedVariable, u32>,
    /// The offset of the dynamic part, and how much of that is reserved.
    bytes: u32,
    reserved_bytes: u32,
}

/// Gives each shared variable that the kernel uses an offset, in the order of their declarations, and fills those in.
fn place_shared_variables(lowered: &mut [Lowered]) -> Result<SharedLayout> {
    let used = lowered.iter().flat_map(|each| each.shared_addresses.values());
    let mut offsets: BTreeMap<SharedVariable, u64> = used.map(|&variable| (variable, 0)).collect();
    let (mut end, mut declared_end, mut dynamic_align) = (0u64, 0, 1);
    for (variable, offset) in &mut offsets {
        if variable.dynamic {
            // Programs often declare the dynamic part as bytes, and then keep vectors in it.
            dynamic_align = dynamic_align.max(variable.align).max(16);
            continue;
        }
        *offset = end.next_multiple_of(variable.align.into());
        end = *offset + variable.bytes;
        if !variable.reserved {
            declared_end = end;
        }
        if end > limits::ON_CHIP_BYTES {
            return unsupported(
                variable.at,
                format!("shared memory is past the limit of {} bytes", limits::ON_CHIP_BYTES),
            );
        }
    }
    let end = end.next_multiple_of(dynamic_align.into());
    let offset = |variable: &SharedVariable| if variable.dynamic { end } else { offsets[variable] } as u32;
    for Lowered { function, shared_addresses, .. } in lowered {
        for (reg, noted) in &mut function.variables {
            noted.offset = shared_addresses.get(reg).map_or(noted.offset, offset);
        }
        for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            if let Some(variable) = inst.dests.first().and_then(|dest| shared_addresses.get(&dest.lo)) {
                inst.sources[0] = Source::imm32(offset(variable));
            }
        }
    }
    let offsets = offsets.keys().map(|variable| (*variable, offset(variable))).collect();
    Ok(SharedLayout {
        offsets,
        bytes: end as u32,
        reserved_bytes: (end - declared_end.next_multiple_of(dynamic_align.into())) as u32,
    })
}
