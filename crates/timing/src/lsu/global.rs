//! Global and local accesses, which go through L1. It writes through, and keeps what is written.

use softwarp_exec::stepping::{Footprint, MAX_LANES};
use softwarp_exec::{Action, Bits};
use softwarp_ir::{AtomicOp, Caching, Order, Scope, Type};
use softwarp_memory::physical::Region;
use softwarp_report::Space;

use super::banks::{self, Sharing, WORD_BYTES};
use super::coalescer::Piece;
use super::misses::Misses;
use super::unit::Unit;
use super::{Job, Lsu, distinct, stride};
use crate::cache::Line;
use crate::memory::{Kind, Request, Route};
use crate::time::Cycle;

impl Lsu {
    #[inline(always)]
    pub(super) fn global(&mut self, job: &mut Job, footprint: &Footprint) {
        let Footprint { action, access, global: lanes, ref addresses, .. } = *footprint;
        let bytes = access.bytes.into();
        let coherent = access.order == Order::Volatile || access.order != Order::Weak && access.scope != Scope::Block;
        let route = match access.caching {
            Caching::ReadOnly if !coherent => Route::Cached,
            _ if self.design.caches_are_for_textures => Route::Direct,
            Caching::SkipL1 | Caching::Uncached => Route::ToL2,
            _ if coherent => Route::ToL2,
            _ => Route::Cached,
        };
        let (known, passes) = if route == Route::Direct && self.design.strict_coalescing {
            self.coalescer.clear();
            self.coalescer.add_half_warps(addresses, lanes, bytes);
            (false, 1)
        } else {
            (self.coalesce(job, addresses, lanes, bytes), job.memo.passes.taken)
        };
        let (start, lookups) = self.use_stages(job, passes);
        self.count_sectors(job, Space::Global, (action, bytes), lanes, || {
            (!known).then(|| stride(addresses, lanes))?
        });
        match footprint.atomic {
            Some(op) => self.atomic(job, start, footprint, op),
            None => self.through_l1(job, start, action, route),
        }
        if action == Action::Read {
            job.counts.load_tag_wavefronts += u64::from(lookups);
        }
        if footprint.returns && (coherent || action == Action::Atomic) {
            let region = Region::of(addresses[lanes.trailing_zeros() as usize]);
            job.counts.host_polls += u64::from(region == Region::Host);
        }
    }

    /// Leaves the pieces in the coalescer and the passes in the memo, and says whether that knew them.
    #[inline(always)]
    fn coalesce(&mut self, job: &mut Job, addresses: &[u64], lanes: u64, bytes: u32) -> bool {
        let (coalescer, memo) = (&mut self.coalescer, &mut *job.memo);
        let first_line = addresses[0] >> coalescer.line_bits;
        let moved = |piece: &Piece, by: u64| Piece { line: piece.line.wrapping_add(by), ..*piece };
        let known = memo.recalls(addresses, lanes, 1 << coalescer.line_bits, false);
        coalescer.clear();
        if known {
            coalescer.pieces.extend(memo.pieces.iter().map(|piece| moved(piece, first_line)));
        } else {
            coalescer.add_lanes(addresses, lanes, bytes);
            memo.passes = banks::passes(addresses, lanes, bytes, self.design.l1_banks, Sharing::Broadcast);
            memo.pieces.clear();
            memo.pieces.extend(coalescer.pieces.iter().map(|piece| moved(piece, first_line.wrapping_neg())));
        }
        known
    }

    /// The lanes' words are interleaved, so the same offset in every lane is one stretch of memory.
    pub fn local(&mut self, job: &mut Job, (action, bytes): (Action, u32), lanes: u64, offset: impl Fn(usize) -> u64) {
        let (row_bytes, word_bytes) =
            (u64::from(job.gpu.wave_size(job.launch.demand)) * u64::from(WORD_BYTES), u64::from(WORD_BYTES));
        let (words, mut addresses) = (bytes.div_ceil(WORD_BYTES), [0; MAX_LANES]);
        self.coalescer.clear();
        for word in 0..u64::from(words) {
            for lane in Bits(lanes) {
                addresses[lane] =
                    job.local_memory + (offset(lane) / word_bytes + word) * row_bytes + lane as u64 * word_bytes;
            }
            self.coalescer.add_lanes(&addresses, lanes, WORD_BYTES);
        }
        let (start, _) = self.use_stages(job, words);
        self.count_sectors(job, Space::Local, (action, bytes), lanes, || None);
        let route = if self.design.caches_are_for_textures { Route::Direct } else { Route::Cached };
        self.through_l1(job, start, action, route);
    }

    /// Waits for the SM's earlier writes and for a round trip, and drops what L1 may hold that is stale.
    pub fn fence(&mut self, unit: usize, now: Cycle, launch: usize) -> u64 {
        self.clear_l1(unit);
        let piece = Piece { line: 0, sectors: 0 };
        self.misses.push(request(piece, Kind::Fence, now.max(self.units[unit].tags_free), launch))
    }

