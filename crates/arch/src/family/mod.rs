//! The families of GPUs, and the numbers and switches in which they differ.
//!
//! Each family's file has its table of a description, that table's limits, and its [`Design`].

mod amd;
mod historical;
mod nvidia;

pub use amd::Amd;
pub use historical::{Feature, Historical};

use crate::limits::{Violation, require};
use crate::{Gpu, Terms};

/// With the table that only its descriptions have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family<'a> {
    /// Volta and later.
    Nvidia,
    Amd(&'a Amd),
    Historical(&'a Historical),
}

/// What follows from a GPU's family and that family's table.
#[derive(Clone, Copy, Debug)]
pub struct Design<'a> {
    pub terms: Terms,
    /// The target ID of the machine code that it runs, if that is AMD's.
    pub amd_target: Option<&'a str>,
    /// The compute capability by which a program's PTX is chosen. A GPU that no PTX was made for takes the oldest.
    pub ptx_capability: (u32, u32),
    /// What it runs, though the real chip could not.
    pub emulated: &'a [Feature],
    pub max_grid: [u32; 3],
    pub max_block: [u32; 3],
    /// The most that `sm.warp_size` may be.
    pub max_warp_size: u32,
    /// A thread that waits lets the rest of its warp run.
    pub has_independent_threads: bool,
    /// In each SM.
    pub compute_units: u32,
    /// In one cycle, a sub-core can issue to each of its units from a different warp.
    pub is_multi_issue: bool,
    pub has_scalar_unit: bool,
    /// In each sub-core. 0 if they never limit occupancy.
    pub scalar_registers: u32,
    /// The operations in one instruction, if there are several.
    pub vliw_slots: Option<u32>,
    /// Registers go to a whole block, for a multiple of this many warps. With 0, they go to each warp.
    pub warp_granule: u32,
    /// In each SM. `None` if they never limit occupancy.
    pub barriers: Option<u32>,
    /// A block takes as many barriers as its kernel names. Otherwise it takes one, if it has several warps.
    pub has_named_barriers: bool,
    pub memory: MemoryDesign,
}

/// How L1 and shared memory are built.
#[derive(Clone, Copy, Debug)]
pub struct MemoryDesign {
    /// Shared memory is AMD's LDS, with banks and a queue of its own. Otherwise it uses L1's.
    pub has_lds: bool,
    /// Shared memory takes its bytes from `l1.bytes`.
    pub carves_out_l1: bool,
    /// Otherwise L1 and L2 are texture caches, which serve only read-only loads.
    pub has_data_cache: bool,
    /// See [`Historical::strict_coalescing`].
    pub strict_coalescing: bool,
    /// A line's tag bank depends on its whole address, and not only on the low bits.
    pub hashes_tag_banks: bool,
    /// Each partition of L2 is a die's own, of `memory.l2_bytes`, and serves that die alone.
    pub has_private_partitions: bool,
    /// For L1's data, of four bytes each.
    pub l1_banks: u32,
    /// For one wavefront in shared memory.
    pub bank_cycles: u32,
}

impl Gpu {
    #[inline]
    pub fn family(&self) -> Family<'_> {
        match (&self.amd, &self.historical) {
            (Some(table), _) => Family::Amd(table),
            (None, Some(table)) => Family::Historical(table),
            (None, None) => Family::Nvidia,
        }
    }

    #[inline]
    pub fn design(&self) -> Design<'_> {
        match self.family() {
            Family::Nvidia => nvidia::design(self),
            Family::Amd(table) => table.design(self),
            Family::Historical(table) => table.design(self),
        }
    }
}

/// Checks the limits of the family's table.
pub(crate) fn check(gpu: &Gpu) -> Result<(), Violation> {
    require(&["amd.target", "historical.emulated"], gpu.amd.is_none() || gpu.historical.is_none(), || {
        "a GPU cannot have both `amd` and `historical`".to_owned()
    })?;
    match gpu.family() {
        Family::Nvidia => Ok(()),
        Family::Amd(table) => table.check(gpu),
        Family::Historical(table) => table.check(),
    }
}
