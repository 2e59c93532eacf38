//! Textures' samples and bulk copies, which have ranges of bytes in place of an address for each lane.

use softwarp_arch::Gpu;
use softwarp_ir::{Action, Space};
use softwarp_memory::event::AccessEvent;

use super::banks::WORD_BYTES;
use super::footprint::is_on_floats;
use super::{Lsu, LsuRequest, l2_request};
use crate::memory::{CachePolicy, RequestKind};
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
        let action = match ranges.reduction {
            _ if !kind.writes.includes(Space::Global) => Action::Read,
            Some(_) => Action::Atomic,
            None => Action::Write,
        };
        self.count_ranges(request, action);
        if let Some(op) = ranges.reduction.filter(|_| action == Action::Atomic) {
            for &wanted in &self.coalescer.lines {
                let kind = RequestKind::Atomic { turns: 1, float: is_on_floats(op), returns: false };
                self.misses.push(l2_request(wanted, kind, request.now, request.launch.slot));
            }
        } else {
            let policy = if ranges.has_tensor_map { CachePolicy::Tensor } else { CachePolicy::Bulk };
            self.all_through_l1(request, request.now, action, policy);
        }
        // A copy to global memory has read its source once its last request has left the SM.
        if action != Action::Read {
            let (time, making_room) = self.misses.last_departure(request.now);
            request.ready = request.ready.max(time);
            request.awaited.extend(making_room);
        }
    }

    fn all_through_l1(&mut self, request: &mut LsuRequest, time: Cycle, action: Action, policy: CachePolicy) {
        for at in 0..self.coalescer.lines.len() {
            self.through_l1(request, time, self.coalescer.lines[at], RequestKind::of(action), policy);
        }
    }

    /// The sectors in the coalescer. No pattern of lanes wastes any.
    fn count_ranges(&self, request: &mut LsuRequest, action: Action) {
        let sectors = self.coalescer.sectors();
        if sectors > 0 {
            request.accesses[softwarp_report::Space::Global as usize].count((action, 0), (sectors, sectors), || None);
        }
    }

    fn samples(&mut self, request: &mut LsuRequest, samples: u32) {
        let (pipe, sectors) = (&request.gpu.pipes.texture, self.coalescer.sectors());
        let wavefronts = (sectors << self.coalescer.sector_bits).div_ceil(self.design.l1_banks * WORD_BYTES);
        let lookups = self.coalescer.tag_wavefronts(request.gpu.l1.tag_banks, self.design.hashes_tag_banks);
        let start = self.use_stages(request, wavefronts.max(1), lookups);
        let hits = request.counts.l1_hits;
        self.all_through_l1(request, start, Action::Read, CachePolicy::Cached);
        request.counts.texture_hits += request.counts.l1_hits - hits;
        self.count_ranges(request, Action::Read);
        let busy = ticks_for(samples, pipe.lanes) * self.compute_units.len() as u64;
        let waited = self.compute_units[request.path.compute_unit].texture_filter.serve(start * TICKS, busy);
        request.ready = request.ready.max(start + (waited + busy) / TICKS) + Cycle::from(pipe.latency_cycles);
        request.counts.l1_sectors += u64::from(sectors);
        request.counts.texture_requests += 1;
        request.counts.texture_sectors += u64::from(sectors);
        request.counts.filter_cycles += busy / TICKS;
    }
}
