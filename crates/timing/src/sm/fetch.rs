//! The instruction caches: a direct-mapped one in each sub-core, and one for the SM.
//!
//! Prefetching hides a sub-core's misses in straight code. The SM fetches some lines ahead, each at
//! the cost of a hit in L2.

use softwarp_arch::Gpu;

use crate::cache::Cache;
use crate::kernel::TimedOp;
use crate::launch::TimedLaunch;
use crate::tally::SmCounts;
use crate::time::Cycle;

const WAYS: u32 = 8;

pub struct InstructionCache {
    /// For each sub-core, lines' numbers and when they arrive.
    inner: Vec<(u64, Cycle)>,
    inner_lines: usize,
    outer: Cache,
    line_bits: u32,
    latency: Cycle,
    l2_cycles: Cycle,
    prefetch_lines: u64,
}

const EMPTY: (u64, Cycle) = (u64::MAX, 0);

impl InstructionCache {
    pub fn new(gpu: &Gpu, l2_cycles: Cycle) -> Self {
        let cache = &gpu.instruction_cache;
        let inner_lines = (cache.l0_bytes / cache.line_bytes).max(1) as usize;
        Self {
            inner: vec![EMPTY; inner_lines * gpu.sm.sub_cores as usize],
            inner_lines,
            outer: Cache::new(cache.bytes, cache.line_bytes, WAYS),
            line_bits: cache.line_bytes.ilog2(),
            latency: cache.latency_cycles.into(),
            l2_cycles,
            prefetch_lines: cache.prefetch_lines.max(1).into(),
        }
    }

    pub fn clear(&mut self) {
        self.inner.fill(EMPTY);
        self.outer.clear();
    }

    #[inline(always)]
    pub fn line_of(&self, launch: &TimedLaunch, op: &TimedOp) -> u64 {
        (launch.code + u64::from(op.address)) >> self.line_bits
    }

    /// Gives when a line that a warp wants at `now` has arrived.
    #[inline(always)]
    pub fn fetch(&mut self, sub_core: usize, line: u64, now: Cycle, jumped: bool, counts: &mut SmCounts) -> Cycle {
        let index = sub_core * self.inner_lines + (line as u32 % self.inner_lines as u32) as usize;
        if self.inner[index].0 != line {
            let arrival = self.fetch_outer(line, now, counts);
            self.inner[index] = (line, arrival.max(if jumped { now + self.latency } else { 0 }));
        }
        self.inner[index].1
    }

    fn fetch_outer(&mut self, line: u64, now: Cycle, counts: &mut SmCounts) -> Cycle {
        let (arrival, missed) = self.request(line, now);
        counts.instruction_misses += u64::from(missed);
        // After a hit, all but the last line have been prefetched already.
        let last = line + self.prefetch_lines - 1;
        (if missed { line + 1 } else { last }..=last).for_each(|ahead| _ = self.request(ahead, now));
        arrival
    }

    /// Gives when the line is in the SM, and whether it had to be asked for.
    fn request(&mut self, number: u64, now: Cycle) -> (Cycle, bool) {
        let line = self.outer.line(number);
        let missed = line.valid() == 0;
        if missed {
            line.add(1, 0);
            line.stamp = now + self.l2_cycles;
        }
        (line.stamp, missed)
    }
}
