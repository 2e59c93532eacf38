//! Estimates the time of a launch that was not simulated, from its instructions and its bytes.
//!
//! The busiest unit gives one bound, and a warp's chain of dependent instructions another. It knows nothing of bank
//! conflicts, coalescing, contention or page migration.

use softwarp_arch::Gpu;
use softwarp_arch::timing::Pipe;
use softwarp_exec::{Census, Executed, Grid};
use softwarp_ir::{
    Access, Alu, Caching, Continuation, FloatOp, FloatType, IntOp, Multiplicand, Op, Space, Type, WarpOp,
};
use softwarp_machine::TILE_PRODUCTS;

use crate::time::{Clock, Cycle};

/// About how many machine instructions a division or a square root expands to.
const DIVISION_INSTRUCTIONS: f64 = 10.0;
/// A launch begins by missing its code and its parameters, and ends by waiting for its last write.
pub(crate) const COLD_MISSES: f64 = 3.0;
const BANK_BYTES: f64 = 4.0;

#[derive(Clone, Copy)]
enum ExecutionUnit {
    Fp32,
    Integer,
    Fp64,
    Special,
    Tensor,
    /// Shared memory's and L1's.
    Banks,
}

/// What one warp's operation takes.
struct OpEstimate {
    unit: ExecutionUnit,
    /// The cycles for which it keeps an SM's unit busy.
    busy: f64,
    instructions: f64,
    latency: f64,
}

/// For a grid that has kept a census. It leaves out [`crate::launch_overhead`].
pub fn cycles(gpu: &Gpu, grid: &Grid) -> Cycle {
    let (census, shape, clock) = (grid.census(), grid.shape(), Clock::of(gpu));
    let warp_size = grid.program().kernel().warp_size;
    let requested = global_bytes(&census, warp_size);
    // Each byte leaves L2 at least once, and DRAM too if the launch's data does not fit in L2.
    let missed = requested.min(census.allocation_bytes as f64);
    let l2_rate = f64::from(gpu.l2.slices) * f64::from(gpu.l2.slice_bytes_per_cycle) * f64::from(gpu.l2.clock_mhz);
    let (bytes_per_microsecond, miss_latency) = match missed > gpu.memory.l2_bytes.into() {
        true => (gpu.memory.megabytes_per_second() as f64, clock.cycles(gpu.dram.latency_ns)),
        false => (l2_rate, 0),
    };
    let miss_latency = miss_latency as f64 + f64::from(gpu.l2.latency_cycles);
    // Data that is read again is taken to be shared as a tiled matrix is, by a row or a column of the SMs.
    let miss_rate = (missed * f64::from(gpu.sm.count).sqrt() / requested.max(1.0)).min(1.0);
    let global_latency = f64::from(gpu.l1.latency_cycles) + miss_latency * miss_rate;

    let branch = f64::from(gpu.control.taken_branch_cycles + gpu.control.untaken_branch_cycles) / 2.0;
    let (mut busy, mut instructions, mut latency) = ([0.0; ExecutionUnit::Banks as usize + 1], 0.0, 0.0);
    for (warps, operations) in &census.basic_blocks {
        let (warps, mut ready, mut issued, mut stored) = (*warps as f64, Vec::<f64>::new(), 0.0, 0.0);
        for Executed { op, reads } in operations {
            let cost = OpEstimate::of(op, gpu, warp_size.into(), global_latency);
            busy[cost.unit as usize] += warps * cost.busy;
            issued += cost.instructions;
            let mut start = reads.iter().map(|read| ready[*read]).fold(0.0, f64::max);
            // A load cannot move above a store that may alias it.
            match op {
                Op::Store(access) if is_global(access) => stored = start.max(stored),
                Op::Load { access, .. } if is_global(access) && access.caching != Caching::ReadOnly => {
                    start = start.max(stored);
                }
                _ => {}
            }
            ready.push(start + cost.latency);
        }
        instructions += warps * (issued + 1.0);
        latency += warps * ready.into_iter().fold(0.0, f64::max).hypot(issued + branch);
    }

    let blocks: f64 = shape.grid.into_iter().map(f64::from).product();
    let on_busiest_sm = (blocks / f64::from(gpu.sm.count)).ceil();
    let warps_per_block = f64::from(shape.threads().div_ceil(warp_size));
    let sub_cores = f64::from(gpu.sm.sub_cores);
    let used_share = (on_busiest_sm * warps_per_block / sub_cores).min(1.0);
    let in_sm = busy.into_iter().fold(instructions / sub_cores, f64::max) * on_busiest_sm / blocks / used_share;
    let microseconds = (missed / bytes_per_microsecond).max(blocks / f64::from(gpu.launch.blocks_per_microsecond));
    let throughput = in_sm.max(microseconds * f64::from(clock.mhz));
    let waves = grid.waves().max(1.0);
    let in_warp = latency / (blocks * warps_per_block) + f64::from(gpu.launch.block_cycles);
    // Where the two bounds are close, neither hides the other.
    (throughput.hypot(waves * in_warp) + COLD_MISSES * miss_latency) as Cycle
}

