//! A kernel's machine instructions, with what each costs on one GPU.

mod builder;
mod classes;
mod cost;
mod execution;
mod layout;
mod register_banks;
mod scoreboard;
mod sites;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashSet;
use softwarp_arch::Gpu;
use softwarp_exec::Program;
use softwarp_ir::{Alu, IntOp, Op, Origin, Space};
use softwarp_machine::Class;
use softwarp_report::{FloatOpcode, Precision};

pub use builder::KernelBuilder;
pub use classes::{AsyncAccess, Asynchronous, OpKind};
pub use cost::{BRANCH_UNIT, Claims, Cost, GLOBAL_QUEUE, LDS_QUEUE, LOAD_STORE, PORTS, REGISTER_BANKS};
pub use execution::Execution;
use execution::Signals;
pub use layout::GuardedArm;
pub use scoreboard::{EntryId, FENCE_ENTRY, OPERAND_ENTRY};
pub use sites::{Place, Site};

use crate::family::{self, amd::NativeOp};
use crate::time::Cycle;

pub struct TimedKernel {
    pub(crate) program: Arc<Program>,
    pub(crate) ops: Vec<TimedOp>,
    /// For each op, if the kernel came as machine code.
    pub(crate) natives: Vec<NativeOp>,
    /// The first op of each.
    pub(crate) segments: Vec<u32>,
    /// For each segment, the ops from which no path leads past it.
    pub(crate) unskipped: Vec<Range<u32>>,
    pub(crate) guarded_arms: Vec<GuardedArm>,
    /// For each instruction as written.
    pub(crate) sites: Vec<Site>,
    /// Those that are integer divisions or remainders.
    pub(crate) divisions: FxHashSet<Origin>,
    /// The scoreboard entries that the ops' ranges refer to.
    entries: Vec<EntryId>,
    pub(crate) scoreboard_size: usize,
    /// The op of each access.
    pub(crate) accesses: Vec<u32>,
    /// The ops that do arithmetic, with the operations for each lane.
    pub(crate) arithmetic: Vec<(u32, Precision, u32)>,
    pub(crate) float_opcodes: Vec<(u32, FloatOpcode)>,
    pub(crate) spill_bytes: u32,
    /// How much earlier than an operand a guard is needed, and the wait that is longer than any hit in L1.
    pub(crate) guard_lead: Cycle,
    pub(crate) long_wait: Cycle,
    /// One of its barriers can complete while some of the block's warps run.
    pub(crate) has_partial_barriers: bool,
    registers: u32,
    /// Tells kernels apart, and nothing depends on its value.
    pub(crate) identity: u64,
}

/// A machine instruction, or the end of a segment, which takes no time.
pub struct TimedOp {
    /// `None` for the end of a segment.
    pub class: Option<Class>,
    pub kind: OpKind,
    pub cost: Cost,
    pub claims: Claims,
    /// It is lazy, has a fixed latency, no pause and no constant operand, and `first_writes` are all its results.
    pub is_plain: bool,
    /// How many of its segment's IR instructions have taken effect once it has issued.
    pub until: u32,
    /// Whether it adds any to those.
    pub executes: bool,
    pub execution: Execution,
    /// The first op from it on that is not [`Execution::Lazy`].
    pub next_executed: u32,
    /// In AMD's code: it reads the mask of active lanes, which may have changed.
    pub sets_exec: bool,
    /// The scoreboard entries that it waits for are these and `waits`.
    pub first_waits: [EntryId; 2],
    pub first_writes: [EntryId; 2],
    waits: Range<u32>,
    /// All that it writes.
    writes: Range<u32>,
    pub guard: Option<EntryId>,
    /// It is an access, and a later op waits until it has read its registers.
    pub holds_operands: bool,
    /// An operand from the constant cache, with its offset.
    pub constant: Option<(Space, u32)>,
    /// In bytes, from the start of the code.
    pub address: u32,
    /// Its number among the accesses, if it is one.
    pub access: u32,
    pub origin: Origin,
    pub is_prologue: bool,
}

impl TimedOp {
    /// Beyond its first.
    #[inline(always)]
    pub fn has_more_waits(&self) -> bool {
        self.waits.start != self.waits.end || self.guard.is_some()
    }

    /// Whether the lanes that its guard switches off are counted.
    #[inline(always)]
    pub fn counts_guard(&self) -> bool {
        self.guard.is_some() && self.executes && self.kind != OpKind::Branch
    }
}

impl TimedKernel {
    /// `registers` is what `ptxas` gives a thread, if that is known.
    pub fn compile(plain: &Program, gpu: &Gpu, registers: Option<u32>) -> Self {
        static IDENTITIES: AtomicU64 = AtomicU64::new(0);

        let form = softwarp_machine::compile(plain.kernel(), gpu, registers);
        let mut builder = KernelBuilder::new(gpu, plain.kernel());
        let signals = Signals::of(plain.kernel(), form.functions.iter().map(|machine| &machine.function));
        form.functions.iter().for_each(|function| builder.add_function(function, &signals));
        family::create(gpu, plain.kernel()).adjust_ops(&mut builder, &form.functions);
        builder.finish();
        let functions = Vec::from_iter(form.functions.into_iter().map(|machine| machine.function));
        let insts = functions.iter().flat_map(|function| function.insts());
        let divisions = insts.filter(|inst| matches!(inst.op, Op::Alu(Alu::Int(IntOp::Div | IntOp::Rem, _))));
        let divisions = divisions.map(|inst| inst.origin).collect();
        Self {
            program: Arc::new(Program::stepped(plain.kernel().clone(), functions, plain.vector_unit())),
            ops: builder.ops,
            natives: builder.natives,
            segments: builder.segments,
            unskipped: builder.unskipped,
            guarded_arms: builder.guarded_arms,
            sites: sites::of(&plain.kernel().written),
            divisions,
            entries: builder.entries,
            scoreboard_size: builder.scoreboard_size as usize,
            accesses: builder.accesses,
            arithmetic: builder.arithmetic,
            float_opcodes: builder.float_opcodes,
            spill_bytes: builder.spill_bytes,
            guard_lead: gpu.control.predicate_cycles.saturating_sub(gpu.pipes.integer.latency_cycles).into(),
            long_wait: 2 * Cycle::from(gpu.l1.latency_cycles),
            has_partial_barriers: signals.has_partial_barriers,
            registers: form.registers,
            identity: IDENTITIES.fetch_add(1, Ordering::Relaxed),
        }
    }

    /// What a timed launch's grid has to be made from.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Of a thread: the count that it was compiled with, or else an estimate.
    pub fn registers(&self) -> u32 {
        self.registers
    }

    pub(crate) fn code_bytes(&self) -> u64 {
        self.ops.last().map_or(0, |last| last.address.into())
    }

    #[inline(always)]
    pub(crate) fn waits(&self, op: &TimedOp) -> &[EntryId] {
        &self.entries[op.waits.start as usize..op.waits.end as usize]
    }

    #[inline(always)]
    pub(crate) fn writes(&self, op: &TimedOp) -> &[EntryId] {
        &self.entries[op.writes.start as usize..op.writes.end as usize]
    }
}
