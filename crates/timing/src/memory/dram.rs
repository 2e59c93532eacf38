//! DRAM channels. Each serves reads in order, collects writes into batches that reads then wait
//! behind, and stops now and then to refresh.

use softwarp_arch::Gpu;

use crate::hash::{scatter, spread};
use crate::tally::MemoryCounts;
use crate::time::{Clock, TICKS, Ticks};

pub struct Dram {
    channels: Vec<Channel>,
    pub latency: Ticks,
    spread: Ticks,
    /// The time for each set of sectors, by its bits.
    services: Vec<Ticks>,
    write_batch: Ticks,
    turnaround: Ticks,
    refresh_interval: Ticks,
    refresh: Ticks,
    /// From a line's number to its stretch's.
    stretch_shift: u32,
    sector_bytes: u64,
}

#[derive(Clone, Copy, Default)]
struct Channel {
    free: Ticks,
    next_refresh: Ticks,
    /// The time that the writes will take which wait for their batch.
    collected: Ticks,
    /// Since its last batch.
    has_read: bool,
}

impl Dram {
    pub fn new(gpu: &Gpu, clock: Clock) -> Self {
        let (dram, sector_bytes) = (&gpu.dram, gpu.l1.sector_bytes);
        let burst_bytes = dram.burst_bytes.max(sector_bytes);
        let service = |sectors: u8| {
            let mut bursts: Vec<_> =
                (0..8).filter(|at| sectors >> at & 1 == 1).map(|at| at * sector_bytes / burst_bytes).collect();
            bursts.dedup();
            clock.ticks_for(
                bursts.len() as u64 * u64::from(burst_bytes) * u64::from(dram.channels),
                gpu.memory.megabytes_per_second(),
            )
        };
        let refresh_interval = (clock.cycles(dram.refresh_interval_ns) * TICKS).max(1);
        Self {
            channels: vec![Channel::default(); dram.channels as usize],
            latency: clock.cycles(dram.latency_ns) * TICKS,
            spread: clock.cycles(dram.latency_ns) * TICKS * u64::from(gpu.dram.spread_percent) / 100,
            services: (0..=u8::MAX).map(service).collect(),
            write_batch: clock.ticks_for(
                u64::from(dram.write_batch_bytes) * u64::from(dram.channels),
                gpu.memory.megabytes_per_second(),
            ),
            turnaround: clock.picoseconds(dram.turnaround_ps),
            refresh_interval,
            refresh: (clock.cycles(dram.refresh_ns) * TICKS).min(refresh_interval - 1),
            stretch_shift: dram.channel_stretch_bytes.ilog2().saturating_sub(gpu.l1.line_bytes.ilog2()),
            sector_bytes: sector_bytes.into(),
        }
    }

    /// A block ends with its slowest load, so the spread slows large blocks more than small ones.
    #[inline(always)]
    pub fn latency_of(&self, line: u64) -> Ticks {
        self.latency - self.spread / 2 + scatter(!line, self.spread as usize + 1) as Ticks
    }

    /// Staggers the channels' refreshes and write batches pseudo-randomly, so that no access pattern follows them.
    pub fn restart(&mut self, now: Ticks) {
        for (channel, index) in self.channels.iter_mut().zip(1..) {
            let phase = scatter(index, self.refresh_interval as usize) as Ticks;
            let collected = scatter(!index, self.write_batch as usize) as Ticks;
            *channel = Channel { next_refresh: now + phase, collected, has_read: false, ..*channel };
        }
    }

    /// Gives how long the access waits.
    #[inline(always)]
    pub fn access(&mut self, now: Ticks, line: u64, sectors: u8, writes: bool, counts: &mut MemoryCounts) -> Ticks {
        let index = spread(line >> self.stretch_shift, self.channels.len());
        let (channel, mut service) = (&mut self.channels[index], self.services[usize::from(sectors)]);
        let bytes = if writes { &mut counts.dram_write_bytes } else { &mut counts.dram_read_bytes };
        *bytes += u64::from(sectors.count_ones()) * self.sector_bytes;
        if writes {
            channel.collected += service;
            if channel.collected < self.write_batch {
                // There is room to collect one batch while the one before is written.
                return channel.free.saturating_sub(now + self.write_batch);
            }
            service = std::mem::take(&mut channel.collected) + if channel.has_read { self.turnaround } else { 0 };
        }
        let mut start = now.max(channel.free);
        if start >= channel.next_refresh {
            // Of the refreshes that fell due while it was idle, only the last can still be in progress.
            let missed = (start - channel.next_refresh) / self.refresh_interval;
            let last = channel.next_refresh + missed * self.refresh_interval;
            let overdue = channel.free.saturating_sub(channel.next_refresh).div_ceil(self.refresh_interval).max(1);
            start = start.max(last + self.refresh).max(channel.free + overdue * self.refresh);
            channel.next_refresh = last + self.refresh_interval;
        }
        (channel.free, channel.has_read) = (start + service, !writes);
        (start - now).saturating_sub(if writes { self.write_batch } else { 0 })
    }
}
