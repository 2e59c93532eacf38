//! Scalar loads, which have a cache of their own and bypass the vector memory pipeline.

use softwarp_arch::Gpu;
use softwarp_exec::Bits;
use softwarp_ir::{Order, Space};
use softwarp_memory::event::AccessEvent;
use softwarp_memory::physical::PhysicalRegion;

use crate::cache::Cache;
use crate::log::Record;
use crate::lsu::{CONSTANT_WAYS, Footprint, Lsu, LsuRequest, l2_request, read_line};
use crate::memory::{CachePolicy, L2Request, RequestKind};
use crate::time::Cycle;

const BYTES_PER_CYCLE: u32 = 16;

/// What scalar loads have read of global memory. Kernel arguments come through the SM's constant cache.
pub struct ScalarCache(Cache);

impl ScalarCache {
    pub fn new(gpu: &Gpu) -> Self {
        Self(Cache::new(gpu.constant_cache.bytes, gpu.l1.line_bytes, CONSTANT_WAYS))
    }

    pub fn load(&mut self, lsu: &mut Lsu, request: &mut LsuRequest, record: Record) {
        let Record::Scalar { address, bytes, space, is_weak } = record else { return };
        let bytes = u32::from(bytes);
        let (turn, latency) =
            (lsu.constants_free.max(request.now), Cycle::from(request.gpu.constant_cache.latency_cycles));
        lsu.constants_free = turn + Cycle::from(bytes.div_ceil(BYTES_PER_CYCLE));
        request.ready = lsu.constants_free - 1 + latency;
        if space != Space::Global {
            let arrival = lsu.constants.read(request.launch.constant_base(space) + address, turn, request.counts);
            return request.ready = request.ready.max(arrival + latency);
        }
        lsu.coalescer.clear();
        lsu.coalescer.add_range(address, bytes);
        for &wanted in &lsu.coalescer.lines {
            if is_weak {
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

pub fn log(footprint: &mut Footprint, AccessEvent { kind, lanes, .. }: &AccessEvent) {
    let Some(lane) = Bits(lanes.global | lanes.constant).first() else { return footprint.log.push(Record::NoLanes) };
    let (bytes, is_weak) = (lanes.access.bytes, lanes.access.order == Order::Weak);
    let space = if lanes.global == 0 { lanes.access.space } else { Space::Global };
    footprint.accesses[softwarp_report::Space::Constant as usize].count((kind.action, bytes.into()), (1, 1), || None);
    footprint.log.push(Record::Scalar { address: lanes.physical[lane], bytes, space, is_weak });
}
