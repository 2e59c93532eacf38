//! What each instruction costs, what it does once it has issued, and its floating-point operations.
//!
//! These are the crate's only exhaustive matches on `Class` and `Op`, so a new one of either changes only this file.

use softwarp_arch::Gpu;
use softwarp_arch::timing::Pipe as Described;
use softwarp_ir::wave_product::Element;
use softwarp_ir::{
    Action, Alu, AsyncGroup, AsyncOp, Completion, FloatOp, FloatType, Inst, MathStep, Multiplicand, Op, Space, WarpOp,
    WaveOp,
};
use softwarp_machine::{Class, Transfer};
use softwarp_report::{FloatOpcode, Pipe, Precision, Stall};

use super::cost::{Cost, pipe_ticks};
use crate::time::TICKS;

/// A read of the clock lets the next instruction issue after this long.
const CLOCK_CYCLES: u32 = 2;
/// The tensor pipe's latency is that of m16n8k16. Half of it scales with an MMA's size.
const DESCRIBED_PRODUCTS: u32 = 16 * 8 * 16;

/// What an op does once it has issued.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpKind {
    /// Its result is ready after [`Cost::latency`].
    FixedLatency,
    /// The last IR instruction that it executes goes down the memory pipeline.
    Access,
    /// So does an access to this word of each thread's spill area.
    Spill {
        word: u32,
        action: Action,
    },
    Shuffle,
    Fence {
        is_device_wide: bool,
    },
    Asynchronous(Asynchronous),
    Branch,
    Barrier,
    /// The end of a segment, which is no instruction and takes no time.
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asynchronous {
    Access(AsyncAccess),
    /// It keeps its pipe, reads so much shared memory, and ends in the queue's open group.
    Mma {
        queue: AsyncGroup,
        shared_bytes: u16,
    },
    Commit(AsyncGroup),
    /// For all but the `kept` newest groups.
    Wait {
        queue: AsyncGroup,
        kept: u8,
    },
}

/// What an access has to do with asynchronous work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AsyncAccess {
    Copy(Completion),
    /// Makes an `mbarrier` count all the warp's work in the queue.
    ArriveAfter(AsyncGroup),
    /// A copy, a shift or a product of `tcgen05`, which the SM's tensor cores do in order.
    TensorCore,
    /// Makes an `mbarrier` count all such work so far.
    ArriveAfterTensorCore,
    /// Any other change to an `mbarrier`.
    Arrive,
    /// Its warp waits for all that the `mbarrier` counts.
    Test,
}

impl OpKind {
    pub const TEST: Self = Self::Asynchronous(Asynchronous::Access(AsyncAccess::Test));

    /// `last` is the last IR instruction that it executes.
    pub fn of(class: Class, last: Option<&Inst>) -> Self {
        let access = |access| Self::Asynchronous(Asynchronous::Access(access));
        match class {
            Class::Access => Self::Access,
            Class::Spill(word) => Self::Spill { word, action: Action::Write },
            Class::Refill(word) => Self::Spill { word, action: Action::Read },
            Class::Shuffle => Self::Shuffle,
            Class::BlockFence => Self::Fence { is_device_wide: false },
            Class::DeviceFence => Self::Fence { is_device_wide: true },
            // `cp.async` is a load and a store in the IR, and issues with the load.
            Class::Transfer(Transfer::Copy) => access(AsyncAccess::Copy(Completion::Group(AsyncGroup::Copies))),
            Class::Transfer(Transfer::Bulk) => {
                let effect = last.and_then(|inst| inst.op.effects().memory).expect("a bulk copy accesses memory");
                access(AsyncAccess::Copy(effect.completion))
            }
            Class::Transfer(Transfer::ArriveAfterCopies) => access(AsyncAccess::ArriveAfter(AsyncGroup::Copies)),
            Class::Transfer(Transfer::TensorCore) => access(AsyncAccess::TensorCore),
            Class::Transfer(Transfer::ArriveAfterTensorCore) => access(AsyncAccess::ArriveAfterTensorCore),
            Class::Transfer(Transfer::Arrive) => access(AsyncAccess::Arrive),
            Class::Transfer(Transfer::Test) => access(AsyncAccess::Test),
            Class::Warpgroup { shared_bytes, .. } => {
                Self::Asynchronous(Asynchronous::Mma { queue: AsyncGroup::Wgmma, shared_bytes })
            }
            Class::Group(AsyncOp::Commit(queue)) => Self::Asynchronous(Asynchronous::Commit(queue)),
            Class::Group(AsyncOp::Wait(queue, kept)) => Self::Asynchronous(Asynchronous::Wait { queue, kept }),
            Class::Branch => Self::Branch,
            Class::Barrier => Self::Barrier,
            Class::Fp32
            | Class::Fp16
            | Class::Integer
            | Class::IntegerMultiply
            | Class::WideMultiply
            | Class::Fp64
            | Class::Fp64Conversion
            | Class::Special
            | Class::Tensor(_)
            | Class::TensorMemory(_)
            | Class::Bundle(_)
            | Class::Uniform
            | Class::SpecialRegister
            | Class::ConstantLoad
            | Class::Clock
            | Class::HiddenBranch { .. }
            | Class::Converge
            | Class::Reconverge
            | Class::Sleep
            | Class::Service
            | Class::Native => Self::FixedLatency,
        }
    }

