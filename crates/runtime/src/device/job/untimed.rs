//! The simulated time of a launch that `profile` does not time.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use softwarp_arch::Gpu;
use softwarp_exec::{Grid, Shape};
use softwarp_report::{Metric, Profile, TimeSource};
use softwarp_timing::{Cycle, launch_overhead, roofline};

/// A twin's time is scaled to another count of instructions only within this factor.
const SIMILAR_WORK: f64 = 2.0;

/// A kernel's timed launches, which stand in for untimed ones like them: by shape and then by thread instructions, the last one's cycles past the fixed cost.
#[derive(Default)]
pub struct Twins(Mutex<HashMap<Shape, BTreeMap<u64, Cycle>>>);

#[derive(Clone, Copy)]
pub struct Supplied {
    pub cycles: Cycle,
    pub from: TimeSource,
    /// The part of them for which it would keep the whole GPU to itself.
    pub exclusive: Cycle,
}

impl Supplied {
    /// For a launch like one that had the GPU to itself.
    pub fn alone(cycles: Cycle) -> Self {
        Self { cycles, from: TimeSource::Twin, exclusive: 0 }
    }
}

impl Twins {
    /// From a timed launch. One that waited for managed pages is no guide, since the next finds them on the GPU.
    pub fn learn(&self, gpu: &Gpu, shape: Shape, instructions: u64, profile: &Profile, is_in_graph: bool) {
        if profile.metrics.get(Metric::MigratedBytes).is_none_or(|bytes| bytes == 0.0) {
            self.add(shape, instructions, profile.cycles.saturating_sub(launch_overhead(gpu, is_in_graph)));
        }
    }

    fn add(&self, shape: Shape, instructions: u64, cycles: Cycle) {
        self.0.lock().entry(shape).or_default().insert(instructions.max(1), cycles);
    }

    /// `is_paced` is for a kernel that reads its clock, whose count of instructions may say nothing of its time.
    fn cycles(&self, shape: Shape, instructions: u64, is_paced: bool) -> Option<Cycle> {
        let twins = self.0.lock();
        let (twins, scale) = (twins.get(&shape)?, |twin: u64| instructions.max(1) as f64 / twin as f64);
        let neighbours = twins.range(..instructions).next_back().into_iter().chain(twins.range(instructions..).next());
        let distance = |twin: u64| scale(twin).ln().abs();
        let (&twin, &cycles) = neighbours.min_by(|a, b| distance(*a.0).total_cmp(&distance(*b.0)))?;
        let scale = if is_paced { 1.0 } else { scale(twin) };
        (scale.ln().abs() <= SIMILAR_WORK.ln()).then(|| (cycles as f64 * scale).round() as Cycle)
    }

    /// For a grid that is over, and has kept a census.
    pub fn supply(&self, gpu: &Gpu, grid: &Grid, instructions: u64, is_in_graph: bool) -> Supplied {
        let twin = self.cycles(grid.shape(), instructions, grid.program().reads_clock());
        let (cycles, from) = match twin {
            Some(cycles) => (cycles, TimeSource::Twin),
            None => (roofline::cycles(gpu, grid), TimeSource::Estimate),
        };
        let exclusive = (cycles as f64 * grid.waves().min(1.0)) as Cycle;
        Supplied { cycles: cycles + launch_overhead(gpu, is_in_graph), from, exclusive }
    }
}

#[test]
fn a_twin_has_the_same_shape_and_about_as_much_work() {
    let (twins, shape) = (Twins::default(), Shape { grid: [4, 1, 1], block: [32, 1, 1], ..Shape::default() });
    for (instructions, cycles) in [(1000, 700), (1000, 500), (100_000, 20_000)] {
        twins.add(shape, instructions, cycles);
    }
    let cycles = [1000, 1500, 60_000, 10_000].map(|instructions| twins.cycles(shape, instructions, false));
    assert_eq!(cycles, [Some(500), Some(750), Some(12_000), None]);
    assert_eq!(twins.cycles(shape, 5000, true), Some(500));
    assert_eq!(twins.cycles(Shape { grid: [8, 1, 1], ..shape }, 1000, false), None);
}
