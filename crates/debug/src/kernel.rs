//! A kernel as it was written, with nothing optimised away.

use std::ops::Range;
use std::sync::Arc;

use softwarp_exec::Program;
use softwarp_ir::debug_info::{DebugUnit, SourceInfo};
use softwarp_ir::{Function, Inst, Kernel, Op, SourceLocation, Written, source};
use softwarp_opt::pipeline::interpreter::for_debugging;

pub struct DebuggedKernel {
    pub program: Arc<Program>,
    pub(crate) functions: Vec<Function>,
    pub(crate) segments: Vec<WrittenSegment>,
    pub(crate) source: Arc<SourceInfo>,
    /// Why that is empty, if so.
    pub(crate) lacks_variables: Option<String>,
    pub(crate) is_checked: bool,
}

pub(crate) struct WrittenSegment {
    pub function: usize,
    /// The instructions as written that it has.
    pub written: Range<u32>,
    /// The instruction that each of its steps is part of.
    pub steps: Vec<u32>,
    pub ends_at_barrier: bool,
    pub predecessors: Vec<usize>,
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
    pub fn new(plain: &Program, dwarf: &[DebugUnit], is_checked: bool) -> Self {
        let mut kernel = plain.kernel().clone();
        let (source, lacks_variables) =
            match kernel.source.clone().map_or_else(|| crate::dwarf::read(dwarf).map(Arc::new), Ok) {
                Ok(source) if !source.functions.is_empty() => (source, None),
                Ok(source) if kernel.native.is_empty() => {
                    (source, Some("build it with `nvcc -G`, or give `--nvcc-flags -G`".to_owned()))
                }
                Ok(source) => (source, Some("AMD's debug information is not supported".to_owned())),
                Err(error) => (Arc::default(), Some(format!("its DWARF cannot be read: {error}"))),
            };
        add_inlined_calls(&mut kernel, &source);
        let functions: Vec<_> = kernel.functions.iter().map(|function| for_debugging(&kernel, function)).collect();
        let program = Arc::new(Program::debugged(kernel, functions.clone(), plain.vector_unit(), is_checked));
        let (mut segments, mut steps) = (Vec::new(), program.step_origins().into_iter());
        for (number, function) in functions.iter().enumerate() {
            let first = segments.len();
            segments.extend(function.blocks.iter().zip(&mut steps).map(|(block, steps)| WrittenSegment {
                function: number,
                written: block.written.clone(),
                steps,
                ends_at_barrier: block.insts.last().is_some_and(|inst| matches!(inst.op, Op::Barrier(_))),
                predecessors: Vec::new(),
            }));
            for (from, block) in (first..).zip(&function.blocks) {
                block.end.successors().for_each(|to| segments[first + to.index()].predecessors.push(from));
            }
        }
        Self { program, functions, segments, source, lacks_variables, is_checked }
    }

    /// The first instruction past a function's prologue, which takes its arguments.
    pub(crate) fn body_of(&self, function: Range<u32>) -> u32 {
        let place = |instruction: u32| {
            self.kernel().written.get(instruction as usize)?.location.as_deref().map(|at| (at.line, at.column))
        };
        let depth = |instruction| self.source.scopes_at(instruction).len();
        let (line, outermost) = (place(function.start).map(|(line, _)| line), depth(function.start));
        // Only statements have columns.
        let statements = function.clone().filter(|at| place(*at).is_some_and(|(_, column)| column > 0));
        let is_inside = |at: &u32| depth(*at) > outermost || place(*at).map(|(line, _)| line) != line;
        statements.clone().find(is_inside).or(statements.min()).unwrap_or(function.start)
    }

    /// Whether the arguments of its function, which is not inlined, may not yet be where the DWARF says.
    pub(crate) fn is_in_prologue(&self, instruction: u32) -> bool {
        let start = self.source.scopes_at(instruction).first().map(|function| function.range.start);
        let has_no_column = |written: &Written| written.location.as_ref().is_some_and(|at| at.column == 0);
        let so_far = start.and_then(|start| self.kernel().written.get(start as usize..=instruction as usize));
        self.kernel().shader.is_none() && so_far.is_some_and(|all| all.iter().all(has_no_column))
    }

    /// Among a function's names. The `%` may be left out.
    pub(crate) fn register_index(&self, function: usize, name: &str) -> Option<usize> {
        self.functions[function]
            .names
            .iter()
            .position(|named| *named.name == *name || named.name.strip_prefix('%') == Some(name))
    }

    /// The message for a name that is unknown.
    pub(crate) fn lacks(&self, name: &str) -> String {
        match &self.lacks_variables {
            _ if name.starts_with('%') => format!("this function uses no register `{name}`"),
            Some(why) => format!("this function uses no register `{name}`, and the kernel has no variables: {why}"),
            None => format!("there is no variable `{name}` here, or the compiler has dropped it"),
        }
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

/// With `-G`, only the DWARF says where a function was inlined.
fn add_inlined_calls(kernel: &mut Kernel, source: &SourceInfo) {
    for (instruction, written) in (0..).zip(&mut kernel.written) {
        let Some(own) = written.location.as_deref().filter(|own| own.inlined_at.is_none()) else { continue };
        let calls =
            source.scopes_at(instruction).into_iter().filter_map(|scope| scope.function.as_ref()?.call.as_ref());
        let chain =
            calls.chain([own]).fold(None, |inlined_at, at| Some(Arc::new(SourceLocation { inlined_at, ..at.clone() })));
        written.location = chain;
    }
}
