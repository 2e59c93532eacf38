//! The parts that a GPU of any family may have. Each table is given whole, or not at all.

use serde::{Deserialize, Serialize};

use crate::Gpu;
use crate::timing::tables;

tables! {
    /// Each sub-core has one vector ALU for all arithmetic, and `pipes` gives only its rates.
    pub struct Simd {
        /// A sub-core issues once in this time, and the sub-cores take turns.
        pub issue_cycles: u32,
        /// Special functions go on in a unit of their own, after one turn in the ALU.
        pub special_unit: bool,
    }

    /// RDNA's L1: a cache for reads in each of `interconnect.clusters`, which AMD calls shader arrays.
    pub struct ArrayCache {
        pub bytes: u32,
        pub ways: u32,
        /// What a hit takes beyond a hit in the SM.
        pub latency_cycles: u32,
    }

    /// Between L2 and DRAM.
    pub struct InfinityCache {
        pub bytes: u32,
        pub ways: u32,
        pub slices: u32,
        /// Of all slices, for reads and writes together.
        pub megabytes_per_second: u32,
        /// What a hit takes beyond a hit in L2. A miss takes `dram.latency_ns` more.
        pub latency_ns: u32,
    }
}

impl Gpu {
    /// From one of a sub-core's turns to the next.
    pub fn issue_cycles(&self) -> u32 {
        self.simd.as_ref().map_or(1, |simd| simd.issue_cycles)
    }
}
