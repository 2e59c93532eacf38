//! Textures' samples and bulk copies, which have lists of bytes in place of an address for each lane.

use softwarp_arch::Gpu;
use softwarp_exec::Action;
use softwarp_exec::stepping::Trail;

use super::banks::WORD_BYTES;
use super::{Lsu, LsuRequest};
use crate::memory::CachePolicy;
use crate::tally::SmCounts;
use crate::time::{Cycle, TICKS, ticks_for};

impl Lsu {
    /// Moves bytes through shared memory with no conflicts, and gives the last cycle of that.
    pub fn stream_shared(&mut self, gpu: &Gpu, unit: usize, now: Cycle, bytes: u32, counts: &mut SmCounts) -> Cycle {
        self.use_shared_banks(unit, now, bytes.div_ceil(gpu.shared.banks * WORD_BYTES).max(1), counts)
    }

    #[inline(never)]
    pub(super) fn trail(&mut self, request: &mut LsuRequest, action: Action, trail: &Trail) {
        self.coalescer.clear();
        trail.global.iter().for_each(|&(address, bytes)| self.coalescer.add_range(address, bytes));
        if trail.filtered_samples > 0 {
            return self.samples(request, trail.filtered_samples);
        }
        let last =
            self.stream_shared(request.gpu, request.path.compute_unit, request.now, trail.shared_bytes, request.counts);
        request.ready = request.ready.max(last + Cycle::from(request.gpu.shared.latency_cycles));
        self.through_l1(request, request.now, action, CachePolicy::BypassL1);
    }

    fn samples(&mut self, request: &mut LsuRequest, samples: u32) {
        let (pipe, sectors) = (&request.gpu.pipes.texture, self.coalescer.sectors());
        let wavefronts = (sectors << self.coalescer.sector_bits).div_ceil(self.design.l1_banks * WORD_BYTES);
        let (start, _) = self.use_stages(request, wavefronts.max(1));
        self.through_l1(request, start, Action::Read, CachePolicy::Cached);
        let busy = ticks_for(samples, pipe.lanes) * self.compute_units.len() as u64;
        let waited = self.compute_units[request.path.compute_unit].texture_filter.serve(start * TICKS, busy);
        request.ready = request.ready.max(start + (waited + busy) / TICKS) + Cycle::from(pipe.latency_cycles);
        request.counts.l1_sectors += u64::from(sectors);
        request.counts.texture_requests += 1;
        request.counts.texture_sectors += u64::from(sectors);
        request.counts.filter_cycles += busy / TICKS;
    }
}
