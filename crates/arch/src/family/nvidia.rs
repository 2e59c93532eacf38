//! NVIDIA's GPUs from Volta on. They have no table of their own, and the other families say how they differ from these.

use super::{Design, MemoryDesign};
use crate::{Demand, Gpu, Terms};

#[inline]
pub(super) fn design(gpu: &Gpu) -> Design<'_> {
    Design {
        terms: Terms::NVIDIA,
        amd_target: None,
        ptx_capability: gpu.compute_capability,
        emulated: &[],
        max_grid: [i32::MAX as u32, 65535, 65535],
        max_block: [1024, 1024, 64],
        max_warp_size: 32,
        has_independent_threads: true,
        compute_units: 1,
        is_multi_issue: false,
        has_scalar_unit: false,
        scalar_registers: 0,
        vliw_slots: None,
        warp_granule: 0,
        barriers: named_barriers(gpu),
        has_named_barriers: true,
        memory: MemoryDesign {
            has_lds: false,
            carves_out_l1: true,
            has_data_cache: true,
            strict_coalescing: false,
            hashes_tag_banks: true,
            has_private_partitions: false,
            l1_banks: gpu.shared.banks,
            bank_cycles: 1,
        },
    }
}

/// As in NVIDIA's calculator, `cuda_occupancy.h`.
#[inline]
fn named_barriers(gpu: &Gpu) -> Option<u32> {
    let per_block = match gpu.compute_capability {
        (..9, _) => return None,
        (9, _) | (10, 0) | (11, 1..) => 2,
        _ => 1,
    };
    // One block can always have all 16.
    Some(gpu.sm.max_blocks.saturating_mul(per_block).max(Demand::MAX_BARRIERS))
}
