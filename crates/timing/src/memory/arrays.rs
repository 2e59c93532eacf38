//! RDNA's L1: a cache for each shader array, which serves only reads.
//!
//! It does not hold a read back for data that is on its way, so SMs that miss together each go to L2.

use softwarp_arch::Gpu;

use super::L2Request;
use crate::cache::Cache;
use crate::tally::MemoryCounts;
use crate::time::Cycle;

pub struct ArrayCaches {
    /// A line's stamp is when its data reaches the SM that asked for it.
    caches: Vec<Cache>,
    /// From the SM's issue.
    pub hit_cycles: Cycle,
}

impl ArrayCaches {
    pub fn new(gpu: &Gpu) -> Option<Self> {
        let described = gpu.array_cache.as_ref()?;
        let cache = |_| Cache::new(described.bytes, gpu.l1.line_bytes, described.ways);
        Some(Self {
            caches: (0..gpu.interconnect.clusters).map(cache).collect(),
            hit_cycles: Cycle::from(gpu.l1.latency_cycles + described.latency_cycles),
        })
    }

    pub fn clear(&mut self, array: usize) {
        self.caches[array].clear();
    }

    pub fn clear_all(&mut self) {
        self.caches.iter_mut().for_each(Cache::clear);
    }

    /// Gives when a read is answered that first waits for `queued` cycles. `miss` gives that for the way through L2.
    #[inline(always)]
    pub fn read(
        &mut self,
        array: usize,
        request: &L2Request,
        queued: Cycle,
        counts: &mut MemoryCounts,
        miss: impl FnOnce(&mut MemoryCounts) -> Cycle,
    ) -> Cycle {
        let (line, hit) = (self.caches[array].line(request.line), request.time + queued + self.hit_cycles);
        let present = request.sectors & !line.valid() == 0;
        counts.array_requests += 1;
        if present && line.stamp <= hit {
            counts.array_hits += 1;
            return hit;
        }
        let answer = miss(counts);
        if !present {
            line.add(request.sectors, 0);
            line.stamp = line.stamp.max(answer);
        }
        answer
    }
}
