//! From a kernel's machine form to its ops.

use std::ops::Range;

use softwarp_arch::Gpu;
use softwarp_ir::{Block, Inst, Kernel, Op, Origin, Reg, Space};
use softwarp_machine::{Class, Issue, MachineFunction};
use softwarp_report::{FloatOpcode, Precision, Stall};

use super::{
    Claims, Cost, EntryId, Execution, GuardedArm, OPERAND_ENTRY, OpKind, Signals, TimedOp, classes, layout,
    register_banks, scoreboard,
};
use crate::family::amd::NativeOp;

fn feeds_access(issue: &Issue, next: &Issue) -> bool {
    next.class == Class::Access && issue.writes.iter().any(|reg| next.reads.contains(reg))
}

fn sets_exec(insts: &[Inst]) -> bool {
    insts.iter().any(|inst| matches!(inst.op, Op::CountThreads(_)))
}

/// The lists are those of [`super::TimedKernel`].
pub struct KernelBuilder<'a> {
    pub gpu: &'a Gpu,
    pub kernel: &'a Kernel,
    pub ops: Vec<TimedOp>,
    pub natives: Vec<NativeOp>,
    pub(super) segments: Vec<u32>,
    pub(super) unskipped: Vec<Range<u32>>,
    pub(super) guarded_arms: Vec<GuardedArm>,
    pub(super) entries: Vec<EntryId>,
    pub(super) scoreboard_size: EntryId,
    pub(super) accesses: Vec<u32>,
    pub(super) arithmetic: Vec<(u32, Precision, u32)>,
    pub(super) float_opcodes: Vec<(u32, FloatOpcode)>,
    pub(super) spill_bytes: u32,
    code_bytes: u32,
}

impl<'a> KernelBuilder<'a> {
    pub(super) fn new(gpu: &'a Gpu, kernel: &'a Kernel) -> Self {
        Self {
            gpu,
            kernel,
            ops: Vec::new(),
            natives: Vec::new(),
            segments: Vec::new(),
            unskipped: Vec::new(),
            guarded_arms: Vec::new(),
            entries: Vec::new(),
            scoreboard_size: scoreboard::FIXED_ENTRIES,
            accesses: Vec::new(),
            arithmetic: Vec::new(),
            float_opcodes: Vec::new(),
            spill_bytes: 0,
            code_bytes: 0,
        }
    }

    /// Each segment gets an op for each of its issues, and one for its end.
    pub(super) fn add_function(&mut self, machine: &MachineFunction, signals: &Signals) {
        let (entries, mut ends) = (scoreboard::assign(machine, &mut self.scoreboard_size), Vec::new());
        let first = self.ops.len();
        for (block, issues) in machine.function.blocks.iter().zip(&machine.issues) {
            self.segments.push(self.ops.len() as u32);
            let mut until = 0;
            for (at, (issue, (holds, overwrites))) in
                issues.iter().zip(scoreboard::overwritten_operands(issues)).enumerate()
            {
                until += issue.executes;
                let mut op = self.op(issue, until, block, &entries, overwrites);
                op.execution = signals.of_op(&op, &block.insts[(until - issue.executes) as usize..until as usize]);
                op.holds_operands = holds && self.gpu.l1.operand_cycles > 0;
                if op.cost.awaited_as == Stall::Wait && issues.get(at + 1).is_some_and(|next| feeds_access(issue, next))
                {
                    op.cost.latency += self.gpu.l1.address_cycles;
                }
                op.cost.read_registers(register_banks::read_time(issues, at, self.gpu));
                self.ops.push(op);
                self.code_bytes += if issue.is_out_of_line { 0 } else { self.gpu.instruction_cache.instruction_bytes };
            }
            // A matrix product takes effect at its segment's end, after its last issue.
            let rest = &block.insts[until as usize..];
            let product = classes::flops(rest).filter(|_| !issues.is_empty());
            self.arithmetic.extend(product.map(|(precision, count)| (self.ops.len() as u32 - 1, precision, count)));
            ends.push(self.ops.len() as u32);
            self.ops.push(TimedOp {
                is_prologue: false,
                class: None,
                kind: OpKind::End,
                cost: Cost::free(Stall::Wait),
                claims: Claims::default(),
                is_plain: false,
                first_waits: Default::default(),
                first_writes: Default::default(),
                until: u32::MAX,
                executes: true,
                execution: signals.of_end(rest, block.insts.last(), &block.end),
                next_executed: self.ops.len() as u32,
                sets_exec: sets_exec(rest),
                waits: 0..0,
                writes: 0..0,
                guard: None,
                holds_operands: false,
                constant: None,
                address: self.code_bytes,
                access: 0,
                origin: issues.last().map_or(Origin(block.written.start), |issue| issue.origin),
            });
        }
        for at in (first..self.ops.len()).rev() {
            if self.ops[at].execution == Execution::Lazy {
                self.ops[at].next_executed = self.ops[at + 1].next_executed;
            }
        }
        self.unskipped.extend(layout::unskipped_ranges(machine, &ends));
        self.guarded_arms.extend(layout::guarded_arms(machine, &ends));
    }

