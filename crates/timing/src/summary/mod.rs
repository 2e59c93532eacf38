//! From a launch's counts to its profile.

mod emulated;
mod lines;
mod metrics;

use std::ops::Range;

use softwarp_arch::Gpu;
use softwarp_report::Profile;

use crate::launch::TimedLaunch;
use crate::tally::{MemoryCounts, Tally};
use crate::time::{Clock, Cycle};
pub use lines::{location, sums};
pub use metrics::Sheet;

pub fn profile(gpu: &Gpu, launch: &TimedLaunch, time: Range<Cycle>, tally: &Tally, memory: &MemoryCounts) -> Profile {
    let (clock, cycles) = (Clock::of(gpu), time.end - time.start);
    let lines = lines::lines(launch, tally);
    Profile {
        cycles,
        start_ns: clock.nanoseconds(time.start),
        duration_ns: clock.nanoseconds(cycles),
        metrics: metrics::compute(gpu, launch, cycles, tally, memory, &lines),
        limited_by: launch.occupancy.limited_by.clone(),
        registers_from: launch.registers_from,
        emulated: emulated::features(gpu, launch, tally, &lines),
        estimate: None,
        lines,
    }
}