fn is_global(access: &Access) -> bool {
    matches!(access.space, Space::Global | Space::Generic)
}

fn global_bytes(census: &Census, warp_size: u32) -> f64 {
    let lane_bytes =
        |executed: &Executed| executed.op.access().filter(|access| is_global(access)).map_or(0, |access| access.bytes);
    let of_basic_block = |(warps, operations): &(u64, Vec<Executed>)| {
        *warps as f64 * f64::from(warp_size) * operations.iter().map(lane_bytes).map(f64::from).sum::<f64>()
    };
    census.basic_blocks.iter().map(of_basic_block).sum::<f64>() + census.bulk_copy_bytes as f64
}

impl OpEstimate {
    fn of(op: &Op, gpu: &Gpu, lanes: f64, global_latency: f64) -> Self {
        let pipes = &gpu.pipes;
        let through = |unit, pipe: &Pipe, work: f64, instructions: f64| Self {
            unit,
            busy: work * instructions / f64::from(pipe.lanes),
            instructions,
            latency: f64::from(pipe.latency_cycles) * instructions,
        };
        let in_banks = |lane_bytes: u8, latency: f64| {
            let busy = (lanes * f64::from(lane_bytes) / (BANK_BYTES * f64::from(gpu.shared.banks))).max(1.0);
            Self { unit: ExecutionUnit::Banks, busy, instructions: 1.0, latency }
        };
        match *op {
            Op::Alu(Alu::Copy) => through(ExecutionUnit::Integer, &pipes.integer, lanes, 0.0),
            Op::Alu(Alu::Float(FloatOp::Approx(_) | FloatOp::DivApprox, ..)) => {
                through(ExecutionUnit::Special, &pipes.special, lanes, 1.0)
            }
            Op::Alu(Alu::Float(op, ty, _)) => {
                let count = if matches!(op, FloatOp::Div | FloatOp::Sqrt) { DIVISION_INSTRUCTIONS } else { 1.0 };
                match ty {
                    FloatType::F64 => through(ExecutionUnit::Fp64, &pipes.fp64, lanes, count),
                    _ => through(ExecutionUnit::Fp32, &pipes.fp32, lanes, count),
                }
            }
            Op::Alu(Alu::Int(IntOp::Div | IntOp::Rem, _)) => {
                through(ExecutionUnit::Integer, &pipes.integer, lanes, DIVISION_INSTRUCTIONS)
            }
            Op::Alu(Alu::Convert(conversion))
                if matches!((conversion.from, conversion.to), (Type::Float(_), Type::Int(_))) =>
            {
                through(ExecutionUnit::Special, &pipes.special, lanes, 1.0)
            }
            Op::Warp(WarpOp::Mma(product)) => {
                let tiles = f64::from(product.rows) * f64::from(product.columns) * f64::from(product.depth);
                let products = tiles * f64::from(TILE_PRODUCTS);
                match product.factors[0] {
                    Multiplicand::F64 => through(ExecutionUnit::Fp64, &pipes.fp64, products / 4.0, 1.0),
                    _ if product.is_asynchronous() => {
                        Self { latency: 1.0, ..through(ExecutionUnit::Tensor, &pipes.warpgroup, products, 1.0) }
                    }
                    _ => through(ExecutionUnit::Tensor, &pipes.tensor, products, 1.0),
                }
            }
            Op::Warp(WarpOp::QuadMma(_)) => {
                through(ExecutionUnit::Tensor, &pipes.tensor, f64::from(2 * TILE_PRODUCTS), 1.0)
            }
            Op::Texture(_) => in_banks(4, global_latency + f64::from(pipes.texture.latency_cycles)),
            Op::CheckAlignment(..) => through(ExecutionUnit::Integer, &pipes.integer, lanes, 0.0),
            _ => match (op.effects().then, op.access()) {
                (Continuation::WaitsForWarp, _) => in_banks(4, pipes.load_store.latency_cycles.into()),
                (Continuation::WaitsForBlock, _) => in_banks(0, gpu.control.barrier_cycles.into()),
                (Continuation::CallsService, _) => in_banks(0, gpu.control.service_cycles.into()),
                (_, Some(access)) => match access.space {
                    Space::Constant | Space::Param => through(ExecutionUnit::Integer, &pipes.integer, lanes, 0.0),
                    _ if matches!(op, Op::Store(_)) => in_banks(access.bytes, 1.0),
                    Space::Shared | Space::Local => in_banks(access.bytes, gpu.shared.latency_cycles.into()),
                    Space::Global | Space::Generic => in_banks(access.bytes, global_latency),
                },
                // This includes asynchronous copies, whose bytes the census counts.
                (_, None) => through(ExecutionUnit::Integer, &pipes.integer, lanes, 1.0),
            },
        }
    }
}