    /// Whether `exec` reports an access when it executes.
    #[inline(always)]
    pub fn is_access(self) -> bool {
        matches!(self, Self::Access | Self::Asynchronous(Asynchronous::Access(_)))
    }

    /// Whether it is an access that the tensor cores make, which the load/store unit never sees.
    #[inline(always)]
    pub fn is_for_tensor_cores(self) -> bool {
        use AsyncAccess::{ArriveAfterTensorCore, TensorCore};
        matches!(self, Self::Asynchronous(Asynchronous::Access(TensorCore | ArriveAfterTensorCore)))
    }

    /// Whether it is an access of which the model needs no more than its warp's log has.
    #[inline(always)]
    pub fn is_logged(self) -> bool {
        let copy = AsyncAccess::Copy(Completion::Group(AsyncGroup::Copies));
        self == Self::Access || self == Self::Asynchronous(Asynchronous::Access(copy))
    }
}

impl Cost {
    /// `space` is that of an access.
    pub fn of(class: Class, space: Option<Space>, gpu: &Gpu) -> Self {
        let (pipes, control, warp, paused) = (&gpu.pipes, &gpu.control, gpu.sm.warp_size, Self::paused);
        let through = |pipe: Pipe, described: &Described, work: u32, awaited_as| {
            let cost = Self::through(gpu, pipe, described, work, awaited_as);
            if gpu.simd.is_some() { cost.in_vector_alu(gpu, warp) } else { cost }
        };
        let multiply = |passes: u32| {
            let mut cost = through(Pipe::IntegerMultiply, &pipes.integer_multiply, passes * warp, Stall::Wait);
            if gpu.simd.is_none() {
                cost.ports |= 1 << Pipe::Fp32 as u16;
                cost.busy[1] = (Pipe::Fp32, pipe_ticks(gpu, &pipes.fp32, passes * warp));
            }
            cost
        };
        match class {
            Class::Fp32 => through(Pipe::Fp32, &pipes.fp32, warp, Stall::Wait),
            Class::Fp16 => through(Pipe::Fp16, &pipes.fp16, warp, Stall::Wait),
            Class::Integer => through(Pipe::Integer, &pipes.integer, warp, Stall::Wait),
            Class::IntegerMultiply => multiply(1),
            Class::WideMultiply => multiply(2),
            Class::Fp64 => through(Pipe::Fp64, &pipes.fp64, warp, Stall::Wait),
            Class::Fp64Conversion => through(Pipe::Fp64, &pipes.fp64, 2 * warp, Stall::Wait),
            Class::Special => through(Pipe::Special, &pipes.special, warp, Stall::ShortScoreboard),
            Class::Tensor(products) => {
                let share = DESCRIBED_PRODUCTS + products.min(DESCRIBED_PRODUCTS);
                let latency = (u64::from(pipes.tensor.latency_cycles) * u64::from(share)
                    / u64::from(2 * DESCRIBED_PRODUCTS))
                .max(1);
                Self { latency: latency as u32, ..through(Pipe::Tensor, &pipes.tensor, products, Stall::Wait) }
            }
            // The next `wgmma` may use its accumulators at once.
            Class::Warpgroup { products, .. } => {
                Self { latency: 1, ..through(Pipe::Tensor, &pipes.warpgroup, products, Stall::Wait) }
            }
            Class::TensorMemory(words) => {
                let pause =
                    (u64::from(pipe_ticks(gpu, &pipes.tensor_memory, u32::from(words) * warp)) / TICKS).max(1) as u32;
                Self { latency: pause + pipes.tensor_memory.latency_cycles, ..paused(pause, Stall::ShortScoreboard) }
            }
            // What the tensor cores take is known only as it executes.
            Class::Transfer(Transfer::TensorCore | Transfer::ArriveAfterTensorCore) => Self::free(Stall::Wait),
            Class::Group(AsyncOp::Wait(AsyncGroup::Wgmma, _)) => Self::free(Stall::Wait),
            Class::Group(_) => Self::free(Stall::LongScoreboard),
            Class::Transfer(Transfer::Test | Transfer::Arrive | Transfer::ArriveAfterCopies) => {
                Self { awaited_as: Stall::Barrier, ..Self::of_memory(gpu, None, warp) }
            }
            Class::Transfer(Transfer::Bulk) => {
                Self { awaited_as: Stall::LongScoreboard, ..Self::of_memory(gpu, None, warp) }
            }
            // Waves take turns, so even a bundle that needs nothing of the last one waits for it.
            Class::Bundle(_) => {
                Self { pause: pipes.fp32.latency_cycles, ..through(Pipe::Vector, &pipes.fp32, warp, Stall::Wait) }
            }
            Class::Uniform => Self { latency: pipes.integer.latency_cycles, ..Self::free(Stall::Wait) },
            Class::SpecialRegister => {
                Self { latency: control.special_register_cycles, ..Self::free(Stall::ShortScoreboard) }
            }
            Class::ConstantLoad => {
                Self { latency: gpu.constant_cache.latency_cycles, ..Self::free(Stall::ShortScoreboard) }
            }
            Class::Clock => Self { latency: pipes.integer.latency_cycles, ..paused(CLOCK_CYCLES, Stall::Wait) },
            Class::Access | Class::Transfer(Transfer::Copy) | Class::Spill(_) | Class::Refill(_) | Class::Shuffle => {
                Self::of_memory(gpu, space, warp)
            }
            Class::BlockFence | Class::DeviceFence => Self::free(Stall::Membar),
            Class::HiddenBranch { taken: true } => paused(control.taken_branch_cycles, Stall::BranchResolving),
            Class::HiddenBranch { taken: false } | Class::Branch | Class::Reconverge => {
                paused(control.untaken_branch_cycles, Stall::BranchResolving)
            }
            Class::Converge | Class::Native => Self::free(Stall::Wait),
            Class::Barrier => Self::free(Stall::Barrier),
            Class::Sleep => Self::free(Stall::Sleeping),
            Class::Service => paused(control.service_cycles, Stall::Misc),
        }
    }
}

