//! From a launch's counts to its profile.

mod families;

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Number;
use softwarp_arch::Gpu;
use softwarp_ir::{Location, Origin, Written};
use softwarp_machine::Class;
use softwarp_report::{Accesses, Action, Line, Pipe, Precision, Profile, Space, Stall, metrics};

use crate::launch::TimedLaunch;
use crate::tally::{AccessCounts, AccessTally, MemoryCounts, SPACES, Tally};
use crate::time::{Clock, Cycle, TICKS};

/// Gives the source line that an instruction counts against.
pub type Locate = fn(&Written) -> Option<&Location>;

pub fn profile(
    gpu: &Gpu,
    launch: &TimedLaunch,
    time: Range<Cycle>,
    tally: &Tally,
    memory: &MemoryCounts,
    locate: Locate,
) -> Profile {
    let (clock, cycles) = (Clock { mhz: gpu.sm.clock_mhz }, time.end - time.start);
    let lines = lines(launch, tally, locate);
    let mut sheet = Sheet { gpu, cycles, values: BTreeMap::new() };
    sheet.count(metrics::CYCLES, cycles);
    sheet.count(metrics::DURATION, clock.nanoseconds(cycles));
    sheet.occupancy(launch, tally);
    sheet.compute(launch, tally, &lines);
    sheet.accesses(&lines);
    sheet.memory(tally, memory);
    sheet.bundles(launch, tally);
    sheet.amd_instructions(launch, tally);
    Profile {
        cycles,
        start_ns: clock.nanoseconds(time.start),
        duration_ns: clock.nanoseconds(cycles),
        metrics: sheet.values,
        limited_by: launch.occupancy.limited_by.clone(),
        registers_from: launch.registers_from,
        emulated: families::emulated(gpu, launch, tally, &lines),
        estimate: None,
        lines,
    }
}

fn lines(launch: &TimedLaunch, tally: &Tally, locate: Locate) -> Vec<Line> {
    let place = |origin: Origin| match launch.kernel.program.kernel().written.get(origin.0 as usize) {
        Some(written) => {
            locate(written).map_or((None, written.line, Some(&*written.text)), |at| (Some(&*at.file), at.line, None))
        }
        None => (None, 0, None),
    };
    let finish = |((file, number, ptx), line): ((Option<&str>, u32, Option<&str>), Line)| {
        let ptx = ptx.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        Line { file: file.map(str::to_owned), line: number, ptx, ..line }
    };
    sums(launch, tally, place).into_iter().map(finish).collect()
}

/// The counts of the instructions that have the same place.
pub fn sums<P: Ord>(launch: &TimedLaunch, tally: &Tally, place: impl Fn(Origin) -> P) -> BTreeMap<P, Line> {
    let (kernel, mut lines) = (&launch.kernel, BTreeMap::new());
    #[derive(Default)]
    struct Sums {
        line: Line,
        accesses: BTreeMap<(Space, Action, u32), AccessTally>,
    }
    for (op, counted) in kernel.ops.iter().zip(&tally.ops) {
        if counted.counts.instructions == 0 && counted.stalls == [0; _] {
            continue;
        }
        let Sums { line, .. } = lines.entry(place(op.origin)).or_default();
        line.instructions += counted.counts.instructions;
        line.thread_instructions += counted.counts.lanes;
        line.divergent_branches += counted.counts.divergent;
        for (pipe, ticks) in op.cost.busy.into_iter().filter(|(_, ticks)| *ticks > 0) {
            *line.pipe_cycles.entry(pipe).or_default() += counted.counts.instructions * u64::from(ticks) / TICKS;
        }
        for (reason, cycles) in Stall::ALL.into_iter().zip(counted.stalls).filter(|(_, cycles)| *cycles > 0) {
            *line.stalls.entry(reason).or_default() += cycles;
        }
    }
    for (op, spaces) in kernel.accesses.iter().zip(&tally.accesses) {
        for (space, access) in SPACES.into_iter().zip(spaces) {
            let Some((action, bytes)) = access.kind else { continue };
            let sums: &mut Sums = lines.entry(place(kernel.ops[*op as usize].origin)).or_default();
            sums.accesses.entry((space, action, bytes)).or_default().add(access);
        }
    }
    let finish = |(place, sums): (P, Sums)| {
        let accesses = sums.accesses.into_iter().map(|((space, action, bytes), access)| {
            let AccessCounts { requests, transactions, ideal_transactions, collisions } = access.counts;
            let stride_bytes = access.worst.1;
            Accesses { space, action, bytes, requests, transactions, ideal_transactions, stride_bytes, collisions }
        });
        (place, Line { accesses: accesses.collect(), ..sums.line })
    };
    lines.into_iter().map(finish).collect()
}

