//! What the SMs share: the interconnect, L2, DRAM, and the link to the host.
//!
//! A request is answered as soon as it is seen, with the time at which its answer will arrive. That
//! is the latency of its path plus the longest of its waits: the parts on the path work as a
//! pipeline, so their queues do not add up.

mod arrays;
mod copies;
mod dram;
mod infinity;
mod l2;
mod link;

use softwarp_arch::Gpu;
use softwarp_memory::physical::PhysicalRegion;

pub use copies::{Endpoint, sustained_dram_rate};

use crate::tally::MemoryCounts;
use crate::time::{Clock, Cycle, Server, TICKS, Ticks, ticks_for};
use arrays::ArrayCaches;
use l2::L2;
use link::Link;

/// For some sectors of one line.
#[derive(Clone, Copy)]
pub struct L2Request {
    /// When it leaves its SM.
    pub time: Cycle,
    pub line: u64,
    /// How long it waits at the SM's own port.
    pub queued: Ticks,
    pub sectors: u8,
    pub kind: RequestKind,
    pub policy: CachePolicy,
    pub launch: u16,
}

/// The caches that a read or a write may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CachePolicy {
    Cached,
    BypassL1,
    /// On a GPU whose caches are only for textures.
    Uncached,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Read,
    Write,
    Atomic {
        /// How many updates follow each other.
        turns: u8,
        float: bool,
        returns: bool,
    },
    Fence,
}

pub struct MemorySystem {
    arrays: Option<ArrayCaches>,
    l2: L2,
    link: Link,
    copy_engines: [Server; 3],
    /// The ports into each cluster, and out of it.
    clusters: Vec<[Server; 2]>,
    cluster_sector: Ticks,
    /// By SM: when its last write or atomic is done.
    last_writes: Vec<Cycle>,
    /// Of a hit in L2, from the SM's issue.
    pub hit_cycles: Cycle,
    line_bits: u32,
    sector_bytes: u64,
}

impl MemorySystem {
    pub fn new(gpu: &Gpu, clock: Clock) -> Self {
        let l2 = L2::new(gpu, clock);
        Self {
            hit_cycles: Cycle::from(gpu.l1.latency_cycles) + (l2.latency + TICKS / 2) / TICKS,
            arrays: ArrayCaches::new(gpu),
            l2,
            link: Link::new(gpu, clock),
            copy_engines: Default::default(),
            clusters: vec![Default::default(); gpu.interconnect.clusters as usize],
            cluster_sector: ticks_for(gpu.l1.sector_bytes, gpu.interconnect.cluster_bytes_per_cycle),
            last_writes: vec![0; gpu.sm.count as usize],
            line_bits: gpu.l1.line_bytes.ilog2(),
            sector_bytes: gpu.l1.sector_bytes.into(),
        }
    }

    /// For when work comes to an idle GPU, so that its time does not depend on when it came.
    pub fn restart(&mut self, now: Cycle) {
        self.l2.dram.restart(now * TICKS);
    }

    /// No answer comes sooner after its request.
    pub fn least_cycles(&self) -> Cycle {
        self.arrays.as_ref().map_or(self.hit_cycles, |arrays| arrays.hit_cycles.min(self.hit_cycles))
    }

    /// Empties the caches that no write keeps up to date.
    pub fn begin_launch(&mut self) {
        self.arrays.iter_mut().for_each(ArrayCaches::clear_all);
    }

    /// Dirty lines are dropped at no cost, as Nsight Compute flushes them before a kernel begins.
    pub fn flush(&mut self) {
        self.l2.clear();
    }

    /// Brings the tags of requests that are about to be served into the host's cache, whose misses can overlap here.
    pub fn preload<'a>(&self, requests: impl Iterator<Item = (usize, &'a L2Request)>) {
        std::hint::black_box(requests.fold(0, |any, (sm, request)| any | self.l2.preload(sm, request.line)));
    }

    /// Gives when the answer reaches the SM. Requests have to come in the order of their times.
    #[inline(always)]
    pub fn serve(&mut self, sm: usize, request: &L2Request, counts: &mut MemoryCounts) -> Cycle {
        let cluster = sm % self.clusters.len();
        if request.kind == RequestKind::Fence {
            self.arrays.iter_mut().for_each(|arrays| arrays.clear(cluster));
            return request.time.max(self.last_writes[sm]) + self.hit_cycles;
        }
        let (now, sectors) = (request.time * TICKS, u64::from(request.sectors.count_ones()));
        let (address, writes) = (request.line << self.line_bits, request.kind != RequestKind::Read);
        let port = &mut self.clusters[cluster][usize::from(writes)];
        let queued = request.queued.max(port.serve(now, sectors * self.cluster_sector));
        if let Some(arrays) = &mut self.arrays
            && (request.kind, request.policy) == (RequestKind::Read, CachePolicy::Cached)
            && matches!(PhysicalRegion::of(address), PhysicalRegion::Device | PhysicalRegion::Reserved)
        {
            let miss = |counts: &mut _| {
                request.time + self.hit_cycles + self.l2.access(sm, now, request, queued, counts) / TICKS
            };
            return arrays.read(cluster, request, queued / TICKS, counts, miss);
        }
        let delay = match PhysicalRegion::of(address) {
            PhysicalRegion::Host => {
                queued.max(self.link.access(now, sectors * self.sector_bytes, request.kind, counts))
            }
            PhysicalRegion::Managed => {
                let fault = self.link.migrate(now, address, counts);
                fault + self.l2.access(sm, now, request, queued, counts)
            }
            PhysicalRegion::Device | PhysicalRegion::Reserved => self.l2.access(sm, now, request, queued, counts),
        };
        let answer = request.time + self.hit_cycles + delay / TICKS;
        if writes {
            self.last_writes[sm] = self.last_writes[sm].max(answer);
        }
        answer
    }
}
