//! AMD's machine instructions: what each costs, and what it does with its wave's counters.

use softwarp_arch::{Amd, Gpu};
use softwarp_ir::{Block, Continuation, Inst, Kernel, NativeClass, Origin, Outstanding, Rate, Space, Terminator};
use softwarp_machine::MachineFunction;
use softwarp_report::{Pipe, Stall};

use super::counters::{COUNTERS, LGKMCNT, NO_WAIT, VMCNT, VSCNT};
use crate::kernel::{BRANCH_UNIT, Cost, KernelBuilder, LDS_QUEUE};
use crate::time::TICKS;

/// A counter has six bits, and an instruction that would overflow it waits.
const MAX_COUNT: u8 = 63;

#[derive(Clone, Copy)]
pub struct NativeOp {
    pub work: NativeClass,
    /// The counters that it is in until it is done.
    pub counted: [bool; COUNTERS],
    /// It issues once each counter is down to this.
    pub wait_limits: [u8; COUNTERS],
    pub addressing: Addressing,
}

/// An instruction may be several accesses in the IR. This gives its own addresses from those of the last.
#[derive(Clone, Copy)]
pub enum Addressing {
    Same,
    /// `ds_read2` and `ds_write2`: each lane has two addresses, a fixed distance apart, which cost the same.
    Twice,
    /// Each lane has this many bytes, up to the end of the last access.
    Wider(u8),
}

/// Gives each op the cost and the address of its instruction, and its [`NativeOp`].
pub fn describe(builder: &mut KernelBuilder, functions: &[MachineFunction], table: &Amd) {
    let (gpu, kernel, mut ops) = (builder.gpu, builder.kernel, builder.ops.iter_mut());
    for MachineFunction { function, issues } in functions {
        for ((block, issues), end) in function.blocks.iter().zip(issues).zip(end_addresses(kernel, &function.blocks)) {
            for (issue, op) in issues.iter().zip(&mut ops) {
                let insts = &block.insts[(op.until - issue.executes) as usize..op.until as usize];
                let native = NativeOp::of(kernel, issue.origin, block, insts, table);
                op.cost = native.cost(insts, gpu, table, kernel.warp_size);
                op.address = kernel.native[issue.origin.0 as usize].address as u32;
                builder.natives.push(native);
            }
            ops.next().expect("a segment has an op for its end").address = end;
            builder.natives.push(NativeOp::NONE);
        }
    }
}

impl NativeOp {
    /// For the end of a segment.
    const NONE: Self =
        Self { work: NativeClass::Hint, counted: [false; _], wait_limits: NO_WAIT, addressing: Addressing::Same };

    /// Whether it does nothing but take its time.
    pub fn is_plain(&self) -> bool {
        self.counted == [false; _] && !matches!(self.work, NativeClass::Invalidate(_))
    }

    /// `insts` are those that it executes.
    fn of(kernel: &Kernel, origin: Origin, block: &Block, insts: &[Inst], table: &Amd) -> Self {
        let (work, mut counted) = (kernel.native[origin.0 as usize].work, [false; COUNTERS]);
        match work {
            NativeClass::ScalarMemory | NativeClass::Clock | NativeClass::Lds | NativeClass::LdsPermute => {
                counted[LGKMCNT] = true
            }
            NativeClass::VectorMemory { flat, returns } => {
                let counter = if !returns && table.is_rdna() { VSCNT } else { VMCNT };
                (counted[counter], counted[LGKMCNT]) = (true, flat);
            }
            _ => {}
        }
        let wait_limits = match work {
            NativeClass::Wait(Outstanding { vector_memory, vector_stores, lds_and_scalar }) => {
                [vector_memory, vector_stores, lds_and_scalar].map(|limit| limit.unwrap_or(u8::MAX))
            }
            // A wave keeps its slot until its writes are done.
            NativeClass::Branch if block.end == Terminator::Exit && origin.0 + 1 == block.written.end => [0; _],
            _ => counted.map(|counted| if counted { MAX_COUNT - 1 } else { u8::MAX }),
        };
        let accesses = insts.iter().filter(|inst| inst.origin == origin).filter_map(|inst| inst.op.access());
        let addressing = match accesses.map(|access| access.bytes).collect::<Vec<_>>()[..] {
            [] | [_] => Addressing::Same,
            [first, second] if work == NativeClass::Lds && first == second => Addressing::Twice,
            ref parts => Addressing::Wider(parts.iter().copied().fold(0, u8::saturating_add)),
        };
        Self { work, counted, wait_limits, addressing }
    }

