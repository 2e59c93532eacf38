//! Kernels' use of the links: mapped memory, other GPUs' memory, and page faults in managed memory.

use std::ops::Range;

use rustc_hash::FxHashMap;
use softwarp_arch::Gpu;

use super::RequestKind;
use crate::tally::MemoryCounts;
use crate::time::{Clock, Server, TICKS, Ticks};

/// What carries accesses to memory that L2 keeps none of.
pub struct Wires {
    /// To the GPU, and from it.
    ways: [Server; 2],
    clock: Clock,
    rate: u64,
    latency: Ticks,
}

impl Wires {
    pub fn new(clock: Clock, megabytes_per_second: u32, latency_ns: u32) -> Self {
        Self {
            ways: Default::default(),
            clock,
            rate: megabytes_per_second.into(),
            latency: clock.cycles(latency_ns) * TICKS,
        }
    }

    /// Gives what an access takes beyond a hit in L2, and adds to the bytes that have `moved` in each direction.
    pub fn access(&mut self, now: Ticks, bytes: u64, kind: RequestKind, moved: [&mut u64; 2]) -> Ticks {
        let (service, mut queued) = (self.clock.ticks_for(bytes, self.rate), 0);
        let used = [kind != RequestKind::Write, kind != RequestKind::Read];
        for ((way, moved), _) in self.ways.iter_mut().zip(moved).zip(used).filter(|(_, is_used)| *is_used) {
            queued = queued.max(way.serve(now, service));
            *moved += bytes;
        }
        self.latency + queued
    }
}

/// To the host.
pub struct Link {
    pub wires: Wires,
    page_bits: u32,
    /// The managed pages that are on the GPU, each with the time of its arrival.
    pages: FxHashMap<u64, Ticks>,
    fault: Ticks,
    /// Faults join a batch until the host begins to serve it.
    batch_begins: Option<Ticks>,
    batch_ends: Ticks,
}

impl Link {
    pub fn new(gpu: &Gpu, clock: Clock) -> Self {
        Self {
            wires: Wires::new(clock, gpu.link.megabytes_per_second, gpu.link.latency_ns),
            page_bits: gpu.link.page_bytes.ilog2(),
            pages: FxHashMap::default(),
            fault: clock.cycles(gpu.link.fault_ns) * TICKS,
            batch_begins: None,
            batch_ends: 0,
        }
    }

    /// Gives how long it takes until a managed address is on the GPU.
    pub fn migrate(&mut self, now: Ticks, address: u64, counts: &mut MemoryCounts) -> Ticks {
        let arrival = self.pages.entry(address >> self.page_bits).or_insert_with(|| {
            if self.batch_begins.is_none_or(|begins| begins < now) {
                let begins = self.batch_ends.max(now + self.wires.latency);
                (self.batch_begins, self.batch_ends) = (Some(begins), begins + self.fault);
            }
            counts.migrated_bytes += 1 << self.page_bits;
            self.batch_ends += self.wires.clock.ticks_for(1 << self.page_bits, self.wires.rate);
            self.batch_ends
        });
        arrival.saturating_sub(now)
    }

    /// Puts managed memory on one side, and gives the bytes that had to move.
    pub fn place(&mut self, addresses: Range<u64>, on_gpu: bool) -> u64 {
        let before = self.pages.len();
        for page in addresses.start >> self.page_bits..addresses.end.div_ceil(1 << self.page_bits) {
            if on_gpu { _ = self.pages.entry(page).or_default() } else { _ = self.pages.remove(&page) }
        }
        (self.pages.len().abs_diff(before) as u64) << self.page_bits
    }
}
