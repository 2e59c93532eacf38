//! The fields of a description.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    /// What reports call it.
    pub name: String,
    /// What programs see as the device's name.
    pub product: String,
    pub compute_capability: (u32, u32),
    pub sm: Sm,
    pub block: BlockLimits,
    pub memory: Memory,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sm {
    pub count: u32,
    pub clock_mhz: u32,
    pub warp_size: u32,
    pub max_warps: u32,
    pub max_blocks: u32,
    pub registers: u32,
    pub shared_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockLimits {
    pub max_threads: u32,
    pub max_shared_bytes: u32,
    pub max_shared_bytes_opt_in: u32,
    /// Shared memory that the system takes for each resident block.
    pub reserved_shared_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    pub bytes: u64,
    pub clock_mhz: u32,
    pub bus_bits: u32,
    pub l2_bytes: u32,
}

impl Gpu {
    /// How many blocks an SM holds at once, by its warp slots, block slots and shared memory.
    pub fn blocks_per_sm(&self, threads: u32, shared_bytes: u32) -> u32 {
        let by_warps = self.sm.max_warps / threads.div_ceil(self.sm.warp_size).max(1);
        let shared = shared_bytes.saturating_add(self.block.reserved_shared_bytes);
        let by_shared = self.sm.shared_bytes.checked_div(shared).unwrap_or(u32::MAX);
        self.sm.max_blocks.min(by_warps).min(by_shared)
    }
}
