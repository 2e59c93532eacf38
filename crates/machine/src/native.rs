//! The form of a kernel that came as machine code: one issue for each instruction, in the order written.

use softwarp_ir::{Block, Function, Kernel, NativeClass, NativeReg, Origin, Reg};
use softwarp_opt::pipeline::interpreter::for_timing;

use crate::{Class, Issue, MachineFunction};

pub fn functions(kernel: &Kernel) -> Vec<MachineFunction> {
    let with_issues = |function: Function| MachineFunction {
        issues: function.blocks.iter().map(|block| issues(kernel, block)).collect(),
        function,
    };
    kernel.functions.iter().map(|function| for_timing(kernel, function)).map(with_issues).collect()
}

fn issues(kernel: &Kernel, block: &Block) -> Vec<Issue> {
    let ending = block.insts.last().is_some_and(|inst| inst.op.ends_segment());
    let mut left = &block.insts[..block.insts.len() - usize::from(ending)];
    let issue = |origin: Origin| {
        let native = &kernel.native[origin.0 as usize];
        let own = &left[..left.iter().take_while(|inst| inst.origin <= origin).count()];
        // What follows an access is left to the next issue.
        let last_access = own.iter().rposition(|inst| inst.origin == origin && inst.op.uses_memory_pipeline());
        let (class, executes) = match (native.work, last_access) {
            (NativeClass::ScalarMemory | NativeClass::Lds | NativeClass::VectorMemory { .. }, Some(last)) => {
                (Class::Access, last + 1)
            }
            (NativeClass::LdsPermute, _) => (Class::Shuffle, own.len()),
            (NativeClass::Branch, _) => (Class::Branch, own.len()),
            (NativeClass::Barrier, _) => (Class::Barrier, own.len()),
            _ => (Class::Native, own.len()),
        };
        left = &left[executes..];
        Issue {
            executes: executes as u32,
            reads: native.reads.iter().map(value).collect(),
            writes: native.writes.iter().map(value).collect(),
            ..Issue::new(class, origin)
        }
    };
    block.written.clone().map(Origin).map(issue).collect()
}

/// Only timing sees these, so it does not matter that the IR has registers of the same numbers.
fn value(reg: &NativeReg) -> Reg {
    Reg(match *reg {
        NativeReg::Vector(number) => number.into(),
        NativeReg::Scalar(code) => 512 + u32::from(code),
        NativeReg::Condition => 640,
    })
}