struct Sheet<'a> {
    gpu: &'a Gpu,
    cycles: Cycle,
    values: BTreeMap<String, Number>,
}

impl Sheet<'_> {
    fn count(&mut self, name: impl Into<String>, count: impl Into<u64>) {
        self.values.insert(name.into(), count.into().into());
    }

    /// A ratio to nothing is 0.
    fn ratio(&mut self, name: impl Into<String>, part: f64, whole: f64) -> f64 {
        let ratio = if whole == 0.0 { 0.0 } else { (part / whole * 1e4).round() / 1e4 };
        self.values.insert(name.into(), Number::from_f64(ratio).expect("counts are finite"));
        ratio
    }

    fn percent(&mut self, name: impl Into<String>, part: u64, whole: f64) -> f64 {
        self.ratio(name, 100.0 * part as f64, whole)
    }

    /// The share of the launch's time for which some like parts were busy.
    fn share(&mut self, name: impl Into<String>, busy_cycles: u64, parts: u32) -> f64 {
        self.percent(name, busy_cycles, self.cycles as f64 * f64::from(parts))
    }

    fn occupancy(&mut self, launch: &TimedLaunch, tally: &Tally) {
        let (sm, shape, occupancy) = (&self.gpu.sm, launch.grid.shape(), &launch.occupancy);
        self.count(metrics::REGISTERS, launch.demand.registers_per_thread);
        self.count(metrics::STATIC_SHARED, launch.demand.shared_bytes - shape.dynamic_shared_bytes);
        self.count(metrics::DYNAMIC_SHARED, shape.dynamic_shared_bytes);
        self.count(metrics::BARRIER_COUNT, launch.demand.barriers);
        self.count(metrics::CARVEOUT, occupancy.carveout_bytes);
        let blocks: f64 = shape.grid.into_iter().map(f64::from).product();
        self.ratio(metrics::WAVES, blocks, f64::from(sm.count * occupancy.blocks_per_sm));
        self.percent(metrics::THEORETICAL_OCCUPANCY, occupancy.warps_per_sm.into(), sm.max_warps.into());
        let active = tally.sm.active_cycles as f64;
        self.percent(metrics::ACHIEVED_OCCUPANCY, tally.sm.warp_cycles, active * f64::from(sm.max_warps));
        self.ratio(metrics::ACTIVE_CYCLES, active, sm.count.into());
    }

    fn compute(&mut self, launch: &TimedLaunch, tally: &Tally, lines: &[Line]) {
        let sum = |part: &dyn Fn(&Line) -> u64| lines.iter().map(part).sum::<u64>();
        let (instructions, lanes) = (sum(&|line| line.instructions), sum(&|line| line.thread_instructions));
        self.count(metrics::INSTRUCTIONS, instructions);
        self.count(metrics::THREAD_INSTRUCTIONS, lanes);
        self.ratio(metrics::ACTIVE_LANES, lanes as f64, instructions as f64);
        let branches = launch.kernel.ops.iter().zip(&tally.ops);
        let branches = branches.filter(|(op, _)| matches!(op.class, Some(Class::Branch | Class::HiddenBranch { .. })));
        self.count(metrics::BRANCHES, branches.map(|(_, counted)| counted.counts.instructions).sum::<u64>());
        self.count(metrics::DIVERGENT_BRANCHES, sum(&|line| line.divergent_branches));
        for precision in Precision::ALL {
            let chosen = launch.kernel.arithmetic.iter().filter(|(_, own, _)| *own == precision);
            let operations = chosen.map(|(op, _, each)| tally.ops[*op as usize].counts.lanes * u64::from(*each));
            self.count(metrics::operations(precision), operations.sum::<u64>());
        }
        for reason in Stall::ALL {
            let cycles = sum(&|line| line.stalls.get(&reason).copied().unwrap_or(0));
            self.ratio(metrics::stall(reason), cycles as f64, instructions as f64);
        }
        let sub_cores = self.gpu.sm.count * self.gpu.sm.sub_cores;
        let is_amd = self.gpu.amd.is_some();
        let turns = if is_amd { tally.sm.turns } else { instructions };
        let issue = self.share(metrics::ISSUE_SHARE, turns * u64::from(self.gpu.issue_cycles()), sub_cores);
        // A turn that is taken has room for other units' instructions there.
        let mut highest = if is_amd { 0.0 } else { issue };
        let exists = |pipe: &Pipe| match pipe {
            Pipe::Vector => self.gpu.simd.is_some() || !self.gpu.has_independent_threads(),
            Pipe::Scalar => is_amd,
            _ => true,
        };
        for pipe in Pipe::ALL.into_iter().filter(exists).collect::<Vec<_>>() {
            let cycles = sum(&|line| line.pipe_cycles.get(&pipe).copied().unwrap_or(0));
            highest = highest.max(self.share(metrics::pipe_share(pipe), cycles, sub_cores));
        }
        self.ratio(metrics::COMPUTE_SHARE, highest, 1.0);
    }

    fn accesses(&mut self, lines: &[Line]) {
        for action in [Action::Load, Action::Store, Action::Atomic] {
            let sums = |space: Space| {
                let chosen = lines.iter().flat_map(|line| &line.accesses);
                let chosen = chosen.filter(|accesses| (accesses.space, accesses.action) == (space, action));
                chosen.fold([0; 3], |[requests, taken, ideal], more| {
                    [requests + more.requests, taken + more.transactions, ideal + more.ideal_transactions]
                })
            };
            for space in [Space::Global, Space::Local] {
                let [requests, sectors, _] = sums(space);
                if (space, action) != (Space::Local, Action::Atomic) {
                    self.count(metrics::requests(space, action), requests);
                    self.count(metrics::sectors(space, action), sectors);
                }
            }
            let [requests, passes, ideal] = sums(Space::Shared);
            self.count(metrics::shared_requests(action), requests);
            self.count(metrics::shared_wavefronts(action), passes);
            self.count(metrics::bank_conflicts(action), passes - ideal);
        }
    }

    fn memory(&mut self, Tally { sm, .. }: &Tally, memory: &MemoryCounts) {
        let gpu = self.gpu;
        for (name, count) in [
            (metrics::L1_SECTORS, sm.l1_sectors),
            (metrics::L1_DATA_WAVEFRONTS, sm.data_wavefronts),
            (metrics::L1_LOAD_TAG_WAVEFRONTS, sm.load_tag_wavefronts),
            (metrics::INSTRUCTION_MISSES, sm.instruction_misses),
            (metrics::CONSTANT_MISSES, sm.constant_misses),
            (metrics::L2_SECTORS, memory.l2_sectors),
            (metrics::DRAM_READ_BYTES, memory.dram_read_bytes),
            (metrics::DRAM_WRITE_BYTES, memory.dram_write_bytes),
            (metrics::LINK_READ_BYTES, memory.link_read_bytes),
            (metrics::LINK_WRITE_BYTES, memory.link_write_bytes),
            (metrics::MIGRATED_BYTES, memory.migrated_bytes),
        ] {
            self.count(name, count);
        }
        if sm.texture_requests > 0 {
            self.count(metrics::TEXTURE_REQUESTS, sm.texture_requests);
            self.count(metrics::TEXTURE_SECTORS, sm.texture_sectors);
            self.count(metrics::FILTER_CYCLES, sm.filter_cycles);
        }
        self.percent(metrics::L1_HIT_RATE, sm.l1_hits, sm.l1_sectors as f64);
        self.percent(metrics::L2_HIT_RATE, memory.l2_hits, memory.l2_sectors as f64);
        let dram_peak = gpu.memory.megabytes_per_second() as f64 * self.cycles as f64 / f64::from(gpu.sm.clock_mhz);
        let l1_cycles = sm.data_wavefronts.max(sm.tag_wavefronts).max(sm.lds_cycles).max(sm.filter_cycles);
        let shares = [
            self.share(metrics::L1_SHARE, l1_cycles, gpu.sm.count * gpu.compute_units()),
            self.amd_memory(sm, memory),
            self.share(metrics::L2_SHARE, memory.l2_busy_ticks / TICKS, gpu.l2.slices),
            self.percent(metrics::DRAM_SHARE, memory.dram_read_bytes + memory.dram_write_bytes, dram_peak),
        ];
        self.ratio(metrics::MEMORY_SHARE, shares.into_iter().fold(0.0, f64::max), 1.0);
    }
}