    /// Derives what an issue needs from the ops' final costs.
    pub(super) fn finish(&mut self) {
        for segment in self.ops.split_inclusive_mut(|op| op.kind == OpKind::End) {
            scoreboard::prune_waits(segment, &mut self.entries);
        }
        for (number, op) in self.ops.iter_mut().enumerate() {
            op.claims = Claims::of(&op.cost);
            op.is_plain = (op.kind, op.execution) == (OpKind::FixedLatency, Execution::Lazy)
                && op.constant.is_none()
                && op.cost.pause <= 1
                && op.writes.len() <= op.first_writes.len()
                && self.natives.get(number).is_none_or(NativeOp::is_plain);
        }
    }

    /// The next op. `entries` are those of the function's registers. It `overwrites` an operand of an earlier access.
    fn op(&mut self, issue: &Issue, until: u32, block: &Block, entries: &[EntryId], overwrites: bool) -> TimedOp {
        let insts = &block.insts[(until - issue.executes) as usize..until as usize];
        let (number, kind) = (self.ops.len() as u32, OpKind::of(issue.class, insts.last()));
        let space = match kind {
            OpKind::Spill { word, .. } => {
                self.spill_bytes = self.spill_bytes.max(4 * (word + 1));
                Some(Space::Local)
            }
            _ if kind.is_access() => {
                Some(block.insts[until as usize - 1].op.access().map_or(Space::Global, |access| access.space))
            }
            _ => None,
        };
        // A write waits for the last one, except that loads into one register can be in flight together.
        let is_load = space.is_some();
        let of = |regs: &[Reg]| regs.iter().map(|reg| entries[reg.index()]).collect::<Vec<_>>();
        let (mut reads, writes) = (of(&issue.reads), of(&issue.writes));
        reads.extend(overwrites.then_some(OPERAND_ENTRY));
        reads.sort_unstable();
        reads.dedup();
        reads.retain(|entry| is_load || !writes.contains(entry));
        let start = self.entries.len() as u32;
        let (middle, end) = (start + reads.len() as u32, start + (reads.len() + writes.len()) as u32);
        self.entries.extend(reads.into_iter().chain(writes));
        let access = self.accesses.len() as u32;
        self.accesses.extend(space.map(|_| number));
        self.arithmetic.extend(classes::flops(insts).map(|(precision, count)| (number, precision, count)));
        self.float_opcodes.extend(insts.iter().filter_map(classes::float_opcode).map(|opcode| (number, opcode)));
        TimedOp {
            class: Some(issue.class),
            kind,
            cost: Cost::of(issue.class, space, self.gpu),
            claims: Claims::default(),
            is_plain: false,
            first_waits: Default::default(),
            first_writes: Default::default(),
            until,
            executes: issue.executes > 0,
            execution: Execution::AtIssue,
            next_executed: number,
            sets_exec: sets_exec(insts),
            waits: start..if is_load { middle } else { end },
            writes: middle..end,
            guard: issue.guard.map(|mask| entries[mask.index()]),
            holds_operands: false,
            constant: issue.constant,
            address: self.code_bytes,
            access,
            origin: issue.origin,
            is_prologue: issue.is_prologue,
        }
    }
}
