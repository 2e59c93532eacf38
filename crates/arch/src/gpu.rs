//! The fields of a description.

use serde::{Deserialize, Serialize};

use crate::timing::*;
use crate::{Amd, ArrayCache, Historical, InfinityCache, Simd, TensorCores};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    /// What reports call it.
    pub name: String,
    /// What programs see as the device's name.
    pub product: String,
    /// How well its timing agrees with measurements of the card, in words.
    #[serde(default = "not_validated")]
    pub validation: String,
    pub compute_capability: (u32, u32),
    pub sm: Sm,
    pub block: BlockLimits,
    pub memory: Memory,
    pub tensor_cores: TensorCores,
    pub scheduler: Scheduler,
    pub registers: Registers,
    pub pipes: Pipes,
    pub control: Control,
    pub instruction_cache: InstructionCache,
    pub constant_cache: ConstantCache,
    pub shared: Shared,
    pub asynchronous: Asynchronous,
    pub l1: L1,
    pub interconnect: Interconnect,
    pub l2: L2,
    pub dram: Dram,
    pub link: Link,
    pub launch: LaunchCosts,
    pub graphics: Graphics,
    /// This or `historical` makes its [`crate::Family`].
    pub amd: Option<Amd>,
    pub simd: Option<Simd>,
    pub array_cache: Option<ArrayCache>,
    pub infinity_cache: Option<InfinityCache>,
    pub historical: Option<Historical>,
}

/// The `validation` of a GPU whose timing has not been compared with a card.
pub const NOT_VALIDATED: &str = "not validated against a card";

pub(crate) fn not_validated() -> String {
    NOT_VALIDATED.to_owned()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sm {
    pub count: u32,
    pub clock_mhz: u32,
    pub warp_size: u32,
    pub max_warps: u32,
    pub max_blocks: u32,
    pub sub_cores: u32,
    pub registers: u32,
    /// A warp's registers are given out in multiples of this.
    pub register_granule: u32,
    pub shared_bytes: u32,
    pub shared_granule_bytes: u32,
    /// The smaller sizes that shared memory can be cut down to, to leave more to L1. Larger ones have no effect.
    pub carveout_bytes: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockLimits {
    pub max_threads: u32,
    pub max_registers_per_thread: u32,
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

impl Memory {
    pub fn megabytes_per_second(&self) -> u64 {
        2 * u64::from(self.clock_mhz) * u64::from(self.bus_bits) / 8
    }
}
