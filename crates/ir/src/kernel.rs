//! Kernels, their functions and their control flow.

use std::ops::Range;
use std::sync::Arc;

use crate::{Access, Guard, Inst, Native, Op, Reg, RegClass, Space, Word};

/// A kernel with every function that it can reach, and every address resolved.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The first is the entry.
    pub functions: Vec<Function>,
    /// The instructions as written, which [`Origin`] indexes.
    pub written: Vec<Written>,
    /// For each of `written`, if that is machine code. Otherwise empty.
    pub native: Vec<Native>,
    /// 32 or 64.
    pub warp_size: u32,
    pub divergence: Divergence,
    pub params: Vec<Param>,
    /// Static shared memory, padded to the alignment of the dynamic part, which follows it.
    pub shared_bytes: u32,
    /// The part of `shared_bytes` that the system reserves, which counts against none of the limits.
    pub reserved_shared_bytes: u32,
    /// Local memory for each thread, along the deepest chain of calls that does not recurse.
    pub local_bytes: u32,
    /// Recursion or `alloca` may take local memory past `local_bytes`.
    pub dynamic_stack: bool,
    /// The global addresses of the constant space.
    pub constant_bank: Range<u64>,
    /// The offset of a parameter that a cooperative launch sets to the address of its grid's workspace.
    pub workspace_param: Option<u32>,
    pub bounds: LaunchBounds,
    /// Present if it came as SPIR-V.
    pub shader: Option<crate::Shader>,
    /// For the debugger, from a front end that has no DWARF.
    pub source: Option<Arc<crate::debug_info::SourceInfo>>,
}

impl Kernel {
    /// The static shared memory that the program itself asks for.
    pub fn declared_shared_bytes(&self) -> u32 {
        self.shared_bytes - self.reserved_shared_bytes
    }

    /// An instruction and its place, for a message.
    pub fn quote(&self, Written { text, line, .. }: &Written) -> String {
        let place = match self.shader {
            Some(_) => format!("SPIR-V instruction {line}"),
            None if self.native.is_empty() => format!("PTX line {line}"),
            None => format!("address {line:#x}"),
        };
        format!("{place}: {}", text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// What messages call it.
    pub fn noun(&self) -> &'static str {
        if self.shader.is_some() { "shader" } else { "kernel" }
    }

    /// The compiler's flag that gives instructions their source lines.
    pub fn line_flag(&self) -> &'static str {
        match self.shader {
            Some(_) => "-g",
            None if self.native.is_empty() => "-lineinfo",
            None => "-gline-tables-only",
        }
    }

    /// The offset of a load of parameters or constants that has one address and cannot fault.
    pub fn fixed_offset(&self, inst: &Inst) -> Option<u32> {
        let Op::Load { access: access @ Access { index: None, .. }, .. } = inst.op else { return None };
        let size = match access.space {
            Space::Param => self.params.last().map_or(0, |last| u64::from(last.offset) + u64::from(last.bytes)),
            Space::Constant => self.constant_bank.end - self.constant_bank.start,
            _ => return None,
        };
        let (offset, bytes): (u32, u32) =
            (inst.sources[0].constant()?.wrapping_add_signed(access.offset) as u32, access.bytes.into());
        (offset % access.alignment() == 0 && u64::from(offset) + u64::from(bytes) <= size).then_some(offset)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Divergence {
    /// Each thread has its own program counter, and one that waits lets the rest of its warp run.
    Independent,
    /// A warp finishes one side of a branch before it starts the other.
    Lockstep,
    /// A warp never splits, and has all its lanes even past the block's last thread. Guards choose the lanes
    /// that act, and [`Op::CountThreads`] counts them.
    Explicit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub offset: u32,
    pub bytes: u32,
}

/// What the kernel declares about its launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub min_blocks_per_sm: Option<u32>,
    pub max_registers: Option<u32>,
    /// The most that some warps raise their registers to, out of what others give up.
    pub raised_registers: Option<u32>,
    pub required_cluster: Option<[u32; 3]>,
    pub max_cluster_blocks: Option<u32>,
    /// It cannot be launched without a cluster's size.
    pub needs_cluster: bool,
    /// A launch gives its grid in clusters, and need not give the size of a block.
    pub grid_counts_clusters: bool,
}

/// The instruction as written that an IR instruction is part of. It is the unit of counting and
/// of timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(pub u32);

#[derive(Clone, Debug)]
pub struct Written {
    pub text: Box<str>,
    /// Its line in the module's text, its number in SPIR-V, or its address in machine code.
    pub line: u32,
    pub location: Option<Arc<SourceLocation>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    pub inlined_at: Option<Arc<SourceLocation>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// Present if an indirect call may reach it.
    pub address: Option<u64>,
    pub regs: Vec<RegClass>,
    /// Written by the call.
    pub params: Vec<Reg>,
    /// Read at each `Return`.
    pub results: Vec<Reg>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
    /// In order, an instruction in each loop that asks not to be unrolled.
    pub rolled: Vec<Origin>,
    /// As the front end gave the function: registers that an address in a variable starts from.
    pub variables: Vec<(Reg, Variable)>,
    /// As the front end gave the function: the registers that its text names.
    pub names: Vec<Named>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    pub name: Arc<str>,
    pub value: crate::Dest,
    pub reading: RegisterFormat,
}

/// How a register's bits are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterFormat {
    /// Of so many bits.
    Integer(u32),
    Float32,
    Float64,
    Mask,
}

