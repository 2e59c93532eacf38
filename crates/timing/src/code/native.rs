//! AMD's machine instructions: what each costs, and what it does with its wave's counters.

use softwarp_arch::Gpu;
use softwarp_ir::{Block, End, Inst, Kernel, Op, Origin, Outstanding, Rate, Space, Work};
use softwarp_report::{Pipe, Stall};

use super::cost::{BRANCH_UNIT, Cost};
use crate::time::TICKS;

/// `vmcnt`, `vscnt` and `lgkmcnt`.
pub const COUNTERS: usize = 3;
const LOADS: usize = 0;
const STORES: usize = 1;
pub const LDS_AND_SCALAR: usize = 2;
/// A counter has six bits, and an instruction that would overflow it waits.
const MAX_COUNT: u8 = 63;

#[derive(Clone, Copy)]
pub struct NativeOp {
    pub work: Work,
    /// The counters that it is in until it is done.
    pub counted: [bool; COUNTERS],
    /// It issues once each counter is down to this.
    pub most: [u8; COUNTERS],
    pub reach: Reach,
}

/// How an instruction's accesses in the IR make up its own, given the addresses of the last.
#[derive(Clone, Copy)]
pub enum Reach {
    Same,
    /// Each lane has two addresses, a fixed distance apart, which cost the same.
    Twice,
    /// Each lane has this many bytes, up to the end of the last access.
    Wider(u8),
}

impl NativeOp {
    /// For the end of a run.
    pub const NONE: Self = Self { work: Work::Hint, counted: [false; _], most: [u8::MAX; _], reach: Reach::Same };

    /// `insts` are those that it executes.
    pub fn of(kernel: &Kernel, origin: Origin, block: &Block, insts: &[Inst], gpu: &Gpu) -> Self {
        let (work, mut counted) = (kernel.native[origin.0 as usize].work, [false; COUNTERS]);
        match work {
            Work::ScalarMemory | Work::Clock | Work::Lds | Work::LdsPermute => counted[LDS_AND_SCALAR] = true,
            Work::VectorMemory { flat, returns } => {
                let apart = !returns && gpu.amd.as_ref().is_some_and(|amd| amd.has_vscnt());
                (counted[if apart { STORES } else { LOADS }], counted[LDS_AND_SCALAR]) = (true, flat);
            }
            _ => {}
        }
        let most = match work {
            Work::Wait(Outstanding { vector_memory, vector_stores, lds_and_scalar }) => {
                [vector_memory, vector_stores, lds_and_scalar].map(|most| most.unwrap_or(u8::MAX))
            }
            // A wave keeps its slot until its writes are done.
            Work::Branch if block.end == End::Exit && origin.0 + 1 == block.written.end => [0; _],
            _ => counted.map(|counted| if counted { MAX_COUNT - 1 } else { u8::MAX }),
        };
        let accesses = insts.iter().filter(|inst| inst.origin == origin).filter_map(|inst| inst.op.access());
        let reach = match accesses.map(|access| access.bytes).collect::<Vec<_>>()[..] {
            [] | [_] => Reach::Same,
            [first, second] if work == Work::Lds && first == second => Reach::Twice,
            ref parts => Reach::Wider(parts.iter().copied().fold(0, u8::saturating_add)),
        };
        Self { work, counted, most, reach }
    }

    /// A wave has this many `lanes`.
    pub fn cost(&self, insts: &[Inst], gpu: &Gpu, lanes: u32) -> Cost {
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
            Work::Scalar => scalar(gpu.amd.as_ref().map_or(1, |amd| amd.scalar_latency_cycles), Stall::Wait),
            Work::ScalarMemory | Work::Clock => scalar(gpu.constant_cache.latency_cycles, Stall::ShortScoreboard),
            Work::Vector(Rate::Full) => vector(Pipe::Vector, &pipes.fp32, 1),
            Work::Vector(Rate::Half) => vector(Pipe::Integer, &pipes.integer, 2),
            Work::Vector(Rate::Quarter) => vector(Pipe::IntegerMultiply, &pipes.integer_multiply, 1),
            Work::Vector(Rate::Transcendental) => vector(Pipe::Special, &pipes.special, 1),
            Work::Vector(Rate::Double) => vector(Pipe::Fp64, &pipes.fp64, 1),
            // At the slower of the two rates.
            Work::Vector(Rate::DoubleTranscendental) => {
                vector(Pipe::Fp64, &pipes.fp64, pipes.fp64.lanes.div_ceil(pipes.special.lanes))
            }
            Work::Lds | Work::LdsPermute => Cost::of_memory(gpu, None, lanes),
            Work::VectorMemory { .. } => Cost::of_memory(gpu, Some(Space::Global), lanes),
            Work::Branch => Cost {
                ports: 1 << BRANCH_UNIT,
                ..Cost::paused(gpu.control.untaken_branch_cycles, Stall::BranchResolving)
            },
            Work::Barrier => Cost::free(Stall::Barrier),
            Work::Idle(states) => Cost::paused(states * period, Stall::Wait),
            Work::Sleep(cycles) => Cost::paused(cycles, Stall::Sleeping),
            Work::Message if insts.iter().any(|inst| matches!(inst.op, Op::Service(_))) => {
                Cost::paused(gpu.control.service_cycles, Stall::Misc)
            }
            Work::Wait(_) | Work::Invalidate(_) | Work::Message | Work::Hint => Cost::free(Stall::Wait),
        }
    }
}

/// The address that a wave goes on from at the end of each block, if no branch is taken there. For a block without
/// instructions that is where it leads, so that passing through it is no jump.
pub fn end_addresses(kernel: &Kernel, blocks: &[Block]) -> Vec<u32> {
    let address = |block: &Block| {
        if let Some(last) = block.written.clone().next_back() {
            let native = &kernel.native[last as usize];
            return Some(native.address + u64::from(native.bytes));
        }
        let onward = |block: &&Block| match (&block.end, block.insts.last().map(|inst| inst.op)) {
            (_, Some(Op::Call(_) | Op::CallIndirect)) => None,
            (End::Jump(next), _) => Some(&blocks[next.index()]),
            _ => None,
        };
        let written =
            std::iter::successors(Some(block), onward).take(blocks.len()).find(|block| !block.written.is_empty())?;
        Some(kernel.native[written.written.start as usize].address)
    };
    blocks.iter().map(|block| address(block).unwrap_or(0) as u32).collect()
}
