//! The sliced L2, which writes back.
//!
//! Each address has a home in one partition, where writes and atomics go. An SM reads through its
//! own partition, which keeps a copy. A sector that is written only in part counts as valid.

use rustc_hash::FxHashMap;
use softwarp_arch::Gpu;

use super::dram::Dram;
use super::infinity::InfinityCache;
use super::{CachePolicy, L2Request, RequestKind};
use crate::cache::{Cache, CacheLine};
use crate::hash::{scatter, spread};
use crate::tally::MemoryCounts;
use crate::time::{Clock, Server, Ticks};

/// Misses are remembered for one line in so many.
const SAMPLED_LINES: usize = 64;

pub struct L2 {
    partitions: Vec<Partition>,
    is_private: bool,
    pub infinity: Option<InfinityCache>,
    pub dram: Dram,
    pub latency: Ticks,
    far_latency: Ticks,
    atomic_latency: Ticks,
    /// The time for a sector in a slice, and between partitions.
    slice_sector: Ticks,
    far_sector: Ticks,
    written_sector: Ticks,
    /// For each set of sectors, by its bits: those that a miss on them reads.
    fetched: Vec<u8>,
    /// In a set, if that is fewer than all.
    most_dirty_lines: Option<usize>,
    has_coherent_copies: bool,
    /// For an integer, and for a float.
    atomic_turn: [Ticks; 2],
    /// From a line's number to its stretch's.
    stretch_shift: u32,
    /// When the latest launch began. A line with an earlier stamp has not been visited since.
    began: Ticks,
    /// The sectors that have missed since, for a sample of the lines.
    missed: FxHashMap<u64, u8>,
    sector_bytes: u64,
}

struct Partition {
    /// A line's stamp is when the last read of it was answered, less the latency of a hit.
    tags: Cache,
    slices: Vec<Server>,
    inward: Server,
}

/// What a request does in one partition.
#[derive(Clone, Copy)]
struct Visit {
    sectors: u8,
    /// The sectors that are valid afterwards, if any of its own was missing.
    filled: u8,
    /// The least time that it takes in its slice.
    service: Ticks,
    dirty: u8,
}

/// What a request's path has cost so far.
pub struct Trip<'a> {
    pub now: Ticks,
    pub line: u64,
    pub latency: Ticks,
    pub queued: Ticks,
    /// When data that is still on its way arrives.
    pub arrival: Ticks,
    pub counts: &'a mut MemoryCounts,
}

impl Trip<'_> {
    pub fn end(&self) -> Ticks {
        self.arrival.max(self.now + self.latency + self.queued)
    }

    #[inline(always)]
    pub fn read_dram(&mut self, dram: &mut Dram, sectors: u8) {
        self.queued = self.queued.max(dram.access(self.now, self.line, sectors, false, self.counts));
        self.latency += dram.latency_of(self.line);
    }
}

impl L2 {
    pub fn new(gpu: &Gpu, clock: Clock) -> Self {
        let l2 = &gpu.l2;
        let cycles = |count: u32| clock.ticks_for(count.into(), l2.clock_mhz.into());
        let sector = |rate: u32| clock.ticks_for(gpu.l1.sector_bytes.into(), u64::from(rate) * u64::from(l2.clock_mhz));
        let is_private = gpu.design().memory.has_private_partitions;
        let partition = |_| Partition {
            tags: Cache::new(
                gpu.memory.l2_bytes / if is_private { 1 } else { l2.partitions },
                gpu.l1.line_bytes,
                l2.ways,
            )
            .uneven(),
            slices: vec![Server::default(); (l2.slices / l2.partitions).max(1) as usize],
            inward: Server::default(),
        };
        let together = (l2.fetch_bytes.min(gpu.l1.line_bytes) / gpu.l1.sector_bytes).max(1);
        let fetched = |sectors: u8| {
            let pieces = (0..8).step_by(together as usize).map(|first| u8::MAX >> (8 - together) << first);
            pieces.filter(|piece| piece & sectors != 0).sum()
        };
        Self {
            partitions: (0..l2.partitions).map(partition).collect(),
            is_private,
            infinity: InfinityCache::new(gpu, clock),
            dram: Dram::new(gpu, clock),
            latency: cycles(l2.latency_cycles),
            far_latency: cycles(l2.far_latency_cycles),
            atomic_latency: cycles(l2.atomic_latency_cycles),
            slice_sector: sector(l2.slice_bytes_per_cycle),
            far_sector: sector(l2.far_bytes_per_cycle),
            written_sector: sector(l2.slice_write_bytes_per_cycle),
            fetched: (0..=u8::MAX).map(fetched).collect(),
            most_dirty_lines: (l2.dirty_percent < 100).then(|| (l2.ways * l2.dirty_percent).div_ceil(100) as usize),
            has_coherent_copies: l2.has_coherent_copies,
            atomic_turn: [l2.integer_atomic_ps, l2.float_atomic_ps].map(|time| clock.picoseconds(time)),
            stretch_shift: l2.partition_stretch_bytes.ilog2().saturating_sub(gpu.l1.line_bytes.ilog2()),
            began: 0,
            missed: FxHashMap::default(),
            sector_bytes: gpu.l1.sector_bytes.into(),
        }
    }

