//! A kernel's machine instructions, with what each costs on one GPU.

mod builder;
mod classes;
mod cost;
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
use softwarp_report::Precision;

pub use builder::KernelBuilder;
pub use classes::{AsyncAccess, Asynchronous, OpKind};
pub use cost::{BRANCH_UNIT, Cost, GLOBAL_QUEUE, LDS_QUEUE, LOAD_STORE, PORTS, REGISTER_BANKS};
pub use layout::GuardedArm;
pub use scoreboard::{EntryId, FENCE_ENTRY, OPERAND_ENTRY};
pub use sites::{Place, Site};

use crate::family::{self, amd::NativeOp};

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
    pub(crate) spill_bytes: u32,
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
    /// How many of its segment's IR instructions have taken effect once it has issued.
    pub until: u32,
    /// Whether it adds any to those.
    pub executes: bool,
    /// The scoreboard entries that it waits for, and those that it writes.
    waits: Range<u32>,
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
}

impl TimedKernel {
    /// `registers` is what `ptxas` gives a thread, if that is known.
    pub fn compile(plain: &Program, gpu: &Gpu, registers: Option<u32>) -> Self {
        static IDENTITIES: AtomicU64 = AtomicU64::new(0);

        let form = softwarp_machine::compile(plain.kernel(), gpu, registers);
        let mut builder = KernelBuilder::new(gpu, plain.kernel());
        form.functions.iter().for_each(|function| builder.add_function(function));
        family::create(gpu).adjust_ops(&mut builder, &form.functions);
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
            spill_bytes: builder.spill_bytes,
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
