//! The profiles of one or more launches of a kernel, added up.

use std::collections::{BTreeMap, BTreeSet};

use softwarp_arch::{Feature, Gpu};
use softwarp_report::{Accesses, Action, Estimate, Launch, Line, Profile, Space, Stall, metrics};

use super::Shape;
use super::numbers::{counted, share};

#[derive(Clone, Debug)]
pub struct Totals {
    pub launches: u64,
    pub duration_ns: u64,
    pub shortest_ns: u64,
    pub longest_ns: u64,
    /// Of the longest launch.
    pub shape: Shape,
    pub emulated: BTreeSet<Feature>,
    /// Summed over the launches that were estimated, with all of their blocks.
    pub estimate: Option<(Estimate, u64)>,
    /// Each metric's weighted sum, and its weight.
    metrics: BTreeMap<String, (f64, f64)>,
    /// Summed over the launches, in the order of files and lines.
    pub lines: Vec<Line>,
}

impl Totals {
    /// `None` if the launch was not timed.
    pub fn of(launch: &Launch) -> Option<Self> {
        let profile = launch.profile.as_ref()?;
        let weighted = |name: &String| {
            let weight = weight_of(name).map_or(1.0, |weight| value(profile, weight));
            (name.clone(), (weight * value(profile, name), weight))
        };
        let mut lines = profile.lines.clone();
        lines.sort_by(|a, b| place(a).cmp(&place(b)));
        Some(Self {
            launches: 1,
            duration_ns: profile.duration_ns,
            shortest_ns: profile.duration_ns,
            longest_ns: profile.duration_ns,
            shape: Shape::of(launch, profile),
            emulated: profile.emulated.iter().copied().collect(),
            estimate: profile.estimate.map(|estimate| (estimate, launch.grid.into_iter().map(u64::from).product())),
            metrics: profile.metrics.keys().map(weighted).collect(),
            lines,
        })
    }

    pub fn add(&mut self, other: Self) {
        self.launches += other.launches;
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
        for (name, (sum, weight)) in other.metrics {
            let total = self.metrics.entry(name).or_default();
            *total = (total.0 + sum, total.1 + weight);
        }
        for line in other.lines {
            match self.lines.binary_search_by(|known| place(known).cmp(&place(&line))) {
                Ok(index) => add_line(&mut self.lines[index], line),
                Err(index) => self.lines.insert(index, line),
            }
        }
    }

    /// A count is that of the average launch, and a rate is that of all the launches together.
    pub fn get(&self, metric: &str) -> f64 {
        self.metrics.get(metric).map_or(0.0, |&(sum, weight)| share(sum, weight))
    }

    /// A metric in per cent, from 0 to 1.
    pub fn share(&self, metric: &str) -> f64 {
        self.get(metric) / 100.0
    }

    pub fn mean_ns(&self) -> f64 {
        self.duration_ns as f64 / self.launches as f64
    }

    /// Of the time, for which the average SM has a block.
    pub fn active_share(&self) -> f64 {
        share(self.get(metrics::ACTIVE_CYCLES), self.get(metrics::CYCLES))
    }

    /// In the average instruction. Of AMD's, only vector arithmetic counts.
    pub fn active_lanes(&self) -> f64 {
        match self.shape.wave_size {
            Some(lanes) if self.shape.is_amd_code() => self.share(metrics::VALU_LANE_USE) * f64::from(lanes),
            _ => self.get(metrics::ACTIVE_LANES),
        }
    }

    /// As "1,024 warp instructions".
    pub fn instructions(&self, gpu: &Gpu) -> String {
        counted(self.get(metrics::INSTRUCTIONS).round() as u64, &format!("{} instruction", gpu.terms().warp))
    }

    pub fn dram_bytes(&self) -> f64 {
        self.get(metrics::DRAM_READ_BYTES) + self.get(metrics::DRAM_WRITE_BYTES)
    }

    pub fn accesses(&self) -> impl Iterator<Item = (&Line, &Accesses)> {
        self.lines.iter().flat_map(|line| line.accesses.iter().map(move |accesses| (line, accesses)))
    }

    /// The transactions of each request, and the fewest that they could be. `None` with no requests.
    pub fn transactions(&self, space: Space, action: Action) -> Option<(f64, f64)> {
        let sum = |count: fn(&Accesses) -> u64| {
            let chosen = self.accesses().filter(|(_, each)| (each.space, each.action) == (space, action));
            chosen.map(|(_, each)| count(each) as f64).sum::<f64>()
        };
        let requests = sum(|each| each.requests);
        let (actual, ideal) = (sum(|each| each.transactions), sum(|each| each.ideal_transactions));
        (requests > 0.0).then_some((actual / requests, ideal / requests))
    }

    /// The cycles that warps waited for this reason.
    pub fn stalled(&self, reason: Stall) -> f64 {
        self.lines.iter().map(|line| stalled(line, reason)).sum()
    }

    pub fn stall_cycles(&self) -> f64 {
        self.lines.iter().map(stall_cycles).sum()
    }
}

/// The cycles that warps waited on a line's account.
pub fn stall_cycles(line: &Line) -> f64 {
    line.stalls.values().map(|&cycles| cycles as f64).sum()
}

