//! Global and local accesses, which go through L1. It writes through, and keeps what is written.

use super::coalescer::LineSectors;
use super::misses::MissQueue;
use super::{ComputeUnit, Lsu, LsuRequest};
use crate::cache::CacheLine;
use crate::memory::{CachePolicy, L2Request, RequestKind};
use crate::time::Cycle;

impl Lsu {
    /// Waits for the SM's earlier writes and for a round trip, and drops what L1 may hold that is stale.
    pub fn fence(&mut self, unit: usize, now: Cycle, launch: usize) -> u64 {
        self.clear_l1(unit);
        let wanted = LineSectors { line: 0, sectors: 0 };
        self.misses.push(l2_request(wanted, RequestKind::Fence, now.max(self.compute_units[unit].tags_free), launch))
    }

    /// Gives the cycle of the first lookup.
    #[inline(always)]
    pub(super) fn use_stages(&mut self, request: &mut LsuRequest, wavefronts: u32, lookups: u32) -> Cycle {
        let ComputeUnit { tags_free, banks_free: [banks_free, _], .. } =
            &mut self.compute_units[request.path.compute_unit];
        let start = (*tags_free).max(request.now);
        (*tags_free, *banks_free) = (start + Cycle::from(lookups), (*banks_free).max(start) + Cycle::from(wavefronts));
        request.counts.tag_wavefronts += u64::from(lookups);
        request.counts.data_wavefronts += u64::from(wavefronts);
        let last = (*banks_free).max(*tags_free) - 1;
        request.end_after(wavefronts, last, request.gpu.l1.latency_cycles);
        start
    }

    /// Atomics bypass it.
    #[inline(always)]
    pub(super) fn through_l1(
        &mut self,
        request: &mut LsuRequest,
        time: Cycle,
        wanted: LineSectors,
        kind: RequestKind,
        policy: CachePolicy,
    ) {
        if policy == CachePolicy::Cached && matches!(kind, RequestKind::Read | RequestKind::Write) {
            let line = self.compute_units[request.path.compute_unit].l1.line(wanted.line);
            request.counts.l1_hits += u64::from((wanted.sectors & line.valid()).count_ones());
            if kind == RequestKind::Read {
                return read_line(line, wanted, time, &mut self.misses, request);
            }
            line.add(wanted.sectors, 0);
        }
        let number = self.misses.push(L2Request { policy, ..l2_request(wanted, kind, time, request.launch.slot) });
        if matches!(kind, RequestKind::Read | RequestKind::Atomic { returns: true, .. }) || request.path.awaits_writes {
            request.awaited.push(number);
        }
    }
}

/// Makes a request wait for the sectors that a cache's line lacks, or has on their way.
#[inline(always)]
pub fn read_line(
    line: &mut CacheLine,
    wanted: LineSectors,
    time: Cycle,
    misses: &mut MissQueue,
    request: &mut LsuRequest,
) {
    // A line keeps the number of its last miss, which stands for all its sectors on their way.
    if line.marked() != 0 {
        match misses.answer(line.stamp) {
            Some(answer) if answer <= time => line.unmark(),
            _ if line.marked() & wanted.sectors == 0 => {}
            Some(answer) => request.ready = request.ready.max(answer),
            None => request.awaited.push(line.stamp),
        }
    }
    let missing = wanted.sectors & !line.valid();
    if missing != 0 {
        line.stamp = misses.push(l2_request(
            LineSectors { sectors: missing, ..wanted },
            RequestKind::Read,
            time,
            request.launch.slot,
        ));
        line.add(missing, missing);
        request.awaited.push(line.stamp);
    }
}

#[inline(always)]
pub fn l2_request(
    LineSectors { line, sectors }: LineSectors,
    kind: RequestKind,
    time: Cycle,
    launch: usize,
) -> L2Request {
    L2Request { time, line, sectors, kind, launch: launch as u16, queued: 0, policy: CachePolicy::Cached }
}