    /// A wave has this many `lanes`.
    fn cost(&self, insts: &[Inst], gpu: &Gpu, table: &Amd, lanes: u32) -> Cost {
        let (pipes, period) = (&gpu.pipes, gpu.issue_cycles());
        let scalar = |latency, awaited_as| Cost {
            ports: 1 << Pipe::Scalar as u16,
            busy: [(Pipe::Scalar, period * TICKS as u32), (Pipe::Scalar, 0)],
            latency,
            ..Cost::free(awaited_as)
        };
        let vector = |pipe, described, passes: u32| {
            let cost = Cost::through(gpu, pipe, described, passes * lanes, Stall::Wait).in_vector_alu(gpu, lanes);
            Cost { latency: cost.latency.max(cost.busy[0].1 / TICKS as u32), ..cost }
        };
        match self.work {
            NativeClass::Scalar => scalar(table.scalar_latency_cycles, Stall::Wait),
            NativeClass::ScalarMemory | NativeClass::Clock => {
                scalar(gpu.constant_cache.latency_cycles, Stall::ShortScoreboard)
            }
            NativeClass::Vector(Rate::Full) => vector(Pipe::Vector, &pipes.fp32, 1),
            NativeClass::Vector(Rate::Half) => vector(Pipe::Integer, &pipes.integer, 2),
            NativeClass::Vector(Rate::Quarter) => vector(Pipe::IntegerMultiply, &pipes.integer_multiply, 1),
            NativeClass::Vector(Rate::Transcendental) => vector(Pipe::Special, &pipes.special, 1),
            NativeClass::Vector(Rate::Double) => vector(Pipe::Fp64, &pipes.fp64, 1),
            // At the slower of the two rates.
            NativeClass::Vector(Rate::DoubleTranscendental) => {
                vector(Pipe::Fp64, &pipes.fp64, pipes.fp64.lanes.div_ceil(pipes.special.lanes))
            }
            NativeClass::Matrix(products) => {
                let cost = Cost::through(gpu, Pipe::Tensor, &pipes.tensor, products.into(), Stall::Wait);
                // A product that adds to the last one's result follows it with no gap.
                let cost = Cost { latency: pipes.tensor.latency_cycles.max(cost.busy[0].1 / TICKS as u32), ..cost };
                if table.is_rdna() { cost.in_vector_alu(gpu, lanes) } else { cost }
            }
            NativeClass::Lds | NativeClass::LdsPermute => {
                Cost { ports: 1 << LDS_QUEUE, ..Cost::of_memory(gpu, None, lanes) }
            }
            NativeClass::VectorMemory { .. } => Cost::of_memory(gpu, Some(Space::Global), lanes),
            NativeClass::Branch => Cost {
                ports: 1 << BRANCH_UNIT,
                ..Cost::paused(gpu.control.untaken_branch_cycles, Stall::BranchResolving)
            },
            NativeClass::Barrier => Cost::free(Stall::Barrier),
            NativeClass::Idle(states) => Cost::paused(states * period, Stall::Wait),
            NativeClass::Sleep(cycles) => Cost::paused(cycles, Stall::Sleeping),
            NativeClass::Message if insts.iter().any(|inst| inst.op.effects().then == Continuation::CallsService) => {
                Cost::paused(gpu.control.service_cycles, Stall::Misc)
            }
            NativeClass::Wait(_) | NativeClass::Invalidate(_) | NativeClass::Message | NativeClass::Hint => {
                Cost::free(Stall::Wait)
            }
        }
    }
}

/// The address that a wave goes on from at the end of each block, if no branch is taken there. For a block without
/// instructions that is where it leads, so that passing through it is no jump.
fn end_addresses(kernel: &Kernel, blocks: &[Block]) -> Vec<u32> {
    let address = |block: &Block| {
        if let Some(last) = block.written.clone().next_back() {
            let native = &kernel.native[last as usize];
            return Some(native.address + u64::from(native.bytes));
        }
        let onward = |block: &&Block| match (&block.end, block.insts.last().map(|inst| inst.op.effects().then)) {
            (_, Some(Continuation::Calls)) => None,
            (Terminator::Jump(next), _) => Some(&blocks[next.index()]),
            _ => None,
        };
        let written =
            std::iter::successors(Some(block), onward).take(blocks.len()).find(|block| !block.written.is_empty())?;
        Some(kernel.native[written.written.start as usize].address)
    };
    blocks.iter().map(|block| address(block).unwrap_or(0) as u32).collect()
}
