//! Lowers a function, an instruction at a time.

use std::ops::{Deref, DerefMut};

use softwarp_ir::{BlockId, Function, FunctionId, Guard, Native, NativeReg, Op, Origin, RegClass, Terminator, Word};

use super::blocks::Blocks;
use super::emit::{Emitter, Mask};
use super::flow::{Body, Next};
use super::known::Known;
use super::registers::{self, EXEC};
use super::{Attempt, Setting};
use crate::code_object::Symbol;
use crate::error::Result;
use crate::isa::{Instruction, Opcode};

/// One instruction on its way into the IR.
pub struct Lowering<'a> {
    emitter: &'a mut Emitter,
    pub blocks: &'a mut Blocks,
    pub setting: Setting<'a>,
    pub instruction: &'a Instruction,
    /// What is known before the instruction executes.
    pub known: &'a Known,
    /// The lanes whose vector registers it writes.
    pub enabled: Mask,
    /// What is added to the register numbers of its sources, and then of its result.
    pub relative: [Option<Word>; 4],
}

impl Deref for Lowering<'_> {
    type Target = Emitter;

    fn deref(&self) -> &Emitter {
        self.emitter
    }
}

impl DerefMut for Lowering<'_> {
    fn deref_mut(&mut self) -> &mut Emitter {
        self.emitter
    }
}

/// `native` describes its instructions, whose origins start at `first`. Its first block is left empty, and its calls
/// have no operands, until [`super::calls::connect`].
pub fn lower(setting: Setting, body: &Body, all: &[&Symbol], native: &[Native], first: u32) -> Result<Function> {
    let starts: Vec<usize> = body.blocks.keys().copied().collect();
    let block_at = |start: usize| BlockId(1 + starts.partition_point(|other| *other < start) as u32);
    let origin = |number: usize| Origin(first + number as u32);
    let mut emitter = Emitter::new(setting.lanes(), registers::classes());
    let mut blocks = Blocks::new(origin(0), starts.len());
    for &start in &starts {
        blocks.begin(block_at(start), origin(start));
        // Threads are counted once for each segment of instructions in which EXEC stays the same.
        let (mut condition, mut segments, mut begins_segment) = (None, Vec::new(), true);
        let (block, next, _) = body.walk(setting, start, |number, known, next| {
            emitter.origin = origin(number);
            if begins_segment {
                segments.push((number, blocks.open, emitter.insts.len()));
                emitter.push(Op::CountThreads(0), &[], &[registers::mask(EXEC).into()]);
            }
            let changes_exec = native[number].writes.iter().any(|reg| matches!(reg, NativeReg::Scalar(EXEC..)));
            begins_segment = changes_exec || matches!(next, Next::Call { .. });
            let (instruction, enabled) = (&body.instructions[number], registers::mask(EXEC).into());
            let (emitter, blocks) = (&mut emitter, &mut blocks);
            let mut lowering = Lowering { emitter, blocks, setting, instruction, known, enabled, relative: [None; 4] };
            match next {
                Next::On => lowering.lower()?,
                Next::Branch(tested, _) => condition = Some(lowering.branch_condition(tested)?),
                Next::Call { callee, .. } => {
                    let number =
                        callee.and_then(|address| all[1..].iter().position(|symbol| symbol.address == address));
                    lowering.call(number.map(|number| FunctionId(1 + number as u32)))?;
                }
                Next::Jump(_) | Next::Return | Next::Exit | Next::Trap => {}
            }
            Ok(())
        })?;
        let end = match (next, condition) {
            (Next::Branch(_, target), Some(Mask(Word::Reg(mask)))) => Terminator::Branch {
                condition: Guard { mask, negated: false },
                taken: block_at(target),
                otherwise: block_at(block.end),
            },
            (Next::Branch(_, target), Some(Mask(Word::Imm(1)))) | (Next::Jump(target), _) => {
                Terminator::Jump(block_at(target))
            }
            (Next::Return | Next::Call { last: true, .. }, _) => Terminator::Return,
            (Next::Exit, _) => Terminator::Exit,
            (Next::Trap, _) => Terminator::Trap,
            _ => Terminator::Jump(block_at(block.end)),
        };
        blocks.finish(emitter.end_block(), end, origin(block.end));
        let ends = segments.iter().skip(1).map(|(start, ..)| *start).chain([block.end]);
        for (&(start, block, at), end) in segments.iter().zip(ends) {
            blocks.all[block.index()].insts[at].op = Op::CountThreads((end - start) as u32);
        }
    }
    Ok(assemble(setting, body.symbol, emitter.regs, blocks))
}

/// Stands in for a function that cannot be lowered.
pub fn trap(setting: Setting, symbol: &Symbol, origin: Origin) -> Function {
    let mut blocks = Blocks::new(origin, 1);
    blocks.begin(BlockId(1), origin);
    blocks.finish(Vec::new(), Terminator::Trap, Origin(origin.0 + 1));
    assemble(setting, symbol, registers::classes(), blocks)
}

fn assemble(setting: Setting, symbol: &Symbol, regs: Vec<RegClass>, blocks: Blocks) -> Function {
    let (name, address) = (symbol.name.clone(), Some(setting.base.wrapping_add(symbol.address)));
    Function {
        name,
        address,
        regs,
        blocks: blocks.all,
        names: registers::names(setting.processor()),
        ..Function::default()
    }
}

impl Lowering<'_> {
    fn lower(&mut self) -> Attempt {
        match self.instruction.opcode {
            Opcode::Scalar(op) => self.scalar(op),
            Opcode::Control(op) => self.control(op),
            Opcode::Vector(op) => self.vector(op),
            Opcode::Matrix(product) => self.matrix(product),
            Opcode::Memory(op) => self.memory(op),
            Opcode::Image(op) => self.image(op),
        }
    }
}
