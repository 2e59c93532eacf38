//! An SM's memory pipeline, or load/store unit, which its sub-cores share.
//!
//! Instructions go through it in order. Global and local ones have their lines looked up in L1's
//! tags, and all then take their wavefronts, the cycles in which the banks serve them. The two stages overlap.

mod banks;
mod coalescer;
mod constant;
mod global;
mod misses;
mod pattern;
mod ranges;
mod request;

use softwarp_arch::{Design, Gpu, MemoryDesign};
use softwarp_exec::Bits;
use softwarp_ir::{Action, Role};
use softwarp_memory::event::AccessEvent;
use softwarp_report::Space;

use crate::cache::Cache;
use crate::family::Family;
use crate::hash::spread;
use crate::tally::SmCounts;
use crate::time::{Cycle, Server};
pub use banks::Broadcast;
pub use coalescer::Coalescer;
pub use constant::CONSTANT_WAYS;
use constant::ConstantCache;
pub use global::{l2_request, read_line};
use misses::MissQueue;
pub use pattern::AccessPattern;
pub use request::{Awaited, LsuPath, LsuRequest};

pub struct Lsu {
    pub misses: MissQueue,
    pub constants: ConstantCache,
    /// When the constant cache can take its next address.
    pub constants_free: Cycle,
    pub coalescer: Coalescer,
    compute_units: Box<[ComputeUnit]>,
    design: MemoryDesign,
}

/// The parts of the pipeline that each compute unit has to itself.
struct ComputeUnit {
    l1: Cache,
    tags_free: Cycle,
    texture_filter: Server,
    /// Those of L1's data, and those of LDS.
    banks_free: [Cycle; 2],
}

impl Lsu {
    pub fn new(gpu: &Gpu, l2_cycles: Cycle) -> Self {
        let Design { compute_units, memory: design, .. } = gpu.design();
        let compute_unit = |_| ComputeUnit {
            l1: Cache::new(0, gpu.l1.line_bytes, gpu.l1.ways),
            tags_free: 0,
            texture_filter: Server::default(),
            banks_free: [0; 2],
        };
        Self {
            misses: MissQueue::new(gpu),
            constants: ConstantCache::new(gpu, l2_cycles),
            compute_units: (0..compute_units).map(compute_unit).collect(),
            design,
            coalescer: Coalescer::new(gpu.l1.line_bytes, gpu.l1.sector_bytes),
            constants_free: 0,
        }
    }

    /// Empties the caches, as a launch does, and gives L1 what shared memory leaves.
    pub fn reset(&mut self, gpu: &Gpu, carveout_bytes: u32) {
        let left = gpu.l1.bytes.saturating_sub(if self.design.carves_out_l1 { carveout_bytes } else { 0 });
        // Even the largest carve-out leaves a cache.
        let bytes = left - gpu.l1.reserved_bytes.min(left / 4);
        self.compute_units.iter_mut().for_each(|unit| unit.l1.resize(bytes, gpu.l1.line_bytes));
        self.constants.clear();
    }

    pub fn clear_l1(&mut self, unit: usize) {
        self.compute_units[unit].l1.clear();
    }

    /// When the last instruction so far leaves the pipeline's queue, or that of LDS.
    #[inline(always)]
    pub fn drained(&self, path: LsuPath) -> Cycle {
        let unit = &self.compute_units[path.compute_unit];
        if path.to_lds { unit.banks_free[1] } else { unit.tags_free.max(unit.banks_free[0]) }
    }

    /// Gives the last cycle of its wavefronts.
    #[inline(always)]
    pub fn use_shared_banks(&mut self, unit: usize, from: Cycle, wavefronts: u32, counts: &mut SmCounts) -> Cycle {
        let MemoryDesign { has_lds, bank_cycles, .. } = self.design;
        let (free, cycles) =
            (&mut self.compute_units[unit].banks_free[usize::from(has_lds)], Cycle::from(wavefronts * bank_cycles));
        *free = (*free).max(from) + cycles;
        *(if has_lds { &mut counts.lds_cycles } else { &mut counts.data_wavefronts }) += cycles;
        *free - 1
    }

