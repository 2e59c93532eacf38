//! Scalar loads, which have a cache of their own and bypass the vector memory pipeline.

use softwarp_arch::Gpu;
use softwarp_exec::Bits;
use softwarp_ir::Order;
use softwarp_memory::event::AccessEvent;
use softwarp_memory::physical::PhysicalRegion;
use softwarp_report::Space;

use crate::cache::Cache;
use crate::lsu::{CONSTANT_WAYS, Lsu, LsuRequest, l2_request, read_line};
use crate::memory::{CachePolicy, L2Request, RequestKind};
use crate::time::Cycle;

const BYTES_PER_CYCLE: u32 = 16;

/// What scalar loads have read of global memory. Kernel arguments come through the SM's constant cache.
pub struct ScalarCache(Cache);

impl ScalarCache {
    pub fn new(gpu: &Gpu) -> Self {
        Self(Cache::new(gpu.constant_cache.bytes, gpu.l1.line_bytes, CONSTANT_WAYS))
    }

    pub fn load(&mut self, lsu: &mut Lsu, request: &mut LsuRequest, event: &AccessEvent) {
        let Some(lane) = Bits(event.lanes.global | event.lanes.constant).first() else { return };
        let (address, bytes) = (event.lanes.physical[lane], u32::from(event.lanes.access.bytes));
        let (turn, latency) =
            (lsu.constants_free.max(request.now), Cycle::from(request.gpu.constant_cache.latency_cycles));
        lsu.constants_free = turn + Cycle::from(bytes.div_ceil(BYTES_PER_CYCLE));
        request.ready = lsu.constants_free - 1 + latency;
        request.count(Space::Constant, (event.kind.action, bytes), (1, 1), || None);
        if event.lanes.global == 0 {
            let arrival = lsu.constants.read(
                request.launch.constant_base(event.lanes.access.space) + address,
                turn,
                request.counts,
            );
            return request.ready = request.ready.max(arrival + latency);
        }
        lsu.coalescer.clear();
        lsu.coalescer.add_range(address, bytes);
        for &wanted in &lsu.coalescer.lines {
            if event.lanes.access.order == Order::Weak {
                let line = self.0.line(wanted.line);
                request.counts.constant_misses += u64::from(wanted.sectors & !line.valid() != 0);
                read_line(line, wanted, turn, &mut lsu.misses, request);
            } else {
                let read = L2Request {
                    policy: CachePolicy::BypassL1,
                    ..l2_request(wanted, RequestKind::Read, turn, request.launch.slot)
                };
                request.awaited.push(lsu.misses.push(read));
                request.counts.host_polls += u64::from(PhysicalRegion::of(address) == PhysicalRegion::Host);
            }
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