    pub fn begin_launch(&mut self, now: Ticks) {
        (self.began, self.missed) = (now, FxHashMap::default());
    }

    pub fn clear(&mut self) {
        self.partitions.iter_mut().for_each(|partition| partition.tags.clear());
        self.infinity.iter_mut().for_each(InfinityCache::clear);
    }

    #[inline(always)]
    fn home(&self, line: u64) -> usize {
        scatter(line >> self.stretch_shift, self.partitions.len())
    }

    /// The SM's own partition, and the one that fetches the line for it.
    #[inline(always)]
    fn route(&self, sm: usize, line: u64) -> (usize, usize) {
        let near = sm % self.partitions.len();
        (near, if self.is_private { near } else { self.home(line) })
    }

    #[inline(always)]
    pub fn preload(&self, sm: usize, line: u64) {
        let (near, home) = self.route(sm, line);
        self.partitions[home].tags.preload(line);
        if near != home {
            self.partitions[near].tags.preload(line);
        }
    }

    /// Gives what the request takes beyond a hit with no queue.
    #[inline(always)]
    pub fn access(
        &mut self,
        sm: usize,
        now: Ticks,
        request: &L2Request,
        queued: Ticks,
        counts: &mut MemoryCounts,
    ) -> Ticks {
        let (near, home) = self.route(sm, request.line);
        let mut trip = Trip { now, line: request.line, latency: 0, queued, arrival: 0, counts };
        let sectors = request.sectors;
        match request.kind {
            RequestKind::Read if request.policy == CachePolicy::Uncached => trip.read_dram(&mut self.dram, sectors),
            RequestKind::Write if request.policy == CachePolicy::Uncached => {
                trip.queued = queued.max(self.dram.access(now, request.line, sectors, true, trip.counts));
            }
            RequestKind::Read if request.policy == CachePolicy::Coherent && !self.has_coherent_copies => {
                self.cross(&mut trip, home, near, sectors);
                self.read(&mut trip, home, home, sectors);
            }
            RequestKind::Read => self.read(&mut trip, near, home, sectors),
            RequestKind::Atomic { turns, float, .. } => {
                self.cross(&mut trip, near, home, sectors);
                let turn = self.atomic_turn[usize::from(float)];
                let service = Ticks::from(turns) * turn + Ticks::from(sectors.count_ones() - 1) * self.written_sector;
                // Its answer also waits for all its own updates after the first.
                trip.latency += self.atomic_latency + service - turn;
                self.visit(&mut trip, home, Visit { service, dirty: sectors, ..self.reading(sectors) }, Self::fetch);
            }
            RequestKind::Write | RequestKind::Fence => {
                self.cross(&mut trip, near, home, sectors);
                let service = Ticks::from(sectors.count_ones()) * self.written_sector;
                self.visit(&mut trip, home, Visit { sectors, filled: sectors, service, dirty: sectors }, |_, _, _| {});
            }
        }
        trip.end() - now
    }

    #[inline(always)]
    fn read(&mut self, trip: &mut Trip, near: usize, home: usize, sectors: u8) {
        let filled = if near == home { self.fetched[usize::from(sectors)] } else { sectors };
        self.visit(trip, near, Visit { filled, ..self.reading(sectors) }, |l2, trip, missing| {
            if near == home {
                return l2.fetch(trip, missing);
            }
            l2.cross(trip, home, near, missing);
            l2.visit(trip, home, l2.reading(missing), Self::fetch);
        });
    }

