//! An SM's memory pipeline, which its sub-cores share.
//!
//! Instructions go through it in order. Global and local ones have their lines looked up in L1's
//! tags, and all then take their passes over the banks. The two stages overlap.

mod banks;
mod coalescer;
mod constant;
mod global;
mod memo;
mod misses;
mod scalar;
mod trail;
mod unit;

use smallvec::SmallVec;
use softwarp_arch::Gpu;
use softwarp_exec::stepping::Footprint;
use softwarp_exec::{Action, Bits};
use softwarp_report::{self as report, Space};

use crate::cache::Cache;
use crate::code::Op;
use crate::launch::TimedLaunch;
use crate::picture::Notes;
use crate::tally::{AccessTally, SPACES, SmCounts, Tally};
use crate::time::Cycle;
use banks::Sharing;
use coalescer::Coalescer;
use constant::ConstantCache;
pub use memo::Memo;
use misses::Misses;
use unit::{Design, Unit};

/// The numbers of requests to L2.
pub type Awaited = SmallVec<[u64; 8]>;

pub struct Lsu {
    pub misses: Misses,
    pub constants: ConstantCache,
    /// What AMD's scalar loads have read of global memory.
    scalars: Cache,
    units: Box<[Unit]>,
    design: Design,
    coalescer: Coalescer,
    constants_free: Cycle,
}

/// One instruction on its way through.
pub struct Job<'a> {
    pub gpu: &'a Gpu,
    pub launch: &'a TimedLaunch,
    pub now: Cycle,
    /// The warp's compute unit.
    unit: usize,
    /// Where the warp's local memory starts.
    pub local_memory: u64,
    pub counts: &'a mut SmCounts,
    pub accesses: &'a mut [AccessTally; SPACES.len()],
    pub memo: &'a mut Memo,
    pub notes: &'a mut Notes,
    /// When its result is there, once the requests in `awaited` have been answered too.
    pub ready: Cycle,
    pub awaited: Awaited,
    /// Its warp counts writes until they are done.
    pub awaits_writes: bool,
}

impl<'a> Job<'a> {
    /// `place` is the warp's number among all the GPU's slots.
    #[inline(always)]
    pub fn new(
        gpu: &'a Gpu,
        launch: &'a TimedLaunch,
        (unit, place): (usize, u64),
        op: &Op,
        now: Cycle,
        tally: &'a mut Tally,
    ) -> Self {
        Self {
            gpu,
            launch,
            now,
            unit,
            local_memory: launch.local_memory(place),
            counts: &mut tally.sm,
            accesses: &mut tally.accesses[op.access as usize],
            memo: &mut tally.memos[op.access as usize],
            notes: &mut tally.notes,
            ready: now + 1,
            awaited: Awaited::new(),
            awaits_writes: false,
        }
    }

    /// What the offsets of an access to constants or parameters count from.
    #[inline(always)]
    fn constant_base(&self, footprint: &Footprint) -> u64 {
        if footprint.access.space == softwarp_ir::Space::Constant { self.launch.constants } else { self.launch.params }
    }

    /// `stride` is asked only of a request that is as wasteful as any before.
    #[inline(always)]
    fn count(
        &mut self,
        space: Space,
        kind: (Action, u32),
        (transactions, ideal): (u32, u32),
        stride: impl FnOnce() -> Option<i64>,
    ) {
        let (tally, waste) = (&mut self.accesses[space as usize], transactions.saturating_sub(ideal));
        let action = match kind.0 {
            Action::Read => report::Action::Load,
            Action::Write => report::Action::Store,
            Action::Atomic => report::Action::Atomic,
        };
        tally.kind = Some((action, kind.1));
        tally.counts.requests += 1;
        tally.counts.transactions += u64::from(transactions);
        tally.counts.ideal_transactions += u64::from(transactions - waste);
        if waste > 0 && waste >= tally.worst.0 {
            tally.worst = tally.worst.max((waste, stride()));
        }
    }
}

impl Lsu {
    pub fn new(gpu: &Gpu, l2_cycles: Cycle) -> Self {
        Self {
            misses: Misses::new(gpu),
            constants: ConstantCache::new(gpu, l2_cycles),
            scalars: Cache::new(gpu.constant_cache.bytes, gpu.l1.line_bytes, constant::WAYS),
            units: (0..gpu.compute_units()).map(|_| Unit::new(gpu)).collect(),
            design: Design::of(gpu),
            coalescer: Coalescer::new(gpu.l1.line_bytes, gpu.l1.sector_bytes),
            constants_free: 0,
        }
    }

    /// Empties the caches, as a launch does, and gives L1 what shared memory leaves.
    pub fn reset(&mut self, gpu: &Gpu, carveout_bytes: u32) {
        let bytes = self.design.l1_bytes(gpu, carveout_bytes);
        self.units.iter_mut().for_each(|unit| unit.l1.resize(bytes, gpu.l1.line_bytes));
        self.constants.clear();
        self.scalars.clear();
    }

    pub fn clear_l1(&mut self, unit: usize) {
        self.units[unit].l1.clear();
    }

