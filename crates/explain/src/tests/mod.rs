//! Tests on profiles that are written out here, so that they need neither a compiler nor the simulator.

mod diagnosis;
mod reports;

use softwarp_arch::{Gpu, Resource};
use softwarp_report::metrics::SECTIONS;
use softwarp_report::{Accesses, Action, LaunchReport, Line, Metric, Metrics, Profile, RegisterSource, Space, Stall};

use crate::{Kernels, Totals};

const CYCLES: u64 = 200_000;
const REQUESTS: u64 = 1_000_000;

/// A launch of 100 µs that fills an H100 sixteen times over. All its other metrics are 0.
#[derive(Clone)]
struct Example {
    blocks: u32,
    values: Vec<(Metric, u64)>,
    missing: Vec<Metric>,
    lines: Vec<Line>,
}

fn example(values: &[(Metric, u64)], lines: &[Line]) -> Example {
    let usual = [
        (Metric::Cycles, CYCLES),
        (Metric::ActiveCycles, CYCLES * 98 / 100),
        (Metric::TheoreticalOccupancy, 100),
        (Metric::Registers, 32),
    ];
    Example { blocks: 132 * 8 * 16, values: [&usual, values].concat(), missing: Vec::new(), lines: lines.to_vec() }
}

impl Example {
    fn without(self, missing: &[Metric]) -> Self {
        Self { missing: missing.to_vec(), ..self }
    }

    fn launch(&self) -> LaunchReport {
        let mut metrics = Metrics::default();
        let values = all_metrics()
            .filter(|&metric| metric != Metric::WaveSize)
            .map(|metric| (metric, 0))
            .chain(self.values.iter().copied());
        values
            .filter(|(metric, _)| !self.missing.contains(metric))
            .for_each(|(metric, value)| metrics.set(metric, value));
        let profile = Profile {
            cycles: CYCLES,
            start_ns: 0,
            duration_ns: CYCLES / 2,
            metrics,
            limited_by: vec![Resource::Registers],
            registers_from: RegisterSource::Estimate,
            emulated: Vec::new(),
            estimate: None,
            lines: self.lines.clone(),
        };
        LaunchReport {
            symbol: None,
            stage: None,
            kernel: "scale<float>".into(),
            process: 0,
            device: 0,
            stream: 0,
            grid: [self.blocks, 1, 1],
            block: [256, 1, 1],
            warp_instructions: 0,
            thread_instructions: 0,
            host_seconds: 0.0,
            modelled: false,
            location: None,
            profile: Some(Box::new(profile)),
            supplied: None,
        }
    }

    fn totals(&self) -> Totals {
        Totals::of(&self.launch()).unwrap()
    }
}

fn all_metrics() -> impl Iterator<Item = Metric> {
    SECTIONS.iter().flat_map(|section| &section.rows).flat_map(|row| &row.members).map(|(metric, _)| *metric)
}

fn h100() -> Gpu {
    Gpu::load("h100").unwrap()
}

fn kernels(launches: &[LaunchReport]) -> Kernels {
    let mut kernels = Kernels::default();
    launches.iter().for_each(|launch| kernels.add(launch));
    kernels
}

/// A line of `app.cu` whose instructions each stall for 100 cycles.
fn stalled(line: u32, reason: Stall) -> Line {
    Line {
        file: Some("app.cu".into()),
        line,
        instructions: REQUESTS,
        thread_instructions: 32 * REQUESTS,
        stalls: [(reason, 100 * REQUESTS)].into(),
        ..Line::default()
    }
}

/// A line that loads a word for each lane, with this stride and this many transactions per request.
fn load(line: u32, space: Space, stride_bytes: i64, transactions: u64) -> Line {
    let (reason, ideal) = if space == Space::Shared { (Stall::ShortScoreboard, 1) } else { (Stall::LongScoreboard, 4) };
    let accesses = Accesses {
        space,
        action: Action::Load,
        through: None,
        bytes: 4,
        requests: REQUESTS,
        transactions: transactions * REQUESTS,
        ideal_transactions: ideal * REQUESTS,
        stride_bytes: Some(stride_bytes),
        collisions: 0,
    };
    Line { accesses: vec![accesses], ..stalled(line, reason) }
}

/// A coalesced kernel at the limit of DRAM.
fn streaming() -> Example {
    let values = [(Metric::DramThroughput, 90), (Metric::DramReadBytes, 4 * 32 * REQUESTS)];
    example(&values, &[load(7, Space::Global, 4, 4)])
}
