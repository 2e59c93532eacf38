//! A kernel's machine instructions, with what each costs on one GPU.

mod builder;
mod classes;
mod cost;
mod register_banks;
mod scoreboard;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use softwarp_arch::Gpu;
use softwarp_exec::Program;
use softwarp_ir::{Origin, Space};
use softwarp_machine::Class;
use softwarp_report::Precision;

pub use builder::KernelBuilder;
pub use classes::{AsyncAccess, Asynchronous, OpKind};
pub use cost::{BRANCH_UNIT, Cost, GLOBAL_QUEUE, LDS_QUEUE, LOAD_STORE, PORTS, REGISTER_BANKS};
pub use scoreboard::{EntryId, FENCE_ENTRY};

use crate::family::{self, amd::NativeOp};

pub struct TimedKernel {
    pub(crate) program: Arc<Program>,
    pub(crate) ops: Vec<TimedOp>,
    /// For each op, if the kernel came as machine code.
    pub(crate) natives: Vec<NativeOp>,
    /// The first op of each.
    pub(crate) segments: Vec<u32>,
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
        let functions = form.functions.into_iter().map(|machine| machine.function).collect();
        let KernelBuilder {
            ops, natives, segments, entries, scoreboard_size, accesses, arithmetic, spill_bytes, ..
        } = builder;
        Self {
            program: Arc::new(Program::stepped(plain.kernel().clone(), functions, plain.vector_unit())),
            ops,
            natives,
            segments,
            entries,
            scoreboard_size: scoreboard_size as usize,
            accesses,
            arithmetic,
            spill_bytes,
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

    #[inline(always)]
    pub(crate) fn waits(&self, op: &TimedOp) -> &[EntryId] {
        &self.entries[op.waits.start as usize..op.waits.end as usize]
    }

    #[inline(always)]
    pub(crate) fn writes(&self, op: &TimedOp) -> &[EntryId] {
        &self.entries[op.writes.start as usize..op.writes.end as usize]
    }
}
