//! Builds modules from fragments of PTX, and checks all IR that comes of them.

use softwarp_ir::{Kernel, Op, Terminator, verify};
use softwarp_ptx::{Error, Module, Placement};

pub const EVERY_FORM: &str = include_str!("../../every_form.ptx");
pub const CONSTANT_BANK: u64 = 0x7000_0000_1000;

/// The items start on line 2.
pub fn parse(items: &str) -> Result<Module, Error> {
    Module::parse(&format!(".version 8.8 .target sm_90 .address_size 64\n{items}"))
}

/// A kernel `k` with registers of each type. Its body starts on the line after its own first.
pub fn entry(body: &str) -> String {
    let registers = ".reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<20>; .reg .b64 %l<9>;";
    format!(".entry k() {{ {registers}\n{body}\n}}")
}

pub fn placement(module: &Module) -> Placement {
    let address = |(index, variable): (usize, &softwarp_ptx::Variable)| match variable.constant_offset {
        Some(offset) => CONSTANT_BANK + u64::from(offset),
        None => 0x5000_0000_0000 + 0x1100 * index as u64,
    };
    Placement {
        addresses: module.variables().iter().enumerate().map(address).collect(),
        constant_bank: CONSTANT_BANK..CONSTANT_BANK + u64::from(module.constant_bytes()),
        code_base: 0x100,
    }
}

pub fn lower(module: &Module, kernel: &str) -> Result<Kernel, Error> {
    module.lower(kernel, &placement(module)).inspect(check)
}

/// The IR's rules, and what this front end promises beyond them.
fn check(kernel: &Kernel) {
    let mut written = 0;
    for (index, function) in kernel.functions.iter().enumerate() {
        verify(kernel, function).unwrap_or_else(|violation| panic!("{violation}"));
        for block in &function.blocks {
            assert_eq!(block.written.start, written, "blocks cover the instructions in order");
            written = block.written.end;
            assert!(block.end.successors().all(|next| next.index() > 0), "nothing jumps to the entry");
            assert!(index > 0 || block.end != Terminator::Return, "a kernel ends with an exit");
        }
    }
    assert_eq!(written as usize, kernel.written.len());
}

/// The kernel `k` of these items.
pub fn kernel(items: &str) -> Kernel {
    parse(items).and_then(|module| lower(&module, "k")).unwrap_or_else(|error| panic!("{error}"))
}

pub fn ops(kernel: &Kernel) -> impl Iterator<Item = Op> {
    kernel.functions.iter().flat_map(|function| function.insts()).map(|inst| inst.op)
}