    #[inline(always)]
    fn reading(&self, sectors: u8) -> Visit {
        Visit { sectors, filled: self.fetched[usize::from(sectors)], service: 0, dirty: 0 }
    }

    #[inline(always)]
    fn cross(&mut self, trip: &mut Trip, from: usize, to: usize, sectors: u8) {
        if from != to {
            let service = Ticks::from(sectors.count_ones()) * self.far_sector;
            trip.queued = trip.queued.max(self.partitions[to].inward.serve(trip.now, service));
            trip.latency += self.far_latency;
        }
    }

    #[inline(always)]
    fn fetch(&mut self, trip: &mut Trip, sectors: u8) {
        if scatter(trip.line, SAMPLED_LINES) == 0 {
            let before = self.missed.entry(trip.line).or_default();
            let again = u64::from((*before & sectors).count_ones());
            trip.counts.dram_reread_bytes += again * self.sector_bytes * SAMPLED_LINES as u64;
            *before |= sectors;
        }
        match &mut self.infinity {
            Some(cache) => cache.read(&mut self.dram, trip, sectors),
            None => trip.read_dram(&mut self.dram, sectors),
        }
    }

    /// Looks sectors up in one partition, and has `fill` bring those that are missing.
    #[inline(always)]
    fn visit(
        &mut self,
        trip: &mut Trip,
        index: usize,
        Visit { sectors, filled, service: least_service, dirty }: Visit,
        fill: impl FnOnce(&mut Self, &mut Trip, u8),
    ) {
        let Partition { tags, slices, .. } = &mut self.partitions[index];
        let (set, count) = (tags.set_of(trip.line), u64::from(sectors.count_ones()));
        let (slice, service) = (spread(set as u64, slices.len()), least_service.max(count * self.slice_sector));
        trip.queued = trip.queued.max(slices[slice].serve(trip.now, service));
        let (line, replaced) = tags.touch(set, trip.line);
        let missing = sectors & !line.valid();
        if line.stamp < self.began {
            trip.counts.warm_l2_sectors +=
                if dirty == 0 && missing == 0 { u64::from(line.valid().count_ones()) } else { 0 };
            line.stamp = self.began;
        }
        let (filled, was_clean) = (if missing == 0 { 0 } else { filled & !line.valid() }, line.marked() == 0);
        line.add(filled, dirty);
        if missing != sectors {
            trip.arrival = trip.arrival.max(line.stamp);
        }
        trip.counts.l2_sectors += count;
        trip.counts.l2_hits += count - u64::from(missing.count_ones());
        trip.counts.l2_busy_ticks += service;
        if missing != 0 {
            let latency = trip.latency;
            fill(self, trip, filled);
            if trip.latency > latency {
                let line = self.partitions[index].tags.touch(set, trip.line).0;
                line.stamp = line.stamp.max(trip.end());
            }
        }
        if let Some(replaced) = replaced.filter(|line| line.marked() != 0) {
            self.write_back(trip, replaced, dirty != 0);
        }
        if dirty != 0
            && was_clean
            && let Some(cleaned) = self.clean(index, set)
        {
            self.write_back(trip, cleaned, true);
        }
    }

    /// Gives the line that a set with one more dirty line has to write back.
    #[inline(always)]
    fn clean(&mut self, partition: usize, set: usize) -> Option<CacheLine> {
        self.partitions[partition].tags.unmark_beyond(set, self.most_dirty_lines?)
    }

    /// A write waits until the line that it replaces has been written back, so that writes cannot outrun DRAM.
    #[inline(always)]
    fn write_back(&mut self, trip: &mut Trip, line: CacheLine, waits: bool) {
        let queued = match &mut self.infinity {
            Some(cache) => cache.write(&mut self.dram, trip, line),
            None => self.dram.access(trip.now, line.number(), line.marked(), true, trip.counts),
        };
        trip.queued = trip.queued.max(if waits { queued } else { 0 });
    }

    /// Puts in a whole line that a copy has written. The copy's time covers what that replaces.
    pub fn install(&mut self, number: u64, sectors: u8, dirty: u8) {
        let home = self.home(number);
        let tags = &mut self.partitions[home].tags;
        let set = tags.set_of(number);
        tags.touch(set, number).0.add(sectors, dirty);
        self.clean(home, set);
    }

    pub fn holds(&self, number: u64) -> bool {
        self.partitions[self.home(number)].tags.holds(number)
    }
}
