//! Kernels' code, which SMs fetch through L2.

use softwarp_arch::Gpu;
use softwarp_memory::physical::PhysicalRegion;

use super::MemorySystem;
use crate::time::{Cycle, TICKS};

/// Code lies above local memory, and each kernel's gets a range of this size.
const START: u64 = PhysicalRegion::Reserved.start() + (1 << 47);
const RANGE_BYTES: u64 = 1 << 28;

pub struct PlacedCode {
    pub address: u64,
    /// It has to come from DRAM.
    pub is_cold: bool,
    /// What a miss in an SM takes.
    pub fetch_cycles: Cycle,
}

impl MemorySystem {
    /// Leaves a kernel's code in L2, as loading it or fetching it does. `kernel` counts kernels in the order of their
    /// first launches.
    pub fn pass_code(&mut self, gpu: &Gpu, kernel: u64, bytes: u64) -> PlacedCode {
        let address = START + kernel * RANGE_BYTES % (1 << 47);
        let is_cold = !self.l2.holds(address >> self.line_bits);
        self.pass_through_l2(gpu, address, bytes.max(1), false);
        let from_dram = if is_cold { self.l2.dram.latency / TICKS } else { 0 };
        let fetch_cycles = self.hit_cycles + Cycle::from(gpu.instruction_cache.miss_cycles) + from_dram;
        PlacedCode { address, is_cold, fetch_cycles }
    }
}
