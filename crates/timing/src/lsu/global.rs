//! Global and local accesses, which go through L1. It writes through, and keeps what is written.

use softwarp_exec::Bits;
use softwarp_ir::{Action, AtomicOp, Caching, Order, Scope, Type};
use softwarp_memory::event::{AccessEvent, LaneAccess, MAX_LANES};
use softwarp_memory::physical::PhysicalRegion;
use softwarp_report::Space;

use super::banks::{self, Broadcast, WORD_BYTES};
use super::coalescer::LineSectors;
use super::misses::MissQueue;
use super::{ComputeUnit, Lsu, LsuRequest, distinct, stride};
use crate::cache::CacheLine;
use crate::family::Family;
use crate::memory::{CachePolicy, L2Request, RequestKind};
use crate::time::Cycle;

impl Lsu {
    #[inline(always)]
    pub(super) fn global(&mut self, request: &mut LsuRequest, event: &AccessEvent, family: &impl Family) {
        let LaneAccess { access, global: lanes, physical: ref addresses, .. } = event.lanes;
        let (action, bytes) = (event.kind.action, access.bytes.into());
        let coherent = access.order == Order::Volatile || access.order != Order::Weak && access.scope != Scope::Block;
        let policy = match access.caching {
            Caching::ReadOnly if !coherent => CachePolicy::Cached,
            _ if !self.design.has_data_cache => CachePolicy::Uncached,
            Caching::Global | Caching::Uncached => CachePolicy::Coherent,
            _ if coherent => CachePolicy::Coherent,
            Caching::SkipL1 => CachePolicy::BypassL1,
            _ => CachePolicy::Cached,
        };
        let (known, wavefronts) = if family.coalesce(&mut self.coalescer, addresses, lanes, bytes, policy) {
            (false, 1)
        } else {
            (self.coalesce(request, addresses, lanes, bytes), request.pattern.wavefronts.taken)
        };
        let (start, lookups) = self.use_stages(request, wavefronts);
        self.count_sectors(request, Space::Global, (action, bytes), lanes, || {
            (!known).then(|| stride(addresses, lanes))?
        });
        match event.lanes.atomic {
            Some(op) => self.atomic(request, start, event, op),
            None => self.through_l1(request, start, action, policy),
        }
        if action == Action::Read {
            request.counts.load_tag_wavefronts += u64::from(lookups);
        }
        if event.lanes.returns && (coherent || action == Action::Atomic) {
            let region = PhysicalRegion::of(addresses[lanes.trailing_zeros() as usize]);
            request.counts.host_polls += u64::from(region == PhysicalRegion::Host);
        }
    }

    /// Leaves the lines in the coalescer and the wavefronts in the pattern, and says whether that has repeated.
    #[inline(always)]
    fn coalesce(&mut self, request: &mut LsuRequest, addresses: &[u64], lanes: u64, bytes: u32) -> bool {
        let (coalescer, pattern) = (&mut self.coalescer, &mut *request.pattern);
        let first_line = addresses[0] >> coalescer.line_bits;
        let moved = |wanted: &LineSectors, by: u64| LineSectors { line: wanted.line.wrapping_add(by), ..*wanted };
        let known = pattern.repeats(addresses, lanes, 1 << coalescer.line_bits, false);
        coalescer.clear();
        if known {
            coalescer.lines.extend(pattern.lines.iter().map(|wanted| moved(wanted, first_line)));
        } else {
            coalescer.add_lanes(addresses, lanes, bytes);
            pattern.wavefronts = banks::wavefronts(addresses, lanes, bytes, self.design.l1_banks, Broadcast::Words);
            pattern.lines.clear();
            pattern.lines.extend(coalescer.lines.iter().map(|wanted| moved(wanted, first_line.wrapping_neg())));
        }
        known
    }

    /// The lanes' words are interleaved, so the same offset in every lane is one contiguous range.
    pub fn local(
        &mut self,
        request: &mut LsuRequest,
        (action, bytes): (Action, u32),
        lanes: u64,
        offset: impl Fn(usize) -> u64,
    ) {
        let (row_bytes, word_bytes) = (u64::from(request.launch.lanes) * u64::from(WORD_BYTES), u64::from(WORD_BYTES));
        let (words, mut addresses) = (bytes.div_ceil(WORD_BYTES), [0; MAX_LANES]);
        self.coalescer.clear();
        for word in 0..u64::from(words) {
            for lane in Bits(lanes) {
                addresses[lane] =
                    request.local_memory + (offset(lane) / word_bytes + word) * row_bytes + lane as u64 * word_bytes;
            }
            self.coalescer.add_lanes(&addresses, lanes, WORD_BYTES);
        }
        let (start, _) = self.use_stages(request, words);
        self.count_sectors(request, Space::Local, (action, bytes), lanes, || None);
        let policy = if self.design.has_data_cache { CachePolicy::Cached } else { CachePolicy::Uncached };
        self.through_l1(request, start, action, policy);
    }

