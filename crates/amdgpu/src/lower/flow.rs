//! A function's instructions, in blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use softwarp_opt::analysis::dataflow;

use super::known::{Known, RETURN_ADDRESS, RETURN_REGISTER};
use super::{Attempt, Setting};
use crate::Error;
use crate::code_object::Symbol;
use crate::error::Result;
use crate::isa::{Condition, ControlOp, Instruction, Opcode, Value};

/// `s_trap` with this number stops for a debugger, if there is one.
const DEBUG_TRAP: u64 = 3;

pub struct Body<'a> {
    pub symbol: &'a Symbol,
    pub instructions: Vec<Instruction>,
    /// What is known at the start of each block that can be reached, by its first instruction.
    pub blocks: BTreeMap<usize, Known>,
    starts: BTreeSet<usize>,
}

/// Where a wave goes from an instruction. Instructions are numbered within the function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    On,
    Jump(usize),
    Branch(Condition, usize),
    /// To the function at this address in the image, if that is known. A `last` call does not come back.
    Call {
        callee: Option<u64>,
        last: bool,
    },
    Return,
    Exit,
    Trap,
}

impl Next {
    pub fn ends_block(self) -> bool {
        !matches!(self, Self::On | Self::Call { last: false, .. })
    }
}

impl<'a> Body<'a> {
    pub fn read(setting: Setting, symbol: &'a Symbol, is_kernel: bool) -> Result<Self> {
        let skipped = if is_kernel { setting.kernel.descriptor.skipped_bytes() } else { 0 };
        let code = setting.object.code(symbol)?.get(skipped as usize..).unwrap_or_default();
        let decoded = setting.kernel.decoder.decode_all(code, symbol.address + skipped);
        let instructions: Vec<_> = decoded
            .collect::<std::result::Result<_, _>>()
            .map_err(|error| Error::Unsupported(format!("in {:?}: {error}", symbol.name)))?;
        let mut body = Self { symbol, instructions, blocks: BTreeMap::new(), starts: [0].into() };
        let targets =
            body.instructions.iter().flat_map(|instruction| &instruction.sources).filter_map(|source| {
                if let Value::Target(address) = source.value { body.number(address) } else { None }
            });
        body.starts = targets.chain([0]).collect();
        // A long jump is found only on the way, and may cut a block that has been followed.
        loop {
            let (blocks, targets) = body.propagate(setting, Known::at_entry(setting, is_kernel))?;
            if targets.is_subset(&body.starts) {
                return Ok(Self { blocks, ..body });
            }
            body.starts.extend(targets);
        }
    }

    fn number(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    /// Gives what is known at the start of each block that can be reached, and the targets of those blocks' jumps.
    fn propagate(&self, setting: Setting, entry: Known) -> Result<(BTreeMap<usize, Known>, BTreeSet<usize>)> {
        let mut initial = vec![None; self.instructions.len() + 1];
        initial[0] = Some(entry);
        let (mut targets, mut failure) = (BTreeSet::new(), None);
        let entering = dataflow::solve(initial, 0..=self.instructions.len(), Some, |start, entering| {
            let Some(known) = entering[start].clone() else { return };
            let (block, next, known) = match self.walk_from(setting, start, known, |_, _, _| Ok(())) {
                Ok(walked) => walked,
                Err(error) => return failure = failure.take().or(Some(error)),
            };
            let (target, goes_on) = match next {
                Next::Jump(target) => (Some(target), false),
                Next::Branch(_, target) => (Some(target), true),
                _ => (None, !next.ends_block()),
            };
            targets.extend(target);
            let leaving = Some(known);
            target.into_iter().chain(goes_on.then_some(block.end)).for_each(|next| entering.join(next, &leaving));
        });
        let blocks = entering.into_iter().enumerate().filter_map(|(start, known)| Some((start, known?)));
        failure.map_or(Ok((blocks.collect(), targets)), Err)
    }

    /// Shows `visit` each instruction of a block by its number. Gives them all, where the last leads, and what is
    /// known after it. The block past the function's end is empty, and a trap.
    pub fn walk(
        &self,
        setting: Setting,
        start: usize,
        visit: impl FnMut(usize, &Known, Next) -> Attempt,
    ) -> Result<(Range<usize>, Next, Known)> {
        self.walk_from(setting, start, self.blocks[&start].clone(), visit)
    }

    fn walk_from(
        &self,
        setting: Setting,
        start: usize,
        mut known: Known,
        mut visit: impl FnMut(usize, &Known, Next) -> Attempt,
    ) -> Result<(Range<usize>, Next, Known)> {
        let (mut end, mut next) = (start, Next::Trap);
        while let Some(instruction) = self.instructions.get(end) {
            let refuse = |why| setting.refuse(self.symbol, instruction, why);
            next = self.next(setting, instruction, &known).map_err(refuse)?;
            visit(end, &known, next).map_err(refuse)?;
            known.pass(setting, instruction);
            end += 1;
            if next.ends_block() || self.starts.contains(&end) {
                break;
            }
        }
        Ok((start..end, next, known))
    }

    fn next(&self, setting: Setting, instruction: &Instruction, known: &Known) -> Attempt<Next> {
        let Opcode::Control(op) = instruction.opcode else { return Ok(Next::On) };
        let source = instruction.sources.first();
        let absolute = source.and_then(|source| match source.value {
            Value::Target(address) => Some(setting.base.wrapping_add(address)),
            _ => known.pair(source),
        });
        let target = absolute.map(|address| address.wrapping_sub(setting.base));
        let within = target.and_then(|address| self.number(address));
        let is_callee = self.symbol.address != setting.kernel.code.address;
        let through_return_register = source.is_some_and(|source| source.value == Value::Sgpr(RETURN_REGISTER));
        Ok(match (op, within) {
            (ControlOp::End, _) => Next::Exit,
            (ControlOp::Trap, _) if source.and_then(|source| source.constant()) == Some(DEBUG_TRAP) => Next::On,
            (ControlOp::Trap | ControlOp::CodeEnd, _) => Next::Trap,
            (ControlOp::Branch(Condition::Always) | ControlOp::Jump, Some(target)) => Next::Jump(target),
            (ControlOp::Branch(condition), Some(target)) => Next::Branch(condition, target),
            // Compilers send what cannot happen to the function's end.
            (ControlOp::Branch(condition), None) if target == Some(self.symbol.address + self.symbol.bytes) => {
                Next::Branch(condition, self.instructions.len())
            }
            (ControlOp::Branch(_), None) => return Err("jumps to no instruction of its function"),
            (ControlOp::Jump, None)
                if is_callee && absolute.map_or(through_return_register, |to| to == RETURN_ADDRESS) =>
            {
                Next::Return
            }
            (ControlOp::Jump | ControlOp::Call, _) => Next::Call { callee: target, last: op == ControlOp::Jump },
            _ => Next::On,
        })
    }
}
