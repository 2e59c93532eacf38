//! RDNA 2's Infinity Cache, which takes all that passes between L2 and DRAM, and writes back.

use softwarp_arch::Gpu;

use super::dram::Dram;
use super::l2::Trip;
use crate::cache::{Cache, CacheLine};
use crate::hash::spread;
use crate::time::{Clock, Server, TICKS, Ticks};

pub struct InfinityCache {
    /// A line's stamp is when its last read from DRAM was answered.
    tags: Cache,
    slices: Vec<Server>,
    /// The time for a sector in a slice.
    sector: Ticks,
    latency: Ticks,
}

impl InfinityCache {
    pub fn new(gpu: &Gpu, clock: Clock) -> Option<Self> {
        let cache = gpu.infinity_cache.as_ref()?;
        Some(Self {
            tags: Cache::new(cache.bytes, gpu.l1.line_bytes, cache.ways),
            slices: vec![Server::default(); cache.slices as usize],
            sector: clock.ticks_for((gpu.l1.sector_bytes * cache.slices).into(), cache.megabytes_per_second.into()),
            latency: clock.cycles(cache.latency_ns) * TICKS,
        })
    }

    pub fn clear(&mut self) {
        self.tags.clear();
    }

    /// Gives how long the access waits, the line, and the dirty line that it replaced.
    fn visit(&mut self, trip: &mut Trip, number: u64, sectors: u8) -> (Ticks, &mut CacheLine, Option<CacheLine>) {
        let (slice, service) = (spread(number, self.slices.len()), Ticks::from(sectors.count_ones()) * self.sector);
        trip.counts.infinity_busy_ticks += service;
        let (line, replaced) = self.tags.touch(self.tags.set_of(number), number);
        (self.slices[slice].serve(trip.now, service), line, replaced.filter(|line| line.marked() != 0))
    }

    #[inline(never)]
    pub fn read(&mut self, dram: &mut Dram, trip: &mut Trip, sectors: u8) {
        trip.latency += self.latency;
        let (queued, line, replaced) = self.visit(trip, trip.line, sectors);
        let missing = sectors & !line.valid();
        trip.queued = trip.queued.max(queued);
        trip.counts.infinity_sectors += u64::from(sectors.count_ones());
        trip.counts.infinity_hits += u64::from((sectors ^ missing).count_ones());
        if missing != sectors {
            trip.arrival = trip.arrival.max(line.stamp);
        }
        if missing != 0 {
            trip.read_dram(dram, missing);
            line.add(missing, 0);
            line.stamp = line.stamp.max(trip.end());
        }
        replaced.into_iter().for_each(|old| _ = dram.access(trip.now, old.number(), old.marked(), true, trip.counts));
    }

    /// Takes a dirty line from L2, and gives how long that waits.
    #[inline(never)]
    pub fn write(&mut self, dram: &mut Dram, trip: &mut Trip, dirty: CacheLine) -> Ticks {
        let (queued, line, replaced) = self.visit(trip, dirty.number(), dirty.marked());
        line.add(dirty.marked(), dirty.marked());
        replaced.map_or(0, |old| dram.access(trip.now, old.number(), old.marked(), true, trip.counts)).max(queued)
    }

    /// Puts in a line that a copy has written. It is clean, as the copy's time is that of DRAM.
    pub fn install(&mut self, number: u64, sectors: u8) {
        let line = self.tags.line(number);
        line.add(sectors, 0);
        line.unmark();
    }
}