    /// When the last instruction so far leaves the pipeline's queue, or that of LDS.
    #[inline(always)]
    pub fn drained(&self, unit: usize, lds: bool) -> Cycle {
        let unit = &self.units[unit];
        if lds { unit.banks_free[1] } else { unit.tags_free.max(unit.banks_free[0]) }
    }

    /// Gives the last cycle of its passes.
    #[inline(always)]
    pub fn use_shared_banks(&mut self, unit: usize, from: Cycle, passes: u32, counts: &mut SmCounts) -> Cycle {
        let Design { has_lds, bank_cycles, .. } = self.design;
        let (free, cycles) =
            (&mut self.units[unit].banks_free[usize::from(has_lds)], Cycle::from(passes * bank_cycles));
        *free = (*free).max(from) + cycles;
        *(if has_lds { &mut counts.lds_cycles } else { &mut counts.data_wavefronts }) += cycles;
        *free - 1
    }

    #[inline(always)]
    pub fn access(&mut self, job: &mut Job, footprint: &Footprint) {
        if footprint.shared != 0 {
            self.shared(job, footprint);
        }
        if footprint.global != 0 {
            self.global(job, footprint);
        }
        if footprint.local != 0 {
            let bytes = footprint.access.bytes.into();
            self.local(job, (footprint.action, bytes), footprint.local, |lane| footprint.addresses[lane]);
        }
        if footprint.constant != 0 {
            self.constant(job, footprint);
        }
        if let Some(trail) = &footprint.trail {
            self.trail(job, footprint.action, trail);
        }
    }

    #[inline(always)]
    fn shared(&mut self, job: &mut Job, footprint: &Footprint) {
        let (described, lanes, bytes) = (&job.gpu.shared, footprint.shared, footprint.access.bytes.into());
        let (addresses, atomic) = (&footprint.addresses[..], footprint.action == Action::Atomic);
        let sharing = match footprint.action {
            Action::Atomic => Sharing::None,
            _ if self.design.caches_are_for_textures => Sharing::Broadcast,
            _ if !self.design.has_lds => Sharing::BroadcastAndPairs,
            Action::Read => Sharing::BroadcastAcrossQuads,
            Action::Write => Sharing::Broadcast,
        };
        let known = job.memo.recalls(addresses, lanes, banks::WORD_BYTES.into(), true);
        if !known {
            job.memo.passes = banks::passes(addresses, lanes, bytes, described.banks, sharing);
        }
        let passes = job.memo.passes;
        // An atomic's write follows its read.
        let last = self.use_shared_banks(job.unit, job.now, passes.taken + u32::from(atomic), job.counts);
        let latency = described.latency_cycles + if atomic { described.atomic_cycles } else { 0 };
        job.ready = job.ready.max(last + Cycle::from(latency));
        job.count(Space::Shared, (footprint.action, bytes), (passes.taken, passes.ideal), || {
            (!known).then(|| stride(addresses, lanes))?
        });
        if atomic && passes.taken > passes.ideal {
            let repeats = lanes.count_ones() - distinct(addresses, lanes).count_ones();
            job.accesses[Space::Shared as usize].counts.collisions += u64::from(repeats);
        }
    }

    /// The cache serves one address at a time.
    #[inline(always)]
    fn constant(&mut self, job: &mut Job, footprint: &Footprint) {
        let (addresses, lanes) = (&footprint.addresses[..], footprint.constant);
        let base = job.constant_base(footprint);
        let (firsts, latency) = (distinct(addresses, lanes), Cycle::from(job.gpu.constant_cache.latency_cycles));
        for lane in Bits(firsts) {
            let turn = self.constants_free.max(job.now);
            self.constants_free = turn + 1;
            job.ready = job.ready.max(self.constants.read(base + addresses[lane], turn, job.counts) + latency);
        }
        let kind = (footprint.action, footprint.access.bytes.into());
        job.count(Space::Constant, kind, (firsts.count_ones(), 1), || stride(addresses, lanes));
    }
}

/// The first lane with each address.
#[inline(always)]
fn distinct(addresses: &[u64], lanes: u64) -> u64 {
    let (first, mut highest) = (lanes.trailing_zeros() as usize, None);
    if lanes == u64::from(u32::MAX)
        && addresses[..32].iter().fold(0, |any, address| any | address ^ addresses[first]) == 0
    {
        return 1;
    }
    Bits(lanes).fold(0, |firsts, lane| {
        let address = Some(addresses[lane]);
        let new = address > highest || Bits(firsts).all(|first| addresses[first] != addresses[lane]);
        highest = highest.max(address);
        firsts | u64::from(new) << lane
    })
}

/// The distance between the first two lanes' addresses, if most neighbours have it.
fn stride(addresses: &[u64], lanes: u64) -> Option<i64> {
    let mut steps = Bits(lanes).zip(Bits(lanes).skip(1)).map(|(a, b)| addresses[b].wrapping_sub(addresses[a]) as i64);
    let first = steps.next()?;
    (2 * (1 + steps.filter(|step| *step == first).count() as u32) >= lanes.count_ones()).then_some(first)
}
