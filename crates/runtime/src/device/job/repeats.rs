//! Under `--estimate`: launches that repeat an earlier one, of which only samples are timed once their time is steady.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_exec::Shape;
use softwarp_report::{Estimate, Metric, Profile};

/// Cycles or instructions that differ by no more than this share count as equal.
const TOLERANCE: f64 = 0.02;
/// A series is steady once this many timed launches in a row are equal.
const STEADY_LAUNCHES: u32 = 3;
/// The launches between two samples. Their number doubles with each sample that is equal too.
const FIRST_GAP: u32 = 4;
const LONGEST_GAP: u32 = 256;

/// A kernel's series of launches, by their shape, their arguments and whether a graph made them.
#[derive(Default)]
pub struct Repeats(Mutex<HashMap<SeriesKey, Series>>);

pub type SeriesKey = (Shape, Vec<u8>, bool);

#[derive(Default)]
struct Series {
    /// The cycles and the thread instructions of the first of the equal launches.
    first: [u64; 2],
    equal: u32,
    /// Present once it is steady, with how many more launches it stands for.
    sample: Option<(Arc<Sample>, u32)>,
}

pub struct Sample {
    profile: Profile,
    instructions: u64,
}

fn are_equal(a: u64, b: u64) -> bool {
    a.abs_diff(b) as f64 <= TOLERANCE * a as f64
}

impl Sample {
    /// For a launch that was not timed. `None` if it has done other work, since its data was different.
    pub fn profile_for(&self, instructions: u64, start_ns: u64) -> Option<Profile> {
        let steady = self.profile.estimate.is_none_or(|estimate| estimate.steady);
        let estimate = Some(Estimate { timed_blocks: 0, skipped_blocks: 0, steady });
        are_equal(self.instructions, instructions).then(|| Profile { start_ns, estimate, ..self.profile.clone() })
    }
}

impl Repeats {
    /// From a timed launch that had the GPU to itself.
    pub fn learn(&self, key: SeriesKey, instructions: u64, profile: &Profile) {
        // An untimed launch would move no pages, and would run the blocks that are to be skipped.
        if profile.metrics.get(Metric::MigratedBytes).is_some_and(|bytes| bytes > 0.0)
            || profile.estimate.is_some_and(|estimate| estimate.skipped_blocks > 0)
        {
            return self.forget(&key);
        }
        let (mut all, own) = (self.0.lock(), [profile.cycles, instructions]);
        let series = all.entry(key).or_default();
        if !std::iter::zip(series.first, own).all(|(first, own)| are_equal(first, own)) {
            *series = Series { first: own, ..Series::default() };
        }
        series.equal += 1;
        series.sample = series.equal.checked_sub(STEADY_LAUNCHES).map(|samples| {
            let gap = FIRST_GAP << samples.min((LONGEST_GAP / FIRST_GAP).ilog2());
            (Arc::new(Sample { profile: profile.clone(), instructions }), gap)
        });
    }

    pub fn forget(&self, key: &SeriesKey) {
        self.0.lock().remove(key);
    }

    /// Counts a launch, and gives the sample that stands for it unless it is to be timed.
    pub fn take(&self, key: &SeriesKey) -> Option<Arc<Sample>> {
        let mut all = self.0.lock();
        let (sample, left) = all.get_mut(key)?.sample.as_mut()?;
        *left = left.checked_sub(1)?;
        Some(sample.clone())
    }
}
