//! What the SMs share: the interconnect, L2, DRAM, and the links to the host and to other GPUs.
//!
//! A request is answered as soon as it is seen, with the time at which its answer will arrive. That
//! is the latency of its path plus the longest of its waits: the parts on the path work as a
//! pipeline, so their queues do not add up.

mod arrays;
mod code;
mod copies;
mod dram;
mod infinity;
mod l2;
mod link;

use softwarp_arch::Gpu;
use softwarp_ir::Action;
use softwarp_memory::physical::{self, PhysicalRegion};

pub use code::PlacedCode;
pub use copies::{Endpoint, sustained_dram_rate};

use crate::tally::MemoryCounts;
use crate::time::{Clock, Cycle, Server, TICKS, Ticks, ticks_for};
use arrays::ArrayCaches;
use l2::L2;
use link::{Link, Wires};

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
    /// Also, it sees the writes of other SMs.
    Coherent,
    /// For bulk copies, which bypass L1 and take longer.
    Bulk,
    Tensor,
    /// On a GPU whose caches are only for textures.
    Uncached,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Read,
    Write,
    Atomic {
        /// How many updates of one word follow each other.
        turns: u8,
        float: bool,
        returns: bool,
    },
    Fence,
}

impl RequestKind {
    #[inline(always)]
    pub fn of(action: Action) -> Self {
        if action == Action::Read { Self::Read } else { Self::Write }
    }

    /// The same, but with that many turns if it is an atomic.
    #[inline(always)]
    pub fn in_turns(self, turns: u8) -> Self {
        if let Self::Atomic { float, returns, .. } = self { Self::Atomic { turns, float, returns } } else { self }
    }
}

pub struct MemorySystem {
    arrays: Option<ArrayCaches>,
    l2: L2,
    link: Link,
    peer_link: Wires,
    /// The device's own number.
    device: u32,
    bulk_copy_cycles: Cycle,
    tensor_map_cycles: Cycle,
    copy_engines: [Server; 5],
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
    pub fn new(gpu: &Gpu, device: u32, clock: Clock) -> Self {
        let l2 = L2::new(gpu, clock);
        Self {
            hit_cycles: Cycle::from(gpu.l1.latency_cycles) + (l2.latency + TICKS / 2) / TICKS,
            arrays: ArrayCaches::new(gpu),
            l2,
            link: Link::new(gpu, clock),
            peer_link: Wires::new(clock, gpu.link.peer_megabytes_per_second, gpu.link.peer_latency_ns),
            device,
            bulk_copy_cycles: gpu.asynchronous.bulk_copy_cycles.into(),
            tensor_map_cycles: gpu.asynchronous.tensor_map_cycles.into(),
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
    pub fn begin_launch(&mut self, now: Cycle) {
        self.l2.begin_launch(now * TICKS);
        self.arrays.iter_mut().for_each(ArrayCaches::clear_all);
    }

    /// Dirty lines are dropped at no cost, as Nsight Compute flushes them before a kernel begins.
    pub fn flush(&mut self) {
        self.l2.clear();
    }

    /// Starts to bring the tags for a request that is about to be served into the host's cache.
    #[inline(always)]
    pub fn preload(&self, sm: usize, request: &L2Request) {
        self.l2.preload(sm, request.line);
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
        let (is_on_peer, bytes) = (self.is_on_peer(address), sectors * self.sector_bytes);
        if let Some(arrays) = &mut self.arrays
            && !is_on_peer
            && (request.kind, request.policy) == (RequestKind::Read, CachePolicy::Cached)
            && matches!(PhysicalRegion::of(address), PhysicalRegion::Device | PhysicalRegion::Reserved)
        {
            let miss = |counts: &mut _| {
                request.time + self.hit_cycles + self.l2.access(sm, now, request, queued, counts) / TICKS
            };
            return arrays.read(cluster, request, queued / TICKS, counts, miss);
        }
        let delay = match PhysicalRegion::of(address) {
            _ if is_on_peer => {
                let moved = [&mut counts.peer_read_bytes, &mut counts.peer_write_bytes];
                queued.max(self.peer_link.access(now, bytes, request.kind, moved))
            }
            PhysicalRegion::Host => {
                let moved = [&mut counts.link_read_bytes, &mut counts.link_write_bytes];
                queued.max(self.link.wires.access(now, bytes, request.kind, moved))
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
        match (request.kind, request.policy) {
            (RequestKind::Read, CachePolicy::Bulk) => answer + self.bulk_copy_cycles,
            (RequestKind::Read, CachePolicy::Tensor) => answer + self.bulk_copy_cycles + self.tensor_map_cycles,
            _ => answer,
        }
    }

    #[inline(always)]
    fn is_on_peer(&self, address: u64) -> bool {
        physical::device_of(address).is_some_and(|owner| owner != self.device)
    }
}
