//! How many blocks an SM holds at once, and what limits that.

use serde::{Deserialize, Serialize};

use crate::Gpu;

/// What one block needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub threads: u32,
    /// AMD's VGPRs.
    pub registers_per_thread: u32,
    /// Static and dynamic. An opt-in past the default is taken as given.
    pub shared_bytes: u32,
    /// The share of `sm.shared_bytes` that the kernel would like the SM to have, in per cent.
    pub preferred_carveout: Option<u32>,
    /// PTX's named barriers: one more than the highest number that the kernel can use.
    pub barriers: u32,
    /// A wave's SGPRs, with VCC and the others that the compiler counts.
    pub scalar_registers: u32,
    /// Of AMD's machine code. With `None`, `sm.warp_size`.
    pub wave_size: Option<u32>,
    /// All of a work-group has to be in one of the SM's compute units.
    pub compute_unit_mode: bool,
}

impl Demand {
    pub const MAX_BARRIERS: u32 = 16;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Warps,
    Blocks,
    Registers,
    Shared,
    Barriers,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Occupancy {
    /// 0 if the block cannot launch.
    pub blocks_per_sm: u32,
    pub warps_per_sm: u32,
    /// The share of the SM's warp slots.
    pub occupancy: f64,
    pub limited_by: Vec<Resource>,
    /// The shared memory that an SM is configured with for the launch. L1 keeps the rest.
    pub carveout_bytes: u32,
}

/// What a block takes of an SM, rounded up to the granules of allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allotment {
    pub warps: u32,
    /// From the register files of each warp's sub-core.
    pub warp_registers: u32,
    pub warp_scalar_registers: u32,
    /// From the whole SM's registers, on a GPU that gives them to blocks.
    pub block_registers: u32,
    pub shared_bytes: u32,
    pub barriers: u32,
    /// The block has to fit in one of this many equal parts of the SM: its compute units, or else 1.
    pub parts: u32,
}

impl Gpu {
    pub fn occupancy(&self, demand: Demand) -> Occupancy {
        let limits = self.block_limits(demand);
        let blocks_per_sm = limits.iter().filter_map(|(_, limit)| *limit).min().unwrap_or(0);
        let warps_per_sm = blocks_per_sm * demand.threads.div_ceil(self.wave_size(demand));
        let limiting = limits.into_iter().filter(|(_, limit)| *limit == Some(blocks_per_sm));
        let occupancy = f64::from(warps_per_sm) / f64::from(self.sm.max_warps);
        let carveout_bytes = match demand.preferred_carveout {
            Some(_) => self.shared_room(demand),
            None => self.carveout_for(blocks_per_sm.saturating_mul(self.shared_for_block(demand))),
        };
        Occupancy {
            blocks_per_sm,
            warps_per_sm,
            occupancy,
            limited_by: limiting.map(|(resource, _)| resource).collect(),
            carveout_bytes,
        }
    }

    pub fn wave_size(&self, demand: Demand) -> u32 {
        demand.wave_size.unwrap_or(self.sm.warp_size)
    }

    pub fn allotment(&self, demand: Demand) -> Allotment {
        let (design, lanes, granule) = (self.design(), self.wave_size(demand), self.sm.register_granule);
        let warps = demand.threads.div_ceil(lanes).max(1);
        let registers = |warps: u32| {
            let words = demand.registers_per_thread.saturating_mul(lanes).saturating_mul(warps);
            words.checked_next_multiple_of(granule).unwrap_or(u32::MAX)
        };
        let (warp_registers, block_registers) = match design.warp_granule {
            0 => (registers(1), 0),
            together => (0, registers(warps.next_multiple_of(together))),
        };
        Allotment {
            warps,
            warp_registers,
            warp_scalar_registers: if design.scalar_registers > 0 { demand.scalar_registers } else { 0 },
            block_registers,
            shared_bytes: self.shared_for_block(demand),
            barriers: if design.has_named_barriers { demand.barriers } else { u32::from(warps > 1) },
            parts: if demand.compute_unit_mode { design.compute_units } else { 1 },
        }
    }