    #[inline(always)]
    pub fn access(&mut self, request: &mut LsuRequest, event: &AccessEvent, family: &impl Family) {
        if event.lanes.shared != 0 {
            self.shared(request, event, family);
        }
        if event.lanes.global != 0 {
            self.global(request, event, family);
        }
        if event.lanes.local != 0 {
            let bytes = event.lanes.access.bytes.into();
            self.local(request, (event.kind.action, bytes), event.lanes.local, |lane| event.lanes.physical[lane]);
        }
        if event.lanes.constant != 0 {
            self.constant(request, event);
        }
        if !event.kind.is_by_lane() {
            self.ranges(request, event);
        }
    }

    #[inline(always)]
    fn shared(&mut self, request: &mut LsuRequest, event: &AccessEvent, family: &impl Family) {
        let (described, lanes, bytes) = (&request.gpu.shared, event.lanes.shared, event.lanes.access.bytes.into());
        let (addresses, atomic) = (&event.lanes.physical[..], event.kind.action == Action::Atomic);
        if matches!(event.lanes.access.role, Role::Mbarrier | Role::MbarrierAfterCopies) {
            return self.mbarrier(request, atomic);
        }
        let known = request.pattern.repeats(addresses, lanes, banks::WORD_BYTES.into(), true);
        if !known {
            let broadcast = if atomic { Broadcast::None } else { family.broadcast(event.kind.action) };
            request.pattern.wavefronts = banks::wavefronts(addresses, lanes, bytes, described.banks, broadcast);
        }
        let wavefronts = request.pattern.wavefronts;
        // An atomic's write follows its read.
        let last = self.use_shared_banks(
            request.path.compute_unit,
            request.now,
            wavefronts.taken + u32::from(atomic),
            request.counts,
        );
        let latency = described.latency_cycles + if atomic { described.atomic_cycles } else { 0 };
        request.end_after(wavefronts.taken + u32::from(atomic), last, latency);
        request.count(Space::Shared, (event.kind.action, bytes), (wavefronts.taken, wavefronts.ideal), || {
            (!known).then(|| stride(addresses, lanes))?
        });
        if atomic && wavefronts.taken > wavefronts.ideal {
            let repeats = lanes.count_ones() - distinct(addresses, lanes).count_ones();
            request.accesses[Space::Shared as usize].counts.collisions += u64::from(repeats);
        }
    }

    /// A warp's arrivals are one update, whatever its lanes. As on a card, they count as no access to shared memory.
    fn mbarrier(&mut self, request: &mut LsuRequest, updates: bool) {
        let last = self.use_shared_banks(request.path.compute_unit, request.now, 1, request.counts);
        let described = &request.gpu.shared;
        request.end_after(1, last, described.latency_cycles + if updates { described.atomic_cycles } else { 0 });
    }

    /// The cache serves one address at a time.
    #[inline(always)]
    fn constant(&mut self, request: &mut LsuRequest, event: &AccessEvent) {
        let (addresses, lanes) = (&event.lanes.physical[..], event.lanes.constant);
        let base = request.launch.constant_base(event.lanes.access.space);
        let (firsts, latency) = (distinct(addresses, lanes), Cycle::from(request.gpu.constant_cache.latency_cycles));
        for lane in Bits(firsts) {
            let turn = self.constants_free.max(request.now);
            self.constants_free = turn + 1;
            request.ready =
                request.ready.max(self.constants.read(base + addresses[lane], turn, request.counts) + latency);
        }
        let kind = (event.kind.action, event.lanes.access.bytes.into());
        request.count(Space::Constant, kind, (firsts.count_ones(), 1), || stride(addresses, lanes));
    }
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
    // Only addresses with the same hash are compared.
    let mut hashed = [0u64; 64];
    Bits(lanes).fold(0, |firsts, lane| {
        let alike = &mut hashed[spread(addresses[lane], 64)];
        let new = u64::from(Bits(*alike).all(|first| addresses[first] != addresses[lane])) << lane;
        *alike |= new;
        firsts | new
    })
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
