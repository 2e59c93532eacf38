//! Copies, fills, prefetches and the operands of host routines. There is one engine for each direction of each link, and one for
//! within the device. They do not compete with kernels for DRAM.

use softwarp_arch::Gpu;
use softwarp_memory::physical::{self, PhysicalRegion};

use super::MemorySystem;
use crate::routine::{RoutineTransfer, RoutineWork};
use crate::time::{Clock, Cycle, TICKS};

const TO_DEVICE: usize = 0;
const TO_HOST: usize = 1;
const WITHIN: usize = 2;
const FROM_PEER: usize = 3;
const TO_PEER: usize = 4;

/// One end of a copy.
#[derive(Clone, Copy, Debug)]
pub enum Endpoint {
    Physical(u64),
    /// Host memory that the device does not know.
    Pageable,
}

impl Endpoint {
    pub fn on_device(self) -> Option<u64> {
        match self {
            Self::Physical(address) if PhysicalRegion::of(address) != PhysicalRegion::Host => Some(address),
            _ => None,
        }
    }

    /// Whether the two are in the memories of different devices.
    pub fn is_peer_of(self, other: Self) -> bool {
        let owner = |end: Self| end.on_device().and_then(physical::device_of);
        owner(self).zip(owner(other)).is_some_and(|(own, other)| own != other)
    }
}

/// In megabytes a second, with the time for refreshes taken out.
pub fn sustained_dram_rate(gpu: &Gpu) -> u64 {
    let interval = u64::from(gpu.dram.refresh_interval_ns);
    gpu.memory.megabytes_per_second() * interval.saturating_sub(gpu.dram.refresh_ns.into()) / interval
}

impl MemorySystem {
    /// Gives when a copy that can start at `now` ends. A fill has no source.
    pub fn copy(&mut self, gpu: &Gpu, now: Cycle, to: Endpoint, from: Option<Endpoint>, bytes: u64) -> Cycle {
        let link = &gpu.link;
        let pageable = [Some(to), from].iter().any(|end| matches!(end, Some(Endpoint::Pageable)));
        let link_rate = if pageable { link.pageable_megabytes_per_second } else { link.megabytes_per_second }.into();
        let dram_rate = sustained_dram_rate(gpu);
        let is_on_peer = |end: Endpoint| end.on_device().is_some_and(|address| self.is_on_peer(address));
        let (to_peer, peer_rate) = (is_on_peer(to), u64::from(link.peer_megabytes_per_second).min(dram_rate));
        let (engine, rate) = match (to.on_device(), from.map(Endpoint::on_device)) {
            (Some(_), None | Some(Some(_))) if to_peer => (TO_PEER, peer_rate),
            (Some(_), Some(Some(_))) if from.is_some_and(is_on_peer) => (FROM_PEER, peer_rate),
            (Some(_), None) => (WITHIN, dram_rate),
            (Some(_), Some(Some(_))) => (WITHIN, dram_rate / 2),
            (Some(_), Some(None)) => (TO_DEVICE, link_rate),
            (None, _) => (TO_HOST, link_rate),
        };
        if let Some(address) = to.on_device().filter(|_| !to_peer) {
            self.pass_through_l2(gpu, address, bytes, true);
        }
        self.use_engine(gpu, now, engine, bytes, rate.max(1))
    }

    /// Gives when a prefetch of managed memory that can start at `now` ends.
    pub fn prefetch(&mut self, gpu: &Gpu, now: Cycle, address: u64, bytes: u64, to_device: bool) -> Cycle {
        let moved = self.link.place(address..address + bytes, to_device);
        self.use_engine(
            gpu,
            now,
            if to_device { TO_DEVICE } else { TO_HOST },
            moved,
            gpu.link.megabytes_per_second.into(),
        )
    }

    /// Leaves a host routine's operands in the caches, and gives how many of their bytes go to or come from DRAM.
    pub fn pass_operands(&mut self, gpu: &Gpu, work: &RoutineWork) -> u64 {
        const SAMPLES: u64 = 32;
        let fits = work.bytes() <= gpu.memory.l2_bytes.into();
        let missed = |&RoutineTransfer { physical, span, bytes, is_write }: &RoutineTransfer| {
            let line = |sample: u64| (physical + span * sample / SAMPLES) >> self.line_bits;
            let misses = (0..SAMPLES).filter(|sample| !self.l2.holds(line(*sample))).count() as u64;
            match (fits, is_write) {
                (false, _) => bytes,
                (true, true) => 0,
                (true, false) => bytes * misses / SAMPLES,
            }
        };
        let from_dram = work.transfers.iter().map(missed).sum();
        // Only the last of them can stay.
        let mut room = u64::from(gpu.memory.l2_bytes) * 3 / 2;
        let staying = work.transfers.iter().rev().take_while(|transfer| {
            let had_room = room > 0;
            room = room.saturating_sub(transfer.bytes);
            had_room
        });
        for transfer in Vec::from_iter(staying).into_iter().rev() {
            self.pass_through_l2(gpu, transfer.physical, transfer.bytes.min(transfer.span), transfer.is_write);
        }
        from_dram
    }

    fn use_engine(&mut self, gpu: &Gpu, now: Cycle, engine: usize, bytes: u64, rate: u64) -> Cycle {
        let (clock, engine) = (Clock::of(gpu), &mut self.copy_engines[engine]);
        engine.serve(now * TICKS, clock.ticks_for(bytes, rate));
        engine.free.div_ceil(TICKS) + clock.cycles(gpu.link.copy_ns)
    }

    /// Puts a range in the caches, where only the end of a long one can stay.
    pub(super) fn pass_through_l2(&mut self, gpu: &Gpu, address: u64, bytes: u64, is_write: bool) {
        let end = address + bytes;
        if PhysicalRegion::of(address) == PhysicalRegion::Managed {
            self.link.place(address..end, true);
        }
        let last_lines = |cache_bytes: u32| {
            (end - bytes.min(u64::from(cache_bytes) * 3 / 2)) >> self.line_bits..end.div_ceil(1 << self.line_bits)
        };
        let sectors = u8::MAX >> (8 - gpu.l1.line_bytes / gpu.l1.sector_bytes);
        if let Some((cache, described)) = self.l2.infinity.as_mut().zip(gpu.infinity_cache.as_ref()) {
            last_lines(described.bytes).for_each(|line| cache.install(line, sectors));
        }
        // A texture cache takes nothing from a copy.
        if gpu.design().memory.has_data_cache {
            let dirty = if is_write { sectors } else { 0 };
            last_lines(gpu.memory.l2_bytes).for_each(|line| self.l2.install(line, sectors, dirty));
        }
    }
}
