//! GCN and RDNA, which run AMD's machine code.

use serde::{Deserialize, Serialize};

use super::{Design, MemoryDesign, nvidia};
use crate::limits::{LATENCY, Violation, power_of_two, require, within};
use crate::timing::tables;
use crate::{Gpu, Terms};

const TERMS: Terms = Terms {
    sm: "compute unit",
    article: "a",
    sub_core: "SIMD",
    block: "work-group",
    warp: "wave",
    thread: "work-item",
    registers: "VGPRs",
    shared: "LDS",
};

tables! {
    /// An SM is a compute unit, or RDNA's work-group processor, and a sub-core is a SIMD.
    pub struct Amd {
        /// The target ID, such as `gfx906:xnack-`.
        pub target: String,
        /// In each SM. Each has its share of the SIMDs, a vector cache of `l1.bytes`, and its own port into LDS.
        pub compute_units: u32,
        /// In each SIMD. 0 if every wave slot has its own.
        pub scalar_registers: u32,
        /// In each SM. A work-group of several waves takes one.
        pub barriers: u32,
        pub scalar_latency_cycles: u32,
        /// Of four bytes each.
        pub vector_cache_banks: u32,
    }
}

impl Amd {
    /// From gfx10 on.
    pub fn is_rdna(&self) -> bool {
        self.target.split(':').next().is_some_and(|processor| processor.len() > "gfx900".len())
    }

    #[inline]
    pub(super) fn design<'a>(&'a self, gpu: &'a Gpu) -> Design<'a> {
        let base = nvidia::design(gpu);
        Design {
            terms: if self.compute_units > 1 { Terms { sm: "work-group processor", ..TERMS } } else { TERMS },
            amd_target: Some(&self.target),
            ptx_capability: (1, 0),
            max_grid: [i32::MAX as u32; 3],
            max_block: [1024; 3],
            max_warp_size: 64,
            has_independent_threads: false,
            compute_units: self.compute_units,
            is_multi_issue: true,
            has_scalar_unit: true,
            scalar_registers: self.scalar_registers,
            barriers: Some(self.barriers),
            has_named_barriers: false,
            memory: MemoryDesign {
                has_lds: true,
                carves_out_l1: false,
                hashes_tag_banks: false,
                has_private_partitions: true,
                l1_banks: self.vector_cache_banks,
                ..base.memory
            },
            ..base
        }
    }

    pub(super) fn check(&self, gpu: &Gpu) -> Result<(), Violation> {
        require(&["amd.target"], is_target_id(&self.target), || {
            format!("`amd.target` = {:?} is no target ID, such as \"gfx1030\" or \"gfx906:xnack-\"", self.target)
        })?;
        let (units, simds) = (self.compute_units, gpu.sm.sub_cores);
        within("amd.compute_units", units, 1..=64)?;
        require(&["amd.compute_units", "sm.sub_cores"], simds.is_multiple_of(units), || {
            format!("`sm.sub_cores` = {simds} must be a multiple of `amd.compute_units` = {units}")
        })?;
        within("amd.scalar_registers", self.scalar_registers, 0..=1 << 16)?;
        within("amd.barriers", self.barriers, 1..=1 << 10)?;
        within("amd.scalar_latency_cycles", self.scalar_latency_cycles, LATENCY)?;
        power_of_two("amd.vector_cache_banks", self.vector_cache_banks, 4..=64)
    }
}

fn is_target_id(text: &str) -> bool {
    let mut parts = text.split(':');
    let number = parts.next().and_then(|processor| processor.strip_prefix("gfx"));
    number.is_some_and(|number| (3..=4).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_hexdigit()))
        && parts.all(|feature| matches!(feature.strip_suffix(['+', '-']), Some("xnack" | "sramecc")))
}
