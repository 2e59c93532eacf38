//! Computes a launch's metrics from its counts. `softwarp_report::Metric` says what each one means.

use serde_json::Number;
use softwarp_arch::Gpu;
use softwarp_machine::Class;
use softwarp_report::{Action, FloatOpcode, Line, Metric, Metrics, Pipe, Precision, Space, Stall};

use crate::family;
use crate::launch::TimedLaunch;
use crate::tally::{AccessCounts, MemoryCounts, Tally};
use crate::time::{Clock, Cycle, TICKS};

pub fn compute(
    gpu: &Gpu,
    launch: &TimedLaunch,
    cycles: Cycle,
    tally: &Tally,
    memory: &MemoryCounts,
    lines: &[Line],
) -> Metrics {
    let mut sheet = Sheet { gpu, cycles, values: Metrics::default() };
    sheet.count(Metric::Cycles, cycles);
    sheet.count(Metric::Duration, Clock::of(gpu).nanoseconds(cycles));
    sheet.occupancy(launch, tally);
    sheet.instructions(launch, tally, lines);
    sheet.accesses(tally, lines);
    sheet.memory(tally, memory);
    launch.fixed.inspect(|fixed| fixed.add_metrics(&mut sheet));
    family::create(gpu, launch.kernel.program.kernel()).add_metrics(&mut sheet, launch, tally);
    sheet.values
}

/// The metrics of one launch, as they are filled in.
pub struct Sheet<'a> {
    pub gpu: &'a Gpu,
    cycles: Cycle,
    values: Metrics,
}

