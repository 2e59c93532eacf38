//! What an SM has left for more blocks.

use std::ops::Range;

use softwarp_arch::{Allotment, Gpu};

use crate::launch::TimedLaunch;
use crate::sm::{WarpSlot, WarpSlots, slots_per_sub_core};

pub struct SmResources {
    /// By all that are resident or on their way.
    taken: Taken,
    /// For each compute unit, by the blocks that are confined to it.
    confined: Vec<Taken>,
    /// It changes only while the SM is empty.
    pub carveout_bytes: u32,
    sub_cores: Vec<SubCoreResources>,
}

#[derive(Clone, Copy, Default)]
struct Taken {
    blocks: u32,
    warps: u32,
    registers: u32,
    shared_bytes: u32,
    barriers: u32,
}

impl Taken {
    /// With one block more or less.
    fn with(self, needs: &Allotment, change: fn(u32, u32) -> u32) -> Self {
        Self {
            blocks: change(self.blocks, 1),
            warps: change(self.warps, needs.warps),
            registers: change(self.registers, needs.block_registers),
            shared_bytes: change(self.shared_bytes, needs.shared_bytes),
            barriers: change(self.barriers, needs.barriers),
        }
    }

    /// Whether there is room for one more block in one of the SM's equal `parts`.
    fn admits(self, needs: &Allotment, gpu: &Gpu, carveout_bytes: u32, parts: u32) -> bool {
        let then = self.with(needs, u32::saturating_add);
        then.blocks <= gpu.sm.max_blocks
            && then.warps <= gpu.sm.max_warps / parts
            && then.registers <= gpu.sm.registers / parts
            && then.shared_bytes <= carveout_bytes / parts
            && gpu.design().barriers.is_none_or(|barriers| then.barriers <= barriers / parts)
    }
}

#[derive(Clone, Copy)]
struct SubCoreResources {
    /// One bit for each free slot.
    slots: u64,
    registers: u32,
    scalar_registers: u32,
}

impl SubCoreResources {
    fn warps(&self, needs: &Allotment) -> u32 {
        let files = [(self.registers, needs.warp_registers), (self.scalar_registers, needs.warp_scalar_registers)];
        files.into_iter().filter_map(|(left, each)| left.checked_div(each)).fold(self.slots.count_ones(), u32::min)
    }
}

impl SmResources {
    pub fn new(gpu: &Gpu) -> Self {
        let sub_core = SubCoreResources {
            slots: u64::MAX >> (64 - slots_per_sub_core(gpu)),
            registers: gpu.sm.registers / gpu.sm.sub_cores,
            scalar_registers: gpu.design().scalar_registers,
        };
        Self {
            taken: Taken::default(),
            confined: vec![Taken::default(); gpu.design().compute_units as usize],
            carveout_bytes: 0,
            sub_cores: vec![sub_core; gpu.sm.sub_cores as usize],
        }
    }

    pub fn warps(&self) -> u32 {
        self.taken.warps
    }

    fn sub_cores_of(&self, part: usize, needs: &Allotment) -> Range<usize> {
        let each = self.sub_cores.len() / needs.parts as usize;
        part * each..(part + 1) * each
    }

    /// Places a whole block, if it fits. Each warp goes to the sub-core with the most room.
    pub fn take(&mut self, gpu: &Gpu, launch: &TimedLaunch) -> Option<WarpSlots> {
        let needs = &launch.allotment;
        let carveout_bytes = if self.taken.blocks == 0 { launch.occupancy.carveout_bytes } else { self.carveout_bytes };
        if !self.taken.admits(needs, gpu, carveout_bytes, 1) {
            return None;
        }
        let fits = |part: &usize| {
            let rooms = &self.sub_cores[self.sub_cores_of(*part, needs)];
            rooms.iter().map(|room| room.warps(needs)).sum::<u32>() >= needs.warps
                && self.confined[*part].admits(needs, gpu, carveout_bytes, needs.parts)
        };
        let part = (0..needs.parts as usize).filter(fits).min_by_key(|part| self.confined[*part].warps)?;
        self.count(part, needs, u32::saturating_add);
        self.carveout_bytes = carveout_bytes;
        let among = self.sub_cores_of(part, needs);
        let take_slot = |_| {
            let rooms = self.sub_cores[among.clone()].iter_mut().zip(among.start as u8..);
            let rooms = rooms.filter(|(room, _)| {
                room.registers >= needs.warp_registers && room.scalar_registers >= needs.warp_scalar_registers
            });
            let (room, sub_core) = rooms.min_by_key(|(room, _)| room.slots.count_zeros())?;
            let index = room.slots.trailing_zeros() as u8;
            room.slots &= room.slots - 1;
            room.registers -= needs.warp_registers;
            room.scalar_registers -= needs.warp_scalar_registers;
            Some(WarpSlot { sub_core, index })
        };
        (0..needs.warps).map(take_slot).collect()
    }

    pub fn give_back(&mut self, launch: &TimedLaunch, slots: &WarpSlots) {
        let needs = &launch.allotment;
        self.count(usize::from(slots[0].sub_core) / self.sub_cores_of(0, needs).len(), needs, u32::saturating_sub);
        for slot in slots {
            let room = &mut self.sub_cores[usize::from(slot.sub_core)];
            room.slots |= 1 << slot.index;
            room.registers += needs.warp_registers;
            room.scalar_registers += needs.warp_scalar_registers;
        }
    }

    fn count(&mut self, part: usize, needs: &Allotment, change: fn(u32, u32) -> u32) {
        self.taken = self.taken.with(needs, change);
        if needs.parts > 1 {
            self.confined[part] = self.confined[part].with(needs, change);
        }
    }
}