/// In shared or constant memory, or in a shader's local memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub symbol: Arc<str>,
    pub space: Space,
    pub offset: u32,
    /// `None` for the dynamic part of shared memory.
    pub bytes: Option<u32>,
}

impl Function {
    pub fn new_reg(&mut self, class: RegClass) -> Reg {
        self.regs.push(class);
        Reg(self.regs.len() as u32 - 1)
    }

    /// The registers that a block's end reads.
    pub fn end_reads(&self, block: &Block) -> impl Iterator<Item = Reg> {
        let results: &[Reg] = if block.end == Terminator::Return { &self.results } else { &[] };
        block.end.read().into_iter().chain(results.iter().copied())
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

impl BlockId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub end: Terminator,
    /// The consecutive instructions as written that a thread executes by passing through, the one
    /// behind `end` last. Empty in a block that the front end made up.
    pub written: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminator {
    Jump(BlockId),
    Branch {
        condition: Guard,
        taken: BlockId,
        otherwise: BlockId,
    },
    /// An index past the last target is a fault.
    Switch {
        index: Word,
        targets: Vec<BlockId>,
    },
    /// Not in the entry function, which ends with `Exit`.
    Return,
    Exit,
    Trap,
}

impl Terminator {
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        let (direct, table): ([Option<BlockId>; 2], &[BlockId]) = match self {
            Self::Jump(target) => ([Some(*target), None], &[]),
            Self::Branch { taken, otherwise, .. } => ([Some(*otherwise), Some(*taken)], &[]),
            Self::Switch { targets, .. } => ([None, None], targets),
            Self::Return | Self::Exit | Self::Trap => ([None, None], &[]),
        };
        direct.into_iter().flatten().chain(table.iter().copied())
    }

    pub fn retarget(&mut self, new: impl Fn(BlockId) -> BlockId) {
        match self {
            Self::Jump(target) => *target = new(*target),
            Self::Branch { taken, otherwise, .. } => (*taken, *otherwise) = (new(*taken), new(*otherwise)),
            Self::Switch { targets, .. } => targets.iter_mut().for_each(|target| *target = new(*target)),
            Self::Return | Self::Exit | Self::Trap => {}
        }
    }

    pub fn read_mut(&mut self) -> Option<&mut Reg> {
        match self {
            Self::Branch { condition, .. } => Some(&mut condition.mask),
            Self::Switch { index: Word::Reg(reg), .. } => Some(reg),
            _ => None,
        }
    }

    /// The register that chooses among the successors.
    pub fn read(&self) -> Option<Reg> {
        match self {
            Self::Branch { condition, .. } => Some(condition.mask),
            Self::Switch { index, .. } => index.reg(),
            _ => None,
        }
    }
}
