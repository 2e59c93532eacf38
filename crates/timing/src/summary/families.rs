//! What only the profiles of some GPUs have.

use rustc_hash::FxHashSet;
use softwarp_arch::{Feature, Gpu};
use softwarp_ir::{Op, WarpOp, Work};
use softwarp_machine::Class;
use softwarp_report::{Action, Line, Metric, Space};

use super::metrics::Sheet;
use crate::launch::TimedLaunch;
use crate::tally::{IssueCounts, MemoryCounts, SmCounts, Tally};
use crate::time::TICKS;

impl Sheet<'_> {
    pub(super) fn bundles(&mut self, launch: &TimedLaunch, tally: &Tally) {
        let Some(slots) = self.gpu.vliw_slots() else { return };
        let (mut bundles, mut operations) = (0, 0);
        for (op, counted) in launch.kernel.ops.iter().zip(&tally.ops) {
            if let Some(Class::Bundle(used)) = op.class {
                bundles += counted.counts.instructions;
                operations += counted.counts.instructions * u64::from(used);
            }
        }
        self.count(Metric::Bundles, bundles);
        self.count(Metric::BundledOperations, operations);
        self.percent(Metric::SlotUtilisation, operations, bundles as f64 * f64::from(slots));
    }

    pub(super) fn amd_instructions(&mut self, launch: &TimedLaunch, tally: &Tally) {
        if self.gpu.amd.is_none() {
            return;
        }
        let mut sums = [
            Metric::ValuInstructions,
            Metric::SaluInstructions,
            Metric::SmemInstructions,
            Metric::VmemInstructions,
            Metric::LdsInstructions,
            Metric::WaitInstructions,
        ]
        .map(|metric| (metric, IssueCounts::default()));
        let [valu, salu, smem, vmem, lds, waits] = &mut sums;
        for (native, counted) in launch.kernel.natives.iter().zip(&tally.ops) {
            match native.work {
                Work::Vector(_) => valu.1 += counted.counts,
                Work::Scalar => salu.1 += counted.counts,
                Work::ScalarMemory | Work::Clock => smem.1 += counted.counts,
                Work::VectorMemory { .. } => vmem.1 += counted.counts,
                Work::Lds | Work::LdsPermute => lds.1 += counted.counts,
                Work::Wait(_) => waits.1 += counted.counts,
                _ => {}
            }
        }
        let lanes = self.gpu.wave_size(launch.demand);
        self.percent(Metric::ValuLaneUtilisation, valu.1.lanes, valu.1.instructions as f64 * f64::from(lanes));
        sums.into_iter().for_each(|(metric, sum)| self.count(metric, sum.instructions));
        self.count(Metric::WaveSize, lanes);
        self.count(Metric::ScalarRegisters, launch.demand.scalar_registers);
    }

    pub(super) fn amd_memory(&mut self, sm: &SmCounts, memory: &MemoryCounts) {
        let gpu = self.gpu;
        if gpu.amd.is_some() {
            self.share(Metric::LdsThroughput, sm.lds_cycles, gpu.sm.count * gpu.compute_units());
        }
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

/// What the launch executed of the features that its GPU lacks.
pub fn emulated(gpu: &Gpu, launch: &TimedLaunch, tally: &Tally, lines: &[Line]) -> Vec<Feature> {
    let issued = || launch.kernel.ops.iter().zip(&tally.ops).filter(|(_, counted)| counted.counts.instructions > 0);
    let issues = |wanted: fn(Class) -> bool| issued().any(|(op, _)| op.class.is_some_and(wanted));
    let accesses = || lines.iter().flat_map(|line| &line.accesses);
    let is_used = |feature: &Feature| match feature {
        Feature::Atomics => accesses().any(|accesses| accesses.action == Action::Atomic),
        Feature::SharedMemory => accesses().any(|accesses| accesses.space == Space::Shared),
        Feature::Fp16 => issues(|class| class == Class::Fp16),
        Feature::Fp64 => issues(|class| class == Class::Fp64),
        Feature::TensorCores => issues(|class| matches!(class, Class::Tensor(_) | Class::Warpgroup { .. })),
        // By the program's own instructions, since the machine form has shuffles of its own around atomics.
        Feature::Shuffles => {
            let insts = launch.kernel.program.kernel().functions.iter().flat_map(|function| function.insts());
            let crosses = |op: &Op| matches!(op, Op::Warp(op) if *op != WarpOp::Sync && !op.is_on_matrices());
            let origins: FxHashSet<_> = insts.filter(|inst| crosses(&inst.op)).map(|inst| inst.origin).collect();
            issued().any(|(op, _)| origins.contains(&op.origin))
        }
    };
    gpu.historical.iter().flat_map(|old| old.emulated.iter().copied()).filter(is_used).collect()
}
