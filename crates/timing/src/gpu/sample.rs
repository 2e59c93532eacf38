//! Which blocks of a large launch are timed, and what the others would add.
//!
//! Blocks start in order until the GPU is warm. Then stretches of whole waves from all over the grid are timed until
//! their time per stretch is steady, and the grid's last blocks come last. Only whole waves are left out, so
//! the tail is the real one.

use std::ops::Range;

use softwarp_arch::Gpu;

use crate::launch::TimedLaunch;
use crate::tally::MemoryCounts;
use crate::time::Cycle;

/// Warm-up and measurement each last for this many instructions from each SM, or until misses have filled the caches
/// this many times.
const INSTRUCTIONS_PER_SM: u64 = 1 << 17;
const CACHE_FILLS: u64 = 2;
/// A measurement covers several of DRAM's refreshes.
const LEAST_CYCLES: Cycle = 20_000;
/// A stretch is about this part of the warm-up, so that neighbouring waves still share data.
const STRETCHES_PER_WARM_UP: u64 = 8;
/// With fewer stretches in the middle of the grid, there is nothing to gain.
const LEAST_STRETCHES: u64 = 4;
/// Blocks are alike if their instructions deviate by less than this share.
const ALIKE: f64 = 0.05;
/// The standard error of the whole that counts as steady, and the stretches that it takes where blocks differ.
const STEADY: f64 = 0.01;
const STRETCHES_IF_UNLIKE: u64 = 8;
/// A time per stretch that never settles is measured for this many times as long as usual.
const MOST_EFFORT: f64 = 32.0;

/// A launch's counts at one time.
#[derive(Clone, Copy, Default)]
pub struct Checkpoint {
    pub time: Cycle,
    pub issued: u64,
    pub memory: MemoryCounts,
}

/// What the blocks that were left out would add.
pub struct Extrapolation {
    pub blocks: u64,
    pub cycles: Cycle,
    pub issued: f64,
    pub memory: MemoryCounts,
    pub is_steady: bool,
}

pub struct Sampler {
    /// As of the last window.
    pub reached: Checkpoint,
    blocks: u64,
    wave: u64,
    /// Blocks may wait for earlier ones, so only the last ones may be left out.
    in_order: bool,
    /// What warming takes, in instructions and in sectors.
    effort: (u64, u64),
    current: Range<u64>,
    stage: Stage,
    block_instructions: Moments,
}

enum Stage {
    Warming,
    Measuring(Measurement),
    Ending(Option<Measurement>),
}

#[derive(Clone)]
struct Measurement {
    /// The middle of the grid: its first block, its stretches, and the blocks of each.
    start: u64,
    stretches: u64,
    stretch: u64,
    /// From one timed stretch to the next. It shares no factor with their number.
    step: u64,
    first: Checkpoint,
    last: Checkpoint,
    periods: Moments,
    is_steady: bool,
}

impl Sampler {
    pub fn new(gpu: &Gpu, launch: &TimedLaunch, blocks: u64) -> Self {
        let cluster = u64::from(launch.grid.shape().cluster_blocks());
        let resident = u64::from(gpu.sm.count) * u64::from(launch.occupancy.blocks_per_sm);
        let cache_bytes = gpu.infinity_cache.as_ref().map_or(0, |cache| u64::from(cache.bytes));
        let cache_sectors = (cache_bytes + u64::from(gpu.memory.l2_bytes)) / u64::from(gpu.l1.sector_bytes);
        Self {
            reached: Checkpoint::default(),
            blocks,
            wave: (resident / cluster).max(1) * cluster,
            in_order: launch.kernel.program.communicates(),
            effort: (INSTRUCTIONS_PER_SM * u64::from(gpu.sm.count), CACHE_FILLS * cache_sectors.max(1)),
            current: 0..0,
            stage: Stage::Warming,
            block_instructions: Moments::default(),
        }
    }

    pub fn retire(&mut self, instructions: u64) {
        self.block_instructions.add(instructions as f64);
    }

    /// The next blocks to time. Asked when there is room for them.
    pub fn take(&mut self, count: u64) -> Option<Range<u64>> {
        if self.current.is_empty() {
            self.current = self.next_stretch();
        }
        let start = self.current.start;
        self.current.start = (start + count).min(self.current.end);
        (start < self.current.end).then_some(start..self.current.start)
    }

    fn next_stretch(&mut self) -> Range<u64> {
        let next = self.current.end;
        match std::mem::replace(&mut self.stage, Stage::Warming) {
            Stage::Warming if self.effort_since(&Checkpoint::default()) < 1.0 => {
                next..self.blocks.min(next + self.wave)
            }
            Stage::Warming => self.begin_measuring(next),
            Stage::Measuring(measurement) => self.measure(measurement),
            ending => {
                self.stage = ending;
                next..next
            }
        }
    }