impl Sheet<'_> {
    pub fn count(&mut self, metric: Metric, count: impl Into<u64>) {
        self.values.set(metric, count.into());
    }

    /// Rounded to four decimals. It is 0 if `whole` is.
    pub fn ratio(&mut self, metric: Metric, part: f64, whole: f64) -> f64 {
        let ratio = if whole == 0.0 { 0.0 } else { (part / whole * 1e4).round() / 1e4 };
        self.values.set(metric, Number::from_f64(ratio).expect("counts are finite"));
        ratio
    }

    pub fn percent(&mut self, metric: Metric, part: u64, whole: f64) -> f64 {
        self.ratio(metric, 100.0 * part as f64, whole)
    }

    /// The utilisation of `units` identical units, which were busy for `busy_cycles` in all.
    pub fn share(&mut self, metric: Metric, busy_cycles: u64, units: u32) -> f64 {
        self.percent(metric, busy_cycles, self.cycles as f64 * f64::from(units))
    }

    fn occupancy(&mut self, launch: &TimedLaunch, tally: &Tally) {
        let (sm, shape, occupancy) = (&self.gpu.sm, launch.grid.shape(), &launch.occupancy);
        self.count(Metric::Registers, launch.demand.registers_per_thread);
        self.count(Metric::StaticShared, launch.demand.shared_bytes - shape.dynamic_shared_bytes);
        self.count(Metric::DynamicShared, shape.dynamic_shared_bytes);
        self.count(Metric::Barriers, launch.demand.barriers);
        self.count(Metric::Carveout, occupancy.carveout_bytes);
        let blocks: f64 = shape.grid.into_iter().map(f64::from).product();
        self.ratio(Metric::Waves, blocks, f64::from(sm.count * occupancy.blocks_per_sm));
        self.percent(Metric::TheoreticalOccupancy, occupancy.warps_per_sm.into(), sm.max_warps.into());
        let active = tally.sm.active_cycles as f64;
        self.percent(Metric::AchievedOccupancy, tally.sm.warp_cycles, active * f64::from(sm.max_warps));
        self.ratio(Metric::ActiveCycles, active, sm.count.into());
    }

    fn instructions(&mut self, launch: &TimedLaunch, tally: &Tally, lines: &[Line]) {
        let sum = |part: &dyn Fn(&Line) -> u64| lines.iter().map(part).sum::<u64>();
        let (instructions, lanes) = (sum(&|line| line.instructions), sum(&|line| line.thread_instructions));
        self.count(Metric::Instructions, instructions);
        self.count(Metric::ThreadInstructions, lanes);
        self.ratio(Metric::ActiveLanes, lanes as f64, instructions as f64);
        let switched_off = tally.ops.iter().map(|op| op.counts.switched_off).sum();
        self.ratio(Metric::EnabledLanes, lanes.saturating_sub(switched_off) as f64, instructions as f64);
        let branches = launch.kernel.ops.iter().zip(&tally.ops);
        let branches = branches.filter(|(op, _)| matches!(op.class, Some(Class::Branch | Class::HiddenBranch { .. })));
        self.count(Metric::Branches, branches.map(|(_, counted)| counted.counts.instructions).sum::<u64>());
        self.count(Metric::DivergentBranches, sum(&|line| line.divergent_branches));
        let tensor = launch.kernel.ops.iter().zip(&tally.ops).filter(|(op, counted)| {
            counted.counts.tensor_cycles > 0 || op.cost.busy.iter().any(|busy| busy.0 == Pipe::Tensor && busy.1 > 0)
        });
        self.count(Metric::TensorInstructions, tensor.map(|(_, counted)| counted.counts.instructions).sum::<u64>());
        let enabled = |op: &u32| {
            let counts = tally.ops[*op as usize].counts;
            counts.lanes.saturating_sub(counts.switched_off)
        };
        for opcode in FloatOpcode::ALL {
            let chosen = launch.kernel.float_opcodes.iter().filter(|(_, own)| *own == opcode);
            self.count(Metric::FloatInstructions(opcode), chosen.map(|(op, _)| enabled(op)).sum::<u64>());
        }
        for precision in Precision::ALL {
            let chosen = launch.kernel.arithmetic.iter().filter(|(_, own, _)| *own == precision);
            let operations = chosen.map(|(op, _, each)| enabled(op) * u64::from(*each));
            let measured =
                tally.ops.iter().map(|op| op.counts.tensor_operations).filter(|_| precision == Precision::Tensor);
            self.count(Metric::Operations(precision), operations.chain(measured).sum::<u64>());
        }
        for reason in Stall::ALL {
            let cycles = sum(&|line| line.stalls.get(&reason).copied().unwrap_or(0));
            self.ratio(Metric::Stall(reason), cycles as f64, instructions as f64);
        }
        let sub_cores = self.gpu.sm.count * self.gpu.sm.sub_cores;
        let (gpu, design) = (self.gpu, self.gpu.design());
        let turns = if design.is_multi_issue { tally.sm.turns } else { instructions };
        let issue = self.share(Metric::IssueUtilisation, turns * u64::from(self.gpu.issue_cycles()), sub_cores);
        // A used issue slot does not limit a sub-core that can issue to several units in one cycle.
        let mut highest = if design.is_multi_issue { 0.0 } else { issue };
        let exists = |pipe: &Pipe| match pipe {
            Pipe::Vector => gpu.simd.is_some() || !design.has_independent_threads,
            Pipe::Scalar => design.has_scalar_unit,
            _ => true,
        };
        for pipe in Pipe::ALL.into_iter().filter(exists) {
            let cycles = sum(&|line| line.pipe_cycles.get(&pipe).copied().unwrap_or(0));
            highest = highest.max(self.share(Metric::PipeUtilisation(pipe), cycles, sub_cores));
        }
        self.ratio(Metric::ComputeThroughput, highest, 1.0);
    }

    fn accesses(&mut self, tally: &Tally, lines: &[Line]) {
        let mut reductions = AccessCounts::default();
        let global = tally.accesses.iter().map(|spaces| &spaces[Space::Global as usize]);
        global.filter(|access| access.is_reduction).for_each(|access| reductions += access.counts);
        self.count(Metric::ReductionRequests, reductions.requests);
        self.count(Metric::ReductionSectors, reductions.transactions);
        for action in Action::ALL {
            let sums = |space: Space| {
                let chosen = lines.iter().flat_map(|line| &line.accesses);
                let chosen = chosen
                    .filter(|accesses| (accesses.space, accesses.action, accesses.through) == (space, action, None));
                chosen.fold([0; 3], |[requests, taken, ideal], more| {
                    [requests + more.requests, taken + more.transactions, ideal + more.ideal_transactions]
                })
            };
            let [requests, sectors, _] = sums(Space::Global);
            let apart = if action == Action::Atomic { reductions } else { AccessCounts::default() };
            self.count(Metric::GlobalRequests(action), requests - apart.requests);
            self.count(Metric::GlobalSectors(action), sectors - apart.transactions);
            if action != Action::Atomic {
                let [requests, sectors, _] = sums(Space::Local);
                self.count(Metric::LocalRequests(action), requests);
                self.count(Metric::LocalSectors(action), sectors);
            }
            let [requests, wavefronts, ideal] = sums(Space::Shared);
            self.count(Metric::SharedRequests(action), requests);
            self.count(Metric::SharedWavefronts(action), wavefronts);
            self.count(Metric::BankConflicts(action), wavefronts - ideal);
        }
    }

    fn memory(&mut self, Tally { sm, .. }: &Tally, memory: &MemoryCounts) {
        let gpu = self.gpu;
        // Shared memory is in L1's banks, but LDS has its own.
        let data_wavefronts = sm.data_wavefronts + if gpu.design().memory.has_lds { 0 } else { sm.shared_cycles };
        for (metric, count) in [
            (Metric::L1Sectors, sm.l1_sectors),
            (Metric::UsedLoadBytes, sm.used_load_bytes),
            (Metric::UsedStoreBytes, sm.used_store_bytes),
            (Metric::L1DataWavefronts, data_wavefronts),
            (Metric::L1LoadTagWavefronts, sm.load_tag_wavefronts),
            (Metric::InstructionMisses, sm.instruction_misses),
            (Metric::ConstantMisses, sm.constant_misses),
            (Metric::L2Sectors, memory.l2_sectors),
            (Metric::WarmL2Sectors, memory.warm_l2_sectors),
            (Metric::DramReadBytes, memory.dram_read_bytes),
            (Metric::DramRereadBytes, memory.dram_reread_bytes.min(memory.dram_read_bytes)),
            (Metric::DramWriteBytes, memory.dram_write_bytes),
            (Metric::LinkReadBytes, memory.link_read_bytes),
            (Metric::LinkWriteBytes, memory.link_write_bytes),
            (Metric::PeerReadBytes, memory.peer_read_bytes),
            (Metric::PeerWriteBytes, memory.peer_write_bytes),
            (Metric::MigratedBytes, memory.migrated_bytes),
        ] {
            self.count(metric, count);
        }
        if sm.texture_requests > 0 {
            self.count(Metric::TextureRequests, sm.texture_requests);
            self.count(Metric::TextureSectors, sm.texture_sectors);
            self.count(Metric::FilterCycles, sm.filter_cycles);
            self.share(Metric::TextureThroughput, sm.filter_cycles, gpu.sm.count * gpu.design().compute_units);
            self.percent(Metric::TextureHitRate, sm.texture_hits, sm.texture_sectors as f64);
        }
        self.percent(Metric::L1HitRate, sm.l1_hits, sm.l1_sectors as f64);
        self.percent(Metric::L2HitRate, memory.l2_hits, memory.l2_sectors as f64);
        let dram_peak = gpu.memory.megabytes_per_second() as f64 * self.cycles as f64 / f64::from(gpu.sm.clock_mhz);
        let cache_cycles = sm.data_wavefronts.max(sm.tag_wavefronts).max(sm.filter_cycles);
        let l1_cycles = cache_cycles.max(data_wavefronts).max(sm.shared_cycles);
        let units = gpu.sm.count * gpu.design().compute_units;
        self.share(Metric::CacheThroughput, cache_cycles, units);
        self.share(
            if gpu.design().memory.has_lds { Metric::LdsThroughput } else { Metric::SharedThroughput },
            sm.shared_cycles,
            units,
        );
        let throughputs = [
            self.share(Metric::L1Throughput, l1_cycles, units),
            self.share(Metric::L2Throughput, memory.l2_busy_ticks / TICKS, gpu.l2.slices),
            self.percent(Metric::DramThroughput, memory.dram_read_bytes + memory.dram_write_bytes, dram_peak),
        ];
        self.optional_memory(memory);
        let throughputs = throughputs.into_iter().chain(self.values.get(Metric::InfinityCacheThroughput));
        self.ratio(Metric::MemoryThroughput, throughputs.fold(0.0, f64::max), 1.0);
    }

    /// For the parts that only some GPUs have.
    fn optional_memory(&mut self, memory: &MemoryCounts) {
        let gpu = self.gpu;
        if gpu.array_cache.is_some() {
            self.count(Metric::ArrayCacheRequests, memory.array_requests);
            self.percent(Metric::ArrayCacheHitRate, memory.array_hits, memory.array_requests as f64);
        }
        let Some(cache) = &gpu.infinity_cache else { return };
        self.count(Metric::InfinityCacheSectors, memory.infinity_sectors);
        self.percent(Metric::InfinityCacheHitRate, memory.infinity_hits, memory.infinity_sectors as f64);
        self.share(Metric::InfinityCacheThroughput, memory.infinity_busy_ticks / TICKS, cache.slices);
    }
}