    /// The blocks that each resource has room for, if the block uses any of it.
    pub fn block_limits(&self, demand: Demand) -> Vec<(Resource, Option<u32>)> {
        let (sm, design, needs) = (&self.sm, self.design(), self.allotment(demand));
        let fitting = |total: u32, each: u32| Some((total / needs.parts).checked_div(each)? * needs.parts);
        let by_barriers = design.barriers.and_then(|barriers| fitting(barriers, needs.barriers));
        // Where a block never takes more than one, barriers count as slots for blocks.
        let (by_slots, by_named_barriers) =
            if design.has_named_barriers { (None, by_barriers) } else { (by_barriers, None) };
        let by_registers = match self.warps_for_registers(demand) {
            Some(1..) if needs.block_registers > 0 => fitting(sm.registers, needs.block_registers),
            room => room.map(|warps| warps / needs.warps * needs.parts),
        };
        let by_warps =
            if demand.threads > self.block.max_threads { Some(0) } else { fitting(sm.max_warps, needs.warps) };
        let by_shared = match demand.shared_bytes {
            bytes if bytes > self.block.max_shared_bytes_opt_in => Some(0),
            _ => fitting(self.shared_room(demand), needs.shared_bytes),
        };
        let mut limits = vec![
            (Resource::Warps, by_warps),
            (Resource::Blocks, Some(by_slots.unwrap_or(u32::MAX).min(sm.max_blocks))),
            (Resource::Registers, by_registers),
            (Resource::Shared, by_shared),
        ];
        limits.extend(by_named_barriers.map(|blocks| (Resource::Barriers, Some(blocks))));
        limits
    }

    /// The most warps that one block has registers for, if it needs any. `demand.threads` plays no part.
    pub fn warps_for_registers(&self, demand: Demand) -> Option<u32> {
        if demand.registers_per_thread > self.block.max_registers_per_thread {
            return Some(0);
        }
        let (sm, design, needs) = (&self.sm, self.design(), self.allotment(demand));
        let together = design.warp_granule;
        if together > 0 {
            let words = sm.registers - sm.registers % sm.register_granule;
            return Some(
                words.checked_div(demand.registers_per_thread * self.wave_size(demand) * together)? * together,
            );
        }
        // A warp's registers lie within one sub-core.
        let files = [
            (sm.registers / sm.sub_cores, needs.warp_registers),
            (design.scalar_registers, needs.warp_scalar_registers),
        ];
        Some(files.into_iter().filter_map(|(file, each)| file.checked_div(each)).min()? * (sm.sub_cores / needs.parts))
    }

    /// [`Self::warps_for_registers`] for a PTX kernel, which has no other registers.
    pub fn warps_by_registers(&self, registers_per_thread: u32) -> Option<u32> {
        self.warps_for_registers(Demand { registers_per_thread, ..Demand::default() })
    }

    /// What a block takes of the SM's shared memory.
    fn shared_for_block(&self, demand: Demand) -> u32 {
        let bytes = demand.shared_bytes.saturating_add(self.block.reserved_shared_bytes);
        bytes.checked_next_multiple_of(self.sm.shared_granule_bytes).unwrap_or(u32::MAX)
    }

    /// The most shared memory that a launch gets: its preferred carve-out, or what one block needs if that is more.
    fn shared_room(&self, demand: Demand) -> u32 {
        let preferred = demand.preferred_carveout.unwrap_or(100).min(100) * self.sm.shared_bytes / 100;
        self.carveout_for(preferred.max(self.shared_for_block(demand)))
    }

    /// The smallest carve-out that holds `bytes`, or else the largest.
    fn carveout_for(&self, bytes: u32) -> u32 {
        self.sm.carveout_bytes.iter().copied().filter(|size| *size >= bytes).fold(self.sm.shared_bytes, u32::min)
    }
}
