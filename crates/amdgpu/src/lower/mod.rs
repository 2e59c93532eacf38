//! From machine code to the IR.
//!
//! A wave keeps all its lanes on one path. EXEC is a mask that guards vector instructions, and a scalar register is
//! a vector register with one value in all lanes. Each scalar register also exists as a lane mask, and every instruction
//! writes both: the optimiser removes the one that nothing reads.

mod address;
mod blocks;
mod calls;
mod carry;
mod control;
mod convert;
mod emit;
mod entry;
mod float;
mod float_bytes;
mod flow;
mod function;
mod grid_barrier;
mod image;
mod image_address;
mod integer;
mod known;
mod lanes;
mod matrix;
mod memory;
mod native;
mod operands;
mod registers;
mod relative;
mod scalar;
mod surface;
mod vector;

use softwarp_ir as ir;

use crate::code_object::{Kernel, Symbol};
use crate::error::Result;
use crate::{CodeObject, Dispatch, Error, Processor};

/// Why an instruction cannot be lowered.
type Refusal = &'static str;
type Attempt<T = ()> = std::result::Result<T, Refusal>;

const UNSUPPORTED: Refusal = "is not supported";

pub struct Lowered {
    pub kernel: ir::Kernel,
    /// A function that cannot be lowered is a trap at this origin. Unoptimised code has some that are for other
    /// processors, and never calls them.
    pub refusals: Vec<(ir::Origin, Error)>,
}

/// A kernel, and where its code object has been loaded.
#[derive(Clone, Copy)]
struct Setting<'a> {
    object: &'a CodeObject<'a>,
    kernel: &'a Kernel,
    base: u64,
}

impl Setting<'_> {
    fn lanes(&self) -> u32 {
        self.kernel.descriptor.wave.lanes()
    }

    fn processor(&self) -> Processor {
        self.object.target.processor
    }

    fn is_rdna(&self) -> bool {
        self.processor().is_rdna()
    }

    fn refuse(&self, function: &Symbol, instruction: &crate::isa::Instruction, why: Refusal) -> Error {
        let (address, name, processor) = (instruction.address, &function.name, self.object.target.processor);
        Error::Unsupported(format!("`{instruction}` {why}, at {address:#x} in {name:?} of the code for {processor}"))
    }
}

impl CodeObject<'_> {
    /// Lowers a kernel and every function that it can call, for an image that has been loaded at `base`.
    pub fn lower(&self, kernel: &Kernel, base: u64) -> Result<Lowered> {
        let (setting, descriptor) = (Setting { object: self, kernel, base }, &kernel.descriptor);
        kernel.check_argument_kinds()?;
        let bodies = calls::reachable(setting);
        let (mut lines, mut written, mut native, mut functions) = (self.lines()?, Vec::new(), Vec::new(), Vec::new());
        let (symbols, mut refusals): (Vec<&Symbol>, _) =
            (bodies.iter().map(|(symbol, _)| *symbol).collect(), Vec::new());
        for (symbol, body) in bodies {
            let first = written.len() as u32;
            for instruction in body.iter().flat_map(|body| &body.instructions) {
                let (text, line) = (instruction.to_string().into(), instruction.address as u32);
                written.push(ir::Written { text, line, location: lines.locate(instruction.address)? });
                native.push(native::describe(instruction, setting));
            }
            match body.and_then(|body| function::lower(setting, &body, &symbols, &native[first as usize..], first)) {
                Ok(function) => functions.push(function),
                Err(error @ Error::Unsupported(_)) if !functions.is_empty() => {
                    let origin = ir::Origin(written.len() as u32);
                    written.push(ir::Written {
                        text: symbol.name.as_str().into(),
                        line: symbol.address as u32,
                        location: None,
                    });
                    native.push(native::trap(symbol.address));
                    functions.push(function::trap(setting, symbol, origin));
                    refusals.push((origin, error));
                }
                Err(error) => return Err(error),
            }
        }
        let unbounded = calls::connect(setting, &mut functions);
        let kernel = ir::Kernel {
            functions,
            written,
            native,
            warp_size: setting.lanes(),
            divergence: ir::Divergence::Explicit,
            params: vec![ir::Param { offset: 0, bytes: Dispatch::segment_bytes(kernel) }],
            shared_bytes: descriptor.lds_bytes,
            reserved_shared_bytes: 0,
            local_bytes: descriptor.scratch_bytes,
            dynamic_stack: descriptor.dynamic_stack || unbounded,
            constant_bank: 0..0,
            shader: None,
            source: None,
            workspace_param: kernel.workspace_param(setting.processor()),
            bounds: ir::LaunchBounds {
                max_threads: Some(kernel.metadata.max_work_group),
                required_block: kernel.metadata.required_work_group.filter(|block| *block != [0; 3]),
                ..Default::default()
            },
        };
        Ok(Lowered { kernel, refusals })
    }
}