    /// Waits for the SM's earlier writes and for a round trip, and drops what L1 may hold that is stale.
    pub fn fence(&mut self, unit: usize, now: Cycle, launch: usize) -> u64 {
        self.clear_l1(unit);
        let wanted = LineSectors { line: 0, sectors: 0 };
        self.misses.push(l2_request(wanted, RequestKind::Fence, now.max(self.compute_units[unit].tags_free), launch))
    }

    /// Gives the cycle of the first lookup, and how many cycles the lookups take.
    #[inline(always)]
    pub(super) fn use_stages(&mut self, request: &mut LsuRequest, wavefronts: u32) -> (Cycle, u32) {
        let ComputeUnit { tags_free, banks_free: [banks_free, _], .. } =
            &mut self.compute_units[request.path.compute_unit];
        let lookups = self.coalescer.tag_wavefronts(request.gpu.l1.tag_banks, self.design.hashes_tag_banks);
        let start = (*tags_free).max(request.now);
        (*tags_free, *banks_free) = (start + Cycle::from(lookups), (*banks_free).max(start) + Cycle::from(wavefronts));
        request.counts.tag_wavefronts += u64::from(lookups);
        request.counts.data_wavefronts += u64::from(wavefronts);
        let last = (*banks_free).max(*tags_free) - 1;
        request.end_after(wavefronts, last, request.gpu.l1.latency_cycles);
        (start, lookups)
    }

    #[inline(always)]
    fn count_sectors(
        &self,
        request: &mut LsuRequest,
        space: Space,
        kind: (Action, u32),
        lanes: u64,
        stride: impl FnOnce() -> Option<i64>,
    ) {
        let sectors = self.coalescer.sectors();
        let lane_bytes = if space == Space::Local { kind.1.max(WORD_BYTES) } else { kind.1 };
        let ideal = (lanes.count_ones() * lane_bytes).div_ceil(1 << self.coalescer.sector_bits);
        request.counts.l1_sectors += u64::from(sectors);
        request.count(space, kind, (sectors, ideal), stride);
    }

    #[inline(always)]
    pub(super) fn through_l1(&mut self, request: &mut LsuRequest, time: Cycle, action: Action, policy: CachePolicy) {
        let (l1, kind) = (
            &mut self.compute_units[request.path.compute_unit].l1,
            if action == Action::Read { RequestKind::Read } else { RequestKind::Write },
        );
        for &wanted in &self.coalescer.lines {
            if policy == CachePolicy::Cached {
                let line = l1.line(wanted.line);
                request.counts.l1_hits += u64::from((wanted.sectors & line.valid()).count_ones());
                if action == Action::Read {
                    read_line(line, wanted, time, &mut self.misses, request);
                    continue;
                }
                line.add(wanted.sectors, 0);
            }
            let number = self.misses.push(L2Request { policy, ..l2_request(wanted, kind, time, request.launch.slot) });
            if action == Action::Read || request.path.awaits_writes {
                request.awaited.push(number);
            }
        }
    }

    /// L2 updates a sector's words together, and one word's lanes in turn.
    fn atomic(&mut self, request: &mut LsuRequest, time: Cycle, event: &AccessEvent, op: AtomicOp) {
        let LaneAccess { global: lanes, returns, physical: ref addresses, .. } = event.lanes;
        let float = is_on_floats(op);
        let firsts = distinct(addresses, lanes);
        request.accesses[Space::Global as usize].counts.collisions += u64::from((lanes ^ firsts).count_ones());
        for &wanted in &self.coalescer.lines {
            let in_line = Bits(firsts).filter(|first| addresses[*first] >> self.coalescer.line_bits == wanted.line);
            let repeats =
                |first: usize| Bits(lanes ^ firsts).filter(|lane| addresses[*lane] == addresses[first]).count();
            let most_repeats = if lanes == firsts { 0 } else { in_line.map(repeats).max().unwrap_or(0) };
            let turns = 1 + most_repeats as u8;
            let number = self.misses.push(l2_request(
                wanted,
                RequestKind::Atomic { turns, float, returns },
                time,
                request.launch.slot,
            ));
            request.awaited.extend((returns || request.path.awaits_writes).then_some(number));
        }
    }
}

pub fn is_on_floats(op: AtomicOp) -> bool {
    matches!(op, AtomicOp::Add(Type::Float(_)) | AtomicOp::Min(Type::Float(_)) | AtomicOp::Max(Type::Float(_)))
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