/// For each lane. As in Nsight Compute, only additions and multiplications count, and a fused multiply-add is two.
pub fn flops(insts: &[Inst]) -> Option<(Precision, u32)> {
    let of = |inst: &Inst| match inst.op {
        Op::Alu(Alu::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Mul, ty, _)) => Some(scalar(ty, 1)),
        Op::Alu(Alu::Float(FloatOp::Fma, ty, _) | Alu::Math(MathStep::DivFma, ty, _)) => Some(scalar(ty, 2)),
        Op::Warp(WarpOp::Mma(product) | WarpOp::ScaledMma(product, _)) => {
            let depth =
                (u32::from(product.depth) * 4 * product.factors[0].per_lane()) << u32::from(product.sparse.is_some());
            let is_bits = matches!(product.factors[0], Multiplicand::Bit | Multiplicand::XorBit);
            (!is_bits).then(|| {
                (Precision::Tensor, 2 * 64 * u32::from(product.rows) * u32::from(product.columns) * depth / 32)
            })
        }
        Op::Warp(WarpOp::QuadMma(_)) => Some((Precision::Tensor, 2 * 4 * 8 * 8 * 4 / 32)),
        Op::Wave(WaveOp::Product(product)) => {
            let lanes = u32::from(product.side).pow(2) * u32::from(product.blocks) / inst.dests.len() as u32;
            let lanes = lanes << u32::from(product.sum == Element::Double);
            Some((Precision::Tensor, 2 * product.multiply_adds() / lanes))
        }
        Op::Alu(_) | Op::Special(_) | Op::Warp(_) | Op::Wave(_) | Op::ActiveMask => None,
        Op::Load { .. } | Op::Store(_) | Op::Atomic(..) | Op::CheckAlignment(..) | Op::BulkCopy(_) | Op::Texture(_) => {
            None
        }
        Op::ProxyFence(_) | Op::GridDependency(_) | Op::Stage(_) => None,
        // Those of a product are counted as it executes.
        Op::TensorMemory(_) => None,
        Op::Fence(..) | Op::Async(_) | Op::Barrier(_) | Op::ClusterArrive | Op::ClusterTest | Op::Sleep => None,
        Op::Call(_) | Op::CallIndirect | Op::Service(_) | Op::CountThreads(_) | Op::Pseudo(_) => None,
    };
    insts
        .iter()
        .filter_map(of)
        .reduce(|(precision, sum), (other, more)| (precision, if other == precision { sum + more } else { sum }))
}

/// The opcode of a floating-point addition, multiplication or fused multiply-add.
pub fn float_opcode(inst: &Inst) -> Option<FloatOpcode> {
    use FloatOpcode::*;
    let (by_precision, ty) = match inst.op {
        Op::Alu(Alu::Float(FloatOp::Add | FloatOp::Sub, ty, _)) => ([HalfAdd, Add, DoubleAdd], ty),
        Op::Alu(Alu::Float(FloatOp::Mul, ty, _)) => ([HalfMultiply, Multiply, DoubleMultiply], ty),
        Op::Alu(Alu::Float(FloatOp::Fma, ty, _) | Alu::Math(MathStep::DivFma, ty, _)) => {
            ([HalfFma, Fma, DoubleFma], ty)
        }
        _ => return None,
    };
    Some(by_precision[scalar(ty, 1).0 as usize])
}

fn scalar(ty: FloatType, operations: u32) -> (Precision, u32) {
    match ty {
        FloatType::F64 => (Precision::Fp64, operations),
        FloatType::F32 => (Precision::Fp32, operations),
        FloatType::F16x2 | FloatType::Bf16x2 => (Precision::Fp16, 2 * operations),
        _ => (Precision::Fp16, operations),
    }
}
