//! AMD's scalar loads, which have a cache of their own and pass the vector pipeline by.

use softwarp_exec::Bits;
use softwarp_exec::stepping::Footprint;
use softwarp_ir::Order;
use softwarp_memory::physical::Region;
use softwarp_report::Space;

use super::global::{read_line, request};
use super::{Job, Lsu};
use crate::memory::{Kind, Request, Route};
use crate::time::Cycle;

const BYTES_PER_CYCLE: u32 = 16;

impl Lsu {
    pub fn scalar(&mut self, job: &mut Job, footprint: &Footprint) {
        let Some(lane) = Bits(footprint.global | footprint.constant).first() else { return };
        let (address, bytes) = (footprint.addresses[lane], u32::from(footprint.access.bytes));
        let (turn, latency) = (self.constants_free.max(job.now), Cycle::from(job.gpu.constant_cache.latency_cycles));
        self.constants_free = turn + Cycle::from(bytes.div_ceil(BYTES_PER_CYCLE));
        job.ready = self.constants_free - 1 + latency;
        job.count(Space::Constant, (footprint.action, bytes), (1, 1), || None);
        if footprint.global == 0 {
            let arrival = self.constants.read(job.constant_base(footprint) + address, turn, job.counts);
            return job.ready = job.ready.max(arrival + latency);
        }
        self.coalescer.clear();
        self.coalescer.add_range(address, bytes);
        for &piece in &self.coalescer.pieces {
            if footprint.access.order == Order::Weak {
                let line = self.scalars.line(piece.line);
                job.counts.constant_misses += u64::from(piece.sectors & !line.valid() != 0);
                read_line(line, piece, turn, &mut self.misses, job);
            } else {
                let read = Request { route: Route::ToL2, ..request(piece, Kind::Read, turn, job.launch.slot) };
                job.awaited.push(self.misses.push(read));
                job.counts.host_polls += u64::from(Region::of(address) == Region::Host);
            }
        }
    }

    pub fn clear_scalar_cache(&mut self) {
        self.scalars.clear();
    }
}
