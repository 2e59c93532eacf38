//! The profiles of one or more launches of a kernel, added up.

use std::collections::BTreeSet;

use softwarp_arch::{Feature, Gpu};
use softwarp_report::metrics::{FoldedMetrics, Unit};
use softwarp_report::{Accesses, Action, Engine, Estimate, LaunchReport, Line, Metric, Precision, Space, Stall};

use super::LaunchShape;
use super::numbers::{bandwidth, counted, in_unit, or_missing, ratio, share};

#[derive(Clone, Debug)]
pub struct Totals {
    pub launches: u64,
    pub duration_ns: u64,
    pub shortest_ns: u64,
    pub longest_ns: u64,
    /// Of the longest launch.
    pub shape: LaunchShape,
    pub emulated: BTreeSet<Feature>,
    /// Summed over the estimated launches, with the number of blocks in their grids.
    pub estimate: Option<(Estimate, u64)>,
    /// The launches that have the profile of an earlier one.
    pub repeats: u64,
    pub metrics: FoldedMetrics,
    /// Summed over the launches, in the order of files and lines.
    pub lines: Vec<Line>,
}

impl Totals {
    /// `None` if the launch was not timed.
    pub fn of(launch: &LaunchReport) -> Option<Self> {
        let profile = launch.profile.as_ref()?;
        let estimate = profile.estimate.filter(|estimate| estimate.timed_blocks > 0);
        let mut lines = profile.lines.clone();
        lines.sort_by(|a, b| file_and_line(a).cmp(&file_and_line(b)));
        Some(Self {
            launches: 1,
            duration_ns: profile.duration_ns,
            shortest_ns: profile.duration_ns,
            longest_ns: profile.duration_ns,
            shape: LaunchShape::of(launch, profile),
            emulated: profile.emulated.iter().copied().collect(),
            estimate: estimate.map(|estimate| (estimate, launch.grid.into_iter().map(u64::from).product())),
            repeats: (estimate != profile.estimate).into(),
            metrics: FoldedMetrics::of(&profile.metrics),
            lines,
        })
    }

    pub fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.repeats += other.repeats;
        self.duration_ns += other.duration_ns;
        self.shortest_ns = self.shortest_ns.min(other.shortest_ns);
        if other.longest_ns > self.longest_ns {
            (self.longest_ns, self.shape) = (other.longest_ns, other.shape);
        }
        self.emulated.extend(other.emulated);
        self.estimate = self.estimate.into_iter().chain(other.estimate).reduce(|(a, a_blocks), (b, b_blocks)| {
            let (timed_blocks, skipped_blocks) = (a.timed_blocks + b.timed_blocks, a.skipped_blocks + b.skipped_blocks);
            (Estimate { timed_blocks, skipped_blocks, steady: a.steady && b.steady }, a_blocks + b_blocks)
        });
        self.metrics.add(&other.metrics);
        for line in other.lines {
            match self.lines.binary_search_by(|known| file_and_line(known).cmp(&file_and_line(&line))) {
                Ok(index) => add_line(&mut self.lines[index], line),
                Err(index) => self.lines.insert(index, line),
            }
        }
    }

    /// A count is that of the average launch, and a rate is that of all the launches together.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.metrics.get(metric)
    }

    /// A percentage, as a share from 0 to 1.
    pub fn share(&self, metric: Metric) -> Option<f64> {
        debug_assert_eq!(metric.definition().unit, Unit::Percent);
        Some(self.get(metric)? / 100.0)
    }

    /// `None` if any of them is missing.
    pub fn sum(&self, metrics: impl IntoIterator<Item = Metric>) -> Option<f64> {
        metrics.into_iter().map(|metric| self.get(metric)).sum()
    }

    pub fn ratio(&self, part: Metric, whole: Metric) -> Option<f64> {
        Some(share(self.get(part)?, self.get(whole)?))
    }

    pub fn is_positive(&self, metric: Metric) -> bool {
        self.get(metric).is_some_and(|value| value > 0.0)
    }

    /// The metric as people read it, in its unit.
    pub fn show(&self, metric: Metric) -> String {
        or_missing(self.get(metric), |value| in_unit(value, metric.definition().unit))
    }

    pub fn mean_ns(&self) -> f64 {
        self.duration_ns as f64 / self.launches as f64
    }

    /// In the average instruction. In AMD's code, only vector arithmetic counts.
    pub fn active_lanes(&self) -> Option<f64> {
        match self.shape.wave_size {
            Some(lanes) if self.shape.is_amd_code() => {
                Some(self.share(Metric::ValuLaneUtilisation)? * f64::from(lanes))
            }
            _ => self.get(Metric::ActiveLanes),
        }
    }

    /// As "1,024 warp instructions".
    pub fn instructions(&self, gpu: &Gpu) -> String {
        let noun = format!("{} instruction", gpu.design().terms.warp);
        or_missing(self.get(Metric::Instructions), |count| counted(count.round() as u64, &noun))
    }

    pub fn dram_bytes(&self) -> Option<f64> {
        self.sum([Metric::DramReadBytes, Metric::DramWriteBytes])
    }

    /// As "2,400 GB/s".
    pub fn dram_bandwidth(&self) -> String {
        or_missing(self.dram_bytes(), |bytes| bandwidth(share(bytes, self.mean_ns())))
    }

    /// Of a library call: "716 TFLOP/s" if it has much arithmetic for its bytes, and otherwise its bandwidth.
    pub fn library_rate(&self) -> String {
        const OPERATIONS_PER_BYTE: f64 = 4.0;
        let operations: f64 = Precision::ALL.iter().filter_map(|each| self.get(Metric::Operations(*each))).sum();
        match self.get(Metric::OperandBytes).unwrap_or_default() {
            bytes if operations > OPERATIONS_PER_BYTE * bytes => {
                format!("{} TFLOP/s", ratio(share(operations, self.mean_ns()) / 1e3))
            }
            bytes => bandwidth(share(bytes, self.mean_ns())),
        }
    }

    pub fn bank_conflicts(&self) -> Option<f64> {
        self.sum(Action::ALL.map(Metric::BankConflicts))
    }

    pub fn accesses(&self) -> impl Iterator<Item = (&Line, &Accesses)> {
        self.lines.iter().flat_map(|line| line.accesses.iter().map(move |accesses| (line, accesses)))
    }

    /// Transactions per request: the actual and the ideal number. `None` if there was no request.
    pub fn transactions(&self, space: Space, action: Action) -> Option<(f64, f64)> {
        let sum = |count: fn(&Accesses) -> u64| {
            let chosen =
                self.accesses().filter(|(_, each)| (each.space, each.action, each.through) == (space, action, None));
            chosen.map(|(_, each)| count(each) as f64).sum::<f64>()
        };
        let requests = sum(|each| each.requests);
        let (actual, ideal) = (sum(|each| each.transactions), sum(|each| each.ideal_transactions));
        (requests > 0.0).then_some((actual / requests, ideal / requests))
    }

    /// The sectors that bulk copies moved in the average launch.
    pub fn bulk_sectors(&self, action: Action) -> f64 {
        let chosen =
            self.accesses().filter(|(_, each)| (each.through, each.action) == (Some(Engine::BulkCopy), action));
        chosen.map(|(_, each)| each.transactions as f64).sum::<f64>() / self.launches as f64
    }

    pub fn over_lines(&self, count: impl Fn(&Line) -> u64) -> f64 {
        self.lines.iter().map(count).sum::<u64>() as f64
    }

    /// The cycles that warps stalled for this reason.
    pub fn stalled(&self, reason: Stall) -> f64 {
        self.lines.iter().map(|line| stalled(line, reason)).sum()
    }

    pub fn stall_cycles(&self) -> f64 {
        self.lines.iter().map(stall_cycles).sum()
    }
}