/// A line's transactions in one space.
pub fn traffic(line: &Line, space: Space) -> u64 {
    line.accesses.iter().filter(|each| each.space == space).map(|each| each.transactions).sum()
}

pub fn stalled(line: &Line, reason: Stall) -> f64 {
    line.stalls.get(&reason).map_or(0.0, |&cycles| cycles as f64)
}

pub(super) fn value(profile: &Profile, metric: &str) -> f64 {
    profile.metrics.get(metric).and_then(serde_json::Number::as_f64).unwrap_or(0.0)
}

/// The metric that a rate is a rate of.
fn weight_of(metric: &str) -> Option<&'static str> {
    match metric {
        metrics::L1_HIT_RATE => Some(metrics::L1_SECTORS),
        metrics::L2_HIT_RATE => Some(metrics::L2_SECTORS),
        metrics::ARRAY_CACHE_HIT_RATE => Some(metrics::ARRAY_CACHE_REQUESTS),
        metrics::INFINITY_CACHE_HIT_RATE => Some(metrics::INFINITY_CACHE_SECTORS),
        metrics::SLOT_USE => Some(metrics::BUNDLES),
        metrics::VALU_LANE_USE => Some(metrics::VALU_INSTRUCTIONS),
        metrics::ACHIEVED_OCCUPANCY => Some(metrics::ACTIVE_CYCLES),
        _ if metric.ends_with(".ratio") => Some(metrics::INSTRUCTIONS),
        _ if metric.ends_with("_elapsed") => Some(metrics::CYCLES),
        _ => None,
    }
}

fn place(line: &Line) -> (&Option<String>, u32) {
    (&line.file, line.line)
}

fn add_line(total: &mut Line, line: Line) {
    total.instructions += line.instructions;
    total.thread_instructions += line.thread_instructions;
    total.divergent_branches += line.divergent_branches;
    line.pipe_cycles.into_iter().for_each(|(pipe, cycles)| *total.pipe_cycles.entry(pipe).or_default() += cycles);
    line.stalls.into_iter().for_each(|(reason, cycles)| *total.stalls.entry(reason).or_default() += cycles);
    for more in line.accesses {
        let kind = |accesses: &Accesses| (accesses.space, accesses.action, accesses.bytes);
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

#[cfg(test)]
mod tests {
    use softwarp_arch::Resource;
    use softwarp_report::RegisterSource;

    use super::*;
    use crate::diagnosis::bottlenecks;

    fn launch(cycles: u64, values: &[(&str, u64)], lines: &[u32]) -> Totals {
        let values = values.iter().copied().chain([(metrics::CYCLES, cycles)]);
        let line = |&line| Line { line, instructions: 10, stalls: [(Stall::Wait, 5)].into(), ..Line::default() };
        let profile = Profile {
            cycles,
            start_ns: 0,
            duration_ns: cycles,
            metrics: values.map(|(name, value)| (name.to_owned(), value.into())).collect(),
            limited_by: vec![Resource::Warps],
            registers_from: RegisterSource::Estimate,
            emulated: Vec::new(),
            estimate: None,
            lines: lines.iter().map(line).collect(),
        };
        let launch = Launch {
            supplied: None,
            kernel: "k".into(),
            process: 0,
            device: 0,
            stream: 0,
            grid: [1; 3],
            block: [32, 1, 1],
            warp_instructions: 0,
            thread_instructions: 0,
            host_seconds: 0.0,
            profile: Some(Box::new(profile)),
        };
        Totals::of(&launch).unwrap()
    }

    #[test]
    fn counts_are_averaged_and_rates_are_weighted_by_what_they_are_of() {
        use metrics::{DRAM_SHARE, L2_HIT_RATE, L2_SECTORS};
        let mut totals = launch(100, &[(L2_SECTORS, 90), (L2_HIT_RATE, 100), (DRAM_SHARE, 0)], &[3, 7]);
        totals.add(launch(300, &[(L2_SECTORS, 10), (L2_HIT_RATE, 0), (DRAM_SHARE, 80)], &[5, 7]));
        assert_eq!([L2_SECTORS, L2_HIT_RATE, DRAM_SHARE].map(|name| totals.get(name)), [50.0, 90.0, 60.0]);
        assert_eq!([totals.shortest_ns, totals.longest_ns, totals.duration_ns], [100, 300, 400]);
        let lines: Vec<_> =
            totals.lines.iter().map(|line| (line.line, line.instructions, stall_cycles(line))).collect();
        assert_eq!(lines, [(3, 10, 5.0), (5, 10, 5.0), (7, 20, 10.0)]);
    }

    #[test]
    fn a_launch_that_did_nothing_still_has_a_diagnosis_with_real_numbers() {
        for totals in [launch(0, &[], &[]), launch(1 << 40, &[], &[]), launch(5000, &[], &[1])] {
            let gpus = ["h100", "mi50", "rx-6900-xt", "radeon-r600"].map(|name| Gpu::load(name).unwrap());
            let found: Vec<_> = gpus.iter().flat_map(|gpu| bottlenecks(&totals, gpu)).collect();
            let is_real = |text: &str| !text.contains("NaN") && !text.contains("inf");
            assert!(found.len() >= gpus.len(), "{totals:?}");
            assert!(found.iter().all(|each| (0.0..=1.0).contains(&each.share) && is_real(&each.text)), "{found:?}");
        }
    }
}
