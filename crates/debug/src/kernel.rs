//! A kernel as it was written, with nothing optimised away.

use std::ops::Range;
use std::sync::Arc;

use softwarp_exec::Program;
use softwarp_ir::{Function, Inst, Kernel, Op, SourceLocation, source};
use softwarp_opt::pipeline::interpreter::for_debugging;

pub struct DebuggedKernel {
    pub program: Arc<Program>,
    pub(crate) functions: Vec<Function>,
    pub(crate) segments: Vec<WrittenSegment>,
}

pub(crate) struct WrittenSegment {
    pub function: usize,
    /// The instructions as written that it has.
    pub written: Range<u32>,
    /// The instruction that each of its steps is part of.
    pub steps: Vec<u32>,
    pub ends_at_barrier: bool,
}

impl WrittenSegment {
    /// The steps that come before an instruction.
    pub fn steps_before(&self, instruction: u32) -> usize {
        self.steps.iter().position(|origin| *origin >= instruction).unwrap_or(self.steps.len())
    }

    /// Its first instruction. A segment that only the front end has added counts as part of the instruction before it.
    pub fn first(&self) -> u32 {
        if self.written.is_empty() {
            self.steps.first().copied().unwrap_or(self.written.start)
        } else {
            self.written.start
        }
    }

    pub fn last(&self) -> u32 {
        self.written.clone().last().unwrap_or(self.first())
    }
}

impl DebuggedKernel {
    pub fn new(plain: &Program) -> Self {
        let kernel = plain.kernel();
        let functions: Vec<_> = kernel.functions.iter().map(|function| for_debugging(kernel, function)).collect();
        let mut segments = Vec::new();
        for (number, function) in functions.iter().enumerate() {
            segments.extend(function.blocks.iter().map(|block| WrittenSegment {
                function: number,
                written: block.written.clone(),
                steps: block.insts.iter().filter(|inst| !inst.op.ends_segment()).map(|inst| inst.origin.0).collect(),
                ends_at_barrier: block.insts.last().is_some_and(|inst| matches!(inst.op, Op::Barrier(_))),
            }));
        }
        let program = Arc::new(Program::debugged(kernel.clone(), functions.clone(), plain.vector_unit()));
        Self { program, functions, segments }
    }

    pub(crate) fn kernel(&self) -> &Kernel {
        self.program.kernel()
    }

    pub(crate) fn line_of(&self, instruction: u32) -> Option<&SourceLocation> {
        self.kernel().written.get(instruction as usize).and_then(source::user_line)
    }

    /// The IR instructions from one as written back to its function's start.
    pub(crate) fn back_from(&self, function: usize, instruction: u32) -> Vec<&Inst> {
        let mut insts: Vec<_> = self.functions[function].insts().filter(|inst| inst.origin.0 <= instruction).collect();
        insts.sort_by_key(|inst| std::cmp::Reverse(inst.origin));
        insts
    }
}