/// The stall cycles that are attributed to a line.
pub fn stall_cycles(line: &Line) -> f64 {
    line.stalls.values().map(|&cycles| cycles as f64).sum()
}

/// A line's transactions in one space.
pub fn traffic(line: &Line, space: Space) -> u64 {
    line.accesses.iter().filter(|each| each.space == space).map(|each| each.transactions).sum()
}

pub fn copies_in_bulk(line: &Line) -> bool {
    line.accesses.iter().any(|each| each.through == Some(Engine::BulkCopy))
}

pub fn stalled(line: &Line, reason: Stall) -> f64 {
    line.stalls.get(&reason).map_or(0.0, |&cycles| cycles as f64)
}

fn file_and_line(line: &Line) -> (&Option<String>, u32) {
    (&line.file, line.line)
}

fn add_line(total: &mut Line, line: Line) {
    if total.callers.is_empty() {
        total.callers = line.callers;
    }
    total.predicated_off += line.predicated_off;
    total.division_instructions += line.division_instructions;
    total.instructions += line.instructions;
    total.thread_instructions += line.thread_instructions;
    total.divergent_branches += line.divergent_branches;
    line.pipe_cycles.into_iter().for_each(|(pipe, cycles)| *total.pipe_cycles.entry(pipe).or_default() += cycles);
    line.stalls.into_iter().for_each(|(reason, cycles)| *total.stalls.entry(reason).or_default() += cycles);
    for more in line.accesses {
        let kind = |accesses: &Accesses| (accesses.space, accesses.action, accesses.through, accesses.bytes);
        match total.accesses.iter_mut().find(|known| kind(known) == kind(&more)) {
            Some(known) => add_accesses(known, &more),
            None => total.accesses.push(more),
        }
    }
}

fn add_accesses(total: &mut Accesses, more: &Accesses) {
    let excess = |accesses: &Accesses| share(accesses.transactions as f64, accesses.ideal_transactions as f64);
    if excess(more) > excess(total) {
        total.stride_bytes = more.stride_bytes;
    }
    total.requests += more.requests;
    total.transactions += more.transactions;
    total.ideal_transactions += more.ideal_transactions;
    total.collisions += more.collisions;
}