    fn begin_measuring(&mut self, start: u64) -> Range<u64> {
        let stretch = self.wave * (start / self.wave / STRETCHES_PER_WARM_UP).max(1);
        // Where waves are cheap, a whole stretch comes before the tail.
        let stretches = ((self.blocks - start) / stretch).saturating_sub(u64::from(start > self.wave));
        if stretches < LEAST_STRETCHES {
            self.stage = Stage::Ending(None);
            return start..self.blocks;
        }
        let golden = (stretches as f64 * 0.618) as u64;
        let step = if self.in_order { 1 } else { (golden..).find(|step| gcd(*step, stretches) == 1).unwrap_or(1) };
        let (first, periods) = (self.reached, Moments::default());
        self.time_next_stretch(Measurement {
            start,
            stretches,
            stretch,
            step,
            first,
            last: first,
            periods,
            is_steady: false,
        })
    }

    fn time_next_stretch(&mut self, measurement: Measurement) -> Range<u64> {
        let Measurement { start, stretches, stretch, step, ref periods, .. } = measurement;
        let offset = if self.in_order { 0 } else { stretches / 2 };
        let index = (u128::from(offset) + u128::from(periods.count) * u128::from(step)) % u128::from(stretches);
        self.stage = Stage::Measuring(measurement);
        let first = start + index as u64 * stretch;
        first..first + stretch
    }

    fn measure(&mut self, mut measurement: Measurement) -> Range<u64> {
        measurement.periods.add((self.reached.time - measurement.last.time) as f64);
        measurement.last = self.reached;
        let Measurement { start, stretches, stretch, first, last, ref periods, .. } = measurement;
        let (timed, effort) = (periods.count, self.effort_since(&first));
        let error = periods.deviation() * ((1.0 - timed as f64 / stretches as f64) / timed as f64).sqrt();
        measurement.is_steady = error <= STEADY && (self.blocks_are_alike() || timed >= STRETCHES_IF_UNLIKE);
        let is_enough = measurement.is_steady && effort >= 0.75 || effort >= MOST_EFFORT && timed >= LEAST_STRETCHES;
        if timed < stretches && !(is_enough && last.time - first.time >= LEAST_CYCLES) {
            return self.time_next_stretch(measurement);
        }
        let tail = start + stretches * stretch..self.blocks;
        let from = if self.in_order { self.current.end } else { tail.start };
        self.stage = Stage::Ending(Some(measurement));
        from..from + (tail.end - tail.start)
    }

    fn effort_since(&self, mark: &Checkpoint) -> f64 {
        let misses = |mark: &Checkpoint| mark.memory.l2_sectors - mark.memory.l2_hits;
        let (issued, missed) = (self.reached.issued - mark.issued, misses(&self.reached) - misses(mark));
        (issued as f64 / self.effort.0 as f64).max(missed as f64 / self.effort.1 as f64)
    }

    fn blocks_are_alike(&self) -> bool {
        self.block_instructions.deviation() <= ALIKE
    }

    /// How many blocks are left out, once that is known.
    pub fn left_out(&self) -> u64 {
        let Stage::Ending(Some(measurement)) = &self.stage else { return 0 };
        (measurement.stretches - measurement.periods.count) * measurement.stretch
    }

    /// For a launch whose timed blocks have all ended, having issued so much. `None` if all were timed, in their order.
    pub fn extrapolate(&self, issued: u64) -> Option<Extrapolation> {
        let Stage::Ending(Some(Measurement { stretch, first, last, periods, is_steady, .. })) = &self.stage else {
            return None;
        };
        let (blocks, measured) = (self.left_out(), (last.issued - first.issued).max(1) as f64);
        // Instructions tell how far unfinished blocks had got, which matters if only one wave was measured.
        let times = if self.blocks_are_alike() {
            blocks as f64 * issued as f64 / (self.blocks - blocks) as f64 / measured
        } else {
            blocks as f64 / (periods.count * stretch) as f64
        };
        Some(Extrapolation {
            blocks,
            cycles: (times * (last.time - first.time) as f64).round() as Cycle,
            issued: times * measured,
            memory: last.memory.since(first.memory).times(times),
            is_steady: *is_steady || blocks == 0,
        })
    }
}

#[derive(Clone, Default)]
struct Moments {
    count: u64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, value: f64) {
        (self.count, self.sum, self.squares) = (self.count + 1, self.sum + value, self.squares + value * value);
    }

    /// The standard deviation as a share of the mean. One value has none.
    fn deviation(&self) -> f64 {
        let count = self.count as f64;
        if self.count < 2 || self.sum == 0.0 {
            return 0.0;
        }
        ((self.squares - self.sum * self.sum / count).max(0.0) / (count - 1.0)).sqrt() * count / self.sum
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