    /// Gives the cycle of the first lookup, and how many cycles the lookups take.
    #[inline(always)]
    pub(super) fn use_stages(&mut self, job: &mut Job, passes: u32) -> (Cycle, u32) {
        let Unit { tags_free, banks_free: [banks_free, _], .. } = &mut self.units[job.unit];
        let lookups = self.coalescer.tag_passes(job.gpu.l1.tag_banks, !self.design.has_lds);
        let start = (*tags_free).max(job.now);
        (*tags_free, *banks_free) = (start + Cycle::from(lookups), (*banks_free).max(start) + Cycle::from(passes));
        job.counts.tag_wavefronts += u64::from(lookups);
        job.counts.data_wavefronts += u64::from(passes);
        let last = (*banks_free).max(*tags_free) - 1;
        job.ready = job.ready.max(last + Cycle::from(job.gpu.l1.latency_cycles));
        (start, lookups)
    }

    #[inline(always)]
    fn count_sectors(
        &self,
        job: &mut Job,
        space: Space,
        kind: (Action, u32),
        lanes: u64,
        stride: impl FnOnce() -> Option<i64>,
    ) {
        let sectors = self.coalescer.sectors();
        let lane_bytes = if space == Space::Local { kind.1.max(WORD_BYTES) } else { kind.1 };
        let ideal = (lanes.count_ones() * lane_bytes).div_ceil(1 << self.coalescer.sector_bits);
        job.counts.l1_sectors += u64::from(sectors);
        job.count(space, kind, (sectors, ideal), stride);
    }

    #[inline(always)]
    pub(super) fn through_l1(&mut self, job: &mut Job, time: Cycle, action: Action, route: Route) {
        let (l1, kind) = (&mut self.units[job.unit].l1, if action == Action::Read { Kind::Read } else { Kind::Write });
        for &piece in &self.coalescer.pieces {
            if route == Route::Cached {
                let line = l1.line(piece.line);
                job.counts.l1_hits += u64::from((piece.sectors & line.valid()).count_ones());
                if action == Action::Read {
                    read_line(line, piece, time, &mut self.misses, job);
                    continue;
                }
                line.add(piece.sectors, 0);
            }
            let number = self.misses.push(Request { route, ..request(piece, kind, time, job.launch.slot) });
            if action == Action::Read || job.awaits_writes {
                job.awaited.push(number);
            }
        }
    }

    /// L2 updates a sector's words together, and one word's lanes in turn.
    fn atomic(&mut self, job: &mut Job, time: Cycle, footprint: &Footprint, op: AtomicOp) {
        let Footprint { global: lanes, returns, ref addresses, .. } = *footprint;
        let float =
            matches!(op, AtomicOp::Add(Type::Float(_)) | AtomicOp::Min(Type::Float(_)) | AtomicOp::Max(Type::Float(_)));
        let firsts = distinct(addresses, lanes);
        job.accesses[Space::Global as usize].counts.collisions += u64::from((lanes ^ firsts).count_ones());
        for &piece in &self.coalescer.pieces {
            let in_line = Bits(firsts).filter(|first| addresses[*first] >> self.coalescer.line_bits == piece.line);
            let repeats =
                |first: usize| Bits(lanes ^ firsts).filter(|lane| addresses[*lane] == addresses[first]).count();
            let most_repeats = if lanes == firsts { 0 } else { in_line.map(repeats).max().unwrap_or(0) };
            let turns = (piece.sectors.count_ones() as usize + most_repeats) as u8;
            let number =
                self.misses.push(request(piece, Kind::Atomic { turns, float, returns }, time, job.launch.slot));
            job.awaited.extend((returns || job.awaits_writes).then_some(number));
        }
    }
}

/// Makes a job wait for the sectors that a cache's line lacks, or has on their way.
#[inline(always)]
pub(super) fn read_line(line: &mut Line, piece: Piece, time: Cycle, misses: &mut Misses, job: &mut Job) {
    // A line keeps the number of its last miss, which stands for all its sectors on their way.
    if line.marked() != 0 {
        match misses.answer(line.stamp) {
            Some(answer) if answer <= time => line.unmark(),
            _ if line.marked() & piece.sectors == 0 => {}
            Some(answer) => job.ready = job.ready.max(answer),
            None => job.awaited.push(line.stamp),
        }
    }
    let missing = piece.sectors & !line.valid();
    if missing != 0 {
        line.stamp = misses.push(request(Piece { sectors: missing, ..piece }, Kind::Read, time, job.launch.slot));
        line.add(missing, missing);
        job.awaited.push(line.stamp);
    }
}

#[inline(always)]
pub(super) fn request(Piece { line, sectors }: Piece, kind: Kind, time: Cycle, launch: usize) -> Request {
    Request { time, line, sectors, kind, launch: launch as u16, queued: 0, route: Route::Cached }
}
