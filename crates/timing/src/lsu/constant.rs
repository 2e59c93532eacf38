//! An SM's constant cache, which has two levels. What misses both costs a hit in L2.

use softwarp_arch::Gpu;

use crate::cache::Cache;
use crate::tally::SmCounts;
use crate::time::Cycle;

pub const CONSTANT_WAYS: u32 = 4;

pub struct ConstantCache {
    inner: Cache,
    outer: Cache,
    line_bits: u32,
    /// What a miss in the first level adds, and what one in both does.
    outer_cycles: Cycle,
    l2_cycles: Cycle,
    /// The line of the last read, and when it arrives.
    last: (u64, Cycle),
}

impl ConstantCache {
    pub fn new(gpu: &Gpu, l2_cycles: Cycle) -> Self {
        let cache = &gpu.constant_cache;
        Self {
            inner: Cache::new(cache.bytes, cache.line_bytes, CONSTANT_WAYS),
            outer: Cache::new(cache.outer_bytes, cache.line_bytes, CONSTANT_WAYS),
            line_bits: cache.line_bytes.ilog2(),
            outer_cycles: cache.outer_latency_cycles.saturating_sub(cache.latency_cycles).into(),
            l2_cycles,
            last: (u64::MAX, 0),
        }
    }

    pub fn clear(&mut self) {
        self.inner.clear();
        self.outer.clear();
        self.last = (u64::MAX, 0);
    }

    /// When the address is in the first level.
    #[inline(always)]
    pub fn read(&mut self, address: u64, now: Cycle, counts: &mut SmCounts) -> Cycle {
        let number = address >> self.line_bits;
        if self.last.0 != number {
            self.last = (number, self.look_up(number, now, counts));
        }
        self.last.1.max(now)
    }

    fn look_up(&mut self, number: u64, now: Cycle, counts: &mut SmCounts) -> Cycle {
        let inner = self.inner.line(number);
        if inner.valid() == 0 {
            let outer = self.outer.line(number);
            if outer.valid() == 0 {
                outer.stamp = now + self.l2_cycles;
                outer.add(1, 0);
            }
            inner.stamp = outer.stamp.max(now + self.outer_cycles);
            inner.add(1, 0);
            counts.constant_misses += 1;
        }
        inner.stamp
    }
}
