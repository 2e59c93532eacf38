//! A kernel made ready to run.

mod allocate;
mod code;
mod control;
mod decode;
mod handlers;
mod nans;
mod special;

use std::sync::{Arc, OnceLock};

use softwarp_ir::{BarrierOp, Function, Inst, Kernel, Op, Space, Special};

pub use code::*;
pub use control::is_plain_barrier;

use crate::compile::CompilePolicy;
use crate::engine::BARRIERS;
use crate::lanes::{CHUNK, MAX_CHUNKS};
use crate::registers::Row;
use crate::vector::unit::VectorUnit;
use allocate::RegisterAllocation;
use softwarp_opt::pipeline::interpreter::{Optimized, optimize};

/// A gang's busy registers should about fit the host's first-level cache.
const CACHE_BUDGET: usize = 64 << 10;

/// Who decides which warp goes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// The engine does.
    Free,
    /// A caller does, and each IR instruction is one step.
    Stepped,
    /// The same, and each register that has a name has storage of its own.
    Debugged,
}

pub struct Program {
    kernel: Kernel,
    functions: Vec<Optimized>,
    allocation: RegisterAllocation,
    unit: VectorUnit,
    pub(crate) policy: CompilePolicy,
    max_chunks: usize,
    communicates: bool,
    reads_clock: bool,
    cancels: bool,
    needs_cluster: bool,
    barriers: u32,
    purpose: Purpose,
    observed: bool,
    /// For gangs of 1, 2, 4 and 8 chunks.
    code: [OnceLock<Arc<DecodedKernel>>; 4],
}

impl Program {
    pub fn compile(kernel: Kernel, unit: VectorUnit) -> Self {
        let functions = optimize(&kernel);
        Self::new(kernel, functions, unit, Purpose::Free)
    }

    /// Each of its launches needs an [observer](crate::observe).
    pub fn compile_observed(mut kernel: Kernel, unit: VectorUnit) -> Self {
        // A hoisted load would not be observed, and the optimiser hoists only those that it can see are inside the bank.
        let constant_bank = std::mem::take(&mut kernel.constant_bank);
        let program = Self::compile(kernel, unit);
        Self { kernel: Kernel { constant_bank, ..program.kernel }, observed: true, ..program }
    }

    /// Runs `functions` in the kernel's place, as they are, and can be driven by [`crate::stepping`].
    /// Their blocks must be laid out and split into segments, as the optimiser leaves them.
    pub fn stepped(kernel: Kernel, functions: Vec<Function>, unit: VectorUnit) -> Self {
        Self::as_they_are(kernel, functions, unit, Purpose::Stepped)
    }

    /// The same, and every register that has a name keeps its value. If it is `observed`, its launches need an observer, and
    /// an exclusive port.
    pub fn debugged(kernel: Kernel, functions: Vec<Function>, unit: VectorUnit, observed: bool) -> Self {
        Self { observed, ..Self::as_they_are(kernel, functions, unit, Purpose::Debugged) }
    }

    /// For each segment of a stepped program, the instruction as written that each step is part of.
    pub fn step_origins(&self) -> Vec<Vec<u32>> {
        let origins = |segment: &Segment| segment.steps.iter().map(|step| step.origin.0).collect();
        self.code(1).segments.iter().map(origins).collect()
    }

    fn as_they_are(kernel: Kernel, functions: Vec<Function>, unit: VectorUnit, purpose: Purpose) -> Self {
        let functions = functions.into_iter().map(|function| Optimized { function, hoisted: Vec::new() }).collect();
        Self::new(kernel, functions, unit, purpose).with_single_warps()
    }

    fn new(kernel: Kernel, functions: Vec<Optimized>, unit: VectorUnit, purpose: Purpose) -> Self {
        let allocation = RegisterAllocation::new(&functions, purpose);
        let fitting = CACHE_BUDGET / size_of::<Row>() / allocation.entry_words.max(1) as usize;
        let max_chunks = 1 << fitting.clamp(MAX_CHUNKS / 2, MAX_CHUNKS).ilog2();
        let insts = || functions.iter().flat_map(|optimized| optimized.function.insts());
        let communicates =
            insts().any(|inst| inst.op.access().is_some_and(|access| access.space != Space::Shared) && inst.polls());
        let cancels =
            insts().any(|inst| matches!(inst.op, Op::BulkCopy(copy) if copy.route == softwarp_ir::Route::Cancel));
        let needs_cluster =
            cancels || insts().any(|inst| matches!(inst.op, Op::ClusterArrive | Op::ClusterTest | Op::TensorMemory(_)));
        let barriers = insts().map(barriers_taken).max().unwrap_or(0);
        let reads_clock = insts().any(|inst| matches!(inst.op, Op::Special(Special::Clock | Special::Timer)));
        let (observed, code) = Default::default();
        Self {
            kernel,
            functions,
            allocation,
            unit,
            policy: CompilePolicy::Hot,
            max_chunks,
            communicates,
            reads_clock,
            cancels,
            needs_cluster,
            barriers,
            purpose,
            observed,
            code,
        }
    }

    /// Steps one warp at a time. Results and counts stay the same.
    pub fn with_single_warps(self) -> Self {
        Self { max_chunks: 1, ..self }
    }

    pub fn with_policy(self, policy: CompilePolicy) -> Self {
        Self { policy, ..self }
    }

    /// As the front end gave it.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// As they are interpreted.
    pub fn functions(&self) -> &[Optimized] {
        &self.functions
    }

    #[inline(always)]
    pub fn vector_unit(&self) -> VectorUnit {
        self.unit
    }

    /// The most words that a thread of the entry function holds at once, hoisted ones apart.
    pub fn live_words(&self) -> u32 {
        self.allocation.entry_words
    }

    /// Whether a block can see what another does while the kernel runs, without a data race.
    pub fn communicates(&self) -> bool {
        self.communicates
    }

    /// The named barriers that a block takes.
    pub fn barriers(&self) -> u32 {
        self.barriers
    }

    pub fn reads_clock(&self) -> bool {
        self.reads_clock
    }

    /// Whether its blocks can cancel clusters that have not started.
    pub fn cancels(&self) -> bool {
        self.cancels
    }

    /// Whether a block needs a cluster's state, even if it is alone in it.
    pub(crate) fn needs_cluster(&self) -> bool {
        self.needs_cluster
    }

    pub(crate) fn is_stepped(&self) -> bool {
        self.purpose != Purpose::Free
    }

    pub(crate) fn code(&self, block_threads: u32) -> &Arc<DecodedKernel> {
        let chunks = (block_threads as usize).div_ceil(CHUNK).next_power_of_two().min(self.max_chunks);
        let chunks = chunks.max(self.kernel.warp_size as usize / CHUNK);
        self.code[chunks.ilog2() as usize]
            .get_or_init(|| Arc::new(self.unit.with(decode::Decode { program: self, chunks })))
    }
}

/// As `ptxas` counts them: up to the one that is named, and all of them if its number is not a constant.
fn barriers_taken(inst: &Inst) -> u32 {
    let all = BARRIERS as u64;
    match inst.op {
        Op::Barrier(BarrierOp::Warpgroup) => 0,
        Op::Barrier(_) => inst.sources[0].constant().map_or(all, |number| all.min(number + 1)) as u32,
        Op::ClusterArrive => 1,
        _ => 0,
    }
}
