//! What an access asks of the memory pipeline: its wavefronts, lines and sectors. None of that depends on time, so it
//! is worked out and counted when the access executes, and waits in its warp's log.

use softwarp_arch::{Gpu, MemoryDesign};
use softwarp_exec::Bits;
use softwarp_ir::{Action, AtomicOp, Caching, Order, Role, Scope, Type};
use softwarp_memory::event::{AccessEvent, LaneAccess, MAX_LANES};
use softwarp_memory::physical::PhysicalRegion;
use softwarp_report::Space;

use super::banks::{self, Broadcast, WORD_BYTES};
use super::coalescer::LineSectors;
use super::{AccessPattern, Coalescer, Lsu};
use crate::family::Family;
use crate::kernel::TimedOp;
use crate::launch::TimedLaunch;
use crate::log::{Log, Record};
use crate::memory::{CachePolicy, RequestKind};
use crate::tally::{AccessTally, SPACES, SmCounts, Tally};

pub struct Footprint<'a> {
    gpu: &'a Gpu,
    launch: &'a TimedLaunch,
    design: &'a MemoryDesign,
    /// The warp's number among all the GPU's slots.
    warp_slot: u64,
    pub counts: &'a mut SmCounts,
    pub accesses: &'a mut [AccessTally; SPACES.len()],
    pattern: &'a mut AccessPattern,
    coalescer: &'a mut Coalescer,
    pub log: &'a mut Log,
    /// Where in the log the access begins.
    start: usize,
}

