//! From a kernel's machine form to its ops.

use softwarp_arch::Gpu;
use softwarp_ir::{Block, Kernel, Origin, Reg, Space};
use softwarp_machine::{Issue, MachineFunction};
use softwarp_report::{Precision, Stall};

use super::{Cost, EntryId, FENCE_ENTRY, OpKind, TimedOp, classes, register_banks, scoreboard};
use crate::family::amd::NativeOp;

/// The lists are those of [`super::TimedKernel`].
pub struct KernelBuilder<'a> {
    pub gpu: &'a Gpu,
    pub kernel: &'a Kernel,
    pub ops: Vec<TimedOp>,
    pub natives: Vec<NativeOp>,
    pub(super) segments: Vec<u32>,
    pub(super) entries: Vec<EntryId>,
    pub(super) scoreboard_size: EntryId,
    pub(super) accesses: Vec<u32>,
    pub(super) arithmetic: Vec<(u32, Precision, u32)>,
    pub(super) spill_bytes: u32,
    code_bytes: u32,
}

impl<'a> KernelBuilder<'a> {
    pub(super) fn new(gpu: &'a Gpu, kernel: &'a Kernel) -> Self {
        let (ops, natives, segments, entries, accesses, arithmetic, spill_bytes, code_bytes) = Default::default();
        let scoreboard_size = FENCE_ENTRY + 1;
        Self {
            gpu,
            kernel,
            ops,
            natives,
            segments,
            entries,
            scoreboard_size,
            accesses,
            arithmetic,
            spill_bytes,
            code_bytes,
        }
    }

    /// Each segment gets an op for each of its issues, and one for its end.
    pub(super) fn add_function(&mut self, machine: &MachineFunction) {
        let entries = scoreboard::assign(machine, &mut self.scoreboard_size);
        for (block, issues) in machine.function.blocks.iter().zip(&machine.issues) {
            self.segments.push(self.ops.len() as u32);
            let mut until = 0;
            for (at, issue) in issues.iter().enumerate() {
                until += issue.executes;
                let mut op = self.op(issue, until, block, &entries);
                op.cost.read_registers(register_banks::read_time(issues, at, self.gpu));
                self.ops.push(op);
                self.code_bytes += self.gpu.instruction_cache.instruction_bytes;
            }
            self.ops.push(TimedOp {
                class: None,
                kind: OpKind::End,
                cost: Cost::free(Stall::Wait),
                until: u32::MAX,
                executes: true,
                waits: 0..0,
                writes: 0..0,
                guard: None,
                constant: None,
                address: self.code_bytes,
                access: 0,
                origin: issues.last().map_or(Origin(block.written.start), |issue| issue.origin),
            });
        }
    }

    /// The next op. `entries` are those of the function's registers.
    fn op(&mut self, issue: &Issue, until: u32, block: &Block, entries: &[EntryId]) -> TimedOp {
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
        reads.sort_unstable();
        reads.dedup();
        reads.retain(|entry| is_load || !writes.contains(entry));
        let start = self.entries.len() as u32;
        let (middle, end) = (start + reads.len() as u32, start + (reads.len() + writes.len()) as u32);
        self.entries.extend(reads.into_iter().chain(writes));
        let access = self.accesses.len() as u32;
        self.accesses.extend(space.map(|_| number));
        self.arithmetic.extend(classes::flops(insts).map(|(precision, count)| (number, precision, count)));
        TimedOp {
            class: Some(issue.class),
            kind,
            cost: Cost::of(issue.class, space, self.gpu),
            until,
            executes: issue.executes > 0,
            waits: start..if is_load { middle } else { end },
            writes: middle..end,
            guard: issue.guard.map(|mask| entries[mask.index()]),
            constant: issue.constant,
            address: self.code_bytes,
            access,
            origin: issue.origin,
        }
    }
}
