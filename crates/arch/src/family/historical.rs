//! The first GPUs with unified shaders. They run today's PTX, which the chips never could.

use serde::{Deserialize, Serialize};

use super::{Design, MemoryDesign, nvidia};
use crate::limits::{COUNT, Violation, require, within};
use crate::timing::tables;
use crate::{Gpu, Terms};

const VLIW_TERMS: Terms = Terms { sm: "SIMD", article: "a", sub_core: "SIMD", warp: "wavefront", ..Terms::NVIDIA };

/// What today's PTX can use, and an old chip may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    Atomics,
    Fp16,
    Fp64,
    SharedMemory,
    Shuffles,
    TensorCores,
}

impl Feature {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Atomics => "atomics",
            Self::Fp16 => "FP16",
            Self::Fp64 => "FP64",
            Self::SharedMemory => "shared memory",
            Self::Shuffles => "shuffles",
            Self::TensorCores => "tensor cores",
        }
    }
}

tables! {
    /// A warp has a reconvergence stack, and there is no data cache.
    pub struct Historical {
        pub max_grid: Vec<u32>,
        pub max_block: Vec<u32>,
        /// Registers go to a whole block, for a multiple of this many warps. With 0, they go to each warp.
        pub warp_granule: u32,
        /// A half-warp makes one transaction only if its lanes are in order in an aligned segment.
        pub strict_coalescing: bool,
        /// For one wavefront in shared memory.
        pub bank_cycles: u32,
        /// The operations in one instruction. Only the last slot has special functions and integer multiplication.
        pub vliw_slots: u32,
        pub emulated: Vec<Feature>,
    }
}

impl Historical {
    #[inline]
    pub(super) fn design<'a>(&'a self, gpu: &'a Gpu) -> Design<'a> {
        let (base, is_vliw) = (nvidia::design(gpu), self.vliw_slots > 1);
        Design {
            terms: if is_vliw { VLIW_TERMS } else { base.terms },
            ptx_capability: (1, 0),
            emulated: &self.emulated,
            max_grid: *self.max_grid.first_chunk().unwrap_or(&base.max_grid),
            max_block: *self.max_block.first_chunk().unwrap_or(&base.max_block),
            max_warp_size: 64,
            has_independent_threads: false,
            vliw_slots: is_vliw.then_some(self.vliw_slots),
            warp_granule: self.warp_granule,
            memory: MemoryDesign {
                carves_out_l1: false,
                has_data_cache: false,
                strict_coalescing: self.strict_coalescing,
                bank_cycles: self.bank_cycles,
                ..base.memory
            },
            ..base
        }
    }

    pub(super) fn check(&self) -> Result<(), Violation> {
        let extents =
            [("historical.max_grid", &self.max_grid, i32::MAX as u32), ("historical.max_block", &self.max_block, 1024)];
        for (key, sizes, most) in extents {
            require(&[key], sizes.len() == 3 && sizes.iter().all(|size| (1..=most).contains(size)), || {
                format!("`{key}` must be three numbers from 1 to {most}")
            })?;
        }
        within("historical.warp_granule", self.warp_granule, 0..=32)?;
        within("historical.bank_cycles", self.bank_cycles, COUNT)?;
        within("historical.vliw_slots", self.vliw_slots, 1..=16)
    }
}