impl<'a> Footprint<'a> {
    #[inline(always)]
    pub fn new(
        (gpu, launch): (&'a Gpu, &'a TimedLaunch),
        lsu: &'a mut Lsu,
        (warp_slot, log): (u64, &'a mut Log),
        op: &TimedOp,
        tally: &'a mut Tally,
    ) -> Self {
        Self {
            gpu,
            launch,
            design: &lsu.design,
            warp_slot,
            counts: &mut tally.sm,
            accesses: &mut tally.accesses[op.access as usize],
            pattern: &mut tally.patterns[op.access as usize],
            coalescer: &mut lsu.coalescer,
            start: log.len(),
            log,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, event: &AccessEvent, family: &impl Family) {
        self.start = self.log.len();
        if event.lanes.shared != 0 {
            self.shared(event, family);
        }
        if event.lanes.global != 0 {
            self.global(event, family);
        }
        if event.lanes.local != 0 {
            let bytes = event.lanes.access.bytes.into();
            self.local((event.kind.action, bytes), event.lanes.local, |lane| event.lanes.physical[lane]);
        }
        if event.lanes.constant != 0 {
            self.constant(event);
        }
        if !event.kind.is_by_lane() {
            self.push_part(Record::Ranges);
        }
        if self.log.len() == self.start {
            self.log.push(Record::NoLanes);
        }
    }

    #[inline(always)]
    fn push_part(&mut self, record: Record) {
        if self.log.len() > self.start {
            self.log.push(Record::Also);
        }
        self.log.push(record);
    }

    #[inline(always)]
    fn shared(&mut self, event: &AccessEvent, family: &impl Family) {
        let (described, lanes, bytes) = (&self.gpu.shared, event.lanes.shared, event.lanes.access.bytes.into());
        let (addresses, atomic) = (&event.lanes.physical[..], event.kind.action == Action::Atomic);
        let latency = described.latency_cycles + if atomic { described.atomic_cycles } else { 0 };
        // A warp's arrivals are one update, whatever its lanes. As on a card, they count as no access to shared memory.
        if matches!(event.lanes.access.role, Role::Mbarrier | Role::MbarrierAfterCopies) {
            return self.push_part(Record::Shared { wavefronts: 1, latency });
        }
        let (known, cost) = self.pattern.find(addresses, lanes, WORD_BYTES.into(), true);
        if !known {
            let broadcast = if atomic { Broadcast::None } else { family.broadcast(event.kind.action) };
            cost.wavefronts = banks::wavefronts(addresses, lanes, bytes, described.banks, broadcast);
        }
        let wavefronts = cost.wavefronts;
        // An atomic's write follows its read.
        self.push_part(Record::Shared { wavefronts: wavefronts.taken + u32::from(atomic), latency });
        let tally = &mut self.accesses[Space::Shared as usize];
        tally.count((event.kind.action, bytes), (wavefronts.taken, wavefronts.ideal), || {
            (!known).then(|| stride(addresses, lanes))?
        });
        if atomic && wavefronts.taken > wavefronts.ideal {
            tally.counts.collisions += u64::from(lanes.count_ones() - distinct(addresses, lanes).count_ones());
        }
    }

    /// The cache serves one address at a time.
    #[inline(always)]
    fn constant(&mut self, event: &AccessEvent) {
        let (addresses, lanes) = (&event.lanes.physical[..], event.lanes.constant);
        let (base, firsts) = (self.launch.constant_base(event.lanes.access.space), distinct(addresses, lanes));
        Bits(firsts).for_each(|lane| self.push_part(Record::Constant { address: base + addresses[lane] }));
        let kind = (event.kind.action, event.lanes.access.bytes.into());
        self.accesses[Space::Constant as usize].count(kind, (firsts.count_ones(), 1), || stride(addresses, lanes));
    }

    #[inline(always)]
    fn global(&mut self, event: &AccessEvent, family: &impl Family) {
        let LaneAccess { access, global: lanes, returns, physical: ref addresses, .. } = event.lanes;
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
        let (known, wavefronts, different) = if family.coalesce(self.coalescer, addresses, lanes, bytes, policy) {
            (false, 1, distinct(addresses, lanes).count_ones())
        } else {
            self.coalesce(addresses, lanes, bytes)
        };
        self.count_sectors(Space::Global, (action, bytes), lanes, || (!known).then(|| stride(addresses, lanes))?);
        match event.lanes.atomic {
            Some(op) => {
                self.accesses[Space::Global as usize].is_reduction =
                    !returns && !matches!(op, AtomicOp::Exchange | AtomicOp::CompareSwap);
                self.atomic(wavefronts, RequestKind::Atomic { turns: 1, float: is_on_floats(op), returns }, event)
            }
            None => {
                let lookups = self.push_lookups(wavefronts, RequestKind::of(action), policy);
                self.push_lines();
                if action == Action::Read {
                    self.counts.load_tag_wavefronts += u64::from(lookups);
                    self.counts.used_load_bytes += u64::from(different * bytes);
                } else {
                    self.counts.used_store_bytes += u64::from(different * bytes);
                }
            }
        }
        if returns && (coherent || action == Action::Atomic) {
            let region = PhysicalRegion::of(addresses[lanes.trailing_zeros() as usize]);
            self.counts.host_polls += u64::from(region == PhysicalRegion::Host);
        }
    }

    /// Leaves the lines in the coalescer. It says whether the pattern has come before, and gives its wavefronts and its
    /// number of different addresses.
    #[inline(always)]
    fn coalesce(&mut self, addresses: &[u64], lanes: u64, bytes: u32) -> (bool, u32, u32) {
        let coalescer = &mut *self.coalescer;
        let first_line = addresses[0] >> coalescer.line_bits;
        let moved = |wanted: &LineSectors, by: u64| LineSectors { line: wanted.line.wrapping_add(by), ..*wanted };
        let (known, pattern) = self.pattern.find(addresses, lanes, 1 << coalescer.line_bits, false);
        coalescer.clear();
        if known {
            coalescer.lines.extend(pattern.lines.iter().map(|wanted| moved(wanted, first_line)));
        } else {
            coalescer.add_lanes(addresses, lanes, bytes);
            pattern.wavefronts = banks::wavefronts(addresses, lanes, bytes, self.design.l1_banks, Broadcast::Words);
            let are_apart = coalescer.lines.len() as u32 == lanes.count_ones();
            pattern.addresses = if are_apart { lanes } else { distinct(addresses, lanes) }.count_ones();
            pattern.lines.clear();
            pattern.lines.extend(coalescer.lines.iter().map(|wanted| moved(wanted, first_line.wrapping_neg())));
        }
        (known, pattern.wavefronts.taken, pattern.addresses)
    }

    /// The lanes' words are interleaved, so the same offset in every lane is one contiguous range.
    pub fn local(&mut self, (action, bytes): (Action, u32), lanes: u64, offset: impl Fn(usize) -> u64) {
        let (row_bytes, word_bytes) = (u64::from(self.launch.lanes) * u64::from(WORD_BYTES), u64::from(WORD_BYTES));
        let (words, base, mut addresses) =
            (bytes.div_ceil(WORD_BYTES), self.launch.local_memory(self.warp_slot), [0; MAX_LANES]);
        self.coalescer.clear();
        for word in 0..u64::from(words) {
            for lane in Bits(lanes) {
                addresses[lane] = base + (offset(lane) / word_bytes + word) * row_bytes + lane as u64 * word_bytes;
            }
            self.coalescer.add_lanes(&addresses, lanes, WORD_BYTES);
        }
        self.count_sectors(Space::Local, (action, bytes), lanes, || None);
        let policy = if self.design.has_data_cache { CachePolicy::Cached } else { CachePolicy::Uncached };
        self.push_lookups(words, RequestKind::of(action), policy);
        self.push_lines();
    }

    /// For the lines in the coalescer. It gives the cycles that their lookups take.
    #[inline(always)]
    fn push_lookups(&mut self, wavefronts: u32, kind: RequestKind, policy: CachePolicy) -> u32 {
        let lookups = self.coalescer.tag_wavefronts(self.gpu.l1.tag_banks, self.design.hashes_tag_banks);
        let (lines, wavefronts) = (self.coalescer.lines.len() as u32, wavefronts as u16);
        self.push_part(Record::Lookups { lines, lookups, wavefronts, kind, policy });
        lookups
    }

    #[inline(always)]
    fn push_lines(&mut self) {
        for &LineSectors { line, sectors } in &self.coalescer.lines {
            self.log.push(Record::Line { line, sectors, turns: 1 });
        }
    }

    #[inline(always)]
    fn count_sectors(&mut self, space: Space, kind: (Action, u32), lanes: u64, stride: impl FnOnce() -> Option<i64>) {
        let sectors = self.coalescer.sectors();
        let lane_bytes = if space == Space::Local { kind.1.max(WORD_BYTES) } else { kind.1 };
        let ideal = (lanes.count_ones() * lane_bytes).div_ceil(1 << self.coalescer.sector_bits);
        self.counts.l1_sectors += u64::from(sectors);
        self.accesses[space as usize].count(kind, (sectors, ideal), stride);
    }

    /// L2 updates a sector's words together, and one word's lanes in turn.
    fn atomic(&mut self, wavefronts: u32, kind: RequestKind, event: &AccessEvent) {
        let LaneAccess { global: lanes, physical: ref addresses, .. } = event.lanes;
        let firsts = distinct(addresses, lanes);
        self.accesses[Space::Global as usize].counts.collisions += u64::from((lanes ^ firsts).count_ones());
        self.push_lookups(wavefronts, kind, CachePolicy::Cached);
        for &LineSectors { line, sectors } in &self.coalescer.lines {
            let in_line = Bits(firsts).filter(|first| addresses[*first] >> self.coalescer.line_bits == line);
            let repeats =
                |first: usize| Bits(lanes ^ firsts).filter(|lane| addresses[*lane] == addresses[first]).count();
            let most_repeats = if lanes == firsts { 0 } else { in_line.map(repeats).max().unwrap_or(0) };
            self.log.push(Record::Line { line, sectors, turns: 1 + most_repeats as u8 });
        }
    }
}

pub fn is_on_floats(op: AtomicOp) -> bool {
    matches!(op, AtomicOp::Add(Type::Float(_)) | AtomicOp::Min(Type::Float(_)) | AtomicOp::Max(Type::Float(_)))
}

/// The first lane with each address.
#[inline(always)]
fn distinct(addresses: &[u64], lanes: u64) -> u64 {
    let first = lanes.trailing_zeros() as usize;
    if lanes == u64::from(u32::MAX)
        && addresses[..32].iter().fold(0, |any, address| any | address ^ addresses[first]) == 0
    {
        return 1;
    }
    banks::distinct(|lane| addresses[lane], lanes)
}

/// The distance between the first two lanes' addresses, if most neighbours have it.
fn stride(addresses: &[u64], lanes: u64) -> Option<i64> {
    let mut steps = Bits(lanes).zip(Bits(lanes).skip(1)).map(|(a, b)| addresses[b].wrapping_sub(addresses[a]) as i64);
    let first = steps.next()?;
    (2 * (1 + steps.filter(|step| *step == first).count() as u32) >= lanes.count_ones()).then_some(first)
}

#[test]
fn the_first_lane_of_each_address_is_distinct() {
    for (seed, values) in [(1, 1), (2, 5), (3, 40), (4, 1 << 20)] {
        let addresses = Vec::from_iter((0..64).map(|lane| 4 * crate::hash::scatter(64 * seed + lane, values) as u64));
        for lanes in [u64::MAX, u32::MAX.into(), 0x5a5a_0ff0_1234] {
            let is_first =
                |lane: &usize| Bits(lanes).find(|other| addresses[*other] == addresses[*lane]) == Some(*lane);
            assert!(Bits(distinct(&addresses, lanes)).eq(Bits(lanes).filter(is_first)));
        }
    }
}
