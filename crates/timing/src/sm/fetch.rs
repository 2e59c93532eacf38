//! The instruction caches: a direct-mapped one in each sub-core, and one for the SM.
//!
//! Prefetching hides a sub-core's misses in straight code. A miss in the SM fetches several lines at once, from L2 or
//! from DRAM. Each launch starts with both empty.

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
    prefetch_lines: u64,
    /// All SMs begin with the same line, which its slice of L2 gives to one after another. This is the SM's wait for
    /// its turn, until it has had that.
    first_turn: Cycle,
}

pub struct Fetch {
    /// A jump is not prefetched.
    pub has_jumped: bool,
    /// What a miss in the SM takes.
    pub miss_cycles: Cycle,
}

const EMPTY: (u64, Cycle) = (u64::MAX, 0);

impl InstructionCache {
    pub fn new(gpu: &Gpu) -> Self {
        let cache = &gpu.instruction_cache;
        let inner_lines = (cache.l0_bytes / cache.line_bytes).max(1) as usize;
        Self {
            inner: vec![EMPTY; inner_lines * gpu.sm.sub_cores as usize],
            inner_lines,
            outer: Cache::new(cache.bytes, cache.line_bytes, WAYS),
            line_bits: cache.line_bytes.ilog2(),
            latency: cache.latency_cycles.into(),
            prefetch_lines: cache.prefetch_lines.max(1).into(),
            first_turn: 0,
        }
    }

    /// For a launch's first block on the SM of that `index`.
    pub fn clear(&mut self, gpu: &Gpu, index: u32) {
        let before = index / gpu.l2.partitions * gpu.instruction_cache.line_bytes;
        self.first_turn = (before / gpu.l2.slice_bytes_per_cycle).into();
        self.inner.fill(EMPTY);
        self.outer.clear();
    }

    #[inline(always)]
    pub fn line_of(&self, launch: &TimedLaunch, op: &TimedOp) -> u64 {
        (launch.code + u64::from(op.address)) >> self.line_bits
    }

    #[inline(always)]
    fn index(&self, sub_core: usize, line: u64) -> usize {
        sub_core * self.inner_lines + (line as u32 % self.inner_lines as u32) as usize
    }

    /// Starts to bring the entries for the lines after this one into the host's cache.
    #[inline(always)]
    pub fn preload(&self, sub_core: usize, line: u64) {
        let next = self.inner.as_ptr().wrapping_add(self.index(sub_core, line.wrapping_add(1)));
        [0, 3].into_iter().for_each(|ahead| softwarp_exec::prefetch(next.wrapping_add(ahead).cast()));
    }

    /// Gives when a line that a warp wants at `now` has arrived.
    #[inline(always)]
    pub fn fetch(&mut self, sub_core: usize, line: u64, now: Cycle, wanted: Fetch, counts: &mut SmCounts) -> Cycle {
        let index = self.index(sub_core, line);
        if self.inner[index].0 != line {
            let queued = std::mem::take(&mut self.first_turn);
            let arrival = self.fetch_outer(line, now + queued + wanted.miss_cycles, counts);
            self.inner[index] = (line, arrival.max(if wanted.has_jumped { now + self.latency } else { 0 }));
        }
        self.inner[index].1
    }

    /// Gives when the line is in the SM. If it is missing, it and those after it come at `arrival`.
    fn fetch_outer(&mut self, line: u64, arrival: Cycle, counts: &mut SmCounts) -> Cycle {
        let missed = !self.outer.holds(line);
        counts.instruction_misses += u64::from(missed);
        let mut request = |number| {
            let line = self.outer.line(number);
            if line.valid() == 0 {
                line.add(1, 0);
                line.stamp = arrival;
            }
            line.stamp
        };
        let stamp = request(line);
        (line + 1..line + if missed { self.prefetch_lines } else { 0 }).for_each(|ahead| _ = request(ahead));
        stamp
    }
}
