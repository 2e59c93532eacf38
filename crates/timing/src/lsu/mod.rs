//! An SM's memory pipeline, or load/store unit, which its sub-cores share.
//!
//! Instructions go through it in order. Global and local ones have their lines looked up in L1's
//! tags, and all then take their wavefronts, the cycles in which the banks serve them. The two stages overlap.

mod banks;
mod coalescer;
mod constant;
mod footprint;
mod global;
mod misses;
mod pattern;
mod ranges;
mod request;

use softwarp_arch::{Design, Gpu, MemoryDesign};
use softwarp_memory::event::AccessEvent;

use crate::cache::Cache;
use crate::log::{Log, Record};
use crate::tally::SmCounts;
use crate::time::{Cycle, Server};
pub use banks::Broadcast;
pub use coalescer::Coalescer;
use coalescer::LineSectors;
pub use constant::CONSTANT_WAYS;
use constant::ConstantCache;
pub use footprint::Footprint;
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

    /// Starts to bring L1's tags for a line into the host's cache.
    #[inline(always)]
    pub fn preload(&self, line: u64) {
        self.compute_units.iter().for_each(|unit| unit.l1.preload(line));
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
        counts.shared_cycles += cycles;
        *free - 1
    }

    /// Takes the next access from a warp's log. `event` is the last that any warp has made.
    #[inline(always)]
    pub fn access(&mut self, request: &mut LsuRequest, log: &mut Log, event: &AccessEvent) {
        loop {
            match log.take() {
                Record::NoLanes => {}
                Record::Shared { wavefronts, latency } => {
                    let last =
                        self.use_shared_banks(request.path.compute_unit, request.now, wavefronts, request.counts);
                    request.end_after(wavefronts, last, latency);
                }
                Record::Lookups { lines, lookups, wavefronts, kind, policy } => {
                    let start = self.use_stages(request, wavefronts.into(), lookups);
                    for _ in 0..lines {
                        let Record::Line { line, sectors, turns } = log.take() else { unreachable!("lines follow") };
                        self.through_l1(request, start, LineSectors { line, sectors }, kind.in_turns(turns), policy);
                    }
                }
                Record::Constant { address } => {
                    let turn = self.constants_free.max(request.now);
                    self.constants_free = turn + 1;
                    let arrival = self.constants.read(address, turn, request.counts);
                    request.ready = request.ready.max(arrival + Cycle::from(request.gpu.constant_cache.latency_cycles));
                }
                Record::Ranges => self.ranges(request, event),
                _ => unreachable!("an access has logged itself"),
            }
            if !log.continues() {
                return;
            }
        }
    }
}
