//! What stays the same throughout a timed launch.

use std::sync::Arc;

use softwarp_arch::{Allotment, Demand, Gpu, Occupancy};
use softwarp_exec::Grid;
use softwarp_ir::Space;
use softwarp_memory::physical::PhysicalRegion;
use softwarp_report::RegisterSource;

use crate::kernel::{Execution, TimedKernel};
use crate::memory::PlacedCode;
use crate::time::{Clock, Cycle};

/// The local memory that a thread with a stack of unknown depth is laid out with.
const STACK_BYTES: u32 = 16 << 10;
const PARAM_BYTES: u64 = 1 << 16;

/// What a launch takes before its first block is handed out.
pub(crate) fn start_cycles(gpu: &Gpu, is_in_graph: bool) -> Cycle {
    let (clock, costs) = (Clock::of(gpu), &gpu.launch);
    if is_in_graph {
        clock.cycles(costs.graph_start_ns)
    } else {
        clock.cycles(costs.start_ns) + Cycle::from(costs.start_cycles)
    }
}

/// What it takes after its last block and its last write have ended.
pub(crate) fn end_cycles(gpu: &Gpu) -> Cycle {
    Clock::of(gpu).cycles(gpu.launch.end_ns)
}

/// The part of a launch's cycles that does not depend on its kernel.
pub fn launch_overhead(gpu: &Gpu, is_in_graph: bool) -> Cycle {
    start_cycles(gpu, is_in_graph) + end_cycles(gpu)
}

pub struct Submission {
    pub kernel: Arc<TimedKernel>,
    /// Made from the kernel's program.
    pub grid: Arc<Grid>,
    /// An SM must be able to hold one such block.
    pub demand: Demand,
    pub registers_from: RegisterSource,
    pub is_traced: bool,
    /// Blocks may be left in the grid, unstarted, and their time estimated.
    pub estimates: bool,
    pub is_in_graph: bool,
    /// Present for a vertex or a fragment shader.
    pub fixed: Option<crate::FixedWork>,
}

pub struct TimedLaunch {
    pub kernel: Arc<TimedKernel>,
    pub grid: Arc<Grid>,
    pub demand: Demand,
    pub registers_from: RegisterSource,
    pub is_traced: bool,
    pub fixed: Option<crate::FixedWork>,
    pub overhead: Cycle,
    /// The ops up to this kind may execute before they issue.
    pub latest_ahead: Execution,
    pub occupancy: Occupancy,
    pub allotment: Allotment,
    /// Its index among the launches that are running. A later one may get it again.
    pub slot: usize,
    /// Counts up from 1.
    pub number: u64,
    /// Addresses for the instruction and constant caches.
    pub code: u64,
    /// What a miss in an SM's instruction cache takes, and whether that is from DRAM.
    pub fetch_cycles: Cycle,
    pub has_cold_code: bool,
    params: u64,
    constants: u64,
    /// In each of the GPU's warps, which may be wider than the program's.
    pub lanes: u32,
    /// The offset of a thread's spills, which lie after its local memory.
    pub spills: u32,
    local_bytes_per_warp: u64,
}

impl TimedLaunch {
    pub fn new(submission: Submission, gpu: &Gpu, slot: usize, number: u64, placed: PlacedCode) -> Self {
        let Submission { kernel, grid, demand, registers_from, is_traced, is_in_graph, fixed, .. } = submission;
        let code = kernel.program.kernel();
        let spills = code.local_bytes.next_multiple_of(16) + if code.dynamic_stack { STACK_BYTES } else { 0 };
        let bank = grid.environment().memory.find(code.constant_bank.start, 1);
        let demand = Demand { wave_size: gpu.design().amd_target.and(Some(code.warp_size)), ..demand };
        let sees_stops = kernel.has_partial_barriers || grid.uses_clusters();
        Self {
            latest_ahead: if sees_stops { Execution::Early } else { Execution::EarlyStop },
            lanes: gpu.wave_size(demand),
            occupancy: gpu.occupancy(demand),
            allotment: gpu.allotment(demand),
            code: placed.address,
            fetch_cycles: placed.fetch_cycles,
            has_cold_code: placed.is_cold,
            params: PhysicalRegion::Reserved.start() + slot as u64 * PARAM_BYTES,
            constants: bank.map_or(0, |bank| bank.physical),
            spills,
            local_bytes_per_warp: u64::from(spills + kernel.spill_bytes) * u64::from(gpu.wave_size(demand)),
            kernel,
            grid,
            demand,
            registers_from,
            is_traced,
            fixed,
            overhead: launch_overhead(gpu, is_in_graph),
            slot,
            number,
        }
    }

    /// What the offsets of constants or of parameters count from.
    #[inline(always)]
    pub fn constant_base(&self, space: Space) -> u64 {
        if space == Space::Constant { self.constants } else { self.params }
    }

    /// Where the local memory of one of the GPU's warp slots starts.
    pub fn local_memory(&self, warp_slot: u64) -> u64 {
        PhysicalRegion::Reserved.start() + warp_slot * self.local_bytes_per_warp
    }
}
