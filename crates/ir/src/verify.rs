//! The rules that every pass and the engine rely on.

use std::fmt;

use crate::{Alu, Block, Function, Inst, Kernel, Op, OperandKind, Origin, Reg, RegClass, Source, Terminator, Word};

/// A rule that a function breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub function: String,
    pub block: Option<usize>,
    /// Of the instruction, or of the last in the block.
    pub origin: Option<Origin>,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "invalid IR in `{}`", self.function)?;
        self.block.map_or(Ok(()), |block| write!(f, ", b{block}"))?;
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for Violation {}

/// `function` need not be among the kernel's yet. It may read a register that it never writes.
pub fn verify(kernel: &Kernel, function: &Function) -> Result<(), Violation> {
    let verifier = Verifier { kernel, function };
    let violation = |block, (origin, message)| Violation { function: function.name.clone(), block, origin, message };
    verifier.header().map_err(|message| violation(None, (None, message)))?;
    (function.blocks.iter().enumerate())
        .try_for_each(|(index, block)| verifier.block(block).map_err(|problem| violation(Some(index), problem)))
}

/// Verifies a function in tests and debug builds, and blames the pass or front end that has just made it.
#[track_caller]
pub fn debug_verify(kernel: &Kernel, function: &Function, after: &str) {
    if cfg!(debug_assertions)
        && let Err(violation) = verify(kernel, function)
    {
        panic!("after {after}, {violation}");
    }
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
}

fn require(holds: bool, message: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.to_owned()) }
}

impl Verifier<'_> {
    fn header(&self) -> Result<(), String> {
        require(!self.function.blocks.is_empty(), "it has no blocks")?;
        self.declared(self.function.params.iter().chain(&self.function.results).copied())
    }

    fn block(&self, block: &Block) -> Result<(), (Option<Origin>, String)> {
        let is_counted = block.written.end as usize <= self.kernel.written.len();
        require(is_counted, "it counts instructions that do not exist").map_err(|message| (None, message))?;
        for inst in &block.insts {
            self.inst(inst)
                .map_err(|message| (Some(inst.origin), format!("`{}`: {message}", self.function.show(inst))))?;
        }
        let last = block.written.clone().next_back().map(Origin);
        self.end(&block.end).map_err(|message| (last, format!("`{}`: {message}", self.function.show(&block.end))))
    }

    fn end(&self, end: &Terminator) -> Result<(), String> {
        self.declared(end.read())?;
        require(end.successors().all(|next| next.index() < self.function.blocks.len()), "there is no such block")?;
        match end {
            Terminator::Branch { condition, .. } => require(self.is_mask(condition.mask), "its condition is no mask"),
            Terminator::Switch { index, .. } => {
                require(self.is((*index).into(), OperandKind::Word), "its index is no word")
            }
            Terminator::Jump(_) | Terminator::Return | Terminator::Exit | Terminator::Trap => Ok(()),
        }
    }

    fn inst(&self, inst: &Inst) -> Result<(), String> {
        self.declared(inst.reads().chain(inst.writes()))?;
        require((inst.origin.0 as usize) < self.kernel.written.len(), "its origin does not exist")?;
        require(inst.guard.is_none_or(|guard| self.is_mask(guard.mask)), "its guard is no mask")?;
        if let Some(access) = inst.op.access() {
            require(access.bytes.is_power_of_two() && access.bytes <= 32, "its size is no power of two up to 32")?;
        }
        if let Op::Alu(Alu::Int(_, ty)) = inst.op {
            require(ty.bits() >= 16, "integer arithmetic has at least 16 bits")?;
        }

        let results: Vec<Source> = inst.dests.iter().map(|dest| Source::from(*dest)).collect();
        let signatures = inst.op.signatures(self.kernel);
        if signatures.iter().any(|its| self.are(&results, &its.results) && self.are(&inst.sources, &its.sources)) {
            return Ok(());
        }
        let signatures: Vec<String> = signatures.iter().map(ToString::to_string).collect();
        require(!signatures.is_empty(), "there is no such function")?;
        Err(format!("its operands should be {}", signatures.join(" or ")))
    }

    fn declared(&self, regs: impl IntoIterator<Item = Reg>) -> Result<(), String> {
        require(regs.into_iter().all(|reg| reg.index() < self.function.regs.len()), "there is no such register")
    }

    fn is_mask(&self, reg: Reg) -> bool {
        self.function.regs[reg.index()] == RegClass::Mask
    }

    fn is(&self, value: Source, operand: OperandKind) -> bool {
        let has_mask = value.words().filter_map(Word::reg).any(|reg| self.is_mask(reg));
        match operand {
            OperandKind::Mask => value.hi.is_none() && (has_mask || matches!(value.lo, Word::Imm(0 | 1))),
            OperandKind::Word => value.hi.is_none() && !has_mask,
            OperandKind::Pair => value.hi.is_some() && !has_mask,
            OperandKind::Rest => value.hi.is_none() || !has_mask,
        }
    }

    fn are(&self, values: &[Source], operands: &[OperandKind]) -> bool {
        let counts_agree = match operands {
            [fixed @ .., OperandKind::Rest] => values.len() >= fixed.len(),
            _ => values.len() == operands.len(),
        };
        let operands = operands.iter().copied().chain(std::iter::repeat(OperandKind::Rest));
        counts_agree && values.iter().zip(operands).all(|(value, operand)| self.is(*value, operand))
    }
}
