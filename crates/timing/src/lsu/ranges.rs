//! Textures' samples and bulk copies, which have ranges of bytes in place of an address for each lane.

use softwarp_arch::Gpu;
use softwarp_ir::{Action, Space};
use softwarp_memory::event::AccessEvent;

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
    pub(super) fn ranges(&mut self, request: &mut LsuRequest, AccessEvent { kind, ranges, .. }: &AccessEvent) {
        self.coalescer.clear();
        for range in ranges.list.iter().filter(|range| range.space == Space::Global) {
            self.coalescer.add_range(range.physical, range.bytes as u32);
        }
        if ranges.filtered_samples > 0 {
            return self.samples(request, ranges.filtered_samples);
        }
        let last = self.stream_shared(
            request.gpu,
            request.path.compute_unit,
            request.now,
            ranges.shared_bytes,
            request.counts,
        );
        request.ready = request.ready.max(last + Cycle::from(request.gpu.shared.latency_cycles));
        // A reduction into global memory is timed as a write.
        let action = if kind.writes.includes(Space::Global) { Action::Write } else { Action::Read };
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
